//! The matched pairs, on each adapter and on the CPU.

use backray::kernels::{Context, Projection};
use backray::params::Kernel;
use backray::tune::Workload;
use backray::{
    Angles, Beam, Device, Error, Geometry, Grid, Monitor, Pair, Projector, Reconstruction,
};
use backray_reference::phantom::{Ellipsoid, Phantom, random_views};
use backray_reference::random::Random;
use backray_reference::transpose::transpose;
use backray_reference::{Acquisition, System, Trajectory, gridding, project};

use crate::support::{DeviceTest, GpuTest, TestGpu, assert_close, narrow, noise, run, tests, wide};

pub const TESTS: &[DeviceTest] = tests![
    each_beam_equals_its_twin_and_has_its_transpose,
    the_fourier_pair_equals_its_twin_and_has_its_transpose,
    random_views_equal_their_twin_and_have_their_transpose,
    a_wide_detector_keeps_the_transpose_exact,
    a_sampled_phantom_gives_its_line_integrals,
    a_slice_does_not_depend_on_its_neighbours,
];

pub const ON_GPUS: &[GpuTest] = tests![
    every_setting_equals_the_twin,
    small_bindings_change_no_value,
    buffers_give_the_bits_of_arrays,
    what_cannot_be_is_refused
];

/// Uneven steps, with rays at exactly 45° and 90° among them.
fn scan(width: usize, count: u32) -> Geometry {
    let degrees = (0..count).map(|k| if k < 4 { 45.0 * f64::from(k) } else { 47.3 * f64::from(k) });
    Geometry::new(width, Angles::from_degrees(&Vec::from_iter(degrees)).unwrap()).unwrap()
}

/// Swaps the outer axes of a stack of lines.
fn swapped<T: Copy + Send + Sync>(values: &[T], [outer, middle, len]: [usize; 3]) -> Vec<T> {
    transpose(&Vec::from_iter(values.chunks(len)), outer, middle).concat()
}

/// A pair on noise: the volume, its projections, the projections, and their transpose. The
/// projections are (rows, angles, columns).
fn on_noise(device: &Device, projection: &Projection) -> [Vec<f32>; 4] {
    let (projector, monitor) = (Projector::new(projection, device).unwrap(), Monitor::default());
    let shape = projector.projections_shape();
    let (x, y) = (noise(projector.volume_shape().iter().product()), noise(shape.iter().product()));
    let (mut ax, mut aty) = (vec![f32::NAN; y.len()], vec![f32::NAN; x.len()]);
    projector.forward(&x, &mut ax, &monitor).unwrap();
    projector.transposed(&y, &mut aty, &monitor).unwrap();

    let dot = |a: &[f32], b: &[f32]| wide(a).iter().zip(wide(b)).map(|(a, b)| a * b).sum::<f64>();
    let typical = (dot(&ax, &ax) * dot(&y, &y) / y.len() as f64).sqrt();
    let gap = (dot(&ax, &y) - dot(&x, &aty)).abs() / typical;
    assert!(gap < 1e-4, "the inner products differ by {gap:e}: {projection:?}");
    [x, swapped(&ax, shape), swapped(&y, shape), aty]
}

fn each_beam_equals_its_twin_and_has_its_transpose(device: &Device) {
    let (plain, square) = (scan(29, 11).with_center(12.7).unwrap(), scan(24, 11).with_mask(false));
    let shifts = Vec::from_iter(wide(&noise(22)).chunks(2).map(|two| [3.0 * two[0], 2.0 * two[1]]));
    for (geometry, rows, beam) in [
        (&plain, 1, Beam::parallel()),
        (&square.clone().with_size(37).unwrap(), 19, Beam::parallel()),
        (&square.clone().with_center(-3.0).unwrap(), 2, Beam::parallel()),
        (&square, 1, Beam::cone(60.0)),
        (&plain, 37, Beam::cone(90.0).with_center_row(-3.4).with_shifts(&shifts)),
        (&plain, 9, Beam::cone(19.0)),
        (&square, 13, Beam::parallel().with_tilt(-0.3).with_shifts(&shifts)),
        (&square, 11, Beam::parallel().with_lamino(1.1)),
        (&plain, 15, Beam::cone(40.0).with_lamino(0.7).with_tilt(0.03)),
    ] {
        let [x, ax, y, aty] =
            on_noise(device, &Projection::new(geometry).slices(rows).beam(beam.clone()));
        let system = System::whole(Acquisition::circular(geometry, rows, &beam).unwrap());
        assert_close(&ax, &project::project(&x, &system), 1e-5, &beam);
        let all = Vec::from_iter(0..x.len());
        assert_close(&aty, &project::transposed(&y, &system, &all), 1e-5, &beam);
    }
}

fn random_views_equal_their_twin_and_have_their_transpose(device: &Device) {
    let mut random = Random::new(7);
    for (distance, shape, voxel) in [
        (Some(60.0), [17, 22, 27], 1.0),
        (Some(30.0), [9, 7, 11], 2.3),
        (Some(200.0), [35, 1, 41], 0.45),
        (None, [21, 19, 13], 1.0),
    ] {
        let views = random_views([19, 26], 9, distance, &mut random);
        let grid = Grid::default().with_shape(shape).with_voxel_size(voxel);
        let [x, ax, y, aty] = on_noise(device, &Projection::from_views(&views).grid(grid.clone()));
        let system = System::whole(Trajectory::Table(views).acquisition(19, &grid, false).unwrap());
        assert_close(&ax, &project::project(&x, &system), 1e-5, shape);
        let all = Vec::from_iter(0..x.len());
        assert_close(&aty, &project::transposed(&y, &system, &all), 1e-5, shape);
    }
}

fn the_fourier_pair_equals_its_twin_and_has_its_transpose(device: &Device) {
    for (geometry, rows) in
        [(scan(40, 9).with_center(21.3).unwrap(), 5), (scan(33, 7).with_mask(false), 1)]
    {
        let [x, ax, ..] =
            on_noise(device, &Projection::new(&geometry).slices(rows).pair(Pair::Fourier));
        let geometry = &geometry;
        let sinogram = |slice| {
            (0..geometry.angles().len()).flat_map(move |k| gridding::project(slice, geometry, k))
        };
        assert_close(
            &ax,
            &Vec::from_iter(x.chunks(geometry.slice_len()).flat_map(sinogram)),
            3e-3,
            rows,
        );
    }
}

fn a_wide_detector_keeps_the_transpose_exact(device: &Device) {
    let wide = Projection::new(&scan(1500, 6).with_center(770.3).unwrap());
    for projection in
        [wide.clone(), wide.clone().pair(Pair::Fourier), wide.beam(Beam::cone(3000.0))]
    {
        on_noise(device, &projection);
    }
}

fn a_sampled_phantom_gives_its_line_integrals(device: &Device) {
    let (geometry, rows) = (scan(96, 5).with_center(46.8).unwrap(), 72);
    let phantom = Phantom::default()
        .with(Ellipsoid::new([1.0, -2.0, 0.0], [38.0, 33.0, 28.0], 0.4, 1.0))
        .with(Ellipsoid::new([8.0, 5.0, 3.0], [9.0, 10.0, 12.0], 0.0, 0.5));
    let slice = |k: usize| {
        let [a, b] = [-0.25, 0.25].map(|part| phantom.slice(&geometry, k as f64 - 35.5 + part));
        a.into_iter().zip(b).map(|(a, b)| (a + b) / 2.0)
    };
    let volume = narrow(&Vec::from_iter((0..rows).flat_map(slice)));
    for (beam, pair) in [
        (Beam::parallel(), Pair::Direct),
        (Beam::parallel(), Pair::Fourier),
        (Beam::cone(100.0), Pair::Direct),
        (Beam::cone(150.0).with_lamino(0.9).with_tilt(0.1), Pair::Direct),
    ] {
        let projection = Projection::new(&geometry).slices(rows).beam(beam.clone()).pair(pair);
        let mut found = vec![f32::NAN; rows * geometry.sinogram_len()];
        Projector::new(&projection, device)
            .unwrap()
            .forward(&volume, &mut found, &Monitor::default())
            .unwrap();
        let scan = Acquisition::circular(&geometry, rows, &beam).unwrap();
        let exact = Vec::from_iter((0..5).flat_map(|k| phantom.frame(scan.views(), k)));
        assert_close(&found, &exact, 0.015, projection);
    }
}

fn a_slice_does_not_depend_on_its_neighbours(device: &Device) {
    let (geometry, monitor) = (scan(40, 9), Monitor::default());
    for pair in [Pair::Direct, Pair::Fourier] {
        let projection = Projection::new(&geometry).pair(pair);
        let [x, ax, y, aty] = on_noise(device, &projection.clone().slices(19));
        let (alone, mut sinogram, mut slice) =
            (Projector::new(&projection, device).unwrap(), [0.0; 360], [0.0; 1600]);
        alone.forward(&x[5 * 1600..][..1600], &mut sinogram, &monitor).unwrap();
        alone.transposed(&y[17 * 360..][..360], &mut slice, &monitor).unwrap();
        assert!(sinogram == ax[5 * 360..][..360] && slice == aty[17 * 1600..][..1600], "{pair:?}");
    }
}

fn every_setting_equals_the_twin(gpu: &TestGpu) {
    let cones = [Kernel::ProjectCone, Kernel::ProjectConeTransposed];
    let general = [Kernel::ProjectViews, Kernel::ProjectViewsTransposed];
    for kernel in [[Kernel::Project].as_slice(), &cones, &general].concat() {
        let workload = Workload::awkward(&gpu.full, kernel).unwrap();
        let space = kernel.candidates(&gpu.full.device().limits());
        let tried = space.into_iter().step_by(if gpu.is_quick() { 1 } else { 23 });
        for params in tried.filter(|&params| gpu.compiles(kernel, params)) {
            let error = workload.error(&workload.trial(params).unwrap()).unwrap();
            assert!(error <= workload.tolerance(params), "error {error:e}: {kernel} {params}");
        }
    }
}

fn small_bindings_change_no_value(gpu: &TestGpu) {
    // Both sides are larger than the tight device's bindings.
    let (many, rows) = (Projection::new(&scan(300, 25).with_size(93).unwrap()).slices(41), 41);
    let beams = [Beam::parallel(), Beam::cone(200.0), Beam::cone(200.0).with_tilt(0.1)];
    let direct = beams.map(|beam| many.clone().beam(beam));
    for projection in direct.into_iter().chain([many.pair(Pair::Fourier)]) {
        for (transposed, len) in [(false, rows * 93 * 93), (true, rows * 25 * 300)] {
            let (work, input) = (projection.clone().transposed(transposed), noise(len));
            let once =
                |context: &Context| run::<_, f32>(context, &work.plan(context).unwrap(), &input);
            let [whole, again, cut] = [&gpu.full, &gpu.full, &gpu.tight].map(once);
            assert!(whole == again, "{work:?}");
            assert_close(&cut, &wide(&whole), 1e-5, work);
        }
    }
}

fn what_cannot_be_is_refused(gpu: &TestGpu) {
    let (geometry, plain) = (scan(20, 5), Projection::new(&scan(20, 5)));
    for (projection, cause) in [
        (plain.clone().slices(0), "rows"),
        (plain.beam(Beam::cone(50.0)).pair(Pair::Fourier), "a cone beam"),
        (Projection::new(&geometry.with_roi(0..5, 0..5).unwrap()), "region"),
    ] {
        assert!(projection.plan(&gpu.full).unwrap_err().to_string().contains(cause), "{cause}");
    }
    let large = Projection::new(&scan(600, 5));
    for projection in [large.clone(), large.beam(Beam::cone(5000.0))] {
        assert!(matches!(projection.plan(&gpu.tight), Err(Error::OverLimit { .. })));
    }
}

/// CUDA's tensors come this way. Where the driver can, the result's buffer is an exported one.
fn buffers_give_the_bits_of_arrays(gpu: &TestGpu) {
    let (context, geometry, monitor) = (gpu.fresh(), scan(21, 17), Monitor::default());
    let device = Device::from(context.clone());
    let room = |len: usize| match device.export(4 * len as u64).unwrap() {
        Some(exported) => exported.buffer,
        None => context.upload(&vec![f32::NAN; len]).unwrap(),
    };
    for beam in [Beam::parallel(), Beam::cone(60.0)] {
        let projection = Projection::new(&geometry).slices(5).beam(beam.clone());
        let projector = Projector::new(&projection, &device).unwrap();
        let [angles, rows, columns] = projector.projections_shape();
        let (volumes, len) = (noise(2 * 5 * 21 * 21), angles * rows * columns);
        let (input, rays) = (context.upload(&volumes).unwrap(), room(2 * len));
        projector.apply_on_gpu(false, [&input, &rays], 2, &monitor).unwrap();
        projector.apply_on_gpu(true, [&rays, &input], 2, &monitor).unwrap();
        let (mut projections, mut volume) = (vec![0.0; len], vec![0.0; 5 * 21 * 21]);
        let found = context.download::<f32>(&input).unwrap();
        for (given, found) in volumes.chunks(volume.len()).zip(found.chunks(volume.len())) {
            projector.forward(given, &mut projections, &monitor).unwrap();
            projector.transposed(&projections, &mut volume, &monitor).unwrap();
            assert!(volume == found, "{beam:?}");
        }

        let settings = Reconstruction::new(&geometry).beam(beam.clone()).slab_rows(2);
        let (mut reconstructor, slices) = (settings.prepare(&device).unwrap(), room(volume.len()));
        reconstructor
            .run_on_gpu(5, [&context.upload(&projections).unwrap(), &slices])
            .unwrap()
            .unwrap();
        reconstructor.run(&projections, &mut volume).unwrap();
        assert!(volume == context.download::<f32>(&slices).unwrap(), "{beam:?}");
    }
}

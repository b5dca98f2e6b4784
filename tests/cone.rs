//! Cone beams, tilted axes and laminography, on each adapter and on the CPU.

use backray::params::Kernel;
use backray::tune::Workload;
use backray::{
    Angles, Beam, Device, Geometry, Grid, Interpolation, Method, Padding, Reconstruction,
};
use backray_reference::cone::{backproject, fdk, filter, rebin};
use backray_reference::merging::Merging;
use backray_reference::phantom::{Ellipsoid, Phantom};
use backray_reference::smooth::smooth;
use backray_reference::{Acquisition, Trajectory, merge};

use crate::support::{
    DeviceTest, GpuTest, TestGpu, assert_close, narrow, noise, reconstruct, tests, wide,
};

pub const TESTS: &[DeviceTest] = tests![
    each_beam_equals_its_twin,
    a_steep_tilt_is_turned_upright_first,
    each_grid_equals_its_twin,
    slices_are_the_same_however_the_work_is_cut,
    short_offset_and_uneven_scans_give_the_balls,
    what_a_method_cannot_do_is_refused_by_name,
    merged_views_equal_their_twin_however_the_work_is_cut,
];

pub const ON_GPUS: &[GpuTest] =
    tests![every_setting_equals_the_twin, small_bindings_change_no_value];

fn scan(width: usize, degrees: impl Iterator<Item = f64>) -> Geometry {
    Geometry::new(width, Angles::from_degrees(&Vec::from_iter(degrees)).unwrap()).unwrap()
}

fn turn(width: usize, angles: u32) -> Geometry {
    scan(width, (0..angles).map(|k| 360.0 * f64::from(k) / f64::from(angles)))
}

fn shifts(angles: usize) -> Vec<[f64; 2]> {
    wide(&noise(2 * angles)).chunks(2).map(|pair| [3.0 * pair[0], 2.0 * pair[1]]).collect()
}

fn each_beam_equals_its_twin(device: &Device) {
    let plain = turn(45, 13).with_center(20.7).unwrap();
    let corner = plain.clone().with_mask(false).with_roi(20..45, 3..30).unwrap();
    // Between them, the distances take every size of group, and the way with no cache.
    for (geometry, rows, beam) in [
        (&plain, 19, Beam::cone(400.0)),
        (&plain, 21, Beam::cone(150.0).with_center_row(-3.4)),
        (&corner, 19, Beam::cone(90.0).with_shifts(&shifts(13))),
        (&plain, 11, Beam::cone(55.0)),
        (&plain, 9, Beam::cone(26.0)),
        (&turn(45, 141), 1, Beam::cone(150.0)),
        (&plain, 19, Beam::parallel().with_tilt(-0.05).with_shifts(&shifts(13))),
        (&corner, 23, Beam::cone(120.0).with_lamino(0.5).with_tilt(0.03)),
    ] {
        let projections = noise(rows * geometry.sinogram_len());
        let found = reconstruct(
            device,
            Reconstruction::new(geometry).beam(beam.clone()),
            geometry,
            &projections,
        );
        let acquisition = Acquisition::circular(geometry, rows, &beam).unwrap();
        assert_close(&found, &fdk(&wide(&projections), &acquisition, Padding::Edge), 2e-5, &beam);
    }
}

fn a_steep_tilt_is_turned_upright_first(device: &Device) {
    let (geometry, level) = (turn(33, 12).with_center(15.2).unwrap(), Beam::cone(200.0));
    let (beam, projections) =
        (level.clone().with_tilt(0.2).with_shifts(&shifts(12)), noise(33 * 12 * 17));
    let found = reconstruct(
        device,
        Reconstruction::new(&geometry).beam(beam.clone()),
        &geometry,
        &projections,
    );
    let [tilted, level] =
        [beam, level].map(|beam| Acquisition::circular(&geometry, 17, &beam).unwrap());
    assert_close(
        &found,
        &fdk(&rebin(&wide(&projections), tilted.views(), level.views()), &level, Padding::Edge),
        2e-5,
        "turned",
    );
}

fn each_grid_equals_its_twin(device: &Device) {
    let (geometry, projections) = (turn(41, 13).with_center(19.2).unwrap(), noise(41 * 13 * 23));
    let shaped = |shape| Grid::default().with_shape(shape);
    for (beam, grid) in [
        (Beam::cone(150.0), shaped([7, 20, 33]).with_rotation([0.4, 0.0, 0.0])),
        (Beam::cone(150.0), shaped([30, 17, 21]).with_rotation([0.4, 1.3, -0.5])),
        (Beam::cone(90.0), shaped([21, 40, 37]).with_voxel_size(0.6)),
        (Beam::cone(200.0), Grid::default().with_voxel_size(2.6)),
        (Beam::parallel().with_tilt(0.02), Grid::default().with_voxel_size(3.0).with_mask(false)),
    ] {
        let settings = Reconstruction::new(&geometry).beam(beam.clone()).grid(grid.clone());
        let acquisition =
            Trajectory::Circle(geometry.clone(), beam).acquisition(23, &grid, false).unwrap();
        let mut found = vec![f32::NAN; acquisition.slices() * acquisition.volume().slice_len()];
        settings.prepare(device).unwrap().run(&projections, &mut found).unwrap();

        let radii = acquisition.pixels_per_voxel().map(|radius| radius.max(1.0));
        let smooth = smooth(&wide(&projections), [23, 41], radii);
        let filtered = filter(&smooth, 0, &acquisition, Padding::Edge);
        let slices =
            (0..acquisition.slices()).flat_map(|k| backproject(&filtered, 0, &acquisition, k));
        assert_close(&found, &Vec::from_iter(slices), 2e-5, grid);
    }
}

fn slices_are_the_same_however_the_work_is_cut(device: &Device) {
    let (geometry, projections) = (turn(24, 135), noise(24 * 135 * 43));
    for beam in [Beam::cone(100.0), Beam::cone(100.0).with_tilt(0.02)] {
        let settings = Reconstruction::new(&geometry).beam(beam).zingers(true);
        let all = reconstruct(device, settings.clone(), &geometry, &projections);
        assert!(all == reconstruct(device, settings.clone().slab_rows(5), &geometry, &projections));

        let mut reconstructor = settings.prepare(device).unwrap();
        let rows = reconstructor.rows_for(43, 30..37).unwrap();
        let band =
            projections.chunks(24 * 43).flat_map(|frame| &frame[24 * rows.start..24 * rows.end]);
        let mut part = vec![f32::NAN; 7 * 24 * 24];
        reconstructor.run_part(&Vec::from_iter(band.copied()), 43, 30..37, &mut part).unwrap();
        assert!(rows.len() < 24 && part == all[30 * 24 * 24..37 * 24 * 24]);
    }
}

fn merged_views_equal_their_twin_however_the_work_is_cut(device: &Device) {
    let narrow = turn(25, 605).with_center(11.7).unwrap();
    let corner = narrow.with_mask(false).with_roi(5..25, 3..12).unwrap();
    let wide_detector = turn(1024, 605).with_center(24.3).unwrap().with_size(19).unwrap();
    for (geometry, rows, beam) in [
        (&corner, 133, Beam::cone(400.0)),
        (&wide_detector, 17, Beam::cone(3000.0).with_tilt(0.003).with_shifts(&shifts(605))),
    ] {
        let projections = noise(rows * geometry.sinogram_len());
        let settings =
            Reconstruction::new(geometry).beam(beam.clone()).method(Method::Hierarchical);
        let found = reconstruct(device, settings.clone(), geometry, &projections);
        let acquisition = Acquisition::circular(geometry, rows, &beam).unwrap();
        let merging = Merging::choose(&acquisition).unwrap();
        let filtered = filter(&wide(&projections), 0, &acquisition, Padding::Edge);
        let (slices, len) = ([0, rows / 2, rows - 6, rows - 5], geometry.slice_len());
        let expected = slices.map(|k| merge::backproject(&filtered, &acquisition, &merging, k));
        assert_close(
            &slices.map(|k| &found[k * len..][..len]).concat(),
            &expected.concat(),
            2e-5,
            rows,
        );
        assert!(found == reconstruct(device, settings.slab_rows(rows / 2), geometry, &projections));
    }
}

fn short_offset_and_uneven_scans_give_the_balls(device: &Device) {
    let ball = |center, radius: f64, value| Ellipsoid::new(center, [radius; 3], 0.0, value);
    let balls =
        Phantom::default().with(ball([0.0; 3], 24.0, 1.0)).with(ball([10.0, -6.0, 2.0], 7.0, 1.0));
    let uneven =
        scan(64, (0..150).map(|k| 2.4 * f64::from(k) + 15.0 * (f64::from(k) / 24.0).sin()));
    let offset = |center| turn(44, 160).with_center(center).unwrap().with_size(64).unwrap();
    for (geometry, tilt) in [
        (scan(64, (0..105).map(|k| 250.0 - 2.0 * f64::from(k))), 0.0),
        (uneven, 0.0),
        (offset(11.3), 0.0),
        (offset(32.1), 0.04),
    ] {
        let beam = Beam::cone(150.0).with_tilt(tilt);
        let acquisition = Acquisition::circular(&geometry, 13, &beam).unwrap();
        let frames = (0..geometry.angles().len()).flat_map(|k| balls.frame(acquisition.views(), k));
        let settings =
            Reconstruction::new(&geometry).beam(beam).half_acquisition(geometry.width() < 64);
        let volume = reconstruct(device, settings, &geometry, &narrow(&Vec::from_iter(frames)));

        let (slice, truth) = (&volume[8 * 64 * 64..], balls.slice(&geometry, 2.0));
        let inner = (0..64 * 64).filter(|at| {
            (at % 64usize).abs_diff(32).pow(2) + (at / 64).abs_diff(32).pow(2) < 28 * 28
        });
        let smooth = inner.filter(|&at| {
            [at - 2, at + 2, at - 128, at + 128].iter().all(|&near| truth[near] == truth[at])
        });
        let errors = Vec::from_iter(smooth.map(|at| (f64::from(slice[at]) - truth[at]).powi(2)));
        let error = (errors.iter().sum::<f64>() / errors.len() as f64).sqrt();
        assert!(
            errors.len() > 1500 && error < 0.04,
            "{error} for {} angles",
            geometry.angles().len()
        );
    }
}

fn what_a_method_cannot_do_is_refused_by_name(device: &Device) {
    let refusal = |settings: Reconstruction| settings.prepare(device).unwrap_err().to_string();
    let with = |beam| Reconstruction::new(&turn(32, 20)).beam(beam);
    assert!(refusal(with(Beam::cone(99.0)).method(Method::Fourier)).contains("a cone beam"));
    assert!(
        refusal(with(Beam::parallel().with_lamino(0.4)).interpolation(Interpolation::Nearest))
            .contains("laminography")
    );
    assert!(
        refusal(with(Beam::parallel().with_lamino(0.4)).half_acquisition(true))
            .contains("laminography")
    );
    assert!(refusal(with(Beam::cone(9.0))).contains("the source is 9.0 voxels"));
}

fn every_setting_equals_the_twin(gpu: &TestGpu) {
    for kernel in [Kernel::Cone, Kernel::ConeTilted, Kernel::Helix] {
        let workload = Workload::awkward(&gpu.full, kernel).unwrap();
        let stride = if gpu.is_quick() { 1 } else { 11 };
        let mut space = kernel.candidates(&gpu.full.device().limits());
        space.retain(|&params| gpu.compiles(kernel, params));
        for params in space.into_iter().step_by(if gpu.has_fxc() { 5 } else { stride }) {
            let trial = workload.trial(params).unwrap();
            let error = workload.error(&trial).unwrap();
            assert!(error <= 2e-5, "{error:e}: {}", trial.description);
        }
    }
}

fn small_bindings_change_no_value(gpu: &TestGpu) {
    let (geometry, beam, projections) = (turn(150, 70), Beam::cone(600.0), noise(150 * 70 * 40));
    let found = reconstruct(
        &gpu.tight.clone().into(),
        Reconstruction::new(&geometry).beam(beam.clone()),
        &geometry,
        &projections,
    );
    let acquisition = Acquisition::circular(&geometry, 40, &beam).unwrap();
    assert_close(&found, &fdk(&wide(&projections), &acquisition, Padding::Edge), 2e-5, "tight");
}

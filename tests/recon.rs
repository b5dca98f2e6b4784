//! Whole reconstructions, on each adapter and on the CPU.

use backray::{
    Angles, Device, Error, Filter, Geometry, Interpolation, Method, Monitor, Padding,
    Reconstruction,
};
use backray_reference::backproject::{backproject, tie_slack};
use backray_reference::compare::{excess_l2, relative_l2};
use backray_reference::half_acquisition::Widening;
use backray_reference::phantom::Phantom;
use backray_reference::{fbp, filter, gridding};

use crate::support::{
    DeviceTest, assert_close, interleave, mean_between, narrow, noise, reconstruct, tests, wide,
};

pub const TESTS: &[DeviceTest] = tests![
    a_disc_has_its_value_and_nothing_around_it,
    a_pair_of_discs_lands_in_place,
    any_coverage_gives_the_same_image,
    a_disc_wider_than_the_detector_has_no_rim,
    awkward_widths_and_angle_counts,
    every_window_and_padding,
    each_interpolation_equals_its_twin,
    half_acquisition_equals_its_twin,
    slices_are_the_same_however_the_work_is_cut,
    fourier_equals_its_twin,
    fourier_takes_thousands_of_angles_and_dense_rows,
    fourier_agrees_with_direct,
    half_acquisition_has_no_seam,
    wrong_shapes_and_a_stop_are_errors,
];

/// What f32 rounding leaves between two ways to the same sum. It holds for the Fourier method too,
/// wherever both sides use the same grid.
const ROUNDING: f64 = 1e-4;
/// Between the Fourier method and its twin, which has no grid: the spreading kernel's own error is
/// a few 1e-4.
const SPREADING: f64 = 1e-3;
/// Between the Fourier and the direct method: the first drops what linear interpolation has above
/// one cycle per pixel.
const BAND_LIMIT: f64 = 0.02;

const METHODS: [Method; 2] = [Method::Direct, Method::Fourier];

pub fn geometry(width: usize, angles: usize) -> Geometry {
    Geometry::new(width, Angles::half_turn(angles).unwrap()).unwrap()
}

fn slice(device: &Device, phantom: &Phantom, geometry: &Geometry, method: Method) -> Vec<f32> {
    reconstruct(
        device,
        Reconstruction::new(geometry).method(method),
        geometry,
        &narrow(&phantom.sinogram(geometry, 0.0)),
    )
}

fn pair() -> Phantom {
    Phantom::disc(50.0, -30.0, 20.0, 1.0).with_disc(-40.5, 60.25, 12.0, 2.0)
}

fn a_disc_has_its_value_and_nothing_around_it(device: &Device) {
    for (width, method) in
        [255, 256, 257].into_iter().flat_map(|width| METHODS.map(|method| (width, method)))
    {
        let slice =
            slice(device, &Phantom::disc(0.0, 0.0, 100.0, 1.0), &geometry(width, 360), method);
        let (inside, outside) =
            (mean_between(&slice, 0.0, 80.0), mean_between(&slice, 110.0, 125.0));
        assert!(
            (inside - 1.0).abs() < 1e-3 && outside.abs() < 1e-3,
            "{width} {method:?}: {inside} and {outside}"
        );
    }
}

fn a_pair_of_discs_lands_in_place(device: &Device) {
    for (width, method) in
        [255, 256].into_iter().flat_map(|width| METHODS.map(|method| (width, method)))
    {
        let geometry = geometry(width, 360).with_center(125.3).unwrap();
        let slice = slice(device, &pair(), &geometry, method);
        for (x, y, radius, value) in [(50.0, -30.0, 20.0, 1.0), (-40.5, 60.25, 12.0, 2.0)] {
            let mut moments = [0.0; 3];
            for (at, &pixel) in slice.iter().enumerate() {
                let (dx, dy) = (geometry.offset(at % width) - x, geometry.offset(at / width) - y);
                if dx.hypot(dy) < radius + 4.0 {
                    moments = [
                        moments[0] + f64::from(pixel),
                        moments[1] + f64::from(pixel) * dx,
                        moments[2] + f64::from(pixel) * dy,
                    ];
                }
            }
            let [mass, dx, dy] = moments;
            assert!((dx / mass).hypot(dy / mass) < 0.05, "{width} {method:?}: {moments:?}");
            assert!((mass / (std::f64::consts::PI * radius * radius * value) - 1.0).abs() < 2e-3);
        }
    }
}

fn any_coverage_gives_the_same_image(device: &Device) {
    let image = |degrees: Vec<f64>, method| {
        slice(
            device,
            &pair(),
            &Geometry::new(256, Angles::from_degrees(&degrees).unwrap()).unwrap(),
            method,
        )
    };
    let steps = |start: f64, step: f64, count: u32| {
        (0..count).map(|k| start + step * f64::from(k)).collect::<Vec<_>>()
    };
    for method in METHODS {
        let expected = wide(&image(steps(0.0, 0.5, 360), method));
        let shuffled = (0..360).map(|k| f64::from(k * 77 % 360) * 0.5).collect();
        for degrees in [
            steps(0.0, 0.5, 361),
            steps(0.0, 0.5, 540),
            steps(0.0, 0.5, 720),
            steps(179.5, -0.5, 360),
            shuffled,
            steps(90.0, 0.5, 360),
        ] {
            let what = (method, degrees[0], degrees.len());
            assert_close(&image(degrees, method), &expected, ROUNDING, what);
        }
    }
}

fn a_disc_wider_than_the_detector_has_no_rim(device: &Device) {
    let (geometry, disc) = (geometry(256, 360), Phantom::disc(0.0, 0.0, 160.0, 1.0));
    let rim = |padding| {
        let slice = reconstruct(
            device,
            Reconstruction::new(&geometry).pad(padding),
            &geometry,
            &narrow(&disc.sinogram(&geometry, 0.0)),
        );
        mean_between(&slice, 120.0, 127.0) / mean_between(&slice, 0.0, 20.0)
    };
    assert!(rim(Padding::Edge) < 1.05 && rim(Padding::Zero) > 2.0);
}

fn check(device: &Device, geometry: &Geometry, filter: Filter, padding: Padding) {
    let sinogram = noise(geometry.sinogram_len());
    let found = reconstruct(
        device,
        Reconstruction::new(geometry).filter(filter).pad(padding),
        geometry,
        &sinogram,
    );
    let expected = fbp(&wide(&sinogram), geometry, filter, padding, Interpolation::Linear);
    assert_close(
        &found,
        &expected,
        ROUNDING,
        (geometry.width(), geometry.angles().len(), filter, padding),
    );
}

fn awkward_widths_and_angle_counts(device: &Device) {
    let shapes = [
        (1, 5),
        (2, 5),
        (3, 1),
        (545, 31),
        (2049, 7),
        (4097, 7),
        (8193, 7),
        (33, 2047),
        (33, 2048),
        (33, 2049),
    ];
    for (width, angles) in shapes {
        let band = geometry(width, angles)
            .with_roi(0..width, width / 2..width.min(width / 2 + 40))
            .unwrap();
        check(device, &band, Filter::Ramp, Padding::Zero);
    }
    for center in [-30.0, 1e4, -1e12] {
        check(device, &geometry(90, 20).with_center(center).unwrap(), Filter::Ramp, Padding::Edge);
    }
}

fn every_window_and_padding(device: &Device) {
    for &filter in Filter::ALL {
        for padding in [Padding::Edge, Padding::Zero] {
            check(device, &geometry(70, 30).with_mask(false), filter, padding);
        }
    }
}

fn each_interpolation_equals_its_twin(device: &Device) {
    let geometry = geometry(67, 45).with_center(31.37).unwrap();
    let sinograms: Vec<_> = noise(3 * 67 * 45).chunks(67 * 45).map(Vec::from).collect();
    for &how in Interpolation::ALL {
        let settings = Reconstruction::new(&geometry).filter(Filter::None).interpolation(how);
        let found = reconstruct(device, settings, &geometry, &interleave(&sinograms, 67));
        for (found, sinogram) in found.chunks(67 * 67).zip(&sinograms) {
            let slack = tie_slack(&wide(sinogram), &geometry, how, 1e-4);
            let error = excess_l2(found, &backproject(&wide(sinogram), &geometry, how), slack);
            assert!(error <= ROUNDING, "{how:?}: {error:e}");
        }
    }
}

fn half_acquisition_equals_its_twin(device: &Device) {
    let angles =
        Angles::from_degrees(&Vec::from_iter((0..40).map(|k| 9.0 * f64::from(k)))).unwrap();
    for center in [7.3, 41.6] {
        let geometry = Geometry::new(50, angles.clone()).unwrap().with_center(center).unwrap();
        let (sinogram, widening) = (noise(50 * 40), Widening::new(50, center).unwrap());
        let found = reconstruct(
            device,
            Reconstruction::new(&geometry).half_acquisition(true),
            &geometry,
            &sinogram,
        );
        let whole = Geometry::new(widening.width, angles.clone()).unwrap();
        let whole = whole.with_center(center + widening.first as f64).unwrap();
        let expected = fbp(
            &widening.apply(&wide(&sinogram)),
            &whole,
            Filter::Ramp,
            Padding::Edge,
            Interpolation::Linear,
        );
        assert_close(&found, &expected, ROUNDING, center);
    }
}

fn slices_are_the_same_however_the_work_is_cut(device: &Device) {
    let geometry = geometry(37, 24).with_center(17.2).unwrap();
    let sinograms: Vec<_> = noise(101 * 37 * 24).chunks(37 * 24).map(Vec::from).collect();
    for method in METHODS {
        let run = |rows: std::ops::Range<usize>, slab: usize| {
            let settings = Reconstruction::new(&geometry).method(method).slab_rows(slab);
            reconstruct(device, settings, &geometry, &interleave(&sinograms[rows], 37))
        };
        let all = run(0..101, usize::MAX);
        assert!(all == run(0..101, usize::MAX), "a repeated run differs");
        for (rows, slab) in [(0..101, 5), (0..1, 9), (50..57, 9), (3..10, 2), (99..101, 1)] {
            assert!(
                run(rows.clone(), slab) == all[rows.start * 37 * 37..rows.end * 37 * 37],
                "{method:?} {rows:?} by {slab}"
            );
        }
    }
}

fn fourier_equals_its_twin(device: &Device) {
    let uneven = Geometry::new(
        51,
        Angles::from_degrees(&wide(&noise(40)).iter().map(|a| 400.0 * a).collect::<Vec<_>>())
            .unwrap(),
    )
    .unwrap();
    let cropped = geometry(64, 50)
        .with_center(25.7)
        .unwrap()
        .with_mask(false)
        .with_roi(3..60, 10..33)
        .unwrap();
    for (geometry, window) in [
        (geometry(1, 3), Filter::Ramp),
        (uneven, Filter::Hann),
        (cropped, Filter::None),
        (geometry(20, 4200), Filter::Ramp),
        (geometry(545, 7).with_center(-40.0).unwrap(), Filter::Ramp),
    ] {
        let sinogram = noise(geometry.sinogram_len());
        let found = reconstruct(
            device,
            Reconstruction::new(&geometry)
                .method(Method::Fourier)
                .filter(window)
                .pad(Padding::Zero),
            &geometry,
            &sinogram,
        );
        let filtered =
            filter::filter_rows(&wide(&sinogram), geometry.width(), window, Padding::Zero);
        assert_close(
            &found,
            &gridding::backproject(&filtered, &geometry),
            SPREADING,
            geometry.width(),
        );
    }
}

/// Repeated projections share their weight, so the slice must stay the same.
fn fourier_takes_thousands_of_angles_and_dense_rows(device: &Device) {
    for (width, size, repeats) in [(8, 8, 7000), (2049, 24, 110)] {
        let slice = |repeats: usize| {
            let degrees = Vec::from_iter((0..10).map(|k| 18.0 * f64::from(k))).repeat(repeats);
            let geometry = Geometry::new(width, Angles::from_degrees(&degrees).unwrap()).unwrap();
            let geometry = geometry.with_size(size).unwrap();
            let settings = Reconstruction::new(&geometry).method(Method::Fourier);
            reconstruct(device, settings, &geometry, &noise(10 * width).repeat(repeats))
        };
        assert_close(&slice(repeats), &wide(&slice(1)), ROUNDING, width);
    }
}

pub fn assert_methods_agree(direct: &[f32], fourier: &[f32]) {
    let sum = |slice: &[f32]| wide(slice).iter().sum::<f64>();
    let (error, mean) = (relative_l2(fourier, &wide(direct)), sum(fourier) / sum(direct) - 1.0);
    println!("fourier against direct: {error:.2e}, mean {mean:.1e}");
    assert!(error <= BAND_LIMIT && mean.abs() <= 0.002, "{error}, {mean}");
}

fn fourier_agrees_with_direct(device: &Device) {
    let geometry = geometry(384, 400).with_center(190.2).unwrap();
    let [direct, fourier] =
        METHODS.map(|method| slice(device, &Phantom::specimen(384, 1), &geometry, method));
    assert_methods_agree(&direct, &fourier);
}

fn half_acquisition_has_no_seam(device: &Device) {
    let angles =
        Angles::from_degrees(&(0..600).map(|k| 0.6 * f64::from(k)).collect::<Vec<_>>()).unwrap();
    for (center, method) in [(14.3, Method::Direct), (110.6, Method::Fourier)] {
        let geometry = Geometry::new(128, angles.clone()).unwrap().with_center(center).unwrap();
        let sinogram = narrow(&Phantom::disc(3.0, -2.0, 100.0, 1.0).sinogram(&geometry, 0.0));
        let slice = reconstruct(
            device,
            Reconstruction::new(&geometry).method(method).half_acquisition(true),
            &geometry,
            &sinogram,
        );
        let side = slice.len().isqrt();
        assert!(side > 215);
        let from_axis = |at: usize| {
            ((at % side) as f64 - side as f64 / 2.0).hypot((at / side) as f64 - side as f64 / 2.0)
        };
        let seam = (0..slice.len()).filter(|&at| from_axis(at) < 85.0);
        assert!(seam.map(|at| (slice[at] - 1.0).abs()).all(|error| error < 0.01), "{method:?}");
    }
    let error =
        Reconstruction::new(&geometry(64, 90)).half_acquisition(true).prepare(device).unwrap_err();
    assert!(error.to_string().contains("full turn"));
}

fn wrong_shapes_and_a_stop_are_errors(device: &Device) {
    let mut reconstructor = Reconstruction::new(&geometry(8, 4)).prepare(device).unwrap();
    assert!(matches!(reconstructor.run(&[0.0; 33], &mut [0.0; 64]), Err(Error::Shape(_))));
    assert!(matches!(reconstructor.run(&[0.0; 32], &mut [0.0; 63]), Err(Error::Shape(_))));
    let monitor = Monitor::default();
    reconstructor.set_monitor(&monitor);
    reconstructor.run(&[0.0; 32], &mut [0.0; 64]).unwrap();
    monitor.stop();
    assert!(matches!(reconstructor.run(&[0.0; 32], &mut [0.0; 64]), Err(Error::Interrupted)));
}

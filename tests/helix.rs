//! Filtered backprojection along a helix, on each adapter and on the CPU.

use backray::{Angles, Beam, Device, Filter, Geometry, Grid, Padding, Reconstruction};
use backray_math::feldkamp::RayWeights;
use backray_math::vector::{dot, minus, norm};
use backray_math::{Coverage, Helix};
use backray_reference::cone::rebin;
use backray_reference::filter::filter_rows;
use backray_reference::helix::{backproject, with_integrals};
use backray_reference::phantom::Phantom;
use backray_reference::{Acquisition, Trajectory};

use crate::support::{DeviceTest, assert_close, narrow, noise, tests, wide};

pub const TESTS: &[DeviceTest] = tests![
    each_helix_equals_its_twin,
    slices_are_the_same_however_the_work_is_cut,
    rods_have_no_bands_in_a_wide_cone,
];

fn turns(width: usize, count: u32, degrees: f64) -> Geometry {
    let all = Vec::from_iter((0..count).map(|k| degrees * f64::from(k) / f64::from(count)));
    Geometry::new(width, Angles::from_degrees(&all).unwrap()).unwrap()
}

/// A scan's acquisition, and the settings that reconstruct it.
fn helix(
    geometry: &Geometry,
    rows: usize,
    beam: &Beam,
    grid: &Grid,
) -> (Acquisition, Reconstruction) {
    let acquisition =
        Trajectory::Circle(geometry.clone(), beam.clone()).acquisition(rows, grid, false).unwrap();
    (acquisition, Reconstruction::new(geometry).beam(beam.clone()).grid(grid.clone()))
}

fn run(
    device: &Device,
    settings: Reconstruction,
    acquisition: &Acquisition,
    projections: &[f32],
) -> Vec<f32> {
    let mut found = vec![f32::NAN; acquisition.slices() * acquisition.volume().slice_len()];
    settings.prepare(device).unwrap().run(projections, &mut found).unwrap();
    found
}

fn twin(projections: &[f32], acquisition: &Acquisition) -> Vec<f64> {
    let (real, volume) = (Helix::new(acquisition.views()).unwrap(), acquisition.volume());
    let helix = real.along_tangents().unwrap();
    let sheared = acquisition.with_views(helix.views()).unwrap();
    let (mut frames, detector) =
        (rebin(&wide(projections), acquisition.views(), sheared.views()), sheared.detector());
    for (view, (frame, step)) in
        frames.chunks_mut(detector.rows * detector.columns).zip(helix.steps()).enumerate()
    {
        let pivot = minus(volume.point(sheared.pivot()), helix.lift(view));
        let weights =
            RayWeights::new(&helix.orbit, &helix.orbit.views.poses()[view], pivot, volume.voxel);
        for (at, value) in frame.iter_mut().enumerate() {
            let [across, down] = detector.middle();
            let pixel = [
                1.0,
                (at % detector.columns) as f64 - across,
                (at / detector.columns) as f64 - down,
            ];
            *value *=
                step * dot(weights.gain, pixel) / norm(weights.ray.map(|part| dot(part, pixel)));
        }
    }
    let pairs = with_integrals(
        &filter_rows(&frames, detector.columns, Filter::Ramp, Padding::Edge),
        detector.columns,
    );
    let windowed =
        sheared.with_windows(Coverage::new(&real, false).unwrap().windows(volume, &helix).unwrap());
    (0..windowed.slices())
        .flat_map(|slice| backproject(&pairs, &windowed, windowed.windows().unwrap(), slice))
        .collect()
}

fn each_helix_equals_its_twin(device: &Device) {
    let (forward, backward) =
        (turns(21, 61, 800.0).with_center(9.3).unwrap(), turns(21, 47, -700.0));
    let shaped = |shape| Grid::default().with_shape(shape);
    // Between them they take each size of span, and each way of summing.
    for (geometry, rows, beam, grid) in [
        (&forward, 12, Beam::cone(90.0).with_pitch(11.0), Grid::default()),
        (
            &backward,
            36,
            Beam::cone(300.0).with_pitch(40.0).with_center_row(20.3),
            shaped([45, 9, 14]),
        ),
        (
            &forward,
            130,
            Beam::cone(900.0).with_pitch(-60.0),
            shaped([41, 8, 9]).with_roi(2..9, 1..6),
        ),
        (
            &backward,
            70,
            Beam::cone(70.0).with_pitch(30.0).with_tilt(0.03),
            shaped([23, 9, 12]).with_rotation([0.3, 0.8, 0.0]),
        ),
        (&forward, 20, Beam::parallel().with_pitch(24.0), shaped([90, 7, 6]).with_mask(false)),
        (&forward, 10, Beam::cone(12.5).with_pitch(2.9), Grid::default()),
    ] {
        let ((acquisition, settings), projections) =
            (helix(geometry, rows, &beam, &grid), noise(rows * geometry.sinogram_len()));
        assert_close(
            &run(device, settings, &acquisition, &projections),
            &twin(&projections, &acquisition),
            1e-4,
            &beam,
        );
    }
}

fn slices_are_the_same_however_the_work_is_cut(device: &Device) {
    let (geometry, projections) = (turns(24, 301, 1500.0), noise(24 * 301 * 34));
    let (acquisition, settings) =
        helix(&geometry, 34, &Beam::cone(100.0).with_pitch(20.0), &Grid::default());
    assert!(
        run(device, settings.clone(), &acquisition, &projections)
            == run(device, settings.slab_rows(5), &acquisition, &projections)
    );
}

fn rods_have_no_bands_in_a_wide_cone(device: &Device) {
    let (geometry, rod) = (turns(64, 540, 1080.0), Phantom::disc(3.0, -2.0, 25.0, 1.0));
    for pitch in [6.0, 16.0, -19.2] {
        let (acquisition, settings) = helix(
            &geometry,
            16,
            &Beam::cone(96.0).with_pitch(pitch),
            &Grid::default().with_shape([16, 64, 64]),
        );
        let frames = Vec::from_iter((0..540).flat_map(|view| rod.frame(acquisition.views(), view)));
        let volume = run(device, settings, &acquisition, &narrow(&frames));
        let is_inside =
            |at: &usize| ((at % 64) as f64 - 34.5).hypot((at / 64 % 64) as f64 - 29.5) < 20.0;
        let worst = (0..volume.len())
            .filter(is_inside)
            .map(|at| (volume[at] - 1.0).abs())
            .fold(0.0, f32::max);
        assert!(worst < 0.01, "{worst} at a pitch of {pitch}");
    }
}

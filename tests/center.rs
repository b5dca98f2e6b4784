//! The search for the rotation axis.

use backray::{Angles, Beam, Center, Geometry, find_center};
use backray_reference::center::mismatch;
use backray_reference::phantom::Phantom;
use backray_reference::random::Random;

use crate::support::{PlainTest, interleave, narrow, tests, wide};

pub const TESTS: &[PlainTest] = tests![
    noisy_striped_half_turns,
    full_turns_and_half_acquisitions,
    a_sample_wider_than_the_view,
    a_strong_stripe_is_not_the_axis,
    a_centred_capillary_is_not_a_stripe,
    a_scan_that_stops_short_is_not_biased,
    it_agrees_with_the_slow_metric,
    a_tilt_is_reported,
    shaded_edges_are_left_out,
    a_range_is_kept_to,
    what_is_unsure_is_refused,
];

fn angles(count: u32, step: f64) -> Angles {
    Angles::from_degrees(&(0..count).map(|k| step * f64::from(k)).collect::<Vec<_>>()).unwrap()
}

/// Three rows with noise and stripes.
fn scan(
    phantom: &Phantom,
    width: usize,
    angles: &Angles,
    center: impl Fn(usize) -> f64,
    rows: usize,
) -> Vec<f32> {
    let mut random = Random::new(width as u64 + center(0) as u64);
    let row = |row: usize| {
        let geometry =
            Geometry::new(width, angles.clone()).unwrap().with_center(center(row)).unwrap();
        let stripes: Vec<_> = (0..width)
            .map(|_| if random.uniform() < 0.1 { 0.03 * random.normal() } else { 0.0 })
            .collect();
        let clean = phantom.sinogram(&geometry, row as f64 - 1.0);
        narrow(
            &clean
                .iter()
                .zip(stripes.iter().cycle())
                .map(|(value, stripe)| value + stripe + 0.02 * random.normal())
                .collect::<Vec<_>>(),
        )
    };
    interleave(&(0..rows).map(row).collect::<Vec<_>>(), width)
}

#[track_caller]
fn check(phantom: &Phantom, width: usize, angles: &Angles, center: f64) {
    let found = find_center(&scan(phantom, width, angles, |_| center, 3), width, angles);
    assert!(
        found
            .as_ref()
            .is_ok_and(|found| (found.center - center).abs() <= 0.25 && found.drift.is_none()),
        "{center}: {found:?}"
    );
}

fn noisy_striped_half_turns() {
    for center in [52.3_f64, 130.0, 255.5, 261.77, 400.4, 459.1] {
        let phantom = Phantom::specimen((2.0 * center.min(511.0 - center)) as usize, 8);
        for angles in [angles(360, 0.5), angles(181, -1.0), angles(400, 0.6)] {
            check(&phantom, 512, &angles, center);
        }
    }
}

fn full_turns_and_half_acquisitions() {
    for center in [30.4_f64, 201.3, 365.8] {
        let phantom = Phantom::specimen((2.0 * center.max(399.0 - center)) as usize, 8);
        check(&phantom, 400, &angles(720, 0.5), center);
        check(&phantom, 400, &angles(451, 360.0 / 451.0), center);
    }
}

fn a_sample_wider_than_the_view() {
    check(&Phantom::specimen(520, 8), 300, &angles(450, 0.4), 158.6);
}

fn a_strong_stripe_is_not_the_axis() {
    let angles = angles(180, 1.0);
    let mut sinogram = scan(&Phantom::disc(0.0, 0.0, 100.0, 0.001), 256, &angles, |_| 127.5, 1);
    sinogram.iter_mut().skip(90).step_by(256).for_each(|value| *value += 0.3);
    let found = find_center(&sinogram, 256, &angles).unwrap();
    assert!((found.center - 127.5).abs() < 0.25, "{found:?}");
}

fn a_centred_capillary_is_not_a_stripe() {
    let tube = Phantom::disc(0.0, 0.0, 120.0, 0.01).with_disc(0.0, 0.0, 116.0, -0.01);
    check(&tube, 384, &angles(600, 0.3), 200.3);
}

fn a_scan_that_stops_short_is_not_biased() {
    check(&Phantom::disc(20.0, 170.0, 40.0, 0.02), 512, &angles(713, 0.25), 250.3);
}

fn it_agrees_with_the_slow_metric() {
    let angles = angles(120, 1.5);
    let sinogram = scan(&Phantom::specimen(100, 8), 128, &angles, |_| 69.5, 1);
    let score = |half: &u32| mismatch(&wide(&sinogram), 128, f64::from(*half) / 2.0);
    let slow = (130..150).min_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
    assert!(
        (find_center(&sinogram, 128, &angles).unwrap().center - f64::from(slow) / 2.0).abs() <= 0.5
    );
}

fn a_tilt_is_reported() {
    let angles = angles(240, 0.75);
    let found = find_center(
        &scan(&Phantom::specimen(230, 60), 256, &angles, |row| 125.0 + 0.5 * row as f64, 9),
        256,
        &angles,
    )
    .unwrap();
    assert!(
        (found.center - 127.0).abs() < 0.25 && (found.drift.unwrap() - 4.0).abs() < 0.5,
        "{found:?}"
    );
}

fn shaded_edges_are_left_out() {
    let shades: [fn(f32, f32) -> f32; 3] = [
        |column, _| if (50.0..240.0).contains(&column) { 0.0 } else { 5.0 },
        |column, _| 1.5 * ((column - 115.0) / 128.0).powi(4),
        // With flats, only noise is left behind a slit.
        |column, noise| if (50.0..240.0).contains(&column) { 0.0 } else { noise },
    ];
    for (kind, shade) in shades.iter().enumerate() {
        for (angles, size) in [(angles(240, 0.75), 170), (angles(240, 1.5), 260)] {
            let (mut random, phantom) = (Random::new(1), Phantom::specimen(size, 8));
            let mut scan = scan(&phantom, 256, &angles, |_| 139.3, 3);
            for (at, value) in scan.iter_mut().enumerate() {
                *value += shade((at % 256) as f32, random.normal() as f32);
            }
            let found = find_center(&scan, 256, &angles);
            let is_right = found.as_ref().is_ok_and(|found| (found.center - 139.3).abs() < 0.3);
            assert!(is_right, "shade {kind}, size {size}: {found:?}");
        }
    }
}

fn a_range_is_kept_to() {
    let angles = angles(180, 1.0);
    let scan = scan(&Phantom::specimen(200, 8), 256, &angles, |_| 120.4, 3);
    let within = |range| Center::find_within(range, &Beam::parallel(), &scan, 256, &angles);
    for range in [[120.0, 121.0], [-50.0, 900.0]] {
        assert!((within(range).unwrap().center - 120.4).abs() < 0.25);
    }
    assert!(within([130.0, 200.0]).unwrap_err().to_string().contains("not found"));
    for range in [[300.0, 400.0], [9.0, 5.0], [f64::NAN, 5.0]] {
        assert!(within(range).unwrap_err().to_string().contains("`center_range`"));
    }
}

fn what_is_unsure_is_refused() {
    let half = angles(180, 1.0);
    let refusal = |projections: &[f32], angles: &Angles| {
        find_center(projections, 256, angles).unwrap_err().to_string()
    };
    assert!(refusal(&vec![0.0; 180 * 256], &half).contains("blank"));
    assert!(refusal(&scan(&Phantom::default(), 256, &half, |_| 128.0, 3), &half).contains("blank"));
    assert!(
        refusal(
            &scan(&Phantom::specimen(200, 8), 256, &angles(120, 1.0), |_| 128.0, 1),
            &angles(120, 1.0)
        )
        .contains("180°")
    );
    // One wall of a tube is in view, and is its own mirror image.
    let tube = Phantom::disc(1.0, 2.0, 130.0, 0.02).with_disc(1.0, 2.0, 117.0, -0.02);
    assert!(refusal(&scan(&tube, 256, &half, |_| 86.0, 3), &half).contains("not found"));
    for center in [8.0, 19.0, 250.0, 400.0] {
        assert!(
            refusal(&scan(&Phantom::specimen(400, 8), 256, &half, |_| center, 3), &half)
                .contains("not found")
        );
    }
}

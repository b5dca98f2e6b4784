//! The corrections, on each adapter and on the CPU.

use backray::{Corrections, Device, Method, Paganin, Reconstruction, Report};
use backray_reference::compare::relative_l2;
use backray_reference::normalize::{attenuation, fill_row};
use backray_reference::paganin::retrieve;
use backray_reference::phantom::Phantom;
use backray_reference::random::Random;
use backray_reference::rings::{Defect, Repair, repaired, segment_medians};
use backray_reference::zingers::remove_zingers;

use crate::recon::geometry;
use crate::support::{
    DeviceTest, assert_close, interleave, narrow, noise, reconstruct, tests, wide,
};

pub const TESTS: &[DeviceTest] = tests![
    bad_pixels_are_filled_and_counted,
    a_bad_pixel_leaves_other_slices_alone,
    zingers_equal_their_twin,
    paganin_equals_its_twin,
    wide_gaps_are_filled_as_far_as_their_sides_reach,
    the_rings_kernels_equal_their_twins,
    rings_go_and_the_sample_stays,
    corrections_do_not_depend_on_the_slabs,
    two_passes_equal_the_steps_one_by_one,
];

fn correct(
    device: &Device,
    corrections: Corrections<'_>,
    values: &[f32],
    shape: [usize; 3],
) -> (Vec<f32>, Report) {
    let mut out = vec![f32::NAN; values.len()];
    let report = corrections.run(device, values, shape, &mut out).unwrap();
    assert!(out.iter().all(|value| value.is_finite()), "a value is not finite");
    (out, report)
}

fn bad_pixels_are_filled_and_counted(device: &Device) {
    let [angles, rows, columns] = [5, 3, 41];
    let mut counts: Vec<_> =
        noise(angles * rows * columns).iter().map(|noise| 500.0 + 100.0 * noise).collect();
    let (mut flats, darks) = (vec![1000.0; rows * columns], vec![100.0; rows * columns]);
    (flats[7], flats[50]) = (100.0, 60_000.0);
    (counts[0], counts[130], counts[131], counts[300]) = (50.0, 0.0, f32::NAN, f32::INFINITY);
    let (found, report) = correct(
        device,
        Corrections::new().flats(&flats).darks(&darks),
        &counts,
        [angles, rows, columns],
    );
    let known = |at: usize| {
        attenuation(counts[at].into(), flats[at % flats.len()].into(), 100.0)
            .filter(|_| at % flats.len() != 50)
    };
    let expected: Vec<_> = (0..counts.len())
        .map(known)
        .collect::<Vec<_>>()
        .chunks(columns)
        .flat_map(fill_row)
        .collect();
    assert_close(&found, &expected, 1e-5, "normalised");
    // Pixel 130 lies on the dead one, number 7 of its frame.
    assert_eq!((report.filled_pixels, report.unfilled_pixels), (2 * angles as u64 + 3, 0));
}

fn a_bad_pixel_leaves_other_slices_alone(device: &Device) {
    let geometry = geometry(40, 31);
    for method in [Method::Direct, Method::Fourier] {
        let mut projections = noise(31 * 3 * 40);
        let run = |projections: &[f32]| {
            reconstruct(
                device,
                Reconstruction::new(&geometry).method(method),
                &geometry,
                projections,
            )
        };
        let before = run(&projections);
        (projections[45], projections[167], projections[290]) = (f32::NAN, f32::NEG_INFINITY, 1e30);
        let after = run(&projections);
        assert!(after.iter().all(|value| value.abs() < 10.0));
        assert!(before[..1600] == after[..1600] && before[3200..] == after[3200..]);
    }
}

fn zingers_equal_their_twin(device: &Device) {
    for [angles, rows, columns] in [[3, 21, 33], [4, 1, 50], [2, 2, 9]] {
        let speck = |(at, noise): (usize, &f32)| 0.5 + 0.01 * noise - f32::from(at % 23 == 0);
        let values: Vec<_> = noise(angles * rows * columns).iter().enumerate().map(speck).collect();
        let (found, _) =
            correct(device, Corrections::new().zingers(true), &values, [angles, rows, columns]);
        let expected: Vec<_> = wide(&values)
            .chunks(rows * columns)
            .flat_map(|frame| remove_zingers(frame, columns))
            .collect();
        assert_close(&found, &expected, 1e-6, rows);
        assert!(rows == 2 || found.iter().all(|&value| value > 0.4));
    }
}

fn paganin_equals_its_twin(device: &Device) {
    let paganin = Paganin::new(100.0, 20.0, 0.01, 1.3e-6).unwrap();
    for [angles, rows, columns] in [[3, 21, 33], [2, 1, 50], [19, 8, 8]] {
        let values: Vec<_> =
            noise(angles * rows * columns).iter().map(|noise| 1.0 + noise).collect();
        let (found, _) = correct(
            device,
            Corrections::new().paganin(Some(paganin)),
            &values,
            [angles, rows, columns],
        );
        let expected: Vec<_> = wide(&values)
            .chunks(rows * columns)
            .flat_map(|frame| retrieve(&paganin, frame, columns))
            .collect();
        assert_close(&found, &expected, 1e-5, rows);
    }
}

fn wide_gaps_are_filled_as_far_as_their_sides_reach(device: &Device) {
    let mut row = noise(1300);
    [0..300, 310..610, 620..1200].into_iter().for_each(|gap| row[gap].fill(f32::NAN));
    let (found, report) = correct(device, Corrections::new(), &row, [1, 1, 1300]);
    let known: Vec<_> =
        row.iter().map(|&value| value.is_finite().then_some(value.into())).collect();
    assert_close(&found, &fill_row(&known), 1e-6, "gaps");
    assert_eq!((report.filled_pixels, report.unfilled_pixels), (256 + 300 + 512, 44 + 68));
}

/// Not backray's diagnosis: every statistic shows in its offsets, and it asks for each repair.
fn arbitrary_repairs(medians: &[f64], columns: usize, _: f64) -> Vec<Repair> {
    let repair = |column: usize| {
        let mut repair = Repair::default();
        let own = medians[column..].iter().step_by(columns).zip(1..);
        repair.offset = own.map(|(median, rank)| median / f64::from(rank)).sum();
        (repair.defect, repair.neighbours) = match column % 9 {
            2 => (Defect::Partial, [column - 1, column + 2]),
            3 => (Defect::Dead, [column - 2, column + 1]),
            _ => (Defect::None, [column; 2]),
        };
        repair
    };
    (0..columns).map(repair).collect()
}

fn the_rings_kernels_equal_their_twins(device: &Device) {
    for angles in [3, 47, 370] {
        let sinograms: Vec<_> = noise(2 * angles * 45).chunks(angles * 45).map(Vec::from).collect();
        let twin = |sinogram: &Vec<f32>| {
            let repairs = arbitrary_repairs(&segment_medians(&wide(sinogram), 45), 45, 1.0);
            let read = |angle: usize, column: usize| sinogram[angle * 45 + column].into();
            narrow(&Vec::from_iter(
                (0..sinogram.len()).map(|at| repaired(read, angles, &repairs, at / 45, at % 45)),
            ))
        };
        let rings = Corrections::new().rings(Some(1.0)).ring_decision(arbitrary_repairs);
        let (found, _) = correct(device, rings, &interleave(&sinograms, 45), [angles, 2, 45]);
        assert_close(
            &found,
            &wide(&interleave(&Vec::from_iter(sinograms.iter().map(twin)), 45)),
            1e-6,
            angles,
        );
    }
}

/// Fine stripes, a wide one, one that lasts a third of the scan, and a dead column.
fn striped(clean: &[f32], columns: usize) -> Vec<f32> {
    let mut random = Random::new(3);
    let offsets: Vec<_> = (0..columns)
        .map(|_| if random.uniform() < 0.08 { 0.04 * random.normal() as f32 } else { 0.0 })
        .collect();
    let spoil = |(at, value): (usize, &f32)| match at % columns {
        70..78 => value + 0.05,
        150 if at < clean.len() / 3 => value + 0.1,
        181 => 0.3,
        column => value + offsets[column],
    };
    clean.iter().enumerate().map(spoil).collect()
}

fn rings_go_and_the_sample_stays(device: &Device) {
    let geometry = geometry(256, 360);
    let clean = narrow(&Phantom::specimen(256, 1).sinogram(&geometry, 0.0));
    let striped = striped(&clean, 256);
    let slice = |sinogram: &[f32], rings| {
        reconstruct(device, Reconstruction::new(&geometry).rings(rings), &geometry, sinogram)
    };
    let truth = wide(&slice(&clean, None));
    let [before, after, harm] =
        [slice(&striped, None), slice(&striped, Some(1.0)), slice(&clean, Some(1.0))]
            .map(|slice| relative_l2(&slice, &truth));
    println!("rings: {before:.4} falls to {after:.4}; a clean slice changes by {harm:.4}");
    assert!(after <= 0.2 * before && harm < 0.02, "{before} to {after}, harm {harm}");
}

fn corrections_do_not_depend_on_the_slabs(device: &Device) {
    let geometry = geometry(200, 40);
    let sinogram = |row: u32| {
        let mut sinogram = striped(
            &narrow(&Phantom::specimen(200, 7).sinogram(&geometry, f64::from(row) - 3.0)),
            200,
        );
        sinogram[row as usize * 331 + 90] = -2.0;
        sinogram
    };
    let projections = interleave(&(0..7).map(sinogram).collect::<Vec<_>>(), 200);
    let run = |slab| {
        reconstruct(
            device,
            Reconstruction::new(&geometry).zingers(true).rings(Some(1.0)).slab_rows(slab),
            &geometry,
            &projections,
        )
    };
    let whole = run(7);
    assert!(whole == run(1) && whole == run(3));
}

fn two_passes_equal_the_steps_one_by_one(device: &Device) {
    let (shape, paganin) = ([37, 21, 32], Paganin::new(100.0, 20.0, 0.001, 1.3e-6).unwrap());
    let mut values = noise(37 * 21 * 32);
    (values[999], values[5000]) = (f32::NAN, -9.0);
    let [zingers, phase, rings]: [fn(Corrections<'_>, Paganin) -> Corrections<'_>; 3] = [
        |all, _| all.zingers(true),
        |all, phase| all.paganin(Some(phase)),
        |all, _| all.rings(Some(1.0)).ring_decision(arbitrary_repairs),
    ];
    let all = rings(phase(zingers(Corrections::new(), paganin), paganin), paganin);
    let (found, report) = correct(device, all, &values, shape);
    let apart = [zingers, phase, rings].into_iter().fold(values, |values, step| {
        correct(device, step(Corrections::new(), paganin), &values, shape).0
    });
    assert!(found == apart && report.filled_pixels == 1);
}

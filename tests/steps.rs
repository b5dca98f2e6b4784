//! The corrections, on each adapter and on the CPU.

use backray::{Corrections, Device, Job, Method, Monitor, Paganin, Reconstruction, Report};
use backray_reference::compare::relative_l2;
use backray_reference::denoise::bilateral;
use backray_reference::normalize::{attenuation, fill_row, linearized};
use backray_reference::paganin::retrieve;
use backray_reference::phantom::Phantom;
use backray_reference::random::Random;
use backray_reference::rings::{Defect, Repair, repaired, segment_means, segment_medians};
use backray_reference::zingers::remove_spots;

use crate::recon::geometry;
use crate::support::{
    DeviceTest, assert_close, interleave, narrow, noise, reconstruct, tests, wide,
};

pub const TESTS: &[DeviceTest] = tests![
    bad_pixels_are_filled_and_counted,
    a_bad_pixel_leaves_other_slices_alone,
    zingers_equal_their_twin,
    spots_go_and_the_sample_stays,
    spots_in_few_flats_and_darks_go,
    hardening_equals_its_twin,
    denoising_equals_its_twin_in_any_slabs,
    soft_rings_go_at_any_scale,
    faint_stripes_hide_no_wall_near_the_detectors_edge,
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
    for (shape, size) in [([3, 21, 33], 5), ([4, 1, 50], 2), ([2, 2, 9], 5), ([2, 30, 30], 1)] {
        let mut random = Random::new(size as u64);
        // So many that some join into long patches.
        let speck = |_| 0.5 + 0.02 * random.normal() - random.uniform().powi(8);
        let values = narrow(&Vec::from_iter((0..shape.iter().product::<usize>()).map(speck)));
        let zingers = Corrections::new().zinger_size(Some(size)).zinger_threshold(Some(0.15));
        let (found, _) = correct(device, zingers, &values, shape);
        let expected: Vec<_> = wide(&values)
            .chunks(shape[1] * shape[2])
            .flat_map(|frame| remove_spots(frame, shape[2], size, 0.15))
            .collect();
        assert_close(&found, &expected, 1e-6, shape[1]);
        assert!(found != values);
    }
}

fn spots_go_and_the_sample_stays(device: &Device) {
    // An edge, a crack that ends, a slanting one, and a pore.
    let sample = |at: usize| match (at / 80, at % 80) {
        (_, ..10) | (..20, 20) => 0.0,
        (y, x) if x == 25 + y / 2 => 0.5,
        (y, x) => {
            1.0 - 0.06
                * (36.0 - (y as f32 - 15.0).powi(2) - (x as f32 - 68.0).powi(2)).max(0.0).sqrt()
        }
    };
    let clean = Vec::from_iter((0..30 * 80).map(sample));
    let spot = |at: usize| match (at / 80, at % 80) {
        (..4, 52..54) | (12..15, 48..51) | (27, 58..63) | (25, 2..5) => -0.7,
        _ => clean[at],
    };
    let spotted = Vec::from_iter((0..30 * 80).map(spot));
    assert!(correct(device, Corrections::new().zingers(true), &spotted, [1, 30, 80]).0 == clean);
}

fn spots_in_few_flats_and_darks_go(device: &Device) {
    let [mut counts, mut flat, mut dark] = [600.0, 1100.0, 100.0].map(|level| vec![level; 400]);
    [45, 46, 65, 66].into_iter().for_each(|at| (flat[at], dark[at + 108]) = (3000.0, 400.0));
    // A hot pixel is in all three.
    (counts[310], flat[310], dark[310]) = (630.0, 1130.0, 130.0);
    let corrections = Corrections::new().flats(&flat).darks(&dark).zingers(true);
    let (found, _) = correct(device, corrections, &counts, [1, 20, 20]);
    assert_close(&found, &[2f64.ln(); 400], 1e-5, "flats and darks");
}

fn hardening_equals_its_twin(device: &Device) {
    let (values, coefficients) = (noise(3 * 5 * 141), [0.2, -0.03, 0.01]);
    let corrections = Corrections::new().beam_hardening(&coefficients);
    let expected = Vec::from_iter(wide(&values).iter().map(|&p| linearized(p, &coefficients)));
    assert_close(
        &correct(device, corrections.clone(), &values, [3, 5, 141]).0,
        &expected,
        1e-6,
        "p",
    );
    correct(device, corrections, &[1e17, -1e17], [1, 1, 2]);
}

fn soft_rings_go_at_any_scale(device: &Device) {
    let phantom = Phantom::disc(0.0, 0.0, 115.0, 0.004).with_disc(40.0, 25.0, 20.0, 0.005);
    let clean = narrow(&phantom.sinogram(&geometry(256, 200), 0.0));
    let stripes = [(60.0, 2.0, 0.02), (105.0, 4.0, -0.03), (150.0, 1.5, 0.015), (190.0, 3.0, 0.02)];
    let stripe = |at: usize| -> f32 {
        let own = |(middle, width, height): (f32, f32, f32)| {
            height * (-0.5 * (((at % 256) as f32 - middle) / width).powi(2)).exp()
        };
        stripes.map(own).iter().sum()
    };
    let striped = Vec::from_iter(clean.iter().enumerate().map(|(at, value)| value + stripe(at)));
    let left = |scale: f32, size: usize| {
        let scaled = Vec::from_iter(striped.iter().map(|value| value * scale));
        let (found, _) =
            correct(device, Corrections::new().ring_size(Some(size)), &scaled, [200, 1, 256]);
        let found = Vec::from_iter(found.iter().map(|value| value / scale));
        relative_l2(&found, &wide(&clean)) / relative_l2(&striped, &wide(&clean))
    };
    let all = [left(1.0, 64), left(1e-3, 64), left(1e3, 64), left(1.0, 200), left(1.0, 3)];
    assert!(all[..4].iter().all(|&left| left < 0.33) && all[4] > 0.7, "{all:?}");
}

fn faint_stripes_hide_no_wall_near_the_detectors_edge(device: &Device) {
    let phantom = Phantom::disc(0.0, 0.0, 180.0, 0.002).with_disc(65.0, -35.0, 45.0, 0.004);
    let clean = phantom.sinogram(&geometry(400, 200), 0.0);
    for stripes in noise(8 * 400).chunks(400) {
        let each = clean.iter().zip(stripes.iter().cycle());
        let striped = Vec::from_iter(each.map(|(value, stripe)| *value as f32 + 0.02 * stripe));
        let (found, _) =
            correct(device, Corrections::new().ring_size(Some(64)), &striped, [200, 1, 400]);
        let left = relative_l2(&found, &clean) / relative_l2(&striped, &clean);
        assert!(left < 0.6, "{left}");
    }
}

fn denoising_equals_its_twin_in_any_slabs(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let [scan, volume] = ["scan.npy", "volume.npy"].map(|name| folder.path().join(name));
    let header =
        format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (24, 70, 20), }");
    let values = noise(24 * 70 * 20);
    std::fs::write(
        &scan,
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(&values)].concat(),
    )
    .unwrap();
    for distance in [None, Some(0.5)] {
        let slices = |more: serde_json::Value| {
            let mut values = serde_json::json!({"input": scan, "input_kind": "attenuation", "angles": "0:360", "center": 9.5, "as_given": true, "direction": "forward", "pixel_size": 1e-3, "source_to_axis": distance, "overwrite": true});
            values.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            let mut job: Job = serde_json::from_value(values).unwrap();
            job.output = volume.clone();
            job.run(device, &Monitor::default()).unwrap();
            let record: serde_json::Value = serde_json::from_slice(
                &std::fs::read(volume.with_added_extension("json")).unwrap(),
            )
            .unwrap();
            let slices: Vec<f32> =
                bytemuck::pod_collect_to_vec(&std::fs::read(&volume).unwrap()[128..]);
            (slices, record["found"]["noise"].as_f64().unwrap_or(0.0))
        };
        let plain = wide(&slices(serde_json::json!({})).0);
        for rows in [0..70, 33..34] {
            let (found, noise) =
                slices(serde_json::json!({"denoise": 0.5, "scale": "0=1,1=3", "rows": rows}));
            let smooth = [2.0, 1.0].iter().fold(plain.clone(), |volume, reach| {
                bilateral(&volume, [70, 20, 20], reach * noise)
            });
            let expected = Vec::from_iter(
                smooth[400 * rows.start..400 * rows.end].iter().map(|value| 1.0 + 2.0 * value),
            );
            assert_close(&found, &expected, 1e-5, format!("{distance:?} {rows:?}"));
        }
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
            let statistics = [segment_medians, segment_means].map(|of| of(&wide(sinogram), 45));
            let repairs = arbitrary_repairs(&statistics.concat(), 45, 1.0);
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
    assert!(after <= 0.2 * before && harm < 0.01, "{before} to {after}, harm {harm}");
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
            Reconstruction::new(&geometry)
                .zingers(true)
                .rings(Some(1.0))
                .beam_hardening(&[0.1])
                .slab_rows(slab),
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

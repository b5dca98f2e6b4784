//! Whole reconstructions and corrections, from a host array to a host array.

use std::sync::Arc;
use std::time::Instant;

use backray_math::phantom::Phantom;
use backray_math::{Acquisition, Angles, Beam, Geometry, Grid, Views};
use backray_reference::compare::relative_l2;
use backray_reference::{
    backproject::backproject, cone, filter::filter_rows, paganin::retrieve, rings,
};
use rayon::prelude::*;

use super::row::{Row, Task};
use crate::frames::{InMemory, Lines};
use crate::kernels::backproject::check::{geometry, patch_error};
use crate::kernels::check::noise;
use crate::pipeline::machine_memory;
use crate::recon::{Clock, Executor, Output, Plan, Profile, Projections, Resources};
use crate::settings::Settings;
use crate::tune::timing::median;
use crate::{
    Device, Filter, Interpolation, Method, Monitor, Padding, Paganin, Reconstruction, Result,
};

pub(super) fn tasks(device: &Device, size: usize) -> Vec<Task<'_>> {
    let mut tasks: Vec<Task<'_>> = Vec::new();
    for (name, method) in [("direct", Method::Direct), ("fourier", Method::Fourier)] {
        for (place, resident) in [("resident", true), ("host", false)] {
            if !(resident && device.gpus().is_empty()) {
                tasks.push((
                    format!("fbp/{name} {place}"),
                    Box::new(move || reconstruct(device, size, method, resident)),
                ));
            }
        }
    }
    for (place, resident) in [("resident", true), ("host", false)] {
        if !(resident && device.gpus().is_empty()) {
            tasks.push((format!("fdk {place}"), Box::new(move || fdk(device, size / 2, resident))));
            tasks.push((
                format!("helical {place}"),
                Box::new(move || helical(device, size / 2, resident)),
            ));
        }
    }
    tasks.push(("rings".into(), Box::new(move || correct(device, size, None))));
    let paganin = Paganin::new(100.0, 20.0, 0.1, 1.3e-6).ok();
    tasks.push(("paganin".into(), Box::new(move || correct(device, size, paganin))));
    tasks
}

/// How many slices or frames to work on: at most `most`, and fewer on a slow or small machine.
fn count(device: &Device, size: usize, most: usize) -> usize {
    let real = device.gpus().iter().any(|gpu| gpu.gpu.info.device_type != wgpu::DeviceType::Cpu);
    if real { (machine_memory() / (64 * size * size)).clamp(16, most) } else { 16 }
}

/// A sharp phantom's sinogram, with a little noise and a stripe now and then.
fn sinogram(size: usize) -> Result<Vec<f32>> {
    let clean = Phantom::specimen(size, 1).sinogram(&geometry(size, size)?, 0.0);
    let stripe = |at: usize| if at % size % 37 == 11 { 0.02 } else { 0.0 };
    Ok(clean
        .iter()
        .zip(noise(size * size))
        .enumerate()
        .map(|(at, (&value, noise))| value as f32 + 0.001 * noise + stripe(at))
        .collect())
}

/// Copy `index` of the data is this many times the first, so that no two are the same.
fn factor(index: usize) -> f32 {
    1.0 + index as f32 / 256.0
}

/// Runs a plan several times, and returns the median seconds for each of `count` images, and the
/// result. `resident` counts only the steps themselves, and not the transfers and the normalisation around them.
fn time(
    device: &Device,
    values: &[f32],
    shape: [usize; 3],
    plan: Plan,
    count: usize,
    resident: bool,
) -> Result<(f64, Vec<f32>)> {
    let (is_sum, is_volume) = (plan.masked.is_some(), plan.has_slices());
    let projections =
        Projections { frames: Arc::new(InMemory::new("projections", values, shape)?), plan };
    let made = projections.plan.shape();
    let (rows, mut result) =
        (Vec::from_iter(0..made[usize::from(!is_volume)]), vec![0.0; made.iter().product()]);
    // Faulting pages in is slow, and no part of the work.
    result.par_iter_mut().for_each(|value| *value = f32::NAN);
    let lines = Lines::new(&mut result, made[1] * made[2]);
    let deliver = |output: Output<'_>| {
        if is_volume {
            output.slices().for_each(|(index, slice)| lines.put(index, 0, slice));
        } else {
            output
                .frames()
                .for_each(|(angle, rows)| lines.put(angle, output.rows.start * shape[2], rows));
        }
        Ok(())
    };
    let monitor = Monitor::default();
    let mut executor = Executor::reusing(usize::MAX);
    executor.run(
        &projections,
        &rows,
        "",
        device,
        Resources::unbounded(&monitor, &Clock::default()),
        &deliver,
    )?;
    // Repeats keep the card busy, and leave the host's threads idle for most of the time.
    let rounds = if count == 16 || is_sum { 1 } else { 8 };
    let profile = if resident { Profile::Resident(rounds) } else { Profile::Off };
    let mut once = || -> Result<f64> {
        let (clock, start) = (Clock::default(), Instant::now());
        let resources = Resources { profile, ..Resources::unbounded(&monitor, &clock) };
        executor.run(&projections, &rows, "", device, resources, &deliver)?;
        let own = clock.totals().into_iter().filter(|(name, _)| *name == Profile::STEPS);
        Ok(if resident {
            own.map(|(_, seconds)| seconds).sum::<f64>() / rounds as f64
        } else {
            start.elapsed().as_secs_f64()
        })
    };
    // The first runs warm the card.
    let start = Instant::now();
    let (first, mut times) = (once()?, Vec::new());
    while times.len() < if first > 2.0 { 1 } else { 3 } {
        let warm = count == 16 || start.elapsed().as_secs_f64() > 1.0;
        times.extend(once().map(|seconds| warm.then_some(seconds))?);
    }
    drop(lines);
    Ok((median(times) / count as f64, result))
}

fn repeated(sinogram: &[f32], size: usize, rows: usize) -> Vec<f32> {
    let mut values = vec![0.0; rows * sinogram.len()];
    values.par_chunks_mut(size).enumerate().for_each(|(index, line)| {
        line.iter_mut()
            .zip(&sinogram[index / rows * size..])
            .for_each(|(out, value)| *out = value * factor(index % rows));
    });
    values
}

fn wide(values: &[f32], index: usize) -> Vec<f64> {
    values.iter().map(|value| (value * factor(index)).into()).collect()
}

fn reconstruct(device: &Device, size: usize, method: Method, resident: bool) -> Result<Row> {
    let (geometry, sinogram, rows) = (
        geometry(size, size)?,
        sinogram(size)?,
        count(device, size, if resident { 64 } else { 256 }),
    );
    let plan = Reconstruction::new(&geometry).method(method).plan(rows)?;
    let (seconds, slices) =
        time(device, &repeated(&sinogram, size, rows), [size, rows, size], plan, rows, resident)?;
    let filtered = filter_rows(&wide(&sinogram, 0), size, Filter::Ramp, Padding::Edge);
    let check = |row: usize| {
        let scaled =
            |slice: Vec<f64>| slice.iter().map(|value| value * f64::from(factor(row))).collect();
        let expect =
            |patch: &_| (scaled(backproject(&filtered, patch, Interpolation::Linear)), Vec::new());
        patch_error(&slices[row * size * size..][..size * size], &geometry, expect)
    };
    // Both are held to the direct method's twin. Fourier differs from it most in noise, which is
    // all that two of the three patches hold.
    let (error, tolerance) =
        (check(0)?.max(check(rows - 1)?), if method == Method::Direct { 1e-4 } else { 0.05 });
    let rate = Some(1e-9 * (size as f64).powi(3) / seconds);
    Ok(Row {
        seconds,
        gigaupdates_per_second: rate,
        error,
        tolerance,
        plan: format!("{rows} slices"),
        ..Row::default()
    })
}

/// An unmasked cube from as many views, with the source three widths from the axis.
fn fdk(device: &Device, size: usize, resident: bool) -> Result<Row> {
    // A slow or small machine gets a smaller one.
    let size = if count(device, size, size.max(16)) > 16 { size } else { size.min(128) };
    let degrees = Vec::from_iter((0..size).map(|k| 360.0 * k as f64 / size as f64));
    let geometry = Geometry::new(size, Angles::from_degrees(&degrees)?)?.with_mask(false);
    let (beam, projections) = (Beam::cone(3.0 * size as f64), noise(size.pow(3)));
    let plan = Reconstruction::new(&geometry).beam(beam.clone()).plan(size)?;
    let (seconds, volume) = time(device, &projections, [size; 3], plan, size, resident)?;

    // The twin takes the few rows that a patch near the axis needs.
    let (slice, near) = (3 * size / 4, size / 2 - 8..size / 2 + 8);
    let patch =
        Acquisition::circular(&geometry.with_roi(near.clone(), near.clone())?, size, &beam)?;
    let rows = patch.footprint(slice..slice + 1).rows;
    let band = projections
        .chunks(size * size)
        .flat_map(|frame| &frame[rows.start * size..rows.end * size]);
    let band = Vec::from_iter(band.map(|&value| f64::from(value)));
    let expected = cone::backproject(
        &cone::filter(&band, rows.start, &patch, Padding::Edge),
        rows.start,
        &patch,
        slice,
    );
    let found = volume[slice * size * size..].chunks(size).skip(near.start).take(near.len());
    let error = relative_l2(
        &Vec::from_iter(found.flat_map(|line| &line[near.clone()]).copied()),
        &expected,
    );
    let rate = Some(1e-9 * (size as f64).powi(3) / seconds);
    Ok(Row {
        seconds,
        gigaupdates_per_second: rate,
        error,
        tolerance: 2e-4,
        plan: format!("{size} slices"),
        ..Row::default()
    })
}

/// A cube from five turns of as many views each, at a pitch of the detector's height, which is a
/// quarter of its width. The sample is a rod with a little noise, and the error is that of its value.
fn helical(device: &Device, size: usize, resident: bool) -> Result<Row> {
    let size = if count(device, size, size.max(16)) > 16 { size } else { size.clamp(64, 128) };
    let (shape @ [views, rows, _], width) = ([5 * size, size / 4, size], size as f64);
    let degrees = Vec::from_iter((0..views).map(|k| 360.0 * k as f64 / width));
    let geometry = Geometry::new(size, Angles::from_degrees(&degrees)?)?;
    let beam = Beam::cone(3.0 * width).with_pitch(rows as f64);
    let frame =
        Phantom::disc(0.0, 0.0, 0.4 * width, 1.0).frame(&Views::circle(&geometry, rows, &beam)?, 0);
    let mut projections = noise(shape.iter().product());
    projections.par_chunks_mut(frame.len()).for_each(|noisy| {
        noisy
            .iter_mut()
            .zip(&frame)
            .for_each(|(value, &clean)| *value = clean as f32 + 0.01 * *value);
    });
    let plan = Reconstruction::new(&geometry)
        .beam(beam)
        .grid(Grid::default().with_shape([size; 3]))
        .plan(rows)?;
    let (seconds, volume) = time(device, &projections, shape, plan, size, resident)?;
    let across = volume.chunks(size).skip(size / 2).step_by(size);
    let inside = Vec::from_iter(across.flat_map(|line| &line[size / 6..5 * size / 6]).copied());
    Ok(Row {
        seconds,
        error: relative_l2(&inside, &vec![1.0; inside.len()]),
        tolerance: 5e-3,
        plan: format!("{size} slices"),
        ..Row::default()
    })
}

/// Phase retrieval, or without it ring removal.
fn correct(device: &Device, size: usize, paganin: Option<Paganin>) -> Result<Row> {
    let (image, count) = (sinogram(size)?, count(device, size, 64));
    let (last, resident) = (wide(&image, count - 1), !device.gpus().is_empty());
    let (seconds, found, expected) = if let Some(paganin) = paganin {
        let frames: Vec<_> = (0..count)
            .flat_map(|index| image.iter().map(move |value| value * factor(index)))
            .collect();
        let plan = Plan::of_attenuation([count, size, size]).correcting(
            &Settings::default(),
            Some(paganin),
            None,
        )?;
        let (seconds, mut result) =
            time(device, &frames, [count, size, size], plan, count, resident)?;
        (seconds, result.split_off((count - 1) * size * size), retrieve(&paganin, &last, size))
    } else {
        let (stack, settings) =
            (repeated(&image, size, count), Settings { rings: Some(1.0), ..Settings::default() });
        let plan = Plan::of_attenuation([size, count, size]).correcting(&settings, None, None)?;
        let (seconds, result) = time(device, &stack, [size, count, size], plan, count, resident)?;
        let lines = result.chunks(size).skip(count - 1).step_by(count);
        (seconds, lines.flatten().copied().collect(), rings::remove_stripes(&last, size, 1.0))
    };
    let error = relative_l2(&found, &expected);
    Ok(Row { seconds, error, tolerance: 1e-4, plan: format!("{count} images"), ..Row::default() })
}

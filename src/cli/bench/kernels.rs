//! Single kernels, with their data on the device.

use std::time::Instant;

use rayon::prelude::*;

use super::{Row, Task, cpu};
use crate::gpu::wgsl;
use crate::kernels::Element;
use crate::kernels::each::Each;
use crate::tune::timing::{WARM_UP, median, median_time};
use crate::tune::work::noise;
use crate::tune::{Job, Work};
use crate::{Device, Interpolation, Result};

const SAMPLES: usize = 7;
const SAMPLE: f64 = 0.03;

pub(super) fn tasks(device: &Device, size: usize) -> Vec<Task<'_>> {
    let mut tasks: Vec<Task<'_>> =
        vec![("copy".into(), Box::new(move || copy(device, 16 * size * size)))];
    let backproject =
        |(slices, interpolation)| Work::Backproject { size, angles: size, slices, interpolation };
    let fft = |[rows, columns]: [usize; 2]| Work::Fft {
        rows,
        columns,
        batch: (8 * size * size / (rows * columns)).max(1),
    };
    let transpose = |(rows, columns, general)| Work::Transpose {
        rows,
        columns,
        batch: 1,
        element: Element::F32,
        general,
    };
    let lengths = [256, 512, 1024, 2048, 4096, 3000, 4099, 16_384, 65_536, 1 << 20]
        .into_iter()
        .filter(|&len| len <= 8 * size * size);
    let works = (Interpolation::ALL
        .iter()
        .map(|&how| (16, how))
        .chain([(1, Interpolation::Linear)])
        .map(backproject))
    .chain([Work::Filter { columns: size, angles: size, slices: 16 }])
    .chain(lengths.map(|len| [1, len]).chain([[2 * size; 2]]).map(fft))
    .chain(
        [
            (4 * size, 4 * size, !size.is_multiple_of(64)),
            (4 * size, 4 * size, true),
            (4 * size - 1, 2 * size + 1, true),
        ]
        .map(transpose),
    );
    let works = works.filter(|&work| !device.gpus().is_empty() || cpu::has(work));
    tasks
        .extend(works.map(|work| -> Task<'_> {
            (work.to_string(), Box::new(move || kernel(device, work)))
        }));
    tasks.dedup_by(|a, b| a.0 == b.0);
    tasks
}

fn kernel(device: &Device, work: Work) -> Result<Row> {
    let row = if let [context, ..] = device.gpus() {
        let (job, params) = (Job::new(context, work)?, context.choice(work.kernel())?.params);
        let trial = job.trial(params)?;
        let error = job.error(&trial)?;
        trial.warm(WARM_UP)?;
        let (seconds, tolerance) = (trial.time(SAMPLES, SAMPLE)?, work.tolerance(params));
        Row { seconds, error, tolerance, plan: trial.description, ..Row::default() }
    } else {
        let (seconds, error) = cpu::measure(work)?;
        Row { seconds, error, tolerance: work.full_tolerance(), ..Row::default() }
    };
    let seconds = row.seconds;
    let bandwidth = Some(4e-9 * work.words().iter().sum::<usize>() as f64 / seconds);
    Ok(match work {
        Work::Backproject { size, angles, slices, .. } => {
            let rate = 1e-9 * (size * size * angles * slices) as f64 / seconds;
            Row { seconds: seconds / slices as f64, gigaupdates_per_second: Some(rate), ..row }
        }
        Work::Filter { slices, .. } => {
            Row { seconds: seconds / slices as f64, gigabytes_per_second: bandwidth, ..row }
        }
        _ => Row { gigabytes_per_second: bandwidth, ..row },
    })
}

/// The device's fastest copy, which is the ceiling for the kernels that only move memory.
fn copy(device: &Device, words: usize) -> Result<Row> {
    let values = noise(words);
    let (seconds, copied) = if let [context, ..] = device.gpus() {
        let (from, to) = (context.upload(&values)?, context.gpu.storage(4 * words as u64)?);
        // A driver's own copy may run on a transfer engine, at a fraction of the memory's speed.
        let shape = [16, 1, words / 16];
        let each = Each { from: shape, to: shape, framewise: true, cost: 8 };
        let plan = each.plan(
            context,
            Each::shader("copy", &[]).text(wgsl::COPY),
            &context.gpu.storage(4)?,
        )?;
        let dispatches = plan.bind(from.slice(..), to.slice(..))?;
        let time = || median_time(context, SAMPLES, SAMPLE, |batch| batch.dispatch(&dispatches));
        let start = Instant::now();
        while context.gpu.info.device_type != wgpu::DeviceType::Cpu
            && start.elapsed().as_secs_f64() < WARM_UP
        {
            time()?;
        }
        let (by_shader, copied) = (time()?, context.download(&to)?);
        let by_driver = median_time(context, SAMPLES, SAMPLE, |batch| {
            batch.encoder().copy_buffer_to_buffer(&from, 0, &to, 0, to.size());
            Ok(())
        })?;
        (by_shader.min(by_driver), copied)
    } else {
        let mut to = vec![0.0; words];
        let time = |_| {
            let start = Instant::now();
            to.par_chunks_mut(1 << 16)
                .zip(values.par_chunks(1 << 16))
                .for_each(|(to, from)| to.copy_from_slice(from));
            start.elapsed().as_secs_f64()
        };
        (median((0..SAMPLES).map(time).collect()), to)
    };
    let error = if copied == values { 0.0 } else { f64::INFINITY };
    Ok(Row {
        seconds,
        gigabytes_per_second: Some(8e-9 * words as f64 / seconds),
        error,
        ..Row::default()
    })
}

//! Single kernels, with their data on the device.

use std::time::Instant;

use rayon::prelude::*;

use super::cpu;
use super::row::{Row, Task};
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::catalogue::Kernel;
use crate::kernels::check::{Problem, noise};
use crate::kernels::each::Each;
use crate::kernels::workload::Workload;
use crate::tune::timing::{WARM_UP, median, median_time};
use crate::{Device, Result};

const SAMPLES: usize = 7;
const SAMPLE: f64 = 0.03;

pub(super) fn tasks(device: &Device, size: usize) -> Vec<Task<'_>> {
    let mut tasks: Vec<Task<'_>> =
        vec![("copy".into(), Box::new(move || copy(device, 16 * size * size)))];
    let [context, ..] = device.gpus() else {
        tasks.extend(cpu::tasks(size));
        return tasks;
    };
    for kernel in Kernel::all() {
        for problem in kernel.declared().benched(size) {
            tasks.push((
                kernel.name_of(&*problem),
                Box::new(move || measure(context, kernel, problem)),
            ));
        }
    }
    tasks
}

fn measure(context: &Context, kernel: Kernel, problem: Box<dyn Problem>) -> Result<Row> {
    let (workload, params) =
        (Workload::new(context, kernel, problem)?, context.choice(kernel)?.params);
    let trial = workload.trial(params)?;
    let error = workload.error(&trial)?;
    trial.warm(WARM_UP)?;
    let timed = Row::timed(&*workload.problem, trial.time(SAMPLES, SAMPLE)?);
    Ok(Row { error, plan: trial.description, ..timed })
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
            Each::shader("copy", &[]).file(wgsl!("copy.wgsl")),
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

//! Times work on a GPU by the wall clock.

use std::time::Instant;

use crate::Result;
use crate::gpu::Batch;
use crate::kernels::Context;
use crate::kernels::workload::Trial;

/// A card under Vulkan takes about this many seconds of work to reach its full clock.
pub(crate) const WARM_UP: f64 = 1.0;

/// The median seconds that one `record` takes, from `samples` samples of about `length` seconds.
pub(crate) fn median_time(
    context: &Context,
    samples: usize,
    length: f64,
    record: impl Fn(&mut Batch<'_>) -> Result<()>,
) -> Result<f64> {
    let sample = |repeats: usize| {
        context.gpu.run(|batch| {
            (0..repeats).try_for_each(|_| record(batch))?;
            Ok(batch.lap()? / repeats as f64)
        })
    };
    // The first run pays for lazy compilation and for zeroing new buffers.
    sample(1)?;
    let once = sample(1)?;
    let repeats = ((length / once) as usize).clamp(1, 1000);
    let mut times = if repeats == 1 { vec![once] } else { Vec::new() };
    while times.len() < samples {
        times.push(sample(repeats)?);
    }
    Ok(median(times))
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Trial {
    /// The median seconds of one run, from `samples` samples of about `length` seconds.
    pub fn time(&self, samples: usize, length: f64) -> Result<f64> {
        median_time(&self.context, samples, length, |batch| batch.dispatch(&self.dispatches))
    }

    /// Keeps a real GPU busy while `busy` holds, so that its clock is up for what follows.
    pub fn warm_while(&self, busy: impl Fn() -> bool) -> Result<()> {
        while self.context.gpu.info.device_type != wgpu::DeviceType::Cpu && busy() {
            self.time(1, 0.01)?;
        }
        Ok(())
    }

    /// Keeps a real GPU busy for some seconds.
    pub fn warm(&self, seconds: f64) -> Result<()> {
        let start = Instant::now();
        self.warm_while(|| start.elapsed().as_secs_f64() < seconds)
    }
}

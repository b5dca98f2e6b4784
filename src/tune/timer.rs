//! A kernel's benchmarks and checks on a real device.

use std::collections::HashMap;
use std::time::Instant;

use rayon::prelude::*;

use super::search::Timer;
use super::timing::WARM_UP;
use crate::kernels::Context;
use crate::kernels::catalogue::{Kernel, Params};
use crate::kernels::workload::{Trial, Workload};
use crate::{Error, Monitor, Result};

/// A workload is grown until one run takes this many seconds, or it reaches the standard size.
const LONG_ENOUGH: f64 = 0.004;
const SAMPLE: f64 = 0.012;

pub(super) struct GpuTimer<'a> {
    start: Instant,
    monitor: &'a Monitor,
    timed: Vec<Workload>,
    awkward: Workload,
    present: Params,
    serial: bool,
    trials: HashMap<Params, Option<Vec<Trial>>>,
}

impl<'a> GpuTimer<'a> {
    pub(super) fn new(
        context: &Context,
        kernel: Kernel,
        present: Params,
        cold: bool,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let workloads = |size: usize| Workload::timed(context, kernel, size);
        let start = Instant::now();
        let mut size = 64;
        let mut chosen = workloads(size)?;
        while size < 2048 {
            let Ok(trial) = chosen[0].trial(present) else { break };
            let seconds = trial.time(1, 0.0)?;
            if seconds >= LONG_ENOUGH {
                break;
            }
            size = (size * if seconds < LONG_ENOUGH / 16.0 && size > 64 { 4 } else { 2 }).min(2048);
            match workloads(size) {
                Err(Error::OutOfMemory | Error::OverLimit { .. }) => break,
                larger => chosen = larger?,
            }
        }
        if let Ok(trial) = chosen[0].trial(present) {
            trial.warm(if cold { WARM_UP } else { WARM_UP / 5.0 })?;
        }
        Ok(Self {
            start,
            monitor,
            timed: chosen,
            awkward: Workload::awkward(context, kernel)?,
            present,
            serial: context.gpu.is_serial(),
            trials: HashMap::new(),
        })
    }

    /// Does `work` on other threads while this one keeps the card's clock up.
    fn while_warm<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            if let (Some(Some(trials)), false) = (self.trials.get(&self.present), self.serial) {
                trials[0].warm_while(|| !worker.is_finished())?;
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

impl Timer for GpuTimer<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn width(&self) -> usize {
        // OpenGL compiles one at a time, and wgpu panics in a thread that waits long for it.
        if self.serial { 1 } else { rayon::current_num_threads().clamp(2, 16) }
    }

    fn time(&mut self, candidates: &[Params]) -> Result<Vec<Option<f64>>> {
        let new: Vec<_> =
            candidates.iter().filter(|params| !self.trials.contains_key(params)).collect();
        let compile = |&params: &Params| {
            (params, self.timed.iter().map(|workload| workload.trial(params).ok()).collect())
        };
        let compiled: Vec<_> = self.while_warm(|| new.into_par_iter().map(compile).collect())?;
        self.trials.extend(compiled);

        let time = |params: &Params| {
            self.monitor.check()?;
            let Some(trials) = &self.trials[params] else { return Ok(None) };
            let seconds = trials.iter().map(|trial| trial.time(1, SAMPLE)).sum::<Result<f64>>()?;
            log::debug!("{:10.4} ms  {params}", seconds * 1e3);
            Ok(Some(seconds))
        };
        let times = candidates.iter().map(time).collect::<Result<_>>()?;
        // Their scratch would fill the card. The shaders stay compiled.
        self.trials.retain(|params, _| *params == self.present || candidates.contains(params));
        Ok(times)
    }

    fn is_right(&mut self, params: Params) -> Result<bool> {
        self.monitor.check()?;
        let agrees = |workload: &Workload| workload.is_right(params);
        let timed = self.timed.iter().filter(|workload| workload.problem.has_own_shader());
        let workloads: Vec<_> = [&self.awkward].into_iter().chain(timed).collect();
        let together = if self.serial { workloads.len() } else { 1 };
        let right =
            self.while_warm(|| workloads.into_par_iter().with_min_len(together).all(agrees))?;
        if !right {
            self.monitor.warn(format!(
                "{params} disagrees with the reference on this adapter, and is rejected"
            ));
        }
        Ok(right)
    }
}

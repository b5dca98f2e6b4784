//! A kernel's benchmarks and checks on a real device.

use std::collections::HashMap;
use std::time::Instant;

use rayon::prelude::*;

use super::search::Rig;
use super::timing::WARM_UP;
use super::{Job, Trial, Work};
use crate::kernels::Context;
use crate::params::{Kernel, Params};
use crate::{Error, Monitor, Result};

/// A job is grown until one run takes this many seconds, or it reaches the standard size.
const LONG_ENOUGH: f64 = 0.004;
const SAMPLE: f64 = 0.012;

/// What a kernel is timed on. `size` is a slice's side, and 2048 is the standard problem.
fn timed(kernel: Kernel, size: usize) -> Vec<Work> {
    let points = 8 * size * size;
    let transpose = |element: crate::params::Element, general: bool| {
        let (rows, columns) = (4 * size, 16 * size / element.bytes().max(4));
        let shapes = [(rows, columns), (rows - 1, columns / 2 + 1)]
            .into_iter()
            .take(1 + usize::from(general));
        shapes
            .map(|(rows, columns)| Work::Transpose { rows, columns, batch: 1, element, general })
            .collect()
    };
    match kernel {
        Kernel::Backproject(interpolation) => {
            vec![Work::Backproject { size, angles: size / 2, slices: 16, interpolation }]
        }
        Kernel::BackprojectOne(interpolation) => {
            vec![Work::Backproject { size, angles: size, slices: 1, interpolation }]
        }
        Kernel::Filter => {
            vec![Work::Filter { columns: 2048, angles: (points / 4096).max(2), slices: 2 }]
        }
        Kernel::Fft => {
            let lens: &[usize] = if size >= 512 { &[512, 3000, 4096, 65_536] } else { &[1024] };
            lens.iter()
                .map(|&columns| Work::Fft { rows: 1, columns, batch: points / columns })
                .collect()
        }
        Kernel::Transpose(element) => transpose(element, false),
        Kernel::PadTranspose(element) => transpose(element, true),
    }
}

/// Small jobs with partial tiles, partial passes and odd counts. Their angles are enough for the
/// backprojection's ring of views to wrap round.
pub fn awkward(kernel: Kernel) -> Vec<Work> {
    match kernel {
        Kernel::Backproject(interpolation) => {
            vec![Work::Backproject { size: 71, angles: 141, slices: 20, interpolation }]
        }
        Kernel::BackprojectOne(interpolation) => {
            vec![Work::Backproject { size: 131, angles: 141, slices: 1, interpolation }]
        }
        Kernel::Filter => vec![Work::Filter { columns: 545, angles: 3, slices: 3 }],
        Kernel::Fft => vec![Work::Fft { rows: 22, columns: 210, batch: 3 }],
        Kernel::Transpose(element) => {
            vec![Work::Transpose { rows: 256, columns: 768, batch: 2, element, general: false }]
        }
        Kernel::PadTranspose(element) => {
            vec![Work::Transpose { rows: 131, columns: 67, batch: 3, element, general: true }]
        }
    }
}

pub(super) struct GpuRig<'a> {
    start: Instant,
    monitor: &'a Monitor,
    timed: Vec<Job>,
    awkward: Vec<Job>,
    present: Params,
    serial: bool,
    trials: HashMap<Params, Option<Vec<Trial>>>,
}

impl<'a> GpuRig<'a> {
    pub(super) fn new(
        context: &Context,
        kernel: Kernel,
        present: Params,
        cold: bool,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let jobs = |works: Vec<Work>| {
            works.into_iter().map(|work| Job::new(context, work)).collect::<Result<Vec<_>>>()
        };
        let start = Instant::now();
        let mut size = 64;
        let mut chosen = jobs(timed(kernel, size))?;
        while size < 2048 {
            let Ok(trial) = chosen[0].trial(present) else { break };
            let seconds = trial.time(1, 0.0)?;
            if seconds >= LONG_ENOUGH {
                break;
            }
            size = (size * if seconds < LONG_ENOUGH / 16.0 && size > 64 { 4 } else { 2 }).min(2048);
            match jobs(timed(kernel, size)) {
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
            awkward: jobs(awkward(kernel))?,
            present,
            serial: context.gpu.info.backend == wgpu::Backend::Gl,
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

impl Rig for GpuRig<'_> {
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
            (params, self.timed.iter().map(|job| job.trial(params).ok()).collect())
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
        let agrees = |job: &Job| {
            let error = job.trial(params).and_then(|trial| job.error(&trial));
            error.is_ok_and(|error| error <= job.work().tolerance(params))
        };
        // An FFT's shader differs with its length, so what was timed is checked too.
        let timed = self
            .timed
            .iter()
            .filter(|job| matches!(job.work(), Work::Fft { .. } | Work::Filter { .. }));
        let jobs: Vec<_> = self.awkward.iter().chain(timed).collect();
        let together = if self.serial { jobs.len() } else { 1 };
        let right = self.while_warm(|| jobs.into_par_iter().with_min_len(together).all(agrees))?;
        if !right {
            log::warn!("{params} disagrees with the reference on this adapter, and is rejected");
        }
        Ok(right)
    }
}

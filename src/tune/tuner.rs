use std::path::PathBuf;
use std::time::Instant;

use super::search::{Timer, search};
use super::timer::GpuTimer;
use crate::kernels::Context;
use crate::kernels::catalogue::{Kernel, Params};
use crate::params::{Row, Values, tuned};
use crate::{Error, Monitor, Result};

/// Searches each kernel's parameters on one device, and saves the winners in the tuned file.
///
/// A winner has matched the reference on awkward shapes, and has beaten the present row again at
/// the end. Each kernel is saved as it finishes, so a stopped run keeps what it has done. Contexts
/// made afterwards use the result.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Tuner {
    quick: bool,
    kernels: Option<Vec<Kernel>>,
    file: Option<PathBuf>,
    monitor: Monitor,
}

/// What the tuner found for one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The kernel.
    pub kernel: Kernel,
    /// Its best parameters, which may be those it had.
    pub params: Params,
    /// How many times faster they are than those it had, or `None` if those gave wrong results.
    pub speedup: Option<f64>,
    /// How many candidates were timed.
    pub tried: usize,
}

impl Tuner {
    /// A search of every kernel, which takes up to about three minutes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Searches for about 20 seconds, and by default only what a reconstruction uses.
    pub fn quick(self, quick: bool) -> Self {
        Self { quick, ..self }
    }

    /// Searches only these kernels.
    pub fn kernels(self, kernels: &[Kernel]) -> Self {
        Self { kernels: Some(kernels.into()), ..self }
    }

    /// Saves to another file than [`Tuner::default_file`].
    pub fn file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// Reports progress, and can stop the search.
    pub fn monitor(self, monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..self }
    }

    /// `tuned.toml`, in `BACKRAY_CONFIG_DIR` or else in the platform's configuration folder.
    pub fn default_file() -> Result<PathBuf> {
        let missing = || {
            Error::Parameter("there is no home folder to save in; set BACKRAY_CONFIG_DIR".into())
        };
        tuned::default_path().ok_or_else(missing)
    }

    /// Searches, starting from the context's rows.
    pub fn run(&self, context: &Context) -> Result<Vec<Tuned>> {
        let file = self.file.clone().map_or_else(Self::default_file, Ok)?;
        let wanted = |kernel: &Kernel| !self.quick || kernel.declared().is_essential();
        let mut kernels = self
            .kernels
            .clone()
            .unwrap_or_else(|| Kernel::all().into_iter().filter(wanted).collect());
        let share = |kernel: Kernel| kernel.declared().effort();
        // Small spaces first: the time that they leave goes to the large ones.
        kernels.sort_by(|&a, &b| share(a).total_cmp(&share(b)));
        let seconds = if self.quick {
            16.0
        } else {
            160.0 / Kernel::all().into_iter().map(share).sum::<f64>()
                * kernels.iter().copied().map(share).sum::<f64>()
        };

        let (start, gpu) = (Instant::now(), &context.gpu);
        let mut results = Vec::new();
        for (index, &kernel) in kernels.iter().enumerate() {
            self.monitor.report(&format!("tuning {kernel}"), index, kernels.len());
            self.monitor.check()?;
            let left = seconds - start.elapsed().as_secs_f64();
            let allowed =
                left * share(kernel) / kernels[index..].iter().copied().map(share).sum::<f64>();
            let present = context.choice(kernel)?.params;
            let space = context.search_space(kernel);

            let mut timer = GpuTimer::new(context, kernel, present, index == 0, &self.monitor)?;
            let deadline = allowed.max(timer.now());
            let outcome =
                search(&mut timer, kernel, present, &space, deadline)?.ok_or_else(|| {
                    Error::gpu(format!("no form of {kernel} agrees with the reference"))
                })?;
            let row = Row::measured(
                &gpu.info,
                kernel.to_string(),
                kernel.fingerprint(),
                Values::of(outcome.best),
            );
            tuned::save(&file, &gpu.info, row, &self.monitor)?;
            let speedup = outcome.present_seconds.map(|present| present / outcome.seconds);
            results.push(Tuned { kernel, params: outcome.best, speedup, tried: outcome.tried });
        }
        self.monitor.report("tuning", kernels.len(), kernels.len());
        Ok(results)
    }
}

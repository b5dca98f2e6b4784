//! A kernel's problem with its data on a device, to be run with any parameters.

use wgpu::Buffer;

use super::Context;
use super::catalogue::{Kernel, Params};
use super::check::{Problem, noise};
use crate::Result;
use crate::gpu::{Dispatch, ShaderText};
use crate::params::Values;

/// The tolerance for hardware interpolation, whose weights have about 8 bits.
const COARSE: f64 = 1e-2;

/// A problem's data on a device.
pub struct Workload {
    kernel: Kernel,
    pub(crate) problem: Box<dyn Problem>,
    context: Context,
    values: Vec<f32>,
    input: Buffer,
    output: Buffer,
}

/// A workload with its parameters, ready to run.
pub struct Trial {
    pub(crate) context: Context,
    pub(crate) dispatches: Vec<Dispatch>,
    /// What it runs.
    pub description: String,
}

impl Workload {
    /// Makes and uploads the data.
    pub(crate) fn new(
        context: &Context,
        kernel: Kernel,
        problem: Box<dyn Problem>,
    ) -> Result<Self> {
        let [input, output] = problem.words();
        let output = context.gpu.storage(4 * output as u64)?;
        let values = noise(input);
        Ok(Self {
            kernel,
            problem,
            context: context.clone(),
            input: context.upload(&values)?,
            output,
            values,
        })
    }

    /// A small one, with partial tiles, partial passes and odd counts.
    pub fn awkward(context: &Context, kernel: Kernel) -> Result<Self> {
        Self::new(context, kernel, kernel.declared().awkward())
    }

    /// Those that `backray bench` shows, for slices of this side. Each is made when it is reached.
    pub fn benched(
        context: &Context,
        kernel: Kernel,
        size: usize,
    ) -> impl Iterator<Item = Result<Self>> {
        let problems = kernel.declared().benched(size).into_iter();
        problems.map(move |problem| Self::new(context, kernel, problem))
    }

    /// Those that the tuner times, for slices of this side.
    pub fn timed(context: &Context, kernel: Kernel, size: usize) -> Result<Vec<Self>> {
        let problems = kernel.declared().timed(size).into_iter();
        problems.map(|problem| Self::new(context, kernel, problem)).collect()
    }

    /// The shaders of those, which takes no data and runs nothing.
    pub fn shaders(
        context: &Context,
        kernel: Kernel,
        params: Params,
        size: usize,
    ) -> Result<Vec<ShaderText>> {
        let context = context.in_mode(context.gpu.mode);
        for problem in kernel.declared().timed(size) {
            problem.plan(&context, &Values::of(params))?;
        }
        Ok(context.sources())
    }

    /// Its name in a report.
    pub fn name(&self) -> String {
        self.kernel.name_of(&*self.problem)
    }

    /// The largest relative error that is right for these parameters.
    pub fn tolerance(&self, params: Params) -> f64 {
        if self.kernel.declared().is_coarse(params) { COARSE } else { self.problem.tolerance() }
    }

    /// Whether it runs with these parameters, and agrees with the twin.
    pub(crate) fn is_right(&self, params: Params) -> bool {
        let error = self.trial(params).and_then(|trial| self.error(&trial));
        error.is_ok_and(|error| error <= self.tolerance(params))
    }

    /// Compiles it.
    pub fn trial(&self, params: Params) -> Result<Trial> {
        let plan = self.problem.plan(&self.context, &Values::of(params))?;
        let dispatches = plan.bind(self.input.slice(..), self.output.slice(..))?;
        Ok(Trial { context: self.context.clone(), dispatches, description: plan.to_string() })
    }

    /// Runs a trial once over a spoilt output, and returns its error against the reference.
    pub fn error(&self, trial: &Trial) -> Result<f64> {
        let poison =
            self.context.upload(&vec![f32::NAN; (1 << 20).min(self.problem.words()[1])])?;
        self.context.gpu.run(|batch| {
            for start in (0..self.output.size()).step_by(poison.size() as usize) {
                let bytes = poison.size().min(self.output.size() - start);
                batch.encoder().copy_buffer_to_buffer(&poison, 0, &self.output, start, bytes);
            }
            batch.dispatch(&trial.dispatches)
        })?;
        self.problem.error(&self.values, &self.context.download(&self.output)?)
    }
}

impl Kernel {
    pub(crate) fn name_of(self, problem: &dyn Problem) -> String {
        problem.label().map_or_else(|| self.to_string(), |label| format!("{self} {label}"))
    }
}

//! Frames with the plan that is to be run on them.

use std::sync::Arc;

use super::applied::applied;
use super::decoding::decoded;
use super::gpu::pin_ahead;
use super::passes::{Pass, passes, rows_for};
use super::report::Tally;
use super::{Device, Plan, Resources, sizing};
use crate::Result;
use crate::frames::{InMemory, Shared};
use crate::steps::bin::{Bin, Keep};
use crate::steps::{Shape, Steps};

/// Rows and slices that are given to its methods must be ascending.
#[derive(Clone)]
pub(crate) struct Projections<'a> {
    pub(crate) frames: Shared<'a>,
    pub(crate) plan: Plan,
}

impl<'a> Projections<'a> {
    /// Attenuation with no values, which stands for frames that were binned so, to size work by.
    pub(crate) fn outline(shape: Shape, bin: [usize; 2]) -> Self {
        Self::of_attenuation(Arc::new(InMemory::outline(shape)), bin)
    }

    /// Frames that are attenuation already, and were binned so.
    pub(crate) fn of_attenuation(frames: Shared<'a>, bin: [usize; 2]) -> Self {
        let mut plan = Plan::of_attenuation(frames.shape());
        plan.bin = bin;
        Self { frames, plan }
    }

    /// Frames as they are stored, with each bin the plain mean of its pixels.
    pub(crate) fn binned(frames: Shared<'a>, factors: [usize; 2]) -> Shared<'a> {
        let tally = Arc::new(Tally::new(frames.shape()[1]));
        applied(frames, &[Arc::new(Bin { factors, keep: Keep::All })], &tally)
    }

    /// The same frames with a longer plan.
    pub(crate) fn with(&self, plan: Plan) -> Self {
        Self { frames: self.frames.clone(), plan }
    }

    /// Makes the steps with no GPU form a part of reading, and all before them. Returns the others too.
    pub(super) fn as_read(&self, tally: &Arc<Tally>) -> (Shared<'a>, Steps) {
        let steps = &self.plan.steps;
        let on_host =
            steps.iter().rposition(|step| step.gpu_form().is_none()).map_or(0, |last| last + 1);
        (applied(self.frames.clone(), &steps[..on_host], tally), steps[on_host..].into())
    }

    pub(super) fn tally(&self) -> Arc<Tally> {
        Arc::new(Tally::new(self.frames.shape()[1]))
    }

    /// Its result as frames that are worked out on the CPU, to look at a few rows.
    pub(crate) fn on_host(&self) -> Shared<'a> {
        applied(self.frames.clone(), &self.plan.steps, &self.tally())
    }

    /// The same, with these rows [`decoded`] ahead.
    pub(crate) fn sampled(
        &self,
        rows: Vec<usize>,
        resources: Resources<'_>,
    ) -> Result<(Shared<'a>, usize)> {
        let (frames, steps) = self.as_read(&self.tally());
        let (frames, held) = decoded(frames, rows, resources)?;
        Ok((applied(frames, &steps, &self.tally()), held))
    }

    fn passes(&self) -> Vec<Pass> {
        let (frames, steps) = self.as_read(&self.tally());
        passes(&steps, frames.shape())
    }

    /// The rows, after any binning, that these rows or slices of the result need.
    pub(crate) fn rows_for(&self, result: &[usize]) -> Vec<usize> {
        rows_for(&self.passes(), &self.plan.passed(result))
    }

    /// The least memory in which each of its passes can run on a device.
    pub(crate) fn least_memory(&self, device: &Device) -> usize {
        self.passes().iter().map(|pass| sizing::least(pass, device)).max().unwrap_or(0)
    }

    /// That of its solver, if it has one: where the sample stays within the view, and where not.
    pub(crate) fn solver_memory(&self, device: &Device) -> Option<[usize; 2]> {
        let needs = self.plan.solver.as_ref()?.memory(device);
        Some(needs.map(|need| need.rows.saturating_add(need.work.max(self.least_memory(device)))))
    }

    /// Pins the buffers that `count` rows or slices will go up and come down in, unless they take
    /// more than `memory` bytes.
    pub(crate) fn pin(&self, device: &Device, count: usize, memory: usize) -> Result<()> {
        pin_ahead(self.passes(), self.as_read(&self.tally()).0.sample(), device, count, memory)
    }
}

use std::path::Path;

use super::Clock;
use crate::Monitor;

/// What a run may use, and whom it reports to.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'a> {
    pub(crate) monitor: &'a Monitor,
    pub(crate) clock: &'a Clock,
    pub(crate) profile: Profile,
    /// In bytes.
    pub(crate) memory: usize,
    /// The part of that which the work cannot do without, and so nothing may keep.
    pub(crate) least: usize,
    /// A whole budget that would do for a solver, to be suggested should this one not.
    pub(crate) enough: usize,
    /// Where a temporary file may go.
    pub(crate) folder: Option<&'a Path>,
}

impl<'a> Resources<'a> {
    /// With this many bytes, a pass runs at its full speed.
    const AMPLE: usize = if usize::BITS > 32 { 6 } else { 1 } << 30;

    /// For work on arrays, which has no budget.
    pub(crate) fn unbounded(monitor: &'a Monitor, clock: &'a Clock) -> Self {
        Self {
            monitor,
            clock,
            profile: Profile::Off,
            memory: usize::MAX,
            least: 0,
            enough: 0,
            folder: None,
        }
    }

    /// The bytes that may be kept in memory between passes, besides those `held`.
    pub(crate) fn room(&self, held: usize) -> usize {
        let free = self.memory - held;
        free.saturating_sub((free / 2).min(Self::AMPLE).max(self.least))
    }

    /// What is left once these bytes are held for good.
    pub(crate) fn without(self, held: usize) -> Self {
        Self { memory: self.memory - held, ..self }
    }
}

/// What the clock learns of a GPU's work. Each figure costs a wait for the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Profile {
    Off,
    /// Each kernel and each transfer.
    Steps,
    /// The steps after the first as one, under the name [`Profile::STEPS`], with each block done this many times.
    Resident(usize),
}

impl Profile {
    pub(crate) const STEPS: &str = "steps";
}

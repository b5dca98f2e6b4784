//! From a scan on disk to a volume on disk, within a memory budget.

mod center;
mod job;
mod levels;
mod memory;
mod normalized;
mod preview;
mod run;
#[cfg(feature = "cli")]
pub(crate) mod simulate;
mod source;
mod spill;
mod target;
mod workspace;

pub use job::{Job, Summary, Units};
#[cfg(feature = "cli")]
pub(crate) use memory::machine_memory;

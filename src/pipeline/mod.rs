//! From a scan on disk to a volume on disk, within a memory budget.

mod beam;
mod center;
mod computation;
mod fingerprint;
mod journal;
mod levels;
#[cfg(feature = "view")]
mod live;
mod loading;
mod memory;
mod pose;
mod preview;
mod recipe;
mod replace;
mod run;
#[cfg(feature = "cli")]
pub(crate) mod simulate;
mod stored;
mod summary;
mod target;
mod trials;
mod turn;
mod workspace;
mod writer;

#[cfg(feature = "cli")]
pub(crate) use memory::machine_memory;
pub use summary::Summary;
#[cfg(feature = "view")]
pub(crate) use {live::Live, target::resolved};

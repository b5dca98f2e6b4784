//! From a scan on disk to a volume on disk, within a memory budget.

mod adoption;
mod analysis;
mod beam;
pub(crate) mod calibration;
mod coarse;
mod computation;
mod examination;
mod finder;
mod fingerprint;
mod grid;
mod guard;
mod helix;
mod hints;
mod inputs;
mod journal;
mod levels;
#[cfg(feature = "view")]
mod live;
mod loading;
mod lock;
mod memory;
mod pose;
mod preview;
mod readings;

mod replace;
mod run;
mod setup;
#[cfg(feature = "cli")]
pub(crate) mod simulate;
mod stitch;
mod stored;
mod summary;
mod target;
mod trials;

mod work;
mod workspace;
mod writer;

pub use summary::Summary;
#[cfg(feature = "cli")]
pub(crate) use {guard::guard_batch, memory::machine_memory};
#[cfg(feature = "view")]
pub(crate) use {
    live::{Live, Place, scan_key},
    target::resolved,
    workspace::STUCK,
};

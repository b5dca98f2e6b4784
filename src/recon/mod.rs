//! Runs steps over a scan, a block at a time.

mod applied;
mod clock;
mod corrections;
mod cpu;
mod device;
mod engine;
mod flat_field;
mod gpu;
mod iterative;
mod kept;
mod planner;
mod projections;
mod reader;
mod reconstruction;
mod reconstructor;
mod remedies;
mod report;
mod resources;
mod sizing;
mod stash;
mod store;
mod stream;
#[cfg(feature = "io")]
mod temporary;
mod worker;

pub(crate) use clock::Clock;
pub use corrections::Corrections;
pub use device::Device;
pub(crate) use flat_field::Series;
pub(crate) use iterative::too_large;
pub use iterative::{Projector, Solver, radon};
pub(crate) use projections::Projections;
pub use reconstruction::{Method, Reconstruction};
pub use reconstructor::Reconstructor;
pub use report::Report;
pub(crate) use resources::{Profile, Resources};
pub(crate) use sizing::too_little;
pub(crate) use stream::Output;

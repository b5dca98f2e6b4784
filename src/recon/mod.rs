//! Plans, and what runs them over a scan, a block at a time.

mod advice;
mod applied;
mod checks;
mod clock;
mod corrections;
mod cpu;
mod decoding;
mod device;
mod device_cache;
mod engine;
mod executor;
mod flat_field;
mod gpu;
mod host_cache;
mod iterative;
mod kept;
mod passes;
mod plan;
mod projections;
mod reader;
mod reconstruction;
mod reconstructor;
mod report;
mod resources;
mod sizing;
mod stream;
#[cfg(feature = "io")]
mod temporary;
mod worker;

pub use checks::{check_small_cases, plan_small_cases};
pub(crate) use clock::Clock;
pub use corrections::Corrections;
pub(crate) use decoding::{decoded, decoding_bytes, read_ahead};
pub use device::Device;
pub(crate) use executor::Executor;
pub(crate) use flat_field::Series;
#[cfg(feature = "io")]
pub(crate) use host_cache::HostCache;
pub(crate) use iterative::too_large;
pub use iterative::{Digest, Edges, Model, Profiles, Projector, Solver, radon};
pub(crate) use plan::{Normalization, Plan, Seams, Target};
pub(crate) use projections::Projections;
pub use reconstruction::Reconstruction;
pub use reconstructor::Reconstructor;
pub use report::Report;
pub(crate) use resources::{Profile, Resources};
pub(crate) use sizing::too_little;
pub(crate) use stream::Output;

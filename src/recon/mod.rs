//! From projections to slices, a slab of rows at a time.

mod clock;
mod corrections;
mod cpu;
mod device;
mod gpu;
mod reconstructor;
mod stage;
mod stream;

pub(crate) use clock::Clock;
pub use corrections::Corrections;
pub use device::Device;
pub(crate) use reconstructor::rings_stage;
pub use reconstructor::{Method, Reconstruction, Reconstructor};
pub(crate) use stage::Stage;
pub use stream::Report;
pub(crate) use stream::{Block, Cut, Input, Profile, Running, Stream};

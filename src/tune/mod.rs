//! Finds the fastest parameters for an adapter, and measures adapters.

mod rig;
mod search;
pub(crate) mod timing;
mod tuner;
pub(crate) mod work;

#[doc(hidden)]
pub use rig::awkward;
pub use tuner::{Tuned, Tuner};
#[doc(hidden)]
pub use work::{Job, Trial, Work};

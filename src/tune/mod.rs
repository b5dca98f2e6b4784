//! Finds the fastest parameters for an adapter, and measures adapters.

mod search;
mod timer;
pub(crate) mod timing;
mod tuner;

pub use tuner::{Tuned, Tuner};

#[doc(hidden)]
pub use crate::kernels::workload::{Trial, Workload};

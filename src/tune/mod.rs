//! Finds the fastest parameters for an adapter, and measures adapters.
//!
//! The search goes outward from the present row, on a card that it keeps warm. A winner must match
//! the reference on awkward shapes, and beat the present row again at the end.

mod search;
mod timer;
pub(crate) mod timing;
mod tuner;

pub use tuner::{Tuned, Tuner};

#[doc(hidden)]
pub use crate::kernels::workload::{Trial, Workload};

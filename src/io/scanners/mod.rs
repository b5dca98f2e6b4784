//! What each scanner's or convention's files mean.

mod conventions;
mod found;

pub(super) use found::{AngleSource, Found};

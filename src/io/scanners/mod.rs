//! What each scanner's or convention's files mean.

mod bruker;
mod conventions;
mod found;
mod laboratory;
mod nexus_cone;
mod nikon;
mod vendors;
mod waygate;
mod zeiss;

pub(super) use found::{AngleSource, Found};

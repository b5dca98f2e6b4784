//! What each scanner's or convention's files mean.

pub(super) mod advice;
mod bruker;
mod conventions;
mod detector;
mod electron;
mod exchange;
mod found;
mod images;
mod imat;
mod laboratory;
mod medical;
mod motion;
mod nexus;
mod nexus_cone;
mod nexus_pose;
mod nikon;
mod store;
mod unsupported;
mod vendors;
mod waygate;
mod zeiss;

pub(crate) use found::Motion;
pub(super) use found::{AngleSource, Found, GivenViews, Monitored};
pub(crate) use found::{GivenBeam, Readings};

pub(crate) use vendors::stacked_parts;

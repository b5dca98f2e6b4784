//! What each scanner's or convention's files mean.

pub(super) mod advice;
mod bruker;
mod conventions;
mod detector;
mod exchange;
mod found;
mod images;
mod laboratory;
mod nexus;
mod nexus_cone;
mod nikon;
mod unheeded;
mod vendors;
mod waygate;
mod zeiss;

pub(super) use found::{AngleSource, Found, Monitored};

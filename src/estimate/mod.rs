//! What is found from the data.

pub(crate) mod air;
mod arrays;
pub(crate) mod axis;
pub(crate) mod binned;
pub(crate) mod center;
pub(crate) mod circle;
pub(crate) mod cupping;
pub(crate) mod geometry;
pub(crate) mod helix;
mod mirror;
mod opposites;
mod pairs;
mod reduced;
mod shade;
pub(crate) mod spikes;

pub use arrays::{Calibrated, calibrate};
pub use axis::find_center_in;
pub use center::{Center, find_center};
pub(crate) use circle::Quantity;

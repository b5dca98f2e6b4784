//! What is found from the data.

pub(crate) mod axis;
pub(crate) mod center;

mod mirror;
pub(crate) mod moves;
mod opposites;
mod pairs;
mod reduced;
mod shade;
pub(crate) mod spikes;

pub use axis::find_center_in;
pub use center::{Center, find_center};

pub(crate) use reduced::smoothed;

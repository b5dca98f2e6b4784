//! What is found from the data.

pub(crate) mod center;
mod mirror;
mod pairs;

pub use center::{Center, find_center};

//! What is done to projections before they are filtered, on the GPU and on the CPU.

mod calibration;
pub(crate) mod center;
pub(crate) mod normalize;
pub(crate) mod paganin;
pub(crate) mod rings;
pub(crate) mod widen;
pub(crate) mod zingers;

pub use backray_math::paganin::Paganin;
pub(crate) use calibration::{Calibration, FlatField, Series};
pub use center::{Center, find_center};

//! The mathematics of backray that needs no GPU and no file: the geometry of a scan, the gains of
//! filters, phantoms, and the arithmetic that the GPU and CPU paths share.
//!
//! This crate is a part of `backray`, which pins its version. Only what `backray` and
//! `backray-reference` export and document is kept from release to release.

mod acquisition;
mod angles;
mod beam;
pub mod filter;
pub mod fourier;
mod geometry;
pub mod gridding;
mod interpolation;
mod limits;
mod matrix;
mod overlap;
pub mod paganin;
mod pair;
pub mod phantom;
pub mod random;
pub mod rays;
pub mod redundancy;
pub mod rings;
mod statistics;
mod system;

pub use acquisition::{Acquisition, View};
pub use angles::Angles;
pub use beam::Beam;
pub use filter::{Filter, Padding};
pub use geometry::Geometry;
pub use interpolation::Interpolation;
pub use limits::{GeometryError, MAX_ANGLES, MAX_WIDTH};
pub use matrix::Matrix;
pub use overlap::Overlap;
pub use paganin::Paganin;
pub use pair::Pair;
pub use statistics::median;
pub use system::System;

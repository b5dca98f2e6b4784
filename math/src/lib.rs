//! The mathematics of backray that needs no GPU and no file: the geometry of a scan, the gains of
//! filters, phantoms, and the arithmetic that the GPU and CPU paths share.
//!
//! This crate is a part of `backray`, which pins its version. Only what `backray` and
//! `backray-reference` export and document is kept from release to release.

mod acquisition;
mod angles;
mod axis;
mod beam;
pub mod faces;
pub mod feldkamp;
pub mod filter;
pub mod fourier;
mod geometry;
pub mod gridding;
mod helix;
mod interpolation;
mod limits;
mod mask;
mod matrix;
pub mod merging;
mod orbit;
mod overlap;
pub mod paganin;
mod pair;
pub mod phantom;
mod pose;
pub mod random;
pub mod rays;
mod rebinning;
pub mod redundancy;
pub mod rings;
pub mod shadow;
mod statistics;
mod system;
mod trajectory;
pub mod vector;
mod view;
mod views;
mod volume;
mod windows;

pub use acquisition::{Acquisition, Circle, Footprint, Kind};
pub use angles::Angles;
pub use axis::Axis;
pub use beam::Beam;
pub use filter::{Filter, Padding};
pub use geometry::Geometry;
pub use helix::{Helix, unwrapped};
pub use interpolation::Interpolation;
pub use limits::{GeometryError, MAX_ANGLES, MAX_WIDTH};
pub use mask::Seen;
pub use matrix::Matrix;
pub use orbit::Orbit;
pub use overlap::Overlap;
pub use paganin::Paganin;
pub use pair::Pair;
pub use pose::{Detector, Pose, Source};
pub use rebinning::Rebinned;
pub use statistics::median;
pub use system::{System, Tracing};
pub use trajectory::Trajectory;
pub use view::{Hull, View};
pub use views::Views;
pub use volume::{Field, Grid, Volume};
pub use windows::{Coverage, Windows};

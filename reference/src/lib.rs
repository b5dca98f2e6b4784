//! The mathematics of backray, with no GPU: geometry, filters, phantoms, and a plain f64 twin of
//! each kernel. The twins are written from the definitions, not from the shaders, so that the two
//! do not share mistakes. They favour clarity over speed, and they panic on slices of the wrong
//! length, as indexing does.
//!
//! This crate is a part of `backray`, which pins its version. Only what `backray` itself exports
//! and documents is kept from release to release.
//!
//! ```
//! use backray_reference::{Angles, Filter, Geometry, Interpolation, Padding, fbp, phantom::Phantom};
//!
//! let geometry = Geometry::new(64, Angles::half_turn(90)?)?;
//! let sinogram = Phantom::disc(0.0, 0.0, 20.0, 1.0).sinogram(&geometry, 0.0);
//! let slice = fbp(&sinogram, &geometry, Filter::Ramp, Padding::Edge, Interpolation::Linear);
//! assert!((slice[32 * 64 + 32] - 1.0).abs() < 0.01);
//! # Ok::<(), backray_reference::GeometryError>(())
//! ```

mod angles;
pub mod backproject;
pub mod bit_reversal;
pub mod center;
pub mod compare;
pub mod fft;
pub mod filter;
mod geometry;
pub mod gridding;
pub mod half_acquisition;
pub mod normalize;
pub mod paganin;
pub mod phantom;
pub mod random;
pub mod rings;
pub mod transpose;
pub mod zingers;

pub use angles::Angles;
pub use backproject::Interpolation;
pub use filter::{Filter, Padding};
pub use geometry::{Geometry, GeometryError, MAX_ANGLES, MAX_WIDTH};
pub use num_complex::Complex64;

/// Filtered backprojection of one sinogram, (angles, columns), into one slice, (y, x).
pub fn fbp(
    sinogram: &[f64],
    geometry: &Geometry,
    filter: Filter,
    padding: Padding,
    interpolation: Interpolation,
) -> Vec<f64> {
    let filtered = filter::filter_rows(sinogram, geometry.width(), filter, padding);
    backproject::backproject(&filtered, geometry, interpolation)
}

//! A plain f64 twin of each of backray's kernels. The twins are written from the definitions, and
//! share nothing with the kernels but geometry, so that the two do not share mistakes. They favour
//! clarity over speed, and they panic on slices of the wrong length, as indexing does.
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

pub mod backproject;
pub mod bit_reversal;
pub mod center;
pub mod compare;
pub mod cone;
pub mod denoise;
pub mod fft;
pub mod filter;
pub mod gridding;
pub mod half_acquisition;
pub mod helix;
pub mod merge;
pub mod normalize;
pub mod paganin;
pub mod project;
pub mod rings;
pub mod smooth;
pub mod transpose;
pub mod zingers;

pub use backray_math::{
    Acquisition, Angles, Beam, Filter, Geometry, GeometryError, Grid, Interpolation, MAX_ANGLES,
    MAX_WIDTH, Padding, System, Trajectory, Views, merging, phantom, random,
};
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::relative_l2;
    use crate::phantom::Phantom;

    #[test]
    fn projections_and_slices_describe_the_same_object() {
        let geometry = Geometry::new(200, Angles::half_turn(320).unwrap()).unwrap();
        let phantom = Phantom::specimen(200, 10);
        let sinogram = phantom.sinogram(&geometry, 1.5);
        let slice = fbp(&sinogram, &geometry, Filter::Ramp, Padding::Edge, Interpolation::Linear);
        assert!(relative_l2(&slice, &phantom.slice(&geometry, 1.5)) < 0.05);
    }
}

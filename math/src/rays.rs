//! The rays of a level circle, as Joseph's method (1982) follows them through a grid.
//!
//! A ray is sampled once in each plane of voxels across x or y, whichever it runs more along, by
//! linear interpolation within the plane, and each sample counts for the ray's length between two
//! planes.

use crate::vector::cross;
use crate::{Acquisition, Circle, Geometry, View};

/// How the rays of a plain parallel view cross the lines of a slice.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    /// Whether those lines are the slice's rows, and not its columns.
    pub by_rows: bool,
    /// The pixel at which the ray of detector column 0 crosses line 0.
    pub start: f64,
    /// How far that moves with each detector column. Its size is a ray's length in one line.
    pub per_column: f64,
    /// How far it moves with each line.
    pub per_line: f64,
}

impl Crossing {
    /// That of one projection.
    pub fn new(geometry: &Geometry, index: usize) -> Self {
        let (sin, cos) = geometry.angles().radians()[index].sin_cos();
        let by_rows = cos.abs() >= sin.abs();
        let [pixel, line] = if by_rows { [cos, -sin] } else { [-sin, cos] };
        // An axis farther off sees nothing either, and would leave f32 too few digits.
        let (middle, center) = (-geometry.offset(0), geometry.center().clamp(-2e5, 2e5));
        let start = middle + (middle * line - center) / pixel;
        Self { by_rows, start, per_column: 1.0 / pixel, per_line: -line / pixel }
    }
}

/// The rays of one view of a [`Circle`]. Points are counted as [`View`] counts them.
#[derive(Clone, Copy, Debug)]
pub struct Rays {
    /// Where they land.
    pub view: View,
    /// The direction of the one that meets the pivot.
    pub along: [f64; 3],
    /// One over the distance to the source.
    pub inverse_distance: f64,
    /// The x and y of the first column's direction, and their change with each column. They are whole
    /// numbers, so that every kernel finds the same [`Rays::axis`] for a ray at 45°.
    pub lean: [[i32; 2]; 2],
}

impl Rays {
    /// Those of one projection.
    pub fn new(acquisition: &Acquisition, circle: &Circle, index: usize) -> Self {
        let view = View { down: [0.0, 0.0, 1.0], ..acquisition.matrices()[index] };
        let (View { origin, across, .. }, inverse_distance) = (view, circle.inverse_distance);
        let along = cross(across, view.down);
        let extent = origin[0].abs() + acquisition.detector().columns as f64;
        let unit = 1e9 / (1.0 + inverse_distance * extent);
        let first = |k: usize| along[k] - inverse_distance * origin[0] * across[k];
        let turn = |k: usize| inverse_distance * across[k];
        let lean =
            [[0, 1].map(first), [0, 1].map(turn)].map(|xy| xy.map(|v| (v * unit).round() as i32));
        Self { view, along, inverse_distance, lean }
    }

    /// The axis across which a column's rays are sampled.
    #[inline]
    pub fn axis(&self, column: usize) -> usize {
        let [x, y] = [0, 1].map(|k| (self.lean[0][k] + column as i32 * self.lean[1][k]).abs());
        usize::from(x < y)
    }

    /// A point on a pixel's ray, and its direction.
    #[inline]
    pub fn ray(&self, column: usize, row: usize) -> [[f64; 3]; 2] {
        let View { origin, across, down, .. } = self.view;
        let [a, b] = [column as f64 - origin[0], row as f64 - origin[1]];
        let point = [0, 1, 2].map(|k| a * across[k] + b * down[k]);
        [point, [0, 1, 2].map(|k| self.along[k] + self.inverse_distance * point[k])]
    }
}

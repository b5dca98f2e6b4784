//! The rays of a view, as Joseph's method (1982) follows them through a grid.
//!
//! A ray is sampled once in each plane of voxels across the axis that it runs most along, by
//! linear interpolation within the plane, and each sample counts for the ray's length between two
//! planes.

use crate::{Acquisition, Geometry, View};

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

/// The rays of any view. Points are counted as [`View`] counts them.
#[derive(Clone, Copy, Debug)]
pub struct Rays {
    /// Where they land.
    pub view: View,
    /// The direction of the one that meets the axis at the centre row.
    pub along: [f64; 3],
    /// One over the distance to the source.
    pub curvature: f64,
    /// The direction of pixel (0, 0)'s ray, and its change with each column and each row. They are
    /// whole numbers, so that every kernel finds the same [`Rays::axis`] for a ray at 45°.
    pub lean: [[i32; 3]; 3],
}

impl Rays {
    /// Those of one projection.
    pub fn new(acquisition: &Acquisition, index: usize) -> Self {
        let (view, beam) = (acquisition.view(index), acquisition.beam());
        let (View { origin, across, down, .. }, curvature) = (view, beam.curvature());
        let along = [0, 1, 2].map(|k| {
            across[(k + 1) % 3] * down[(k + 2) % 3] - across[(k + 2) % 3] * down[(k + 1) % 3]
        });
        let extent = (acquisition.geometry().width() + acquisition.height()) as f64;
        let unit = 1e9 / (1.0 + curvature * (origin[0].abs() + origin[1].abs() + extent));
        let first = |k: usize| along[k] - curvature * (origin[0] * across[k] + origin[1] * down[k]);
        let turn = |part: f64| curvature * part;
        let lean = [[0, 1, 2].map(first), across.map(turn), down.map(turn)].map(|[x, y, z]| {
            [x, y, if beam.lamino() == 0.0 { 0.0 } else { z }].map(|v| (v * unit).round() as i32)
        });
        Self { view, along, curvature, lean }
    }

    /// The axis across which a pixel's ray is sampled. Only in laminography can it be z.
    #[inline]
    pub fn axis(&self, column: usize, row: usize) -> usize {
        let [first, across, down] = self.lean;
        let [x, y, z] =
            [0, 1, 2].map(|k| (first[k] + column as i32 * across[k] + row as i32 * down[k]).abs());
        if x >= y.max(z) { 0 } else { 1 + usize::from(y < z) }
    }

    /// A point on a pixel's ray, and its direction.
    #[inline]
    pub fn ray(&self, column: usize, row: usize) -> [[f64; 3]; 2] {
        let View { origin, across, down, .. } = self.view;
        let [a, b] = [column as f64 - origin[0], row as f64 - origin[1]];
        let point = [0, 1, 2].map(|k| a * across[k] + b * down[k]);
        [point, [0, 1, 2].map(|k| self.along[k] + self.curvature * point[k])]
    }
}

//! A scan as a list of views, and which detector rows a part of the volume needs.

use std::ops::Range;
use std::sync::Arc;

use crate::Geometry;

/// How one projection sees the volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    /// Takes a voxel, as (column, row, slice, 1) of the whole volume, to (c·d, r·d, d), where c and
    /// r are its detector column and row. Its magnification is 1 / d.
    pub matrix: [[f64; 4]; 3],
}

impl View {
    /// A voxel's detector column, its detector row and its magnification.
    pub fn project(&self, [j, i, k]: [f64; 3]) -> [f64; 3] {
        let [column, row, depth] = self.matrix.map(|m| m[0] * j + m[1] * i + m[2] * k + m[3]);
        [column / depth, row / depth, 1.0 / depth]
    }
}

/// A geometry with the detector's height: all that says where a voxel is seen.
///
/// The volume has as many slices as the detector has rows. Nothing outside this type may assume
/// which rows a slice comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Acquisition {
    geometry: Geometry,
    height: usize,
    /// `None` for a parallel beam about an upright axis, where slice k is row k.
    views: Option<Arc<[View]>>,
}

impl Acquisition {
    /// A parallel beam about an upright axis, on a detector of `height` rows.
    pub fn parallel(geometry: Geometry, height: usize) -> Self {
        Self { geometry, height, views: None }
    }

    /// Any other geometry, with one view for each of its angles.
    pub fn from_views(geometry: Geometry, height: usize, views: Vec<View>) -> Self {
        Self { geometry, height, views: Some(views.into()) }
    }

    /// The angles, the detector's width and the pixels of each slice.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The detector's rows, and the volume's slices.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Each projection's view.
    pub fn views(&self) -> Arc<[View]> {
        let view = |angle: &f64| {
            let (sin, cos) = angle.sin_cos();
            let first = self.geometry.center() + self.geometry.offset(0) * (cos - sin);
            View { matrix: [[cos, -sin, 0.0, first], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]] }
        };
        let parallel = || self.geometry.angles().radians().iter().map(view).collect();
        self.views.clone().unwrap_or_else(parallel)
    }

    /// Whether each slice is computed from the row of its own number, and from no other.
    pub fn is_planar(&self) -> bool {
        self.views.is_none()
    }

    /// The detector rows that these slices are computed from. There is always at least one.
    pub fn rows_for(&self, slices: Range<usize>) -> Range<usize> {
        let [first, last] = self.shadow(slices).map(|row| (row as usize).min(self.height - 1));
        first..last + 1
    }

    /// The most rows that any `count` neighbouring slices need.
    pub fn most_rows(&self, count: usize) -> usize {
        if self.is_planar() {
            return count;
        }
        // Shadows grow towards the volume's ends. Rounding may add a row to one in between.
        let ends = [0, self.height.saturating_sub(count)].map(|k| self.shadow(k..k + count));
        let rows = ends.map(|[first, last]| (last - first + 2.0) as usize);
        rows[0].max(rows[1]).min(self.height)
    }

    /// The first and the last row that these slices fall on, were the detector endless.
    fn shadow(&self, slices: Range<usize>) -> [f64; 2] {
        let (x, y) = self.geometry.roi();
        let ends = [x, y, slices].map(|range| [range.start as f64, range.end as f64 - 1.0]);
        let Some(views) = &self.views else { return ends[2] };
        // A view keeps straight lines straight, so a box's shadow ends at those of its corners.
        let corners = (0..8).map(|corner| [0, 1, 2].map(|axis| ends[axis][corner >> axis & 1]));
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for [_, row, magnification] in
            corners.flat_map(|corner| views.iter().map(move |view| view.project(corner)))
        {
            if !(magnification.is_finite() && magnification > 0.0) {
                return [f64::NEG_INFINITY, f64::INFINITY];
            }
            (low, high) = (low.min(row), high.max(row));
        }
        [low.floor(), high.ceil()]
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::Angles;

    fn geometry() -> Geometry {
        Geometry::new(21, Angles::from_degrees(&[0.0, 30.0, 90.0, 200.0]).unwrap()).unwrap()
    }

    #[test]
    fn a_parallel_slice_is_seen_in_its_own_row() {
        let parallel = Acquisition::parallel(geometry().with_center(9.5).unwrap(), 8);
        let views = parallel.views();
        assert_abs_diff_eq!(views[0].project([13.0, 6.0, 5.0])[..], [12.5, 5.0, 1.0][..]);
        assert_abs_diff_eq!(views[2].project([13.0, 6.0, 5.0])[0], 13.5, epsilon = 1e-12);
        let listed = Acquisition::from_views(geometry(), 8, views.to_vec());
        assert_eq!([&parallel, &listed].map(|any| any.rows_for(2..5)), [2..5, 2..5]);
    }

    #[test]
    fn a_diverging_beam_needs_just_the_rows_that_its_voxels_fall_on() {
        // The source is 40 voxels from the axis, and level with row 20.3.
        let diverging = |angle: &f64| {
            let (sin, cos) = angle.sin_cos();
            let depth = [-sin / 40.0, -cos / 40.0, 0.0, 1.0 + (sin + cos) / 4.0];
            let row = [20.3 * depth[0], 20.3 * depth[1], 1.0, 20.3 * depth[3] - 20.3];
            View { matrix: [[0.0; 4], row, depth] }
        };
        let views: Vec<_> = geometry().angles().radians().iter().map(diverging).collect();
        let cone = Acquisition::from_views(geometry(), 41, views.clone());
        for slices in [20..21, 25..28, 0..3, 39..41] {
            let voxels = slices.clone().flat_map(|k| (0..441).map(move |at| [at % 21, at / 21, k]));
            let rows: Vec<_> = voxels
                .flat_map(|voxel| views.iter().map(move |v| v.project(voxel.map(|n| n as f64))[1]))
                .flat_map(|row| [row.floor(), row.ceil()].map(|row| (row as usize).min(40)))
                .collect();
            let seen = *rows.iter().min().unwrap()..rows.iter().max().unwrap() + 1;
            assert!(seen.len() <= cone.most_rows(slices.len()));
            assert_eq!(cone.rows_for(slices), seen);
        }
        assert!(cone.most_rows(1) < 41 && !cone.is_planar());
    }
}

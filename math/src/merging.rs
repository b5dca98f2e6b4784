//! Hierarchical backprojection (Basu and Bresler, 2000), in two levels.
//!
//! Seen from a small tile of voxels, neighbouring views hardly differ once they are centred on it.
//! So each group of them is added up on the detector of their mean view, in a **patch** that holds
//! the tile's shadow, and only the patches are backprojected.

use std::ops::Range;

use crate::shadow::{SLACK, Shadow};
use crate::vector::{Vector, cross, dot, minus, plus, scaled, square_to, unit};
use crate::{Acquisition, View};

/// So many rows of a patch, from a multiple of it, are moved as their middle is.
pub const RUN: usize = 16;
/// The rows that merging reads beyond a voxel's own, on each side.
pub const REACH: usize = 4;
/// The slope of Keys's cubic (1981) at the next sample. His own −1/2 would take a tenth off the peak
/// of a bead that is two pixels wide.
pub const SHARPNESS: f64 = -0.85;

/// How far a group's views may put a tile's corner from its place, as an RMS in pixels.
const MOST_BLUR: f64 = 0.25;
/// Merging is worth it below this share of the direct method's work.
const MOST_WORK: f64 = 0.8;
/// Merging a pixel, beside backprojecting to a voxel.
const PIXEL_WORK: f64 = 1.2;
/// On a narrower detector, edges are so much of a slice that one more interpolation would change it
/// by over 1%. Its patches get two columns for each of its own.
const LEAST_COARSE: usize = 1024;
const GROUPS: [usize; 4] = [2, 4, 8, 16];
const SIDES: [usize; 4] = [8, 16, 32, 64];
const HEIGHTS: [usize; 2] = [32, 128];
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// Which views are merged, and for which tiles.
#[derive(Clone, Debug)]
pub struct Merging {
    /// The views in a group. The last may have fewer.
    pub group: usize,
    /// A tile's voxels along x, y and z. Tiles start at the region's corner, and at slice 0.
    pub tile: [usize; 3],
    /// The most columns and rows of a patch.
    pub patch: [usize; 2],
    /// The mean view of each group.
    pub views: Vec<View>,
    /// A group's views agree on a plane through the tile's middle. This is its normal.
    pub normals: Vec<Vector>,
    /// Whether a patch has two columns for each of the detector's, which are then interpolated linearly.
    pub is_fine: bool,
    /// How many more rows the first and the last stand for.
    pub repeated_rows: usize,
}

/// The weight of a sample at this distance.
pub fn cubic(distance: f64) -> f64 {
    match distance.abs() {
        near @ ..1.0 => ((SHARPNESS + 2.0) * near - (SHARPNESS + 3.0)) * near * near + 1.0,
        far @ ..2.0 => SHARPNESS * (far - 1.0) * (far - 2.0) * (far - 2.0),
        _ => 0.0,
    }
}

impl Merging {
    /// The one with the least work that stays sharp. `None` if the views are too far apart for any.
    pub fn choose(acquisition: &Acquisition) -> Option<Self> {
        // A helix's voxels weigh each view for themselves.
        (acquisition.windows().is_none() && acquisition.detector().columns >= 16).then_some(())?;

        let tallest = acquisition.slices().next_power_of_two().max(SIDES[0]);
        let tiles = SIDES.map(|side| HEIGHTS.map(|height| [side, side, height.min(tallest)]));
        let tiled = |group: usize| {
            let each = tiles.as_flattened().iter().map(move |&tile| (group, tile));
            each.filter_map(|(group, tile)| Self::new(acquisition, group, tile))
        };
        let mut all = Vec::from_iter(GROUPS.into_iter().flat_map(tiled));
        all.sort_by(|a, b| a.work().total_cmp(&b.work()));
        all.into_iter()
            .take_while(|merging| merging.work() < MOST_WORK)
            .find(|merging| merging.is_sharp(acquisition))
    }

    /// With these sizes, however it blurs. `None` if a tile may lie too near a source.
    pub fn new(acquisition: &Acquisition, group: usize, tile: [usize; 3]) -> Option<Self> {
        let is_fine = acquisition.detector().columns < LEAST_COARSE;
        let columns_each = if is_fine { 2.0 } else { 1.0 };
        let mean = |(index, views): (usize, &[View])| {
            let sum = |part: fn(&View) -> Vector| {
                let share = (views.len() as f64).recip();
                views.iter().fold([0.0; 3], |sum, view| plus(sum, share, part(view)))
            };
            let [column, row, _] = sum(|view| [view.origin[0], view.origin[1], 0.0]);
            // Unmoved, a patch would be interpolated less near the axis, and be noisier there.
            let dither = (index as f64 * GOLDEN_RATIO).fract() - 0.5;
            View {
                origin: [columns_each * column + dither, row],
                across: scaled(columns_each, sum(|view| view.across)),
                down: sum(|view| view.down),
                depth: sum(|view| view.depth),
            }
        };
        let views = Vec::from_iter(acquisition.matrices().chunks(group).enumerate().map(mean));
        // Points that differ only along the axis move alike, so the plane holds it.
        let axis = unit(acquisition.volume().steps(acquisition.views().axis()?.direction));
        let normal = |view: &View| unit(square_to(cross(view.across, view.down), axis));
        let [columns, rows] = Shadow::new(acquisition, &views, tile)?.pixels();
        Some(Self {
            group,
            tile,
            patch: [columns, rows.next_multiple_of(RUN) + RUN],
            normals: views.iter().map(normal).collect(),
            views,
            is_fine,
            // A kept voxel must not see the step beyond them.
            repeated_rows: if acquisition.volume().is_masked { REACH } else { 1 },
        })
    }

    /// Beside the direct method's.
    fn work(&self) -> f64 {
        let pixels = self.patch[0] * self.patch[1];
        (self.group as f64).recip()
            + PIXEL_WORK * pixels as f64 / self.tile.iter().product::<usize>() as f64
    }

    /// Judged at the corners of the volume, where views differ most.
    fn is_sharp(&self, acquisition: &Acquisition) -> bool {
        let hull = acquisition.hull(0..acquisition.slices() as isize);
        let middles = (0..8).map(|corner: usize| {
            let [x, y, z] = [0, 1, 2].map(|k| hull.bounds[k][corner >> k & 1]);
            let inward = (hull.radius / x.hypot(y)).min(1.0);
            [inward * x, inward * y, z]
        });
        let is_sharp = |middle: Vector, index: usize, views: &[View], corner: usize| {
            let sign = |bit: usize| (corner >> bit & 1) as f64 - 0.5;
            let voxel = plus(middle, 1.0, [0, 1, 2].map(|k| sign(k) * (self.tile[k] - 1) as f64));
            let [column, row, _] = self.views[index].sees(voxel);
            let along_run = sign(3) * (RUN - 1) as f64;
            let point = self.point(index, middle, [column, row + along_run]);
            let squared = |view: &View| {
                let [across, down, _] = minus(view.sees(point), view.sees(voxel));
                across.powi(2) + (down - along_run).powi(2)
            };
            views.iter().map(squared).sum::<f64>() <= MOST_BLUR.powi(2) * views.len() as f64
        };
        acquisition.matrices().chunks(self.group).enumerate().all(|(index, views)| {
            middles.clone().all(|middle| (0..16).all(|k| is_sharp(middle, index, views, k)))
        })
    }

    /// The groups that these views make up.
    pub fn groups(&self, views: &Range<usize>) -> Range<usize> {
        views.start / self.group..views.end.div_ceil(self.group)
    }

    /// The middle of the tile that has a voxel, both counted as the slices are stored. The result is
    /// counted from the pivot.
    pub fn middle(&self, acquisition: &Acquisition, voxel: [usize; 3]) -> Vector {
        let [x, y] = &acquisition.volume().roi;
        [0, 1, 2].map(|k| {
            let first = [x.start, y.start, 0][k] + voxel[k] / self.tile[k] * self.tile[k];
            first as f64 + (self.tile[k] - 1) as f64 / 2.0 - acquisition.pivot()[k]
        })
    }

    /// The point of a tile's plane that a group's mean view has at this column and row.
    #[inline]
    pub fn point(&self, group: usize, middle: Vector, place: [f64; 2]) -> Vector {
        let (view, normal) = (&self.views[group], self.normals[group]);
        let [column, row] = [place[0] - view.origin[0], place[1] - view.origin[1]];
        let across = plus(view.across, -column, view.depth);
        let down = plus(view.down, -row, view.depth);
        let [with_column, with_row] = [cross(down, normal), cross(normal, across)];
        let step = scaled(column - dot(across, middle), with_column);
        let step = plus(step, row - dot(down, middle), with_row);
        plus(middle, dot(across, with_column).recip(), step)
    }

    /// The columns and rows of a group's patch that a box of voxels reads, from its two corners.
    pub fn window(&self, group: usize, corners: [Vector; 2]) -> [Range<isize>; 2] {
        let seen: [Vector; 8] = std::array::from_fn(|corner| {
            self.views[group].sees([0, 1, 2].map(|k| corners[corner >> k & 1][k]))
        });
        [0, 1].map(|k| {
            let low = seen.iter().fold(f64::INFINITY, |low, place| low.min(place[k]));
            let high = seen.iter().fold(f64::NEG_INFINITY, |high, place| high.max(place[k]));
            (low - SLACK).floor() as isize..(high + SLACK).floor() as isize + 2
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Angles, Beam, Geometry};

    fn chosen(side: usize, degrees: impl Iterator<Item = f64>) -> Option<(usize, [usize; 3])> {
        let angles = Angles::from_degrees(&Vec::from_iter(degrees)).unwrap();
        let beam = Beam::cone(3.0 * side as f64).with_tilt(0.01);
        let scan = Acquisition::circular(&Geometry::new(side, angles).unwrap(), side, &beam);
        Merging::choose(&scan.unwrap()).map(|merging| (merging.group, merging.tile))
    }

    #[test]
    fn only_views_that_lie_close_are_merged() {
        let even = |count: u32| (0..count).map(move |k| 360.0 * f64::from(k) / f64::from(count));
        assert_eq!(chosen(2048, even(2048)), Some((8, [32, 32, 128])));
        assert_eq!(chosen(2048, even(40)), None);
        assert_eq!(chosen(2048, (0..2048).map(|k| 137.508 * f64::from(k) % 360.0)), None);
    }
}

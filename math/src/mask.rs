//! Which voxels are kept: those in the field of view, and of those the ones that every view sees.

use std::ops::Range;

use crate::vector::{dot, plus, scaled, square_to};
use crate::{Acquisition, Hull, View, Windows};

/// A voxel is kept if shifts take it off either end of the detector in at most this share of the views.
const MISSED: f64 = 0.01;
/// A voxel that is on an edge, but for rounding, is within it.
const ON_THE_EDGE: f64 = 1e-6;

impl Acquisition {
    /// For each computed row of a slice, the columns that lie in the field, counted from the region's
    /// first. The slice may lie beyond the volume's ends.
    pub fn in_field(&self, slice: isize) -> Vec<Range<usize>> {
        let volume = self.volume();
        let [columns, rows] = volume.roi.clone();
        if !volume.is_masked {
            return vec![0..columns.len(); rows.len()];
        }
        let direction = volume.axes.map(|axis| dot(axis, volume.field.direction));
        let middle = volume.index(volume.field.middle);
        let step = square_to([1.0, 0.0, 0.0], direction);
        let squared_radius = (self.mask_diameter() / 2.0).powi(2) + ON_THE_EDGE;
        let line = |row: usize| {
            let first = [columns.start as f64, row as f64, slice as f64];
            let start = square_to(plus(first, -1.0, middle), direction);
            let [a, b, c] = [dot(step, step), dot(start, step), dot(start, start) - squared_radius];
            match b * b - a * c {
                _ if a < 1e-18 => 0..if c <= 0.0 { columns.len() } else { 0 },
                ..0.0 => 0..0,
                square => between(
                    [-b - square.sqrt(), -b + square.sqrt()].map(|end| end / a),
                    columns.len(),
                ),
            }
        };
        rows.map(line).collect()
    }

    /// The same for all slices together: the columns that any of them has in the field.
    pub fn ever_in_field(&self) -> Vec<Range<usize>> {
        let slices = if self.has_level_mask() { 1 } else { self.slices() as isize };
        let join =
            |(all, more): (Range<usize>, Range<usize>)| match (all.is_empty(), more.is_empty()) {
                (false, false) => all.start.min(more.start)..all.end.max(more.end),
                (is_empty, _) => {
                    if is_empty {
                        more
                    } else {
                        all
                    }
                }
            };
        (1..slices).fold(self.in_field(0), |all, slice| {
            all.into_iter().zip(self.in_field(slice)).map(join).collect()
        })
    }

    /// Whether the field is the same in every slice.
    pub fn has_level_mask(&self) -> bool {
        !self.volume().is_masked || self.volume().is_level()
    }

    /// What tells the voxels that stay on the detector's rows. One that leaves them in some views
    /// would hold only a part of its value. In a helix, they are those that have a window.
    pub fn seen(&self) -> Seen {
        if let Some(Windows { covered, .. }) = self.windows() {
            let volume = self.volume();
            let middle = self.counted_from_pivot(volume.index(covered.middle));
            let end = |side: f64| {
                let slope = volume.axes.map(|axis| side * dot(axis, covered.direction));
                Limit { slope, constant: covered.height / volume.voxel / 2.0 - dot(slope, middle) }
            };
            let limits = [-1.0, 1.0].map(end).into_iter().filter(|_| volume.is_masked).collect();
            return Seen { acquisition: self.clone(), limits };
        }
        let mut rows = Vec::from_iter(self.matrices().iter().map(|view| view.origin[1]));
        rows.sort_by(f64::total_cmp);
        let spared = (MISSED * rows.len() as f64) as usize;
        let [lowest, highest] =
            [rows[spared] - ON_THE_EDGE, rows[rows.len() - 1 - spared] + ON_THE_EDGE];
        let height = self.detector().rows as f64;
        let limits = |&View { origin: [_, row], down, depth, .. }: &View| {
            // The first and the last row stand for one more each.
            let above = Limit { slope: plus(down, row + 1.0, depth), constant: row + 1.0 };
            let below = Limit {
                slope: plus(scaled(-1.0, down), height - row, depth),
                constant: height - row,
            };
            [(row >= lowest).then_some(above), (row <= highest).then_some(below)]
        };
        let limits = self.matrices().iter().filter(|_| self.volume().is_masked).flat_map(limits);
        Seen { acquisition: self.clone(), limits: limits.flatten().collect() }
    }
}

/// The points p, counted from the pivot, at which slope·p + constant is not negative.
struct Limit {
    slope: [f64; 3],
    constant: f64,
}

/// The voxels that a backprojection keeps.
pub struct Seen {
    acquisition: Acquisition,
    limits: Vec<Limit>,
}

impl Seen {
    /// For each computed row of a slice, its kept columns, counted from the region's first.
    pub fn columns(&self, slice: usize) -> Vec<Range<usize>> {
        let slice = slice as isize;
        let (mut kept, hull) =
            (self.acquisition.in_field(slice), self.acquisition.hull(slice..slice + 1));
        let Hull { bounds: [[left, _], [top, _], [z, _]], .. } = hull;
        let mut lows = vec![f64::NEG_INFINITY; kept.len()];
        let mut highs = vec![f64::INFINITY; kept.len()];
        for &Limit { slope, constant } in &self.limits {
            let constant = constant + ON_THE_EDGE;
            if hull.least(slope) + constant >= 0.0 {
                continue;
            }
            if constant - hull.least(scaled(-1.0, slope)) < 0.0 {
                return vec![0..0; kept.len()];
            }
            // A limit that runs along the rows cuts them far away, on one side or the other.
            let across = if slope[0].abs() < 1e-30 { 1e-30 } else { slope[0] };
            let first = -(dot(slope, [left, top, z]) + constant) / across;
            let step = -slope[1] / across;
            let cuts = (0..kept.len() as i32).map(|row| first + step * f64::from(row));
            if across > 0.0 {
                lows.iter_mut()
                    .zip(cuts)
                    .for_each(|(low, cut)| *low = if cut > *low { cut } else { *low });
            } else {
                highs
                    .iter_mut()
                    .zip(cuts)
                    .for_each(|(high, cut)| *high = if cut < *high { cut } else { *high });
            }
        }
        for ((kept, low), high) in kept.iter_mut().zip(lows).zip(highs) {
            *kept = between([low.max(kept.start as f64), high], kept.end);
        }
        kept
    }

    /// The share of the field's voxels that it keeps, in about 64 of these slices. It is zero only
    /// if it keeps none in any.
    pub fn share(&self, slices: Range<usize>) -> f64 {
        let count = |rows: Vec<Range<usize>>| rows.iter().map(Range::len).sum::<usize>() as f64;
        let tried = slices.clone().step_by(slices.len().div_ceil(64));
        let kept: f64 = tried.clone().map(|slice| count(self.columns(slice))).sum();
        let all: f64 = tried.map(|slice| count(self.acquisition.in_field(slice as isize))).sum();
        let keeps_any =
            kept > 0.0 || slices.into_iter().any(|slice| count(self.columns(slice)) > 0.0);
        if keeps_any { kept.max(1.0) / all.max(1.0) } else { 0.0 }
    }
}

/// The whole numbers below `len` from one end to the other.
fn between([low, high]: [f64; 2], len: usize) -> Range<usize> {
    let (start, end) = (low.ceil() as usize, ((high.floor() + 1.0) as usize).min(len));
    if start < end { start..end } else { 0..0 }
}

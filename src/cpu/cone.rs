use std::ops::Range;

use backray_math::{Acquisition, View};
use pulp::Arch;
use rayon::prelude::*;

use crate::frames::pieces;
use crate::{Monitor, Result};

/// Voxels along the axis that are summed as one vector. Groups start at its multiples in the whole
/// volume, so no sum depends on the slab that it is in.
const GROUP: usize = 8;
/// Pixels whose sums are gathered from the slab at a time: one cache line of each slice.
const STRETCH: usize = 16;
/// Up to this magnification, the voxels of a group lie within four rows of successive ones.
const MOST_MAGNIFIED: f64 = 1.9;
/// Zeros before and after each column, so that a group which touches the frame needs no test.
const BORDER: usize = 2 * GROUP + 3;

type Group = [f32; GROUP];
const STEPS: Group = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// One frame with rows innermost, between borders of zeros.
struct Frame {
    view: View,
    values: Vec<f32>,
    pitch: usize,
    /// The row that each column starts at.
    top: isize,
}

/// Adds filtered projections, (angles, `held` rows, columns), to slices. The three ranges say which
/// angles, rows and slices those are; the arrays may be larger. `reaches` are [`Acquisition::seen_reaches`].
pub(crate) fn backproject(
    (acquisition, reaches): (&Acquisition, &[u32]),
    (projections, held): (&[f32], usize),
    [angles, rows, slices]: [Range<usize>; 3],
    sums: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (geometry, pitch) = (acquisition.geometry(), rows.len() + 2 * BORDER);
    let (columns, (x, y)) = (geometry.width(), geometry.roi());
    let frame = |(index, frame): (usize, &[f32])| {
        let mut values = vec![0.0; (columns + 2) * pitch];
        for (row, line) in frame.chunks(columns).take(rows.len()).enumerate() {
            values[pitch + BORDER + row..]
                .iter_mut()
                .step_by(pitch)
                .zip(line)
                .for_each(|(out, value)| *out = *value);
        }
        // The first and the last row stand for one more each.
        for column in values.chunks_mut(pitch) {
            column[BORDER - 1] = column[BORDER];
            column[BORDER + rows.len()] = column[BORDER + rows.len() - 1];
        }
        Frame {
            view: acquisition.view(index),
            values,
            pitch,
            top: rows.start as isize - BORDER as isize,
        }
    };
    let frames: Vec<_> =
        angles.into_par_iter().zip(projections.par_chunks(held * columns)).map(frame).collect();

    let mut lines: Vec<Vec<&mut [f32]>> = y.clone().map(|_| Vec::new()).collect();
    for slice in sums.chunks_mut(geometry.slice_len()).take(slices.len()) {
        lines.iter_mut().zip(slice.chunks_mut(x.len())).for_each(|(all, line)| all.push(line));
    }
    let (first, skipped) = (slices.start / GROUP * GROUP, slices.start % GROUP);
    let (groups, beam) = ((skipped + slices.len()).div_ceil(GROUP), acquisition.beam());
    let is_upright = beam.tilt() == 0.0
        && beam.lamino() == 0.0
        && (1.0 - acquisition.radius() * beam.curvature()) * MOST_MAGNIFIED > 1.0;
    let heights = Vec::from_iter(
        (0..groups).map(|group| (first + group * GROUP) as f64 - acquisition.center_row()),
    );
    lines.into_par_iter().zip(y).try_for_each(|(mut lines, row)| {
        monitor.check()?;
        let (kept, mut runs) = (geometry.kept_columns(row), vec![[0.0; GROUP]; STRETCH * groups]);
        for stretch in pieces(kept.start.max(x.start)..kept.end.min(x.end), STRETCH) {
            let own = stretch.start - x.start..stretch.end - x.start;
            let voxel = |pixel: usize, slice: usize| pixel * groups * GROUP + skipped + slice;
            for (slice, line) in lines.iter().enumerate() {
                line[own.clone()]
                    .iter()
                    .enumerate()
                    .for_each(|(pixel, sum)| runs.as_flattened_mut()[voxel(pixel, slice)] = *sum);
            }
            Arch::new().dispatch(
                #[inline(always)]
                || {
                    for frame in &frames {
                        for (run, column) in runs.chunks_mut(groups).zip(stretch.clone()) {
                            let pixel = [geometry.offset(column), geometry.offset(row)];
                            if is_upright {
                                frame.add_upright(pixel, &heights, run)
                            } else {
                                frame.add(pixel, &heights, run)
                            }
                        }
                    }
                },
            );
            for (slice, line) in lines.iter_mut().enumerate() {
                let reach = reaches[slices.start + slice];
                for (pixel, sum) in line[own.clone()].iter_mut().enumerate() {
                    let is_seen = reach == u32::MAX
                        || geometry.squared_reach(stretch.start + pixel, row) < reach.into();
                    *sum = if is_seen { runs.as_flattened()[voxel(pixel, slice)] } else { 0.0 };
                }
            }
        }
        Ok(())
    })
}

impl Frame {
    /// The two columns around a position, if either is on the detector.
    #[inline(always)]
    fn pair(&self, left: isize) -> Option<(&[f32], &[f32])> {
        let start = usize::try_from(left + 1).ok()? * self.pitch;
        Some(self.values.get(start..start + 2 * self.pitch)?.split_at(self.pitch))
    }

    /// A run has one column and one magnification, so each group is a few whole vectors of rows.
    #[inline(always)]
    fn add_upright(&self, [x, y]: [f64; 2], heights: &[f64], run: &mut [Group]) {
        let View { origin, across, depth, .. } = self.view;
        let m = 1.0 / (1.0 + depth[0] * x + depth[1] * y);
        let column = origin[0] + m * (across[0] * x + across[1] * y);
        let Some((left, right)) = self.pair(column.floor() as isize) else { return };
        let way = column - column.floor();
        let shares = [1.0 - way, way].map(|share| (m * m * share) as f32);
        let middle = (GROUP - 1) as f64 / 2.0;
        let drifts = STEPS.map(|step| (step - middle as f32) * (m - 1.0) as f32);
        let reach = (0.5 + middle * (m - 1.0).abs()).ceil() as usize;
        for (sums, height) in run.iter_mut().zip(heights) {
            let start = origin[1] + m * (height + middle) - middle;
            let nearest = (start + 0.5).floor();
            let Ok(first) = usize::try_from(nearest as isize - reach as isize - self.top) else {
                continue;
            };
            let taps = first..first + GROUP + 2 * reach;
            let (Some(left), Some(right)) = (left.get(taps.clone()), right.get(taps)) else {
                continue;
            };
            let (mut offset, mut own) = ((start - nearest) as f32 + reach as f32, *sums);
            for (left, right) in left.windows(GROUP).zip(right.windows(GROUP)) {
                for k in 0..GROUP {
                    let closeness = 1.0 - (offset + drifts[k]).abs();
                    let weight = if closeness > 0.0 { closeness } else { 0.0 };
                    own[k] += weight * (shares[0] * left[k] + shares[1] * right[k]);
                }
                offset -= 1.0;
            }
            *sums = own;
        }
    }

    /// Positions are vectors, and each voxel reads its own four pixels.
    #[inline(always)]
    fn add(&self, [x, y]: [f64; 2], heights: &[f64], run: &mut [Group]) {
        let View { origin, across, down, depth } = self.view;
        for (sums, z) in run.iter_mut().zip(heights) {
            let along = |row: [f64; 3], base: f64| {
                let (first, step) =
                    ((base + row[0] * x + row[1] * y + row[2] * z) as f32, row[2] as f32);
                STEPS.map(|k| first + k * step)
            };
            let (m, a, b) =
                (along(depth, 1.0).map(f32::recip), along(across, 0.0), along(down, 0.0));
            let places =
                [(a, origin[0] as f32), (b, origin[1] as f32)].map(|(seen, origin)| -> Group {
                    std::array::from_fn(|k| origin + m[k] * seen[k])
                });
            let whole = places.map(|places| places.map(f32::floor));
            let mut corners = [[0.0; GROUP]; 4];
            for k in 0..GROUP {
                // A voxel that overhangs the volume may be anywhere.
                let [column, row] = [whole[0][k], whole[1][k]].map(|place| place as i32 as isize);
                let row = (row - self.top) as usize;
                if let Some((left, right)) = self.pair(column).filter(|_| row < self.pitch - 1) {
                    [corners[0][k], corners[1][k], corners[2][k], corners[3][k]] =
                        [left[row], right[row], left[row + 1], right[row + 1]];
                }
            }
            for k in 0..GROUP {
                let [across, down] = [places[0][k] - whole[0][k], places[1][k] - whole[1][k]];
                let upper = corners[0][k] + across * (corners[1][k] - corners[0][k]);
                let lower = corners[2][k] + across * (corners[3][k] - corners[2][k]);
                sums[k] += m[k] * m[k] * (upper + down * (lower - upper));
            }
        }
    }
}

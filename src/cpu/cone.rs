//! Backprojection along any views.

mod merge;
mod shares;

use std::array::from_fn;
use std::ops::Range;

use backray_math::{Acquisition, Kind, Seen, View};
use rayon::prelude::*;

use self::shares::{Blurs, GROUP, Group, Shares, Whole, Windowed};
use super::vectorised;
use crate::frames::pieces;
use crate::kernels::cone::Part;
use crate::{Monitor, Result};

/// Pixels whose sums are gathered from the slab at a time: one cache line of each slice.
const STRETCH: usize = 16;
/// With up to this many rows to a slice, the voxels of a group lie within four rows of successive ones.
const MOST_RISE: f64 = 1.9;
/// Zeros before and after each column, so that a group which touches the frame needs no test.
pub(crate) const BORDER: usize = 3 * GROUP;

const STEPS: Group = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// One frame with rows innermost, between borders of zeros.
struct Frame {
    view: View,
    /// Its number among the views.
    index: usize,
    /// In a helix, each column of values is followed by one of their rows' integrals.
    values: Vec<f32>,
    pitch: usize,
    /// The first column, and the row that each starts at.
    left: isize,
    top: isize,
}

/// An acquisition, with what every block needs of it.
pub(crate) struct Backprojector {
    acquisition: Acquisition,
    seen: Seen,
    /// The columns of each row that any slice keeps.
    field: Vec<Range<usize>>,
    /// Whether a group of voxels can share its rows.
    shares_rows: bool,
}

impl Backprojector {
    pub(crate) fn new(acquisition: &Acquisition) -> Self {
        let hull = acquisition.hull(0..acquisition.slices() as isize);
        let is_gentle =
            |view: &View| (0.0..MOST_RISE * view.nearest(&hull)).contains(&view.down[2]);
        Self {
            acquisition: acquisition.clone(),
            seen: acquisition.seen(),
            field: acquisition.ever_in_field(),
            shares_rows: acquisition.kind() != Kind::General
                && acquisition.summed().iter().all(is_gentle),
        }
    }

    /// Adds filtered projections, (views, `held` rows, columns), to slices. The arrays may be larger
    /// than the `part`.
    pub(crate) fn add(
        &self,
        projections: &[f32],
        held: usize,
        part: Part,
        sums: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (Part { views, rows, slices, is_last, .. }, acquisition) = (part, &self.acquisition);
        let (volume, merging) = (acquisition.volume(), acquisition.merging());
        let repeated = merging.map_or(1, |merging| merging.repeated_rows);
        let (columns, pitch, [x, y]) =
            (acquisition.detector().columns, rows.len() + 2 * BORDER, volume.roi.clone());
        let windows = acquisition.windows();
        let parts = 1 + usize::from(windows.is_some());
        let columns = parts * columns;
        let frame = |(index, frame): (usize, &[f32])| {
            let mut values = vec![0.0; (columns + 2 * parts) * pitch];
            for (row, line) in frame.chunks(columns).take(rows.len()).enumerate() {
                values[parts * pitch + BORDER + row..]
                    .iter_mut()
                    .step_by(pitch)
                    .zip(line)
                    .for_each(|(out, value)| *out = *value);
            }
            // The first and the last row stand for some more.
            for column in values.chunks_mut(pitch) {
                let [first, last] = [column[BORDER], column[BORDER + rows.len() - 1]];
                column[BORDER - repeated..BORDER].fill(first);
                column[BORDER + rows.len()..][..repeated].fill(last);
            }
            Frame {
                view: acquisition.matrices()[index],
                index,
                values,
                pitch,
                left: -1,
                top: rows.start as isize - BORDER as isize,
            }
        };
        let frames: Vec<_> =
            views.into_par_iter().zip(projections.par_chunks(held * columns)).map(frame).collect();

        let mut lines: Vec<Vec<&mut [f32]>> = y.clone().map(|_| Vec::new()).collect();
        for slice in sums.chunks_mut(volume.slice_len()).take(slices.len()) {
            lines.iter_mut().zip(slice.chunks_mut(x.len())).for_each(|(all, line)| all.push(line));
        }
        let band = merging.map_or(1, |merging| merging.tile[1]);
        lines.par_chunks_mut(band).enumerate().try_for_each(|(index, lines)| {
            monitor.check()?;
            let row = index * band;
            match merging {
                Some(merging) => self.add_merged(merging, &frames, lines, row, slices.clone()),
                None => self.add_line(
                    &frames,
                    &mut lines[0],
                    row,
                    self.field[row].clone(),
                    slices.start,
                ),
            }
            Ok::<_, crate::Error>(())
        })?;
        if is_last && volume.is_masked {
            sums.par_chunks_mut(volume.slice_len()).zip(slices).for_each(|(sums, slice)| {
                for (line, kept) in sums.chunks_mut(x.len()).zip(self.seen.columns(slice)) {
                    line[..kept.start].fill(0.0);
                    line[kept.end..].fill(0.0);
                }
            });
        }
        Ok(())
    }

    /// Adds every frame to some columns of one row, in each slice from `start` on.
    fn add_line(
        &self,
        frames: &[Frame],
        lines: &mut [&mut [f32]],
        row: usize,
        columns: Range<usize>,
        start: usize,
    ) {
        let ([x, y], pivot) = (&self.acquisition.volume().roi, self.acquisition.pivot());
        let (first, skipped) = (start / GROUP * GROUP, start % GROUP);
        let groups = (skipped + lines.len()).div_ceil(GROUP);
        let heights =
            Vec::from_iter((0..groups).map(|group| (first + group * GROUP) as f64 - pivot[2]));
        let mut runs = vec![[0.0; GROUP]; STRETCH * groups];
        let mut blurs = Vec::new();
        for stretch in pieces(columns, STRETCH) {
            let voxel = |pixel: usize, slice: usize| pixel * groups * GROUP + skipped + slice;
            for (slice, line) in lines.iter().enumerate() {
                for (pixel, sum) in line[stretch.clone()].iter().enumerate() {
                    runs.as_flattened_mut()[voxel(pixel, slice)] = *sum;
                }
            }
            if let Some(windows) = self.acquisition.windows() {
                blurs.clear();
                blurs.extend(stretch.clone().flat_map(|column| {
                    (0..groups).map(move |group| {
                        Blurs::new(
                            windows,
                            [x.start + column, y.start + row, first + group * GROUP],
                        )
                    })
                }));
            }
            let pixel =
                [(x.start + stretch.start) as f64 - pivot[0], (y.start + row) as f64 - pivot[1]];
            self.add_stretch(frames, pixel, &heights, &mut runs[..stretch.len() * groups], &blurs);
            for (slice, line) in lines.iter_mut().enumerate() {
                for (pixel, sum) in line[stretch.clone()].iter_mut().enumerate() {
                    *sum = runs.as_flattened()[voxel(pixel, slice)];
                }
            }
        }
    }

    /// Adds every frame to the runs of some pixels, from this one on.
    fn add_stretch(
        &self,
        frames: &[Frame],
        [x, y]: [f64; 2],
        heights: &[f64],
        runs: &mut [Group],
        blurs: &[Blurs],
    ) {
        vectorised(
            #[inline(always)]
            || {
                for frame in frames {
                    for (index, run) in runs.chunks_mut(heights.len()).enumerate() {
                        let pixel = [x + index as f64, y];
                        if let Some(windows) = self.acquisition.windows() {
                            let shares =
                                Windowed::new(windows, frame.index, &blurs[index * run.len()..]);
                            self.add_view(frame, pixel, heights, run, shares);
                        } else {
                            self.add_view(frame, pixel, heights, run, Whole);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add_view<const PARTS: usize>(
        &self,
        frame: &Frame,
        pixel: [f64; 2],
        heights: &[f64],
        run: &mut [Group],
        shares: impl Shares<PARTS>,
    ) {
        if self.shares_rows {
            frame.add_upright(pixel, heights, run, shares)
        } else {
            frame.add(pixel, heights, run, shares)
        }
    }
}

impl Frame {
    /// For each part of a sample, the two columns around a position, if either is on the detector.
    #[inline(always)]
    fn pairs<const PARTS: usize>(&self, left: isize) -> Option<[[&[f32]; 2]; PARTS]> {
        let start = usize::try_from(left - self.left).ok()? * PARTS * self.pitch;
        let columns = self.values.get(start..start + 2 * PARTS * self.pitch)?;
        Some(from_fn(|part| {
            [part, PARTS + part].map(|column| &columns[column * self.pitch..][..self.pitch])
        }))
    }

    /// A run has one column and one magnification, so each group is a few whole vectors of rows.
    #[inline(always)]
    fn add_upright<const PARTS: usize>(
        &self,
        [x, y]: [f64; 2],
        heights: &[f64],
        run: &mut [Group],
        shares: impl Shares<PARTS>,
    ) {
        let View { origin, across, down, depth } = self.view;
        let m = 1.0 / (1.0 + depth[0] * x + depth[1] * y);
        let column = origin[0] + m * (across[0] * x + across[1] * y);
        let Some(pairs) = self.pairs::<PARTS>(column.floor() as isize) else { return };
        let ray = shares.ray(column as f32);
        let way = column - column.floor();
        let across = [1.0 - way, way].map(|share| (m * m * share) as f32);
        let middle = (GROUP - 1) as f64 / 2.0;
        let (level, rise) = (origin[1] + m * (down[0] * x + down[1] * y), m * down[2]);
        let drifts = STEPS.map(|step| (step - middle as f32) * (rise - 1.0) as f32);
        let reach = (0.5 + middle * (rise - 1.0).abs()).ceil() as usize;
        for (group, (sums, height)) in run.iter_mut().zip(heights).enumerate() {
            let start = level + rise * (height + middle) - middle;
            let nearest = (start + 0.5).floor();
            let Ok(first) = usize::try_from(nearest as isize - reach as isize - self.top) else {
                continue;
            };
            if first + GROUP + 2 * reach > self.pitch {
                continue;
            }
            let Some(weights) = shares.weights(group, [ray; GROUP]) else { continue };
            let (mut offset, mut seen) =
                ((start - nearest) as f32 + reach as f32, [[0.0; GROUP]; PARTS]);
            for row in first..=first + 2 * reach {
                for (seen, [left, right]) in seen.iter_mut().zip(pairs) {
                    let [left, right] = [&left[row..row + GROUP], &right[row..row + GROUP]];
                    for k in 0..GROUP {
                        let closeness = 1.0 - (offset + drifts[k]).abs();
                        let weight = if closeness > 0.0 { closeness } else { 0.0 };
                        seen[k] += weight * (across[0] * left[k] + across[1] * right[k]);
                    }
                }
                offset -= 1.0;
            }
            for (seen, weights) in seen.iter().zip(weights) {
                *sums = from_fn(|k| sums[k] + weights[k] * seen[k]);
            }
        }
    }

    /// Positions are vectors, and each voxel reads its own four pixels.
    #[inline(always)]
    fn add<const PARTS: usize>(
        &self,
        [x, y]: [f64; 2],
        heights: &[f64],
        run: &mut [Group],
        shares: impl Shares<PARTS>,
    ) {
        let View { origin, across, down, depth } = self.view;
        for (group, (sums, z)) in run.iter_mut().zip(heights).enumerate() {
            let along = |row: [f64; 3], base: f64| {
                let (first, step) =
                    ((base + row[0] * x + row[1] * y + row[2] * z) as f32, row[2] as f32);
                STEPS.map(|k| first + k * step)
            };
            let (m, a, b) =
                (along(depth, 1.0).map(f32::recip), along(across, 0.0), along(down, 0.0));
            let places = [(a, origin[0] as f32), (b, origin[1] as f32)]
                .map(|(seen, origin)| -> Group { from_fn(|k| origin + m[k] * seen[k]) });
            let Some(weights) = shares.weights(group, shares.rays(places[0])) else { continue };
            let whole = places.map(|places| places.map(f32::floor));
            let mut corners = [[[0.0; GROUP]; 4]; PARTS];
            for k in 0..GROUP {
                // A voxel that overhangs the volume may be anywhere.
                let [column, row] = [whole[0][k], whole[1][k]].map(|place| place as i32 as isize);
                let row = (row - self.top) as usize;
                if let Some(pairs) = self.pairs::<PARTS>(column).filter(|_| row < self.pitch - 1) {
                    for (corners, [left, right]) in corners.iter_mut().zip(pairs) {
                        [corners[0][k], corners[1][k], corners[2][k], corners[3][k]] =
                            [left[row], right[row], left[row + 1], right[row + 1]];
                    }
                }
            }
            for (corners, weights) in corners.iter().zip(weights) {
                for k in 0..GROUP {
                    let [across, down] = [places[0][k] - whole[0][k], places[1][k] - whole[1][k]];
                    let upper = corners[0][k] + across * (corners[1][k] - corners[0][k]);
                    let lower = corners[2][k] + across * (corners[3][k] - corners[2][k]);
                    sums[k] += weights[k] * m[k] * m[k] * (upper + down * (lower - upper));
                }
            }
        }
    }
}

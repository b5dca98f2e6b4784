//! Hierarchical backprojection: each tile sums patches of merged views in the place of the frames.

use std::array::from_fn;
use std::ops::Range;

use backray_math::merging::{Merging, RUN, SHARPNESS};
use backray_math::vector::{Vector, plus};

use super::{BORDER, Backprojector, Frame};
use crate::cpu::vectorised;
use crate::frames::pieces;

/// The rows that a run reads, and one more to fill a vector.
const READ: usize = RUN + 4;

impl Backprojector {
    /// Adds the frames to the tiles that start at `row`. `lines` has each of their rows in each slice.
    pub(super) fn add_merged(
        &self,
        merging: &Merging,
        frames: &[Frame],
        lines: &mut [Vec<&mut [f32]>],
        row: usize,
        slices: Range<usize>,
    ) {
        let ([side, _, tall], field) = (merging.tile, &self.field[row..row + lines.len()]);
        for columns in pieces(0..self.acquisition.volume().slice_shape()[1], side) {
            let kept =
                |line: &Range<usize>| line.start.max(columns.start)..line.end.min(columns.end);
            if field.iter().all(|line| kept(line).is_empty()) {
                continue;
            }
            for layer in pieces(slices.start / tall * tall..slices.end, tall) {
                let middle = merging.middle(&self.acquisition, [columns.start, row, layer.start]);
                let corner = plus(middle, -0.5, merging.tile.map(|len| (len - 1) as f64));
                let wanted = layer.start.max(slices.start)..layer.end;
                let corners = [[0, 0, wanted.start], [side - 1, side - 1, wanted.end - 1]].map(
                    |[x, y, z]| plus(corner, 1.0, [x, y, z - layer.start].map(|at| at as f64)),
                );
                let patches = frames.chunks(merging.group);
                let patches =
                    Vec::from_iter(patches.map(|group| patch(merging, group, middle, corners)));
                for (index, (line, field)) in lines.iter_mut().zip(field).enumerate() {
                    let line = &mut line[wanted.start - slices.start..wanted.end - slices.start];
                    self.add_line(&patches, line, row + index, kept(field), wanted.start);
                }
            }
        }
    }
}

/// One group of frames, added up for the voxels between two corners of the tile about `middle`.
fn patch(merging: &Merging, frames: &[Frame], middle: Vector, corners: [Vector; 2]) -> Frame {
    let group = frames[0].index / merging.group;
    let (view, [columns, rows]) = (merging.views[group], merging.window(group, corners));
    let top = rows.start - rows.start.rem_euclid(RUN as isize);
    let runs = rows.end.abs_diff(top).div_ceil(RUN);
    let pitch = runs * RUN + 2 * BORDER;
    let mut values = vec![0.0; columns.len() * pitch];
    vectorised(
        #[inline(always)]
        || {
            for (column, values) in columns.clone().zip(values.chunks_mut(pitch)) {
                for (run, out) in values[BORDER..].chunks_exact_mut(RUN).take(runs).enumerate() {
                    let row = (top + (run * RUN) as isize) as f64 + (RUN - 1) as f64 / 2.0;
                    let point = merging.point(group, middle, [column as f64, row]);
                    let distance = view.sees(point)[2].recip();
                    let mut sums = [0.0; RUN];
                    for frame in frames {
                        frame.add_run(point, distance, merging.is_fine, &mut sums);
                    }
                    out.copy_from_slice(&sums);
                }
            }
        },
    );
    Frame { view, index: group, values, pitch, left: columns.start, top: top - BORDER as isize }
}

impl Frame {
    /// Adds the rows around where it sees a point, which is at `distance` in the mean view.
    #[inline(always)]
    fn add_run(&self, point: Vector, distance: f64, is_fine: bool, sums: &mut [f32; RUN]) {
        let [column, row, m] = self.view.sees(point);
        let row = row - (RUN - 1) as f64 / 2.0;
        // Columns off the detector are zero, so the four nearest that are stored will do.
        let stored = column - self.left as f64;
        let left = ((stored - 1.0) as usize).min(self.values.len() / self.pitch - 4);
        let top = row.floor() - 1.0;
        let first = (top as isize - self.top) as usize;
        if first > self.pitch - READ {
            return;
        }
        let places = [(stored - left as f64) as f32, (row - top) as f32];
        let sharpness = SHARPNESS as f32;
        let weights: [f32; 8] = from_fn(|k| {
            let d = (places[k / 4] - (k % 4) as f32).abs();
            let near = ((sharpness + 2.0) * d - (sharpness + 3.0)) * d * d + 1.0;
            let far = if d < 2.0 { sharpness * (d - 1.0) * (d - 2.0) * (d - 2.0) } else { 0.0 };
            let [near, far] = if is_fine && k < 4 { [1.0 - d, 0.0] } else { [near, far] };
            if d < 1.0 { near } else { far }
        });
        let (gain, mut line) = ((m * distance).powi(2) as f32, [0.0; READ]);
        for (tap, weight) in weights[..4].iter().enumerate() {
            let values = &self.values[(left + tap) * self.pitch + first..][..READ];
            line = from_fn(|k| line[k] + gain * weight * values[k]);
        }
        for (tap, weight) in weights[4..].iter().enumerate() {
            *sums = from_fn(|k| sums[k] + weight * line[k + tap]);
        }
    }
}

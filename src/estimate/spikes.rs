//! Guesses which slices hold the extreme voxels.
//!
//! A faulty pixel near the axis adds to the same few voxels in every view, so its ring is a spike
//! that may be a hundred times the sample's value. The mean of a few frames shows it.

use std::ops::Range;

use crate::Result;
use crate::frames::{Frames, pieces};
use crate::threads::each;

const FRAMES: usize = 16;
/// A ring's height falls with the root of its radius, so wider ones than this are left out.
const RADIUS: f64 = 64.0;
/// How many rows are named for each sign.
const SUSPECTS: usize = 4;

/// Those of some rows of attenuation whose rings about the column `center` are the lowest and the
/// highest, in ascending order.
pub(crate) fn spiked_rows(
    frames: &dyn Frames,
    rows: Range<usize>,
    center: f64,
    memory: usize,
) -> Result<Vec<usize>> {
    let [angles, _, width] = frames.shape();
    let columns = ((center - RADIUS) as usize).max(1)..((center + RADIUS) as usize).min(width - 1);
    let extremes = |band: &Range<usize>| {
        let mut sums = vec![0.0; band.len() * columns.len()];
        for frame in (0..angles).step_by(angles.div_ceil(FRAMES)) {
            let values = frames.read_f32(frame..frame + 1, band.clone())?;
            for (sums, row) in sums.chunks_mut(columns.len()).zip(values.chunks(width)) {
                for (sum, at) in sums.iter_mut().zip(columns.clone()) {
                    *sum += 2.0 * row[at] - row[at - 1] - row[at + 1];
                }
            }
        }
        let of_row = |sums: &[f32]| {
            let falloff = |at: usize| (0.5 + (at as f64 - center).abs()).sqrt() as f32;
            let rings = sums.iter().zip(columns.clone()).map(|(sum, at)| sum / falloff(at));
            rings.fold([0f32; 2], |[low, high], ring| [low.min(ring), high.max(ring)])
        };
        Ok(Vec::from_iter(band.clone().zip(sums.chunks(columns.len()).map(of_row))))
    };
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let bands = Vec::from_iter(pieces(rows, frames.rows_per_read()));
    let mut all =
        each(&bands, memory / (2 * frames.decoding_bytes() + (4 << 20)), extremes)?.concat();
    all.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    let mut found = Vec::from_iter(all.iter().take(SUSPECTS).map(|(row, _)| *row));
    all.sort_by(|a, b| b.1[1].total_cmp(&a.1[1]));
    found.extend(all.iter().take(SUSPECTS).map(|(row, _)| *row));
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

//! The attenuation of scans that lie side by side, as one scan's frames.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::cpu::vectorised;
use crate::frames::{Frames, Sample, Shared, pieces};
use crate::steps::rebin::cubic;

/// Each frame's level is matched on this many rows.
const LEVELLED_ROWS: usize = 8;
/// About this many values are joined at a time, so that they stay in the cache.
const CACHED_VALUES: usize = 1 << 16;

/// One scan's frames among the others'.
struct Piece {
    frames: Shared<'static>,
    /// The column and the row of the whole at which it starts.
    offset: [f64; 2],
    /// The columns of the whole that it covers, and its share of each.
    columns: Range<usize>,
    shares: Vec<f32>,
    /// What is added to each frame.
    levels: Vec<f32>,
}

pub(super) struct Mosaic {
    /// From left to right.
    pieces: Vec<Piece>,
    shape: [usize; 3],
}

impl Piece {
    /// Gives `take` each of these rows of the whole, on the columns that it covers.
    #[inline(always)]
    fn read(
        &self,
        frame: usize,
        rows: Range<usize>,
        mut take: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        let [_, height, width] = self.frames.shape();
        let taps = |place: f64| {
            let weights = cubic((place - place.floor()) as f32).into_iter();
            Vec::from_iter(
                (place.floor() as isize - 1..).zip(weights).filter(|(_, weight)| *weight != 0.0),
            )
        };
        let (across, down) =
            (taps(self.columns.start as f64 - self.offset[0]), taps(-self.offset[1]));
        let stored = |row: usize, tap: isize| row.saturating_add_signed(tap).min(height - 1);
        let held = stored(rows.start, down[0].0)..stored(rows.end - 1, down[down.len() - 1].0) + 1;
        let mut values = vec![0.0; held.len() * width];
        self.frames.read(frame..frame + 1, held.clone(), bytemuck::cast_slice_mut(&mut values))?;
        let line =
            |row: usize, tap: isize| &values[(stored(row, tap) - held.start) * width..][..width];
        // The first has its edges extended for the taps.
        let (mut level, mut moved) = (vec![0.0; width + 4], vec![0.0; self.columns.len()]);
        for (index, row) in rows.enumerate() {
            if let ([(0, _)], &[(tap, _)]) = (&across[..], &down[..]) {
                take(index, line(row, tap));
                continue;
            }
            level.fill(0.0);
            for &(tap, weight) in &down {
                add(&mut level[1..], weight, line(row, tap));
            }
            let [first, last] = [level[1], level[width]];
            level[0] = first;
            level[width + 1..].fill(last);
            moved.fill(0.0);
            for &(tap, weight) in &across {
                add(&mut moved, weight, &level[(tap + 1) as usize..]);
            }
            take(index, &moved);
        }
        Ok(())
    }

    /// The sum of one row over some columns of the whole.
    fn sum(&self, frame: usize, row: usize, columns: &Range<usize>) -> Result<f32> {
        let (mut sum, first) = (0.0, columns.start - self.columns.start);
        self.read(frame, row..row + 1, |_, line| {
            sum = line[first..][..columns.len()].iter().sum()
        })?;
        Ok(sum)
    }
}

#[inline(always)]
fn add(sums: &mut [f32], weight: f32, line: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(line) {
        *sum += weight * value;
    }
}

impl Mosaic {
    /// From frames at the same angles, each with its offset, from left to right. The first starts
    /// at the first pixel. `None` if they leave a gap.
    pub(super) fn new(tiles: Vec<(Shared<'static>, [f64; 2])>) -> Option<Self> {
        let [count, rows, _] = tiles[0].0.shape();
        let piece = |(frames, offset): (Shared<'static>, [f64; 2])| {
            let columns =
                offset[0].ceil() as usize..(offset[0] + frames.shape()[2] as f64) as usize;
            Piece { frames, offset, columns, shares: Vec::new(), levels: vec![0.0; count] }
        };
        let mut pieces = Vec::from_iter(tiles.into_iter().map(piece));
        let width = pieces.iter().map(|piece| piece.columns.end).max()?;
        // Each fades towards its own edges.
        let claim = |columns: &Range<usize>, column: usize| match columns.contains(&column) {
            true => ((column + 1 - columns.start).min(columns.end - column) as f32).powi(2),
            false => 0.0,
        };
        let claims =
            Vec::from_iter((0..width).map(|column| {
                pieces.iter().map(|piece| claim(&piece.columns, column)).sum::<f32>()
            }));
        for Piece { columns, shares, .. } in &mut pieces {
            *shares =
                columns.clone().map(|column| claim(columns, column) / claims[column]).collect();
        }
        (!claims.contains(&0.0)).then_some(Self { pieces, shape: [count, rows, width] })
    }

    /// Matches the levels of each frame's pieces where they overlap, since a step between them
    /// would draw a ring. The beam may have changed since any one's flats.
    pub(super) fn level(&mut self) -> Result<()> {
        let [count, height, _] = self.shape;
        let steps = |frame: usize| {
            let mut levels = vec![0.0];
            for [left, right] in self.pieces.array_windows() {
                let overlap = right.columns.start
                    ..left.columns.end.clamp(right.columns.start, right.columns.end);
                let mut sum = 0.0;
                for row in (0..LEVELLED_ROWS).map(|k| (2 * k + 1) * height / (2 * LEVELLED_ROWS)) {
                    sum += left.sum(frame, row, &overlap)? - right.sum(frame, row, &overlap)?;
                }
                levels.push(
                    levels[levels.len() - 1] + sum / (LEVELLED_ROWS * overlap.len()).max(1) as f32,
                );
            }
            Ok(levels)
        };
        let each = (0..count).into_par_iter().map(steps).collect::<Result<Vec<Vec<f32>>>>()?;
        for (frame, levels) in each.iter().enumerate() {
            let mean = levels.iter().sum::<f32>() / levels.len() as f32;
            self.pieces
                .iter_mut()
                .zip(levels)
                .for_each(|(piece, level)| piece.levels[frame] = level - mean);
        }
        Ok(())
    }
}

impl Frames for Mosaic {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let width = self.shape[2];
        let (mut sums, band) = (Vec::new(), (CACHED_VALUES / width).max(1));
        for (frame, out) in frames.zip(out.chunks_mut(4 * rows.len() * width)) {
            for (rows, out) in pieces(rows.clone(), band).zip(out.chunks_mut(4 * band * width)) {
                sums.clear();
                sums.resize(rows.len() * width, 0.0);
                for piece in &self.pieces {
                    let level = piece.levels[frame];
                    vectorised(
                        #[inline(always)]
                        || {
                            piece.read(
                                frame,
                                rows.clone(),
                                #[inline(always)]
                                |row, line| {
                                    let sums = &mut sums[row * width..][piece.columns.clone()];
                                    for ((sum, value), share) in
                                        sums.iter_mut().zip(line).zip(&piece.shares)
                                    {
                                        *sum += (value + level) * share;
                                    }
                                },
                            )
                        },
                    )?;
                }
                out.copy_from_slice(bytemuck::cast_slice::<f32, _>(&sums));
            }
        }
        Ok(())
    }
}

//! Projections made small and smooth enough to compare many times over.

use backray_math::redundancy::arc;
use backray_math::{Angles, Beam};
use rayon::prelude::*;

use crate::frames::{Frames, pieces};
use crate::steps::rebin::Image;
use crate::{Monitor, Result};

pub(super) struct Reduced {
    pub(super) frames: Vec<Vec<f32>>,
    /// Each frame's place along the scan's arc, ascending. A mean of all frames has none.
    pub(super) places: Vec<f64>,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The detector's pixels in one of its own, along each axis.
    pub(super) factor: usize,
    pub(super) center_row: f64,
}

impl Reduced {
    /// The mean over a full turn, which is its own mirror image in any beam.
    pub(super) fn mean(
        frames: &dyn Frames,
        angles: &Angles,
        beam: &Beam,
        [width, memory]: [usize; 2],
        monitor: &Monitor,
    ) -> Result<Self> {
        let (turn, mut reduced) =
            (angles.over_full_turn(), Self::outline(frames.shape(), beam, width));
        let mut mean = vec![0.0; reduced.rows * reduced.columns];
        // A few at a time, added in order, so that the sum is the same on any machine.
        for indices in Vec::from_iter(0..angles.len()).chunks(8) {
            monitor.check()?;
            let read = indices.par_iter().map(|&index| reduced.read(frames, index, beam, memory));
            for (frame, &index) in read.collect::<Result<Vec<_>>>()?.iter().zip(indices) {
                mean.iter_mut()
                    .zip(frame)
                    .for_each(|(sum, value)| *sum += turn.weights()[index] as f32 * value);
            }
        }
        reduced.frames.push(mean);
        Ok(reduced)
    }

    /// One line of every frame, at most `width` wide.
    pub(super) fn sinogram(sinogram: &[f32], angles: &Angles, width: usize) -> Self {
        let stored = sinogram.len() / angles.len();
        let (factor, (places, indices)): (_, (_, Vec<_>)) =
            (stored.div_ceil(width), path(angles).into_iter().unzip());
        let line = |&index: &usize| {
            let bins = sinogram[index * stored..][..stored].chunks_exact(factor);
            smoothed(
                bins.map(|bin| bin.iter().sum::<f32>() / factor as f32).collect(),
                stored / factor,
            )
        };
        Self {
            frames: indices.par_iter().map(line).collect(),
            places,
            rows: 1,
            columns: stored / factor,
            factor,
            center_row: 0.0,
        }
    }

    /// The bytes of as many frames as are held at once for a mean.
    pub(super) fn bytes(shape: [usize; 3], width: usize) -> usize {
        let Self { rows, columns, .. } = Self::outline(shape, &Beam::parallel(), width);
        24 * 4 * rows * columns
    }

    fn outline([_, rows, columns]: [usize; 3], beam: &Beam, width: usize) -> Self {
        // A low detector keeps some rows.
        let factor = columns.max(rows).div_ceil(width).min((rows / 32).max(1));
        let mut outline = Self {
            frames: Vec::new(),
            places: Vec::new(),
            rows: rows / factor,
            columns: (columns / factor).max(1),
            factor,
            center_row: 0.0,
        };
        outline.center_row = outline.own(beam.center_row(rows));
        outline
    }

    fn read(
        &self,
        frames: &dyn Frames,
        index: usize,
        beam: &Beam,
        memory: usize,
    ) -> Result<Vec<f32>> {
        let &Self { rows, columns, factor, .. } = self;
        let mut binned = vec![0.0; rows * columns];
        let band = memory / (32 * frames.shape()[2] * rayon::current_num_threads());
        for band in pieces(0..rows * factor, band.max(1)) {
            let stored = frames.read_f32(index..index + 1, band.clone())?;
            for (row, line) in band.zip(stored.chunks(frames.shape()[2])) {
                for (sum, bin) in
                    binned[row / factor * columns..][..columns].iter_mut().zip(line.chunks(factor))
                {
                    *sum += bin.iter().sum::<f32>() / (factor * factor) as f32;
                }
            }
        }
        let (image, [right, below]) = (
            Image { values: &binned, rows, columns },
            beam.shift(index).map(|shift| shift / factor as f64),
        );
        let placed = (0..rows * columns)
            .map(|at| image.at((at % columns) as f64 + right, (at / columns) as f64 + below));
        Ok(smoothed(placed.collect(), columns))
    }

    pub(super) fn image(&self, index: usize) -> Image<'_> {
        Image { values: &self.frames[index], rows: self.rows, columns: self.columns }
    }

    /// A position on the detector, in its own pixels.
    pub(super) fn own(&self, place: f64) -> f64 {
        (place + 0.5) / self.factor as f64 - 0.5
    }

    pub(super) fn on_detector(&self, place: f64) -> f64 {
        (place + 0.5) * self.factor as f64 - 0.5
    }
}

/// Each projection's place along the arc with its number, in order.
fn path(angles: &Angles) -> Vec<(f64, usize)> {
    let mut path: Vec<_> = arc(angles.radians()).0.into_iter().zip(0..).collect();
    path.sort_by(|a, b| a.0.total_cmp(&b.0));
    path
}

/// Reading between pixels smooths noise too, and would else make half pixels look like a match.
fn smoothed(mut values: Vec<f32>, columns: usize) -> Vec<f32> {
    let rows = values.len() / columns;
    for (stride, len) in [(1, columns), (columns, rows)].repeat(2) {
        let blur = |at: usize| {
            let place = at / stride % len;
            let [before, after] =
                [at - stride * usize::from(place > 0), at + stride * usize::from(place + 1 < len)];
            0.5 * values[at] + 0.25 * (values[before] + values[after])
        };
        values = (0..values.len()).map(blur).collect();
    }
    values
}

//! Other frames seen another way: reordered, thinned or binned.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::Result;
use crate::frames::{Frames, Sample, pieces};

pub(crate) type Shared = Arc<dyn Frames>;

struct Permuted {
    inner: Shared,
    order: [usize; 3],
}

/// Axis `k` of the result is axis `order[k]` of `inner`.
pub(super) fn permuted(inner: Shared, order: [usize; 3]) -> Shared {
    if order == [0, 1, 2] { inner } else { Arc::new(Permuted { inner, order }) }
}

impl Frames for Permuted {
    fn shape(&self) -> [usize; 3] {
        self.order.map(|axis| self.inner.shape()[axis])
    }

    fn sample(&self) -> Sample {
        self.inner.sample()
    }

    fn granule(&self) -> [usize; 2] {
        let [frames, rows] = self.inner.granule();
        [0, 1].map(|axis| [frames, rows, self.inner.shape()[2]][self.order[axis]])
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (size, width) = (self.sample().bytes(), self.inner.shape()[2]);
        let wanted = [frames, rows, 0..self.shape()[2]];
        let mut ranges = wanted.clone();
        (0..3).for_each(|axis| ranges[self.order[axis]] = wanted[axis].clone());
        let frame = ranges[1].len() * width;
        let mut stored = vec![0; ranges[0].len() * frame * size];
        let step = self.inner.frames_per_read(ranges[1].len());
        let parts: Vec<_> =
            pieces(ranges[0].clone(), step).zip(stored.chunks_mut(step * frame * size)).collect();
        parts
            .into_par_iter()
            .try_for_each(|(frames, part)| self.inner.read(frames, ranges[1].clone(), part))?;

        let strides = self.order.map(|axis| [frame, width, 1][axis] * size);
        for (index, line) in out.chunks_mut(wanted[2].len() * size).enumerate() {
            let (frame, row) = (index / wanted[1].len(), index % wanted[1].len());
            let from = &stored[frame * strides[0] + row * strides[1] + ranges[2].start * size..];
            if self.order[2] == 2 {
                line.copy_from_slice(&from[..line.len()]);
            } else {
                line.chunks_mut(size)
                    .zip(from.chunks(strides[2]))
                    .for_each(|(to, from)| to.copy_from_slice(&from[..size]));
            }
        }
        Ok(())
    }
}

/// Some of another stack's frames.
pub(super) struct Selected {
    pub(super) inner: Shared,
    pub(super) frames: Vec<usize>,
}

impl Frames for Selected {
    fn shape(&self) -> [usize; 3] {
        let [_, rows, columns] = self.inner.shape();
        [self.frames.len(), rows, columns]
    }

    fn sample(&self) -> Sample {
        self.inner.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.inner.granule()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, mut out: &mut [u8]) -> Result<()> {
        let bytes = out.len() / frames.len();
        for run in self.frames[frames].chunk_by(|a, b| a + 1 == *b) {
            let part;
            (part, out) = out.split_at_mut(run.len() * bytes);
            self.inner.read(run[0]..run[0] + run.len(), rows.clone(), part)?;
        }
        Ok(())
    }
}

struct Binned {
    inner: Shared,
    factors: [usize; 2],
}

/// The means of blocks of `factors` rows and columns. What is left over at the ends is dropped.
pub(super) fn binned(inner: Shared, factors: [usize; 2]) -> Shared {
    if factors == [1, 1] { inner } else { Arc::new(Binned { inner, factors }) }
}

impl Frames for Binned {
    fn shape(&self) -> [usize; 3] {
        let [frames, rows, columns] = self.inner.shape();
        [frames, rows / self.factors[0], columns / self.factors[1]]
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn granule(&self) -> [usize; 2] {
        let [frames, rows] = self.inner.granule();
        [frames, rows.div_ceil(self.factors[0])]
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let ([down, across], width, columns) =
            (self.factors, self.inner.shape()[2], self.shape()[2]);
        let (mut lines, mut sums) = (out.chunks_mut(4 * columns), vec![0.0; width]);
        for frames in pieces(frames, self.inner.frames_per_read(down * rows.len())) {
            let values = self.inner.read_f32(frames, down * rows.start..down * rows.end)?;
            for (band, line) in values.chunks(down * width).zip(&mut lines) {
                sums.fill(0.0);
                band.chunks(width).for_each(|row| {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value)
                });
                for (out, block) in line.as_chunks_mut().0.iter_mut().zip(sums.chunks(across)) {
                    *out = (block.iter().sum::<f32>() / (down * across) as f32).to_ne_bytes();
                }
            }
        }
        Ok(())
    }
}

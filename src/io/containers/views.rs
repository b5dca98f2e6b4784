//! Other frames seen another way: reordered, thinned, joined or cropped.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::Result;
use crate::frames::{Frames, Sample, Shared, pieces};
use crate::memory::zeros;

struct Permuted {
    inner: Shared<'static>,
    order: [usize; 3],
}

/// Axis `k` of the result is axis `order[k]` of `inner`.
pub(in crate::io) fn permuted(inner: Shared<'static>, order: [usize; 3]) -> Shared<'static> {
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
        let mut stored = zeros(ranges[0].len() * frame * size)?;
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
pub(crate) struct Selected {
    pub(crate) inner: Shared<'static>,
    pub(crate) frames: Vec<usize>,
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

/// Stacks of frames of one shape, one after another.
pub(in crate::io) struct Joined {
    /// Each with the number of its first frame.
    parts: Vec<(usize, Shared<'static>)>,
    shape: [usize; 3],
    sample: Sample,
    granule: [usize; 2],
}

impl Joined {
    /// There must be at least one.
    pub(in crate::io) fn new(stacks: Vec<Shared<'static>>) -> Self {
        let [_, rows, columns] = stacks[0].shape();
        let is_narrow = stacks.iter().all(|stack| stack.sample() == Sample::U16);
        let granule = stacks.iter().map(|stack| stack.granule()).max().unwrap_or([1, 1]);
        let (mut parts, mut count) = (Vec::new(), 0);
        for stack in stacks {
            let first = count;
            count += stack.shape()[0];
            parts.push((first, stack));
        }
        let sample = if is_narrow { Sample::U16 } else { Sample::F32 };
        Self { parts, shape: [count, rows, columns], sample, granule }
    }
}

impl Frames for Joined {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn granule(&self) -> [usize; 2] {
        self.granule
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let bytes = out.len() / frames.len();
        for (frame, out) in frames.zip(out.chunks_mut(bytes)) {
            let (first, part) =
                &self.parts[self.parts.partition_point(|(first, _)| *first <= frame) - 1];
            let frame = frame - first..frame - first + 1;
            if part.sample() == self.sample {
                part.read(frame, rows.clone(), out)?;
            } else {
                out.copy_from_slice(bytemuck::cast_slice(&part.read_f32(frame, rows.clone())?));
            }
        }
        Ok(())
    }
}

/// Some of another stack's columns.
pub(in crate::io) struct Cropped {
    pub(in crate::io) inner: Shared<'static>,
    pub(in crate::io) columns: Range<usize>,
}

impl Frames for Cropped {
    fn shape(&self) -> [usize; 3] {
        let [frames, rows, _] = self.inner.shape();
        [frames, rows, self.columns.len()]
    }

    fn sample(&self) -> Sample {
        self.inner.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.inner.granule()
    }

    fn decoding_bytes(&self) -> usize {
        self.inner.decoding_bytes()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (size, step) = (self.sample().bytes(), self.inner.frames_per_read(rows.len()));
        let (line, kept) = (self.inner.shape()[2] * size, self.columns.len() * size);
        for (frames, out) in pieces(frames, step).zip(out.chunks_mut(step * rows.len() * kept)) {
            let mut whole = zeros(frames.len() * rows.len() * line)?;
            self.inner.read(frames, rows.clone(), &mut whole)?;
            for (to, from) in out.chunks_mut(kept).zip(whole.chunks(line)) {
                to.copy_from_slice(&from[self.columns.start * size..][..kept]);
            }
        }
        Ok(())
    }
}

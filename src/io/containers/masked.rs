//! Frames without the pixels that never measure anything.

use std::ops::Range;
use std::sync::Arc;

use super::hdf5::Node;
use crate::Result;
use crate::frames::{Frames, Sample, Shared};
use crate::memory::zeros;

/// For each row, the runs of columns that are bad.
pub(in crate::io) type Runs = Vec<Vec<Range<usize>>>;

/// The runs of a row in which something holds.
pub(in crate::io) fn runs<T>(row: &[T], holds: impl Fn(&T) -> bool) -> Vec<Range<usize>> {
    let (mut runs, mut next) = (Vec::new(), 0);
    while let Some(start) = row[next..].iter().position(&holds).map(|skipped| next + skipped) {
        next = start + row[start..].iter().take_while(|value| holds(value)).count();
        runs.push(start..next);
    }
    runs
}

pub(in crate::io) struct Mask {
    pub(in crate::io) runs: Runs,
    /// The row that is read for each. One with no good pixel takes the nearest that has some.
    pub(in crate::io) sources: Vec<usize>,
}

impl Mask {
    /// `None` if no pixel is good.
    pub(in crate::io) fn new(runs: Runs, columns: usize) -> Option<Self> {
        let is_alive = |&row: &usize| runs[row].first() != Some(&(0..columns));
        let alive: Vec<_> = (0..runs.len()).filter(is_alive).collect();
        let nearest = |row: usize| {
            let next = alive.partition_point(|&other| other < row);
            alive[next.saturating_sub(1)..]
                .iter()
                .take(2)
                .copied()
                .min_by_key(|other| other.abs_diff(row))
        };
        Some(Self { sources: (0..runs.len()).map(nearest).collect::<Option<_>>()?, runs })
    }
}

pub(in crate::io) struct Masked {
    pub(in crate::io) inner: Shared<'static>,
    pub(in crate::io) mask: Arc<Mask>,
    /// Whether bad pixels become NaN. It is enough that the flats' do, which keeps counts as u16.
    pub(in crate::io) marks: bool,
}

impl Frames for Masked {
    fn shape(&self) -> [usize; 3] {
        self.inner.shape()
    }

    fn sample(&self) -> Sample {
        if self.marks { Sample::F32 } else { self.inner.sample() }
    }

    fn granule(&self) -> [usize; 2] {
        self.inner.granule()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (sources, stored) = (&self.mask.sources[rows.clone()], self.inner.sample());
        if !self.marks && sources.iter().copied().eq(rows) {
            return self.inner.read(frames, sources[0]..sources[0] + sources.len(), out);
        }
        let (span, columns) = (sources[0]..sources[sources.len() - 1] + 1, self.shape()[2]);
        let (size, mut values) = (columns * stored.bytes(), vec![0.0; columns]);
        let mut read = zeros(frames.len() * span.len() * size)?;
        self.inner.read(frames, span.clone(), &mut read)?;
        for (index, out) in out.chunks_mut(columns * self.sample().bytes()).enumerate() {
            let row = sources[index % sources.len()];
            let line =
                &read[(index / sources.len() * span.len() + row - span.start) * size..][..size];
            if self.marks {
                stored.to_f32(line, &mut values);
                self.mask.runs[row].iter().for_each(|run| values[run.clone()].fill(f32::NAN));
            }
            out.copy_from_slice(if self.marks { bytemuck::cast_slice(&values) } else { line });
        }
        Ok(())
    }
}

/// NeXus keeps the higher bits of a mask for remarks that do not make a pixel bad.
pub(in crate::io) fn is_bad(mark: f64) -> bool {
    mark as i64 & 0xffff != 0
}

/// Frames with a mask each, whose bad pixels become NaN.
pub(in crate::io) struct EachMasked {
    pub(in crate::io) inner: Shared<'static>,
    /// A dataset of the frames' shape.
    pub(in crate::io) masks: Node,
}

impl Frames for EachMasked {
    fn shape(&self) -> [usize; 3] {
        self.inner.shape()
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn granule(&self) -> [usize; 2] {
        self.inner.granule()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let mut values = self.inner.read_f32(frames.clone(), rows.clone())?;
        let starts = [frames.start, rows.start, 0].map(|at| at as u64);
        let counts = [frames.len(), rows.len(), self.shape()[2]].map(|len| len as u64);
        for (value, mark) in values.iter_mut().zip(self.masks.values(&starts, &counts)?) {
            *value = if is_bad(mark) { f32::NAN } else { *value };
        }
        out.copy_from_slice(bytemuck::cast_slice(&values));
        Ok(())
    }
}

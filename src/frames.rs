//! A stack of detector frames, wherever it is kept.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::memory::zeros;
use crate::{Error, Result};

/// What frames are delivered as. u16 stays u16 until it is on the GPU; other types become one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sample {
    U16,
    F32,
}

impl Sample {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U16 => 2,
            Self::F32 => 4,
        }
    }

    /// Converts native-endian samples, aligned or not.
    pub(crate) fn to_f32(self, bytes: &[u8], out: &mut [f32]) {
        match self {
            Self::U16 => {
                for (value, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *value = u16::from_ne_bytes(*bytes).into();
                }
            }
            Self::F32 => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        }
    }
}

/// Frames that are kept for as long as someone reads them.
pub(crate) type Shared<'a> = Arc<dyn Frames + 'a>;

/// An array of (frames, rows, columns) that many threads read at once.
pub(crate) trait Frames: Send + Sync {
    fn shape(&self) -> [usize; 3];

    fn sample(&self) -> Sample;

    /// How many frames, and how many rows, are decoded together: reading fewer costs as much.
    fn granule(&self) -> [usize; 2] {
        [1, 1]
    }

    /// The same for reading whole frames, of which only some rows may be kept decoded.
    fn whole_granule(&self) -> [usize; 2] {
        self.granule()
    }

    /// Fills `out` with these rows of these frames, as native-endian samples.
    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()>;

    /// These rows of one frame, if they are in memory as they would be read.
    fn borrow(&self, _frame: usize, _rows: Range<usize>) -> Option<&[u8]> {
        None
    }

    /// Itself, if it is kept on a GPU, for the workers that can read it there.
    fn on_gpu(&self) -> Option<&dyn Any> {
        None
    }

    fn read_f32(&self, frames: Range<usize>, rows: Range<usize>) -> Result<Vec<f32>> {
        let mut values = zeros(frames.len() * rows.len() * self.shape()[2])?;
        if self.sample() == Sample::F32 {
            self.read(frames, rows, bytemuck::cast_slice_mut(&mut values))?;
        } else {
            let mut bytes = zeros(values.len() * self.sample().bytes())?;
            self.read(frames, rows, &mut bytes)?;
            self.sample().to_f32(&bytes, &mut values);
        }
        Ok(values)
    }

    /// The bytes that any read takes besides its result: what is decoded together, both as it is
    /// stored and as it is decoded.
    fn decoding_bytes(&self) -> usize {
        let [frames, rows] = self.granule();
        (2 * self.shape()[2] * self.sample().bytes()).saturating_mul(frames.saturating_mul(rows))
    }

    /// How many rows of one frame to read at a time, for reads of about a megabyte.
    fn rows_per_read(&self) -> usize {
        let rows = ((1 << 18) / self.shape()[2]).max(1).next_multiple_of(self.granule()[1]);
        rows.min(self.shape()[1])
    }

    /// How many frames to read at a time, for reads of about a megabyte.
    fn frames_per_read(&self, rows: usize) -> usize {
        let frame = rows * self.shape()[2] * self.sample().bytes();
        ((1 << 20) / frame).max(1).next_multiple_of(self.granule()[0])
    }
}

/// Frames in the caller's memory.
pub(crate) struct InMemory<'a> {
    values: &'a [f32],
    shape: [usize; 3],
    /// The rows that `values` has. No others may be read.
    held: Range<usize>,
}

impl Frames for InMemory<'_> {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        for (frame, out) in frames.zip(out.chunks_mut(4 * rows.len() * self.shape[2])) {
            out.copy_from_slice(self.borrow(frame, rows.clone()).unwrap_or_default());
        }
        Ok(())
    }

    fn borrow(&self, frame: usize, rows: Range<usize>) -> Option<&[u8]> {
        let columns = self.shape[2];
        let start = (frame * self.held.len() + rows.start - self.held.start) * columns;
        Some(bytemuck::cast_slice(&self.values[start..][..rows.len() * columns]))
    }
}

impl<'a> InMemory<'a> {
    /// `what` names the array in the error if it does not have this shape.
    pub(crate) fn new(what: &str, values: &'a [f32], shape: [usize; 3]) -> Result<Self> {
        Self::band(what, values, shape, 0..shape[1])
    }

    /// A shape with no values, to plan by.
    pub(crate) fn outline(shape: [usize; 3]) -> Self {
        Self { values: &[], shape, held: 0..0 }
    }

    /// Only some rows of each frame.
    pub(crate) fn band(
        what: &str,
        values: &'a [f32],
        shape: [usize; 3],
        held: Range<usize>,
    ) -> Result<Self> {
        check_len(what, values.len(), [shape[0], held.len(), shape[2]])?;
        Ok(Self { values, shape, held })
    }
}

pub(crate) fn check_len(what: &str, len: usize, shape: [usize; 3]) -> Result<()> {
    if len > 0 && shape.iter().try_fold(1, |all: usize, &n| all.checked_mul(n)) == Some(len) {
        return Ok(());
    }
    Err(Error::Shape(format!(
        "the {what} have {len} values, which does not fill a shape of {shape:?}"
    )))
}

/// An array whose lines many threads fill.
pub(crate) struct Lines<'a>(Vec<Vec<Mutex<&'a mut [f32]>>>);

impl<'a> Lines<'a> {
    /// Values that one thread copies at a time. With whole slices, threads wait for the slowest.
    const PIECE: usize = 1 << 18;

    pub(crate) fn new(values: &'a mut [f32], len: usize) -> Self {
        let pieces = |line: &'a mut [f32]| line.chunks_mut(Self::PIECE).map(Mutex::new).collect();
        Self(values.chunks_mut(len).map(pieces).collect())
    }

    /// Writes into a line from `start` on.
    pub(crate) fn put(&self, line: usize, start: usize, values: &[f32]) {
        let end = start + values.len();
        (start / Self::PIECE..end.div_ceil(Self::PIECE)).into_par_iter().for_each(|index| {
            let first = index * Self::PIECE;
            let (from, to) = (start.max(first), end.min(first + Self::PIECE));
            let mut piece = self.0[line][index].lock().unwrap_or_else(PoisonError::into_inner);
            piece[from - first..to - first].copy_from_slice(&values[from - start..to - start]);
        });
    }
}

/// An index reflected at the first and the last of `len`.
pub(crate) fn mirrored(index: isize, len: usize) -> usize {
    let (index, last) = (index.unsigned_abs(), len - 1);
    if index <= last { index } else { (2 * last).saturating_sub(index) }
}

/// A range in pieces of at most `len`.
pub(crate) fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(len).map(move |first| first..range.end.min(first.saturating_add(len)))
}

/// Ascending numbers as a message gives them, such as "3, 7 to 9".
pub(crate) fn listed(numbers: &[usize]) -> String {
    const SHOWN: usize = 8;
    let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).collect();
    let name = |run: &&[usize]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    };
    let shown = runs.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(SHOWN).map(|run| run.len()).sum() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The setting that leaves these frames out, as a message gives it.
pub(crate) fn skipping(numbers: &[usize]) -> String {
    let name = |run: &[usize]| match run {
        [first, .., last] => format!("{first}:{}", last + 1),
        _ => run[0].to_string(),
    };
    let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).map(name).collect();
    if runs.len() > 8 { "`skip`".into() } else { format!("`skip={}`", runs.join(",")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_across_pieces_lands_whole_and_nowhere_else() {
        let (len, start) = (3 * Lines::PIECE + 5, Lines::PIECE - 3);
        let values: Vec<_> = (1..=len - start - 1).map(|value| value as f32).collect();
        let (mut found, mut expected) = (vec![0.0; 2 * len], vec![0.0; 2 * len]);
        Lines::new(&mut found, len).put(1, start, &values);
        expected[len + start..][..values.len()].copy_from_slice(&values);
        assert!(found == expected);
    }
}

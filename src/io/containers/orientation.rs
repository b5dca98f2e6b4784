//! Frames that are stored mirrored or on their side.

use std::ops::Range;
use std::sync::Arc;

use super::views::permuted;
use crate::Result;
use crate::frames::{Frames, Sample, Shared};

/// What brings stored frames upright. The flips come first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::io) struct Orientation {
    /// Whether the columns, and the rows, are stored in reverse.
    pub(in crate::io) flips: [bool; 2],
    pub(in crate::io) is_transposed: bool,
}

impl Orientation {
    /// From the `Orientation` of TIFF and Exif.
    pub(super) fn of_tag(tag: u16) -> Self {
        let flips = [matches!(tag, 2 | 3 | 7 | 8), matches!(tag, 3 | 4 | 6 | 7)];
        Self { flips, is_transposed: (5..=8).contains(&tag) }
    }

    pub(in crate::io) fn apply(self, frames: Shared<'static>) -> Shared<'static> {
        let Self { flips, is_transposed } = self;
        let frames =
            if flips == [false; 2] { frames } else { Arc::new(Flipped { inner: frames, flips }) };
        if is_transposed { permuted(frames, [0, 2, 1]) } else { frames }
    }

    /// What was done to the frames, as a notice says it.
    pub(in crate::io) fn deeds(self) -> String {
        let deeds = [
            (self.flips[0], "mirrored from left to right"),
            (self.flips[1], "mirrored from top to bottom"),
            (self.is_transposed, "transposed"),
        ];
        Vec::from_iter(deeds.into_iter().filter(|deed| deed.0).map(|deed| deed.1)).join(" and ")
    }
}

struct Flipped {
    inner: Shared<'static>,
    flips: [bool; 2],
}

impl Frames for Flipped {
    fn shape(&self) -> [usize; 3] {
        self.inner.shape()
    }

    fn sample(&self) -> Sample {
        self.inner.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.inner.granule()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let [_, height, columns] = self.shape();
        let line = columns * self.sample().bytes();
        let stored =
            if self.flips[1] { height - rows.end..height - rows.start } else { rows.clone() };
        self.inner.read(frames, stored, out)?;
        for frame in out.chunks_mut(rows.len() * line).filter(|_| self.flips[1]) {
            let (upper, lower) = frame.split_at_mut(rows.len() / 2 * line);
            for (upper, lower) in upper.chunks_mut(line).zip(lower.rchunks_mut(line)) {
                upper.swap_with_slice(lower);
            }
        }
        for line in out.chunks_mut(line).filter(|_| self.flips[0]) {
            match self.sample() {
                Sample::U16 => line.as_chunks_mut::<2>().0.reverse(),
                Sample::F32 => line.as_chunks_mut::<4>().0.reverse(),
            }
        }
        Ok(())
    }
}

//! Some rows of every frame, kept between two passes: in memory if they fit, else in a file.

use std::ops::Range;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

#[cfg(feature = "io")]
use super::temporary::Temporary;
use crate::frames::{Frames, Sample, Shared};
use crate::memory::zeros;
use crate::{Error, Result};

enum Medium {
    Memory(Vec<RwLock<Vec<u8>>>),
    #[cfg(feature = "io")]
    File(Temporary),
}

pub(super) struct Store<'a> {
    shape: [usize; 3],
    sample: Sample,
    /// The rows that are kept, ascending.
    rows: Vec<usize>,
    medium: Medium,
    /// Where the other rows can still be read.
    pub(super) source: Option<Shared<'a>>,
}

impl Store<'_> {
    pub(super) fn new(
        shape: [usize; 3],
        sample: Sample,
        rows: Vec<usize>,
        memory: usize,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let frame = rows.len() * shape[2] * sample.bytes();
        let medium = match folder.filter(|_| shape[0] * frame > memory) {
            #[cfg(feature = "io")]
            Some(folder) => {
                log::debug!(
                    "keeping {} MiB in a temporary file in {}",
                    (shape[0] * frame) >> 20,
                    folder.display()
                );
                Medium::File(Temporary::new(folder)?)
            }
            _ => Medium::Memory(
                (0..shape[0]).map(|_| zeros(frame).map(RwLock::new)).collect::<Result<_>>()?,
            ),
        };
        Ok(Self { shape, sample, rows, medium, source: None })
    }

    fn row_bytes(&self) -> usize {
        self.shape[2] * self.sample.bytes()
    }

    /// The bytes of memory that it takes.
    pub(super) fn memory(&self) -> usize {
        match &self.medium {
            Medium::Memory(frames) => frames.len() * self.rows.len() * self.row_bytes(),
            #[cfg(feature = "io")]
            Medium::File(_) => 0,
        }
    }

    fn slot(&self, row: usize) -> usize {
        self.rows.partition_point(|&kept| kept < row)
    }

    fn place(&self, frame: usize, slot: usize) -> u64 {
        (frame * self.rows.len() + slot) as u64 * self.row_bytes() as u64
    }

    /// Keeps what it wants of these rows of a frame.
    pub(super) fn put(&self, frame: usize, rows: Range<usize>, bytes: &[u8]) -> Result<()> {
        let size = self.row_bytes();
        for run in
            self.rows[self.slot(rows.start)..self.slot(rows.end)].chunk_by(|a, b| a + 1 == *b)
        {
            let (slot, bytes) =
                (self.slot(run[0]), &bytes[(run[0] - rows.start) * size..][..run.len() * size]);
            match &self.medium {
                Medium::Memory(frames) => {
                    frames[frame].write().unwrap_or_else(PoisonError::into_inner)[slot * size..]
                        [..bytes.len()]
                        .copy_from_slice(bytes);
                }
                #[cfg(feature = "io")]
                Medium::File(file) => file.write(self.place(frame, slot), bytes)?,
            }
        }
        Ok(())
    }
}

impl Frames for Store<'_> {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (slot, size) = (self.slot(rows.start), self.row_bytes());
        if self.slot(rows.end) - slot != rows.len() {
            let lost = || Error::Shape(format!("rows {rows:?} were not kept from the first pass"));
            return self.source.as_ref().ok_or_else(lost)?.read(frames, rows, out);
        }
        for (frame, out) in frames.zip(out.chunks_mut(rows.len() * size)) {
            match &self.medium {
                Medium::Memory(frames) => {
                    out.copy_from_slice(
                        &frames[frame].read().unwrap_or_else(PoisonError::into_inner)
                            [slot * size..][..out.len()],
                    );
                }
                #[cfg(feature = "io")]
                Medium::File(file) => file.read(self.place(frame, slot), out)?,
            }
        }
        Ok(())
    }
}

//! Some rows of every frame, kept between two passes: in memory if they fit, else in a file.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use positioned_io::{ReadAt, WriteAt};

use crate::error::InFile;
use crate::frames::{Frames, Sample};
use crate::{Error, Result};

enum Store {
    Memory(Vec<RwLock<Vec<u8>>>),
    /// It has no name, so even a killed run leaves nothing behind.
    File(File, PathBuf),
}

pub(super) struct Spill {
    shape: [usize; 3],
    sample: Sample,
    /// The rows that are kept, ascending.
    rows: Vec<usize>,
    store: Store,
}

impl Spill {
    pub(super) fn new(
        shape: [usize; 3],
        sample: Sample,
        rows: Vec<usize>,
        memory: usize,
        folder: &Path,
    ) -> Result<Self> {
        let frame = rows.len() * shape[2] * sample.bytes();
        let store = if shape[0] * frame <= memory {
            Store::Memory((0..shape[0]).map(|_| RwLock::new(vec![0; frame])).collect())
        } else {
            log::debug!(
                "keeping {} MiB in a temporary file in {}",
                (shape[0] * frame) >> 20,
                folder.display()
            );
            Store::File(tempfile::tempfile_in(folder).in_file(folder)?, folder.into())
        };
        Ok(Self { shape, sample, rows, store })
    }

    fn row_bytes(&self) -> usize {
        self.shape[2] * self.sample.bytes()
    }

    /// The bytes of memory that it takes.
    pub(super) fn memory(&self) -> usize {
        if let Store::Memory(frames) = &self.store {
            frames.len() * self.rows.len() * self.row_bytes()
        } else {
            0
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
            match &self.store {
                Store::Memory(frames) => {
                    frames[frame].write().unwrap_or_else(PoisonError::into_inner)[slot * size..]
                        [..bytes.len()]
                        .copy_from_slice(bytes);
                }
                Store::File(file, folder) => {
                    let written = file
                        .try_clone()
                        .and_then(|mut file| file.write_all_at(self.place(frame, slot), bytes));
                    written
                        .map_err(|error| {
                            format!("a temporary file cannot be written there: {error}")
                        })
                        .in_file(folder)?;
                }
            }
        }
        Ok(())
    }
}

impl Frames for Spill {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (slot, size) = (self.slot(rows.start), self.row_bytes());
        if self.slot(rows.end) - slot != rows.len() {
            return Err(Error::Shape(format!("rows {rows:?} were not kept from the first pass")));
        }
        for (frame, out) in frames.zip(out.chunks_mut(rows.len() * size)) {
            match &self.store {
                Store::Memory(frames) => {
                    out.copy_from_slice(
                        &frames[frame].read().unwrap_or_else(PoisonError::into_inner)
                            [slot * size..][..out.len()],
                    );
                }
                Store::File(file, folder) => {
                    file.read_exact_at(self.place(frame, slot), out).in_file(folder)?
                }
            }
        }
        Ok(())
    }
}

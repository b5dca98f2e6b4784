//! Some rows of every frame, kept on the host: in memory as far as they fit, and the rest in files.

use std::ops::Range;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use rayon::prelude::*;

use super::kept::KeptRows;
#[cfg(feature = "io")]
use super::temporary::Temporary;
use crate::Result;
use crate::frames::{Frames, Sample, Shared};
use crate::memory::huge_zeros;
use crate::threads::on_pool;

/// Frames are dealt in turn to shelves of about this many bytes, so that threads seldom meet.
const SHELF_BYTES: usize = 64 << 20;
/// They are dealt to this many files, since a file takes one writer at a time.
#[cfg(feature = "io")]
const FILES: usize = 16;

enum Shelf {
    Memory(RwLock<Vec<u8>>),
    #[cfg(feature = "io")]
    File(Temporary),
}

pub(crate) struct HostCache<'a> {
    shape: [usize; 3],
    sample: Sample,
    rows: KeptRows,
    /// The first frames, this many, are in memory.
    held: usize,
    /// Those in memory, and those that are files.
    shelves: [Vec<Shelf>; 2],
    /// Where the other rows can still be read.
    pub(super) source: Option<Shared<'a>>,
}

impl HostCache<'_> {
    pub(crate) fn new(
        shape: [usize; 3],
        sample: Sample,
        rows: Vec<usize>,
        memory: usize,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let (frames, frame) = (shape[0], (rows.len() * shape[2] * sample.bytes()).max(1));
        let (held, files) = match folder.filter(|_| memory / frame < frames) {
            #[cfg(feature = "io")]
            Some(folder) => {
                // Memory that spares the disk little is of more use to the work.
                let held = Some(memory / frame).filter(|held| 2 * held >= frames).unwrap_or(0);
                let (size, place) = (((frames - held) * frame) >> 20, folder.display());
                log::debug!("keeping {size} MiB in temporary files in {place}");
                let count = ((frames - held) * frame).div_ceil(SHELF_BYTES).min(FILES);
                let files = (0..count).map(|_| Temporary::new(folder).map(Shelf::File));
                (held, files.collect::<Result<_>>()?)
            }
            _ => (frames, Vec::new()),
        };
        let count = (held * frame).div_ceil(SHELF_BYTES).max(64).min(held);
        let shelf = |index: usize| {
            huge_zeros::<u8>((held - index).div_ceil(count) * frame)
                .map(|own| Shelf::Memory(own.into()))
        };
        let shelves = [(0..count).map(shelf).collect::<Result<_>>()?, files];
        Ok(Self { shape, sample, rows: KeptRows(rows), held, shelves, source: None })
    }

    fn row_bytes(&self) -> usize {
        self.shape[2] * self.sample.bytes()
    }

    /// The bytes of memory that it takes.
    pub(crate) fn memory(&self) -> usize {
        self.held * self.rows.0.len() * self.row_bytes()
    }

    /// A frame's shelf, and the byte on that at which one of its slots starts.
    fn place(&self, frame: usize, slot: usize) -> (&Shelf, u64) {
        let (shelves, index) = match frame.checked_sub(self.held) {
            None => (&self.shelves[0], frame),
            Some(index) => (&self.shelves[1], index),
        };
        let row = (index / shelves.len()) as u64 * self.rows.0.len() as u64 + slot as u64;
        (&shelves[index % shelves.len()], row * self.row_bytes() as u64)
    }

    /// Lets `read` put these rows of a frame in their place, if they are all kept in memory.
    pub(super) fn fill<T>(
        &self,
        frame: usize,
        rows: Range<usize>,
        read: impl FnOnce(&mut [u8]) -> T,
    ) -> Option<T> {
        match self.place(frame, self.rows.slot(rows.clone()).ok()?) {
            (Shelf::Memory(shelf), at) => {
                let mut shelf = shelf.write().unwrap_or_else(PoisonError::into_inner);
                Some(read(&mut shelf[at as usize..][..rows.len() * self.row_bytes()]))
            }
            #[cfg(feature = "io")]
            (Shelf::File(_), _) => None,
        }
    }

    /// Keeps what it wants of these rows of a frame.
    pub(crate) fn put(&self, frame: usize, rows: Range<usize>, bytes: &[u8]) -> Result<()> {
        let size = self.row_bytes();
        for (slot, run) in self.rows.among(rows) {
            let bytes = &bytes[run.start * size..run.end * size];
            match self.place(frame, slot) {
                (Shelf::Memory(shelf), at) => {
                    let mut shelf = shelf.write().unwrap_or_else(PoisonError::into_inner);
                    shelf[at as usize..][..bytes.len()].copy_from_slice(bytes);
                }
                #[cfg(feature = "io")]
                (Shelf::File(file), at) => file.write(at, bytes)?,
            }
        }
        Ok(())
    }
}

impl Frames for HostCache<'_> {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn whole_granule(&self) -> [usize; 2] {
        let source = self.source.as_ref().filter(|_| self.rows.0.len() < self.shape[1]);
        source.map_or([1, 1], |source| source.whole_granule())
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let slot = match (self.rows.slot(rows.clone()), &self.source) {
            (Err(_), Some(source)) => return source.read(frames, rows, out),
            (slot, _) => slot?,
        };
        for (frame, out) in frames.zip(out.chunks_mut(rows.len() * self.row_bytes())) {
            match self.place(frame, slot) {
                (Shelf::Memory(shelf), at) => {
                    let shelf = shelf.read().unwrap_or_else(PoisonError::into_inner);
                    out.copy_from_slice(&shelf[at as usize..][..out.len()]);
                }
                #[cfg(feature = "io")]
                (Shelf::File(file), at) => file.read(at, out)?,
            }
        }
        Ok(())
    }
}

impl Drop for HostCache<'_> {
    /// One thread takes seconds to give back gigabytes.
    fn drop(&mut self) {
        if self.shape[0] * self.rows.0.len() > 4 * SHELF_BYTES / self.row_bytes().max(1) {
            let shelves = std::mem::take(&mut self.shelves);
            drop(on_pool(|| {
                shelves.into_par_iter().flatten().for_each(drop);
                Ok(())
            }));
        }
    }
}

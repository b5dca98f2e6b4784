//! An open HDF5 file, which its writer may still have open too.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rust_hdf5::swmr::SwmrFileReader;
use rust_hdf5::{FileLocking, H5Dataset, H5File, H5Type};

use crate::error::InFile;
use crate::{Result, disk};

/// The start of a file's superblock, which may follow a user block of any power of two.
pub(in crate::io) fn superblock(file: &File) -> Option<[u8; 12]> {
    let read = |at: u64| {
        let mut start = [0; 12];
        disk::read_at(file, at, &mut start).ok().map(|()| start)
    };
    let places = [0].into_iter().chain((9..40).map(|power| 1 << power));
    places.map_while(read).find(|start| start.starts_with(b"\x89HDF\r\n\x1a\n"))
}

pub(super) struct Opened {
    pub(super) path: PathBuf,
    pub(super) file: H5File,
    /// The files whose links led here.
    pub(super) via: Vec<PathBuf>,
    /// Until a SWMR writer closes its file, only such a reader gets past the length on record.
    live: Option<Mutex<SwmrFileReader>>,
}

impl Opened {
    pub(super) fn new(path: &Path, via: Vec<PathBuf>) -> Result<Self> {
        // Virtual sources lie beside the real file. And a detector may still hold its lock.
        let real = path.canonicalize().in_file(path)?;
        let start = superblock(&File::open(&real).in_file(path)?);
        let damaged = |error| format!("it is truncated or damaged: {error}");
        let file = H5File::options().no_locking().open(&real).map_err(damaged).in_file(path)?;
        let is_live = start.is_some_and(|start| start[8] >= 3 && start[11] & 4 != 0);
        let live = is_live.then(|| SwmrFileReader::open_with_locking(&real, FileLocking::Disabled));
        let live = live.transpose().map_err(damaged).in_file(path)?.map(Mutex::new);
        Ok(Self { path: path.into(), file, via, live })
    }

    fn live(&self) -> Option<MutexGuard<'_, SwmrFileReader>> {
        Some(self.live.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Fills `out` with a box of a dataset, in this machine's byte order.
    pub(super) fn read(
        &self,
        dataset: &H5Dataset,
        [starts, counts]: [&[u64]; 2],
        out: &mut [u8],
    ) -> rust_hdf5::Result<()> {
        let reads =
            [Self::read_as::<u8>, Self::read_as::<u16>, Self::read_as::<u32>, Self::read_as::<u64>];
        reads[dataset.element_size().ilog2() as usize](self, dataset, [starts, counts], out)
    }

    fn read_as<T: H5Type + bytemuck::Pod>(
        &self,
        dataset: &H5Dataset,
        [starts, counts]: [&[u64]; 2],
        out: &mut [u8],
    ) -> rust_hdf5::Result<()> {
        let values: Vec<T> = match (self.live(), bytemuck::try_cast_slice_mut::<_, T>(out)) {
            _ if starts.is_empty() => dataset.read_raw()?,
            (Some(mut live), _) => live.read_slice(dataset.name(), starts, counts)?,
            (None, Ok(out)) => return dataset.read_slice_into(out, starts, counts),
            (None, Err(_)) => dataset.read_slice(starts, counts)?,
        };
        out.iter_mut().zip(bytemuck::cast_slice(&values)).for_each(|(to, from)| *to = *from);
        Ok(())
    }

    /// Whether a chunk was written. It is read to find out.
    pub(super) fn has_chunk(&self, dataset: &H5Dataset, chunk: &[u64]) -> bool {
        match self.live() {
            Some(mut live) => matches!(live.read_chunk_raw(dataset.name(), chunk), Ok(Some(_))),
            None => dataset.read_chunk_raw_at(chunk).is_ok(),
        }
    }
}

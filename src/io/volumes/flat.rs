use std::fs::File;
use std::path::{Path, PathBuf};

use super::Sink;
use crate::Result;
use crate::disk;
use crate::error::InFile;
use crate::memory::zeros;

/// Slices that follow each other in one file.
pub(crate) struct Flat {
    path: PathBuf,
    file: File,
    start: u64,
    bytes: usize,
}

impl Flat {
    pub(crate) fn open(path: &Path, start: u64, bytes: usize) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).in_file(path)?;
        Ok(Self { path: path.into(), file, start, bytes })
    }

    fn place(&self, index: usize) -> u64 {
        self.start + index as u64 * self.bytes as u64
    }
}

impl Sink for Flat {
    fn write(&self, index: usize, slice: &[u8]) -> Result<()> {
        disk::write_at(&self.file, self.place(index), slice).in_file(&self.path)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let mut slice = zeros(self.bytes)?;
        disk::read_at(&self.file, self.place(index), &mut slice).in_file(&self.path)?;
        Ok(slice)
    }

    fn holds(&self, index: usize) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() >= self.place(index + 1))
    }

    fn flush(&self) -> Result<()> {
        disk::sync(&self.file).in_file(&self.path)
    }
}

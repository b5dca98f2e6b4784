use std::fs::File;
use std::path::{Path, PathBuf};

use super::sink::PIECE;
use super::{Feed, Sink};
use crate::Result;
use crate::disk::{self, Mapped};
use crate::error::InFile;
use crate::frames::pieces;
use crate::memory::zeros;

/// Slices that follow each other in one file.
pub(crate) struct Flat {
    path: PathBuf,
    file: File,
    mapped: Option<Mapped>,
    start: u64,
    bytes: usize,
}

impl Flat {
    /// The bytes of a map that a thread holds at a time.
    pub(super) const WINDOW: usize = 4 << 20;

    /// For `count` slices of `bytes` each.
    pub(crate) fn open(path: &Path, start: u64, [count, bytes]: [usize; 2]) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).in_file(path)?;
        let mapped = Mapped::new(&file, start + count as u64 * bytes as u64);
        Ok(Self { path: path.into(), file, mapped, start, bytes })
    }

    fn place(&self, index: usize) -> u64 {
        self.start + index as u64 * self.bytes as u64
    }
}

impl Sink for Flat {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        let at = |offset: usize| self.place(index) + offset as u64;
        let written = match &self.mapped {
            Some(mapped) => pieces(0..self.bytes, Self::WINDOW).try_for_each(|window| {
                mapped.write(at(window.start)..at(window.end), |out| {
                    out.chunks_mut(PIECE)
                        .for_each(|out| out.copy_from_slice(slice.next_bytes(out.len())));
                })
            }),
            None => pieces(0..self.bytes, Self::WINDOW).try_for_each(|window| {
                disk::write_at(&self.file, at(window.start), slice.next_bytes(window.len()))
            }),
        };
        written.in_file(&self.path)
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

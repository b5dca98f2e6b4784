//! A folder with one file for each slice, named by its number in the whole volume.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::files::{starts_as, write_shared};
use super::sink::PIECE;
use super::{Feed, Header, RECORD, Sink, dicom, png, tiff};
use crate::error::InFile;
use crate::frames::pieces;
use crate::{Error, Result, disk};

/// The format of each file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Page {
    Tiff,
    Dicom,
    Png,
}

impl Page {
    pub(super) fn extension(self) -> &'static str {
        [".tif", ".dcm", ".png"][self as usize]
    }
}

pub(super) struct Slices {
    folder: PathBuf,
    page: Page,
    header: Header,
    /// What DICOM's identifiers start with.
    series: String,
}

impl Slices {
    pub(super) fn open(page: Page, folder: &Path, header: &Header) -> Result<Self> {
        write_shared(&folder.join(RECORD), header.record_text())?;
        Ok(Self::new(page, folder, header))
    }

    /// It writes nothing yet.
    pub(super) fn new(page: Page, folder: &Path, header: &Header) -> Self {
        Self { folder: folder.into(), page, header: header.clone(), series: dicom::root(header) }
    }

    /// Whether each slice is missing or starts as it was written, and there is no other.
    pub(super) fn is_as_written(&self) -> bool {
        let own =
            Vec::from_iter((0..self.header.shape[0]).filter(|&index| self.path(index).exists()));
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let slices =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"slice_"));
        let is_kept = |&index: &usize| {
            self.start(index).is_ok_and(|start| starts_as(&self.path(index), &start))
        };
        slices.count() == own.len() && own.iter().all(is_kept)
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.join(format!("slice_{:05}{}", self.header.first + index, self.page.extension()))
    }

    /// All that comes before a slice's values.
    fn start(&self, index: usize) -> Result<Vec<u8>> {
        match self.page {
            Page::Tiff => tiff::directories(&self.header, 1).in_file(&self.folder),
            Page::Dicom => dicom::start(&self.header, &self.series, index).in_file(&self.folder),
            Page::Png => png::start(&self.header).in_file(&self.folder),
        }
    }
}

impl Sink for Slices {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        let path = self.path(index);
        let start = self.start(index)?;
        let fill = |file: &mut File| {
            if self.page == Page::Png {
                return png::write(&self.header, slice, file);
            }
            file.write_all(&start)?;
            pieces(0..self.header.slice_bytes(), PIECE)
                .try_for_each(|piece| file.write_all(slice.next_bytes(piece.len())))
        };
        disk::write_one_of_many(&path, fill).in_file(&path)
    }

    fn flush(&self) -> Result<()> {
        disk::sync_folder(&self.folder).in_file(&self.folder)
    }

    fn holds(&self, index: usize) -> bool {
        if self.page == Page::Png {
            return png::has_end(&self.path(index));
        }
        let len = self.start(index).map(|start| (start.len() + self.header.slice_bytes()) as u64);
        self.path(index).metadata().is_ok_and(|file| len.is_ok_and(|len| file.len() == len))
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let path = self.path(index);
        let start = self.start(index)?;
        let mut bytes =
            if self.holds(index) { fs::read(&path).in_file(&path)? } else { Vec::new() };
        if !bytes.starts_with(&start) {
            return Err(Error::file(&path, "it is missing or damaged"));
        }
        if self.page == Page::Png {
            return png::read(&self.header, &bytes).in_file(&path);
        }
        bytes.drain(..start.len());
        Ok(bytes)
    }
}

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::disk;
use crate::error::InFile;

/// A file with no name, so that even a killed run leaves nothing behind.
pub(super) struct Temporary {
    file: File,
    folder: PathBuf,
}

impl Temporary {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder).in_file(folder)?, folder: folder.into() })
    }

    pub(super) fn write(&self, at: u64, bytes: &[u8]) -> Result<()> {
        disk::write_at(&self.file, at, bytes)
            .map_err(|error| format!("a temporary file cannot be written there: {error}"))
            .in_file(&self.folder)
    }

    pub(super) fn read(&self, at: u64, out: &mut [u8]) -> Result<()> {
        disk::read_at(&self.file, at, out).in_file(&self.folder)
    }
}

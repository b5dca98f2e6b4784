use std::fs::File;
use std::path::{Path, PathBuf};

use positioned_io::{ReadAt, WriteAt};

use crate::Result;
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
        let written = self.file.try_clone().and_then(|mut file| file.write_all_at(at, bytes));
        written
            .map_err(|error| format!("a temporary file cannot be written there: {error}"))
            .in_file(&self.folder)
    }

    pub(super) fn read(&self, at: u64, out: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(at, out).in_file(&self.folder)
    }
}

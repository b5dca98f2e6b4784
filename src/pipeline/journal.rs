//! A shard's list of the slices that it wrote, with their checksums.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use crate::error::InFile;
use crate::{Error, Result};

pub(super) struct Journal {
    file: File,
    path: PathBuf,
    /// Not every file system keeps two threads' appends apart.
    turn: Mutex<()>,
}

impl Journal {
    /// Locks it against a second run.
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let file =
            File::options().read(true).append(true).create(true).open(&path).in_file(&path)?;
        // Some cluster file systems have no locks, and only lose this guard.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::file(
                path.parent().unwrap_or(&path),
                "another run is writing there now",
            ));
        }
        Ok(Self { file, path, turn: Mutex::default() })
    }

    /// The checksum of each slice that was written.
    pub(super) fn entries(&mut self) -> Result<HashMap<usize, u32>> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).in_file(&self.path)?;
        Ok(entries(&bytes))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() == 0)
    }

    /// The line break comes first, so that a line cut short spoils no other.
    pub(super) fn add(&self, index: usize, checksum: u32) -> Result<()> {
        let _turn = self.turn.lock();
        (&self.file).write_all(format!("\n{index} {checksum:08x}").as_bytes()).in_file(&self.path)
    }
}

/// The same from a journal's text.
pub(super) fn entries(text: &[u8]) -> HashMap<usize, u32> {
    let entry = |line: &str| {
        let (index, checksum) = line.split_once(' ')?;
        Some((index.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?))
    };
    String::from_utf8_lossy(text).lines().filter_map(entry).collect()
}

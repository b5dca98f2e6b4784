//! Files in a browser, which has none.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

pub(super) const REFUSALS: &[i32] = &[];

pub(super) fn read_at(_: &File, _: &mut [u8], _: u64) -> io::Result<usize> {
    Err(ErrorKind::Unsupported.into())
}

pub(super) fn write_at(_: &File, _: &[u8], _: u64) -> io::Result<usize> {
    Err(ErrorKind::Unsupported.into())
}

pub(super) fn create(_: &Path) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

pub(super) fn weaker_sync(_: &File) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(super) use weaker_sync as hand_over;

pub(super) fn close(file: File) -> io::Result<()> {
    weaker_sync(&file)
}

pub(super) fn sync_folder(_: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

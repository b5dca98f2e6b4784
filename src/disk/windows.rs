//! Files on Windows.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// An invalid function, one that is not supported, and an invalid parameter.
pub(super) const REFUSALS: &[i32] = &[1, 50, 87];
const FILE_FLAG_WRITE_THROUGH: u32 = 0x8000_0000;
const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;

pub(super) fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<usize> {
    file.seek_read(out, at)
}

pub(super) fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<usize> {
    file.seek_write(bytes, at)
}

/// Each write then waits for the drive or the server, without emptying the drive's cache.
pub(super) fn create(path: &Path) -> io::Result<File> {
    create_with(FILE_FLAG_WRITE_THROUGH, path)
}

pub(super) fn hand_over(_: &File) -> io::Result<()> {
    Ok(())
}

pub(super) fn close(_: File) -> io::Result<()> {
    Ok(())
}

pub(super) fn weaker_sync(_: &File) -> io::Result<()> {
    Ok(())
}

/// Flushing any file empties the cache of the drive that it is on.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    let path = folder.join(format!(".sync-{}", std::process::id()));
    let mut file = create_with(FILE_FLAG_DELETE_ON_CLOSE, &path)?;
    file.write_all(b"\n").and_then(|()| file.sync_all())
}

fn create_with(flags: u32, path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).custom_flags(flags).open(path)
}

//! Files on Linux and macOS.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::libc::{EINVAL, ENOSYS, ENOTSUP, ENOTTY, EOPNOTSUPP};

pub(super) const REFUSALS: &[i32] = &[EINVAL, ENOSYS, ENOTSUP, ENOTTY, EOPNOTSUPP];

pub(super) fn read_at(file: &File, out: &mut [u8], at: u64) -> io::Result<usize> {
    file.read_at(out, at)
}

pub(super) fn write_at(file: &File, bytes: &[u8], at: u64) -> io::Result<usize> {
    file.write_at(bytes, at)
}

pub(super) fn create(path: &Path) -> io::Result<File> {
    File::create(path)
}

/// Only Linux can sync a whole file system later. On macOS, `fsync` leaves the drive's cache.
pub(super) fn hand_over(file: &File) -> io::Result<()> {
    if cfg!(target_os = "linux") { Ok(()) } else { weaker_sync(file) }
}

/// A network file system reports a failed write on closing, which dropping would ignore.
pub(super) fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

/// Rust's own syncs are all `F_FULLFSYNC` on macOS, which SMB shares refuse.
pub(super) fn weaker_sync(file: &File) -> io::Result<()> {
    Ok(nix::unistd::fsync(file)?)
}

#[cfg(target_os = "linux")]
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(folder)?)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

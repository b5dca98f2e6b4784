//! What differs between operating systems about files: positioned access, syncing and renaming.

#[cfg_attr(not(target_os = "linux"), path = "unmapped.rs")]
mod mapped;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "none.rs")]
mod system;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

pub(crate) use mapped::Mapped;

/// Fills `out` from a position. It maps nothing, since a map turns a failed read into a crash.
pub(crate) fn read_at(file: &File, mut at: u64, mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        match system::read_at(file, out, at) {
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it is truncated")),
            Ok(count) => (at, out) = (at + count as u64, &mut out[count..]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(crate) fn write_at(file: &File, mut at: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match system::write_at(file, bytes, at) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => (at, bytes) = (at + count as u64, &bytes[count..]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// One of many files that are being written. Closing it waits long enough to hear of a full server,
/// and leaves the drive's cache to one [`sync_folder`] for them all.
pub(crate) struct OneOfMany(pub(crate) File);

impl OneOfMany {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        system::create(path).map(Self)
    }

    pub(crate) fn close(self) -> io::Result<()> {
        unless_refused(system::hand_over(&self.0), || Ok(()))?;
        system::close(self.0)
    }
}

pub(crate) fn write_one_of_many(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = OneOfMany::create(path)?;
    fill(&mut file.0).and_then(|()| file.close())
}

/// Waits until a file is on the drive, or as near as its file system can promise.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    unless_refused(file.sync_data(), || unless_refused(system::weaker_sync(file), || Ok(())))
}

/// The same for all that [`write_one_of_many`] has written under a folder.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    unless_refused(system::sync_folder(folder), || Ok(()))
}

/// Network shares and FUSE may know no such request, which is no fault of the data.
fn unless_refused(result: io::Result<()>, instead: impl Fn() -> io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.raw_os_error().is_some_and(|code| system::REFUSALS.contains(&code)) => {
            instead()
        }
        result => result,
    }
}

/// Tries again for two seconds while Windows says that a file is in use. Another shard, a virus
/// scanner or the indexer lets go of it sooner.
pub(crate) fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for doublings in 0..11 {
        match attempt() {
            Err(error) if is_in_use(&error) => {
                std::thread::sleep(Duration::from_millis(1 << doublings));
            }
            result => return result,
        }
    }
    attempt()
}

pub(crate) fn is_in_use(error: &io::Error) -> bool {
    // Access is denied, a sharing violation, and a lock violation.
    cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32 | 33))
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| fs::rename(from, to))
}

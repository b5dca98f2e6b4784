//! Writes files so that they are on the disk, and whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::Result;
use crate::error::InFile;

/// Waits for the disk: a network file system may report that it is full only then.
pub(crate) fn write_file(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let mut file = File::create(path).in_file(path)?;
    parts
        .iter()
        .try_for_each(|part| file.write_all(part))
        .and_then(|()| file.sync_data())
        .in_file(path)
}

/// Writes a small file whole or not at all, even if another process is writing the same.
pub(crate) fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let staged = staged(path, content.as_ref())?;
    staged.persist(path).map(drop).in_file(path)
}

/// Makes the folder that a file goes in.
pub(crate) fn make_folder_of(path: &Path) -> Result<&Path> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder).in_file(folder).map(|()| folder)
}

/// A file with this content, ready to take `path` as its name.
pub(crate) fn staged(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    // Made as any other file is, since temporary ones are private to their owner.
    let create = |path: &Path| File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(make_folder_of(path)?, create).in_file(path)?;
    file.write_all(content).and_then(|()| file.as_file().sync_data()).in_file(path)?;
    Ok(file)
}

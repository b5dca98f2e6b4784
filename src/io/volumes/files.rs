//! Writes files so that they are on the disk, and whole.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use crate::Result;
use crate::disk;
use crate::error::InFile;

/// Writes one of a volume's files. The volume's `flush` puts them all on the drive.
pub(crate) fn write_file(path: &Path, parts: &[&[u8]]) -> Result<()> {
    disk::write_one_of_many(path, |file| parts.iter().try_for_each(|part| file.write_all(part)))
        .in_file(path)
}

/// Writes a small file whole or not at all, even if another process is writing the same.
pub(crate) fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let staged = staged(path, content.as_ref())?.into_temp_path();
    disk::rename(&staged, path).in_file(path)
}

/// [`write_file`] for a file that every shard writes alike. Windows will not replace one that
/// another shard has open, and nothing need replace one that is right already.
pub(crate) fn write_shared(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let (content, folder) = (content.as_ref(), make_folder_of(path)?);
    let attempt = || {
        if fs::read(path).is_ok_and(|found| found == content) {
            return Ok(());
        }
        let staged = tempfile::Builder::new().make_in(folder, create)?.into_temp_path();
        disk::write_one_of_many(&staged, |file| file.write_all(content))?;
        fs::rename(&staged, path)
    };
    disk::patiently(attempt).in_file(path)
}

/// Whether a name is that of a file which was being written when its run was killed.
pub(crate) fn is_litter(name: &str) -> bool {
    name.starts_with(".tmp") && name.len() == 10 || name.starts_with(".sync-")
}

/// Makes the folder that a file goes in.
pub(crate) fn make_folder_of(path: &Path) -> Result<&Path> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder).in_file(folder).map(|()| folder)
}

/// A file with this content, ready to take `path` as its name.
pub(crate) fn staged(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new().make_in(make_folder_of(path)?, create).in_file(path)?;
    file.write_all(content).and_then(|()| disk::sync(file.as_file())).in_file(path)?;
    Ok(file)
}

/// Made as any other file is, since temporary ones are private to their owner.
fn create(path: &Path) -> std::io::Result<File> {
    File::create_new(path)
}

/// Whether a file starts with these bytes, as far as it goes.
pub(super) fn starts_as(path: &Path, expected: &[u8]) -> bool {
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(expected.len() as u64).read_to_end(&mut start));
    read.is_ok() && expected.starts_with(&start)
}

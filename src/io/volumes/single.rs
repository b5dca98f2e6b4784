//! A volume that is one file: what comes before and after its slices, and keeping that whole.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::{Flat, Header, Plain, tiff, write_file, write_whole};
use crate::error::InFile;
use crate::{Result, disk};

/// Keeps whatever slices are there. Two notes beside the file say where they start, and what the
/// checksum of the rest is. If that differs, the slices move to a file that is laid out afresh.
/// `lay_out` writes all of a file but its slices, and returns where they start.
pub(super) fn open(
    path: &Path,
    header: &Header,
    lay_out: impl Fn(&Path, &Header) -> Result<u64>,
) -> Result<Flat> {
    let [note, seal, fresh] =
        ["volume.start", ".seal", ".fresh"].map(|name| path.with_file_name(name));
    let bytes = header.shape[0] as u64 * header.slice_bytes() as u64;
    let noted =
        fs::read_to_string(&note).ok().and_then(|text| text.parse().ok()).filter(|_| path.exists());
    let is_sealed = |&start: &u64| {
        fs::read_to_string(&seal)
            .is_ok_and(|text| checksum(path, start, bytes).is_ok_and(|own| own == text))
    };
    if let Some(start) = noted.filter(is_sealed) {
        return Flat::open(path, start, [header.shape[0], header.slice_bytes()]);
    }
    let start = lay_out(&fresh, header)?;
    noted.map_or(Ok(()), |old| copy([(path, old), (&fresh, start)], bytes)).in_file(path)?;
    disk::rename(&fresh, path).in_file(path)?;
    write_whole(&note, start.to_string())?;
    fs::write(&seal, checksum(path, start, bytes).in_file(path)?).in_file(&seal)?;
    Flat::open(path, start, [header.shape[0], header.slice_bytes()])
}

fn copy([(from, old), (to, new)]: [(&Path, u64); 2], bytes: u64) -> io::Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::options().write(true).open(to)?);
    from.seek(SeekFrom::Start(old))?;
    to.seek(SeekFrom::Start(new))?;
    io::copy(&mut from.take(bytes), &mut to)?;
    disk::sync(&to)
}

fn checksum(path: &Path, start: u64, bytes: u64) -> io::Result<String> {
    // More than any header, so that a damaged note cannot make it read the slices.
    const MOST: u64 = 64 << 20;
    let (mut file, mut rest) = (File::open(path)?, Vec::new());
    (&file).take(start.min(MOST)).read_to_end(&mut rest)?;
    file.seek(SeekFrom::Start(start.saturating_add(bytes)))?;
    file.take(MOST).read_to_end(&mut rest)?;
    Ok(format!("{:08x}", crc32fast::hash(&rest)))
}

pub(super) fn stack(path: &Path, header: &Header) -> Result<u64> {
    let start = tiff::directories(header, header.shape[0]).in_file(path)?;
    write_file(path, &[&start]).map(|()| start.len() as u64)
}

pub(super) fn plain(format: Plain, path: &Path, header: &Header) -> Result<Flat> {
    open(path, header, |path, header| {
        let start = format.start(header);
        write_file(path, &[&start]).map(|()| start.len() as u64)
    })
}

//! Tells one input from another, and from what it was.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;

use crate::error::InFile;
use crate::io::Scan;
use crate::threads::each;
use crate::{Result, disk, hash};

/// The digest takes about this many blocks in all, and at least one of each file.
const BLOCKS: u64 = 1024;
const BLOCK: u64 = 4096;

/// The fingerprint and the digest of a job's scans. Records keep both, so neither may ever change.
pub(super) fn stamp<'a>(scans: impl IntoIterator<Item = &'a Scan>) -> Result<[String; 2]> {
    let each = scans.into_iter().map(|scan| Ok([fingerprint(scan)?, digest(&scan.files)?]));
    let mut each = each.collect::<Result<Vec<_>>>()?;
    each.sort();
    Ok([0, 1].map(|k| Vec::from_iter(each.iter().map(|stamp| &*stamp[k])).join("+")))
}

/// A hash of blocks from all over the files, since copies of other scans may keep a size and a date.
fn digest(files: &[PathBuf]) -> Result<String> {
    let names: HashSet<_> = files.iter().map(|path| path.file_name()).collect();
    let sample = |path: &PathBuf| {
        let (file, mut sum) = (File::open(path)?, crc32fast::Hasher::new());
        let (len, block) = (file.metadata()?.len(), &mut [0; BLOCK as usize]);
        let count = BLOCKS.div_ceil(names.len() as u64).min(len.div_ceil(BLOCK));
        for index in 0..count {
            let at = (2 * index + 1) * len.div_ceil(BLOCK) / (2 * count) * BLOCK;
            let block = &mut block[..BLOCK.min(len - at) as usize];
            disk::read_at(&file, at, block)?;
            sum.update(block);
        }
        std::io::Result::Ok(sum.finalize())
    };
    let mut sums = each(files, usize::MAX, |path| sample(path).in_file(path))?;
    sums.sort_unstable();
    sums.dedup();
    Ok(hash::hex(sums.into_iter().flat_map(u32::to_le_bytes)))
}

/// A hash that changes with the name, the size or the date of any of a scan's files.
pub(super) fn fingerprint(scan: &Scan) -> Result<String> {
    let stamp = |path: &PathBuf| {
        let file = path.metadata().in_file(path)?;
        let changed =
            file.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Ok(format!(
            "{:?} {} {}\n",
            path.file_name(),
            file.len(),
            changed.map_or(0, |time| time.as_nanos())
        ))
    };
    let mut stamps = scan.files.iter().map(stamp).collect::<Result<Vec<_>>>()?;
    stamps.sort();
    stamps.dedup();
    stamps.push(scan.info().data.rsplit_once("::").map_or("", |(_, dataset)| dataset).into());
    Ok(hash::hex(stamps.concat().into_bytes()))
}

use crate::error::InFile;
use crate::io::Scan;
use crate::{Result, hash};

/// A hash that changes with the name, the size or the date of any of a scan's files.
pub(super) fn fingerprint(scan: &Scan) -> Result<String> {
    let stamp = |path: &std::path::PathBuf| {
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

//! Finds the files that a scanner's description names, as Windows would: whatever their case.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::folder;
use crate::{Error, Result};

/// A folder's files.
pub(in crate::io) struct Listing {
    folder: PathBuf,
    by_name: HashMap<String, PathBuf>,
    by_outline: HashMap<String, PathBuf>,
    /// What its images' names end in.
    pub(in crate::io) extensions: &'static [&'static str],
}

/// A name with one mark for each run of letters outside ASCII.
fn outline(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|a, b| !a.is_ascii() && !b.is_ascii());
    runs.map(|run| if run[0].is_ascii() { run[0].to_ascii_lowercase() as char } else { '?' })
        .collect()
}

impl Listing {
    /// An empty path is the working folder.
    pub(in crate::io) fn new(folder: &Path) -> Result<Self> {
        let listed = folder::list(if folder == "" { ".".as_ref() } else { folder })?;
        let names = || listed.iter().filter_map(|path| path.file_name());
        let by = |key: fn(&str) -> String| {
            names().map(|name| (key(&name.to_string_lossy()), folder.join(name))).collect()
        };
        Ok(Self {
            folder: folder.into(),
            by_name: by(str::to_lowercase),
            by_outline: by(outline),
            extensions: &["tif", "tiff"],
        })
    }

    pub(in crate::io) fn beside(file: &Path) -> Result<Self> {
        Self::new(file.parent().unwrap_or(file))
    }

    pub(in crate::io) fn find(&self, name: &str) -> Option<PathBuf> {
        // A description in a Windows code page has lost its accents in decoding.
        let found = if name.contains(char::REPLACEMENT_CHARACTER) {
            self.by_outline.get(&outline(name))
        } else {
            self.by_name.get(&name.to_lowercase())
        }?;
        [self.folder.join(name), found.clone()].into_iter().find(|path| path.is_file())
    }

    /// The image of a prefix and a number.
    fn image(&self, (prefix, digits): (&str, usize), number: usize) -> Option<PathBuf> {
        self.extensions
            .iter()
            .find_map(|end| self.find(&format!("{prefix}{number:0digits$}.{end}")))
    }

    /// The images with these `numbers`. Each of the `namings` is a prefix and a count of digits,
    /// and the first that the folder uses is taken.
    pub(in crate::io) fn series(
        &self,
        namings: &[(&str, usize)],
        numbers: Range<usize>,
    ) -> Result<Vec<PathBuf>> {
        // A name has at most 255 letters, whatever a description claims.
        let namings = || namings.iter().map(|&(prefix, digits)| (prefix, digits.min(255)));
        let is_used =
            |naming: &_| numbers.clone().take(9).any(|n| self.image(*naming, n).is_some());
        let (prefix, digits) = namings().find(is_used).or(namings().next()).unwrap_or_default();
        let image = |number| {
            self.image((prefix, digits), number).ok_or_else(|| {
                let path =
                    self.folder.join(format!("{prefix}{number:0digits$}.{}", self.extensions[0]));
                let (place, count) = (number - numbers.start + 1, numbers.len());
                let reason = format!("it is missing, and is image {place} of the scan's {count}");
                Error::file_of_kind(ErrorKind::NotFound, &path, reason)
            })
        };
        numbers.clone().map(image).collect()
    }
}

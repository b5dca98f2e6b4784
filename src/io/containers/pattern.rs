//! Expands a pattern such as `scan[1]/p_*.tif`. Whatever exists as it is written is taken so.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::folder;
use crate::Result;
use crate::error::InFile;
use crate::settings::names::escape;

pub(super) fn is_pattern(name: &OsStr) -> bool {
    name.as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte))
}

/// The scans that an input stands for. A shell that expands no patterns leaves that to be done here.
#[cfg(feature = "cli")]
pub(crate) fn scans_in(input: &Path) -> Vec<PathBuf> {
    let found = if input.exists() { Vec::new() } else { expand(input).unwrap_or_default() };
    let is_one = found.is_empty() || !folder::images(found.iter().cloned()).is_empty();
    if is_one { vec![input.into()] } else { found }
}

pub(super) fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let within = found.iter().map(|folder| matches(folder, part));
        found = within.collect::<Result<Vec<_>>>()?.concat();
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    Ok(found)
}

fn matches(folder: &Path, part: &OsStr) -> Result<Vec<PathBuf>> {
    let (written, listed) = (folder.join(part), Path::new(".").join(folder));
    if !is_pattern(part) || written.exists() || !listed.is_dir() {
        return Ok(vec![written]);
    }
    let entries = folder::list(&listed)?;
    let names = || entries.iter().filter_map(|entry| entry.file_name());
    if part == "**" {
        let inner = names().map(|name| folder.join(name));
        let inner = inner.filter(|path| path.is_dir() && !path.is_symlink());
        let mut all =
            inner.map(|inner| matches(&inner, part)).collect::<Result<Vec<_>>>()?.concat();
        all.push(folder.into());
        return Ok(all);
    }
    let like = |pattern: &str| -> Result<Vec<_>> {
        let pattern = Pattern::new(pattern).in_file(&written)?;
        Ok(names()
            .filter(|name| pattern.matches(&escape(name)))
            .map(|name| folder.join(name))
            .collect())
    };
    let with_brackets = like(&escape(part).replace('[', "[[]"))?;
    if with_brackets.is_empty() { like(&escape(part)) } else { Ok(with_brackets) }
}

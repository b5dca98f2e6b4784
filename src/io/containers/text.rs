//! What text files have in common.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::InFile;
use crate::{Error, Result};

/// A file's bytes, if it has at most `limit`.
pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).in_file(path)?;
    if bytes.len() as u64 > limit {
        let reason = format!("it is longer than the {} MiB that such a file may be", limit >> 20);
        return Err(Error::file(path, reason));
    }
    Ok(bytes)
}

/// Its lines, whatever ends them.
pub(super) fn raw_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

pub(super) fn is_padding(c: char) -> bool {
    c.is_whitespace() || c.is_control() || c == '\u{feff}'
}

/// The same with no padding.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    raw_lines(text).map(|line| line.trim_matches(is_padding))
}

/// A finite number with a decimal point or comma.
pub(super) fn number(text: &str) -> Option<f64> {
    let text = text.replace(',', ".").replace('\u{2212}', "-");
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// As much of a value as a message should show.
pub(super) fn shown(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}

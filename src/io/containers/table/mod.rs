//! The one reader of text tables: angles, image keys, shifts, views and the scanners' lists.
//!
//! `grid` finds the rows of numbers, `heading` says what their columns are called, and `columns`
//! takes those that are wanted. A column is taken by a name that is known, or by its place where
//! there is no heading. It is never guessed at.

mod columns;
mod grid;
mod heading;
mod line;

use std::path::Path;

pub use columns::{Column, List, angles, keys, per_image, shifts, views};

use super::text;
use crate::Result;
use crate::error::InFile;

/// Room for a million pairs as NumPy saves them.
const MAX_BYTES: u64 = 64 << 20;

/// Reads a file with one of this module's parsers.
pub(in crate::io) fn read<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T, String>,
) -> Result<T> {
    parse(&text::read(path, MAX_BYTES)?).in_file(path)
}

#[cfg(test)]
mod tests;

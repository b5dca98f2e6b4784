//! Reads Zarr arrays of versions 2 and 3, from a folder.

mod array;
mod metadata;

use std::path::{Path, PathBuf};

pub(in crate::io) use array::Array;

use super::folder;
use crate::Result;

/// Groups are searched this deep.
const DEPTH: usize = 4;

/// Whether a folder is an array or a group.
pub(in crate::io) fn is_store(path: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| path.join(name).is_file())
}

/// The arrays at or under a path.
pub(in crate::io) fn arrays(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut level) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..DEPTH {
        for path in std::mem::take(&mut level) {
            match metadata::is_array(&path)? {
                true => found.push(path),
                false => {
                    level.extend(folder::list(&path)?.into_iter().filter(|inner| is_store(inner)))
                }
            }
        }
    }
    Ok(found)
}

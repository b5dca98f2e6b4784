//! Gives a finished volume its name. An earlier volume and its record go together or not at all.

use std::fs;
use std::path::Path;

use super::target::Target;
use crate::error::InFile;
use crate::io::volumes::write_whole;
use crate::{Error, Result, disk};

/// Where the earlier volume and record wait, in the workspace, until the new ones are in place.
pub(super) const REPLACED: &str = "replaced";
const REPLACED_RECORD: &str = "replaced.json";
const NEW_RECORD: &str = ".record";

/// Moves the workspace's volume to the target. If that fails, what was there is there again.
pub(super) fn replace(target: &Target, workspace: &Path, record: &str) -> Result<()> {
    let (path, sidecar) = (&target.path, target.format.sidecar(&target.path));
    // Each is (from, to, the name that the user knows).
    let mut moves = Vec::new();
    if path.exists() {
        moves.push((path.clone(), workspace.join(REPLACED), path));
    }
    if let Some(sidecar) = &sidecar {
        write_whole(&workspace.join(NEW_RECORD), record)?;
        if sidecar.is_file() {
            moves.push((sidecar.clone(), workspace.join(REPLACED_RECORD), sidecar));
        }
        moves.push((workspace.join(NEW_RECORD), sidecar.clone(), sidecar));
    }
    moves.push((workspace.join("volume"), path.clone(), path));

    for (done, (from, to, name)) in moves.iter().enumerate() {
        let Err(error) = disk::rename(from, to) else { continue };
        for (from, to, _) in moves[..done].iter().rev() {
            disk::rename(to, from).in_file(to)?;
        }
        let remedy =
            if disk::is_in_use(&error) { "close the program that has it open, and " } else { "" };
        let reason = format!(
            "it cannot be replaced, and is left as it was ({error}); \
             {remedy}add `resume` to put the finished volume there"
        );
        return Err(Error::file_of_kind(error.kind(), name, reason));
    }
    Ok(())
}

/// Puts back what a run that was killed in [`replace`] had moved aside.
pub(super) fn restore(target: &Target, workspace: &Path) -> Result<()> {
    let (volume, record) = (workspace.join(REPLACED), workspace.join(REPLACED_RECORD));
    if target.path.exists() {
        return Ok(());
    }
    if let Some(sidecar) = target.format.sidecar(&target.path).filter(|_| record.exists()) {
        fs::rename(&record, sidecar).in_file(&record)?;
    }
    if volume.exists() {
        fs::rename(&volume, &target.path).in_file(&volume)?;
    }
    Ok(())
}

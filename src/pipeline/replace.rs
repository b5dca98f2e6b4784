//! Gives a finished volume its name. An earlier volume and its record go together or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use super::target::{Target, names};
use crate::error::InFile;
use crate::io::volumes::{VGI_TEXT, write_whole};
use crate::{Error, Result, disk};

/// Where the earlier volume and record wait, in the workspace, until the new ones are in place.
pub(super) const REPLACED: &str = "replaced";
pub(super) const REPLACED_SIDECARS: [&str; 2] = ["replaced.json", "replaced.vgi"];
const NEW_RECORD: &str = ".record";
const NEW_SIDECARS: [&str; 2] = [NEW_RECORD, ".text"];
/// Where the parts of an earlier volume wait, and the mark that all of them are there.
pub(super) const EARLIER: &str = "earlier";
const EMPTIED: &str = ".emptied";

/// From where, to where, and the name that the user knows.
type Move = (PathBuf, PathBuf, PathBuf);

/// Moves the workspace's volume to the target. If that fails, what was there is there again.
pub(super) fn replace(target: &Target, workspace: &Path, record: &str) -> Result<()> {
    if target.format.is_folder() {
        // The record's date tells a later run which slices have been edited since.
        let own = workspace.join("volume").join(target.format.record_name());
        write_whole(&own, fs::read(&own).in_file(&own)?)?;
    }
    let fills = target.format.is_folder() && target.path.is_dir();
    let moves = if fills {
        into_folder(target, workspace)?
    } else {
        in_place_of(target, workspace, record)?
    };
    for (done, (from, to, name)) in moves.iter().enumerate() {
        let Err(error) = disk::rename(from, to) else { continue };
        for (from, to, _) in moves[..done].iter().rev() {
            disk::rename(to, from).in_file(to)?;
        }
        let _ = fs::remove_dir(workspace.join(EARLIER));
        let remedy =
            if disk::is_in_use(&error) { "close the program that has it open, and " } else { "" };
        let reason = format!(
            "it cannot be replaced, and is left as it was ({error}); \
             {remedy}add `resume` to put the finished volume there"
        );
        return Err(Error::file_of_kind(error.kind(), name, reason));
    }
    // From here on, nothing is ever put back.
    let _ = fs::remove_dir(workspace.join("volume"));
    Ok(())
}

fn in_place_of(target: &Target, workspace: &Path, record: &str) -> Result<Vec<Move>> {
    let (path, mut moves) = (&target.path, Vec::new());
    if path.exists() {
        moves.push((path.clone(), workspace.join(REPLACED), path.clone()));
    }
    for (index, sidecar) in target.sidecars().into_iter().enumerate() {
        let [new, replaced] =
            [NEW_SIDECARS, REPLACED_SIDECARS].map(|names| workspace.join(names[index]));
        let text = if index == 0 {
            record.into()
        } else {
            fs::read(workspace.join(VGI_TEXT)).in_file(workspace)?
        };
        write_whole(&new, text)?;
        if sidecar.is_file() {
            moves.push((sidecar.clone(), replaced, sidecar.clone()));
        }
        moves.push((new, sidecar.clone(), sidecar));
    }
    moves.push((workspace.join("volume"), path.clone(), path.clone()));
    Ok(moves)
}

/// A folder that is there stays, with its owner and its mode. It has a record only while it holds
/// a whole volume.
fn into_folder(target: &Target, workspace: &Path) -> Result<Vec<Move>> {
    let [earlier, volume, unmarked] =
        [EARLIER, "volume", NEW_RECORD].map(|name| workspace.join(name));
    fs::create_dir_all(&earlier).in_file(&earlier)?;
    write_whole(&unmarked, "")?;
    let mut moves = parts(target, &target.path, &earlier);
    moves.reverse();
    moves.push((unmarked, workspace.join(EMPTIED), target.path.clone()));
    moves.extend(parts(target, &volume, &target.path));
    Ok(moves)
}

/// The moves that take a volume from one folder to another, with its record last.
fn parts(target: &Target, from: &Path, to: &Path) -> Vec<Move> {
    let mut names = names(from);
    names.retain(|name| target.format.owns(name));
    names.sort_by_key(|name| name == target.format.record_name());
    names.iter().map(|name| (from.join(name), to.join(name), target.path.clone())).collect()
}

/// Puts back what a run that was killed in [`replace`] had moved. It is false, and does nothing,
/// if the new volume had its place already.
pub(super) fn restore(target: &Target, workspace: &Path) -> Result<bool> {
    let [earlier, new, mark] = [EARLIER, "volume", EMPTIED].map(|name| workspace.join(name));
    if !new.exists() || mark.exists() && !new.join(target.format.record_name()).exists() {
        let _ = fs::remove_dir(new);
        return Ok(false);
    }
    let undo = |moves: Vec<Move>| {
        moves.iter().try_for_each(|(from, to, _)| fs::rename(from, to).in_file(from))
    };
    if mark.exists() {
        undo(parts(target, &target.path, &new))?;
        fs::remove_file(&mark).in_file(&mark)?;
    }
    if earlier.exists() {
        undo(parts(target, &earlier, &target.path))?;
        fs::remove_dir(&earlier).in_file(&earlier)?;
    }
    let volume = workspace.join(REPLACED);
    if target.path.exists() {
        return Ok(true);
    }
    for (index, sidecar) in target.sidecars().into_iter().enumerate() {
        let [new, replaced] =
            [NEW_SIDECARS, REPLACED_SIDECARS].map(|names| workspace.join(names[index]));
        if replaced.exists() {
            fs::rename(&replaced, sidecar).in_file(&replaced)?;
        } else if volume.exists() && !new.exists() {
            // The new record must not end up beside an earlier volume that had none.
            drop(fs::remove_file(sidecar));
        }
    }
    if volume.exists() {
        fs::rename(&volume, &target.path).in_file(&volume)?;
    }
    Ok(true)
}

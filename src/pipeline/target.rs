//! Where a volume goes, and whether it may.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::io::volumes::{Format, RECORD, is_litter};
use crate::settings::{DataType, Settings};
use crate::{Error, Result};

const INSIDE: &str = ".backray";

pub(super) struct Target {
    /// With links resolved.
    pub(super) path: PathBuf,
    pub(super) format: Format,
    /// What the workspace's name starts with.
    stem: PathBuf,
}

/// An absolute path with links resolved, as far as it exists.
pub(crate) fn resolved(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).in_file(path)?;
    let real = |start: &Path| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?));
    Ok(path.ancestors().find_map(real).map_or(path.clone(), |(start, rest)| {
        start.components().chain(rest.components()).collect()
    }))
}

/// The names in a folder, if it is one.
pub(super) fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// Whether a name is one that the system, or a run of backray's, leaves in a folder unasked.
fn is_incidental(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"].contains(&name)
        || ["._", ".nfs", INSIDE].iter().any(|start| name.starts_with(start))
        || is_litter(name)
}

fn is_taken(path: &Path) -> bool {
    path.exists()
        && (path.read_dir().is_err() || !names(path).iter().all(|name| is_incidental(name)))
}

/// The workspace is inside a folder that the user made, where it has that folder's owner, mode
/// and file system. It is beside one that holds a volume, if files can move between the two.
fn stem(path: &Path, format: Format) -> PathBuf {
    let inside = path.join(INSIDE);
    let is_begun = |stem: &Path| {
        ["partial", "finishing"].iter().any(|end| stem.with_added_extension(end).exists())
    };
    let can_move_in = || {
        let trial = tempfile::NamedTempFile::new_in(path.parent()?).ok()?.into_temp_path();
        let moved = path.join(trial.file_name()?);
        fs::rename(&trial, &moved).and_then(|()| fs::remove_file(&moved)).ok()
    };
    let is_beside = !format.is_folder()
        || !path.is_dir()
        || !is_begun(&inside)
            && (is_begun(path) || path.join(format.record_name()).exists())
            && can_move_in().is_some();
    if is_beside { path.into() } else { inside }
}

impl Target {
    /// Refuses anything that would harm one of the `inputs`.
    pub(super) fn new(job: &Settings, inputs: &[PathBuf]) -> Result<Self> {
        if job.output.as_os_str().is_empty() {
            return Err(Error::Parameter("the output has no name".into()));
        }
        let (path, mut format) = (resolved(&job.output)?, Format::of(&job.output));
        // An earlier release made folders of names that are now those of other formats.
        let is_begun = path.with_added_extension("partial").join("volume").join(RECORD).exists();
        if is_begun || job.resume && path.join(RECORD).exists() {
            format = Format::Slices;
        }
        if job.shard.is_some_and(|(_, count)| count > 1) && !format.is_folder() {
            return Err(Error::Parameter(
                "`shard` needs a TIFF folder or a .zarr store as the output".into(),
            ));
        }
        if job.imagej && format != Format::Stack {
            return Err(Error::Parameter("`imagej` needs a .tif stack as the output".into()));
        }
        if job.compress && !matches!(format, Format::Zarr | Format::Hdf5(_)) {
            return Err(Error::Parameter("`compress` needs a .zarr, .h5 or .nx output".into()));
        }
        if format == Format::Mrc && job.dtype == DataType::U8 {
            return Err(Error::Parameter("MRC has no unsigned bytes; use `dtype=u16`".into()));
        }
        if Format::is_foreign(&job.output) && !path.is_dir() && !is_begun {
            return Err(Error::Parameter(format!(
                "{}: that format is not written; the output is .h5, .nx, .mrc, .npy, .tif or .zarr, or else a folder of TIFFs",
                job.output.display()
            )));
        }
        let preview = job.preview.as_deref().map(resolved).transpose()?;
        if let Some(preview) =
            preview.as_ref().filter(|preview| **preview == path || preview.is_dir())
        {
            return Err(Error::Parameter(format!("the preview cannot be {}", preview.display())));
        }
        let written: Vec<_> = [Some(path.clone()), format.sidecar(&path), preview]
            .into_iter()
            .flatten()
            .filter(|path| path.exists())
            .collect();
        for input in inputs
            .iter()
            .filter(|_| !written.is_empty())
            .filter_map(|input| input.canonicalize().ok())
        {
            if let Some(path) = written.iter().find(|path| input.starts_with(path)) {
                return Err(Error::file(
                    path,
                    "it is the input, or holds it, and is never overwritten",
                ));
            }
        }
        Ok(Self { stem: stem(&path, format), path, format })
    }

    /// The path of the workspace, or of another thing that goes with it.
    pub(super) fn beside(&self, extension: &str) -> PathBuf {
        self.stem.with_added_extension(extension)
    }

    /// Refuses to replace anything unasked, and ever to delete a folder of other things. A volume
    /// that this very job made may be replaced, which `is_own` says.
    pub(super) fn check_free(&self, job: &Settings, is_own: bool) -> Result<()> {
        let (sidecar, preview) =
            (self.format.sidecar(&self.path), job.preview.as_deref().map(resolved).transpose()?);
        // A run that was killed while finishing may have left its sidecar.
        let mut paths =
            [Some(&self.path), sidecar.as_ref().filter(|_| !job.resume), preview.as_ref()]
                .into_iter()
                .flatten();
        if let Some(path) = paths.find(|path| !job.overwrite && !is_own && is_taken(path)) {
            return Err(Error::exists(path));
        }
        if self.path.exists() && !self.path.is_dir() && !self.path.is_file() {
            return Err(Error::file(&self.path, "it is not a regular file or a folder"));
        }
        let has_record = self.path.is_dir() && self.format.record(&self.path).is_some();
        for name in names(&self.path) {
            if !(has_record && self.format.owns(&name)
                || is_incidental(&name)
                || Some(self.path.join(&name)) == preview)
            {
                return Err(Error::file(
                    &self.path,
                    format!("it holds {name}, which backray did not write, so it is not replaced"),
                ));
            }
        }
        Ok(())
    }
}

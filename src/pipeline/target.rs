//! Where a volume goes, and whether it may.

use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::io::volumes::Format;
use crate::settings::Settings;
use crate::{Error, Result};

pub(super) struct Target {
    /// With links resolved.
    pub(super) path: PathBuf,
    pub(super) format: Format,
}

/// An absolute path with links resolved, as far as it exists.
fn resolved(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).in_file(path)?;
    let real = |start: &Path| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?));
    Ok(path.ancestors().find_map(real).map_or(path.clone(), |(start, rest)| {
        start.components().chain(rest.components()).collect()
    }))
}

fn is_taken(path: &Path) -> bool {
    path.exists() && path.read_dir().map_or(true, |mut entries| entries.next().is_some())
}

impl Target {
    /// Refuses anything that would harm one of the `inputs`.
    pub(super) fn new(job: &Settings, inputs: &[PathBuf]) -> Result<Self> {
        if job.output.as_os_str().is_empty() {
            return Err(Error::Parameter("the output has no name".into()));
        }
        let (path, format) = (resolved(&job.output)?, Format::of(&job.output));
        if job.shard.is_some_and(|(_, count)| count > 1) && !format.is_folder() {
            return Err(Error::Parameter(
                "`shard` needs a TIFF folder or a .zarr store as the output".into(),
            ));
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
        Ok(Self { path, format })
    }

    /// Refuses to replace anything unasked, and ever to delete a folder of other things.
    pub(super) fn check_free(&self, job: &Settings) -> Result<()> {
        let (sidecar, preview) =
            (self.format.sidecar(&self.path), job.preview.as_deref().map(resolved).transpose()?);
        // A run that was killed while finishing may have left its sidecar.
        let mut names =
            [Some(&self.path), sidecar.as_ref().filter(|_| !job.resume), preview.as_ref()]
                .into_iter()
                .flatten();
        if let Some(path) = names.find(|path| !job.overwrite && is_taken(path)) {
            return Err(Error::exists(path));
        }
        if self.path.exists() && !self.path.is_dir() && !self.path.is_file() {
            return Err(Error::file(&self.path, "it is not a regular file or a folder"));
        }
        for entry in self.path.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let litter = [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&&*name)
                || name.starts_with("._");
            let ours = self.format.owns(&name) && self.format.record(&self.path).is_some();
            if !(ours || litter || Some(entry.path()) == preview) {
                return Err(Error::file(
                    &self.path,
                    format!("it holds {name}, which backray did not write, so it is not replaced"),
                ));
            }
        }
        Ok(())
    }
}

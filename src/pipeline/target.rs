//! Where a volume goes.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::error::InFile;
use crate::io::volumes::{Format, Page, Plain, RECORD, is_litter};
use crate::settings::{DataType, Settings};
use crate::{Error, Result};

const INSIDE: &str = ".backray";

pub(super) struct Target {
    /// That of the slices, with links resolved.
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) preview: Option<PathBuf>,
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
pub(super) fn is_incidental(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"].contains(&name)
        || ["._", ".nfs", INSIDE].iter().any(|start| name.starts_with(start))
        || is_litter(name)
}

/// Refuses a name that only a shell would have taken for a home folder.
pub(super) fn check_tilde(path: &Path) -> Result<()> {
    let mut parts = path.components();
    let Some(Component::Normal(first)) = parts.next() else { return Ok(()) };
    let is_home =
        first == "~" || first.as_encoded_bytes().starts_with(b"~") && parts.next().is_some();
    if is_home && !Path::new(first).exists() {
        let path = path.display();
        return Err(Error::Parameter(format!(
            "{path}: only a shell knows what ~ stands for; write the whole path"
        )));
    }
    Ok(())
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
    /// Refuses a name that does not suit the job.
    pub(super) fn new(job: &Settings) -> Result<Self> {
        if job.output.as_os_str().is_empty() {
            return Err(Error::Parameter("the output has no name".into()));
        }
        [&job.output].into_iter().chain(&job.preview).try_for_each(|path| check_tilde(path))?;
        let (path, mut format) = (resolved(&job.output)?, Format::of(&job.output));
        // An earlier release made folders of names that are now those of other formats.
        let has_tiffs = |folder: &Path| {
            let record = Format::TIFF_FOLDER.record(folder);
            folder.join(RECORD).exists()
                && (!format.needs_integers() || record.is_some_and(|record| record.revision < 3))
        };
        let is_begun = has_tiffs(&path.with_added_extension("partial").join("volume"));
        if is_begun || job.resume && has_tiffs(&path) {
            format = Format::TIFF_FOLDER;
        }
        if job.shard.is_some_and(|(_, count)| count > 1) && !format.is_folder() {
            return Err(Error::Parameter(
                "`shard` needs a folder of slices or a .zarr store as the output".into(),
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
        if format == Format::Slices(Page::Dicom) && job.dtype == DataType::U8 {
            return Err(Error::Parameter("a DICOM CT image has 16 bits; use `dtype=u16`".into()));
        }
        if Format::is_foreign(&job.output) && !path.is_dir() && !is_begun {
            return Err(Error::Parameter(format!(
                "{}: that format is not written; the output is .h5, .nx, .mrc, .npy, .tif, .zarr, .nii, .nii.gz, .nrrd, .mha, .vgi, .dcm or .png, or else a folder of TIFFs, whose name may end in a slash",
                job.output.display()
            )));
        }
        let preview = job.preview.as_deref().map(resolved).transpose()?;
        if let Some(preview) =
            preview.as_ref().filter(|preview| **preview == path || preview.is_dir())
        {
            return Err(Error::Parameter(format!("the preview cannot be {}", preview.display())));
        }
        let stem = stem(&path, format);
        let path =
            if format == Format::Plain(Plain::Vgi) { path.with_extension("vol") } else { path };
        Ok(Self { stem, path, format, preview })
    }

    /// The small files that go with the volume: its record, and then a VGI's text.
    pub(super) fn sidecars(&self) -> Vec<PathBuf> {
        let text =
            (self.format == Format::Plain(Plain::Vgi)).then(|| self.path.with_extension("vgi"));
        self.format.sidecar(&self.path).into_iter().chain(text).collect()
    }

    /// The path of the workspace, or of another thing that goes with it.
    pub(super) fn beside(&self, extension: &str) -> PathBuf {
        self.stem.with_added_extension(extension)
    }

    /// Every path that the job may replace or remove.
    pub(super) fn written(&self) -> Vec<PathBuf> {
        let workspaces = ["partial", "finishing"].map(|extension| self.beside(extension));
        let files =
            [self.path.clone()].into_iter().chain(self.sidecars()).chain(self.preview.clone());
        files.chain(workspaces).collect()
    }
}

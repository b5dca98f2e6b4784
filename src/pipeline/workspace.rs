//! The folder `OUTPUT.partial`, which holds a volume until it is complete.
//!
//! | name | holds |
//! | --- | --- |
//! | `state.json` | the [`State`] that every shard and every resumed run follows |
//! | `volume` | the slices so far |
//! | `shard-I.log` | a line of `index checksum` for each slice that shard I wrote |
//! | `shard-I.done` | nothing: it marks that shard I has finished |

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::replace::{REPLACED, replace, restore};
use super::target::Target;
use crate::disk;
use crate::error::InFile;
use crate::io::volumes::{Record, staged, write_whole};
use crate::settings::Settings;
use crate::{Error, Monitor, Result};

/// The version of the workspace.
const FORMAT: u64 = 1;

/// Read first, since a later format's state may have any other fields.
#[derive(Deserialize)]
struct Version {
    format: u64,
}

#[derive(Serialize, Deserialize)]
struct State {
    format: u64,
    shards: usize,
    /// What the volume will say of itself, with the centre and the range that were decided.
    record: Record,
}

/// What must stay the same from run to run.
pub(super) struct Request<'a> {
    pub(super) settings: &'a Settings,
    pub(super) fingerprint: String,
}

pub(super) struct Workspace<'a> {
    target: &'a Target,
    folder: PathBuf,
    shard: usize,
    shards: usize,
}

impl<'a> Workspace<'a> {
    /// Undoes what a run that was killed while finishing left half done.
    pub(super) fn new(target: &'a Target, (shard, shards): (usize, usize)) -> Result<Self> {
        let workspace =
            Self { target, folder: target.path.with_added_extension("partial"), shard, shards };
        let finishing = workspace.finishing();
        if finishing.join("volume").exists() && finishing.join("state.json").exists() {
            restore(target, &finishing)?;
            fs::rename(&finishing, &workspace.folder).in_file(&finishing)?;
        } else if finishing.join("state.json").exists() || is_left_over(&finishing) {
            let _ = fs::remove_dir_all(&finishing);
        }
        for entry in workspace.folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_shard =
                name.starts_with("shard-") && (name.ends_with(".log") || name.ends_with(".done"));
            if !(is_shard
                || name.starts_with('.')
                || ["state.json", "volume", "volume.start"].contains(&&*name))
            {
                return Err(Error::file(
                    &workspace.folder,
                    format!("it is needed for the unfinished volume, but holds {name}"),
                ));
            }
        }
        Ok(workspace)
    }

    fn finishing(&self) -> PathBuf {
        self.target.path.with_added_extension("finishing")
    }

    fn file(&self, shard: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("shard-{shard}.{extension}"))
    }

    pub(super) fn volume(&self) -> PathBuf {
        self.folder.join("volume")
    }

    /// This shard's part of `count` slices.
    pub(super) fn share(&self, count: usize) -> Range<usize> {
        self.bound(self.shard, count)..self.bound(self.shard + 1, count)
    }

    /// The shard that has one of `count` slices.
    pub(super) fn owner(&self, index: usize, count: usize) -> usize {
        (0..self.shards).find(|&shard| index < self.bound(shard + 1, count)).unwrap_or(0)
    }

    fn bound(&self, shard: usize, count: usize) -> usize {
        (shard as u128 * count as u128 / self.shards as u128) as usize
    }

    /// The record to follow, if another shard or an earlier run has set one.
    pub(super) fn join(&self, request: &Request<'_>) -> Result<Option<Record>> {
        let job = request.settings;
        // Whoever decides for all the shards also answers for them.
        let (restart, whole) = (job.overwrite && !job.resume, self.shards == 1 || job.decide_only);
        let own = if whole { 0..self.shards } else { self.shard..self.shard + 1 };
        for shard in own.filter(|&shard| self.file(shard, "log").exists()) {
            self.lock(shard)?;
            if !job.resume && !job.overwrite {
                return Err(Error::file(
                    &self.folder,
                    "an unfinished run is there; pass `resume=true` to go on, or `overwrite=true` to start again",
                ));
            }
        }
        if restart && whole && self.folder.exists() {
            fs::remove_dir_all(&self.folder).in_file(&self.folder)?;
        }
        let state = self.state(request)?;
        if restart {
            for extension in ["done", "log"] {
                let _ = fs::remove_file(self.file(self.shard, extension));
            }
        }
        Ok(state)
    }

    fn state(&self, request: &Request<'_>) -> Result<Option<Record>> {
        let path = self.folder.join("state.json");
        let text = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.in_file(&path)?,
        };
        let refuse = |why: String| {
            Err(Error::file(
                &self.folder,
                format!("its run cannot go on, since {why}; remove it to start again"),
            ))
        };
        if let Ok(Version { format }) = serde_json::from_slice(&text)
            && format > FORMAT
        {
            return refuse(format!("it has format {format}, from a later backray"));
        }
        match serde_json::from_slice(&text) {
            Err(error) => refuse(format!("its state is damaged ({error})")),
            Ok(State { shards, .. }) if shards != self.shards => {
                refuse(format!("it was cut into {shards} shards"))
            }
            Ok(State { record, .. }) => record
                .difference(request.settings, &request.fingerprint)
                .map_or(Ok(Some(record)), refuse),
        }
    }

    /// Sets the state, unless another shard was quicker, and returns the record that holds.
    pub(super) fn publish(&self, request: &Request<'_>, record: Record) -> Result<Record> {
        let (path, state) =
            (self.folder.join("state.json"), State { format: FORMAT, shards: self.shards, record });
        fs::create_dir_all(&self.folder).in_file(&self.folder)?;
        let published = staged(&path, &serde_json::to_vec_pretty(&state).in_file(&path)?)?
            .persist_noclobber(&path);
        match published {
            Ok(_) => Ok(state.record),
            Err(error) => self.state(request)?.ok_or_else(|| Error::file(&path, error)),
        }
    }

    /// Opens this shard's journal, and locks it against a second run.
    pub(super) fn journal(&self) -> Result<Journal> {
        let journal = self.lock(self.shard)?;
        let _ = fs::remove_file(self.file(self.shard, "done"));
        Ok(journal)
    }

    fn lock(&self, shard: usize) -> Result<Journal> {
        let path = self.file(shard, "log");
        let file =
            File::options().read(true).append(true).create(true).open(&path).in_file(&path)?;
        // Some cluster file systems have no locks, and only lose this guard.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::file(&self.folder, "another run is writing there now"));
        }
        Ok(Journal { file, path })
    }

    /// Marks this shard as finished. If it is the last, lets `inspect` see the whole volume, gives
    /// it its name, and returns true.
    pub(super) fn finish(
        &self,
        record: &str,
        monitor: &Monitor,
        inspect: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<bool> {
        write_whole(&self.file(self.shard, "done"), "")?;
        // Of shards that finish together, only one can rename the folder.
        let finishing = self.finishing();
        if !(0..self.shards).all(|shard| self.file(shard, "done").exists()) {
            return Ok(false);
        }
        match disk::rename(&self.folder, &finishing) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            renamed => renamed.in_file(&finishing)?,
        }
        let placed = inspect(&finishing.join("volume"))
            .and_then(|()| replace(self.target, &finishing, record));
        if let Err(error) = placed {
            // If the earlier volume could not even be put back, the next run does that.
            if !finishing.join(REPLACED).exists() {
                let _ = disk::rename(&finishing, &self.folder);
            }
            return Err(error);
        }
        if let Err(error) = fs::remove_dir_all(&finishing) {
            monitor
                .warn(format!("{} is left over, and can be deleted: {error}", finishing.display()));
        }
        Ok(true)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }
}

/// Whether it holds only an earlier volume, which a viewer had open when it was to be deleted.
fn is_left_over(finishing: &Path) -> bool {
    let names = finishing.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.eq([REPLACED])
}

pub(super) struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// The checksum of each slice that was written.
    pub(super) fn entries(&mut self) -> Result<HashMap<usize, u32>> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).in_file(&self.path)?;
        let entry = |line: &str| {
            let (index, checksum) = line.split_once(' ')?;
            Some((index.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?))
        };
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(entry).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() == 0)
    }

    /// The line break comes first, so that a line cut short spoils no other.
    pub(super) fn add(&self, index: usize, checksum: u32) -> Result<()> {
        (&self.file).write_all(format!("\n{index} {checksum:08x}").as_bytes()).in_file(&self.path)
    }
}

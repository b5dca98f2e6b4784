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
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Job;
use super::target::Target;
use crate::error::InFile;
use crate::io::volume::{staged, write_whole};
use crate::{Error, Result};

/// The version of the workspace and of the record.
pub(super) const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) format: u64,
    pub(super) shards: usize,
    /// What the volume will say of itself, with the centre and the range that were decided.
    pub(super) record: Value,
}

/// What must stay the same from run to run.
pub(super) struct Request {
    pub(super) parameters: Map<String, Value>,
    /// The parameters' defaults, which stand for those that an earlier release did not have.
    pub(super) defaults: Map<String, Value>,
    pub(super) fingerprint: String,
}

impl Request {
    /// How a record's run differs from this one, if it does.
    pub(super) fn difference(&self, record: &Value) -> Option<String> {
        // The fingerprint tells whether other names lead to the same files.
        let compared = self.parameters.iter().filter(|(name, _)| *name != "input");
        let earlier = |name: &String| record["parameters"].get(name).or(self.defaults.get(name));
        match compared.into_iter().find(|(name, value)| earlier(name) != Some(value)) {
            Some((name, _)) => Some(format!("--{} has changed", name.replace('_', "-"))),
            None => (record["input_fingerprint"] != *self.fingerprint)
                .then(|| "the input has changed".into()),
        }
    }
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
            if !target.path.exists() {
                let _ = fs::rename(finishing.join("replaced"), &target.path);
            }
            fs::rename(&finishing, &workspace.folder).in_file(&finishing)?;
        } else if finishing.join("state.json").exists() {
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

    /// The state to follow, if another shard or an earlier run has set one.
    pub(super) fn join(&self, request: &Request, job: &Job) -> Result<Option<State>> {
        // Whoever decides for all the shards also answers for them.
        let (restart, whole) = (job.overwrite && !job.resume, self.shards == 1 || job.decide_only);
        let own = if whole { 0..self.shards } else { self.shard..self.shard + 1 };
        for shard in own.filter(|&shard| self.file(shard, "log").exists()) {
            self.lock(shard)?;
            if !job.resume && !job.overwrite {
                return Err(Error::file(
                    &self.folder,
                    "an unfinished run is there; pass --resume to go on, or --overwrite to start again",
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

    fn state(&self, request: &Request) -> Result<Option<State>> {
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
        match serde_json::from_slice::<State>(&text) {
            Err(error) => refuse(format!("its state is damaged ({error})")),
            Ok(State { format, .. }) if format > FORMAT => {
                refuse(format!("it has format {format}, from a later backray"))
            }
            Ok(State { shards, .. }) if shards != self.shards => {
                refuse(format!("it was cut into {shards} shards"))
            }
            Ok(state) => request.difference(&state.record).map_or(Ok(Some(state)), refuse),
        }
    }

    /// Sets the state, unless another shard was quicker, and returns the one that holds.
    pub(super) fn publish(&self, request: &Request, record: Value) -> Result<State> {
        let (path, state) =
            (self.folder.join("state.json"), State { format: FORMAT, shards: self.shards, record });
        fs::create_dir_all(&self.folder).in_file(&self.folder)?;
        let published = staged(&path, &serde_json::to_vec_pretty(&state).in_file(&path)?)?
            .persist_noclobber(&path);
        match published {
            Ok(_) => Ok(state),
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
        inspect: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<bool> {
        write_whole(&self.file(self.shard, "done"), "")?;
        // Of shards that finish together, only one can rename the folder.
        let (finishing, path) = (self.finishing(), &self.target.path);
        if !(0..self.shards).all(|shard| self.file(shard, "done").exists()) {
            return Ok(false);
        }
        match fs::rename(&self.folder, &finishing) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            renamed => renamed.in_file(&finishing)?,
        }
        if let Err(error) = inspect(&finishing.join("volume")) {
            let _ = fs::rename(&finishing, &self.folder);
            return Err(error);
        }
        if path.is_dir() || (path.exists() && self.target.format.is_folder()) {
            fs::rename(path, finishing.join("replaced")).in_file(path)?;
        }
        self.target.format.sidecar(path).map_or(Ok(()), |sidecar| write_whole(&sidecar, record))?;
        fs::rename(finishing.join("volume"), path).in_file(path)?;
        if let Err(error) = fs::remove_dir_all(&finishing) {
            log::warn!("{} is left over, and can be deleted: {error}", finishing.display());
        }
        Ok(true)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }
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

//! The folder `OUTPUT.partial`, which holds a volume until it is complete.
//!
//! | name | holds |
//! | --- | --- |
//! | `state.json` | the [`State`] that every shard and every resumed run follows |
//! | `volume` | the slices so far |
//! | `shard-I.log` | a line of `index checksum` for each slice that shard I wrote |
//! | `shard-I.done` | marks that shard I has finished; it has the least and the greatest value of its slices that did not fit the range |

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::{self, Journal};
use super::levels::widened;
use super::lock::WorkspaceLock;
use super::replace::{EARLIER, REPLACED, REPLACED_SIDECARS, replace, restore};
use super::target::{Target, names};
use crate::disk;
use crate::error::InFile;
use crate::steps::quantize::Extremes;

use crate::io::volumes::{Record, staged, write_whole};
use crate::settings::Settings;
use crate::{Error, Monitor, Result};

/// The kind of the error for work that a run cannot take over.
pub(crate) const STUCK: ErrorKind = ErrorKind::ResourceBusy;

/// The version of the workspace. It rises with [`Record::REVISION`], since an earlier backray must
/// not add its uncorrected slices.
const FORMAT: u64 = 3;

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
    pub(super) stamp: [String; 2],
}

/// What became of a volume when one of its shards finished.
pub(super) enum Ending {
    /// Other shards are unfinished.
    Waiting,
    /// It has its name.
    Placed,
    /// Some voxels did not fit its range. It has this record now, and no slices.
    Widened(Box<Record>),
}

pub(super) struct Workspace<'a> {
    target: &'a Target,
    folder: PathBuf,
    shard: usize,
    shards: usize,
}

impl<'a> Workspace<'a> {
    pub(super) fn new(target: &'a Target, (shard, shards): (usize, usize)) -> Self {
        Self { target, folder: target.beside("partial"), shard, shards }
    }

    /// Waits until no other run is starting or finishing, and undoes what one that was killed
    /// while finishing left half done.
    pub(super) fn lock(&self, monitor: &Monitor) -> Result<WorkspaceLock> {
        let (turn, finishing) = (WorkspaceLock::take(self.target, monitor)?, self.finishing());
        if finishing.join("state.json").exists() && restore(self.target, &finishing)? {
            fs::rename(&finishing, &self.folder).in_file(&finishing)?;
        } else if stranger(&finishing, &[[REPLACED, EARLIER], REPLACED_SIDECARS].concat()).is_none()
        {
            let _ = fs::remove_dir_all(&finishing);
        }
        let reason = |name| format!("it is needed for the unfinished volume, but holds {name}");
        stranger(&self.folder, &[])
            .map_or(Ok(turn), |name| Err(Error::file(&self.folder, reason(name))))
    }

    fn finishing(&self) -> PathBuf {
        self.target.beside("finishing")
    }

    fn file(&self, shard: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("shard-{shard}.{extension}"))
    }

    pub(super) fn volume(&self) -> PathBuf {
        self.folder.join("volume")
    }

    /// The workspace as each of its shards sees it.
    pub(super) fn every_shard(&self) -> impl Iterator<Item = Self> {
        (0..self.shards).map(|shard| Self::new(self.target, (shard, self.shards)))
    }

    /// The checksum of each slice that any shard claims to have written.
    pub(super) fn written(&self) -> HashMap<usize, u32> {
        let texts = (0..self.shards).filter_map(|shard| fs::read(self.file(shard, "log")).ok());
        texts.flat_map(|text| journal::entries(&text)).collect()
    }

    /// This shard's part of `count` slices.
    pub(super) fn share(&self, count: usize) -> Range<usize> {
        self.bound(self.shard, count)..self.bound(self.shard + 1, count)
    }

    /// Each other shard's number, and its part of `count` slices.
    pub(super) fn others(&self, count: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let others = (0..self.shards).filter(|&shard| shard != self.shard);
        others.map(move |shard| (shard, self.bound(shard, count)..self.bound(shard + 1, count)))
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
            self.open_journal(shard)?;
            if !job.resume && !job.overwrite {
                return Err(Error::file(
                    &self.folder,
                    "an unfinished run is there; pass `resume=true` to go on, or `overwrite=true` to start again",
                ));
            }
        }
        // A run writes its state before its slices.
        if !job.overwrite && self.volume().exists() && !self.folder.join("state.json").exists() {
            return Err(Error::exists(&self.volume()));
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
            Err(Error::file_of_kind(
                STUCK,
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
            Ok(State { shards, .. }) if shards != self.shards => Err(Error::file(
                &self.folder,
                format!(
                    "it was cut into {shards} shards; to keep their work, go on with `resume=true` and `shard=I/{shards}` for each I that is unfinished"
                ),
            )),
            Ok(State { record, .. }) => record.difference(request.settings, &request.stamp).map_or(
                Ok(Some(record)),
                |why| {
                    let advice =
                        "to keep its work, repeat its input and options, or else remove it";
                    Err(Error::file_of_kind(
                        STUCK,
                        &self.folder,
                        format!("its run cannot go on, since {why}; {advice}"),
                    ))
                },
            ),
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

    /// Empties a workspace whose record is `outdated`, unless another shard has.
    pub(super) fn renew(
        &self,
        request: &Request<'_>,
        outdated: &Record,
        monitor: &Monitor,
    ) -> Result<Option<Record>> {
        let _lock = self.lock(monitor)?;
        let state = self.state(request)?;
        if state.as_ref().is_none_or(|record| record.text() != outdated.text()) {
            return Ok(state);
        }
        (0..self.shards).try_for_each(|shard| self.open_journal(shard).map(drop))?;
        fs::remove_dir_all(&self.folder).in_file(&self.folder)?;
        let others = if self.shards > 1 { ", so every shard must run again" } else { "" };
        monitor.warn(format!("an earlier backray began this volume, and its result has since been corrected; its slices are computed again{others}"));
        Ok(None)
    }

    /// Opens this shard's journal, and locks it against a second run.
    pub(super) fn journal(&self, monitor: &Monitor) -> Result<Journal> {
        let _lock = self.lock(monitor)?;
        if !self.folder.exists() {
            return Err(Error::file(&self.folder, "another run has just finished or removed it"));
        }
        let journal = self.open_journal(self.shard)?;
        let _ = fs::remove_file(self.file(self.shard, "done"));
        Ok(journal)
    }

    fn open_journal(&self, shard: usize) -> Result<Journal> {
        Journal::open(self.file(shard, "log"))
    }

    /// Forgets this run's slices, and with them the whole workspace if no other shard shares it.
    pub(super) fn abandon(&self) {
        let _ = if self.shards == 1 {
            fs::remove_dir_all(&self.folder)
        } else {
            fs::remove_file(self.file(self.shard, "log"))
        };
    }

    /// Marks this shard as finished, with the values `beyond` the range that it met. If it is the
    /// last and none did, `inspect` sees the workspace under its last name, and the volume gets its own.
    pub(super) fn finish(
        &self,
        journal: Journal,
        record: &Record,
        beyond: Extremes,
        monitor: &Monitor,
        inspect: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Ending> {
        let _lock = self.lock(monitor)?;
        // Windows moves no folder that has a file open.
        drop(journal);
        let note = if beyond == Extremes::NONE {
            String::new()
        } else {
            serde_json::json!(beyond.0).to_string()
        };
        write_whole(&self.file(self.shard, "done"), note)?;
        let notes = (0..self.shards).map(|shard| fs::read(self.file(shard, "done")).ok());
        let Some(notes) = notes.collect::<Option<Vec<_>>>() else { return Ok(Ending::Waiting) };
        let noted = notes.iter().filter_map(|note| serde_json::from_slice(note).ok()).map(Extremes);
        if let Some(beyond) = noted.reduce(Extremes::and) {
            let range = record.range.map(|range| widened(range, beyond));
            return self.start_again(Record { range, ..record.clone() });
        }
        // Of shards that finish together, only one can rename the folder.
        let finishing = self.finishing();

        match disk::rename(&self.folder, &finishing) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Ending::Waiting),
            renamed => renamed.in_file(&finishing)?,
        }
        let placed =
            inspect(&finishing).and_then(|()| replace(self.target, &finishing, &record.text()));
        if let Err(error) = placed {
            // If the earlier volume could not even be put back, the next run does that.
            if ![REPLACED, EARLIER].iter().any(|name| finishing.join(name).exists()) {
                let _ = disk::rename(&finishing, &self.folder);
            }
            return Err(error);
        }
        if let Err(error) = fs::remove_dir_all(&finishing) {
            monitor
                .warn(format!("{} is left over, and can be deleted: {error}", finishing.display()));
        }
        Ok(Ending::Placed)
    }

    /// Forgets every slice before the record changes, so that a kill cannot mix two ranges.
    fn start_again(&self, record: Record) -> Result<Ending> {
        for extension in ["done", "log"] {
            for path in (0..self.shards).map(|shard| self.file(shard, extension)) {
                fs::remove_file(&path).in_file(&path)?;
            }
        }
        let path = self.folder.join("state.json");
        let state = State { format: FORMAT, shards: self.shards, record };
        write_whole(&path, serde_json::to_vec_pretty(&state).in_file(&path)?)?;
        // A single file's header holds the record, and is laid out afresh without its seal.
        let _ = fs::remove_file(self.folder.join(".seal"));
        Ok(Ending::Widened(Box::new(state.record)))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }
}

/// A name in a workspace that is none of backray's.
fn stranger(folder: &Path, also: &[&str]) -> Option<String> {
    let is_own = |name: &String| {
        let is_shard =
            name.starts_with("shard-") && (name.ends_with(".log") || name.ends_with(".done"));
        is_shard
            || name.starts_with('.')
            || [&["state.json", "volume", "volume.start"], also].concat().contains(&&**name)
    };
    names(folder).into_iter().find(|name| !is_own(name))
}

//! Decides what a run may write over. Every front end's jobs pass through it.
//!
//! A file that any scan of the run reads is never replaced. Anything else is replaced only with
//! `overwrite`, unless it is this very job's volume and has lost a part or been corrected since.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inputs::Input;
use super::target::{Target, is_incidental, names, resolved};
use crate::io::volumes::{Condition, Format, Record};
use crate::settings::Settings;
use crate::{Error, Result};

/// Refuses to write at any of these paths if one is, or holds, a file that is `read`. Those are
/// listed only if something is there to lose.
pub(super) fn spare_inputs(written: &[PathBuf], read: impl FnOnce() -> Vec<PathBuf>) -> Result<()> {
    let existing = Vec::from_iter(written.iter().filter_map(|path| path.canonicalize().ok()));
    if existing.is_empty() {
        return Ok(());
    }
    for input in read().iter().filter_map(|input| input.canonicalize().ok()) {
        if let Some(path) = existing.iter().find(|path| input.starts_with(path)) {
            return Err(Error::file(
                path,
                "it is an input, or holds one, and is never overwritten",
            ));
        }
    }
    Ok(())
}

fn is_taken(path: &Path) -> bool {
    path.exists()
        && (path.read_dir().is_err() || !names(path).iter().all(|name| is_incidental(name)))
}

/// What a run finds where its volume goes.
pub(super) struct Earlier {
    /// That of this very job, if it is resumed and has one there.
    pub(super) record: Option<Record>,
    pub(super) condition: Condition,
}

impl Earlier {
    /// Whether all that is there is this job's own work.
    fn is_own(&self) -> bool {
        self.record.is_some() && matches!(self.condition, Condition::Whole | Condition::CutShort)
    }

    /// Refuses to replace anything unasked, and ever to delete a folder of other things. Returns
    /// whether the preview may be drawn.
    pub(super) fn check_free(&self, target: &Target, job: &Settings) -> Result<bool> {
        let Target { path, format, preview, .. } = target;
        if !job.overwrite {
            if self.record.is_some() && !self.is_own() && is_taken(path) {
                let reason =
                    "it has been changed since it was made; pass `overwrite=true` to replace it";
                return Err(Error::file_of_kind(std::io::ErrorKind::AlreadyExists, path, reason));
            }
            let volume = Some(path.clone()).filter(|_| !self.is_own());
            // A run that was killed while finishing may have left only its record.
            let sidecars = target.sidecars().into_iter().filter(|_| self.record.is_none());
            let preview = preview.clone().filter(|_| self.record.is_none());
            if let Some(taken) =
                volume.into_iter().chain(sidecars).chain(preview).find(|path| is_taken(path))
            {
                return Err(Error::exists(&taken));
            }
        }
        if path.exists() && !path.is_dir() && !path.is_file() {
            return Err(Error::file(path, "it is not a regular file or a folder"));
        }
        let has_record = path.is_dir() && format.record(path).is_some();
        let is_foreign = |name: &String| {
            !(has_record && format.owns(name)
                || is_incidental(name)
                || Some(path.join(name)) == *preview)
        };
        let in_levels =
            names(path).into_iter().filter(|name| format.owns(name)).flat_map(|level| {
                let names = names(&path.join(&level)).into_iter();
                let foreign = names
                    .filter(|name| !["zarr.json", "c"].contains(&&**name) && !is_incidental(name));
                foreign.map(move |name| format!("{level}/{name}"))
            });
        if let Some(name) = names(path).into_iter().filter(is_foreign).chain(in_levels).next() {
            let reason =
                format!("it holds {name}, which backray did not write, so it is not replaced");
            return Err(Error::file(path, reason));
        }
        Ok(job.overwrite || preview.as_ref().is_none_or(|preview| !preview.exists()))
    }
}

/// Readies the jobs of one run: each learns what the others read, and none shares an output. An
/// input that is only the volume of another, as a pattern may match, is dropped.
#[cfg(feature = "cli")]
pub(crate) fn guard_batch(jobs: &mut Vec<Settings>) -> Result<()> {
    let is_volume = |path: &Path| Format::of(path).record(path).is_some();
    let outputs = jobs.iter().map(|job| Ok((resolved(&job.output)?, job.scan.input.clone())));
    let outputs = outputs.collect::<Result<HashMap<_, _>>>()?;
    let is_output = |input: &Path| {
        input.canonicalize().is_ok_and(|real| outputs.get(&real).is_some_and(|of| of != input))
    };
    if let Some(job) =
        jobs.iter().find(|job| is_output(&job.scan.input) && !is_volume(&job.scan.input))
    {
        let scan = job.scan.input.display();
        return Err(Error::Parameter(format!(
            "{scan} is a scan, and another's volume would be written there"
        )));
    }
    jobs.retain(|job| !is_output(&job.scan.input));

    let mut taken = HashMap::new();
    for job in jobs.iter() {
        for path in Target::new(job)?.written() {
            if let Some(other) = taken.insert(path.clone(), &job.scan.input) {
                let [a, b, path] = [other, &job.scan.input, &path].map(|path| path.display());
                return Err(Error::Parameter(format!(
                    "{a} and {b} would both be written to {path}"
                )));
            }
        }
    }

    // Opening every scan takes time, which is spent only where something would be replaced.
    let written = Vec::from_iter(taken.into_keys().filter(|path| path.exists()));
    let mut read = Vec::new();
    for job in jobs.iter().filter(|_| !written.is_empty()) {
        read.extend([job.scan.input.clone()].into_iter().filter(|input| input.is_file()));
        match Input::all(job) {
            Ok(inputs) => read.extend(inputs.iter().flat_map(|input| input.scan.all_files())),
            // What it would read is not known, so only backray's own volumes may go.
            Err(_) => {
                let is_frames = |job: &&Settings| job.output.is_file() && !is_volume(&job.output);
                read.extend(jobs.iter().filter(is_frames).map(|job| job.output.clone()));
            }
        }
    }
    let read = Vec::from_iter(read.iter().filter_map(|path| path.canonicalize().ok()));
    let at_risk = read.into_iter().filter(|file| written.iter().any(|path| file.starts_with(path)));
    let at_risk: Arc<[PathBuf]> =
        at_risk.chain(jobs.iter().take(1).flat_map(|job| job.also_read.iter().cloned())).collect();
    jobs.iter_mut().for_each(|job| job.also_read = at_risk.clone());
    Ok(())
}

//! Takes a job from opening its scan to giving its volume its name.

use std::ops::Range;

use super::Summary;
use super::computation::Computation;
use super::fingerprint::stamp;
use super::levels::Levels;
use super::loading::LazyDevice;
use super::pose::Pose;
use super::preview::Preview;
use super::target::Target;
use super::workspace::{Request, Workspace};
use super::writer::Writer;
use crate::io::Scan;
use crate::io::volumes::{Format, Header, Record, make_folder_of, tiff};
use crate::memory::Thrift;
use crate::recon::{Clock, Profile, Resources};
use crate::settings::Settings;
use crate::{Device, Error, Monitor, Result, threads};

/// A job whose scan has been surveyed, with where its volume goes.
struct Run<'a> {
    request: &'a Request<'a>,
    target: &'a Target,
    workspace: &'a Workspace<'a>,
    /// Whether what the target holds is this very job's, and may be replaced.
    is_own: bool,
    /// How many slices may be encoded at once.
    writers: usize,
}

impl Settings {
    /// Reconstructs the scan. The output takes its name only once it is complete; until then the
    /// work is kept in a folder beside it or in it, which ends in `.partial`.
    pub fn run(&self, device: &Device, monitor: &Monitor) -> Result<Summary> {
        self.run_on(&|| Ok(device.clone()), monitor)
    }

    pub(crate) fn run_on(&self, device: LazyDevice<'_>, monitor: &Monitor) -> Result<Summary> {
        let clock = Clock::default();
        let (summary, notices) = monitor.collect(|monitor| self.start(device, monitor, &clock))?;
        Ok(Summary { times: clock.totals(), notices, ..summary })
    }

    fn start(&self, device: LazyDevice<'_>, monitor: &Monitor, clock: &Clock) -> Result<Summary> {
        let mut scan = clock.time("open", || self.describe_scan())?;
        scan.admit(monitor)?;
        let target = &Target::new(self, &scan.files)?;
        let request = &Request { settings: self, stamp: clock.time("open", || stamp(&scan))? };
        let workspace = &Workspace::new(target, self.shard.unwrap_or((0, 1)));
        let folder = make_folder_of(workspace.folder())?;

        let turn = workspace.turn(monitor)?;
        let earlier = target
            .format
            .record(&target.path)
            .filter(|record| self.resume && record.difference(self, &request.stamp).is_none());
        let is_whole = |record: &&Record| {
            !workspace.folder().exists()
                && target.format.is_whole(&target.path, &self.header(&scan, record))
        };
        let finished = earlier.as_ref().filter(is_whole);
        if let Some(record) = finished.filter(|record| record.revision >= Record::REVISION) {
            return Ok(self.already_done(record, monitor));
        }
        target.check_free(self, earlier.is_some())?;
        let mut state = workspace.join(request)?;
        drop(turn);

        for preview in self.preview.iter().filter(|preview| !preview.starts_with(&self.output)) {
            make_folder_of(preview)?;
        }
        if self.paganin.is_none() && self.energy.or(self.distance).is_some() {
            monitor.warn("`energy` and `distance` do nothing without `paganin`");
        }
        let profile = if self.profile { Profile::Steps } else { Profile::Off };
        let resources =
            Resources { profile, folder: Some(folder), ..Resources::unbounded(monitor, clock) };
        let (resources, writers) = self.budget(&scan, target.format, device, resources)?;
        let _thrift = Thrift::new(resources.memory, threads::count()?);
        let own = self.own_slices(&scan, workspace).filter(|_| finished.is_none());
        let rows = self.rows_to_read(&scan, &Vec::from_iter(own), state.as_ref())?;
        let resources = self.load(&mut scan, &rows, resources)?;

        match finished {
            Some(record) if !record.is_outdated(scan.info()) => return Ok(self.already_done(record, monitor)),
            Some(_) => monitor.warn("an earlier backray made this volume, and its result has since been corrected, so it is computed again"),
            None if state.as_ref().is_some_and(|record| record.is_outdated(scan.info())) => state = workspace.renew(request, scan.info(), monitor)?,
            None => {}
        }
        let computation = Computation {
            settings: self,
            scan: &scan,
            device,
            resources,
            ready: None,
            keeping: Vec::new(),
        };
        Run { request, target, workspace, is_own: earlier.is_some(), writers }
            .complete(computation, state)
    }

    fn already_done(&self, record: &Record, monitor: &Monitor) -> Summary {
        if self.preview.as_ref().is_some_and(|preview| !preview.exists()) {
            monitor.warn("the output was complete already, so no preview was drawn");
        }
        Summary { complete: true, ..Summary::of(record) }
    }

    /// This run's slices, as they are numbered in the whole volume.
    fn own_slices(&self, scan: &Scan, workspace: &Workspace<'_>) -> Range<usize> {
        let own = if self.decide_only { 0..0 } else { workspace.share(scan.rows.len()) };
        scan.rows.start + own.start..scan.rows.start + own.end
    }

    fn header(&self, scan: &Scan, record: &Record) -> Header {
        Header {
            shape: record.shape,
            dtype: self.dtype,
            first: scan.rows.start,
            voxel: record.voxel_size_m.map(|metres| (metres * 1e15).round() / 1e9),
            units: self.units.name(),
            imagej: self.imagej,
            compress: self.compress,
            record: Some(record.clone()),
        }
    }
}

impl Run<'_> {
    /// Follows the `state` that another run set, or else decides one.
    fn complete(&self, mut computation: Computation<'_>, state: Option<Record>) -> Result<Summary> {
        let &Self { request, target, workspace, .. } = self;
        let Computation { settings, scan, resources, .. } = computation;
        let monitor = resources.monitor;
        let record = match state {
            Some(record) => record,
            None => {
                let slices: Vec<_> = settings.own_slices(scan, workspace).collect();
                workspace.publish(request, computation.decide(&slices, &request.stamp)?)?
            }
        };
        if settings.decide_only {
            return Ok(Summary::of(&record));
        }
        let writer = Writer {
            workspace,
            format: target.format,
            levels: Levels::new(settings.dtype, record.range),
            preview: settings.preview.as_ref().map(|_| Preview::new(record.shape)),
            header: settings.header(scan, &record),
            at_once: self.writers,
            resources,
        };
        if target.format == Format::Stack && tiff::is_big(&writer.header, record.shape[0]) {
            monitor.warn("a stack of 4 GB or more is written as BigTIFF, which plain ImageJ cannot open; `imagej=true` writes ImageJ's own form");
        }
        let mut journal = workspace.journal(monitor)?;
        let filled = writer.fill(
            &mut journal,
            workspace.share(scan.rows.len()),
            Pose::of(&record),
            &mut computation,
        );
        // What it holds is needed for the last checks.
        drop(computation);
        // An input that cannot be reached now may be back for a resumed run, which checks it again.
        let now = stamp(scan);
        let has_changed = now.as_ref().is_ok_and(|now| *now != request.stamp);
        let filled = filled.and_then(|filled| now.map(|_| filled));
        // With nothing stored yet, there is nothing to resume either.
        if has_changed || filled.is_err() && settings.shard.is_none() && journal.is_empty() {
            drop(journal);
            workspace.abandon();
            let changed = || {
                Error::file(
                    &settings.scan.input,
                    "the input was changed during the run, so its slices are not kept; run it again",
                )
            };
            return Err(filled.err().filter(|_| !has_changed).unwrap_or_else(changed));
        }
        let (computed, report) = filled?;
        report.tell(monitor);
        writer.levels.tell(monitor);

        let complete =
            workspace.finish(journal, &writer.header.record_text(), monitor, |folder| {
                target.check_free(settings, self.is_own)?;
                writer.inspect(folder)
            })?;
        if let (Some(path), Some(preview), true) = (&settings.preview, &writer.preview, complete) {
            preview.save(path, &writer.header)?;
        }
        Ok(Summary { computed, complete, report, ..Summary::of(&record) })
    }
}

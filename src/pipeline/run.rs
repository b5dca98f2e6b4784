//! Takes a job from opening its scan to giving its volume its name.

use super::Summary;
use super::computation::{Computation, LazyDevice};
use super::fingerprint::fingerprint;
use super::levels::Levels;
use super::memory::default_budget;
use super::pose::Pose;
use super::preview::Preview;
use super::target::Target;
use super::workspace::{Request, Workspace};
use super::writer::Writer;
use crate::io::volumes::{Header, make_folder_of};
use crate::recon::{Clock, Profile, Resources};
use crate::settings::Settings;
use crate::{Device, Monitor, Result};

impl Settings {
    /// Reconstructs the scan. The output takes its name only once it is complete; until then the
    /// work is kept in a folder beside it, which ends in `.partial`.
    pub fn run(&self, device: &Device, monitor: &Monitor) -> Result<Summary> {
        self.run_on(&|| Ok(device.clone()), monitor)
    }

    pub(crate) fn run_on(&self, device: LazyDevice<'_>, monitor: &Monitor) -> Result<Summary> {
        let clock = Clock::default();
        let (summary, notices) = monitor.collect(|monitor| self.start(device, monitor, &clock))?;
        Ok(Summary { times: clock.totals(), notices, ..summary })
    }

    fn start(&self, device: LazyDevice<'_>, monitor: &Monitor, clock: &Clock) -> Result<Summary> {
        let scan = &clock.time("open", || self.open_scan())?;
        scan.admit(monitor)?;
        let target = Target::new(self, &scan.files)?;
        let request = Request { settings: self, fingerprint: fingerprint(scan)? };
        let workspace = Workspace::new(&target, self.shard.unwrap_or((0, 1)))?;
        let finished = target
            .format
            .record(&target.path)
            .filter(|_| self.resume && !workspace.folder().exists());
        if let Some(record) =
            finished.filter(|record| record.difference(self, &request.fingerprint).is_none())
        {
            if self.preview.as_ref().is_some_and(|preview| !preview.exists()) {
                monitor.warn("the output was complete already, so no preview was drawn");
            }
            return Ok(Summary { complete: true, ..Summary::of(&record) });
        }
        target.check_free(self)?;
        for preview in self.preview.iter().filter(|preview| !preview.starts_with(&self.output)) {
            make_folder_of(preview)?;
        }
        if self.paganin.is_none() && self.energy.or(self.distance).is_some() {
            monitor.warn("`energy` and `distance` do nothing without `paganin`");
        }
        let resources = Resources {
            monitor,
            clock,
            profile: if self.profile { Profile::Steps } else { Profile::Off },
            memory: self.memory.unwrap_or_else(default_budget),
            folder: Some(make_folder_of(&target.path)?),
        };
        let computation = Computation { settings: self, scan, device, resources, ready: None };
        self.complete(computation, &target, &workspace, &request)
    }

    fn complete(
        &self,
        mut computation: Computation<'_>,
        target: &Target,
        workspace: &Workspace<'_>,
        request: &Request<'_>,
    ) -> Result<Summary> {
        let (scan, monitor) = (computation.scan, computation.resources.monitor);
        let own = if self.decide_only { 0..0 } else { workspace.share(scan.rows.len()) };
        let record = match workspace.join(request)? {
            Some(record) => record,
            None => {
                let slices: Vec<_> = own.clone().map(|index| scan.rows.start + index).collect();
                workspace.publish(request, computation.decide(&slices, &request.fingerprint)?)?
            }
        };
        let (decided, pose) = (Summary::of(&record), Pose::of(&record));
        if self.decide_only {
            return Ok(decided);
        }
        let writer = Writer {
            workspace,
            format: target.format,
            levels: Levels::new(self.dtype, record.range),
            preview: self.preview.as_ref().map(|_| Preview::new(record.shape)),
            header: Header {
                shape: record.shape,
                dtype: self.dtype,
                first: scan.rows.start,
                voxel: self.voxel(scan).map(|metres| (metres * 1e15).round() / 1e9),
                units: self.units.name(),
                record: Some(record),
            },
        };
        let (computed, report) = writer.fill(own.clone(), pose, &mut computation)?;
        report.tell(monitor);
        writer.levels.tell(monitor);

        let complete = workspace.finish(&writer.header.record_text(), monitor, |volume| {
            target.check_free(self)?;
            writer.inspect(volume, &own)
        })?;
        if let (Some(path), Some(preview), true) = (&self.preview, &writer.preview, complete) {
            preview.save(path, &writer.header)?;
        }
        Ok(Summary { computed, complete, report, ..decided })
    }
}

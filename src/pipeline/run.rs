//! Takes a job from opening its scan to giving its volume its name.

use std::ops::Range;

use super::Summary;
use super::computation::{Computation, pin};
use super::examination::{Examination, Loaded};
use super::fingerprint::stamp;
use super::guard::{Earlier, spare_inputs};
use super::inputs::Input;
use super::levels::Levels;
use super::loading::LazyDevice;
use super::pose::Pose;
use super::preview::Preview;
use super::setup::Setup;
use super::stitch::{Stack, first_slice};
use super::target::Target;
use super::work::Work;
use super::workspace::{Ending, Request, Workspace};
use super::writer::Writer;
use crate::io::Scan;
use crate::io::volumes::{
    Condition, Finished, Format, Header, Record, make_folder_of, stored_values, tiff,
};
use crate::memory::MallocTrimGuard;
use crate::recon::{Clock, Profile, Resources};
use crate::settings::{DataType, Settings};
use crate::steps::quantize::Extremes;
use crate::{Device, Error, Monitor, Notice, Report, Result, threads};

/// A job whose scan has been surveyed, with where its volume goes.
struct Run<'a> {
    request: &'a Request<'a>,
    target: &'a Target,
    earlier: &'a Earlier,
    /// The job's first slice, as it is numbered in the whole volume.
    first: usize,
    draws_preview: bool,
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
        let (summary, notices) = monitor.collect(|monitor| {
            if self.dtype != DataType::F32
                || !Target::new(self).is_ok_and(|target| target.format.needs_integers())
            {
                return settle(self, device, monitor, &clock);
            }
            monitor.tell(Notice::remark("this format has no floats, so the slices have 16 bits"));
            settle(&Self { dtype: DataType::U16, ..self.clone() }, device, monitor, &clock)
        })?;
        Ok(Summary { times: clock.totals(), notices, ..summary })
    }
}

/// A job begins again if a GPU gives way, so that its record and its budget are those of the device
/// that does the work. It has stored nothing by then.
fn settle(
    job: &Settings,
    device: LazyDevice<'_>,
    monitor: &Monitor,
    clock: &Clock,
) -> Result<Summary> {
    let settled = &|| Ok(device()?.settled());
    match start(job, settled, monitor, clock) {
        Err(Error::FailedCheck { .. }) if device()?.has_lost_a_gpu() => {
            device()?.or_cpu(|device| start(job, &|| Ok(device.clone()), monitor, clock))
        }
        done => done,
    }
}

fn start(
    job: &Settings,
    device: LazyDevice<'_>,
    monitor: &Monitor,
    clock: &Clock,
) -> Result<Summary> {
    let mut inputs = clock.time("open", || Input::all(job))?;
    let is_stitched = inputs.len() > 1;
    inputs.iter().try_for_each(|input| input.admit(is_stitched, monitor))?;
    let scans = || inputs.iter().map(|input| &input.scan);
    let first = if is_stitched {
        first_slice(job, &inputs[0])?
    } else {
        Setup::new(job, &inputs[0].scan)?.slices.start
    };
    let target = &Target::new(job)?;
    spare_inputs(&target.written(), || {
        scans().flat_map(Scan::all_files).chain(job.also_read.iter().cloned()).collect()
    })?;
    let request = &Request { settings: job, stamp: clock.time("open", || stamp(scans()))? };
    let workspace = &Workspace::new(target, job.shard.unwrap_or((0, 1)));
    let folder = make_folder_of(workspace.folder())?;

    let lock = workspace.lock(monitor)?;
    let earlier = earlier(request, target, first);
    let is_finished = matches!(earlier.condition, Condition::Whole | Condition::Edited)
        && !workspace.folder().exists();
    let finished = earlier.record.as_ref().filter(|_| is_finished);
    if let Some(record) = finished.filter(|record| record.revision >= Record::REVISION) {
        return already_done(job, target, &header(job, target, first, record), monitor);
    }
    let mut state = None;
    if finished.is_none() {
        earlier.check_free(target, job)?;
        state = workspace.join(request)?;
    }
    drop(lock);
    for preview in job.preview.iter().filter(|preview| !preview.starts_with(&job.output)) {
        make_folder_of(preview)?;
    }
    if job.paganin.is_none() && job.energy.or(job.distance).is_some() {
        monitor.warn("`energy` and `distance` do nothing without `paganin`");
    }

    let profile = if job.profile { Profile::Steps } else { Profile::Off };
    let resources =
        Resources { profile, folder: Some(folder), ..Resources::unbounded(monitor, clock) };
    if is_stitched {
        let draws_preview = earlier.check_free(target, job)?;
        let (mut stack, writers) = Stack::new(job, inputs, target.format, device, resources)?;
        let run = Run { request, target, earlier: &earlier, first, draws_preview, writers };
        return run.complete(workspace, &mut stack, state);
    }
    let Input { settings: own, scan, .. } = inputs.swap_remove(0);
    let (mut writers, mut _trim) = (1, None);
    let own_slices = |setup: &Setup<'_>| {
        shard_slices(job, &setup.slices, workspace).filter(|_| finished.is_none())
    };
    let mut plan = |setup: &Setup<'_>, pose: Option<&Pose>| {
        let budget;
        (budget, writers) = setup.budget(target.format, pose, device, resources)?;
        _trim = None;
        _trim = Some(MallocTrimGuard::new(budget.memory, threads::count()?));
        Ok((budget, setup.rows_to_read(&Vec::from_iter(own_slices(setup)), pose)?))
    };
    let mut examination = Examination::new(&own, &scan, monitor, &mut plan);
    let (loaded, pose) = match state.as_ref().filter(|record| record.revision >= Record::REVISION) {
        Some(record) => (examination.recall(scan, &Pose::of(record))?, Pose::of(record)),
        None => {
            let meanwhile = |setup: &Setup<'_>, attenuation: &_, aside: Resources<'_>| {
                pin(setup, attenuation, own_slices(setup).count(), device, aside)
            };
            let (loaded, mut adopted) = examination.examine(scan, &meanwhile)?;
            // An earlier release's centre stands unless the frames show another.
            if let Some(record) = finished.or(state.as_ref()).filter(|_| adopted.doubt.is_some()) {
                (adopted.pose.center, adopted.doubt) = (record.center, None);
            }
            let pose = adopted.accept(job, monitor)?;
            (examination.replan(loaded, &pose)?, pose)
        }
    };
    let Loaded { scan, resources, attenuation, keeping, .. } = loaded;
    let setup = &Setup::posed(job, &scan, Some(&pose))?;
    // Frames that lie on their side have other rows.
    let first = setup.slices.start;
    let is_outdated = |record: &Record| record.is_outdated(scan.info()) || pose.corrects(record);

    if let Some(record) = finished {
        let header = &header(job, target, first, record);
        let reader = Finished { path: &target.path, format: target.format, header }.reader()?;
        if !is_outdated(record) && !may_have_clipped(job, header, |index| reader(index).ok()) {
            return already_done(job, target, header, monitor);
        }
        monitor.warn("an earlier backray made this volume, and its result has since been corrected, so it is computed again");
    } else if let Some(record) = &state {
        let header = &header(job, target, first, record);
        let sink = std::cell::LazyCell::new(|| target.format.open(&workspace.volume(), header));
        let written = std::cell::LazyCell::new(|| workspace.written());
        let stored = |index: usize| {
            written.contains_key(&index).then_some(())?;
            Some(stored_values(job.dtype, &sink.as_ref().ok()?.read(index).ok()?))
        };
        if is_outdated(record) || may_have_clipped(job, header, stored) {
            drop(sink);
            state = workspace.renew(request, record, monitor)?;
        }
    }
    let draws_preview = earlier.check_free(target, job)?;
    let mut computation =
        Computation::new(setup, pose, device, resources).with(attenuation, keeping);
    Run { request, target, earlier: &earlier, first, draws_preview, writers }.complete(
        workspace,
        &mut computation,
        state,
    )
}

fn earlier(request: &Request<'_>, target: &Target, first: usize) -> Earlier {
    let (job, format) = (request.settings, target.format);
    let record = format.record(&target.path);
    let record =
        record.filter(|record| job.resume && record.difference(job, &request.stamp).is_none());
    let condition = record.as_ref().map_or(Condition::Changed, |record| {
        Finished { path: &target.path, format, header: &header(job, target, first, record) }
            .condition()
    });
    Earlier { record, condition }
}

/// Whether a release that could clip unasked has left a slice at an end of its range.
fn may_have_clipped(
    job: &Settings,
    header: &Header,
    stored: impl Fn(usize) -> Option<Vec<f32>>,
) -> bool {
    let record = header.record.as_ref();
    let Some(record) = record.filter(|record| record.revision < 3 && job.finds_range()) else {
        return false;
    };
    let levels = levels(job, record.range, record.shape);
    (0..header.shape[0]).filter_map(stored).any(|slice| levels.reach_an_end(&slice))
}

/// Draws the preview if that is all that is missing.
fn already_done(
    job: &Settings,
    target: &Target,
    header: &Header,
    monitor: &Monitor,
) -> Result<Summary> {
    let summary = header.record.as_ref().map(Summary::of).unwrap_or_default();
    if let Some(path) = target.preview.as_ref().filter(|path| !path.exists()) {
        let reader = Finished { path: &target.path, format: target.format, header }.reader()?;
        let (preview, levels) =
            (Preview::new(header.shape), levels(job, summary.range, header.shape));
        preview.fill(|index| monitor.check().and_then(|()| Ok(levels.decode(reader(index)?))))?;
        preview.save(path, header)?;
    }
    Ok(Summary { complete: true, ..summary })
}

fn levels(job: &Settings, range: Option<[f64; 2]>, [_, height, width]: [usize; 3]) -> Levels {
    Levels::new(job.dtype, range, height * width)
}

/// This run's slices, as they are numbered in the whole volume.
fn shard_slices(job: &Settings, slices: &Range<usize>, workspace: &Workspace<'_>) -> Range<usize> {
    let share = if job.decide_only { 0..0 } else { workspace.share(slices.len()) };
    slices.start + share.start..slices.start + share.end
}

fn header(job: &Settings, target: &Target, first: usize, record: &Record) -> Header {
    Header {
        shape: record.shape,
        dtype: job.dtype,
        first,
        voxel: record.voxel_size_m.map(|metres| (metres * 1e15).round() / 1e9),
        units: job.units_name(),
        imagej: job.imagej,
        compress: job.compress,
        name: target.path.file_name().unwrap_or_default().to_string_lossy().into(),
        record: Some(record.clone()),
    }
}

impl Run<'_> {
    /// Follows the `state` that another run set, or else decides one.
    fn complete(
        &self,
        workspace: &Workspace<'_>,
        work: &mut dyn Work<'_>,
        state: Option<Record>,
    ) -> Result<Summary> {
        let (job, monitor) = (self.request.settings, work.resources().monitor);
        let mut record = match state {
            Some(record) => record,
            None => {
                let share = |slices: &Range<usize>| shard_slices(job, slices, workspace);
                let record = work.decide(&share, &self.request.stamp)?;
                self.target.format.check(record.shape)?;
                workspace.publish(self.request, record)?
            }
        };
        if job.decide_only {
            return Ok(Summary::of(&record));
        }
        if self.target.format == Format::Stack
            && tiff::is_big(&header(job, self.target, self.first, &record), record.shape[0])
        {
            monitor.warn("a stack of 4 GB or more is written as BigTIFF, which plain ImageJ cannot open; `imagej=true` writes ImageJ's own form");
        }
        if job.preview.is_some() && !self.draws_preview {
            monitor.tell(Notice::remark(
                "the preview that is there is kept; `overwrite=true` draws it again",
            ));
        }

        let (mut computed, report, mut ending) = self.fill(workspace, work, &record)?;
        report.tell(monitor);
        while let Ending::Widened(wider) = ending {
            record = *wider;
            let [low, high] = record.range.unwrap_or_default();
            monitor.tell(Notice::remark(format!(
                "some voxels lie outside the range of the slices that were tried, so every slice is computed again for {low:.4e} to {high:.4e}"
            )));
            (computed, ending) = (0, Ending::Waiting);
            // The other shards have ended, so this one does their parts too.
            for shard in workspace.every_shard() {
                let (count, _, last) = self.fill(&shard, work, &record)?;
                (computed, ending) = (computed + count, last);
            }
        }
        Ok(Summary {
            computed,
            complete: matches!(ending, Ending::Placed),
            report,
            ..Summary::of(&record)
        })
    }

    /// Computes what one shard lacks, and finishes the volume if it is the last.
    fn fill(
        &self,
        workspace: &Workspace<'_>,
        work: &mut dyn Work<'_>,
        record: &Record,
    ) -> Result<(usize, Report, Ending)> {
        let (job, resources) = (self.request.settings, work.resources());
        let (monitor, preview) =
            (resources.monitor, self.target.preview.as_ref().filter(|_| self.draws_preview));
        let writer = Writer {
            workspace,
            format: self.target.format,
            levels: levels(job, record.range, record.shape),
            may_clip: !job.finds_range(),
            preview: preview.map(|_| Preview::new(record.shape)),
            header: header(job, self.target, self.first, record),
            job,
            at_once: self.writers,
            resources,
        };
        let mut journal = workspace.journal(monitor)?;
        let filled = writer.fill(&mut journal, workspace.share(record.shape[0]), record, work);
        // What it holds is needed for the last checks, unless its slices are wanted again.
        if !filled.as_ref().is_ok_and(|filled| filled.beyond != Extremes::NONE) {
            work.release();
        }

        // An input that cannot be reached now may be back for a resumed run, which checks it again.
        let now = work.stamp();
        let has_changed = now.as_ref().is_ok_and(|now| *now != self.request.stamp);
        let filled = filled.and_then(|filled| now.map(|_| filled));
        // With nothing stored yet, there is nothing to resume either.
        if has_changed || filled.is_err() && job.shard.is_none() && journal.is_empty() {
            drop(journal);
            workspace.abandon();
            let reason =
                "the input was changed during the run, so its slices are not kept; run it again";
            return Err(filled
                .err()
                .filter(|_| !has_changed)
                .unwrap_or_else(|| Error::file(&job.scan.input, reason)));
        }
        let filled = filled?;
        writer.levels.tell(monitor);
        let ending = workspace.finish(journal, record, filled.beyond, monitor, |folder| {
            self.earlier.check_free(self.target, job)?;
            writer.inspect(folder)
        })?;
        if let (Some(path), Some(preview), Ending::Placed) = (preview, &writer.preview, &ending) {
            preview.save(path, &writer.header)?;
        }
        Ok((filled.computed, filled.report, ending))
    }
}

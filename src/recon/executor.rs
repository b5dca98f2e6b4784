//! Runs plans. Between runs it keeps what earlier passes gave, so that a plan which starts with the
//! same steps goes on from there.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::applied::{Picked, applied};
use super::checks::{check_cache, check_steps};
use super::device_cache::DeviceCache;
use super::host_cache::HostCache;
use super::passes::{Pass, passes, rows_for, runs};
use super::report::Tally;
use super::sizing::{self, Limits};
use super::stream::{Deliver, Output, Sink, Stream};
use super::{Device, Plan, Projections, Report, Resources};
use crate::Result;
use crate::frames::{Frames, Lines, Sample, Shared};
use crate::steps::{Needs, Step, Steps};

/// Rows and slices that are given to its methods must be ascending.
#[derive(Default)]
pub(crate) struct Executor {
    /// What [`Executor::keep`] was asked for, and the result of the latest pass that was not a last one.
    checkpoint: Option<Kept>,
    latest: Option<Kept>,
    /// The most rows in a block, if it keeps its last pass compiled from run to run.
    reuses: Option<usize>,
    compiled: Option<(Limits, Stream)>,
    /// Takes the next run's slices on their GPU. Its plan must end in a backprojection.
    pub(super) sink: Option<wgpu::Buffer>,
}

/// Some rows of what a plan's first steps gave.
struct Kept {
    steps: Steps,
    rows: Vec<usize>,
    frames: Shared<'static>,
    /// The bad pixels that they met.
    report: Report,
    /// The bytes of the budget that it holds.
    held: usize,
}

/// What is still to do of a plan.
struct Rest<'a> {
    frames: Shared<'a>,
    steps: Steps,
    /// The bad pixels of the passes that are done, and of the steps that run as frames are read.
    report: Report,
    tally: Arc<Tally>,
}

impl Rest<'_> {
    fn passes(&self) -> Vec<Pass> {
        passes(&self.steps, self.frames.shape())
    }

    /// All bad pixels, once its first pass has met `more` on its way to these rows.
    fn report(&self, pass: &Pass, rows: &[usize], more: &Report) -> Report {
        self.report.and(&self.tally.total(&pass.rows_for(rows, false), pass.frames.len())).and(more)
    }
}

fn starts_with(steps: &[Arc<dyn Step>], first: &[Arc<dyn Step>]) -> bool {
    first.len() <= steps.len() && first.iter().zip(steps).all(|(a, b)| Arc::ptr_eq(a, b))
}

impl Kept {
    /// Whether a plan can go on from it to these rows of its last pass.
    fn serves(&self, plan: &Plan, rows: &[usize]) -> bool {
        starts_with(&plan.steps, &self.steps) && {
            let later = passes(&plan.steps[self.steps.len()..].into(), self.frames.shape());
            rows_for(&later, rows).iter().all(|row| self.rows.binary_search(row).is_ok())
        }
    }
}

impl Executor {
    /// One that is to run the same plan on many arrays, at most `most` rows at a time.
    pub(crate) fn reusing(most: usize) -> Self {
        Self { reuses: Some(most), ..Self::default() }
    }

    /// Drops all results, since the next frames are others.
    pub(crate) fn forget(&mut self) {
        (self.checkpoint, self.latest, self.sink) = (None, None, None);
    }

    /// The bytes of the budget that it holds.
    pub(crate) fn held(&self) -> usize {
        self.checkpoint.iter().chain(&self.latest).map(|kept| kept.held).sum()
    }

    /// What it was last asked to keep, if that has this row.
    #[cfg(feature = "view")]
    pub(crate) fn holding(&self, row: usize) -> Option<&dyn Frames> {
        self.checkpoint.as_ref().filter(|kept| kept.rows.contains(&row)).map(|kept| &*kept.frames)
    }

    /// Whether it could keep all of a plan's result with no temporary file.
    #[cfg(feature = "view")]
    pub(crate) fn can_keep(
        work: &Projections<'_>,
        device: &Device,
        resources: Resources<'_>,
    ) -> bool {
        let bytes = 4 * work.plan.shape().iter().product::<usize>();
        2 * bytes <= resources.room(0) || DeviceCache::has_room(device, bytes as u64)
    }

    /// Runs a plan that ends in projections, and keeps these rows of those, unless it has the `needed`
    /// ones already. Returns their bad pixels.
    pub(crate) fn keep(
        &mut self,
        work: &Projections<'_>,
        needed: &[usize],
        rows: Vec<usize>,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Report> {
        let is_whole = |kept: &Kept| kept.steps.len() == work.plan.steps.len();
        let kept = match self
            .checkpoint
            .take()
            .filter(|kept| is_whole(kept) && kept.serves(&work.plan, needed))
        {
            Some(kept) => kept,
            None => {
                let rest = self.advance(work, &rows, &|| Ok(device.clone()), resources)?;
                device.or_cpu(|device| {
                    self.make(&work.plan, &rest, rows.clone(), device, resources)
                })?
            }
        };
        self.latest = None;
        Ok(self.checkpoint.insert(kept).report.clone())
    }

    /// Makes every pass but the last, for these rows or slices. `device` is called only if there is
    /// such a pass.
    pub(crate) fn prepare(
        &mut self,
        work: &Projections<'_>,
        wanted: &[usize],
        device: &dyn Fn() -> Result<Device>,
        resources: Resources<'_>,
    ) -> Result<()> {
        self.advance(work, &work.plan.passed(wanted), device, resources).map(drop)
    }

    /// Computes these rows or slices, and returns their bad pixels.
    pub(crate) fn run(
        &mut self,
        work: &Projections<'_>,
        wanted: &[usize],
        task: &str,
        device: &Device,
        resources: Resources<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Report> {
        let rest =
            self.advance(work, &work.plan.passed(wanted), &|| Ok(device.clone()), resources)?;
        self.finish(&work.plan, &rest, wanted, task, (device, resources), deliver)
    }

    /// The same into an array of just these slices.
    pub(crate) fn fill(
        &mut self,
        work: &Projections<'_>,
        slices: Range<usize>,
        out: &mut [f32],
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Report> {
        let len = out.len() / slices.len();
        let out = Lines::new(out, len);
        let deliver = |output: Output<'_>| {
            output.slices().for_each(|(index, values)| out.put(index - slices.start, 0, values));
            Ok(())
        };
        self.run(
            work,
            &Vec::from_iter(slices.clone()),
            "reconstructing",
            device,
            resources,
            &deliver,
        )
    }

    /// One slice.
    #[cfg(feature = "io")]
    pub(crate) fn slice(
        &mut self,
        work: &Projections<'_>,
        number: usize,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Vec<f32>> {
        let [_, height, width] = work.plan.shape();
        let mut values = crate::memory::zeros(height * width)?;
        self.fill(work, number..number + 1, &mut values, device, resources).map(|_| values)
    }

    /// Computes scattered slices, and may deliver them under other numbers. Where each comes from its
    /// own row, those rows are put side by side, so that no block is mostly padding.
    pub(crate) fn sample(
        &mut self,
        work: &Projections<'_>,
        slices: &[usize],
        task: &str,
        device: &Device,
        resources: Resources<'_>,
        deliver: Deliver<'_>,
    ) -> Result<()> {
        let (plan, passed) = (&work.plan, work.plan.passed(slices));
        let rest = self.advance(work, &passed, &|| Ok(device.clone()), resources)?;
        let by_rows =
            rest.steps.iter().take_while(|step| matches!(step.needs(), Needs::Rows { .. })).count();
        let (near, steps) = rest.steps.split_at(by_rows);
        let is_planar = steps.iter().all(|step| match step.needs() {
            Needs::Views(_) | Needs::Slices { margin: 0 } | Needs::Sinograms | Needs::Pairs => true,
            needs => matches!(needs, Needs::Rows { margin: 0 }),
        });
        // A GPU picks its own rows.
        if !is_planar || plan.is_coupled() || rest.frames.on_gpu().is_some() {
            return self.finish(plan, &rest, slices, task, (device, resources), deliver).map(drop);
        }
        let inner = applied(rest.frames.clone(), near, &work.tally());
        let later = passes(&steps.into(), inner.shape());
        let (rows, first) = (rows_for(&later, &passed), rows_for(&later, &plan.passed(&[0]))[0]);
        let rows = [vec![rows[0]; first], rows].concat();
        let picked = Rest { frames: Arc::new(Picked { inner, rows }), steps: steps.into(), ..rest };
        let numbers = Vec::from_iter(0..slices.len());
        self.finish(plan, &picked, &numbers, task, (device, resources), deliver).map(drop)
    }

    /// Goes on from the furthest result that serves, until one pass is left for these of its rows.
    fn advance<'a>(
        &mut self,
        work: &Projections<'a>,
        rows: &[usize],
        device: &dyn Fn() -> Result<Device>,
        resources: Resources<'_>,
    ) -> Result<Rest<'a>> {
        let plan = &work.plan;
        self.latest.take_if(|kept| !kept.serves(plan, rows));
        loop {
            let (start, tally) = (self.latest.as_ref().or(self.checkpoint.as_ref()), work.tally());
            let rest = match start.filter(|kept| kept.serves(plan, rows)) {
                Some(Kept { steps, frames, report, .. }) => {
                    let tally = Arc::new(Tally::new(frames.shape()[1]));
                    Rest {
                        frames: frames.clone(),
                        steps: plan.steps[steps.len()..].into(),
                        report: report.clone(),
                        tally,
                    }
                }
                None => {
                    let (frames, steps) = work.as_read(&tally);
                    Rest { frames, steps, report: Report::default(), tally }
                }
            };
            let passes = rest.passes();
            if passes.len() == 1 || rows.is_empty() {
                return Ok(rest);
            }
            let make = |device: &Device| {
                self.make(plan, &rest, rows_for(&passes[1..], rows), device, resources)
            };
            self.latest = Some(device()?.or_cpu(make)?);
        }
    }

    /// Makes the first pass that is left, and keeps these rows of its result: on the GPU if there is room.
    fn make(
        &self,
        plan: &Plan,
        rest: &Rest<'_>,
        rows: Vec<usize>,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Kept> {
        let pass = rest.passes().swap_remove(0);
        let (shape, spare) = (pass.output(), resources.room(self.held()));
        let task = pass.steps.last().map_or("", |step| step.task());
        let run = |held: usize, cache: Option<Arc<DeviceCache>>, deliver: Deliver<'_>| {
            let memory = resources.memory - self.held() - held;
            let limits = Limits { rows: rows.len(), most: usize::MAX, memory };
            let compile = || {
                check_steps(device, &pass)?;
                cache.as_ref().map_or(Ok(()), |_| check_cache(device))?;
                Stream::new(pass.clone(), rest.frames.sample(), device, limits)
            };
            let mut stream = resources.clock.time("plan", compile)?;
            stream.sink = cache.map(Sink::Frames);
            stream.run(&*rest.frames, &rows, task, resources, deliver)
        };
        let (met, held, frames): (_, _, Shared<'static>) =
            match DeviceCache::new(device, shape, &rows, spare).map(Arc::new) {
                Some(cache) => {
                    (run(cache.memory, Some(cache.clone()), &|_| Ok(()))?, cache.memory, cache)
                }
                None => {
                    let cache =
                        HostCache::new(shape, Sample::F32, rows.clone(), spare, resources.folder)?;
                    let keep = |output: Output<'_>| {
                        output.frames().try_for_each(|(frame, values)| {
                            cache.put(frame, output.rows.clone(), bytemuck::cast_slice(values))
                        })
                    };
                    (run(cache.memory(), None, &keep)?, cache.memory(), Arc::new(cache))
                }
            };
        let done = plan.steps.len() - rest.steps.len() + pass.steps.len();
        Ok(Kept {
            steps: plan.steps[..done].into(),
            report: rest.report(&pass, &rows, &met),
            rows,
            frames,
            held,
        })
    }

    /// Makes the last pass, which feeds the plan's solver if it has one.
    fn finish(
        &mut self,
        plan: &Plan,
        rest: &Rest<'_>,
        wanted: &[usize],
        task: &str,
        (device, resources): (&Device, Resources<'_>),
        deliver: Deliver<'_>,
    ) -> Result<Report> {
        let (pass, resources) = (rest.passes().swap_remove(0), resources.without(self.held()));
        let Some(solver) = &plan.solver else {
            let compiled = self.compiled.take();
            // The CPU cannot stand in where the slices must stay on the GPU.
            let device = &if self.sink.is_some() { device.insisting() } else { device.clone() };
            let (limits, mut stream) =
                compile(pass, &*rest.frames, wanted, self.reuses, compiled, (device, resources))?;
            stream.sink = self.sink.take().map(Sink::Slices);
            let met = stream.run(&*rest.frames, wanted, task, resources, deliver)?;
            stream.sink = None;
            let report = rest.report(&stream.pass, wanted, &met);
            self.compiled = self.reuses.map(|_| (limits, stream));
            return Ok(report);
        };

        // The last step only marks the pass. Any other that needs sinograms needs all their views.
        let takes_all =
            pass.steps.iter().rev().skip(1).any(|step| matches!(step.needs(), Needs::Sinograms));
        let fetch =
            |views: Range<usize>, rows: &[usize], resources: Resources<'_>, out: &Lines<'_>| {
                let pass =
                    if takes_all { pass.clone() } else { pass.clone().of_frames(views.clone()) };
                let columns = pass.output()[2];
                let put = |output: Output<'_>| {
                    let first = rows.partition_point(|&row| row < output.rows.start) * columns;
                    let frames = output.frames().filter(|(view, _)| views.contains(view));
                    frames.for_each(|(view, values)| out.put(view - views.start, first, values));
                    Ok(())
                };
                let (_, mut stream) =
                    compile(pass, &*rest.frames, rows, None, None, (device, resources))?;
                let met = stream.run(&*rest.frames, rows, "correcting", resources, &put)?;
                Ok(rest
                    .tally
                    .total(&stream.pass.rows_for(rows, false), stream.pass.frames.len())
                    .and(&met))
            };
        let tail = Pass::new(plan.after_solver.clone(), solver.shape());
        let take = |slice: usize, values: &[f32]| {
            if plan.after_solver.is_empty() {
                return deliver(Output::slice(slice, values));
            }
            deliver(Output::slice(
                slice,
                &tail.on_slices(slice..slice + 1, values, resources.monitor)?,
            ))
        };
        let least = sizing::least(&pass, device);
        Ok(rest.report.and(&solver.run(device, wanted, (&fetch, least), resources, &take)?))
    }
}

/// A pass for these rows or slices, at most `most` at a time. An `earlier` one serves if it is the same.
fn compile(
    mut pass: Pass,
    frames: &dyn Frames,
    rows: &[usize],
    most: Option<usize>,
    earlier: Option<(Limits, Stream)>,
    (device, resources): (&Device, Resources<'_>),
) -> Result<(Limits, Stream)> {
    pass.is_resident = frames.on_gpu().is_some();
    // Scattered slices would be mostly padding in long blocks.
    let is_scattered = runs(rows).all(|run| run.len() == 1);
    let most = if is_scattered { 1 } else { most.unwrap_or(usize::MAX) };
    let limits = Limits { rows: rows.len(), most, memory: resources.memory };
    let is_same = |(planned, Stream { pass: other, .. }): &(Limits, Stream)| {
        (planned.rows, planned.most) == (limits.rows, limits.most)
            && other.steps.len() == pass.steps.len()
            && starts_with(&other.steps, &pass.steps)
    };
    match earlier.filter(is_same) {
        Some(earlier) => Ok(earlier),
        None => {
            let open = |device: &Device| {
                check_steps(device, &pass)?;
                Stream::new(pass.clone(), frames.sample(), device, limits)
            };
            Ok((limits, resources.clock.time("plan", || device.or_cpu(open))?))
        }
    }
}

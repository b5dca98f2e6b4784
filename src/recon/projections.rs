//! Frames with the steps that are still to be done to them.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::applied::{Applied, Picked};
use super::gpu::pin_ahead;
use super::iterative::Ending;
use super::planner::{Pass, passes, runs};
use super::report::Tally;
use super::stash::Stash;
use super::store::Store;
use super::stream::{Deliver, Output, Stream};
use super::{Device, Report, Resources, sizing};
use crate::Result;
use crate::frames::{Frames, Lines, Sample, Shared, pieces};
use crate::memory::zeros;
use crate::steps::{Needs, Shape, Steps};
use crate::threads::{self, each};

/// Rows and slices that are given to its methods must be ascending.
#[derive(Clone)]
pub(crate) struct Projections<'a> {
    pub(crate) frames: Shared<'a>,
    steps: Steps,
    /// The solver that follows them, if the last is not a backprojection.
    pub(super) ending: Option<Ending>,
    /// The bad pixels of steps that run as frames are read.
    tally: Arc<Tally>,
    /// Those of the passes that are done.
    pub(super) report: Report,
    /// The bytes of the budget that it holds.
    pub(crate) held: usize,
}

impl<'a> Projections<'a> {
    pub(crate) fn new(frames: Shared<'a>, steps: Steps) -> Self {
        let tally = Arc::new(Tally::new(frames.shape()[1]));
        Self { frames, steps: Vec::new(), ending: None, tally, report: Report::default(), held: 0 }
            .then(steps)
    }

    /// Adds steps.
    pub(crate) fn then(&self, later: Steps) -> Self {
        let all = Self { steps: [&self.steps[..], &later].concat(), ..self.clone() };
        let on_host = all.steps.iter().rposition(|step| step.gpu_form().is_none());
        all.applying(on_host.map_or(0, |last| last + 1), &self.tally)
    }

    /// Makes the first `count` steps a part of reading.
    fn applying(&self, count: usize, tally: &Arc<Tally>) -> Self {
        let (now, later) = self.steps.split_at(count);
        let passes = passes(&now.into(), self.frames.shape()).into_iter().filter(|_| count > 0);
        let apply = |inner, pass| Arc::new(Applied { inner, pass, tally: tally.clone() }) as _;
        Self {
            frames: passes.fold(self.frames.clone(), apply),
            steps: later.into(),
            ..self.clone()
        }
    }

    /// The same with all its steps as a part of reading, to look at a few rows on the CPU.
    pub(crate) fn on_host(&self) -> Self {
        self.applying(self.steps.len(), &Arc::new(Tally::new(self.frames.shape()[1])))
    }

    fn passes(&self) -> Vec<Pass> {
        passes(&self.steps, self.frames.shape())
    }

    /// The shape of the whole result.
    pub(crate) fn shape(&self) -> Shape {
        let shape = self.passes().last().map_or(self.frames.shape(), Pass::output);
        let slices = self.ending.as_ref().map(|ending| ending.kept.slice_shape());
        slices.map_or(shape, |[height, width]| [shape[1], height, width])
    }

    /// Whether a solver finds all of its slices together.
    pub(crate) fn is_coupled(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| !ending.separates())
    }

    /// The last pass's rows or slices that these of the result need.
    fn passed(&self, result: &[usize]) -> Vec<usize> {
        self.ending.as_ref().map_or_else(|| result.into(), |ending| ending.rows_for(result))
    }

    /// The frames' rows that these rows or slices of the result need.
    pub(crate) fn rows_for(&self, result: &[usize]) -> Vec<usize> {
        rows_for(&self.passes(), &self.passed(result))
    }

    /// Projections whose first rows give these scattered slices, if each comes from its own row.
    pub(crate) fn picked(&self, slices: &[usize]) -> Option<Self> {
        // A GPU picks its own rows.
        self.frames.on_gpu().is_none().then_some(())?;
        let by_rows =
            self.steps.iter().take_while(|step| matches!(step.needs(), Needs::Rows { .. }));
        let near = self.applying(by_rows.count(), &Arc::new(Tally::new(self.frames.shape()[1])));
        let is_planar = near.steps.iter().all(|step| match step.needs() {
            Needs::Views(acquisition) => acquisition.is_planar(),
            needs => matches!(needs, Needs::Sinograms | Needs::Pairs | Needs::Rows { margin: 0 }),
        });
        let frames = Arc::new(Picked { inner: near.frames, rows: slices.into() });
        (is_planar && !self.is_coupled()).then(|| Self {
            held: self.held,
            ending: near.ending,
            ..Self::new(frames, near.steps)
        })
    }

    /// Keeps these rows, if reading them slab by slab would decode the same chunks again and again,
    /// or too many at once.
    pub(crate) fn decoded(self, rows: Vec<usize>, resources: Resources<'_>) -> Result<Self> {
        let ([angles, _, columns], [_, band]) = (self.frames.shape(), self.frames.granule());
        let slab = (resources.memory / (32 * columns * angles.max(columns))).clamp(1, 16);
        // In a pass every thread decodes at once, which no plan allows for.
        let is_light =
            self.frames.decoding_bytes() < (resources.memory / 16 / threads::count()?).max(1 << 20);
        if (band <= slab || rows.len() < 2) && is_light {
            Ok(self)
        } else {
            self.kept(rows, resources)
        }
    }

    /// Reads these rows of the frames once, and keeps only them.
    pub(crate) fn kept(self, rows: Vec<usize>, resources: Resources<'_>) -> Result<Self> {
        let Resources { monitor, clock, memory, folder, .. } = resources;
        let (shape, sample, [_, band]) =
            (self.frames.shape(), self.frames.sample(), self.frames.granule());
        let bands: Vec<_> = rows
            .chunk_by(|a, b| a / band == b / band)
            .map(|rows| rows[0]..rows[rows.len() - 1] + 1)
            .collect();
        let step = self.frames.frames_per_read(band);
        let parts: Vec<_> = pieces(0..shape[0], step)
            .flat_map(|frames| bands.iter().map(move |rows| (frames.clone(), rows.clone())))
            .collect();
        let mut store = Store::new(shape, sample, rows, resources.room(self.held), folder)?;

        let work = |&(index, (frames, rows)): &(usize, &(Range<usize>, Range<usize>))| {
            monitor.check()?;
            monitor.report("decoding", index, parts.len());
            // With several bands to a frame, their threads would wait for each other.
            if frames.len() == 1 && bands.len() == 1 {
                let read = |out: &mut [u8]| self.frames.read(frames.clone(), rows.clone(), out);
                if let Some(filled) = store.fill(frames.start, rows.clone(), read) {
                    return filled;
                }
            }
            let size = rows.len() * shape[2] * sample.bytes();
            let mut bytes = zeros(frames.len() * size)?;
            self.frames.read(frames.clone(), rows.clone(), &mut bytes)?;
            frames
                .clone()
                .zip(bytes.chunks(size))
                .try_for_each(|(frame, bytes)| store.put(frame, rows.clone(), bytes))
        };
        let held = self.held + store.memory();
        let at_once = (memory - held) / (Self::decoding_bytes(&*self.frames) + (3 << 20));
        clock.time("decode", || each(&Vec::from_iter(parts.iter().enumerate()), at_once, work))?;
        store.source = Some(self.frames);
        Ok(Self { held, frames: Arc::new(store), ..self })
    }

    /// What one thread takes to decode a chunk, to unshuffle it and to read all of it.
    pub(crate) fn decoding_bytes(frames: &dyn Frames) -> usize {
        frames.decoding_bytes().saturating_mul(2)
    }

    /// The least memory in which each of its passes can run on a device.
    pub(crate) fn least_memory(&self, device: &Device) -> usize {
        self.passes().iter().map(|pass| sizing::least(pass, device)).max().unwrap_or(0)
    }

    /// That of its solver, if it has one: where the sample stays within the view, and where not.
    pub(crate) fn solver_memory(&self, device: &Device) -> Option<[usize; 2]> {
        let needs = self.ending.as_ref()?.memory(device);
        Some(needs.map(|[rows, work]| rows.saturating_add(work.max(self.least_memory(device)))))
    }

    /// Makes every pass but the last, and keeps what these rows or slices of the result need.
    /// `device` is called only if there is such a pass.
    pub(crate) fn ready_for(
        mut self,
        result: &[usize],
        device: &dyn Fn() -> Result<Device>,
        resources: Resources<'_>,
    ) -> Result<Self> {
        let passes = self.passes();
        for (index, pass) in
            passes[..passes.len() - 1].iter().enumerate().filter(|_| !result.is_empty())
        {
            let rows = rows_for(&passes[index + 1..], &self.passed(result));
            self.make(pass, rows, &device()?, resources)?;
        }
        let rows = self.rows_for(result);
        self.decoded(rows, resources)
    }

    /// Makes its first pass, and keeps these rows of the result in the place of its frames: on the
    /// GPU if there is room.
    fn make(
        &mut self,
        pass: &Pass,
        rows: Vec<usize>,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<()> {
        let (shape, room) = (pass.output(), resources.room(self.held));
        let task = pass.steps.last().map_or("", |step| step.task());
        let run = |held: usize, stash: Option<Arc<Stash>>, deliver: Deliver<'_>| {
            let sizes = [rows.len(), usize::MAX, resources.memory - self.held - held];
            let plan = || Stream::new(pass.clone(), self.frames.sample(), device, sizes);
            let mut stream = resources.clock.time("plan", plan)?;
            stream.stash = stash;
            stream.run(&*self.frames, &rows, task, resources, deliver)
        };
        let (report, held, frames): (_, _, Shared<'a>) =
            match Stash::new(device, shape, &rows, room).map(Arc::new) {
                Some(stash) => {
                    (run(stash.memory, Some(stash.clone()), &|_| Ok(()))?, stash.memory, stash)
                }
                None => {
                    let store =
                        Store::new(shape, Sample::F32, rows.clone(), room, resources.folder)?;
                    let keep = |output: Output<'_>| {
                        output.frames().try_for_each(|(frame, values)| {
                            store.put(frame, output.rows.clone(), bytemuck::cast_slice(values))
                        })
                    };
                    (run(store.memory(), None, &keep)?, store.memory(), Arc::new(store))
                }
            };
        self.steps.drain(..pass.steps.len());
        (self.report, self.held, self.frames) = (self.report.and(&report), held, frames);
        Ok(())
    }

    /// Does every step, and keeps only these rows of the result.
    #[cfg(feature = "view")]
    pub(crate) fn finished(
        self,
        rows: Vec<usize>,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<(Self, Report)> {
        let mut ready = self.ready_for(&rows, &|| Ok(device.clone()), resources)?;
        let pass = ready.passes().swap_remove(0);
        let counted = pass.rows_for(&rows, false);
        ready.make(&pass, rows, device, resources)?;
        let report = ready.report.and(&ready.tally.total(&counted, ready.frames.shape()[0]));
        Ok((Self { held: ready.held, ..Self::new(ready.frames, Vec::new()) }, report))
    }

    /// Pins the buffers that `count` rows or slices will go up and come down in, unless they take
    /// more than `memory` bytes.
    pub(crate) fn pin(&self, device: &Device, count: usize, memory: usize) -> Result<()> {
        pin_ahead(self.passes(), self.frames.sample(), device, [count, memory])
    }

    /// Plans the one pass that is left, for `count` rows or slices and at most `most` at a time.
    pub(crate) fn stream(
        &self,
        device: &Device,
        count: usize,
        most: usize,
        resources: Resources<'_>,
    ) -> Result<Stream> {
        let (pass, sizes) =
            (self.passes().swap_remove(0), [count, most, resources.memory - self.held]);
        resources.clock.time("plan", || Stream::new(pass, self.frames.sample(), device, sizes))
    }

    /// Makes that pass, and returns the bad pixels of these rows or slices from every step.
    pub(crate) fn run(
        &self,
        device: &Device,
        result: &[usize],
        task: &str,
        resources: Resources<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Report> {
        if let Some(ending) = &self.ending {
            return self.solve(ending, device, result, resources, deliver);
        }
        let longest = runs(result).map(|run| run.len()).max().unwrap_or(1);
        // Scattered slices would be mostly padding in long blocks.
        let most = if longest == 1 { 1 } else { usize::MAX };
        let mut stream = self.stream(device, result.len(), most, resources)?;
        let last = stream.run(&*self.frames, result, task, resources, deliver)?;
        let read = self.tally.total(&stream.pass.rows_for(result, false), self.frames.shape()[0]);
        Ok(self.report.and(&read).and(&last))
    }

    fn solve(
        &self,
        ending: &Ending,
        device: &Device,
        slices: &[usize],
        resources: Resources<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Report> {
        let (rows, columns) = (
            Self { ending: None, report: Report::default(), held: 0, ..self.clone() },
            self.frames.shape()[2],
        );
        let fetch = |band: &[usize], resources: Resources<'_>, out: &Lines<'_>| {
            let put = |output: Output<'_>| {
                let first = band.partition_point(|&row| row < output.rows.start) * columns;
                output.frames().for_each(|(angle, values)| out.put(angle, first, values));
                Ok(())
            };
            rows.run(device, band, "correcting", resources, &put)
        };
        let take = |slice: usize, values: &[f32]| {
            deliver(Output::slice(slice, ending.kept.slice_shape(), values))
        };
        let fetch = (&fetch as _, rows.least_memory(device));
        Ok(self.report.and(&ending.run(
            device,
            slices,
            fetch,
            resources.without(self.held),
            &take,
        )?))
    }
}

fn rows_for(passes: &[Pass], result: &[usize]) -> Vec<usize> {
    passes.iter().rev().fold(result.into(), |rows, pass| pass.rows_for(&rows, true))
}

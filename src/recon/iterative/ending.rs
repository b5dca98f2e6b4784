//! A solver in place of the backprojection, at the end of a scan's steps.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use backray_math::{Acquisition, Geometry, Pair, System};

use super::measured::{Measured, most_room};
use super::methods::Algorithm;
use super::solve::{Recipe, Solve, task, too_large};
use super::solver::{crop, extension};
use super::space::Take;
use crate::Result;
use crate::frames::{Lines, pieces};
use crate::memory::zeros;
use crate::recon::{Device, Report, Resources};
use crate::threads::on_pool;

/// Rows that do not affect each other are corrected about this many bytes at a time.
const BAND_BYTES: usize = 512 << 20;
/// The penalty of total variation is felt this many slices away.
const PENALTY_REACH: usize = 8;
/// The least rows and values that stand for a whole detector, of which only a part is solved for.
const SAMPLED: [usize; 2] = [32, 1 << 20];

/// Fills (angles, rows, columns) with these ascending corrected rows, within some resources, and
/// returns their bad pixels.
pub(crate) type Fetch<'a> = &'a dyn Fn(&[usize], Resources<'_>, &Lines<'_>) -> Result<Report>;

#[derive(Clone)]
pub(crate) struct Ending {
    recipe: Recipe,
    pair: Pair,
    /// The slices that are solved for together, if they affect each other, with the rows that see them.
    system: System,
    /// What is kept of each slice.
    pub(crate) kept: Geometry,
    scale: f32,
    /// Such slices, if a few were asked for and there was room for all.
    solved: Arc<OnceLock<(Vec<f32>, Report)>>,
}

impl Ending {
    /// `slices` are all that the job is for, whichever of them a run computes.
    pub(crate) fn new(
        recipe: Recipe,
        pair: Pair,
        whole: Acquisition,
        kept: Geometry,
        slices: Range<usize>,
        scale: f64,
    ) -> Self {
        let (rows, slices) =
            (whole.rows_for(slices.clone()), slices.start as isize..slices.end as isize);
        let system = System { acquisition: whole, rows, slices };
        Self { recipe, pair, system, kept, scale: scale as f32, solved: Arc::default() }
    }

    /// Also solves for the slices around its own, so that those come out as in the whole volume.
    /// Each step of CGLS depends on every ray, so it takes all slices if they fit this `memory`.
    pub(crate) fn with_surroundings(self, memory: usize) -> Self {
        if self.separates() {
            return self;
        }
        let scan = &self.system.acquisition;
        let [first, end] =
            [self.system.slices.start, self.system.slices.end].map(|slice| slice as usize);
        let reach = |slice: usize| PENALTY_REACH + 2 * scan.rows_for(slice..slice + 1).len();
        let near = first.saturating_sub(reach(first))..scan.height().min(end + reach(end - 1));
        let over = |slices| {
            Self::new(
                self.recipe,
                self.pair,
                scan.clone(),
                self.kept.clone(),
                slices,
                self.scale.into(),
            )
        };
        let whole = over(0..scan.height());
        let [rows, work] = whole.memory(&Device::cpu())[1];
        if self.recipe.algorithm == Algorithm::Cgls && rows.saturating_add(work) <= memory / 2 {
            whole
        } else {
            over(near)
        }
    }

    fn is_part(&self) -> bool {
        !self.separates() && self.system.rows.len() < self.system.acquisition.height()
    }

    /// Those that a part's penalty and width are taken from, so that they are the whole's.
    fn sampled_rows(&self) -> Vec<usize> {
        let height = self.system.acquisition.height();
        let least = SAMPLED[0].max(SAMPLED[1] / self.system.geometry().sinogram_len());
        let count = if self.is_part() { height.min(least) } else { 0 };
        (0..count).map(|k| (2 * k + 1) * height / (2 * count)).collect()
    }

    /// Whether each slice is found from its own row alone.
    pub(crate) fn separates(&self) -> bool {
        self.recipe.separates(&self.system)
    }

    /// The rows that these slices need.
    pub(crate) fn rows_for(&self, slices: &[usize]) -> Vec<usize> {
        if self.separates() || slices.is_empty() {
            slices.into()
        } else {
            let mut rows = Vec::from_iter(self.system.rows.clone().chain(self.sampled_rows()));
            rows.sort_unstable();
            rows.dedup();
            rows
        }
    }

    /// The bytes of the rows that it holds at once and of its work on them, if the sample stays within
    /// the view and if it does not.
    pub(crate) fn memory(&self, device: &Device) -> [[usize; 2]; 2] {
        let system =
            if self.separates() { self.system.block(0..1, 0..1) } else { self.system.clone() };
        let height = system.acquisition.height() as isize;
        let (gpu, widest) = (device.gpus().first(), most_room(&system));
        let plain = System { slices: system.crossed(0..height), ..system.clone() };
        let sharing = if self.separates() { device.gpus().len().max(1) } else { 1 };
        [if self.separates() { &widest } else { &plain }, &widest].map(|system| {
            let resident = gpu.is_some_and(|gpu| self.recipe.fits(system, gpu));
            let work =
                self.recipe.host_bytes(system, self.pair, gpu, resident).saturating_mul(sharing);
            [(4 * system.rows.len()).saturating_mul(system.geometry().sinogram_len()), work]
        })
    }

    /// Computes these ascending slices. `pass` is the least memory in which rows can be fetched.
    pub(crate) fn run(
        &self,
        device: &Device,
        slices: &[usize],
        (fetch, pass): (Fetch<'_>, usize),
        resources: Resources<'_>,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let (geometry, monitor) = (self.system.geometry(), resources.monitor);
        let first = self.system.slices.start as usize;
        if let Some((solved, report)) = self.solved.get() {
            let slice = |&k: &usize| {
                deliver(k, &solved[(k - first) * self.kept.slice_len()..][..self.kept.slice_len()])
            };
            return on_pool(|| slices.iter().try_for_each(slice)).map(|()| report.clone());
        }
        let (done, count) = (
            AtomicUsize::new(0),
            if self.separates() { slices.len() } else { self.system.rows.len() },
        );
        let progress = &|rows: usize, residual: f64| {
            let done = done.fetch_add(rows, Ordering::Relaxed) + rows;
            monitor.report(&task(residual), done / count, self.recipe.iterations);
        };
        let read = |rows: &[usize], resources: Resources<'_>| {
            let shape = [geometry.angles().len(), rows.len(), geometry.width()];
            let mut values = zeros(shape.iter().product())?;
            let Some(memory) = resources.memory.checked_sub(4 * values.len()) else {
                return Err(too_large(
                    resources.enough.max(4 * values.len() + pass),
                    self.separates(),
                ));
            };
            let lines = Lines::new(&mut values, shape[1] * shape[2]);
            let met = fetch(rows, Resources { memory, ..resources }, &lines)?;
            Ok((values, shape, memory, met))
        };
        let told = OnceLock::new();
        let solve = |own: &System,
                     system: System,
                     measured: &Measured<'_>,
                     memory: usize,
                     take: Take<'_>| {
            if let Some(notice) = extension(own, &system).filter(|_| told.set(()).is_ok()) {
                monitor.tell(notice);
            }
            let (wide, below) =
                (system.geometry().size(), (own.slices.start - system.slices.start) as usize);
            let take = &|slice: usize, values: &[f32]| match slice
                .checked_sub(below)
                .filter(|&k| k < own.slices.len())
            {
                Some(slice) => take(slice, &crop(values, wide, &self.kept, self.scale)),
                None => Ok(()),
            };
            let budget = [memory, resources.enough];
            let solve =
                Solve { recipe: self.recipe, system, pair: self.pair, budget, monitor, progress };
            resources.clock.time("iterate", || solve.run(device, measured, None, take).map(drop))
        };

        if !self.separates() {
            let mut whole = None;
            if self.is_part() {
                let (values, shape, ..) = read(&self.sampled_rows(), resources)?;
                whole =
                    Some(on_pool(|| Ok(Measured::new(&values, shape).character(&self.system)))?);
                if self.recipe.algorithm == Algorithm::Cgls {
                    monitor.warn("CGLS has too little `memory` for the whole volume, so these `rows` may differ from that by a few percent");
                }
            }
            let (values, shape, memory, report) =
                read(&Vec::from_iter(self.system.rows.clone()), resources)?;
            let measured = Measured { whole, ..Measured::new(&values, shape) };
            let system = on_pool(|| Ok(measured.room_for(&self.system)))?;
            // An integer type's range is taken from a few slices, and the rest are wanted next.
            let len = self.system.slices.len() * self.kept.slice_len();
            let spare = memory.saturating_sub(self.memory(device)[1][1]);
            let mut all = zeros(if slices.len() < self.system.slices.len() && 4 * len <= spare {
                len
            } else {
                0
            })?;
            let (memory, keeps) = (memory - 4 * all.len(), !all.is_empty());
            let lines = Lines::new(&mut all, self.kept.slice_len());
            solve(&self.system, system, &measured, memory, &|slice, values| {
                if keeps {
                    lines.put(slice, 0, values);
                }
                slices
                    .binary_search(&(first + slice))
                    .map_or(Ok(()), |_| deliver(first + slice, values))
            })?;
            if keeps {
                self.solved.get_or_init(|| (all, report.clone()));
            }
            return Ok(report);
        }

        let [_, [row, work]] = self.memory(device);
        let room = resources
            .memory
            .saturating_sub(work.max(pass))
            .min(resources.memory / 4)
            .min(BAND_BYTES);
        let len = (room / row).max(1);
        let mut report = Report::default();
        let quiet = monitor.clone().on_progress(|_, _, _| {});
        let runs = slices.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
        for band in runs.flat_map(|run| pieces(run, if len > 16 { len / 16 * 16 } else { len })) {
            let (values, shape, memory, met) =
                read(&Vec::from_iter(band.clone()), Resources { monitor: &quiet, ..resources })?;
            report = report.and(&met);
            let (measured, one) = (Measured::new(&values, shape), self.system.block(0..1, 0..1));
            // Each row decides its own width, so that no slice depends on the cut.
            let room = |row: usize| (row, measured.part(row..row + 1).room_for(&one));
            let rooms = on_pool(|| Ok(Vec::from_iter((0..band.len()).map(room))))?;
            for alike in rooms.chunk_by(|a, b| a.1.geometry().size() == b.1.geometry().size()) {
                let ((start, room), count) = (&alike[0], alike.len());
                let (own, system) = (one.block(0..count, 0..count), room.block(0..count, 0..count));
                let take =
                    &|slice: usize, values: &[f32]| deliver(band.start + start + slice, values);
                solve(&own, system, &measured.part(*start..start + count), memory, take)?;
            }
        }
        Ok(report)
    }
}

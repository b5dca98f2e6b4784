//! A solver in the place of a backprojection. Files and arrays both reach the methods through it.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::{Acquisition, Footprint, Pair, System};

use super::measured::Measured;
use super::methods::Algorithm;
use super::room::{Overhang, all_measured, extension};
use super::solve::{Recipe, Solve, Watch, too_large};
use super::space::{Fill, Take};
use crate::frames::{Lines, pieces};
use crate::memory::zeros;
use crate::recon::{Device, Report, Resources};
use crate::steps::Shape;
use crate::threads::on_pool;
use crate::{Error, Result};

/// Rows that do not affect each other are corrected about this many bytes at a time.
const BAND_BYTES: usize = 512 << 20;
/// The penalty of total variation is felt this many slices away.
const PENALTY_REACH: usize = 8;
/// The least rows and values that stand for a whole detector, of which only a part is solved for.
const SAMPLED: [usize; 2] = [32, 1 << 20];

/// Fills (views, rows, columns) with these views and ascending rows of the corrected scan, within
/// some resources, and returns their bad pixels.
pub(crate) type Fetch<'a> =
    &'a dyn Fn(Range<usize>, &[usize], Resources<'_>, &Lines<'_>) -> Result<Report>;

/// The bytes of the rows that a solver holds at once, and of its work on them.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub(crate) rows: usize,
    pub(crate) work: usize,
}

pub(crate) struct SolverStep {
    recipe: Recipe,
    pair: Pair,
    /// The voxels that are asked for.
    asked: Acquisition,
    scale: f32,
    /// All that is modelled, with every view and row.
    whole: System,
    /// The part of that which is solved for together, with the views that see it.
    system: System,
    views: Range<usize>,
    rays_per_voxel: f64,
    /// That part's slices, if a few were asked for and there was room for all.
    solved: OnceLock<(Vec<f32>, Report)>,
}

/// One run of a solver.
pub(super) struct Run<'a> {
    step: &'a SolverStep,
    device: &'a Device,
    resources: Resources<'a>,
    /// The rows that it has in all, and how many it has done for one iteration.
    rows: usize,
    done: AtomicUsize,
    has_told: OnceLock<()>,
}

/// What a caller may add to a run. Its slices are those that are asked for.
#[derive(Default)]
pub(super) struct Guidance<'a> {
    pub(super) start: Option<&'a [f32]>,
    pub(super) watch: Option<Watch<'a>>,
}

impl SolverStep {
    /// Models all that the scan measured. `slices` are all that the job is for, whichever of them a
    /// run computes.
    pub(crate) fn new(
        recipe: Recipe,
        pair: Pair,
        asked: Acquisition,
        slices: Range<usize>,
        scale: f64,
    ) -> Result<Self> {
        let whole = System::whole(all_measured(&asked)?);
        if pair == Pair::Fourier && !whole.is_planar() {
            let what = whole.acquisition.departure();
            return Err(Error::Parameter(format!(
                "`projector=fourier` cannot project {what}; use `projector=direct`"
            )));
        }
        let step = Self { asked, scale: scale as f32, ..Self::of(recipe, pair, whole) };
        let first = step.first_asked();
        step.over(first + slices.start..first + slices.end)
    }

    /// Models just this system.
    pub(super) fn of(recipe: Recipe, pair: Pair, whole: System) -> Self {
        let scan = &whole.acquisition;
        let [across, down] = scan.pixels_per_voxel();
        let views = scan.footprint(scan.slices() / 2..scan.slices() / 2 + 1).views.len();
        Self {
            recipe,
            pair,
            asked: scan.clone(),
            scale: 1.0,
            system: whole.clone(),
            views: 0..scan.views().len(),
            rays_per_voxel: views as f64 * across * down.min(scan.detector().rows as f64),
            solved: OnceLock::new(),
            whole,
        }
    }

    /// The slice of the model that is the first of those that are asked for.
    fn first_asked(&self) -> usize {
        (self.whole.slices.len() - self.asked.slices()) / 2
    }

    /// The same for these slices of the model.
    fn over(&self, slices: Range<usize>) -> Result<Self> {
        let scan = &self.whole.acquisition;
        let Footprint { views, rows } = scan.footprint(slices.clone());
        let acquisition = match views.len() < scan.views().len() {
            true => scan.with_views(scan.views().only(views.clone()))?,
            false => scan.clone(),
        };
        let system =
            System { acquisition, rows, slices: slices.start as isize..slices.end as isize };
        Ok(Self {
            asked: self.asked.clone(),
            whole: self.whole.clone(),
            system,
            views,
            solved: OnceLock::new(),
            ..*self
        })
    }

    /// Also solves for the slices around its own, so that those come out as in the whole volume.
    /// Each step of CGLS depends on every ray, so it takes all slices if they fit this `memory`.
    pub(crate) fn with_surroundings(self, memory: usize) -> Result<Self> {
        let scan = &self.whole.acquisition;
        if self.separates() || self.system.slices == self.whole.slices {
            return Ok(self);
        }
        let whole = self.over(0..scan.slices())?;
        let [_, Memory { rows, work }] = whole.memory(&Device::cpu());
        if self.recipe.algorithm == Algorithm::Cgls && rows.saturating_add(work) <= memory / 2 {
            return Ok(whole);
        }
        let [first, end] =
            [self.system.slices.start, self.system.slices.end].map(|slice| slice as usize);
        let rows_per_slice = scan.pixels_per_voxel()[1];
        let reach = |slice: usize| {
            PENALTY_REACH
                + 2 * (scan.footprint(slice..slice + 1).rows.len() as f64 / rows_per_slice).round()
                    as usize
        };
        self.over(first.saturating_sub(reach(first))..scan.slices().min(end + reach(end - 1)))
    }

    /// That of its whole result.
    pub(crate) fn shape(&self) -> Shape {
        let [height, width] = self.asked.volume().slice_shape();
        [self.asked.slices(), height, width]
    }

    fn is_part(&self) -> bool {
        let Footprint { views, rows } =
            self.whole.acquisition.footprint(0..self.whole.slices.len());
        !self.separates() && (self.system.rows.len() < rows.len() || self.views.len() < views.len())
    }

    /// Those that a part's penalty and width are taken from, so that they are the whole's.
    fn sampled_rows(&self) -> Vec<usize> {
        let height = self.whole.rows.len();
        let least = SAMPLED[0].max(SAMPLED[1] / self.whole.sinogram_len());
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
            return slices.iter().map(|slice| self.first_asked() + slice).collect();
        }
        let mut rows = Vec::from_iter(self.system.rows.clone().chain(self.sampled_rows()));
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    /// What it takes if the sample stays within the view, and if it does not.
    pub(crate) fn memory(&self, device: &Device) -> [Memory; 2] {
        let system =
            if self.separates() { self.system.block(0..1, 0..1) } else { self.system.clone() };
        let (gpu, widest) = (device.gpus().first(), Overhang::EVERYWHERE.room_in(&system));
        let plain = System { slices: system.crossed(self.whole.slices.clone()), ..system.clone() };
        let sharing = if self.separates() { device.gpus().len().max(1) } else { 1 };
        [if self.separates() { &widest } else { &plain }, &widest].map(|system| {
            let resident = gpu.is_some_and(|gpu| self.recipe.fits(system, gpu));
            Memory {
                rows: (4 * system.rows.len()).saturating_mul(system.sinogram_len()),
                work: self
                    .recipe
                    .host_bytes(system, self.pair, gpu, resident)
                    .saturating_mul(sharing),
            }
        })
    }

    /// A run on this many rows.
    pub(super) fn begin<'a>(
        &'a self,
        device: &'a Device,
        resources: Resources<'a>,
        rows: usize,
    ) -> Run<'a> {
        Run {
            step: self,
            device,
            resources,
            rows,
            done: AtomicUsize::new(0),
            has_told: OnceLock::new(),
        }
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
        let read = |views: Range<usize>, rows: &[usize], resources: Resources<'_>| {
            let shape = [views.len(), rows.len(), self.asked.detector().columns];
            let mut values = zeros(shape.iter().product())?;
            let Some(memory) = resources.memory.checked_sub(4 * values.len()) else {
                return Err(too_large(
                    resources.enough.max(4 * values.len() + pass),
                    self.separates(),
                ));
            };
            let lines = Lines::new(&mut values, shape[1] * shape[2]);
            let report = fetch(views, rows, Resources { memory, ..resources }, &lines)?;
            Ok(Band { values, shape, memory, report })
        };
        if self.separates() {
            self.run_in_bands(
                &self.begin(device, resources, slices.len()),
                slices,
                &read,
                pass,
                deliver,
            )
        } else {
            self.run_together(
                &self.begin(device, resources, self.system.rows.len()),
                slices,
                &read,
                deliver,
            )
        }
    }

    fn run_together(
        &self,
        run: &Run<'_>,
        slices: &[usize],
        read: Read<'_>,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let ([count, height, width], resources) = (self.shape(), run.resources);
        // Of the slices that are asked for, those that it solves for.
        let [first, end] = [self.system.slices.start, self.system.slices.end]
            .map(|slice| (slice as usize).saturating_sub(self.first_asked()).min(count));
        if let Some((solved, report)) = self.solved.get() {
            let slice =
                |&k: &usize| deliver(k, &solved[(k - first) * height * width..][..height * width]);
            return on_pool(|| slices.iter().try_for_each(slice)).map(|()| report.clone());
        }
        let mut whole = None;
        if self.is_part() {
            let sample =
                read(0..self.whole.acquisition.views().len(), &self.sampled_rows(), resources)?;
            whole = Some(on_pool(|| Ok(sample.measured().character(&self.whole)))?);
            if self.recipe.algorithm == Algorithm::Cgls {
                resources.monitor.warn("CGLS has too little `memory` for the whole volume, so these slices may differ from that by a few percent");
            }
        }
        let band = read(self.views.clone(), &Vec::from_iter(self.system.rows.clone()), resources)?;
        let measured = Measured { whole, ..band.measured() };
        let room = on_pool(|| Ok(measured.overhang(&self.system).room_in(&self.system)))?;
        // An integer type's range is taken from a few slices, and the rest are wanted next.
        let (len, spare) = (
            (end - first) * height * width,
            band.memory.saturating_sub(self.memory(run.device)[1].work),
        );
        let keeps = slices.len() < end - first && 4 * len <= spare;
        let mut all = zeros(if keeps { len } else { 0 })?;
        let memory = band.memory - 4 * all.len();
        let lines = Lines::new(&mut all, height * width);
        let take = |slice: usize, values: &[f32]| {
            if keeps && (first..end).contains(&slice) {
                lines.put(slice - first, 0, values);
            }
            slices.binary_search(&slice).map_or(Ok(()), |_| deliver(slice, values))
        };
        run.solve(&self.system, room, &measured, memory, Guidance::default(), &take)?;
        if keeps {
            self.solved.get_or_init(|| (all, band.report.clone()));
        }
        Ok(band.report)
    }

    fn run_in_bands(
        &self,
        run: &Run<'_>,
        slices: &[usize],
        read: Read<'_>,
        pass: usize,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let ([_, need], resources) = (self.memory(run.device), run.resources);
        let spare = resources.memory.saturating_sub(need.work.max(pass)).min(resources.memory / 4);
        let len = (spare.min(BAND_BYTES) / need.rows).max(1);
        let (quiet, mut report) = (resources.monitor.without_progress(), Report::default());
        let rows = self.rows_for(slices);
        let runs = rows.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
        for rows in runs.flat_map(|run| pieces(run, if len > 16 { len / 16 * 16 } else { len })) {
            let band = read(
                self.views.clone(),
                &Vec::from_iter(rows.clone()),
                Resources { monitor: &quiet, ..resources },
            )?;
            report = report.and(&band.report);
            let (measured, one) = (band.measured(), self.whole.block(0..1, 0..1));
            // Each row decides its own width, so that no slice depends on the cut.
            let overhang = |row: usize| (row, measured.part(row..row + 1).overhang(&one));
            let overhangs = on_pool(|| Ok(Vec::from_iter((0..rows.len()).map(overhang))))?;
            for alike in overhangs.chunk_by(|a, b| a.1 == b.1) {
                let ((start, overhang), count) = (alike[0], alike.len());
                let part = rows.start + start..rows.start + start + count;
                let system = self.whole.block(part.clone(), part);
                let measured = measured.part(start..start + count);
                run.solve(
                    &system,
                    overhang.room_in(&system),
                    &measured,
                    band.memory,
                    Guidance::default(),
                    deliver,
                )?;
            }
        }
        Ok(report)
    }
}

/// Corrected rows, with the memory that they leave and their bad pixels.
struct Band {
    values: Vec<f32>,
    shape: Shape,
    memory: usize,
    report: Report,
}

impl Band {
    fn measured(&self) -> Measured<'_> {
        Measured::new(&self.values, self.shape)
    }
}

type Read<'a> = &'a dyn Fn(Range<usize>, &[usize], Resources<'_>) -> Result<Band>;

impl Run<'_> {
    /// Solves a `system` in the larger `room`, and delivers those of its slices that are asked for.
    /// Returns the sums of the squares of the residual and of the measurements.
    pub(super) fn solve(
        &self,
        system: &System,
        room: System,
        measured: &Measured<'_>,
        memory: usize,
        Guidance { start, watch }: Guidance<'_>,
        deliver: Take<'_>,
    ) -> Result<[f64; 2]> {
        let (&SolverStep { recipe, pair, rays_per_voxel, scale, .. }, asked) =
            (self.step, &self.step.asked);
        let Resources { monitor, clock, enough, .. } = self.resources;
        if let Some(notice) = extension(system, &room).filter(|_| self.has_told.set(()).is_ok()) {
            monitor.tell(notice);
        }
        let progress = &|rows: usize, residual: f64| {
            let done = self.done.fetch_add(rows, Ordering::Relaxed) + rows;
            let detail = format!("residual {:.2}%", 100.0 * residual);
            monitor.report_detail("iterating", Some(&detail), done / self.rows, recipe.iterations);
        };

        // The room has the same voxels, with as many more on each side.
        let ([x, y], [slices, height, width]) = (asked.volume().roi.clone(), asked.volume().shape);
        let [deep, high, wide] = room.acquisition.volume().shape;
        let first = room.slices.start - (deep - slices) as isize / 2;
        let line = |row: usize| (row + (high - height) / 2) * wide + (wide - width) / 2;
        let cropped = |take: Take<'_>, index: usize, values: &[f32]| {
            let Some(slice) = index.checked_add_signed(first).filter(|&slice| slice < slices)
            else {
                return Ok(());
            };
            let mut kept = vec![0.0; x.len() * y.len()];
            for ((out, row), columns) in
                kept.chunks_mut(x.len()).zip(y.clone()).zip(asked.in_field(slice as isize))
            {
                let values = &values[line(row) + x.start..][columns.clone()];
                out[columns].iter_mut().zip(values).for_each(|(out, value)| *out = scale * value);
            }
            take(slice, &kept)
        };
        let fill = start.map(|start| {
            move |index: usize, out: &mut [f32]| {
                let slice = index.saturating_add_signed(first).min(slices - 1);
                out.fill(0.0);
                for (row, values) in
                    start[slice * height * width..].chunks(width).take(height).enumerate()
                {
                    out[line(row)..][..width].copy_from_slice(values);
                }
            }
        });
        let (start, take) =
            (fill.as_ref().map(|fill| fill as Fill<'_>), &|index, values: &[f32]| {
                cropped(deliver, index, values)
            });
        let solve = Solve {
            recipe,
            system: room,
            pair,
            rays_per_voxel,
            budget: [memory, enough],
            monitor,
            progress,
        };
        clock.time("iterate", || match watch {
            None => solve.run(self.device, measured, start, take),
            Some(watch) => {
                let watch =
                    &mut |iteration, residual, read: &mut dyn FnMut(Take<'_>) -> Result<()>| {
                        watch(iteration, residual, &mut |take| {
                            read(&|index, values| cropped(take, index, values))
                        })
                    };
                solve.run_whole(self.device.gpus().first(), measured, start, Some(watch), take)
            }
        })
    }
}

//! Runs a method on a system: chooses where its vectors are kept, scales them, and watches it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::{Pair, System};

use super::blocks::Blocks;
use super::host::{Host, HostPair};
use super::measured::{Character, Measured};
use super::methods::{Algorithm, MEASURED, START, Task, cgls, rays, sirt, voxels};
use super::recipe::{Recipe, too_large};
use super::resident::Resident;
use super::space::{Fill, OnCard, Side, Space, Take, UNBOUNDED, Vector};
use super::tv::{Sampling, Tv};
use super::weight;
use crate::frames::pieces;
use crate::kernels::Context;
use crate::recon::Device;
use crate::threads::on_pool;
use crate::{Error, Monitor, Notice, Result, cpu};

/// A slab of slices that do not affect each other grows until a vector has about this many bytes.
const SLAB_BYTES: usize = 256 << 20;
/// A volume that is larger than its device goes through it in parts of at most this many.
const STREAMED_BYTES: usize = 256 << 20;

/// Where a solver's volume starts from, and where it goes.
#[derive(Clone, Copy)]
pub(super) enum Ends<'a> {
    Host {
        start: Option<Fill<'a>>,
        deliver: Take<'a>,
    },
    /// A buffer of the first GPU, which may hold the start too.
    Card {
        volume: OnCard<'a>,
        is_start: bool,
    },
}

/// Gets an iteration's number, its relative residual and a way to read its volume. It returns
/// whether to go on.
pub(super) type Watch<'a> =
    &'a mut dyn FnMut(usize, f64, &mut dyn FnMut(Take<'_>) -> Result<()>) -> Result<bool>;

/// A recipe at work on one system.
#[derive(Clone)]
pub(super) struct Solve<'a> {
    pub(super) recipe: Recipe,
    pub(super) system: System,
    pub(super) pair: Pair,
    pub(super) sampling: Sampling,
    /// What total variation was told of the whole scan.
    pub(super) character: Option<Character>,
    /// The bytes of the host's memory that it may take, and a budget to suggest if they are too few.
    pub(super) budget: [usize; 2],
    pub(super) monitor: &'a Monitor,
    /// Gets the number of slices in each iteration that is done, and its relative residual.
    pub(super) progress: &'a (dyn Fn(usize, f64) + Sync),
}

impl Solve<'_> {
    /// Solves it, slab by slab and on each GPU if its slices are separate. Returns the sums of the
    /// squares of the residual and of the measurements.
    pub(super) fn run(
        &self,
        device: &Device,
        measured: &Measured<'_>,
        ends: Ends<'_>,
    ) -> Result<[f64; 2]> {
        if !self.recipe.separates(&self.system) {
            return self.run_whole(device.gpus().first(), measured, ends, None);
        }
        let used = if let Ends::Card { .. } = ends { 1 } else { device.gpus().len().max(1) };
        let gpus = Vec::from_iter((0..used).map(|index| device.gpus().get(index)));
        let (count, memory) = (self.system.rows.len(), self.budget[0] / gpus.len());
        let plane = 4 * Side::Voxels.shape(&self.system)[1].max(Side::Rays.shape(&self.system)[1]);
        let mut len =
            if gpus[0].is_some() { (SLAB_BYTES / plane / 16).max(1) * 16 } else { cpu::LANES };
        len = len.min(count.div_ceil(gpus.len()));
        // A thinner slab gives the same slices, and is far quicker than one that is streamed.
        let fits = |len: usize| {
            let slab = self.system.block(0..len, 0..len);
            gpus.iter().all(|&gpu| {
                self.recipe.host_bytes(&slab, self.pair, gpu, true) <= memory
                    && gpu.is_none_or(|context| self.recipe.fits(&slab, context))
            })
        };
        while len > 1 && !fits(len) {
            len = len.next_power_of_two() / 2;
        }

        let (slabs, next) = (Vec::from_iter(pieces(0..count, len)), AtomicUsize::new(0));
        let solve = |gpu, slab: &Range<usize>| {
            let part = Self {
                system: self.system.block(slab.clone(), slab.clone()),
                budget: [memory, self.budget[1]],
                ..self.clone()
            };
            let run =
                |ends: Ends<'_>| part.run_whole(gpu, &measured.part(slab.clone()), ends, None);
            let solved = match ends {
                Ends::Card { volume, is_start } => {
                    let volume =
                        OnCard { first: volume.first + slab.start * volume.stride, ..volume };
                    run(Ends::Card { volume, is_start })
                }
                Ends::Host { start, deliver } => {
                    let fill = start.map(|fill| {
                        move |slice: usize, out: &mut [f32]| fill(slab.start + slice, out)
                    });
                    let deliver =
                        &|slice: usize, values: &[f32]| deliver(slab.start + slice, values);
                    run(Ends::Host { start: fill.as_ref().map(|fill| fill as Fill<'_>), deliver })
                }
            };
            solved.inspect_err(|_| next.store(slabs.len(), Ordering::Relaxed))
        };
        let work = |gpu| -> Result<Vec<_>> {
            let own = std::iter::from_fn(|| slabs.get(next.fetch_add(1, Ordering::Relaxed)));
            own.map(|slab| solve(gpu, slab)).collect()
        };
        let sums = std::thread::scope(|scope| {
            let workers = Vec::from_iter(gpus.iter().map(|&gpu| scope.spawn(move || work(gpu))));
            let joined = workers.into_iter().map(|worker| worker.join());
            joined
                .map(|sums| sums.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        })?;
        Ok([0, 1].map(|kind| sums.iter().flatten().map(|sums| sums[kind]).sum()))
    }

    /// Keeps the vectors on the GPU if they fit it, and else on the host.
    fn space(&self, gpu: Option<&Context>) -> Result<Box<dyn Space>> {
        let (Self { system, monitor, .. }, counts) = (self, self.recipe.algorithm.vectors());
        let afford = |resident: bool| match self.recipe.host_bytes(system, self.pair, gpu, resident)
        {
            bytes if bytes > self.budget[0] => {
                let measured = 4 * Side::Rays.shape(system).iter().product::<usize>();
                Err(too_large(self.budget[1].max(bytes + measured), self.recipe.separates(system)))
            }
            _ => Ok(()),
        };
        if let Some(context) = gpu {
            afford(true)?;
            let blocks = Blocks::new(context, system, self.pair, Blocks::longest(context, system));
            match blocks.and_then(|blocks| Resident::new(blocks, counts, monitor)) {
                // Waiting for the device frees what was allocated.
                Err(Error::OutOfMemory) => context.gpu.run(|_| Ok(()))?,
                resident => return Ok(Box::new(resident?)),
            }
        }
        afford(false)?;
        if gpu.is_some() {
            monitor.tell(Notice::remark(
                "the volume does not fit the GPU, so each iteration streams it from the host",
            ));
        }
        let pair = HostPair::new(gpu, system, self.pair, STREAMED_BYTES)?;
        Ok(Box::new(Host::new(system, pair, counts, monitor)?))
    }

    /// A space that holds the measurements, each row's divided by its unit. Also returns those units,
    /// and the sum of their squares as they were.
    fn load(
        &self,
        gpu: Option<&Context>,
        measured: &Measured<'_>,
    ) -> Result<(Box<dyn Space>, Vec<f64>, f64)> {
        let Self { recipe, system, .. } = self;
        let sizes = on_pool(|| Ok(measured.sizes(&Vec::from_iter(0..system.rows.len()))))?;
        let total: f64 = sizes.iter().map(|[_, squares]| squares).sum();
        if !total.is_finite() {
            return Err(Error::Data("the projections hold values that are not finite".into()));
        }
        // Squares then neither overflow nor vanish in f32, and a power of two changes no digit.
        let unit = |size: f64| if size > 0.0 { 2f64.powi(size.log2().ceil() as i32) } else { 1.0 };
        let units = match recipe.separates(system) {
            true => Vec::from_iter(sizes.iter().map(|[size, _]| unit(*size))),
            false => {
                let largest = sizes.iter().fold(0f64, |most, [size, _]| most.max(*size));
                vec![unit(largest); system.rows.len().max(system.slices.len())]
            }
        };
        let (mut space, columns) = (self.space(gpu)?, system.acquisition.detector().columns);
        match measured.on_card() {
            Some(planes) => {
                space.exchange(MEASURED, planes, true)?;
                space.mix(MEASURED, rays(1), &factors(&units, -1), UNBOUNDED)?;
            }
            None => space.write(MEASURED, &|row, out| {
                let factor = units[row].recip();
                for (out, line) in out.chunks_mut(columns).zip(measured.sinogram(row)) {
                    out.iter_mut().zip(line).for_each(|(out, &value)| *out = scaled(value, factor));
                }
            })?,
        }
        Ok((space, units, total))
    }

    fn floor(&self) -> f32 {
        if self.recipe.nonnegative { 0.0 } else { UNBOUNDED }
    }

    fn tv(&self, character: Character, unit: f64) -> Tv {
        Tv::new(&self.system, self.sampling, character, self.recipe.counts, unit)
    }

    /// The weight of the total variation that suits these measurements. Its progress counts no slices.
    pub(super) fn choose_weight(
        &self,
        gpu: Option<&Context>,
        measured: &Measured<'_>,
        character: Character,
    ) -> Result<f64> {
        let (mut space, units, total) = self.load(gpu, measured)?;
        let progress = &|squares: f64| {
            (self.progress)(0, relative([squares * units[0].powi(2), total]));
            if squares.is_finite() { self.monitor.check() } else { Err(diverged()) }
        };
        weight::choose(
            &mut *space,
            self.tv(character, units[0]),
            self.floor(),
            self.sampling.has_wedge,
            progress,
        )
    }

    /// Solves it in one piece.
    pub(super) fn run_whole(
        &self,
        gpu: Option<&Context>,
        measured: &Measured<'_>,
        ends: Ends<'_>,
        mut watch: Option<Watch<'_>>,
    ) -> Result<[f64; 2]> {
        let Self { recipe, system, .. } = self;
        let (mut space, units, total) = self.load(gpu, measured)?;
        let unit = |plane: usize| units[plane];
        match ends {
            Ends::Host { start: Some(fill), .. } => space.write(START, &|slice, out| {
                fill(slice, out);
                let factor = unit(slice).recip();
                out.iter_mut().for_each(|value| *value = scaled(*value, factor));
            })?,
            Ends::Card { volume, is_start: true } => {
                space.exchange(START, volume, true)?;
                space.mix(START, voxels(1), &factors(&units, -1), UNBOUNDED)?;
            }
            _ => {}
        }
        let read = |space: &mut dyn Space, volume: Vector, take: Take<'_>| {
            space.read(volume, &|slice, values| {
                let factor = unit(slice);
                let values = Vec::from_iter(values.iter().map(|&value| scaled(value, factor)));
                if values.iter().all(|value| value.is_finite()) {
                    take(slice, &values)
                } else {
                    Err(diverged())
                }
            })
        };

        let (mut done, mut first, mut left) = (0, 0.0, 0.0);
        let mut observe = |space: &mut dyn Space, volume: Vector, squares: &[f64]| {
            left =
                squares.iter().enumerate().map(|(row, squares)| squares * unit(row).powi(2)).sum();
            first = if done == 0 { total.max(left) } else { first };
            if !f64::is_finite(left) || left > 100.0 * first {
                return Err(diverged());
            }
            let (iteration, residual) = (done, relative([left, total]));
            done += 1;
            if iteration == 0 {
                return Ok(true);
            }
            (self.progress)(system.rows.len(), residual);
            let wanted = match &mut watch {
                Some(watch) => watch(iteration, residual, &mut |take| read(space, volume, take))?,
                None => true,
            };
            self.monitor.check().map(|()| wanted && iteration < recipe.iterations)
        };
        let task =
            Task { floor: self.floor(), separate: recipe.separates(system), observe: &mut observe };
        let volume = match (recipe.algorithm, self.character) {
            (Algorithm::Sirt, _) => sirt(&mut *space, task)?,
            (_, None) => cgls(&mut *space, task)?,
            (_, Some(character)) => {
                let mut tv = self.tv(character, unit(0));
                tv.weight = recipe.tv_weight;
                tv.run(&mut *space, task, recipe.iterations)?[0]
            }
        };
        log::debug!("{} iterations of {recipe:?}", done - 1);
        match ends {
            Ends::Host { deliver, .. } => read(&mut *space, volume, deliver)?,
            Ends::Card { volume: planes, .. } => {
                space.mix(volume, voxels(1), &factors(&units, 1), UNBOUNDED)?;
                space.exchange(volume, planes, false)?;
            }
        }
        Ok([left, total])
    }
}

fn scaled(value: f32, factor: f64) -> f32 {
    (f64::from(value) * factor) as f32
}

/// The weights that multiply each plane by a power of its unit.
fn factors(units: &[f64], power: i32) -> Vec<[f32; 2]> {
    units.iter().map(|unit| [unit.powi(power) as f32, 0.0]).collect()
}

/// The residual as a share of the measurements, from the sums of their squares.
pub(super) fn relative([left, total]: [f64; 2]) -> f64 {
    (left / if total > 0.0 { total } else { 1.0 }).sqrt()
}

fn diverged() -> Error {
    Error::Data(
        "the iterations diverged: the residual grew, or is no longer a finite number".into(),
    )
}

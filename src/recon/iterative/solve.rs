//! Runs a method on a system: chooses where its vectors are kept, scales them, and watches it.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::{Pair, System, Tracing};

use super::blocks::Blocks;
use super::host::{Host, HostPair};
use super::measured::Measured;
use super::methods::{Algorithm, MEASURED, START, Task};
use super::resident::Resident;
use super::space::{Fill, Side, Space, Take, UNBOUNDED, Vector};
use crate::frames::pieces;
use crate::kernels::Context;
use crate::recon::Device;
use crate::settings::{Method, Settings};
use crate::threads::{self, on_pool};
use crate::{Error, Monitor, Notice, Result, cpu};

const MOST_ITERATIONS: usize = 1_000_000;
/// A slab of slices that do not affect each other grows until a vector has about this many bytes.
const SLAB_BYTES: usize = 256 << 20;
/// A volume that is larger than its device goes through it in parts of at most this many.
const STREAMED_BYTES: usize = 256 << 20;
/// The weight of the total variation, for each unit of noise that the transpose sums in a voxel.
const PENALTY: f64 = 1.6;
/// However clean the data, a grid of voxels is taken to miss it by this share of its size.
const MODEL_ERROR: f64 = 0.01;

/// A method with its settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub(crate) algorithm: Algorithm,
    pub(crate) iterations: usize,
    pub(crate) nonnegative: bool,
    pub(crate) tv_weight: f64,
}

/// Gets an iteration's number, its relative residual and a way to read its volume. It returns
/// whether to go on.
pub(super) type Watch<'a> =
    &'a mut dyn FnMut(usize, f64, &mut dyn FnMut(Take<'_>) -> Result<()>) -> Result<bool>;

/// A recipe at work on one system.
#[derive(Clone)]
pub(crate) struct Solve<'a> {
    pub(crate) recipe: Recipe,
    pub(crate) system: System,
    pub(crate) pair: Pair,
    /// How many of the whole scan's rays meet a voxel.
    pub(crate) rays_per_voxel: f64,
    /// The bytes of the host's memory that it may take, and a budget to suggest if they are too few.
    pub(crate) budget: [usize; 2],
    pub(crate) monitor: &'a Monitor,
    /// Gets the number of slices in each iteration that is done, and its relative residual.
    pub(crate) progress: &'a (dyn Fn(usize, f64) + Sync),
}

impl Recipe {
    /// With the method's default settings.
    pub(super) fn new(algorithm: Algorithm) -> Self {
        let iterations = match algorithm {
            Algorithm::Sirt => 200,
            Algorithm::Cgls => 20,
            Algorithm::Tv => 300,
        };
        Self { algorithm, iterations, nonnegative: false, tv_weight: 1.0 }
    }

    /// The one that settings ask for, if their method is iterative.
    pub(crate) fn asked(settings: &Settings) -> Result<Option<Self>> {
        let usual = Self::new(match settings.method {
            Method::Direct | Method::Fourier => return Ok(None),
            Method::Sirt => Algorithm::Sirt,
            Method::Cgls => Algorithm::Cgls,
            Method::Tv => Algorithm::Tv,
        });
        let recipe = Self {
            iterations: settings.iterations.unwrap_or(usual.iterations),
            nonnegative: settings.nonnegative,
            tv_weight: settings.tv_weight.unwrap_or(usual.tv_weight),
            ..usual
        };
        recipe.checked().map(Some)
    }

    pub(crate) fn checked(self) -> Result<Self> {
        let Self { algorithm, iterations, nonnegative, tv_weight } = self;
        let reason = if !(1..=MOST_ITERATIONS).contains(&iterations) {
            format!("`iterations` must be 1 to {MOST_ITERATIONS}, not {iterations}")
        } else if nonnegative && algorithm == Algorithm::Cgls {
            "CGLS cannot keep to `nonnegative`; use SIRT or TV".into()
        } else if !(0.0..=1e6).contains(&tv_weight) {
            format!("`tv_weight` must be 0 to 1000000, not {tv_weight}")
        } else {
            return Ok(self);
        };
        Err(Error::Parameter(reason))
    }

    /// Whether each slice is found from its own row alone.
    pub(crate) fn separates(&self, system: &System) -> bool {
        self.algorithm != Algorithm::Tv && system.is_planar()
    }

    /// Whether a GPU with memory of its own can hold a system. The only way to know is to try.
    pub(super) fn fits(&self, system: &System, context: &Context) -> bool {
        if context.gpu.info.device_type != wgpu::DeviceType::DiscreteGpu {
            return true;
        }
        let (len, counts) = (Blocks::longest(context, system), self.algorithm.vectors());
        let parts = Side::BOTH.into_iter().flat_map(|side| {
            // One more part stands for the kernels' scratch.
            let ([planes, plane], count) = (side.shape(system), counts[side as usize]);
            let all = (0..count).flat_map(move |_| pieces(0..planes, len));
            all.chain(std::iter::once(0..len)).map(move |part| 4 * part.len() as u64 * plane as u64)
        });
        let fits =
            parts.map(|bytes| context.gpu.storage(bytes)).collect::<Result<Vec<_>>>().is_ok();
        // Waiting for the device frees them.
        context.gpu.run(|_| Ok(())).is_ok() && fits
    }

    /// The bytes of the host's memory that a system takes on this GPU or on the CPU. `resident` says
    /// whether the GPU can hold it.
    pub(crate) fn host_bytes(
        &self,
        system: &System,
        pair: Pair,
        gpu: Option<&Context>,
        resident: bool,
    ) -> usize {
        let [voxels, rays] =
            Side::BOTH.map(|side| side.shape(system).into_iter().fold(4, usize::saturating_mul));
        let [volumes, projections] = self.algorithm.vectors();
        let vectors =
            voxels.saturating_mul(volumes).saturating_add(rays.saturating_mul(projections));
        let Some(context) = gpu else {
            // Each slice is copied twice on its way out.
            let leaving =
                2 * voxels.min(4 * Side::Voxels.shape(system)[1] * threads::count().unwrap_or(1));
            return vectors
                .saturating_add(cpu::project::Projector::scratch_size(system, pair).max(leaving));
        };
        let [_, voxel_len] = Side::Voxels.shape(system);
        let (largest, plane) = (voxels.max(rays), 4 * voxel_len.max(Side::Rays.shape(system)[1]));
        let transit = 4 * largest.min(plane.max(32 << 20));
        match context.gpu.info.device_type {
            wgpu::DeviceType::DiscreteGpu if resident => transit,
            wgpu::DeviceType::DiscreteGpu => vectors.saturating_add(transit),
            _ => {
                let scratch = match pair {
                    Pair::Fourier => 8 * largest.clamp(4 * plane, 16 * plane),
                    _ if system.is_planar() => largest.min(16 * plane),
                    _ if matches!(system.tracing(), Tracing::Columns(_)) => largest.min(1 << 30),
                    _ => (2 * voxels).min(1 << 30) + (3 * rays).min(512 << 20),
                };
                vectors.saturating_add(transit + scratch)
            }
        }
    }
}

/// The refusal of work that needs this many bytes of the host's memory.
pub(crate) fn too_large(bytes: usize, separates: bool) -> Error {
    let (needed, fewer) =
        (bytes.div_ceil(1 << 20), if separates { "" } else { ", or fewer `rows`" });
    Error::Parameter(format!(
        "to model all that the rays may cross, the iterations need at least {needed} MiB of memory; allow that with `memory={needed}MiB`, or use `bin`{fewer}"
    ))
}

impl Solve<'_> {
    /// Solves it, slab by slab and on each GPU if its slices are separate. Returns the sums of the
    /// squares of the residual and of the measurements.
    pub(crate) fn run(
        &self,
        device: &Device,
        measured: &Measured<'_>,
        start: Option<Fill<'_>>,
        deliver: Take<'_>,
    ) -> Result<[f64; 2]> {
        if !self.recipe.separates(&self.system) {
            return self.run_whole(device.gpus().first(), measured, start, None, deliver);
        }
        let gpus =
            Vec::from_iter((0..device.gpus().len().max(1)).map(|index| device.gpus().get(index)));
        let (count, memory) = (self.system.rows.len(), self.budget[0] / gpus.len());
        let plane = 4 * Side::Voxels.shape(&self.system)[1].max(Side::Rays.shape(&self.system)[1]);
        let mut len =
            if gpus[0].is_some() { (SLAB_BYTES / plane / 16).max(1) * 16 } else { cpu::LANES };
        len = len.min(count.div_ceil(gpus.len()));
        let bytes = |len: usize| {
            self.recipe.host_bytes(&self.system.block(0..len, 0..len), self.pair, gpus[0], true)
        };
        while len > 1 && bytes(len) > memory {
            len = len.next_power_of_two() / 2;
        }

        let (slabs, next) = (Vec::from_iter(pieces(0..count, len)), AtomicUsize::new(0));
        let solve = |gpu, slab: &Range<usize>| {
            let own = Self {
                system: self.system.block(slab.clone(), slab.clone()),
                budget: [memory, self.budget[1]],
                ..self.clone()
            };
            let fill = start
                .map(|fill| move |slice: usize, out: &mut [f32]| fill(slab.start + slice, out));
            let deliver = |slice: usize, values: &[f32]| deliver(slab.start + slice, values);
            let start = fill.as_ref().map(|fill| fill as Fill<'_>);
            let solved = own.run_whole(gpu, &measured.part(slab.clone()), start, None, &deliver);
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

    /// The same in one piece.
    pub(super) fn run_whole(
        &self,
        gpu: Option<&Context>,
        measured: &Measured<'_>,
        start: Option<Fill<'_>>,
        mut watch: Option<Watch<'_>>,
        deliver: Take<'_>,
    ) -> Result<[f64; 2]> {
        let Self { recipe, system, .. } = self;
        let (separate, columns) = (recipe.separates(system), system.acquisition.detector().columns);
        let sizes = on_pool(|| Ok(measured.sizes()))?;
        let total: f64 = sizes.iter().map(|[_, squares]| squares).sum();
        if !total.is_finite() {
            return Err(Error::Data("the projections hold values that are not finite".into()));
        }
        // Squares then neither overflow nor vanish in f32, and a power of two changes no digit.
        let largest = sizes.iter().fold(0f64, |most, [own, _]| most.max(*own));
        let unit = |plane: usize| {
            let size = if separate { sizes[plane][0] } else { largest };
            if size > 0.0 { 2f64.powi(size.log2().ceil() as i32) } else { 1.0 }
        };
        let scaled = |value: f32, factor: f64| (f64::from(value) * factor) as f32;

        let mut space = self.space(gpu)?;
        space.write(MEASURED, &|row, out| {
            let factor = unit(row).recip();
            for (out, line) in out.chunks_mut(columns).zip(measured.sinogram(row)) {
                out.iter_mut().zip(line).for_each(|(out, &value)| *out = scaled(value, factor));
            }
        })?;
        if let Some(fill) = start {
            space.write(START, &|slice, out| {
                fill(slice, out);
                let factor = unit(slice).recip();
                out.iter_mut().for_each(|value| *value = scaled(*value, factor));
            })?;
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
        let penalty = (recipe.algorithm == Algorithm::Tv).then(|| {
            let size = (total / (system.rows.len() * system.sinogram_len()) as f64).sqrt();
            let (noise, size) = measured
                .whole
                .map_or_else(|| (measured.noise(), size), |whole| (whole.noise, whole.size));
            let noise = noise.hypot(MODEL_ERROR * size) / unit(0);
            recipe.tv_weight * PENALTY * noise * self.rays_per_voxel.sqrt()
        });
        let floor = if recipe.nonnegative { 0.0 } else { UNBOUNDED };
        let task = Task {
            floor,
            penalty: penalty.unwrap_or(0.0) as f32,
            separate,
            iterations: recipe.iterations,
            observe: &mut observe,
        };
        let volume = recipe.algorithm.run(&mut *space, task)?;
        read(&mut *space, volume, deliver)?;
        Ok([left, total])
    }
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

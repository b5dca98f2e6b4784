//! A solver's settings, and the memory that they take.

use backray_math::{Pair, System, Tracing};

use super::blocks::Blocks;
use super::methods::Algorithm;
use super::space::Side;
use crate::frames::pieces;
use crate::kernels::Context;
use crate::settings::{Method, Settings};
use crate::{Error, Result, cpu, threads};

const MOST_ITERATIONS: usize = 1_000_000;

/// A method with its settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub(crate) algorithm: Algorithm,
    pub(crate) iterations: usize,
    pub(crate) nonnegative: bool,
    pub(crate) tv_weight: f64,
    /// Whether the attenuation is that of counted photons.
    pub(crate) counts: bool,
}

impl Recipe {
    /// With the method's default settings.
    pub(super) fn new(algorithm: Algorithm) -> Self {
        let iterations = match algorithm {
            Algorithm::Sirt => 200,
            Algorithm::Cgls => 20,
            Algorithm::Tv => 300,
        };
        Self { algorithm, iterations, nonnegative: false, tv_weight: 1.0, counts: false }
    }

    /// The one that settings ask for, if their method is iterative.
    pub(crate) fn asked(settings: &Settings) -> Result<Option<Self>> {
        let usual = Self::new(match settings.method {
            Method::Direct | Method::Fourier | Method::Hierarchical => return Ok(None),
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
        let Self { algorithm, iterations, nonnegative, tv_weight, .. } = self;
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

    /// Whether a GPU with memory of its own can hold a system. It tries, since not every driver tells.
    pub(super) fn fits(&self, system: &System, context: &Context) -> bool {
        if context.gpu.shares_memory() {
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
        match context.gpu.shares_memory() {
            false if resident => transit,
            false => vectors.saturating_add(transit),
            true => {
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

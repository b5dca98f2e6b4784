//! Weighted least squares with a penalty on the total variation.
//!
//! This is the primal-dual method of Chambolle and Pock (2011), with a ramp filter in the rays' step.
//! So its first iteration is a filtered backprojection, and later ones add that of what is left.

use std::f64::consts::PI;

use backray_math::filter::gains;
use backray_math::{Filter, Orbit, System};

use super::measured::Character;
use super::methods::{MEASURED, START, Task, rays, voxels};
use super::space::{Space, UNBOUNDED, Vector};
use crate::Result;
use crate::kernels::vectors::Weighing;

/// The usual weight of the total variation, for each unit of noise that the transpose sums in a voxel.
const PENALTY: f64 = 1.6;
/// However clean the data, a grid of voxels is taken to miss it by this share of its size.
const MODEL_ERROR: f64 = 0.01;
/// No ray counts as more than so many times as noisy as a typical one, since the noisiest sets the pace.
const MOST_VARIANCE: f64 = 30.0;
/// How far the penalty may move a lone voxel in one iteration, beside a typical voxel. Long steps
/// fill in what no ray shows, and short ones then settle the finest detail.
pub(super) const LONG_STEP: f64 = 1.05;
pub(super) const SHORT_STEP: f64 = 0.15;
const SETTLING_ITERATIONS: usize = 6;
/// Steps of the denoising (Chambolle, 2004) in each iteration. Each goes on from the last iteration's.
const DENOISING_STEPS: usize = 10;
/// It has converged when an iteration changes the volume by less than this share. A missing wedge
/// fills in slowly, and needs the second.
const TOLERANCE: [f64; 2] = [2e-3, 5e-4];

/// What total variation takes from a scan's geometry.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// How many rays meet a voxel.
    rays_per_voxel: f64,
    /// AAᵀ multiplies f cycles for each column by about `chord` + `density` / f.
    density: f64,
    chord: f64,
    width: f64,
    pub(super) has_wedge: bool,
}

impl Sampling {
    pub(super) fn new(whole: &System) -> Self {
        let scan = &whole.acquisition;
        let [across, down] = scan.pixels_per_voxel();
        let views = scan.footprint(scan.slices() / 2..scan.slices() / 2 + 1).views.len();
        let pixels = across * down.min(scan.detector().rows as f64);
        let wedge = Orbit::new(scan.views()).ok().and_then(|orbit| orbit.angles.missing_wedge());
        let (rays_per_voxel, width) = (views as f64 * pixels, scan.volume().shape[2] as f64);
        Self {
            rays_per_voxel,
            density: rays_per_voxel / across / (PI - wedge.unwrap_or(0.0)).max(PI / views as f64),
            chord: width * pixels.min(1.0),
            width,
            has_wedge: wedge.is_some(),
        }
    }
}

/// The problem, on measurements that have been divided by some unit.
#[derive(Clone, Copy)]
pub(super) struct Tv {
    sampling: Sampling,
    columns: usize,
    longest_ray: f64,
    /// The axes along which the volume has more than one voxel.
    axes: f32,
    /// The weight of the total variation beside half the squared residual: the usual one, and
    /// this many times that.
    usual_penalty: f64,
    pub(super) weight: f64,
    typical_voxel: f64,
    /// A ray's variance, beside a typical one's, is its weighing times the greatest.
    weighing: Weighing,
    greatest_variance: f64,
    /// One in so many views is not fitted, unless this is zero.
    pub(super) held_out: u32,
    pub(super) step: f64,
}

impl Tv {
    /// With `counts`, a ray's noise grows with its attenuation as that of photons does.
    pub(super) fn new(
        system: &System,
        sampling: Sampling,
        character: Character,
        counts: bool,
        unit: f64,
    ) -> Self {
        let Character { size, largest, noise, .. } = character;
        let model = MODEL_ERROR * size;
        let ceiling = largest.min(size + MOST_VARIANCE.ln());
        let noisiest = noise.powi(2) * (ceiling - size).exp();
        let weighing = match counts && noisiest > 0.0 {
            true => Weighing {
                least: (model.powi(2) / (model.powi(2) + noisiest)) as f32,
                rate: unit as f32,
                ceiling: ceiling as f32,
                period: 0,
            },
            false => Weighing::EVEN,
        };
        // Data that is all zeros has no size.
        let at_least = |value: f64| (value / unit).max(1e-9);
        Self {
            sampling,
            columns: system.acquisition.detector().columns,
            longest_ray: system.acquisition.volume().shape[2] as f64,
            axes: if system.slices.len() > 1 { 3.0 } else { 2.0 },
            usual_penalty: PENALTY * at_least(noise.hypot(model)) * sampling.rays_per_voxel.sqrt(),
            weight: 1.0,
            typical_voxel: at_least(size) / sampling.width,
            weighing,
            greatest_variance: f64::from(weighing.at((size / unit) as f32)).recip(),
            held_out: 0,
            step: LONG_STEP,
        }
    }

    /// The square root of the filter of the rays' step, for voxels that take this `step`.
    fn preconditioner(&self, step: f64) -> Vec<f64> {
        let (ramp, Sampling { rays_per_voxel, chord, density, .. }) =
            (gains(Filter::Ramp, self.columns), self.sampling);
        let len = ramp.len() as f64;
        // The broadest waves are as long as the rays.
        let most = rays_per_voxel * self.longest_ray;
        let gain =
            |ramp: &f64| step * (chord + most.min(density / (ramp * len))) + self.greatest_variance;
        ramp.iter().map(|ramp| gain(ramp).sqrt().recip() / len).collect()
    }

    /// Iterates until it converges, or nearly `most` times. Returns where the volume is, and where
    /// its projections less the measurements are.
    pub(super) fn run(
        &self,
        space: &mut dyn Space,
        task: Task<'_>,
        most: usize,
    ) -> Result<[Vector; 2]> {
        let Task { floor, observe, .. } = task;
        let ([x, moved, pull], field) = ([START, voxels(1), voxels(2)], [3, 4, 5].map(voxels));
        // `noise` is the share of each measurement that is put down to it, and `pull` the transpose
        // of that over its variance.
        let [mut misfit, mut step, noise] = [1, 2, 3].map(rays);
        let mix = |space: &mut dyn Space, result, operand, weights: [f64; 2]| {
            space.mix(result, operand, &[weights.map(|weight| weight as f32)], UNBOUNDED)
        };
        let squares = |space: &mut dyn Space, vector| {
            Ok::<f64, crate::Error>(space.dot(vector, vector)?.iter().sum())
        };
        let penalty = self.usual_penalty * self.weight;
        // An extreme penalty, or none, must leave the steps a useful length.
        let length = |step: f64| {
            step * self.typical_voxel / self.usual_penalty / self.weight.clamp(0.0625, 16.0)
        };
        let (mut tau, mut share, mut end) = (length(self.step), 1f64, None);
        let mut filter = self.preconditioner(tau);
        let fitted = Weighing { period: self.held_out, ..Weighing::EVEN };

        for done in 0.. {
            space.project(x, misfit)?;
            mix(space, misfit, MEASURED, [1.0, -1.0])?;
            let residuals = space.dot(misfit, misfit)?;
            if !observe(space, x, &residuals)? || end == Some(done) {
                break;
            }
            // The rays look one step ahead.
            mix(space, step, misfit, if done == 0 { [0.0, 1.0] } else { [-1.0, 2.0] })?;
            mix(space, step, noise, [1.0, -1.0])?;
            if self.held_out > 0 {
                space.weigh(step, MEASURED, fitted)?;
            }
            space.filter(step, &filter)?;
            let gain = squares(space, step)?;
            space.filter(step, &filter)?;
            space.project(step, moved)?;
            // The filter rests on an estimate of AAᵀ. Where that proves too low, steps are cut.
            let cost =
                tau * squares(space, moved)? + self.greatest_variance * squares(space, step)?;
            if gain > 1e-20 && cost > 0.0 {
                share = share.min(gain / cost);
            }
            space.weigh(step, MEASURED, self.weighing)?;
            mix(space, noise, step, [1.0, share * self.greatest_variance])?;
            mix(space, pull, moved, [1.0, share])?;
            (misfit, step) = (step, misfit);

            mix(space, moved, pull, [0.0, -tau])?;
            mix(space, moved, x, [1.0, 1.0])?;
            space.diverge(x, moved, field, floor)?;
            for _ in 0..DENOISING_STEPS {
                let limit = ((tau * penalty) as f32).max(1e-18);
                space.ascend(field, x, [0.25 / self.axes, limit])?;
                space.diverge(x, moved, field, floor)?;
            }

            if end.is_none() && self.step > SHORT_STEP {
                // That leaves how far the volume has just moved.
                mix(space, moved, pull, [1.0, tau])?;
                mix(space, moved, x, [-1.0, 1.0])?;
                let tolerance = TOLERANCE[usize::from(self.sampling.has_wedge)];
                let has_converged =
                    squares(space, moved)? <= tolerance.powi(2) * squares(space, x)?;
                if has_converged || done + 1 + SETTLING_ITERATIONS == most {
                    (tau, end) = (length(SHORT_STEP), Some(done + 1 + SETTLING_ITERATIONS));
                    filter = self.preconditioner(tau);
                    for part in field {
                        mix(space, part, x, [SHORT_STEP / self.step, 0.0])?;
                    }
                }
            }
        }
        Ok([x, misfit])
    }
}

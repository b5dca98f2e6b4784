//! The solvers. Each knows only a [`Space`], and so serves every geometry, pair and device.

use std::sync::atomic::{AtomicU32, Ordering};

use super::space::{Side, Space, UNBOUNDED, Vector};
use crate::Result;

/// Where the start and the measured line integrals are, before a method runs.
pub(super) const START: Vector = voxels(0);
pub(super) const MEASURED: Vector = rays(0);

/// Steps of the denoising within each iteration of TV. Each goes on from the last iteration's.
const DENOISING_STEPS: usize = 5;
/// In so many iterations of TV, momentum still gains more than it disturbs.
const LEAST_ACCELERATED: f32 = 50.0;

const fn voxels(number: usize) -> Vector {
    Vector(Side::Voxels, number)
}

const fn rays(number: usize) -> Vector {
    Vector(Side::Rays, number)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Sirt,
    Cgls,
    Tv,
}

/// Gets the volume so far and each row's squared residual, before the first iteration and after
/// each. It returns whether to go on.
pub(super) type Observe<'a> = &'a mut dyn FnMut(&mut dyn Space, Vector, &[f64]) -> Result<bool>;

/// What a method is told.
pub(super) struct Task<'a> {
    /// The least that a voxel may be.
    pub(super) floor: f32,
    /// The weight of the total variation beside half the squared residual.
    pub(super) penalty: f32,
    /// Whether each plane is a problem of its own.
    pub(super) separate: bool,
    /// The most that it will be let do.
    pub(super) iterations: usize,
    pub(super) observe: Observe<'a>,
}

impl Algorithm {
    /// How many vectors it needs on each side.
    pub(super) fn vectors(self) -> [usize; 2] {
        match self {
            Self::Sirt => [3, 3],
            Self::Cgls => [3, 2],
            Self::Tv => [6, 2],
        }
    }

    /// Returns where the result is.
    pub(super) fn run(self, space: &mut dyn Space, task: Task<'_>) -> Result<Vector> {
        [sirt, cgls, tv][self as usize](space, task)
    }
}

/// Leaves the measurements less the projection of `volume` in `residual`, and returns its squares.
fn misfit(space: &mut dyn Space, volume: Vector, residual: Vector) -> Result<Vec<f64>> {
    space.project(volume, residual)?;
    space.mix(residual, MEASURED, &[[-1.0, 1.0]], UNBOUNDED)?;
    space.dot(residual, residual)
}

/// A sum of nothing, raised to a floor of 1.
fn set_to_ones(space: &mut dyn Space, vector: Vector, other: Vector) -> Result<()> {
    space.mix(vector, other, &[[0.0; 2]], 1.0)
}

/// Spreads each ray's residual evenly along it, and moves each voxel by the mean of what it gets.
fn sirt(space: &mut dyn Space, Task { floor, observe, .. }: Task<'_>) -> Result<Vector> {
    let ([x, update, coverage], [residual, lengths]) = ([0, 1, 2].map(voxels), [1, 2].map(rays));
    set_to_ones(space, update, coverage)?;
    space.project(update, lengths)?;
    set_to_ones(space, residual, lengths)?;
    space.project(residual, coverage)?;
    loop {
        let squares = misfit(space, x, residual)?;
        if !observe(space, x, &squares)? {
            return Ok(x);
        }
        space.divide(residual, lengths)?;
        space.project(residual, update)?;
        space.divide(update, coverage)?;
        space.mix(x, update, &[[1.0, 1.0]], floor)?;
    }
}

/// Conjugate gradients on the normal equations (Hestenes and Stiefel, 1952).
fn cgls(space: &mut dyn Space, Task { separate, observe, .. }: Task<'_>) -> Result<Vector> {
    let ([x, gradient, direction], [residual, seen]) = ([0, 1, 2].map(voxels), [0, 1].map(rays));
    let dot = |space: &mut dyn Space, one, other| {
        space
            .dot(one, other)
            .map(|planes| if separate { planes } else { vec![planes.iter().sum()] })
    };
    // A plane with nothing left to gain stands still.
    let ratios = |above: &[f64], below: &[f64]| {
        let ratio = |(above, &below): (&f64, &f64)| {
            if below < 1e-20 { 0.0 } else { (above / below) as f32 }
        };
        Vec::from_iter(above.iter().zip(below).map(ratio))
    };
    let weights = |ratios: &[f32], pair: fn(f32) -> [f32; 2]| {
        Vec::from_iter(ratios.iter().copied().map(pair))
    };

    space.project(x, seen)?;
    space.mix(residual, seen, &[[1.0, -1.0]], UNBOUNDED)?;
    let mut last = None;
    loop {
        let squares = space.dot(residual, residual)?;
        if !observe(space, x, &squares)? {
            return Ok(x);
        }
        space.project(residual, gradient)?;
        let norms = dot(space, gradient, gradient)?;
        let kept = last.map_or(vec![0.0], |last: Vec<f64>| ratios(&norms, &last));
        space.mix(direction, gradient, &weights(&kept, |kept| [kept, 1.0]), UNBOUNDED)?;
        space.project(direction, seen)?;
        // The usual step is the same until rounding sets in. This one then still cannot overshoot.
        let steps = ratios(&dot(space, residual, seen)?, &dot(space, seen, seen)?);
        space.mix(x, direction, &weights(&steps, |step| [1.0, step]), UNBOUNDED)?;
        space.mix(residual, seen, &weights(&steps, |step| [1.0, -step]), UNBOUNDED)?;
        last = Some(norms);
    }
}

/// FISTA (Beck and Teboulle, 2009), with the denoising done on its dual (Chambolle, 2004).
fn tv(space: &mut dyn Space, task: Task<'_>) -> Result<Vector> {
    let Task { floor, penalty, iterations, observe, .. } = task;
    let ([mut x, mut ahead, mut next], field, residual) =
        ([0, 1, 2].map(voxels), [3, 4, 5].map(voxels), rays(1));
    // No eigenvalue of AᵀA exceeds its largest row sum. The rest is for the Fourier pair's ripples.
    set_to_ones(space, ahead, next)?;
    space.project(ahead, residual)?;
    space.project(residual, next)?;
    let largest = AtomicU32::new(1f32.to_bits());
    space.read(next, &|_, sums| {
        largest.fetch_max(
            sums.iter().fold(1f32, |most, sum| most.max(*sum)).to_bits(),
            Ordering::Relaxed,
        );
        Ok(())
    })?;
    let step = 1.0 / (1.02 * f32::from_bits(largest.into_inner()));

    space.mix(ahead, x, &[[0.0, 1.0]], UNBOUNDED)?;
    let mut count = 0.0;
    loop {
        let squares = misfit(space, ahead, residual)?;
        if !observe(space, x, &squares)? {
            return Ok(x);
        }
        space.project(residual, next)?;
        space.mix(ahead, next, &[[1.0, step]], UNBOUNDED)?;
        space.diverge(next, ahead, field, floor)?;
        for _ in 0..DENOISING_STEPS {
            // The gradient's squared norm is below 12.
            space.ascend(field, next, [1.0 / 12.0, (step * penalty).max(1e-18)])?;
            space.diverge(next, ahead, field, floor)?;
        }
        // Momentum amplifies the denoising's errors, so the last tenth goes without and settles.
        let settles = count >= (0.9 * iterations as f32).max(LEAST_ACCELERATED);
        let momentum = if settles { 0.0 } else { count / (count + 4.0) };
        space.mix(x, next, &[[-momentum, 1.0 + momentum]], UNBOUNDED)?;
        (x, ahead, next, count) = (next, x, ahead, count + 1.0);
    }
}

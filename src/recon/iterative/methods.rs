//! The least-squares solvers. Each knows only a [`Space`], and so serves every geometry, pair and device.

use super::space::{Side, Space, UNBOUNDED, Vector};
use crate::Result;

/// Where the start and the measured line integrals are, before a method runs.
pub(super) const START: Vector = voxels(0);
pub(super) const MEASURED: Vector = rays(0);

pub(super) const fn voxels(number: usize) -> Vector {
    Vector(Side::Voxels, number)
}

pub(super) const fn rays(number: usize) -> Vector {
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

    /// Whether each plane is a problem of its own.
    pub(super) separate: bool,

    pub(super) observe: Observe<'a>,
}

impl Algorithm {
    /// How many vectors it needs on each side.
    pub(super) fn vectors(self) -> [usize; 2] {
        match self {
            Self::Sirt => [3, 3],
            Self::Cgls => [3, 2],
            Self::Tv => [6, 4],
        }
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
pub(super) fn sirt(space: &mut dyn Space, Task { floor, observe, .. }: Task<'_>) -> Result<Vector> {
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
pub(super) fn cgls(
    space: &mut dyn Space,
    Task { separate, observe, .. }: Task<'_>,
) -> Result<Vector> {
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

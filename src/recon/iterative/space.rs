//! All that a solver knows of a scan and of a device.

use backray_math::System;

use crate::Result;
use crate::kernels::vectors::Weighing;

/// The floor that changes nothing.
pub(super) const UNBOUNDED: f32 = f32::MIN;

/// The two kinds of vector. Each is a stack of planes: slices, or the sinograms of rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Voxels,
    Rays,
}

impl Side {
    pub(super) const BOTH: [Self; 2] = [Self::Voxels, Self::Rays];

    /// Its planes, and the values in each.
    pub(super) fn shape(self, system: &System) -> [usize; 2] {
        match self {
            Self::Voxels => [system.slices.len(), system.slice_len()],
            Self::Rays => [system.rows.len(), system.sinogram_len()],
        }
    }
}

/// One of a space's vectors, by its number on its side. Each starts as zeros.
#[derive(Clone, Copy)]
pub(super) struct Vector(pub(super) Side, pub(super) usize);

/// Planes in a buffer of the solver's GPU. Both numbers count values.
#[derive(Clone, Copy)]
pub(super) struct OnCard<'a> {
    pub(super) buffer: &'a wgpu::Buffer,
    pub(super) first: usize,
    pub(super) stride: usize,
}

/// Gets each plane with its number, in any order and from several threads.
pub(super) type Fill<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);
pub(super) type Take<'a> = &'a (dyn Fn(usize, &[f32]) -> Result<()> + Sync);

/// Holds a solver's vectors. The vectors of one call must differ, except in [`Space::dot`].
pub(super) trait Space {
    fn write(&mut self, vector: Vector, fill: Fill<'_>) -> Result<()>;

    fn read(&mut self, vector: Vector, take: Take<'_>) -> Result<()>;

    /// Copies a vector from its GPU's buffer, or else to it.
    fn exchange(&mut self, vector: Vector, planes: OnCard<'_>, is_loading: bool) -> Result<()>;

    /// Projects voxels into rays, or applies the transpose to rays.
    fn project(&mut self, from: Vector, to: Vector) -> Result<()>;

    /// Sets `result` to a weighted sum of itself and `operand`, or to `floor` if that is more. There
    /// is one pair of weights, or one for each plane.
    fn mix(
        &mut self,
        result: Vector,
        operand: Vector,
        weights: &[[f32; 2]],
        floor: f32,
    ) -> Result<()>;

    /// Divides by `operand`, or by 1 where that is less.
    fn divide(&mut self, result: Vector, operand: Vector) -> Result<()>;

    /// Multiplies rays by what their `attenuation` and their view say.
    fn weigh(&mut self, result: Vector, attenuation: Vector, weighing: Weighing) -> Result<()>;

    /// Filters each line of rays, padded with zeros. The gains are as a ramp's.
    fn filter(&mut self, rays: Vector, gains: &[f64]) -> Result<()>;

    /// The inner product of each plane.
    fn dot(&mut self, one: Vector, other: Vector) -> Result<Vec<f64>>;

    /// Adds `step` times a volume's gradient to a field, and shortens its vectors to `limit`.
    fn ascend(
        &mut self,
        field: [Vector; 3],
        volume: Vector,
        step_and_limit: [f32; 2],
    ) -> Result<()>;

    /// Sets `result` to a volume plus a field's divergence, or to `floor` if that is more.
    fn diverge(
        &mut self,
        result: Vector,
        volume: Vector,
        field: [Vector; 3],
        floor: f32,
    ) -> Result<()>;
}

/// A pair of weights for each of some planes.
pub(super) fn each(weights: &[[f32; 2]], planes: std::ops::Range<usize>) -> Vec<[f32; 2]> {
    planes.map(|plane| weights[plane.min(weights.len() - 1)]).collect()
}

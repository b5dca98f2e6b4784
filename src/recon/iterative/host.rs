//! A space whose vectors are in the host's memory. The CPU projects them, or a GPU that they would
//! not fit.

use backray_math::{Padding, Pair, System};
use rayon::prelude::*;

use super::blocks::{Blocks, Streamed};
use super::space::{Fill, OnCard, Side, Space, Take, Vector, each};
use crate::cpu::{self, vectors};
use crate::kernels::Context;
use crate::kernels::vectors::Weighing;
use crate::memory::zeros;
use crate::threads::on_pool;
use crate::{Error, Monitor, Result};

/// The pair, on vectors in the host's memory.
pub(super) enum HostPair {
    Cpu(Box<cpu::project::Projector>),
    Gpu(Box<Streamed>),
}

impl HostPair {
    /// A GPU's parts have at most about `bytes`.
    pub(super) fn new(
        gpu: Option<&Context>,
        system: &System,
        pair: Pair,
        bytes: usize,
    ) -> Result<Self> {
        let Some(context) = gpu else {
            return Ok(Self::Cpu(cpu::project::Projector::new(system, pair).into()));
        };
        let plane = 4 * Side::Voxels.shape(system)[1].max(Side::Rays.shape(system)[1]);
        let len = Blocks::longest(context, system).min((bytes / plane).max(1));
        Ok(Self::Gpu(Streamed::new(context, system, pair, len)?.into()))
    }

    pub(super) fn apply(
        &mut self,
        from: Side,
        input: &[f32],
        output: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        match self {
            Self::Cpu(projector) => {
                on_pool(|| projector.apply(from == Side::Rays, input, output, monitor))
            }
            Self::Gpu(streamed) => streamed.apply(from, input, output, monitor),
        }
    }
}

pub(super) struct Host {
    system: System,
    pair: HostPair,
    values: [Vec<Vec<f32>>; 2],
    monitor: Monitor,
}

impl Host {
    /// With this many vectors on each side.
    pub(super) fn new(
        system: &System,
        pair: HostPair,
        counts: [usize; 2],
        monitor: &Monitor,
    ) -> Result<Self> {
        let [voxels, rays] = Side::BOTH.map(|side| {
            (0..counts[side as usize])
                .map(|_| zeros(side.shape(system).iter().product()))
                .collect::<Result<_>>()
        });
        Ok(Self {
            system: system.clone(),
            pair,
            values: [voxels?, rays?],
            monitor: monitor.clone(),
        })
    }

    fn get(&self, Vector(side, number): Vector) -> &[f32] {
        &self.values[side as usize][number]
    }

    /// Changes some vectors, on the pool, with the others in view.
    fn change<const N: usize>(
        &mut self,
        changed: [Vector; N],
        work: impl FnOnce(&Self, [&mut [f32]; N]) + Send,
    ) -> Result<()> {
        self.monitor.check()?;
        let mut taken = changed
            .map(|Vector(side, number)| std::mem::take(&mut self.values[side as usize][number]));
        on_pool(|| {
            work(self, taken.each_mut().map(Vec::as_mut_slice));
            Ok(())
        })?;
        for (Vector(side, number), values) in changed.into_iter().zip(taken) {
            self.values[side as usize][number] = values;
        }
        Ok(())
    }
}

impl Space for Host {
    fn write(&mut self, vector: Vector, fill: Fill<'_>) -> Result<()> {
        let [_, len] = vector.0.shape(&self.system);
        self.change([vector], |_, [values]| {
            values.par_chunks_mut(len).enumerate().for_each(|(k, plane)| fill(k, plane))
        })
    }

    fn read(&mut self, vector: Vector, take: Take<'_>) -> Result<()> {
        let planes = self.get(vector).par_chunks(vector.0.shape(&self.system)[1]);
        on_pool(|| {
            planes
                .enumerate()
                .try_for_each(|(k, plane)| self.monitor.check().and_then(|()| take(k, plane)))
        })
    }

    fn exchange(&mut self, _: Vector, _: OnCard<'_>, _: bool) -> Result<()> {
        // A GPU's vectors are here only if they did not fit it.
        Err(Error::OutOfMemory)
    }

    fn project(&mut self, from: Vector, to: Vector) -> Result<()> {
        let [voxels, rays] = &mut self.values;
        let (input, output) = if from.0 == Side::Voxels { (voxels, rays) } else { (rays, voxels) };
        self.pair.apply(from.0, &input[from.1], &mut output[to.1], &self.monitor)
    }

    fn mix(
        &mut self,
        result: Vector,
        operand: Vector,
        weights: &[[f32; 2]],
        floor: f32,
    ) -> Result<()> {
        let weights = each(weights, 0..result.0.shape(&self.system)[0]);
        self.change([result], |space, [result]| {
            vectors::mix(result, space.get(operand), &weights, floor)
        })
    }

    fn divide(&mut self, result: Vector, operand: Vector) -> Result<()> {
        self.change([result], |space, [result]| vectors::divide(result, space.get(operand)))
    }

    fn weigh(&mut self, result: Vector, attenuation: Vector, weighing: Weighing) -> Result<()> {
        let [views, _, columns] = self.system.acquisition.projections_shape();
        self.change([result], |space, [result]| {
            vectors::weigh(result, space.get(attenuation), [views, columns], weighing)
        })
    }

    fn filter(&mut self, rays: Vector, gains: &[f64]) -> Result<()> {
        let columns = self.system.acquisition.detector().columns;
        let filter = cpu::RowFilter::with_gains(columns, gains, Padding::Zero);
        self.change([rays], |_, [rays]| filter.apply(rays, 1))
    }

    fn dot(&mut self, one: Vector, other: Vector) -> Result<Vec<f64>> {
        on_pool(|| Ok(vectors::dot(self.get(one), self.get(other), one.0.shape(&self.system)[1])))
    }

    fn ascend(
        &mut self,
        field: [Vector; 3],
        volume: Vector,
        step_and_limit: [f32; 2],
    ) -> Result<()> {
        let size = self.system.acquisition.volume().slice_shape();
        self.change(field, |space, field| {
            vectors::ascend(field, space.get(volume), size, step_and_limit)
        })
    }

    fn diverge(
        &mut self,
        result: Vector,
        volume: Vector,
        field: [Vector; 3],
        floor: f32,
    ) -> Result<()> {
        let size = self.system.acquisition.volume().slice_shape();
        self.change([result], |space, [result]| {
            vectors::diverge(
                result,
                space.get(volume),
                field.map(|part| space.get(part)),
                size,
                floor,
            )
        })
    }
}

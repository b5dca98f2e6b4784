//! A space whose vectors stay on a GPU.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rayon::prelude::*;
use wgpu::Buffer;

use super::blocks::Blocks;
use super::space::{Fill, OnCard, Side, Space, Take, Vector, each};
use crate::frames::pieces;
use crate::gpu::Dispatch;
use crate::kernels::vectors::{Args, Operation, Vectors, Weighing, groups};
use crate::kernels::{Plan, RowFilter};
use crate::threads::on_pool;
use crate::{Monitor, Padding, Result};

/// About this many values are on the host at a time, on their way in or out.
const IN_TRANSIT: usize = 8 << 20;

pub(super) struct Resident {
    blocks: Blocks,
    kernels: Vectors,
    /// For each side and each vector, a buffer for each part.
    buffers: [Vec<Vec<Buffer>>; 2],
    /// The shares of an inner product, for each side.
    shares: [Buffer; 2],
    /// The latest gains, with their filter for each length of a part.
    filters: (Vec<f64>, HashMap<usize, Plan>),
    /// What waits until the host needs a result.
    pending: Vec<Dispatch>,
    monitor: Monitor,
}

impl Resident {
    /// With this many vectors on each side.
    pub(super) fn new(blocks: Blocks, counts: [usize; 2], monitor: &Monitor) -> Result<Self> {
        let gpu = &blocks.context.gpu;
        let vector =
            |side| blocks.parts(side).iter().map(|part| blocks.buffer(side, part.len())).collect();
        let [voxels, rays] = Side::BOTH
            .map(|side| (0..counts[side as usize]).map(|_| vector(side)).collect::<Result<_>>());
        let [for_voxels, for_rays] = Side::BOTH.map(|side| {
            let [planes, len] = side.shape(&blocks.system);
            gpu.storage(4 * (planes * groups(len)) as u64)
        });
        Ok(Self {
            kernels: Vectors::new(gpu),
            buffers: [voxels?, rays?],
            shares: [for_voxels?, for_rays?],
            filters: Default::default(),
            pending: Vec::new(),
            monitor: monitor.clone(),
            blocks,
        })
    }

    fn part(&self, Vector(side, number): Vector, part: usize) -> Buffer {
        self.buffers[side as usize][number][part].clone()
    }

    fn flush(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.blocks.context.gpu.run(|batch| {
            batch.heed(&self.monitor);
            batch.dispatch(&pending)
        })
    }

    /// Does an operation on each part. `bind` completes its arguments, and gives its buffers.
    fn each_part(
        &mut self,
        operation: Operation,
        side: Side,
        bind: impl Fn(&Self, usize, Range<usize>, &mut Args) -> Result<Vec<Buffer>>,
    ) -> Result<()> {
        let system = &self.blocks.system;
        let [plane_len, size] =
            [side.shape(system)[1], system.acquisition.volume().shape[2]].map(|len| len as u32);
        for (part, planes) in self.blocks.parts(side).into_iter().enumerate() {
            let mut args = Args { plane_len, size, planes: planes.len() as u32, ..Args::default() };
            let buffers = bind(self, part, planes, &mut args)?;
            self.pending.push(self.kernels.dispatch(operation, args, &Vec::from_iter(&buffers))?);
        }
        Ok(())
    }

    /// Calls `work` for a few planes at a time, with their buffer, their first value in it, the first
    /// one's number, and room for their values.
    fn in_transit(
        &mut self,
        vector: Vector,
        work: impl Fn(&Self, &Buffer, [usize; 2], &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        self.flush()?;
        let (len, mut values) = (vector.0.shape(&self.blocks.system)[1], Vec::new());
        for (part, all) in self.blocks.parts(vector.0).into_iter().enumerate() {
            for planes in pieces(all.clone(), (IN_TRANSIT / len).max(1)) {
                values.resize(planes.len() * len, 0.0);
                let place = [(planes.start - all.start) * len, planes.start];
                work(self, &self.part(vector, part), place, &mut values)?;
            }
        }
        Ok(())
    }
}

impl Space for Resident {
    fn write(&mut self, vector: Vector, fill: Fill<'_>) -> Result<()> {
        let len = vector.0.shape(&self.blocks.system)[1];
        self.in_transit(vector, |space, buffer, [at, first], values| {
            on_pool(|| {
                values
                    .par_chunks_mut(len)
                    .enumerate()
                    .for_each(|(k, plane)| fill(first + k, plane));
                Ok(())
            })?;
            space.blocks.context.gpu.write(buffer, at, values, &space.monitor)
        })
    }

    fn read(&mut self, vector: Vector, take: Take<'_>) -> Result<()> {
        let len = vector.0.shape(&self.blocks.system)[1];
        self.in_transit(vector, |space, buffer, [at, first], values| {
            space.blocks.context.gpu.read(buffer, at, values, &space.monitor)?;
            on_pool(|| {
                values.par_chunks(len).enumerate().try_for_each(|(k, plane)| take(first + k, plane))
            })
        })
    }

    fn exchange(&mut self, vector: Vector, planes: OnCard<'_>, is_loading: bool) -> Result<()> {
        self.flush()?;
        let len = vector.0.shape(&self.blocks.system)[1];
        self.blocks.context.gpu.run(|batch| {
            for (part, all) in self.blocks.parts(vector.0).into_iter().enumerate() {
                let held = self.part(vector, part);
                for plane in all.clone() {
                    let mut ends = [
                        (&held, (plane - all.start) * len),
                        (planes.buffer, planes.first + plane * planes.stride),
                    ];
                    ends.rotate_left(is_loading.into());
                    let [(from, start), (to, at)] =
                        ends.map(|(buffer, at)| (buffer, 4 * at as u64));
                    batch.encoder().copy_buffer_to_buffer(from, start, to, at, 4 * len as u64);
                }
            }
            Ok(())
        })
    }

    fn project(&mut self, from: Vector, to: Vector) -> Result<()> {
        for part in 0..self.blocks.parts(to.0).len() {
            for (index, own) in self.blocks.sources(from.0, part).into_iter().enumerate() {
                let buffers = [&self.part(from, own), &self.part(to, part)];
                self.pending.extend(self.blocks.bind(from.0, [own, part], index > 0, buffers)?);
            }
        }
        Ok(())
    }

    fn mix(
        &mut self,
        result: Vector,
        operand: Vector,
        weights: &[[f32; 2]],
        floor: f32,
    ) -> Result<()> {
        self.each_part(Operation::Mix, result.0, |space, part, planes, args| {
            args.limit = floor;
            let weights = space.blocks.context.upload(&each(weights, planes))?;
            Ok(vec![space.part(result, part), space.part(operand, part), weights])
        })
    }

    fn divide(&mut self, result: Vector, operand: Vector) -> Result<()> {
        self.each_part(Operation::Divide, result.0, |space, part, _, _| {
            Ok(vec![space.part(result, part), space.part(operand, part)])
        })
    }

    fn weigh(&mut self, result: Vector, attenuation: Vector, weighing: Weighing) -> Result<()> {
        let size = self.blocks.system.acquisition.detector().columns as u32;
        let Weighing { least, rate: step, ceiling: limit, period } = weighing;
        self.each_part(Operation::Weigh, Side::Rays, |space, part, _, args| {
            *args = Args { size, least, step, limit, period, ..*args };
            Ok(vec![space.part(result, part), space.part(attenuation, part)])
        })
    }

    fn filter(&mut self, rays: Vector, gains: &[f64]) -> Result<()> {
        if self.filters.0 != gains {
            self.filters = (gains.into(), HashMap::new());
        }
        let [views, _, columns] = self.blocks.system.acquisition.projections_shape();
        for (part, planes) in self.blocks.parts(Side::Rays).into_iter().enumerate() {
            let buffer = self.part(rays, part);
            let plan = match self.filters.1.entry(planes.len()) {
                Entry::Occupied(plan) => plan.into_mut(),
                Entry::Vacant(slot) => {
                    let filter = RowFilter::new(columns, views)
                        .slices(planes.len())
                        .pad(Padding::Zero)
                        .in_place(true);
                    slot.insert(filter.plan_with(&self.blocks.context, |_| gains.into())?)
                }
            };
            self.pending.extend(plan.bind(buffer.slice(..), buffer.slice(..))?);
        }
        Ok(())
    }

    fn dot(&mut self, one: Vector, other: Vector) -> Result<Vec<f64>> {
        let (shares, count) =
            (self.shares[one.0 as usize].clone(), groups(one.0.shape(&self.blocks.system)[1]));
        self.each_part(Operation::Dot, one.0, |space, part, planes, args| {
            args.beyond = (planes.start * count) as u32;
            Ok(vec![shares.clone(), space.part(one, part), space.part(other, part)])
        })?;
        self.flush()?;
        let shares = self.blocks.context.download::<f32>(&shares)?;
        Ok(shares
            .chunks(count)
            .map(|plane| plane.iter().map(|&share| f64::from(share)).sum())
            .collect())
    }

    fn ascend(
        &mut self,
        field: [Vector; 3],
        volume: Vector,
        [step, limit]: [f32; 2],
    ) -> Result<()> {
        let last = self.blocks.parts(Side::Voxels).len() - 1;
        self.each_part(Operation::Ascend, Side::Voxels, |space, part, _, args| {
            (args.step, args.limit, args.continues) = (step, limit, (part < last).into());
            let [x, y, z] = field.map(|vector| space.part(vector, part));
            Ok(vec![x, space.part(volume, part), space.part(volume, last.min(part + 1)), y, z])
        })
    }

    fn diverge(
        &mut self,
        result: Vector,
        volume: Vector,
        field: [Vector; 3],
        floor: f32,
    ) -> Result<()> {
        let planes = self.blocks.parts(Side::Voxels)[0].len() as u32;
        self.each_part(Operation::Diverge, Side::Voxels, |space, part, _, args| {
            (args.limit, args.continues, args.beyond) =
                (floor, (part > 0).into(), (planes - 1) * args.plane_len);
            let before = space.part(field[2], part.saturating_sub(1));
            let [x, y, z] = field.map(|vector| space.part(vector, part));
            Ok(vec![space.part(result, part), space.part(volume, part), before, x, y, z])
        })
    }
}

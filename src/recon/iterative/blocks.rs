//! A projection on a GPU, cut into slabs of slices and bands of rows that each have a buffer.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use backray_math::{Pair, System};
use wgpu::Buffer;

use super::space::Side;
use crate::frames::pieces;
use crate::gpu::Dispatch;
use crate::kernels::project::Work;
use crate::kernels::{Context, Plan};
use crate::threads::planning;
use crate::{Error, Monitor, Result};

/// The most bytes in a part.
const PART_BYTES: u64 = 1 << 30;

pub(super) struct Blocks {
    pub(super) context: Context,
    pub(super) system: System,
    pair: Pair,
    /// The planes in a part.
    len: usize,
    /// By the direction, whether they add, the rows and the slices.
    plans: HashMap<([bool; 2], [Range<usize>; 2]), Plan>,
    scratch: Vec<Buffer>,
}

impl Blocks {
    /// The planes in a part that is as large as it may be.
    pub(super) fn longest(context: &Context, system: &System) -> usize {
        let [[slices, voxels], [rows, rays]] = Side::BOTH.map(|side| side.shape(system));
        let bytes = context.gpu.max_binding().min(context.gpu.max_buffer()).min(PART_BYTES);
        let (count, most) = (slices.max(rows), (bytes as usize / 4 / voxels.max(rays)).max(1));
        // The kernels work on up to this many slices, or rows, at once.
        let most = [256, 32, 16]
            .into_iter()
            .find(|&unit| most >= unit)
            .map_or(most, |unit| most / unit * unit);
        most.min(count)
    }

    /// Plans the first block in each direction, so that what cannot fit fails here.
    pub(super) fn new(context: &Context, system: &System, pair: Pair, len: usize) -> Result<Self> {
        let (context, system) = (context.clone(), system.clone());
        let mut blocks =
            Self { context, system, pair, len, plans: HashMap::new(), scratch: Vec::new() };
        blocks.plan(Side::Voxels, [0, 0], false)?;
        blocks.plan(Side::Rays, [0, 0], false)?;
        Ok(blocks)
    }

    /// The planes of each part.
    pub(super) fn parts(&self, side: Side) -> Vec<Range<usize>> {
        pieces(0..side.shape(&self.system)[0], self.len).collect()
    }

    /// A buffer for some planes.
    pub(super) fn buffer(&self, side: Side, planes: usize) -> Result<Buffer> {
        self.context.gpu.storage(4 * planes as u64 * side.shape(&self.system)[1] as u64)
    }

    /// The rows and the slices of the block between two parts.
    fn extent(&self, from: Side, [source, result]: [usize; 2]) -> [Range<usize>; 2] {
        let part = |index: usize, count: usize| index * self.len..count.min((index + 1) * self.len);
        let [rows, slices] = if from == Side::Rays { [source, result] } else { [result, source] };
        [part(rows, self.system.rows.len()), part(slices, self.system.slices.len())]
    }

    /// The parts that one part of the result is summed from. There is always one.
    pub(super) fn sources(&self, from: Side, result: usize) -> Vec<usize> {
        let is_coupled = |&source: &usize| {
            let [rows, slices] = self.extent(from, [source, result]);
            self.system.block(rows, slices).is_coupled()
        };
        let coupled = Vec::from_iter((0..self.parts(from).len()).filter(is_coupled));
        if coupled.is_empty() { vec![0] } else { coupled }
    }

    fn plan(&mut self, from: Side, parts: [usize; 2], accumulate: bool) -> Result<&Plan> {
        let (mut extent, transposed) = (self.extent(from, parts), from == Side::Rays);
        if self.system.is_planar() {
            extent = extent.map(|planes| 0..planes.len());
        }
        let key = ([transposed, accumulate], extent.clone());
        if !self.plans.contains_key(&key) {
            let [rows, slices] = extent;
            let system = self.system.block(rows, slices);
            let work = Work { system, pair: self.pair, transposed, accumulate, params: None };
            let plan = || work.plan(&self.context, &mut self.scratch);
            let plan = planning(self.context.gpu.is_serial(), plan)?;
            log::debug!("{plan}");
            self.plans.insert(key.clone(), plan);
        }
        Ok(&self.plans[&key])
    }

    /// One part's share of a part of the result.
    pub(super) fn bind(
        &mut self,
        from: Side,
        parts: [usize; 2],
        accumulate: bool,
        [source, result]: [&Buffer; 2],
    ) -> Result<Vec<Dispatch>> {
        self.plan(from, parts, accumulate)?.bind(source.slice(..), result.slice(..))
    }
}

/// Takes vectors in the host's memory through a GPU, a block at a time.
pub(super) struct Streamed {
    blocks: Blocks,
    /// One part of each side.
    buffers: [Buffer; 2],
    /// The work from each side, once it has been asked for.
    turns: [Option<Arc<[Turn]>>; 2],
}

impl Streamed {
    /// With parts of at most `len` planes.
    pub(super) fn new(
        context: &Context,
        system: &System,
        pair: Pair,
        mut len: usize,
    ) -> Result<Self> {
        let open = |len: usize| {
            let blocks = Blocks::new(context, system, pair, len)?;
            let [voxels, rays] =
                Side::BOTH.map(|side| blocks.buffer(side, blocks.parts(side)[0].len()));
            Ok(Self { buffers: [voxels?, rays?], blocks, turns: [None, None] })
        };
        loop {
            match open(len) {
                Err(Error::OutOfMemory) if len > 1 => len /= 2,
                opened => return opened,
            }
        }
    }

    /// Between arrays in the host's memory.
    pub(super) fn apply(
        &mut self,
        from: Side,
        input: &[f32],
        output: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let gpu = self.blocks.context.gpu.clone();
        for Turn { load, dispatches, unload } in self.turns(from)?.iter().cloned() {
            if let Some(values) = load {
                gpu.write(&self.buffers[from as usize], 0, &input[values], monitor)?;
            }
            gpu.run(|batch| {
                batch.heed(monitor);
                batch.dispatch(&dispatches)
            })?;
            if let Some(values) = unload {
                gpu.read(&self.buffers[1 - from as usize], 0, &mut output[values], monitor)?;
            }
        }
        Ok(())
    }

    /// Between buffers that each hold `items` vectors, with no wait in between.
    pub(super) fn apply_on_gpu(
        &mut self,
        from: Side,
        [input, output]: [&Buffer; 2],
        items: usize,
        monitor: &Monitor,
    ) -> Result<()> {
        let (turns, sides) = (self.turns(from)?, [from, Side::BOTH[1 - from as usize]]);
        let [source, result] = sides.map(|side| &self.buffers[side as usize]);
        let [read, written] =
            sides.map(|side| side.shape(&self.blocks.system).iter().product::<usize>());
        let bytes = |values: usize| 4 * values as u64;
        self.blocks.context.gpu.run(|batch| {
            batch.heed(monitor);
            for (item, turn) in
                (0..items).flat_map(|item| turns.iter().map(move |turn| (item, turn)))
            {
                if let Some(values) = &turn.load {
                    let at = bytes(item * read + values.start);
                    batch.encoder().copy_buffer_to_buffer(
                        input,
                        at,
                        source,
                        0,
                        bytes(values.len()),
                    );
                }
                batch.dispatch(&turn.dispatches)?;
                if let Some(values) = &turn.unload {
                    let at = bytes(item * written + values.start);
                    batch.encoder().copy_buffer_to_buffer(
                        result,
                        0,
                        output,
                        at,
                        bytes(values.len()),
                    );
                }
            }
            Ok(())
        })
    }

    fn turns(&mut self, from: Side) -> Result<Arc<[Turn]>> {
        if let Some(turns) = &self.turns[from as usize] {
            return Ok(turns.clone());
        }
        let (to, mut held, mut turns) = (Side::BOTH[1 - from as usize], None, Vec::new());
        let [read, written] = [from, to].map(|side| {
            let len = side.shape(&self.blocks.system)[1];
            Vec::from_iter(
                self.blocks.parts(side).iter().map(|part| part.start * len..part.end * len),
            )
        });
        let buffers = [from, to].map(|side| &self.buffers[side as usize]);
        for (part, values) in written.into_iter().enumerate() {
            let sources = self.blocks.sources(from, part);
            for (index, &own) in sources.iter().enumerate() {
                turns.push(Turn {
                    load: (held.replace(own) != Some(own)).then(|| read[own].clone()),
                    dispatches: self.blocks.bind(from, [own, part], index > 0, buffers)?,
                    unload: (index + 1 == sources.len()).then(|| values.clone()),
                });
            }
        }
        Ok(self.turns[from as usize].insert(turns.into()).clone())
    }
}

/// One block, with the values of the input that it loads first and those of the result that it completes.
#[derive(Clone)]
struct Turn {
    load: Option<Range<usize>>,
    dispatches: Vec<Dispatch>,
    unload: Option<Range<usize>>,
}

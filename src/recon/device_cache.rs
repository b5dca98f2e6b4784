//! Some rows of every frame, kept on a GPU, so that they never cross the bus between two passes.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use wgpu::Buffer;

use super::Device;
use super::kept::KeptRows;
use crate::frames::{Frames, Sample};
use crate::gpu::{Batch, Dispatch, wgsl};
use crate::kernels::each::Each;
use crate::kernels::{Context, Plan};
use crate::steps::Shape;
use crate::{Result, memory};

/// The most frames in one buffer.
const SHELF_FRAMES: usize = 64;
/// Any device can bind a buffer from a multiple of this many bytes.
const ALIGNMENT: u64 = 256;
/// What a card that will not tell is taken to have free.
const UNKNOWN: u64 = 512 << 20;

pub(super) struct DeviceCache {
    context: Context,
    shape: Shape,
    rows: KeptRows,
    /// Each has `per_shelf` frames in a row.
    shelves: Vec<Buffer>,
    per_shelf: usize,
    /// The bytes of the host's memory that it takes.
    pub(super) memory: usize,
    gather: Mutex<Option<Gather>>,
}

/// Picks a number of rows from one shelf at a time. A copy for each frame would cost far more.
struct Gather {
    rows: usize,
    slots: Buffer,
    plan: Plan,
    /// Where a shelf's rows wait, if only some of its frames are wanted.
    picked: Buffer,
    dispatches: Vec<Vec<Dispatch>>,
}

impl DeviceCache {
    /// `None` unless the device is one GPU with room. One that has no memory of its own may take
    /// `room` bytes of the host's.
    pub(super) fn new(device: &Device, shape: Shape, rows: &[usize], room: usize) -> Option<Self> {
        let [context] = device.gpus() else { return None };
        let (gpu, frame) = (&context.gpu, 4 * rows.len() as u64 * shape[2] as u64);
        (1..=gpu.max_binding()).contains(&frame).then_some(())?;
        let most = (gpu.max_buffer() / frame).clamp(1, SHELF_FRAMES as u64) as usize;
        // With several shelves, the one more that gathering needs adds little.
        let per_shelf = shape[0].div_ceil(shape[0].div_ceil(most).max(8));
        let (count, shelf) = (shape[0].div_ceil(per_shelf), per_shelf as u64 * frame);
        let bytes = (count as u64 + 1) * shelf;
        let memory = if gpu.shares_memory() {
            usize::try_from(bytes).ok().filter(|&own| own <= room && memory::check(own).is_ok())?
        } else {
            // The other half is for the work, and for other programs.
            (bytes <= gpu.free_memory().unwrap_or(UNKNOWN) / 2).then_some(0)?
        };
        let shelves = (0..count).map(|_| gpu.storage(shelf).ok()).collect::<Option<_>>()?;
        log::debug!("keeping {} MiB on the GPU", bytes >> 20);
        let (context, rows, gather) = (context.clone(), KeptRows(rows.into()), Mutex::default());
        Some(Self { context, shape, rows, shelves, per_shelf, memory, gather })
    }

    /// Whether frames of this many bytes would find room on a card of its own.
    #[cfg(feature = "view")]
    pub(super) fn has_room(device: &Device, bytes: u64) -> bool {
        let [Context { gpu, .. }] = device.gpus() else { return false };
        // The shelves are padded, and one more gathers.
        !gpu.shares_memory() && bytes + bytes / 16 <= gpu.free_memory().unwrap_or(UNKNOWN) / 2
    }

    /// The cache that these frames are, if they are one.
    pub(super) fn of(frames: &dyn Frames) -> Option<&Self> {
        frames.on_gpu()?.downcast_ref()
    }

    pub(super) fn is_on(&self, context: &Context) -> bool {
        Arc::ptr_eq(&self.context.gpu, &context.gpu)
    }

    fn row_bytes(&self) -> u64 {
        4 * self.shape[2] as u64
    }

    /// Keeps what it wants of a block of these frames and rows, which has room for `height` rows.
    pub(super) fn put(
        &self,
        batch: &mut Batch<'_>,
        block: &Buffer,
        [frames, rows]: [Range<usize>; 2],
        height: usize,
    ) {
        let at = |row: usize| row as u64 * self.row_bytes();
        for (index, frame) in frames.enumerate() {
            let (shelf, first) =
                (frame / self.per_shelf, frame % self.per_shelf * self.rows.0.len());
            for (slot, run) in self.rows.among(rows.clone()) {
                let (from, to) = (at(index * height + run.start), at(first + slot));
                batch.encoder().copy_buffer_to_buffer(
                    block,
                    from,
                    &self.shelves[shelf],
                    to,
                    at(run.len()),
                );
            }
        }
    }

    /// Fills a block with these rows of these frames. It can be recorded once in a submission.
    pub(super) fn take(
        &self,
        batch: &mut Batch<'_>,
        [frames, rows]: [&[usize]; 2],
        block: &Buffer,
    ) -> Result<()> {
        let mut gather = self.gather.lock().unwrap_or_else(PoisonError::into_inner);
        let Gather { slots, plan, picked, dispatches, .. } =
            match gather.take().filter(|own| own.rows == rows.len()) {
                Some(own) => gather.insert(own),
                None => gather.insert(self.plan(rows.len())?),
            };
        let slot = |&row: &usize| self.rows.slot(row..row + 1).map(|slot| slot as u32);
        let table = rows.iter().map(slot).collect::<Result<Vec<_>>>()?;
        self.context.queue().write_buffer(slots, 0, bytemuck::cast_slice(&table));
        let (at, mut done) = (|frames: usize| (frames * rows.len()) as u64 * self.row_bytes(), 0);
        for own in frames.chunk_by(|a, b| a / self.per_shelf == b / self.per_shelf) {
            let shelf = own[0] / self.per_shelf;
            let is_whole = own.len() == self.per_shelf && own.array_windows().all(|[a, b]| a < b);
            if is_whole && at(done).is_multiple_of(ALIGNMENT) {
                batch.dispatch(&plan.bind(
                    self.shelves[shelf].slice(..),
                    block.slice(at(done)..at(done + own.len())),
                )?)?;
                done += own.len();
                continue;
            }
            batch.dispatch(&dispatches[shelf])?;
            for run in own.chunk_by(|a, b| a + 1 == *b) {
                let from = at(run[0] % self.per_shelf);
                batch.encoder().copy_buffer_to_buffer(picked, from, block, at(done), at(run.len()));
                done += run.len();
            }
        }
        Ok(())
    }

    fn plan(&self, rows: usize) -> Result<Gather> {
        let [from, to] =
            [self.rows.0.len(), rows].map(|rows| [self.per_shelf, rows, self.shape[2]]);
        let slots = self.context.gpu.storage(4 * rows as u64)?;
        let shader = Each::shader("gather", &[]).file(wgsl!("gather.wgsl"));
        let plan =
            Each { from, to, framewise: true, cost: 8 }.plan(&self.context, shader, &slots)?;
        let picked = self.context.gpu.storage(plan.output_size())?;
        let bind = |shelf: &Buffer| plan.bind(shelf.slice(..), picked.slice(..));
        let dispatches = self.shelves.iter().map(bind).collect::<Result<_>>()?;
        Ok(Gather { rows, slots, plan, picked, dispatches })
    }
}

impl Frames for DeviceCache {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    /// It waits for the GPU, so it is for a look at a few rows.
    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (gpu, wanted) = (&self.context.gpu, [frames, rows].map(Vec::from_iter));
        let block = gpu.storage(out.len() as u64)?;
        gpu.run(|batch| self.take(batch, [&wanted[0], &wanted[1]], &block))?;
        gpu.read_back(&block, |bytes| out.copy_from_slice(bytes))
    }

    fn on_gpu(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

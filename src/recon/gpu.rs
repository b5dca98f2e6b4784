//! Takes blocks to a GPU and back. A block stays there from raw samples to result.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use wgpu::{Buffer, BufferUsages, MapMode};

use super::device_cache::DeviceCache;
use super::engine::{Engine, Lane, READABLE};
use super::passes::Pass;
use super::reader::Reader;
use super::sizing::{Limits, at_a_time, choose, slices_at_a_time};
use super::worker::{Assignment, Transfer, Worker};
use super::{Device, Resources};
use crate::frames::{Sample, pieces};
use crate::gpu::{Batch, Gpu};
use crate::kernels::Context;

use crate::threads::on_pool;
use crate::{Error, Result};

const WRITABLE: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);
/// This many threads that only copy keep the bus full.
const COPIERS: usize = 6;

/// One thread's mapped buffers. While one worker computes, the others read and write.
pub(super) struct GpuWorker {
    engine: Arc<Engine>,
    lane: Lane,
    tail: Option<Tail>,
    upload: Pinned,
    download: Pinned,
    /// How many threads fill the next upload.
    copy_threads: usize,
    turn: Arc<Mutex<()>>,
}

/// The steps on slices that follow a sum.
struct Tail {
    pass: Pass,
    engine: Arc<Engine>,
    lane: Lane,
}

/// A buffer in the host's memory. Pinning that is slow, so it waits until the buffer is needed, by
/// when other workers are busy.
struct Pinned {
    bytes: u64,
    usage: BufferUsages,
    buffer: OnceLock<Buffer>,
}

impl Pinned {
    fn get(&self, gpu: &Gpu) -> Result<&Buffer> {
        match self.buffer.get() {
            Some(buffer) => Ok(buffer),
            None => gpu.spare(self.bytes, self.usage).map(|own| self.buffer.get_or_init(|| own)),
        }
    }
}

impl GpuWorker {
    /// `count` workers on one device, for blocks of `len`.
    pub(super) fn open(
        context: &Context,
        pass: &Pass,
        sample: Sample,
        len: usize,
        count: usize,
    ) -> Result<Vec<Self>> {
        let compile = |pass: &Pass, sample: Sample, len: usize| {
            let shapes = pass.shapes(len);
            let input = shapes[0].iter().product::<usize>() as u64 * sample.bytes() as u64;
            Engine::new(context, &pass.steps, &shapes, sample, input)
                .map(|engine| (Arc::new(engine), input))
        };
        let ((engine, input), results) = (compile(pass, sample, len)?, at_a_time(pass, len));
        let tail = pass
            .tail
            .as_ref()
            .map(|tail| compile(tail, Sample::F32, slices_at_a_time(pass, len)))
            .transpose()?;
        let pinned = |bytes, usage| Pinned { bytes, usage, buffer: OnceLock::new() };
        // Of two that sum at a time, one reads while the other computes.
        let turns: [Arc<Mutex<()>>; 2] = Default::default();
        let worker = |index: usize| {
            let tail = pass.tail.clone().zip(tail.clone()).map(|(pass, (engine, _))| {
                engine.lane().map(|lane| Tail { pass: *pass, engine, lane })
            });
            Ok(Self {
                engine: engine.clone(),
                lane: engine.lane()?,
                tail: tail.transpose()?,
                upload: pinned(input, WRITABLE),
                download: pinned(4 * results as u64, READABLE),
                copy_threads: usize::MAX,
                turn: turns[index % 2].clone(),
            })
        };
        (0..count).map(worker).collect()
    }

    fn unload(&self, batch: &mut Batch<'_>, block: &Buffer) -> Result<()> {
        let download = self.download.get(&self.engine.context.gpu)?;
        batch.copy(block, download, download.size());
        Ok(())
    }

    /// Gives the host a result, or a part of a sum with the number of slices before that.
    fn fetch(&self, before: usize, assignment: &Assignment<'_>) -> Result<()> {
        let (gpu, &Assignment { resources, deliver, .. }) = (&self.engine.context.gpu, assignment);
        gpu.viewing(self.download.get(gpu)?, |bytes| {
            let values = bytemuck::try_cast_slice(bytes).map_err(Error::gpu)?;
            resources.clock.time("write", || on_pool(|| deliver(before, values)))
        })
    }

    /// A slab is far larger than it is worth pinning memory for, so it comes in parts.
    fn fetch_sum(&self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment { extent, resources: Resources { monitor, clock, .. }, .. } = assignment;
        let (gpu, slices) = (&self.engine.context.gpu, extent.result.clone());
        let (made, download) = (extent.shapes[extent.shapes.len() - 1], self.download.get(gpu)?);
        let fetched = self.tail.as_ref().map_or(made, |tail| tail.pass.output());
        let [made, fetched] = [made, fetched].map(|[_, height, width]| 4 * (height * width) as u64);
        let count = (download.size() / fetched) as usize;
        for part in pieces(slices.clone(), count) {
            monitor.check()?;
            let needed =
                self.tail.as_ref().map_or(part.clone(), |tail| tail.pass.slices_for(part.clone()));
            let [from, len] = [needed.start - extent.first_summed(), needed.len()]
                .map(|count| count as u64 * made);
            let take = |batch: &mut Batch<'_>, to: &Buffer| {
                batch.encoder().copy_buffer_to_buffer(&self.lane.destination, from, to, 0, len);
                Ok(())
            };
            match &self.tail {
                Some(Tail { pass, engine, lane }) => {
                    let extent = &pass.extent(0..1, part.clone(), Some(count))?;
                    engine.compute(
                        lane,
                        [&take, &|batch, block| self.unload(batch, block)],
                        &Assignment { extent, ..*assignment },
                    )?
                }
                None => gpu.run(|batch| {
                    take(batch, download)?;
                    clock.time("download", || batch.lap().map(drop))
                })?,
            }
            self.fetch(part.start - slices.start, assignment)?;
        }
        Ok(())
    }
}

/// Leaves each GPU the spare buffers that the first of these passes fills and the last is fetched in.
pub(super) fn pin_ahead(
    mut passes: Vec<Pass>,
    sample: Sample,
    device: &Device,
    count: usize,
    memory: usize,
) -> Result<()> {
    let mut wanted = Vec::new();
    for (index, usage) in [(passes.len() - 1, READABLE), (0, WRITABLE)] {
        let pass = &mut passes[index];
        let (len, workers) = choose(
            pass,
            sample,
            device,
            Limits { rows: count, most: usize::MAX, memory: usize::MAX },
        )?;
        let bytes = match usage {
            READABLE => 4 * at_a_time(pass, len),
            _ => pass.shapes(len)[0].iter().product::<usize>() * sample.bytes(),
        };
        let workers = workers.min(pass.count(count).div_ceil(len));
        wanted.extend(std::iter::repeat_n((bytes as u64, usage), workers));
    }
    let each: u64 = wanted.iter().map(|(bytes, _)| bytes).sum();
    let fits = each * device.gpus().len() as u64 <= memory as u64;
    for Context { gpu, .. } in device.gpus().iter().filter(|_| fits) {
        for &(bytes, usage) in &wanted {
            gpu.hand_back(gpu.buffer(bytes, usage)?);
        }
    }
    Ok(())
}

impl Drop for GpuWorker {
    fn drop(&mut self) {
        let buffers = [&mut self.upload, &mut self.download].map(|own| own.buffer.take());
        buffers.into_iter().flatten().for_each(|own| self.engine.context.gpu.hand_back(own));
    }
}

/// Fills a buffer on at most `copy_threads` threads, and returns how many should fill the next.
///
/// The buffer may lie on the card. Threads beyond those that read and those that keep the bus full
/// would then only stall, while there are slices to write.
fn fill(upload: &Buffer, reader: &Reader<'_>, copy_threads: usize) -> Result<usize> {
    let mut view = upload.get_mapped_range_mut(..).map_err(Error::gpu)?;
    let (mut rest, mut parts) = (view.slice(..), Vec::new());
    for _ in 0..reader.parts() {
        let bytes = rest.len().min(reader.angles_per_part() * reader.frame_bytes());
        let (part, later) = rest.split_at(bytes);
        parts.push(part);
        rest = later;
    }
    let (parts, start) = (Mutex::new(parts.into_iter().enumerate()), Instant::now());
    let next = || parts.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = |_| {
        let (mut scratch, mut reading) = (Vec::new(), Duration::ZERO);
        while let Some((part, mut out)) = next() {
            let mut began = Some(Instant::now());
            reader.load(part, &mut scratch, |at, bytes| {
                reading += began.take().map_or(Duration::ZERO, |began| began.elapsed());
                out.slice(at..at + bytes.len()).copy_from_slice(bytes);
            })?;
        }
        Ok(reading)
    };
    let copy_threads = (0..copy_threads.min(rayon::current_num_threads())).into_par_iter();
    let reading: Duration = copy_threads.map(work).sum::<Result<_>>()?;
    Ok((reading.div_duration_f64(start.elapsed()).round() as usize).saturating_add(COPIERS))
}

impl Worker for GpuWorker {
    fn turn(&self) -> Arc<Mutex<()>> {
        self.turn.clone()
    }

    fn process(&mut self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment { frames, extent, tally, keep, resources, .. } = assignment;
        let (Engine { context, sums, .. }, clock) = (&*self.engine, resources.clock);
        let (gpu, cache) =
            (&context.gpu, DeviceCache::of(frames).filter(|cache| cache.is_on(context)));
        if cache.is_none() {
            let upload = clock.time("pin", || self.upload.get(gpu))?;
            // Uploads share the bus, so they take turns, unless one has too few parts to fill it.
            let reader = assignment.reader();
            let _turn = (reader.parts() >= 4 * COPIERS).then(|| self.engine.uploading.lock());
            self.copy_threads = gpu.mapped(upload, MapMode::Write, || {
                clock.time("read", || on_pool(|| fill(upload, &reader, self.copy_threads)))
            })?;
        }
        if keep.is_none() {
            clock.time("pin", || self.download.get(gpu))?;
        }
        let load = |batch: &mut Batch<'_>, block: &Buffer| match cache {
            Some(cache) => cache.take(batch, [&extent.angles, &extent.rows[0]], block),
            None => self.upload.get(gpu).map(|upload| batch.copy(upload, block, upload.size())),
        };
        let unload: Transfer<'_> = &|batch, block| self.unload(batch, block);
        self.engine.compute(&self.lane, [&load, keep.unwrap_or(unload)], assignment)?;
        match (sums, keep) {
            (true, None) if extent.is_last => self.fetch_sum(assignment)?,
            (true, Some(keep)) if extent.is_last => {
                gpu.run(|batch| keep(batch, &self.lane.destination))?
            }
            (false, None) => self.fetch(0, assignment)?,
            _ => {}
        }
        for (step, copy) in &self.lane.counters {
            let counts = gpu.viewing(copy, |bytes| Ok(bytemuck::pod_collect_to_vec(bytes)))?;
            extent.at(*step, tally, resources.monitor, |block| (block.count)(&counts));
        }
        Ok(())
    }
}

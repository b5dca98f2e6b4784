//! Takes blocks to a GPU and back. A block stays there from raw samples to result.

use std::sync::Arc;

use rayon::prelude::*;
use wgpu::{Buffer, BufferUsages, MapMode};

use super::Resources;
use super::engine::{Destination, Engine};
use super::reader::Reader;
use super::worker::{Assignment, Worker};
use crate::frames::{Sample, pieces};
use crate::gpu::map;
use crate::kernels::Context;
use crate::steps::{Shape, Steps};
use crate::threads::on_pool;
use crate::{Error, Result};

/// One thread's mapped buffers. While one worker computes, the others read and write.
pub(super) struct GpuWorker {
    engine: Arc<Engine>,
    upload: Buffer,
    destination: Destination,
    download: Buffer,
    /// A copy of each of the engine's counters.
    counters: Vec<Buffer>,
}

impl GpuWorker {
    /// `count` workers on one device, which each fetch this many `results` at a time.
    pub(super) fn open(
        context: &Context,
        steps: &Steps,
        shapes: &[Shape],
        sample: Sample,
        [count, results]: [usize; 2],
    ) -> Result<Vec<Self>> {
        let (gpu, readable) = (&context.gpu, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let samples = shapes[0].iter().product::<usize>() as u64;
        let input = samples * sample.bytes() as u64;
        let buffers = |_| {
            let upload = gpu.buffer(input, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)?;
            Ok([upload, gpu.buffer(4 * results as u64, readable)?])
        };
        // Pinning this much memory takes as long as compiling.
        let (engine, buffers) = rayon::join(
            || Engine::new(context, steps, shapes, sample, input),
            || (0..count).into_par_iter().map(buffers).collect::<Result<Vec<_>>>(),
        );
        let engine = Arc::new(engine?);
        let worker = |[upload, download]: [Buffer; 2]| {
            let counters = engine.counters.iter().map(|(_, own)| gpu.buffer(own.size(), readable));
            Ok(Self {
                engine: engine.clone(),
                destination: engine.destination()?,
                upload,
                download,
                counters: counters.collect::<Result<_>>()?,
            })
        };
        buffers?.into_iter().map(worker).collect()
    }

    fn fill(&self, reader: &Reader<'_>) -> Result<()> {
        let mut view = self.upload.get_mapped_range_mut(..).map_err(Error::gpu)?;
        let (mut rest, mut parts) = (view.slice(..), Vec::new());
        for _ in 0..reader.parts() {
            let bytes = rest.len().min(reader.angles_per_part() * reader.frame_bytes());
            let (part, later) = rest.split_at(bytes);
            parts.push(part);
            rest = later;
        }
        parts.into_par_iter().enumerate().try_for_each_init(Vec::new, |scratch, (part, mut out)| {
            reader.load(part, scratch, |at, bytes| {
                out.slice(at..at + bytes.len()).copy_from_slice(bytes)
            })
        })
    }

    /// Maps a buffer for the length of `work`.
    fn mapped<T>(
        &self,
        buffer: &Buffer,
        mode: MapMode,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let gpu = &self.engine.context.gpu;
        map(&gpu.device, buffer, mode)?;
        gpu.guard(|| {
            let result = work();
            buffer.unmap();
            result
        })
    }
}

impl Worker for GpuWorker {
    fn process(&mut self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment {
            extent, tally, resources: Resources { monitor, clock, .. }, deliver, ..
        } = assignment;
        self.mapped(&self.upload, MapMode::Write, || {
            clock.time("read", || on_pool(|| self.fill(&assignment.reader())))
        })?;
        let counters = || self.engine.counters.iter().zip(&self.counters);
        self.engine.context.gpu.run(|batch| {
            self.engine.compute(
                batch,
                [&self.upload, &self.download],
                &self.destination,
                assignment,
            )?;
            for ((_, counted), copy) in counters() {
                batch.encoder().copy_buffer_to_buffer(counted, 0, copy, 0, copy.size());
            }
            Ok(())
        })?;
        let view = |buffer: &Buffer| buffer.get_mapped_range(..).map_err(Error::gpu);
        let fetch = |before: usize| {
            self.mapped(&self.download, MapMode::Read, || {
                let view = view(&self.download)?;
                let values = bytemuck::try_cast_slice(&view).map_err(Error::gpu)?;
                clock.time("write", || on_pool(|| deliver(before, values)))
            })
        };
        if !self.engine.sums {
            fetch(0)?;
        } else if assignment.is_last {
            // A slab is far larger than it is worth pinning memory for.
            let ([_, height, width], slices) =
                (extent.shapes[extent.rows.len() - 1], &extent.rows[extent.rows.len() - 1]);
            let bytes = 4 * (height * width) as u64;
            for part in pieces(
                0..slices[slices.len() - 1] + 1 - slices[0],
                (self.download.size() / bytes) as usize,
            ) {
                monitor.check()?;
                self.engine.context.gpu.run(|batch| {
                    let (from, len) = (part.start as u64 * bytes, part.len() as u64 * bytes);
                    batch.encoder().copy_buffer_to_buffer(
                        &self.destination.buffer,
                        from,
                        &self.download,
                        0,
                        len,
                    );
                    clock.time("download", || batch.lap())
                })?;
                fetch(part.start)?;
            }
        }
        for ((step, _), copy) in counters() {
            let counts = self
                .mapped(copy, MapMode::Read, || Ok(bytemuck::pod_collect_to_vec(&view(copy)?)))?;
            extent.at(*step, tally, monitor, |block| (block.count)(&counts));
        }
        Ok(())
    }
}

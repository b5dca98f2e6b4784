//! Runs a pass with several blocks in flight, so that reading, computing and writing overlap.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::cpu::CpuWorker;
use super::device_cache::DeviceCache;
use super::gpu::GpuWorker;
use super::passes::{Cut, Pass, runs};
use super::report::Tally;
use super::sizing::Limits;
use super::worker::{Assignment, Worker};
use super::{Device, Report, Resources, sizing};
use crate::frames::{Frames, Sample, pieces};
use crate::gpu::Batch;
use crate::kernels::Context;
use crate::steps::Shape;
use crate::threads::{on_pool, planning};
use crate::{Error, Result};

/// A block's result.
pub(crate) struct Output<'a> {
    angles: Range<usize>,
    /// Its rows or its slices.
    pub(crate) rows: Range<usize>,
    /// That of the values, which may be padded.
    shape: Shape,
    values: &'a [f32],
}

impl<'a> Output<'a> {
    /// One slice.
    pub(super) fn slice(number: usize, values: &'a [f32]) -> Self {
        Self { angles: 0..0, rows: number..number + 1, shape: [1, 1, values.len()], values }
    }

    /// Of projections: each one's number, with the block's rows of it.
    pub(crate) fn frames(&self) -> impl ParallelIterator<Item = (usize, &[f32])> {
        let frames = self.values.par_chunks(self.shape[1] * self.shape[2]);
        let held = frames.map(|frame| &frame[..self.rows.len() * self.shape[2]]);
        self.angles.clone().into_par_iter().zip(held)
    }

    /// Of a volume: each slice with its number.
    pub(crate) fn slices(&self) -> impl ParallelIterator<Item = (usize, &[f32])> {
        self.rows.clone().into_par_iter().zip(self.values.par_chunks(self.shape[1] * self.shape[2]))
    }
}

/// Gets the blocks in any order, from several threads.
pub(crate) type Deliver<'a> = &'a (dyn Fn(Output<'_>) -> Result<()> + Sync);

/// A pass compiled for a device, with its workers.
pub(super) struct Stream {
    pub(super) pass: Pass,
    workers: Vec<Box<dyn Worker>>,
    /// A block's length along the cut.
    len: usize,
    /// Where results go that stay on the GPU. None of those is delivered.
    pub(super) sink: Option<Sink>,
}

/// A place on the GPU for a pass's result.
#[derive(Clone)]
pub(super) enum Sink {
    Frames(Arc<DeviceCache>),
    /// The whole volume.
    Slices(wgpu::Buffer),
}

impl Stream {
    pub(super) fn new(
        mut pass: Pass,
        sample: Sample,
        device: &Device,
        limits: Limits,
    ) -> Result<Self> {
        let (mut len, workers) = sizing::choose(&mut pass, sample, device, limits)?;
        let count = pass.count(limits.rows);
        loop {
            match on_pool(|| open(&pass, sample, device, len, workers.min(count.div_ceil(len)))) {
                // Not every driver tells how much memory is free, and the sizes are estimates.
                Err(error @ (Error::OutOfMemory | Error::OverLimit { .. }))
                    if len > 1 || pass.views > pass.group() =>
                {
                    log::debug!("{error}; trying smaller blocks than {len}");
                    len = sizing::shrink(&mut pass, len);
                }
                workers => {
                    log::debug!("blocks of {:?}, which give {len} at a time", pass.shapes(len)[0]);
                    return Ok(Self { pass, workers: workers?, len, sink: None });
                }
            }
        }
    }

    /// Computes these rows or slices, which must be ascending. A pass over whole frames gives all.
    pub(super) fn run(
        &mut self,
        frames: &dyn Frames,
        rows: &[usize],
        task: &str,
        resources: Resources<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Report> {
        let (pass, len, [angles, height, _]) = (&self.pass, self.len, frames.shape());
        let block = |rows: Range<usize>| [pass.frames_for(rows.clone()), rows];
        let blocks: Vec<_> = match pass.cut {
            Cut::Rows => runs(rows).flat_map(|run| pieces(run, len)).map(block).collect(),
            // Slabs end at multiples of their length, as the kernels' tiles do.
            Cut::Both => rows
                .chunk_by(|a, b| a + 1 == *b && (b % len > 0 || rows.len() <= len))
                .map(|run| block(run[0]..run[0] + run.len()))
                .collect(),
            Cut::Angles => pieces(0..angles, len).map(|angles| [angles, 0..pass.height]).collect(),
        };
        let views = if pass.cut == Cut::Both { pass.views } else { usize::MAX };
        // Progress counts angles times rows, and is told in whichever the pass is cut along.
        let total = pass.count(rows.len());
        let size: u64 =
            blocks.iter().map(|[angles, rows]| angles.len() as u64 * rows.len() as u64).sum();
        let (next, outcome, tally) = (AtomicUsize::new(0), Mutex::new(Ok(0)), Tally::new(height));
        resources.monitor.report(task, 0, total);

        let sink = self.sink.as_ref();
        let process = |worker: &mut dyn Worker, angles: &Range<usize>, rows: &Range<usize>| {
            resources.monitor.check()?;
            let extent = &pass.extent(angles.clone(), rows.clone(), Some(len))?;
            let shape =
                if pass.tail.is_some() { pass.output() } else { extent.shapes[pass.steps.len()] };
            let deliver = &|before: usize, values: &[f32]| {
                deliver(Output {
                    angles: angles.clone(),
                    rows: rows.start + before..rows.end,
                    shape,
                    values,
                })
            };
            let keep = sink.map(|sink| {
                move |batch: &mut Batch<'_>, block: &wgpu::Buffer| {
                    match sink {
                        Sink::Frames(cache) => {
                            cache.put(batch, block, [angles.clone(), rows.clone()], shape[1])
                        }
                        Sink::Slices(volume) => {
                            let [at, len] = [rows.start, rows.len()]
                                .map(|slices| 4 * (slices * shape[1] * shape[2]) as u64);
                            batch.encoder().copy_buffer_to_buffer(block, 0, volume, at, len);
                        }
                    }
                    Ok(())
                }
            });
            worker.process(&Assignment {
                keep: keep.as_ref().map(|keep| keep as _),
                frames,
                extent,
                tally: &tally,
                resources,

                deliver,
            })
        };
        let work = |worker: &mut dyn Worker| {
            let turn = worker.turn();
            loop {
                let mut held = Some(turn.lock());
                let Some([all, rows]) = blocks.get(next.fetch_add(1, Ordering::Relaxed)) else {
                    return;
                };
                for angles in pieces(all.clone(), views) {
                    // The last block also delivers the result.
                    held.take_if(|_| angles.end == all.end);
                    let result = process(worker, &angles, rows);
                    let mut outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
                    match (result, &mut *outcome) {
                        (_, Err(_)) => return,
                        (Err(error), outcome) => return *outcome = Err(error),
                        (Ok(()), Ok(done)) => {
                            *done += angles.len() as u64 * rows.len() as u64;
                            resources.monitor.report(
                                task,
                                (*done * total as u64 / size) as usize,
                                total,
                            );
                        }
                    }
                }
            }
        };
        std::thread::scope(|scope| {
            for worker in &mut self.workers {
                scope.spawn(|| work(&mut **worker));
            }
        });
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)?;
        Ok(tally.total(&pass.rows_for(rows, false), pass.frames.len()))
    }
}

fn open(
    pass: &Pass,
    sample: Sample,
    device: &Device,
    len: usize,
    count: usize,
) -> Result<Vec<Box<dyn Worker>>> {
    if device.gpus().is_empty() {
        return Ok((0..count)
            .map(|_| Box::new(CpuWorker { pass: pass.clone(), sums: Vec::new() }) as _)
            .collect());
    }

    let open = |context: &Context| {
        let is_serial = context.gpu.is_serial();
        let count = if is_serial { 1 } else { count };
        planning(is_serial, || GpuWorker::open(context, pass, sample, len, count))
    };
    let workers = device.gpus().par_iter().map(open).collect::<Result<Vec<_>>>()?;
    Ok(workers.into_iter().flatten().map(|worker| Box::new(worker) as _).collect())
}

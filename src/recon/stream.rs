//! Cuts a scan into blocks, and keeps several in flight so that reading, computing and writing overlap.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use backray_reference::zingers::mirrored;
use rayon::prelude::*;

use super::cpu::CpuLane;
use super::gpu::GpuLane;
use super::{Clock, Device, Stage};
use crate::frames::{Frames, Sample, pieces};
use crate::kernels::Context;
use crate::prep::Calibration;
use crate::prep::normalize::BadPixels;
use crate::{Error, Monitor, Result};

/// Blocks in flight on each GPU: one for each of reading, computing and writing, and one to spare.
const GPU_LANES: usize = 4;
const CPU_LANES: usize = 2;
/// Blocks grow to about this many bytes, to spread the cost of each.
const BLOCK_BYTES: usize = 64 << 20;
/// The backprojection's widest pass.
const PASS: usize = 16;

/// What a run met on its way.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Pixels of the projections that were dead, hot or not finite, and were filled from their row.
    pub filled_pixels: u64,
    /// Such pixels with no good one within 256 columns, which were taken for air.
    pub unfilled_pixels: u64,
}

impl Report {
    pub(crate) fn warn(&self) {
        if self.filled_pixels > 0 {
            log::warn!("{} bad pixels were filled from their neighbours", self.filled_pixels);
        }
        if self.unfilled_pixels > 0 {
            log::warn!(
                "{} bad pixels had no good neighbour, and were taken for air",
                self.unfilled_pixels
            );
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) frames: &'a dyn Frames,
    pub(crate) calibration: &'a Calibration,
}

/// Which axis the work is cut along. The other is whole in every block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    Angles,
    Rows,
}

/// A block's result. The values may go on beyond the range's end, since all blocks have one shape.
pub(crate) struct Block<'a> {
    pub(crate) range: Range<usize>,
    pub(crate) shape: [usize; 3],
    pub(crate) values: &'a [f32],
}

/// What the clock learns of a GPU's work. Each figure costs a wait for the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Profile {
    Off,
    /// Each kernel and each transfer.
    Steps,
    /// The stages as one, under the name [`Profile::STAGES`], with each block done this many times.
    Resident(usize),
}

impl Profile {
    pub(crate) const STAGES: &str = "stages";
}

pub(crate) struct Running<'a> {
    pub(crate) monitor: &'a Monitor,
    pub(crate) clock: &'a Clock,
    pub(crate) profile: Profile,
    /// A pool of the run's own, since the caller may be holding every thread of the global one.
    pub(crate) pool: &'a rayon::ThreadPool,
}

impl Running<'_> {
    pub(crate) fn with<T>(
        monitor: &Monitor,
        clock: &Clock,
        profile: Profile,
        work: impl FnOnce(&Running<'_>) -> Result<T>,
    ) -> Result<T> {
        let pool = rayon::ThreadPoolBuilder::new().build();
        let pool =
            pool.map_err(|error| Error::Parameter(format!("threads cannot be started: {error}")))?;
        work(&Running { monitor, clock, profile, pool: &pool })
    }
}

pub(super) type Deliver<'a> = &'a (dyn Fn(&[f32]) -> Result<()> + Sync);

/// One thread's means to take a block through the stages.
pub(super) trait Lane: Send {
    fn process(
        &mut self,
        loader: &Loader<'_>,
        running: &Running<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Vec<BadPixels>>;
}

/// Reads one block, with its extra rows mirrored at the detector's edges.
pub(super) struct Loader<'a> {
    pub(super) input: Input<'a>,
    angles: Vec<usize>,
    rows: Vec<usize>,
}

impl Loader<'_> {
    pub(super) fn fields(&self) -> Vec<f32> {
        self.input.calibration.fields(&self.rows)
    }

    pub(super) fn places(&self) -> Vec<f32> {
        self.input.calibration.places(&self.angles)
    }

    pub(super) fn frame_bytes(&self) -> usize {
        self.rows.len() * self.input.frames.shape()[2] * self.input.frames.sample().bytes()
    }

    pub(super) fn angles_per_part(&self) -> usize {
        self.input.frames.frames_per_read(self.rows.len()).min(self.angles.len())
    }

    pub(super) fn parts(&self) -> usize {
        self.angles.len().div_ceil(self.angles_per_part())
    }

    /// Reads one part of the angles, and gives `put` each row with its offset in bytes.
    pub(super) fn load(
        &self,
        part: usize,
        scratch: &mut Vec<u8>,
        mut put: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let frames = self.input.frames;
        let angles = self.angles.chunks(self.angles_per_part()).nth(part).unwrap_or_default();
        let span = |indices: &[usize]| {
            indices.iter().fold(indices[0]..indices[0], |r, &k| r.start.min(k)..r.end.max(k + 1))
        };
        let (wanted, rows) = (span(angles), span(&self.rows));
        let row_bytes = self.frame_bytes() / self.rows.len();
        let frame_bytes = rows.len() * row_bytes;
        if frames.borrow(wanted.start, rows.clone()).is_none() {
            scratch.resize(wanted.len() * frame_bytes, 0);
            frames.read(wanted.clone(), rows.clone(), scratch)?;
        }
        for (index, &angle) in angles.iter().enumerate() {
            let frame = frames
                .borrow(angle, rows.clone())
                .unwrap_or_else(|| &scratch[(angle - wanted.start) * frame_bytes..]);
            for (place, row) in self.rows.iter().enumerate() {
                put(
                    (index * self.rows.len() + place) * row_bytes,
                    &frame[(row - rows.start) * row_bytes..][..row_bytes],
                );
            }
        }
        Ok(())
    }
}

/// Stages compiled for one kind of input, with their lanes.
pub(crate) struct Stream {
    lanes: Vec<Box<dyn Lane>>,
    cut: Cut,
    /// A block's length along the cut, and its extra rows on each side.
    len: usize,
    margin: usize,
    input_shape: [usize; 3],
    output_shape: [usize; 3],
    /// What it was planned for.
    key: (usize, Sample, usize),
}

impl Stream {
    /// Plans for `count` rows or angles, in blocks of at most `most`, within `memory` bytes.
    pub(crate) fn new(
        device: &Device,
        input: Input<'_>,
        stages: &[Stage],
        cut: Cut,
        count: usize,
        most: usize,
        memory: usize,
    ) -> Result<Self> {
        let [angles, rows, columns] = input.frames.shape();
        let margin = stages.iter().map(Stage::margin).sum::<usize>();
        let shapes = |len: usize| {
            let first = if cut == Cut::Rows {
                [angles, len + 2 * margin, columns]
            } else {
                [len, rows + 2 * margin, columns]
            };
            (first, stages.iter().fold(first, |shape, stage| stage.output_shape(shape)))
        };
        let on_cpu = device.gpus().is_empty();
        let shares_memory = device
            .gpus()
            .iter()
            .any(|context| context.gpu.info.device_type != wgpu::DeviceType::DiscreteGpu);
        let bytes = |len: usize, lanes: usize| {
            let (first, last) = shapes(len);
            let [samples, results] = [first, last].map(|shape| shape.iter().product::<usize>());
            if on_cpu {
                return lanes
                    * (4 * (3 * samples).max(samples + results) + CpuLane::scratch_size(stages));
            }
            let grids =
                stages.iter().any(|stage| matches!(stage, Stage::Fourier(..) | Stage::Paganin(_)));
            let working = if shares_memory {
                4 * samples.max(results) * if grids { 12 } else { 2 }
            } else {
                0
            };
            device.gpus().len()
                * (lanes * (samples * input.frames.sample().bytes() + 4 * results) + working)
        };

        let mut lanes = if on_cpu { CPU_LANES } else { GPU_LANES };
        let unit = 4 * shapes(1).0.iter().product::<usize>().max(shapes(1).1.iter().product());
        let least = if cut == Cut::Rows { PASS } else { 1 };
        let mut len = (BLOCK_BYTES / unit).min(count / (2 * lanes)).max(least) / least * least;
        len =
            len.min(most.max(1)).min(if on_cpu { CpuLane::most_rows(stages) } else { usize::MAX });
        // Even blocks, so that the last is not mostly padding.
        len = count
            .div_ceil(count.div_ceil(len))
            .next_multiple_of(if count > 4 { least.min(4) } else { 1 })
            .min(len);
        while bytes(len, lanes) > memory {
            match (len, lanes) {
                (_, 4..) => lanes -= 1,
                (2.., _) => len = smaller(len),
                (_, 2..) => lanes -= 1,
                _ => {
                    let needed = bytes(1, 1).div_ceil(1 << 20);
                    return Err(Error::Parameter(format!(
                        "the work needs at least {needed} MiB of memory; allow it more"
                    )));
                }
            }
        }

        loop {
            let lanes = lanes.min(count.div_ceil(len));
            let (input_shape, output_shape) = shapes(len);
            match open_lanes(device, input, stages, input_shape, lanes) {
                // wgpu does not tell how much memory an adapter has, so the only way is to try.
                Err(error @ (Error::OutOfMemory | Error::OverLimit { .. })) if len > 1 => {
                    log::debug!("{error}; trying smaller blocks than {len}");
                    len = smaller(len);
                }
                lanes => {
                    return Ok(Self {
                        lanes: lanes?,
                        cut,
                        len,
                        margin,
                        input_shape,
                        output_shape,
                        key: key(input, count),
                    });
                }
            }
        }
    }

    pub(crate) fn suits(&self, input: Input<'_>, count: usize) -> bool {
        self.key == key(input, count)
    }

    /// A block's length along the cut.
    pub(crate) fn block_len(&self) -> usize {
        self.len
    }

    /// Processes these rows or angles. `deliver` gets the blocks in any order, from several threads.
    pub(crate) fn run(
        &mut self,
        input: Input<'_>,
        ranges: &[Range<usize>],
        task: &str,
        running: &Running<'_>,
        deliver: &(dyn Fn(Block<'_>) -> Result<()> + Sync),
    ) -> Result<Report> {
        let blocks: Vec<_> =
            ranges.iter().flat_map(|range| pieces(range.clone(), self.len)).collect();
        let (cut, margin, shape, output_shape) =
            (self.cut, self.margin, self.input_shape, self.output_shape);
        let [angles, rows, _] = input.frames.shape();
        let total = ranges.iter().map(Range::len).sum();
        let (next, outcome) = (AtomicUsize::new(0), Mutex::new(Ok((0, Report::default()))));
        running.monitor.report(task, 0, total);

        let process = |lane: &mut dyn Lane, range: &Range<usize>| -> Result<[u64; 2]> {
            running.monitor.check()?;
            let (own_angles, own_rows) = if cut == Cut::Rows {
                (0..angles, range.clone())
            } else {
                (range.clone(), 0..rows)
            };
            let row = |k: usize| {
                mirrored(
                    (own_rows.start + k).min(own_rows.end + 2 * margin - 1) as isize
                        - margin as isize,
                    rows,
                )
            };
            let angles =
                (0..shape[0]).map(|k| (own_angles.start + k).min(own_angles.end - 1)).collect();
            let loader = Loader { input, angles, rows: (0..shape[1]).map(row).collect() };
            let bad = lane.process(&loader, running, &|values| {
                deliver(Block { range: range.clone(), shape: output_shape, values })
            })?;
            // Angles that only pad a block are counted with it, and scaled out here.
            let count = |kind: usize| {
                bad[margin..][..own_rows.len()].iter().map(|row| u64::from(row[kind])).sum::<u64>()
            };
            Ok([0, 1].map(|kind| (count(kind) * own_angles.len() as u64).div_ceil(shape[0] as u64)))
        };
        let work = |lane: &mut dyn Lane| {
            while let Some(range) = blocks.get(next.fetch_add(1, Ordering::Relaxed)) {
                let result = process(lane, range);
                let mut outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
                match (result, &mut *outcome) {
                    (_, Err(_)) => return,
                    (Err(error), outcome) => return *outcome = Err(error),
                    (Ok([filled, unfilled]), Ok((done, report))) => {
                        *done += range.len();
                        report.filled_pixels += filled;
                        report.unfilled_pixels += unfilled;
                        running.monitor.report(task, *done, total);
                    }
                }
            }
        };
        std::thread::scope(|scope| {
            for lane in &mut self.lanes {
                scope.spawn(|| work(&mut **lane));
            }
        });
        Ok(outcome.into_inner().unwrap_or_else(PoisonError::into_inner)?.1)
    }
}

fn key(input: Input<'_>, count: usize) -> (usize, Sample, usize) {
    (count, input.frames.sample(), input.calibration.field_count())
}

/// The next block length down, keeping to whole vectors of four slices while it can.
fn smaller(len: usize) -> usize {
    if len > 4 { (len / 2).next_multiple_of(4) } else { len / 2 }
}

fn open_lanes(
    device: &Device,
    input: Input<'_>,
    stages: &[Stage],
    shape: [usize; 3],
    count: usize,
) -> Result<Vec<Box<dyn Lane>>> {
    if device.gpus().is_empty() {
        return Ok((0..count).map(|_| Box::new(CpuLane::new(stages, shape)) as _).collect());
    }
    // OpenGL has one context, and wgpu panics in a thread that waits long for it.
    let open = |context: &Context| match context.gpu.info.backend {
        wgpu::Backend::Gl => rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .map_err(Error::gpu)?
            .install(|| GpuLane::open(context, &input, stages, shape, 1)),
        _ => GpuLane::open(context, &input, stages, shape, count),
    };
    let lanes = device.gpus().par_iter().map(open).collect::<Result<Vec<_>>>()?;
    Ok(lanes.into_iter().flatten().map(|lane| Box::new(lane) as _).collect())
}

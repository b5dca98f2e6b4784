//! How long a pass's blocks are, and how many are in flight.

use super::Device;
use super::planner::{Cut, Pass};
use crate::frames::Sample;
use crate::{Error, Result};

/// Blocks in flight on each GPU: one for each of reading, computing and writing, and one to spare.
const GPU_WORKERS: usize = 4;
const CPU_WORKERS: usize = 2;
/// Blocks grow to about this many bytes, to spread the cost of each.
const BLOCK_BYTES: usize = 64 << 20;
/// The most slices that the backprojection sums at once.
const SLAB: usize = 16;

/// The length of a block along the cut, and the workers for each device, for `count` rows or angles
/// in blocks of at most `most`, within `memory` bytes.
pub(super) fn choose(
    pass: &Pass,
    sample: Sample,
    device: &Device,
    [count, most, memory]: [usize; 3],
) -> Result<(usize, usize)> {
    let (gpus, footprints) =
        (device.gpus(), Vec::from_iter(pass.steps.iter().map(|step| step.footprint())));
    let ends = |len: usize| {
        let shapes = pass.shapes(len);
        [0, pass.steps.len()].map(|k| shapes[k].iter().product::<usize>())
    };
    let shares_memory =
        gpus.iter().any(|context| context.gpu.info.device_type != wgpu::DeviceType::DiscreteGpu);
    let bytes = |len: usize, workers: usize| {
        let [samples, results] = ends(len);
        if gpus.is_empty() {
            let scratch: usize = footprints.iter().map(|footprint| footprint.cpu_bytes).sum();
            return workers * (4 * (3 * samples).max(samples + results) + scratch);
        }
        let blocks =
            footprints.iter().filter(|_| shares_memory).map(|footprint| footprint.gpu_blocks).max();
        let working = 4 * samples.max(results) * blocks.unwrap_or(0);
        gpus.len() * (workers * (samples * sample.bytes() + 4 * results) + working)
    };

    let mut workers = if gpus.is_empty() { CPU_WORKERS } else { GPU_WORKERS };
    let unit = 4 * ends(1).into_iter().fold(1, usize::max);
    let least = if pass.cut == Cut::Rows { SLAB } else { 1 };
    let len = (BLOCK_BYTES / unit).min(count / (2 * workers)).max(least) / least * least;
    let limits = footprints.iter().filter(|_| gpus.is_empty()).map(|footprint| footprint.cpu_rows);
    let mut len = limits.fold(len.min(most.max(1)), usize::min);
    // Even blocks, so that the last is not mostly padding.
    len = count
        .div_ceil(count.div_ceil(len))
        .next_multiple_of(if count > 4 { least.min(4) } else { 1 })
        .min(len);
    while bytes(len, workers) > memory {
        match (len, workers) {
            (_, 4..) => workers -= 1,
            (2.., _) => len = smaller(len),
            (_, 2..) => workers -= 1,
            _ => {
                let needed = bytes(1, 1).div_ceil(1 << 20);
                return Err(Error::Parameter(format!(
                    "the work needs at least {needed} MiB of memory; allow it more"
                )));
            }
        }
    }

    Ok((len, workers))
}

/// The next block length down, keeping to whole vectors of four slices while it can.
pub(super) fn smaller(len: usize) -> usize {
    if len > 4 { (len / 2).next_multiple_of(4) } else { len / 2 }
}

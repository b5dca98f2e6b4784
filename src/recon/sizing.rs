//! How long a pass's blocks are, and how many are in flight.

use super::Device;
use super::passes::{Cut, Pass};
use crate::frames::Sample;
use crate::kernels::cone::window::MOST_VIEWS;
use crate::steps::{Needs, Shape};
use crate::{Error, Result, cpu, memory};

/// Blocks in flight on each GPU: one for each of reading, computing and writing, and one to spare.
const GPU_WORKERS: usize = 4;
const CPU_WORKERS: usize = 2;
/// Blocks grow to about this many bytes, to spread the cost of each.
const BLOCK_BYTES: usize = 64 << 20;
/// The most slices that the backprojection sums at once.
const SLAB: usize = 16;

/// A slab that is summed grows to this many bytes, since each reads more rows than it has slices.
const SUM_BYTES: usize = (2 << 30) - 1;
/// Its blocks of views grow to this many, since each reads and writes the whole slab. Where views
/// are merged that counts for more, and they grow to four times as many.
const VIEWS_BYTES: usize = 256 << 20;

/// What a pass is planned for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Limits {
    /// The rows or slices that are wanted, and the most of them in a block.
    pub(super) rows: usize,
    pub(super) most: usize,
    /// In bytes.
    pub(super) memory: usize,
}

/// The length of a block along the cut, and the workers for each device.
pub(super) fn choose(
    pass: &mut Pass,
    sample: Sample,
    device: &Device,
    Limits { rows, most, memory }: Limits,
) -> Result<(usize, usize)> {
    let (count, most) = (pass.count(rows), if pass.cut == Cut::Angles { usize::MAX } else { most });
    if pass.cut == Cut::Both {
        return choose_slabs(pass, sample, device, Limits { rows, most, memory });
    }
    let (gpus, footprints) =
        (device.gpus(), Vec::from_iter(pass.steps.iter().map(|step| step.footprint())));

    let mut workers = if gpus.is_empty() { CPU_WORKERS } else { GPU_WORKERS };
    // Steps on slices may shrink them, but not what it takes to make them.
    let slices = pass.steps.iter().position(|step| matches!(step.needs(), Needs::Slices { .. }));
    let made = pass.shapes(1)[slices.unwrap_or(pass.steps.len())];
    let unit = 4 * [pass.shapes(1)[0], made]
        .map(|shape| shape.iter().product())
        .into_iter()
        .fold(1, usize::max);
    let margin =
        |needs: Needs<'_>| if let Needs::Slices { margin } = needs { 2 * margin } else { 0 };
    let margins: usize = pass.steps.iter().map(|step| margin(step.needs())).sum();
    // A block's margins are computed twice, so it is longer, and with them still whole slabs.
    let least = match pass.cut {
        // Where next to nothing crosses the bus, each block's launches are most of its cost.
        Cut::Rows if pass.is_resident && 64 * 4 * made.iter().product::<usize>() < unit => {
            3 * SLAB - margins
        }
        Cut::Rows if margins > 0 => 2 * SLAB - margins,
        Cut::Rows => SLAB,
        _ => 1,
    };
    let len = (BLOCK_BYTES / unit).min(count / (2 * workers)).max(least) / least * least;
    let limits = footprints
        .iter()
        .filter(|_| gpus.is_empty())
        .map(|footprint| footprint.cpu_rows.saturating_sub(margins).max(1));
    let mut len = limits.fold(len.min(most.max(1)), usize::min);
    // Even blocks, so that the last is not mostly padding.
    len = count
        .div_ceil(count.div_ceil(len))
        .next_multiple_of(if count > 4 { least.min(4) } else { 1 })
        .min(len);
    let card = free_on_cards(device);
    while let Err(error) = afford(pass, sample, device, [len, workers], [memory, card]) {
        match (len, workers) {
            (_, 4..) => workers -= 1,
            (2.., _) => len = smaller(len),
            (_, 2..) => workers -= 1,
            _ => return Err(error),
        }
    }

    Ok((len, workers))
}

/// The same for a pass that sums, whose views at a time it sets too.
fn choose_slabs(
    pass: &mut Pass,
    sample: Sample,
    device: &Device,
    Limits { rows: count, most, memory }: Limits,
) -> Result<(usize, usize)> {
    let (gpus, ([angles, ..], [_, height, width])) =
        (device.gpus().len(), (pass.input(), pass.computed()));
    let (slice, mut workers) =
        (4 * height * width, if gpus == 0 { CPU_WORKERS } else { GPU_WORKERS });
    let wanted = count.div_ceil(workers * gpus.max(1)).max(32).next_power_of_two();
    let mut len =
        wanted.min(SUM_BYTES.div_ceil(slice).next_power_of_two()).min(most.max(1)).min(count);
    workers = workers.min(count.div_ceil(len));
    let frame = sizes(pass, len)[0] / pass.views;
    let (group, summed) = (pass.group(), if gpus == 0 { MOST_VIEWS / 4 } else { MOST_VIEWS });
    let views = (summed * pass.merged()).min(VIEWS_BYTES * pass.merged().min(4) / frame).max(group);
    pass.views = angles.div_ceil(angles.div_ceil(views / group * group)).next_multiple_of(group);
    let card = free_on_cards(device);
    while let Err(error) = afford(pass, sample, device, [len, workers], [memory, card]) {
        match (len, pass.views, workers) {
            (..=64, _, 2..) | (_, _, 3..) => workers -= 1,
            (1, views, _) if views == group => return Err(error),
            _ => len = shrink(pass, len),
        }
    }
    Ok((len, workers))
}

/// The bytes in which a pass can just run, whatever its samples are.
pub(super) fn least(pass: &Pass, device: &Device) -> usize {
    bytes(pass, Sample::F32, device, [1, 1]).host
}

/// The memory that a pass takes.
struct Bytes {
    /// With the buffers of each GPU that has no memory of its own.
    host: usize,
    /// On each GPU that has.
    card: usize,
}

/// For blocks of `len`, with this many workers on each device.
fn bytes(pass: &Pass, sample: Sample, device: &Device, [len, workers]: [usize; 2]) -> Bytes {
    let (shapes, gpus) = (pass.shapes(len), device.gpus().len());
    let size = |shape: &Shape| 4 * shape.iter().product::<usize>();
    let steps = pass.steps.iter().zip(shapes.windows(2));
    let steps = steps.map(|(step, ends)| (step.footprint(), [size(&ends[0]), size(&ends[1])]));
    let [block, result] = sizes(pass, len);
    let tail = pass
        .tail
        .as_ref()
        .map_or(0, |tail| tail.shapes(slices_at_a_time(pass, len)).iter().map(size).sum());
    if gpus == 0 {
        let kept = if pass.cut == Cut::Both { result } else { 0 };
        // A sum copies each frame between borders, which are most of a thin one.
        let [views, _, columns] = shapes[shapes.len().saturating_sub(2)];
        let borders =
            if pass.cut == Cut::Both { 8 * cpu::cone::BORDER * views * columns } else { 0 };
        let each = steps.map(|(footprint, [input, output])| {
            (footprint.cpu_blocks * input).max(input + output - kept.min(output))
                + footprint.cpu_bytes
        });
        let host = workers * (each.max().unwrap_or(2 * block).max(tail) + kept + borders);
        return Bytes { host, card: 0 };
    }
    // The flats' rows go through the host, and whole frames are read before they are copied.
    let (samples, fields) =
        (size(&shapes[0]) / 4 * sample.bytes(), 6 * size(&shapes[0]) / shapes[0][0]);
    let mapped = samples * if pass.cut == Cut::Angles { 2 } else { 1 } + 4 * at_a_time(pass, len);
    let consults = steps.clone().filter(|(footprint, _)| footprint.consults);
    let aside: usize = consults.map(|(_, [input, _])| input).sum();
    let blocks = match pass.cut {
        Cut::Both => workers * result + (2 + usize::from(pass.merged() > 1)) * block + tail,
        _ => {
            block.max(result) * steps.map(|(footprint, _)| footprint.gpu_blocks).max().unwrap_or(0)
        }
    };
    let buffers = blocks + workers * aside;
    let sharing = device.gpus().iter().filter(|context| context.gpu.shares_memory()).count();
    Bytes {
        host: gpus * (workers * mapped + fields) + sharing * buffers,
        // A driver may put the uploads on the card too.
        card: buffers + workers * samples + fields,
    }
}

/// The least that any of its cards has free.
fn free_on_cards(device: &Device) -> usize {
    let free = device.gpus().iter().filter_map(|context| context.gpu.free_memory()).min();
    free.and_then(|free| free.try_into().ok()).unwrap_or(usize::MAX)
}

/// The smallest blocks are tried whatever a card has free, since it refuses what it cannot hold.
fn afford(
    pass: &Pass,
    sample: Sample,
    device: &Device,
    size: [usize; 2],
    [budget, free]: [usize; 2],
) -> Result<()> {
    match bytes(pass, sample, device, size) {
        Bytes { host, .. } if host > budget => Err(too_little(host)),
        Bytes { card, .. } if card > free && size != [1, 1] => Err(Error::OutOfMemory),
        Bytes { host, .. } => memory::check(host),
    }
}

/// The bytes of a block at its widest, and of its result.
fn sizes(pass: &Pass, len: usize) -> [usize; 2] {
    let mut bytes: Vec<_> =
        pass.shapes(len).iter().map(|shape| 4 * shape.iter().product::<usize>()).collect();
    let result = bytes.pop().unwrap_or(0);
    [bytes.into_iter().max().unwrap_or(result), result]
}

/// The slices of a finished sum that are handed on at a time.
pub(super) fn slices_at_a_time(pass: &Pass, len: usize) -> usize {
    let [_, height, width] = pass.computed();
    (BLOCK_BYTES / (4 * height * width)).clamp(1, len)
}

/// The values that a GPU's worker fetches at a time.
pub(super) fn at_a_time(pass: &Pass, len: usize) -> usize {
    let [_, height, width] = pass.output();
    match pass.cut {
        Cut::Both => slices_at_a_time(pass, len) * height * width,
        _ => pass.shapes(len)[pass.steps.len()].iter().product(),
    }
}

/// Takes fewer views at a time where those are the larger part, and else returns a smaller length.
pub(super) fn shrink(pass: &mut Pass, len: usize) -> usize {
    let [block, slab] = sizes(pass, len);
    if pass.views > pass.group() && (len == 1 || block > slab / 4 && pass.views > 8 || block > slab)
    {
        pass.views = (pass.views / 2).next_multiple_of(pass.group());
        return len;
    }
    smaller(len)
}

pub(crate) fn too_little(bytes: usize) -> Error {
    let needed = bytes.div_ceil(1 << 20);
    Error::Parameter(format!(
        "the work needs at least {needed} MiB of memory; allow it more with `memory={needed}MiB`"
    ))
}

/// The next block length down, keeping to whole vectors of four slices while it can.
fn smaller(len: usize) -> usize {
    if len > 4 { (len / 2).next_multiple_of(4) } else { len / 2 }
}

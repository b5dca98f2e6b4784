//! Keeps the rows of frames that would be costly to decode again and again.

use std::ops::Range;
use std::sync::Arc;

use super::Resources;
use super::host_cache::HostCache;
use crate::Result;
use crate::frames::{Frames, Shared, pieces};
use crate::memory::zeros;
use crate::threads::{self, each};

/// What one thread takes to decode a chunk, to unshuffle it and to read all of it.
pub(crate) fn decoding_bytes(frames: &dyn Frames) -> usize {
    frames.decoding_bytes().saturating_mul(2)
}

/// Reads these ascending rows once and keeps them, if reading them slab by slab would decode the same
/// chunks again and again, or too many at once. Also returns the bytes of the budget that this takes.
pub(crate) fn decoded<'a>(
    source: Shared<'a>,
    rows: Vec<usize>,
    resources: Resources<'_>,
) -> Result<(Shared<'a>, usize)> {
    let ([angles, _, columns], [_, band], memory) =
        (source.shape(), source.granule(), resources.memory);
    let slab = (memory / (32 * columns * angles.max(columns))).clamp(1, 16);
    // In a pass every thread decodes at once, which no plan allows for.
    let is_light = source.decoding_bytes() < (memory / 16 / threads::count()?).max(1 << 20);
    if (band <= slab || rows.len() < 2) && is_light {
        return Ok((source, 0));
    }
    read_ahead(source, rows, resources)
}

/// The same whatever the frames are, on every thread.
pub(crate) fn read_ahead<'a>(
    source: Shared<'a>,
    rows: Vec<usize>,
    resources: Resources<'_>,
) -> Result<(Shared<'a>, usize)> {
    let Resources { monitor, clock, memory, folder, .. } = resources;
    let (shape, sample, [_, band]) = (source.shape(), source.sample(), source.granule());

    let bands: Vec<_> = rows
        .chunk_by(|a, b| a / band == b / band)
        .map(|rows| rows[0]..rows[rows.len() - 1] + 1)
        .collect();
    let step = source.frames_per_read(band);
    let parts: Vec<_> = pieces(0..shape[0], step)
        .flat_map(|frames| bands.iter().map(move |rows| (frames.clone(), rows.clone())))
        .collect();
    let mut store = HostCache::new(shape, sample, rows, resources.room(0), folder)?;

    let work = |&(index, (frames, rows)): &(usize, &(Range<usize>, Range<usize>))| {
        monitor.check()?;
        monitor.report("decoding", index, parts.len());
        // With several bands to a frame, their threads would wait for each other.
        if frames.len() == 1 && bands.len() == 1 {
            let read = |out: &mut [u8]| source.read(frames.clone(), rows.clone(), out);
            if let Some(filled) = store.fill(frames.start, rows.clone(), read) {
                return filled;
            }
        }
        let size = rows.len() * shape[2] * sample.bytes();
        let mut bytes = zeros(frames.len() * size)?;
        source.read(frames.clone(), rows.clone(), &mut bytes)?;
        frames
            .clone()
            .zip(bytes.chunks(size))
            .try_for_each(|(frame, bytes)| store.put(frame, rows.clone(), bytes))
    };

    let held = store.memory();
    let at_once = (memory - held) / (decoding_bytes(&*source) + (3 << 20));
    clock.time("decode", || each(&Vec::from_iter(parts.iter().enumerate()), at_once, work))?;
    store.source = Some(source);
    Ok((Arc::new(store), held))
}

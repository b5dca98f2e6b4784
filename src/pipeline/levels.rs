//! What the numbers of the stored type stand for.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Monitor;
use crate::io::volumes::Feed;
use crate::settings::DataType;
use crate::steps::quantize::{Extremes, Quantize, Quantized};

/// The share of a range that is kept free beyond the extremes, for another device's last bits.
pub(super) const SPARE: f64 = 0.05;

/// A range that holds some values, with this share of their span to spare at each end.
pub(super) fn range_of(Extremes(ends): Extremes, spare: f64) -> [f64; 2] {
    let [low, high] = ends.map(f64::from);
    let margin = if high > low { (high - low) * spare } else { 1.0 };
    [low - margin, high + margin]
}

/// A range, with each end that some values pass moved beyond them.
pub(super) fn widened([low, high]: [f64; 2], Extremes(ends): Extremes) -> [f64; 2] {
    let [least, greatest] = ends.map(f64::from);
    let margin = (high.max(greatest) - low.min(least)) * SPARE;
    [
        if least < low { least - margin } else { low },
        if greatest > high { greatest + margin } else { high },
    ]
}

pub(super) struct Levels {
    step: Option<Quantize>,
    clipped: AtomicUsize,
}

impl Levels {
    /// For slices of this many pixels.
    pub(super) fn new(dtype: DataType, range: Option<[f64; 2]>, pixels: usize) -> Self {
        Self {
            step: Quantize::asked(dtype, range.unwrap_or([0.0, 1.0]), pixels),
            clipped: AtomicUsize::new(0),
        }
    }

    /// What makes them, unless the values are stored as they are.
    pub(super) fn step(&self) -> Option<Quantize> {
        self.step
    }

    /// A slice of a plan that ends in that step.
    pub(super) fn stored<'a>(&self, result: &'a [f32]) -> Quantized<'a> {
        let plain =
            Quantized { bytes: bytemuck::cast_slice(result), extremes: Extremes::NONE, clipped: 0 };
        self.step.map_or(plain, |step| step.read(result))
    }

    /// The values that stored numbers stand for.
    pub(super) fn decode(&self, mut stored: Vec<f32>) -> Vec<f32> {
        if let Some(Quantize { low, gain, .. }) = self.step {
            stored.iter_mut().for_each(|level| *level = low + *level / gain);
        }
        stored
    }

    /// Whether a stored level is the first or the last, and so may have been clipped.
    pub(super) fn reach_an_end(&self, stored: &[f32]) -> bool {
        let Extremes([least, greatest]) = Extremes::of(stored);
        self.step.is_some_and(|step| least <= 0.0 || greatest >= step.top)
    }

    pub(super) fn count_clipped(&self, voxels: usize) {
        self.clipped.fetch_add(voxels, Ordering::Relaxed);
    }

    pub(super) fn tell(&self, monitor: &Monitor) {
        if let (clipped @ 1.., Some(Quantize { low, top, gain, .. })) =
            (self.clipped.load(Ordering::Relaxed), self.step)
        {
            let high = low + top / gain;
            monitor.warn(format!("{clipped} voxels lie outside {low:.4e} to {high:.4e}, and were clipped; `range` sets those ends"));
        }
    }
}

/// A slice's bytes on their way to a volume. Each piece is summed while it is in the cache.
pub(super) struct Checksummed<'a> {
    rest: &'a [u8],
    hasher: crc32fast::Hasher,
}

impl<'a> Checksummed<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, hasher: crc32fast::Hasher::new() }
    }

    /// That of all the bytes that it has given.
    pub(super) fn checksum(self) -> u32 {
        self.hasher.finalize()
    }
}

impl Feed for Checksummed<'_> {
    fn next_bytes(&mut self, most: usize) -> &[u8] {
        let bytes = self.rest.split_off(..most.min(self.rest.len())).unwrap_or_default();
        self.hasher.update(bytes);
        bytes
    }
}

//! Turns slices into the bytes of the stored type, and back.

use std::sync::atomic::{AtomicUsize, Ordering};

use pulp::Arch;

use crate::Monitor;
use crate::io::volumes::Feed;
use crate::settings::DataType;

/// The least and the greatest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extremes(pub(super) [f32; 2]);

impl Extremes {
    pub(super) const NONE: Self = Self([f32::MAX, f32::MIN]);

    pub(super) fn of(values: &[f32]) -> Self {
        const LANES: usize = 16;
        let (whole, rest) = values.as_chunks::<LANES>();
        let lanes = Arch::new().dispatch(
            #[inline(always)]
            || {
                let (mut low, mut high) = ([f32::MAX; LANES], [f32::MIN; LANES]);
                for values in whole {
                    for (k, &value) in values.iter().enumerate() {
                        low[k] = if value < low[k] { value } else { low[k] };
                        high[k] = if value > high[k] { value } else { high[k] };
                    }
                }
                (0..LANES).fold(Self::NONE, |all, k| all.and(Self([low[k], high[k]])))
            },
        );
        rest.iter().fold(lanes, |all, &value| all.and(Self([value; 2])))
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }

    /// A range that holds them, with this share of their span to spare at each end.
    pub(super) fn range(self, spare: f64) -> [f64; 2] {
        let [low, high] = self.0.map(f64::from);
        let margin = if high > low { (high - low) * spare } else { 1.0 };
        [low - margin, high + margin]
    }

    /// `range`, with each end that they pass moved beyond them.
    pub(super) fn widen(self, range: [f64; 2]) -> [f64; 2] {
        let ([low, high], [least, greatest]) = (range, self.0.map(f64::from));
        let margin = (high.max(greatest) - low.min(least)) * SPARE;
        [
            if least < low { least - margin } else { low },
            if greatest > high { greatest + margin } else { high },
        ]
    }
}

/// The share of a range that is kept free beyond the extremes, for another device's last bits.
pub(super) const SPARE: f64 = 0.05;

pub(super) struct Levels {
    dtype: DataType,
    low: f32,
    top: f32,
    /// Levels per unit of attenuation.
    gain: f32,
    clipped: AtomicUsize,
}

impl Levels {
    pub(super) fn new(dtype: DataType, range: Option<[f64; 2]>) -> Self {
        let [low, high] = range.unwrap_or([0.0, 1.0]);
        let top = if dtype == DataType::U8 { 255.0 } else { 65_535.0 };
        let gain = (top / (high - low)) as f32;
        Self { dtype, low: low as f32, top: top as f32, gain, clipped: AtomicUsize::new(0) }
    }

    pub(super) fn encode<'a>(&'a self, slice: &'a [f32]) -> Encoder<'a> {
        let hasher = crc32fast::Hasher::new();
        Encoder { levels: self, rest: slice, piece: Vec::new(), hasher, clipped: 0 }
    }

    /// Writes each value's level as its `N` lowest bytes, and returns how many were clipped.
    fn quantize<const N: usize>(&self, values: &[f32], out: &mut [u8]) -> u32 {
        // With this added, a whole number is a float's low bits. A cast would not be vectorised.
        const SHIFT: f32 = (1 << 23) as f32;
        let &Self { low, gain, top, .. } = self;
        Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut clipped = 0u32;
                for (out, value) in out.as_chunks_mut::<N>().0.iter_mut().zip(values) {
                    let level = ((value - low) * gain + 0.5).floor();
                    clipped += u32::from((level < 0.0) | (level > top));
                    let bits = (level.max(0.0).min(top) + SHIFT).to_bits();
                    *out = std::array::from_fn(|byte| (bits >> (8 * byte)) as u8);
                }
                clipped
            },
        )
    }

    /// The values that stored numbers stand for.
    pub(super) fn decode(&self, mut stored: Vec<f32>) -> Vec<f32> {
        if self.dtype != DataType::F32 {
            stored.iter_mut().for_each(|level| *level = self.low + *level / self.gain);
        }
        stored
    }

    /// Whether a stored level is the first or the last, and so may have been clipped.
    pub(super) fn reach_an_end(&self, stored: &[f32]) -> bool {
        let Extremes([least, greatest]) = Extremes::of(stored);
        least <= 0.0 || greatest >= self.top
    }

    /// Those of a slice's extremes that would be clipped.
    pub(super) fn beyond(&self, slice: &[f32]) -> Extremes {
        let Extremes(ends) = Extremes::of(slice);
        let fits = |end: f32| self.quantize::<2>(&[end], &mut [0; 2]) == 0;
        let is_beyond =
            [!fits(ends[0]) && ends[0] < self.low, !fits(ends[1]) && ends[1] > self.low];
        Extremes([0, 1].map(|k| if is_beyond[k] { ends[k] } else { Extremes::NONE.0[k] }))
    }

    pub(super) fn count_clipped(&self, voxels: usize) {
        self.clipped.fetch_add(voxels, Ordering::Relaxed);
    }

    pub(super) fn tell(&self, monitor: &Monitor) {
        if let clipped @ 1.. = self.clipped.load(Ordering::Relaxed) {
            let (low, high) = (self.low, self.low + self.top / self.gain);
            monitor.warn(format!(
                "{clipped} voxels lie outside {low:.4e} to {high:.4e}, and were clipped; `range` sets those ends"));
        }
    }
}

/// One slice on its way to a volume.
pub(super) struct Encoder<'a> {
    levels: &'a Levels,
    rest: &'a [f32],
    piece: Vec<u8>,
    hasher: crc32fast::Hasher,
    /// How many of the values that it has given lay outside the range.
    pub(super) clipped: usize,
}

impl Encoder<'_> {
    /// That of all the bytes that it has given.
    pub(super) fn checksum(self) -> u32 {
        self.hasher.finalize()
    }
}

impl Feed for Encoder<'_> {
    fn next_bytes(&mut self, most: usize) -> &[u8] {
        let (dtype, size) = (self.levels.dtype, self.levels.dtype.bytes());
        let values = self.rest.split_off(..self.rest.len().min(most / size)).unwrap_or_default();
        let bytes = if dtype == DataType::F32 {
            bytemuck::cast_slice(values)
        } else {
            self.piece.resize(values.len() * size, 0);
            self.clipped += match dtype {
                DataType::U8 => self.levels.quantize::<1>(values, &mut self.piece),
                _ => self.levels.quantize::<2>(values, &mut self.piece),
            } as usize;
            &self.piece[..]
        };
        self.hasher.update(bytes);
        bytes
    }
}

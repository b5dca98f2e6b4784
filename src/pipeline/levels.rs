//! Turns slices into the bytes of the stored type, and back.

use std::sync::atomic::{AtomicUsize, Ordering};

use pulp::Arch;

use crate::Monitor;
use crate::frames::Sample;
use crate::io::volumes::Feed;
use crate::settings::DataType;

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
        let ([low, high], top) =
            (range.unwrap_or([0.0, 1.0]), if dtype == DataType::U8 { 255.0 } else { 65_535.0 });
        Self {
            dtype,
            low: low as f32,
            top: top as f32,
            gain: (top / (high - low)) as f32,
            clipped: AtomicUsize::new(0),
        }
    }

    pub(super) fn encode<'a>(&'a self, slice: &'a [f32]) -> Encoder<'a> {
        Encoder { levels: self, rest: slice, piece: Vec::new(), hasher: crc32fast::Hasher::new() }
    }

    /// Writes each value's level as its `N` lowest bytes.
    fn quantize<const N: usize>(&self, values: &[f32], out: &mut [u8]) {
        // With this added, a whole number is a float's low bits. A cast would not be vectorised.
        const SHIFT: f32 = (1 << 23) as f32;
        let &Self { low, gain, top, .. } = self;
        let clipped = Arch::new().dispatch(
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
        );
        if clipped > 0 {
            self.clipped.fetch_add(clipped as usize, Ordering::Relaxed);
        }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Vec<f32> {
        let mut values = vec![0.0; bytes.len() / self.dtype.bytes()];
        match self.dtype {
            DataType::F32 => return bytemuck::pod_collect_to_vec(bytes),
            DataType::U16 => Sample::U16.to_f32(bytes, &mut values),
            DataType::U8 => {
                values.iter_mut().zip(bytes).for_each(|(value, &byte)| *value = byte.into())
            }
        }
        values.iter().map(|level| self.low + level / self.gain).collect()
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
            match dtype {
                DataType::U8 => self.levels.quantize::<1>(values, &mut self.piece),
                _ => self.levels.quantize::<2>(values, &mut self.piece),
            }
            &self.piece[..]
        };
        self.hasher.update(bytes);
        bytes
    }
}

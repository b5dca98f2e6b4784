//! Turns slices into the bytes of the stored type, and back.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Monitor;
use crate::frames::Sample;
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

    pub(super) fn encode<'a>(&self, slice: &'a [f32]) -> Cow<'a, [u8]> {
        if self.dtype == DataType::F32 {
            return bytemuck::cast_slice(slice).into();
        }
        // A cast saturates, and cuts off what the half added.
        let levels = || slice.iter().map(|value| (value - self.low) * self.gain + 0.5);
        self.clipped.fetch_add(
            levels().filter(|&level| level < 0.0 || level >= self.top + 1.0).count(),
            Ordering::Relaxed,
        );
        match self.dtype {
            DataType::U8 => levels().map(|level| level as u8).collect(),
            _ => levels()
                .map(|level| (level as u16).to_le_bytes())
                .collect::<Vec<_>>()
                .into_flattened()
                .into(),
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

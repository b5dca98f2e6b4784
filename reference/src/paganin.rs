//! Single-distance phase retrieval for a sample of one material (Paganin, Mayo, Gureyev, Miller
//! and Wilkins, 2002).

use std::f64::consts::{PI, TAU};

use crate::{Complex64, GeometryError, fft};

/// Planck's constant times the speed of light, in keV·m.
const HC: f64 = 1.239_841_984e-9;
/// Filtered transmission is kept above this, so that its logarithm is finite.
pub const LEAST_TRANSMISSION: f64 = 1e-12;

/// The filter `1 / (1 + π·(δ/β)·λ·z·|u|²)` on transmission, with `u` in cycles per metre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Paganin {
    /// `π·(δ/β)·λ·z`, in square pixels.
    area: f64,
}

impl Paganin {
    /// From δ/β, the energy in keV, and the distance and pixel size in metres. All must be positive.
    pub fn new(
        delta_beta: f64,
        energy: f64,
        distance: f64,
        pixel_size: f64,
    ) -> Result<Self, GeometryError> {
        let area = PI * delta_beta * HC / energy * distance / (pixel_size * pixel_size);
        let positive = [delta_beta, energy, distance, pixel_size, area]
            .iter()
            .all(|v| *v > 0.0 && v.is_finite());
        positive.then_some(Self { area }).ok_or(GeometryError::PhaseFilter)
    }

    /// The gain's denominator, less one, is the sum of this along both axes of a padded frame.
    #[doc(hidden)]
    pub fn damping(&self, index: usize, len: usize) -> f64 {
        self.area * (index.min(len - index) as f64 / len as f64).powi(2)
    }

    /// The length that an axis is padded to: six decay lengths of the filter on each side.
    #[doc(hidden)]
    pub fn padded_len(&self, len: usize) -> usize {
        let margin = (6.0 * self.area.sqrt() / TAU).ceil() as usize;
        if len == 1 { 1 } else { fft::fast_len(len + 2 * margin.clamp(8, len.max(8))) }
    }

    /// Which pixel of an axis of `len` stands at `index` once it is padded with its edges.
    #[doc(hidden)]
    pub fn source(index: usize, len: usize, padded: usize) -> usize {
        if index < (len + padded) / 2 { index.min(len - 1) } else { 0 }
    }

    /// Retrieves one frame, from attenuation to attenuation.
    #[doc(hidden)]
    pub fn retrieve(&self, frame: &[f64], columns: usize) -> Vec<f64> {
        self.filter(frame, columns, |value, damping| value / (1.0 + damping))
    }

    /// The inverse of [`Paganin::retrieve`]: adds the fringes of a short propagation.
    #[doc(hidden)]
    pub fn propagate(&self, frame: &[f64], columns: usize) -> Vec<f64> {
        self.filter(frame, columns, |value, damping| value * (1.0 + damping))
    }

    fn filter(
        &self,
        frame: &[f64],
        columns: usize,
        weigh: fn(Complex64, f64) -> Complex64,
    ) -> Vec<f64> {
        let rows = frame.len() / columns;
        let [height, width] = [rows, columns].map(|len| self.padded_len(len));
        let transmission = |at: usize| {
            let (row, column) =
                (Self::source(at / width, rows, height), Self::source(at % width, columns, width));
            Complex64::from((-frame[row * columns + column]).exp())
        };
        let padded: Vec<_> = (0..height * width).map(transmission).collect();
        let mut spectrum = fft::both_axes(&padded, height, width, fft::forward);
        for (at, value) in spectrum.iter_mut().enumerate() {
            *value =
                weigh(*value, self.damping(at / width, height) + self.damping(at % width, width));
        }
        let filtered = fft::both_axes(&spectrum, height, width, fft::inverse);
        let kept = filtered.chunks(width).take(rows).flat_map(|row| &row[..columns]);
        kept.map(|value| -value.re.max(LEAST_TRANSMISSION).ln()).collect()
    }
}

//! Single-distance phase retrieval for a sample of one material (Paganin, Mayo, Gureyev, Miller
//! and Wilkins, 2002).

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use crate::GeometryError;
use crate::fourier::fast_len;

/// Planck's constant times the speed of light, in keV·m.
const HC: f64 = 1.239_841_984e-9;
/// Filtered transmission is kept above this, so that its logarithm is finite.
pub const LEAST_TRANSMISSION: f64 = 1e-12;

/// The filter `1 / (1 + π·(δ/β)·λ·z·|u|²)` on transmission, with `u` in cycles per metre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Paganin {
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

    /// `π·(δ/β)·λ·z`, in square pixels.
    #[doc(hidden)]
    pub fn area(&self) -> f64 {
        self.area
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
        if len == 1 { 1 } else { fast_len(len + 2 * margin.clamp(8, len.max(8))) }
    }

    /// Which pixel of an axis of `len` stands at `index` once it is padded with its edges.
    #[doc(hidden)]
    pub fn source(index: usize, len: usize, padded: usize) -> usize {
        if index < (len + padded) / 2 { index.min(len - 1) } else { 0 }
    }

    /// Adds the fringes of a short propagation to a frame of attenuation, for simulations.
    #[doc(hidden)]
    pub fn propagate(&self, frame: &[f64], columns: usize) -> Vec<f64> {
        let rows = frame.len() / columns;
        let mut fringed: Vec<_> = frame.iter().map(|depth| (-depth).exp()).collect();
        let (plain, mut planner) = (fringed.clone(), FftPlanner::new());
        // The gain is a sum of one term for each axis, so each line adds its own.
        for (len, stride, lines, apart) in
            [(columns, 1, rows, columns), (rows, columns, columns, 1)]
        {
            let padded = self.padded_len(len);
            let [forward, inverse] = [FftDirection::Forward, FftDirection::Inverse]
                .map(|direction| planner.plan_fft(padded, direction));
            for first in (0..lines).map(|line| line * apart) {
                let value = |index| plain[first + stride * Self::source(index, len, padded)];
                let mut line: Vec<Complex64> =
                    (0..padded).map(|index| value(index).into()).collect();
                forward.process(&mut line);
                for (index, point) in line.iter_mut().enumerate() {
                    *point *= self.damping(index, padded) / padded as f64;
                }
                inverse.process(&mut line);
                (0..len).for_each(|index| fringed[first + stride * index] += line[index].re);
            }
        }
        fringed.iter().map(|share| -share.max(LEAST_TRANSMISSION).ln()).collect()
    }
}

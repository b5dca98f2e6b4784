//! The sizes and tables of backprojection in Fourier space.
//!
//! A linearly interpolated projection has the spectrum of its samples, repeated, times sinc².
//! Kept up to one cycle per pixel and laid along the projection's direction, these spectra sum to
//! the spectrum of the slice. They are spread onto a grid, which is then transformed.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use crate::Geometry;
use crate::fourier::fast_len;

/// How far the spreading kernel reaches, in cells, along each axis.
pub const KERNEL_RADIUS: f64 = 3.0;
/// The kernel's sharpness, for a grid 1.25 times the slice (Barnett, Magland and af Klinteberg, 2019).
pub const KERNEL_BETA: f64 = 0.97 * PI * 2.0 * KERNEL_RADIUS * 0.6;

/// The "exponential of semicircle" kernel, at a distance in cells.
pub fn kernel(distance: f64) -> f64 {
    let inside = 1.0 - (distance / KERNEL_RADIUS).powi(2);
    if inside > 0.0 { (KERNEL_BETA * (inside.sqrt() - 1.0)).exp() } else { 0.0 }
}

/// The sizes and tables that a geometry needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gridding {
    /// The length that filtered rows are padded to with zeros.
    pub period: usize,
    /// The side of the grid.
    pub side: usize,
    /// What the row's spectrum is multiplied by at each frequency from 0 up to, but without, `period`.
    pub gains: Vec<Complex64>,
}

impl Gridding {
    /// Chooses them from the geometry alone.
    pub fn new(geometry: &Geometry) -> Self {
        let reach = geometry.reach();
        // From farther off, no pixel sees the detector either.
        let last = (geometry.width() - 1) as f64;
        let center = geometry.center().clamp(-reach - 64.0, last + reach + 64.0);
        // No pixel may see the row's next repeat.
        let least = (center.max(last - center) + reach).ceil() as usize + 8;
        let period = 2 * fast_len(least.max(geometry.width()).div_ceil(2));
        let gain = |m: usize| {
            let nu = m as f64 / period as f64;
            let sinc = if m == 0 { 1.0 } else { (PI * nu).sin() / (PI * nu) };
            Complex64::cis(TAU * nu * center) * (sinc * sinc / period as f64)
        };
        let side = 2 * fast_len((geometry.size() * 5).div_ceil(8).max(16));
        Self { period, side, gains: (0..period).map(gain).collect() }
    }

    /// For each row or column of the whole slice, what undoes the kernel's taper.
    pub fn untaper(&self, geometry: &Geometry) -> Vec<f64> {
        const POINTS: usize = 96;
        let step = KERNEL_RADIUS / POINTS as f64;
        let points: Vec<_> =
            (0..POINTS).map(|k| (k as f64 + 0.5) * step).map(|d| (d, kernel(d))).collect();
        let taper = |x: f64| -> f64 {
            points
                .iter()
                .map(|(d, value)| 2.0 * step * value * (TAU * d * x / self.side as f64).cos())
                .sum()
        };
        (0..geometry.size()).map(|index| 1.0 / taper(geometry.offset(index))).collect()
    }

    /// The gains, then the [`Gridding::shift`] of each frequency from −3 sides to 3 sides.
    pub fn factors(&self, geometry: &Geometry) -> impl Iterator<Item = Complex64> {
        let reach = 3 * self.side as isize;
        let shifts = (-reach..=reach).map(|frequency| self.shift(geometry, frequency));
        self.gains.iter().copied().chain(shifts)
    }

    /// The phase at a frequency, in cells, that moves row or column 0 of the slice to index 0.
    pub fn shift(&self, geometry: &Geometry, frequency: isize) -> Complex64 {
        Complex64::cis(TAU * frequency as f64 * geometry.offset(0) / self.side as f64)
    }
}

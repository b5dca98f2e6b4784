//! The ramp filter's windows, padding and gains.

use std::f64::consts::PI;

use num_complex::Complex64;
use rustfft::FftPlanner;
use serde::{Deserialize, Serialize};

/// The filter applied to each detector row: the band-limited ramp times a window in ν, the
/// frequency in cycles per pixel. Later windows give smoother, less noisy slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Filter {
    /// No window: the Ram-Lak filter.
    #[default]
    Ramp,
    /// sin(πν) / (πν).
    SheppLogan,
    /// cos πν.
    Cosine,
    /// 0.54 + 0.46 cos 2πν.
    Hamming,
    /// 0.5 + 0.5 cos 2πν.
    Hann,
    /// The piecewise cubic that reaches zero at ν = 1/2.
    Parzen,
    /// No ramp either: plain backprojection.
    None,
}

/// What a row is extended with before it is filtered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Padding {
    /// Its first and last values, which avoids a bright rim on samples wider than the detector.
    #[default]
    Edge,
    /// Zeros.
    Zero,
}

impl Filter {
    /// Every filter.
    pub const ALL: &[Self] = &[
        Self::Ramp,
        Self::SheppLogan,
        Self::Cosine,
        Self::Hamming,
        Self::Hann,
        Self::Parzen,
        Self::None,
    ];
}

/// The gain at each frequency of the transform that rows of `columns` are padded for. The gains
/// include the inverse transform's division by its length, which is their number.
pub fn gains(filter: Filter, columns: usize) -> Vec<f64> {
    let len = 2 * columns.max(32).next_power_of_two();
    let mut kernel = vec![Complex64::ZERO; len];
    kernel[0].re = if filter == Filter::None { 1.0 } else { 0.25 };
    // The ramp starts from its taps, because samples of |ν| would lose the mean.
    for lag in (1..len / 2).step_by(2).filter(|_| filter != Filter::None) {
        let tap = -(PI * lag as f64).powi(-2);
        (kernel[lag].re, kernel[len - lag].re) = (tap, tap);
    }
    FftPlanner::new().plan_fft_forward(len).process(&mut kernel);
    let gain = |(index, ramp): (usize, &Complex64)| {
        let of_nyquist = 1.0 - (2.0 * index as f64 / len as f64 - 1.0).abs();
        ramp.re * taper(filter, of_nyquist) / len as f64
    };
    kernel.iter().enumerate().map(gain).collect()
}

/// The window at a share of the Nyquist frequency.
fn taper(filter: Filter, share: f64) -> f64 {
    let phase = share * PI / 2.0;
    match filter {
        Filter::SheppLogan if share > 0.0 => phase.sin() / phase,
        Filter::Ramp | Filter::SheppLogan | Filter::None => 1.0,
        Filter::Cosine => phase.cos(),
        Filter::Hamming => 0.08 + 0.92 * phase.cos().powi(2),
        Filter::Hann => phase.cos().powi(2),
        Filter::Parzen => 2.0 * (1.0 - share).powi(3) - 8.0 * (0.5 - share).max(0.0).powi(3),
    }
}

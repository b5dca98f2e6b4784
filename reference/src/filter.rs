//! The ramp filter, its windows and its padding.

use std::f64::consts::{PI, TAU};

pub use backray_math::{Filter, Padding};

use crate::{Complex64, fft};

fn window(filter: Filter, nu: f64) -> f64 {
    match filter {
        Filter::SheppLogan if nu > 0.0 => (PI * nu).sin() / (PI * nu),
        Filter::Cosine => (PI * nu).cos(),
        Filter::Hamming => 0.54 + 0.46 * (TAU * nu).cos(),
        Filter::Hann => 0.5 + 0.5 * (TAU * nu).cos(),
        Filter::Parzen if nu <= 0.25 => 1.0 - 24.0 * nu * nu * (1.0 - 2.0 * nu),
        Filter::Parzen => 2.0 * (1.0 - 2.0 * nu).powi(3),
        _ => 1.0,
    }
}

/// The length that a row of `width` columns is padded to.
pub fn padded_len(width: usize) -> usize {
    (2 * width).next_power_of_two().max(64)
}

/// The filter's gain at each of the frequencies of a transform of length `len`.
pub fn response(filter: Filter, len: usize) -> Vec<f64> {
    if filter == Filter::None {
        return vec![1.0; len];
    }
    // The ramp is defined in real space: sampling |ν| would lose the mean.
    let tap = |index: usize| match index.min(len - index) {
        0 => 0.25,
        m if m % 2 == 1 => -1.0 / (PI * m as f64).powi(2),
        _ => 0.0,
    };
    let taps: Vec<Complex64> = (0..len).map(|index| tap(index).into()).collect();
    let window = |k: usize| window(filter, k.min(len - k) as f64 / len as f64);
    fft::forward(&taps, len).iter().enumerate().map(|(k, gain)| gain.re * window(k)).collect()
}

/// Pads, filters and crops each row of `width` columns.
pub fn filter_rows(rows: &[f64], width: usize, filter: Filter, padding: Padding) -> Vec<f64> {
    let len = padded_len(width);
    // The transform is circular, so the far half of the padding lies before the first column.
    let padded = |row: &[f64], index: usize| match padding {
        _ if index < width => row[index],
        Padding::Zero => 0.0,
        _ if index < (width + len) / 2 => row[width - 1],
        _ => row[0],
    };
    let rows: Vec<Complex64> =
        rows.chunks(width).flat_map(|row| (0..len).map(|i| padded(row, i).into())).collect();
    let mut spectra = fft::forward(&rows, len);
    for (value, gain) in spectra.iter_mut().zip(response(filter, len).iter().cycle()) {
        *value *= gain;
    }
    fft::inverse(&spectra, len).chunks(len).flat_map(|row| &row[..width]).map(|v| v.re).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn impulse_response(filter: Filter) -> Vec<f64> {
        let mut row = vec![0.0; 41];
        row[20] = 1.0;
        filter_rows(&row, 41, filter, Padding::Zero)
    }

    #[test]
    fn an_impulse_gives_the_band_limited_ramp() {
        let taps = impulse_response(Filter::Ramp);
        let expected = [0.25, -1.0 / (PI * PI), 0.0, -1.0 / (9.0 * PI * PI)];
        assert_abs_diff_eq!(taps[20..24], expected[..], epsilon = 1e-14);
    }

    #[test]
    fn shepp_logan_has_its_published_taps() {
        for (m, tap) in impulse_response(Filter::SheppLogan)[20..26].iter().enumerate() {
            let published = 2.0 / (PI * PI * (1.0 - 4.0 * (m * m) as f64));
            assert_abs_diff_eq!(*tap, published, epsilon = 1e-4);
        }
    }

    #[test]
    fn raised_cosines_are_three_point_smoothings() {
        let ramp = impulse_response(Filter::Ramp);
        for (filter, middle) in [(Filter::Hann, 0.5), (Filter::Hamming, 0.54)] {
            for (near, tap) in ramp.windows(3).zip(&impulse_response(filter)[1..]) {
                let smoothed = middle * near[1] + (1.0 - middle) / 2.0 * (near[0] + near[2]);
                assert_abs_diff_eq!(*tap, smoothed, epsilon = 1e-14);
            }
        }
    }

    #[test]
    fn parzen_and_cosine_fall_to_zero() {
        let at = |filter: Filter| [0.0, 0.125, 0.25, 0.5].map(|nu| window(filter, nu));
        assert_abs_diff_eq!(at(Filter::Parzen)[..], [1.0, 0.71875, 0.25, 0.0][..]);
        assert_abs_diff_eq!(at(Filter::Cosine)[2..], [0.5f64.sqrt(), 0.0][..]);
    }
}

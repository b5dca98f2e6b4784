//! The twin of backprojection in Fourier space. It sums band-limited projections, with no grid.

use std::f64::consts::PI;
use std::sync::LazyLock;

pub use backray_math::gridding::{Gridding, KERNEL_BETA, KERNEL_RADIUS, kernel};
use rayon::prelude::*;

use crate::backproject::sum_over_angles;
use crate::{Complex64, Geometry, fft};

/// What gridding approximates: backprojection of linearly interpolated rows, limited to one cycle
/// per pixel.
pub fn backproject(sinogram: &[f64], geometry: &Geometry) -> Vec<f64> {
    const FINE: usize = 128;
    // Beyond this many columns from the detector, an interpolated row has died away.
    const TAIL: usize = 32;
    let period = (geometry.width() + 2 * TAIL).next_power_of_two();
    let triangle = |m: usize| {
        let phase = PI * m as f64 / period as f64;
        if m == 0 { 1.0 } else { (phase.sin() / phase).powi(2) }
    };
    let len = FINE * period;
    let refine = |row: &[f64]| {
        let mut row: Vec<Complex64> = row.iter().map(Complex64::from).collect();
        row.resize(period, Complex64::ZERO);
        // Negative frequencies are the conjugates, so twice the real part stands for both.
        let both = |m: usize| FINE as f64 * if m == 0 { 1.0 } else { 2.0 };
        let spectrum = fft::forward(&row, period);
        let mut spectrum: Vec<_> =
            (0..period).map(|m| spectrum[m] * triangle(m) * both(m)).collect();
        spectrum.resize(len, Complex64::ZERO);
        fft::inverse(&spectrum, len).into_iter().map(|value| value.re)
    };
    let fine: Vec<f64> = sinogram.chunks(geometry.width()).flat_map(refine).collect();
    sum_over_angles(&fine, len, geometry, |row, position| {
        if !(-(TAIL as f64)..(geometry.width() + TAIL) as f64).contains(&position) {
            return 0.0;
        }
        let at = (position * FINE as f64).rem_euclid(len as f64);
        let (left, right) = (row[at as usize % len], row[(at as usize + 1) % len]);
        left + at.fract() * (right - left)
    })
}

/// Calls `visit` with each column near a pixel's shadow, and its weight in the Fourier pair: a
/// triangle that is limited to one cycle per pixel.
fn blur(geometry: &Geometry, angle: usize, [i, j]: [usize; 2], mut visit: impl FnMut(usize, f64)) {
    const FINE: usize = 256;
    const TAIL: usize = 24;
    static TABLE: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let phases = || (0..512).map(|k| PI * (f64::from(k) + 0.5) / 512.0);
        let wave = |at: usize, phase: f64| {
            (phase.sin() / phase).powi(2) * (2.0 * phase * at as f64 / FINE as f64).cos()
        };
        (0..FINE * (TAIL + 2))
            .map(|at| phases().map(|phase| wave(at, phase)).sum::<f64>() / 256.0)
            .collect()
    });
    let (sin, cos) = geometry.angles().radians()[angle].sin_cos();
    let place = geometry.center() + geometry.offset(j) * cos - geometry.offset(i) * sin;
    for column in
        (place - TAIL as f64) as usize..((place + TAIL as f64) as usize).min(geometry.width())
    {
        let at = (column as f64 - place).abs() * FINE as f64;
        let [near, far] = [0, 1].map(|next| TABLE[at as usize + next]);
        visit(column, near + at.fract() * (far - near));
    }
}

/// The Fourier pair's projection of one slice, at one angle.
pub fn project(slice: &[f32], geometry: &Geometry, angle: usize) -> Vec<f64> {
    let mut row = vec![0.0; geometry.width()];
    for (i, line) in slice.chunks(geometry.size()).enumerate() {
        for j in geometry.kept_columns(i) {
            blur(geometry, angle, [i, j], |column, weight| {
                row[column] += weight * f64::from(line[j])
            });
        }
    }
    row
}

/// Its transpose, at some rows and columns inside the mask.
pub fn transposed(sinogram: &[f32], geometry: &Geometry, pixels: &[[usize; 2]]) -> Vec<f64> {
    let sum = |&pixel: &[usize; 2]| {
        let mut sum = 0.0;
        for (angle, row) in sinogram.chunks(geometry.width()).enumerate() {
            blur(geometry, angle, pixel, |column, weight| sum += weight * f64::from(row[column]));
        }
        sum
    };
    pixels.par_iter().map(sum).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::relative_l2;
    use crate::filter::filter_rows;
    use crate::phantom::Phantom;
    use crate::{Angles, Filter, Interpolation, Padding};

    #[test]
    fn it_is_close_to_linear_backprojection() {
        let geometry =
            Geometry::new(48, Angles::half_turn(60).unwrap()).unwrap().with_center(24.2).unwrap();
        let sinogram = Phantom::specimen(48, 1).sinogram(&geometry, 0.0);
        let filtered = filter_rows(&sinogram, 48, Filter::Ramp, Padding::Edge);
        let linear = crate::backproject::backproject(&filtered, &geometry, Interpolation::Linear);
        assert!(relative_l2(&backproject(&filtered, &geometry), &linear) < 0.02);
    }
}

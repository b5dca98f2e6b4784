//! The twin of backprojection in Fourier space. It sums band-limited projections, with no grid.

use std::f64::consts::PI;

pub use backray_math::gridding::{Gridding, KERNEL_BETA, KERNEL_RADIUS, kernel};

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

/// The transpose of [`backproject`] with weights of 1, for one angle of one slice: each pixel is
/// a point on the detector, blurred by a triangle that is limited to one cycle per pixel.
pub fn project(slice: &[f32], geometry: &Geometry, angle: usize) -> Vec<f64> {
    const FINE: usize = 128;
    const TAIL: f64 = 32.0;
    let period = (geometry.width() + 2 * TAIL as usize).next_power_of_two();
    let (len, (sin, cos)) = (FINE * period, geometry.angles().radians()[angle].sin_cos());
    let mut fine = vec![Complex64::ZERO; len];
    for (i, line) in slice.chunks(geometry.size()).enumerate() {
        for j in geometry.kept_columns(i) {
            let position = geometry.center() + geometry.offset(j) * cos - geometry.offset(i) * sin;
            if (-TAIL..geometry.width() as f64 + TAIL).contains(&position) {
                let at = (position * FINE as f64).rem_euclid(len as f64);
                fine[at as usize % len] += (1.0 - at.fract()) * f64::from(line[j]);
                fine[(at as usize + 1) % len] += at.fract() * f64::from(line[j]);
            }
        }
    }
    // Negative frequencies are the conjugates, so twice the real part stands for both.
    let gain = |m: usize| {
        let phase = PI * m as f64 / period as f64;
        if m == 0 { 1.0 } else { 2.0 * (phase.sin() / phase).powi(2) }
    };
    let spectrum = fft::forward(&fine, len);
    let spectrum = Vec::from_iter((0..period).map(|m| spectrum[m] * gain(m)));
    fft::inverse(&spectrum, period)[..geometry.width()].iter().map(|value| value.re).collect()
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

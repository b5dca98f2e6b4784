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

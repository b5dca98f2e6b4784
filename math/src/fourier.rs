//! What fast Fourier transforms are planned from.

use std::f64::consts::TAU;

use num_complex::Complex64;

/// The twiddle factor `e^(−2πi·k/n)`.
pub fn root(k: usize, n: usize) -> Complex64 {
    let (sin, cos) = (TAU * (k % n) as f64 / n as f64).sin_cos();
    Complex64::new(cos, -sin)
}

/// The first length from `least` on that is 1, 3, 5 or 9 times a power of two.
pub fn fast_len(least: usize) -> usize {
    let padded = |odd: usize| odd * least.div_ceil(odd).next_power_of_two();
    padded(1).min(padded(3)).min(padded(5)).min(padded(9))
}

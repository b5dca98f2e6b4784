//! The sinogram metric of Vo, Drakopoulos, Atwood and Reinhard (2014), computed the slow way.

use std::f64::consts::TAU;

use crate::{Complex64, fft};

/// How badly a sinogram of even steps over 180° joins its own mirror image about `center`, a
/// multiple of half a column. A consistent 360° sinogram has no energy in a double wedge of its
/// spectrum, and this is the mean magnitude there.
pub fn mismatch(sinogram: &[f64], columns: usize, center: f64) -> f64 {
    let mirror = |row: &[f64], column: usize| {
        row[((2.0 * center - column as f64) as usize).min(columns - 1)]
    };
    let mirrored =
        sinogram.chunks(columns).flat_map(|row| (0..columns).map(|column| mirror(row, column)));
    let joined: Vec<_> = sinogram.iter().copied().chain(mirrored).map(Complex64::from).collect();
    let rows = joined.len() / columns;
    let in_wedge = |at: usize| {
        let (turns, cycles) = (at / columns, at % columns);
        turns.min(rows - turns) as f64 > TAU * 0.5 * cycles.min(columns - cycles) as f64 + 2.0
    };
    let spectrum = fft::both_axes(&joined, rows, columns, fft::forward);
    let wedge: Vec<_> =
        (0..spectrum.len()).filter(|&at| in_wedge(at)).map(|at| spectrum[at].norm()).collect();
    wedge.iter().sum::<f64>() / wedge.len() as f64
}

//! Single-distance phase retrieval (Paganin, Mayo, Gureyev, Miller and Wilkins, 2002).

pub use backray_math::paganin::{LEAST_TRANSMISSION, Paganin};

use crate::{Complex64, fft};

/// Retrieves one frame, from attenuation to attenuation. It is padded with its edges.
#[doc(hidden)]
pub fn retrieve(paganin: &Paganin, frame: &[f64], columns: usize) -> Vec<f64> {
    let rows = frame.len() / columns;
    let [height, width] = [rows, columns].map(|len| paganin.padded_len(len));
    // The frame sits in the middle of its padding.
    let [top, left] = [height - rows, width - columns].map(|spare| spare.div_ceil(2));
    let transmission = |at: usize| {
        let row = (at / width).saturating_sub(top).min(rows - 1);
        let column = (at % width).saturating_sub(left).min(columns - 1);
        Complex64::from((-frame[row * columns + column]).exp())
    };
    let padded: Vec<_> = (0..height * width).map(transmission).collect();
    let mut spectrum = fft::both_axes(&padded, height, width, fft::forward);
    let frequency = |index: usize, len: usize| index.min(len - index) as f64 / len as f64;
    for (at, value) in spectrum.iter_mut().enumerate() {
        let radius = frequency(at / width, height).hypot(frequency(at % width, width));
        *value /= 1.0 + paganin.area() * radius * radius;
    }
    let filtered = fft::both_axes(&spectrum, height, width, fft::inverse);
    let kept = filtered.chunks(width).skip(top).take(rows).flat_map(|row| &row[left..][..columns]);
    kept.map(|value| -value.re.ln()).collect()
}

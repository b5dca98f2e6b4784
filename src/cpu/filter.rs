use std::sync::Arc;

use backray_math::filter::gains;
use backray_math::{Filter, Padding};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

pub(crate) struct RowFilter {
    columns: usize,
    padding: Padding,
    gains: Vec<f32>,
    fft: Arc<dyn Fft<f32>>,
}

impl RowFilter {
    pub(crate) fn new(columns: usize, filter: Filter, padding: Padding) -> Self {
        Self::with_gains(columns, &gains(filter, columns), padding)
    }

    pub(crate) fn with_gains(columns: usize, gains: &[f64], padding: Padding) -> Self {
        let gains: Vec<_> = gains.iter().map(|&gain| gain as f32).collect();
        Self { columns, padding, fft: FftPlanner::new().plan_fft_forward(gains.len()), gains }
    }

    /// Filters (angles, slices, columns) in place. Two angles of a slice share a complex transform.
    pub(crate) fn apply(&self, projections: &mut [f32], slices: usize) {
        let (columns, len) = (self.columns, self.gains.len());
        let buffers =
            || [len, self.fft.get_inplace_scratch_len()].map(|len| vec![Complex32::ZERO; len]);
        projections.par_chunks_mut(2 * slices * columns).for_each_init(
            buffers,
            |[line, scratch], pair| {
                let (even, odd) = pair.split_at_mut(slices * columns);
                let mut odd = odd.chunks_mut(columns);
                for real in even.chunks_mut(columns) {
                    let imaginary = odd.next().unwrap_or_default();
                    for (index, point) in line[..columns].iter_mut().enumerate() {
                        *point = Complex32::new(
                            real[index],
                            imaginary.get(index).copied().unwrap_or(0.0),
                        );
                    }
                    self.pad(line);
                    self.fft.process_with_scratch(line, scratch);
                    for (point, gain) in line.iter_mut().zip(&self.gains) {
                        *point = point.conj() * gain;
                    }
                    self.fft.process_with_scratch(line, scratch);
                    real.iter_mut().zip(&*line).for_each(|(value, point)| *value = point.re);
                    imaginary.iter_mut().zip(&*line).for_each(|(value, point)| *value = -point.im);
                }
            },
        );
    }

    fn pad(&self, line: &mut [Complex32]) {
        let (first, last) = match self.padding {
            Padding::Zero => (Complex32::ZERO, Complex32::ZERO),
            _ => (line[0], line[self.columns - 1]),
        };
        let middle = (self.columns + line.len()) / 2;
        line[self.columns..middle].fill(last);
        line[middle..].fill(first);
    }
}

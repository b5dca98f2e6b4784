//! Lines that are transformed one by one, and read and written across.

use std::sync::Arc;

use num_complex::Complex32;
use rustfft::Fft;

use crate::cpu::LANES;

/// One complex value of each slice: the real parts, then the imaginary ones.
pub(super) type Lanes = [[f32; LANES]; 2];
pub(super) const ZERO: Lanes = [[0.0; LANES]; 2];

/// One for each lane.
pub(super) struct Lines {
    fft: Arc<dyn Fft<f32>>,
    len: usize,
    /// An odd number of cache lines, or the same place of every line could share a set of the cache.
    stride: usize,
    points: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Lines {
    pub(super) fn new(fft: &Arc<dyn Fft<f32>>) -> Self {
        let stride = 8 * (fft.len().div_ceil(8) | 1);
        let [points, scratch] =
            [LANES * stride, fft.get_inplace_scratch_len()].map(|len| vec![Complex32::ZERO; len]);
        Self { fft: fft.clone(), len: fft.len(), stride, points, scratch }
    }

    pub(super) fn line(&mut self, lane: usize) -> &mut [Complex32] {
        &mut self.points[lane * self.stride..][..self.len]
    }

    /// Transforms the first `count`.
    pub(super) fn transform(&mut self, count: usize) {
        for line in self.points.chunks_mut(self.stride).take(count) {
            self.fft.process_with_scratch(&mut line[..self.len], &mut self.scratch);
        }
    }

    #[inline(always)]
    pub(super) fn at(&self, index: usize) -> Lanes {
        let [mut re, mut im] = ZERO;
        for lane in 0..LANES {
            Complex32 { re: re[lane], im: im[lane] } = self.points[lane * self.stride + index];
        }
        [re, im]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, [re, im]: Lanes) {
        for lane in 0..LANES {
            self.points[lane * self.stride + index] = Complex32::new(re[lane], im[lane]);
        }
    }
}

//! How a difference between images is measured.
//!
//! Only its slopes along the rows count, so that a wrong level of air does not, nor the part of a
//! sample that is out of view. They are smoothed so that the whole is a ramp filter. A step
//! downhill is then a filtered backprojection, and few are needed.

use rayon::prelude::*;

use crate::level::Image;

/// The weight of what all views share. Rings, slits and a missing flat stand still too.
pub(crate) const STILL: f32 = 0.1;
/// The sum of exponentials of these lengths, in columns, has a spectrum near 2.27 / ω.
const LENGTHS: [f32; 3] = [1.0, 4.0, 16.0];

/// Runs a closure that is compiled for this CPU's widest vectors. Only the bound makes it inline.
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Turns an image's columns, each of `rows · L` values, into the steps to the next. The last is 0.
#[inline(always)]
pub(crate) fn differentiate<const L: usize>(image: &mut [f32], seen: &[f32], rows: usize) {
    let pixels = image.as_chunks_mut::<L>().0;
    let steps = pixels.len() - rows;
    for at in 0..steps {
        let (weight, here, next) = (seen[at].min(seen[at + rows]), pixels[at], pixels[at + rows]);
        pixels[at] = std::array::from_fn(|lane| weight * (next[lane] - here[lane]));
    }
    pixels[steps..].fill([0.0; L]);
}

/// The transpose of that.
#[inline(always)]
pub(crate) fn undifferentiate<const L: usize>(image: &mut [f32], seen: &[f32], rows: usize) {
    let pixels = image.as_chunks_mut::<L>().0;
    let steps = pixels.len() - rows;
    pixels[steps..].fill([0.0; L]);
    for at in (0..steps).rev() {
        let (weight, step, next) = (seen[at].min(seen[at + rows]), pixels[at], pixels[at + rows]);
        pixels[at + rows] = std::array::from_fn(|lane| next[lane] + weight * step[lane]);
        pixels[at] = step.map(|step| -weight * step);
    }
}

/// Smooths across columns of `len` values. It is its own transpose.
#[inline(always)]
pub(crate) fn smoothed(slopes: &[f32], len: usize) -> Vec<f32> {
    let (mut result, mut sums) = (vec![0.0; slopes.len()], vec![0.0; len]);
    for decay in LENGTHS.map(|length| (-1.0 / length).exp()) {
        sums.fill(0.0);
        for (out, line) in result.chunks_mut(len).zip(slopes.chunks(len)) {
            for ((out, sum), value) in out.iter_mut().zip(&mut sums).zip(line) {
                *sum = decay * *sum + value;
                *out += *sum;
            }
        }
        sums.fill(0.0);
        for (out, line) in result.chunks_mut(len).zip(slopes.chunks(len)).rev() {
            for ((out, sum), value) in out.iter_mut().zip(&mut sums).zip(line) {
                *out += *sum;
                *sum = decay * (*sum + value);
            }
        }
    }
    result
}

/// The product of one image with each lane of another.
#[inline(always)]
pub(crate) fn dots<const L: usize>(one: &[f32], lanes: &[f32]) -> [f32; L] {
    let mut sums = [0.0; L];
    for (value, pixel) in one.iter().zip(lanes.as_chunks::<L>().0) {
        for lane in 0..L {
            sums[lane] += value * pixel[lane];
        }
    }
    sums
}

/// Takes a multiple of one image from each lane of another.
#[inline(always)]
pub(crate) fn subtract<const L: usize>(lanes: &mut [f32], shares: [f32; L], one: &[f32]) {
    for (pixel, value) in lanes.as_chunks_mut::<L>().0.iter_mut().zip(one) {
        for lane in 0..L {
            pixel[lane] -= shares[lane] * value;
        }
    }
}

/// How much there is to explain in some images.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) all: f64,
    /// Without what all of them share.
    pub(crate) moving: f64,
}

impl Detail {
    pub(crate) fn of(images: Vec<Image>, rows: usize) -> Self {
        let size = |slopes: &[f32]| f64::from(dots::<1>(slopes, &smoothed(slopes, rows))[0]);
        let slopes = |Image { mut values, seen }| {
            differentiate::<1>(&mut values, &seen, rows);
            values
        };
        let slopes = Vec::from_iter(images.into_iter().map(slopes));
        let count = slopes.len() as f32;
        let mean = |at: usize| slopes.iter().map(|image| image[at] / count).sum::<f32>();
        let mean = Vec::from_iter((0..slopes[0].len()).map(mean));
        let moving = |image: &Vec<f32>| {
            size(&Vec::from_iter(image.iter().zip(&mean).map(|(value, mean)| value - mean)))
        };
        let moving: f64 = slopes.par_iter().map(moving).collect::<Vec<_>>().iter().sum();
        Self { all: moving + f64::from(STILL * count) * size(&mean), moving }
    }
}

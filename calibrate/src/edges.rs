//! Whether a sample goes beyond the detector's sides.

use crate::model::{Model, Unknown};
use crate::stack::Stack;

/// The sample is at an edge that has this share of the fullest column's attenuation, which a
/// vignette does not reach, or this share of the usual column's change from frame to frame.
const FULL: f64 = 0.3;
const CHANGING: f64 = 0.15;

/// For the left edge and for the right.
pub(crate) fn leaves_view(stack: &Stack) -> [bool; 2] {
    edges(stack).map(|[level, change]| level > FULL || change > CHANGING)
}

/// Whether both edges are air. Beside a sample that hardly changes, their noise may still be plain.
pub(crate) fn is_surrounded(stack: &Stack) -> bool {
    edges(stack).iter().all(|&[level, _]| level <= FULL)
}

/// Each edge's share of the fullest column's attenuation, and of the usual column's change.
fn edges(stack: &Stack) -> [[f64; 2]; 2] {
    let pitch = stack.shape[1] as f64 * stack.bin[1] / 32.0;
    let small = stack.blurred(usize::MAX, [pitch, pitch / 2.0]);
    let ([rows, columns], count) = (small.shape, small.images.len() as f64);
    let of_pixel = |at: usize| {
        let level = small.images.iter().map(|image| f64::from(image[at])).sum::<f64>() / count;
        let slopes = small.images.iter().map(|image| f64::from(image[at + 1] - image[at - 1]));
        let mean = slopes.clone().sum::<f64>() / count;
        [level.max(0.0), slopes.map(|slope| (slope - mean).powi(2)).sum()]
    };
    let of_column = |column: usize| {
        let pixels = (0..rows).map(|row| of_pixel(row * columns + column));
        pixels.fold([0.0; 2], |sums, pixel| [sums[0] + pixel[0], sums[1] + pixel[1]])
    };
    let all = Vec::from_iter((1..columns - 1).map(of_column));
    let fullest = all.iter().map(|[level, _]| *level).fold(0.0, f64::max);
    let usual = all.iter().map(|[_, change]| change).sum::<f64>() / all.len() as f64;
    [all[0], all[all.len() - 1]].map(|[level, change]| [level / fullest, change / usual])
}

impl Model {
    /// Notes whether the sample in some frames is wider than what the scan sees. In a full turn,
    /// only the edge that is farther from the axis counts.
    pub(crate) fn measure(&mut self, stack: &Stack) {
        let (edges, middle) = (leaves_view(stack), (self.shape[1] - 1) as f64 / 2.0);
        let off = self.values[Unknown::Center] - middle;
        let is_offset = self.span() > 6.0 && off.abs() > 0.1 * middle;
        self.is_wide =
            if is_offset { edges[usize::from(off < 0.0)] } else { edges.contains(&true) };
    }
}

//! Scans over 360° with the axis near one edge, which see a slice up to twice the detector's width.

use std::f64::consts::FRAC_PI_2;

/// How the rows of a half acquisition are extended to be symmetric about the axis, and weighed so
/// that opposite projections blend smoothly where they overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlap {
    /// The extended row's columns.
    pub width: usize,
    /// Where the detector's first column lies in it.
    pub first: usize,
    /// Each detector column's weight. Two columns equally far from the axis sum to 2.
    pub weights: Vec<f32>,
}

impl Overlap {
    /// `None` unless the axis is at least two columns inside the detector.
    pub fn new(columns: usize, center: f64) -> Option<Self> {
        let [left, right] = [center, (columns - 1) as f64 - center];
        // The distance to the nearer edge, negative if that is the right one.
        let near = if left < right { left } else { -right };
        (left >= 2.0 && right >= 2.0).then(|| {
            let width = columns.max((2.0 * left.max(right)).round() as usize + 1);
            let across = (0..columns).map(|column| (column as f64 - center) / near);
            let weights = across.map(|x| (1.0 + (FRAC_PI_2 * x.clamp(-1.0, 1.0)).sin()) as f32);
            let first = if near > 0.0 { width - columns } else { 0 };
            Self { width, first, weights: weights.collect() }
        })
    }
}

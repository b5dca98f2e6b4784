//! Scans over 360° with the axis near one edge, which see a slice up to twice the detector's width.

use std::f64::consts::FRAC_PI_4;

/// Extends each row to be symmetric about the axis, and weighs it so that opposite projections
/// blend smoothly where they overlap.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Widening {
    /// The widened row's columns.
    pub width: usize,
    /// Where the detector's first column lies in it.
    pub first: usize,
    /// Each detector column's weight. Two columns equally far from the axis sum to 2.
    pub weights: Vec<f64>,
}

impl Widening {
    /// `None` unless the axis is at least two columns inside the detector.
    pub fn new(columns: usize, center: f64) -> Option<Self> {
        let beyond = (columns - 1) as f64 - center;
        let overlap = center.min(beyond);
        if overlap.is_nan() || overlap < 2.0 {
            return None;
        }
        let width = ((2.0 * center.max(beyond)).round() as usize + 1).max(columns);
        let (first, outward) = if center < beyond { (width - columns, 1.0) } else { (0, -1.0) };
        let weight = |column: usize| {
            let along = (outward * (column as f64 - center) / overlap).clamp(-1.0, 1.0);
            2.0 * (FRAC_PI_4 * (1.0 + along)).sin().powi(2)
        };
        Some(Self { width, first, weights: (0..columns).map(weight).collect() })
    }

    /// Widens each row.
    pub fn apply(&self, rows: &[f64]) -> Vec<f64> {
        let widen = |row: &[f64]| {
            let mut wide = vec![0.0; self.first];
            wide.extend(row.iter().zip(&self.weights).map(|(value, weight)| value * weight));
            wide.resize(self.width, 0.0);
            wide
        };
        rows.chunks(self.weights.len()).flat_map(widen).collect()
    }
}

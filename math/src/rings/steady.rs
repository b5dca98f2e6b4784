//! What all the segments of a sinogram share.

use crate::statistics::{column_medians, smoothed};

/// The reach of the smoothing under which a soft stripe stands out from noise.
pub(super) const REACH: usize = 3;
/// A third difference multiplies the variance of white noise by this.
pub(super) const GAIN: f64 = 20.0;
/// Segments that stray by less than this many times the usual count alike.
const ALIKE: f64 = 3.0;

/// The third difference across columns that does not change with angle. It has three values fewer
/// than there are columns. A sample's smooth body barely shows in it.
pub(super) struct Steady {
    pub(super) third: Vec<f64>,
    /// The variance that moving features leave in it, once it is smoothed.
    pub(super) doubt: Vec<f64>,
    /// The variance that they and the noise leave in a column's level.
    pub(super) noise: Vec<f64>,
}

pub(super) fn third(line: &[f64]) -> Vec<f64> {
    line.windows(4).map(|v| v[3] - v[0] + 3.0 * (v[1] - v[2])).collect()
}

impl Steady {
    /// A weighted mean of the segments. Where an edge of the sample passes, a segment strays from
    /// the others, and counts for nearly nothing.
    pub(super) fn new(means: &[f64], columns: usize) -> Self {
        let len = columns - 3;
        let mut thirds = Vec::from_iter(means.chunks(columns).map(third));
        let smooth = Vec::from_iter(thirds.iter().map(|line| smoothed(line, REACH)));
        let shared = column_medians(smooth.concat(), len);
        let stray = |line: &Vec<f64>| {
            smoothed(&joined(line, &shared, |own, shared| (own - shared).powi(2)), REACH)
        };
        let strays = Vec::from_iter(smooth.iter().map(stray));
        let usual = column_medians(strays.concat(), len);
        let weigh = |line: &Vec<f64>| {
            joined(line, &usual, |own, usual| (own + ALIKE * usual + 1e-20).powi(-2))
        };
        let mut weights = Vec::from_iter(strays.iter().map(weigh));
        let totals = sum(&weights, &weights, |weight, _| weight);
        weights
            .iter_mut()
            .for_each(|line| *line = joined(line, &totals, |weight, total| weight / total));

        let third = sum(&weights, &thirds, |weight, own| weight * own);
        thirds.iter_mut().for_each(|line| *line = joined(line, &third, |own, shared| own - shared));
        let noise = sum(&weights, &thirds, |weight, stray| (weight * stray).powi(2) / GAIN);
        let doubt = sum(&weights, &strays, |weight, stray| weight * weight * stray);
        Self { third, doubt, noise: smoothed(&noise, REACH) }
    }
}

pub(super) fn joined(first: &[f64], second: &[f64], join: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    first.iter().zip(second).map(|(&a, &b)| join(a, b)).collect()
}

/// For each column, the sum of `term` over the segments.
fn sum(first: &[Vec<f64>], second: &[Vec<f64>], term: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; first[0].len()];
    for (first, second) in first.iter().zip(second) {
        sums.iter_mut().zip(first).zip(second).for_each(|((sum, a), b)| *sum += term(*a, *b));
    }
    sums
}

//! What all the segments of a sinogram share.

use crate::statistics::{column_medians, smoothed};

/// The reach of the smoothing under which a soft stripe stands out from noise.
pub(super) const REACH: usize = 3;
/// A third difference multiplies the variance of white noise by this.
pub(super) const GAIN: f64 = 20.0;

/// The third difference across columns that does not change with angle. It has three values fewer
/// than there are columns. A sample's smooth body barely shows in it.
pub(super) struct Steady {
    pub(super) third: Vec<f64>,
    /// The variance that moving features leave in it, once it is smoothed.
    pub(super) doubt: Vec<f64>,
    /// The variance of the noise in a column's level.
    pub(super) noise: Vec<f64>,
    /// The share of the segments that show it. A grain near the axis lingers in only some.
    pub(super) support: Vec<f64>,
}

impl Steady {
    /// A weighted mean of the segments. Where an edge of the sample passes, a segment strays from
    /// the others, and counts for nearly nothing.
    pub(super) fn new(means: &[f64], columns: usize) -> Self {
        let len = columns - 3;
        let third = |line: &[f64]| {
            Vec::from_iter(line.windows(4).map(|v| v[3] - v[0] + 3.0 * (v[1] - v[2])))
        };
        let thirds = Vec::from_iter(means.chunks(columns).map(third));
        let smooth = Vec::from_iter(thirds.iter().map(|line| smoothed(line, REACH)));
        let mut shared = column_medians(smooth.concat(), len);
        let (mut weights, mut totals, mut doubt) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..2 {
            let closeness = |line: &Vec<f64>| {
                let squares = line.iter().zip(&shared).map(|(own, shared)| (own - shared).powi(2));
                let mut strays = smoothed(&Vec::from_iter(squares), 3);
                strays.iter_mut().for_each(|stray| *stray = 1.0 / (*stray + 1e-16));
                strays
            };
            weights = Vec::from_iter(smooth.iter().map(closeness));
            // Segments that differ only by noise count alike.
            let most = 1.0 / (1.5 * weights.len() as f64);
            let most = sum(&weights, &weights, |weight, _| most * weight);
            for line in &mut weights {
                line.iter_mut().zip(&most).for_each(|(own, most)| *own = own.min(*most));
            }
            totals = sum(&weights, &weights, |weight, _| weight * weight);
            shared = over(sum(&weights, &smooth, |weight, own| weight * weight * own), &totals);
            doubt =
                over(over(sum(&weights, &weights, |weight, _| weight.powi(3)), &totals), &totals);
        }
        let third = over(sum(&weights, &thirds, |weight, own| weight * weight * own), &totals);
        let mut strays = thirds;
        for line in &mut strays {
            line.iter_mut().zip(&third).for_each(|(own, shared)| *own -= shared);
        }
        let noise =
            sum(&weights, &strays, |weight, stray| (weight * weight * stray).powi(2) / GAIN);
        let noise = smoothed(&over(over(noise, &totals), &totals), 3);
        Self { third, doubt, noise, support: support(&smooth, &shared) }
    }
}

/// Around each column, the share of the `lines` that hold most of `shared`. It looks far,
/// since the crest of a broad stripe has no third difference to hold.
fn support(lines: &[Vec<f64>], shared: &[f64]) -> Vec<f64> {
    let held = |line: &[f64]| {
        smoothed(&Vec::from_iter(line.iter().zip(shared).map(|(own, shared)| own * shared)), 8)
    };
    let (whole, mut support) = (held(shared), vec![0.0; shared.len()]);
    for line in lines {
        for ((sum, own), whole) in support.iter_mut().zip(held(line)).zip(&whole) {
            *sum += (own / (0.8 * whole + 1e-30)).clamp(0.0, 1.0) / lines.len() as f64;
        }
    }
    support
}

/// For each column, the sum of `term` over the segments.
fn sum(first: &[Vec<f64>], second: &[Vec<f64>], term: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; first[0].len()];
    for (first, second) in first.iter().zip(second) {
        sums.iter_mut().zip(first).zip(second).for_each(|((sum, a), b)| *sum += term(*a, *b));
    }
    sums
}

fn over(mut values: Vec<f64>, divisors: &[f64]) -> Vec<f64> {
    values.iter_mut().zip(divisors).for_each(|(value, divisor)| *value /= divisor);
    values
}

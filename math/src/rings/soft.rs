//! Soft stripes, and faint ones in every column.
//!
//! The offsets are the most likely ones to have the steady third difference, given how far it can be
//! trusted and how large each offset is expected to be. That expectation is taken from the last fit,
//! again and again, so that a stripe is removed whole and the columns between stripes are left alone.

use super::steady::{GAIN, REACH, Steady};
use super::walls::{self, Wall};
use crate::statistics::{largest, running, running_median, smoothed};

/// On a narrower detector the sample's own edges would set what counts as usual.
pub(super) const LEAST_COLUMNS: usize = 96;
/// A sample of fewer columns is all edges, and looks like a soft stripe itself.
const LEAST_SAMPLE: f64 = 48.0;
const FITS: usize = 8;
/// An offset beyond this must show in nearly every segment.
const LARGE: f64 = 0.035;
/// No soft stripe is looked for within this many columns of a wall.
const BERTH: f64 = 5.0;
/// Smoothing leaves about this share of the variance of faint stripes in a third difference.
const SMOOTHED_GAIN: f64 = 0.015;

/// Each column's offset, from segments' means whose range is about 1. The weights here were chosen
/// on phantoms, for the least error in the slice.
pub(super) fn offsets(means: &[f64], columns: usize, strength: f64, size: usize) -> Vec<f64> {
    let Steady { third, doubt, noise, support } = Steady::new(means, columns);
    let each = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..third.len()).map(value));
    let (clear, tails) = around(&walls::find(means, columns), third.len());
    let (smooth, caution) = (smoothed(&third, REACH), 1.0 / strength.sqrt());
    let [sharp, soft] = [&third, &smooth].map(|values| each(&|j| values[j].powi(2)));

    // The variance of the stripes that are in every column.
    let usual = running_median(&smoothed(&sharp, 2), 32);
    let faint = each(&|j| 0.6 * (usual[j] / GAIN - 2.3 * caution * noise[j]).max(0.0));

    // From 0 to 1, how surely there is a stripe beyond those: a soft one, or a sharp one.
    let clear_soft = each(&|j| clear[j] * soft[j]);
    let chance =
        |j: usize| 2.7 * caution * doubt[j] + 0.14 * clear[j] * tails[j] + SMOOTHED_GAIN * faint[j];
    let (chance, seen) = (smoothed(&each(&chance), 6), smoothed(&clear_soft, 6));
    let seen_sharp = smoothed(&each(&|j| clear[j] * sharp[j] / GAIN), 1);
    let room = ((covered(means, columns) - LEAST_SAMPLE) / 16.0).clamp(0.0, 1.0);
    let belief = each(&|j| {
        let chance_sharp = 5.0 * caution * (noise[j] + faint[j] + tails[j]);
        let share = (chance[j] / (seen[j] + 1e-30)).min(chance_sharp / (seen_sharp[j] + 1e-30));
        room * clear[j] * (1.0 - share).max(0.0).powi(2)
    });

    // At a wall, all that is more than the faint stripes is the sample's.
    let [near_sharp, near_soft] = [&sharp, &soft].map(|values| smoothed(values, 1));
    let variance = each(&|j| {
        let wall = 3.6 * near_soft[j] + 0.36 * (near_sharp[j] - 2.0 * GAIN * faint[j]).max(0.0);
        2.7 * caution * doubt[j] + tails[j] + (1.0 - clear[j]) * wall
    });
    let start = smoothed(&clear_soft, 4);
    let start = each(&|j| 56.0 * belief[j] * (start[j] - SMOOTHED_GAIN * faint[j]).max(0.0));

    let [mut expected, faint, noise, mut belief, support] = [start, faint, noise, belief, support]
        .map(|values| {
            Vec::from_iter((0..columns).map(|j| values[j.saturating_sub(1).min(columns - 4)]))
        });
    // What is broader than `size` costs less as the sample's shape than as a stripe.
    let breadth = (size as f64 / 3.0).max(1.0).powi(-6);
    let mut offsets = Vec::new();
    for later in (0..FITS).rev() {
        let all = Vec::from_iter((0..columns).map(|j| expected[j] + faint[j] + noise[j] + 1e-14));
        let most = running(&all, 2, largest);
        offsets = fit(&third, &each(&|j| 1.0 / (variance[j] + breadth * most[j + 1])), &all);
        // The mean of the noise is no stripe.
        (0..columns).for_each(|j| offsets[j] *= (expected[j] + faint[j]) / all[j]);
        expected = smoothed(&Vec::from_iter(offsets.iter().map(|offset| offset * offset)), 1);
        // By now each stripe has its size, and two more fits can undo those that are the sample's.
        if later == 2 {
            let moves = |j: usize| f64::from(expected[j] > LARGE * LARGE && support[j] < 0.85);
            let moving = running(&Vec::from_iter((0..columns).map(moves)), 12, largest);
            belief.iter_mut().zip(moving).for_each(|(belief, moving)| *belief *= 1.0 - moving);
        }
        for (j, expected) in expected.iter_mut().enumerate() {
            *expected = belief[j] * (1.07 * *expected - 10.0 * faint[j]).max(0.0);
        }
    }
    offsets
}

/// About how many columns the sample covers in the course of the scan.
fn covered(means: &[f64], columns: usize) -> f64 {
    let level = |column: usize| means[column..].iter().step_by(columns).sum::<f64>();
    let mut levels = Vec::from_iter((0..columns).map(level));
    let air = *levels.select_nth_unstable_by(columns / 10, f64::total_cmp).1;
    let moment = |power| levels.iter().map(|level| (level - air).max(0.0).powi(power)).sum::<f64>();
    moment(1).powi(2) / (moment(2) + 1e-30)
}

/// For each third difference: 0 at a wall and 1 elsewhere, and the variance that walls' flanks add.
fn around(walls: &[Wall], len: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut clear, mut tails) = (vec![1.0; len], vec![0.0; len]);
    for wall in walls {
        for j in wall.column.saturating_sub(256)..len.min(wall.column + 256) {
            let inside = (j as f64 + 1.5 - wall.column as f64) * wall.inward;
            let distance = inside.abs() - wall.half;
            // The third derivative of a square root falls with the power 2.5.
            let size = wall.size * if inside > 0.0 { 0.48 } else { 0.06 };
            tails[j] += size * size / distance.max(BERTH).powi(5);
            if distance < BERTH {
                clear[j] = 0.0;
            }
        }
    }
    (clear, tails)
}

/// The offsets whose third difference fits `target` by weighted least squares, if each is expected
/// to be zero with its own variance.
fn fit(target: &[f64], weights: &[f64], variances: &[f64]) -> Vec<f64> {
    const THIRD: [f64; 4] = [-1.0, 3.0, -3.0, 1.0];
    // The normal equations, from the diagonal rightwards. Three trailing rows are spare.
    let len = variances.len();
    let (mut bands, mut right) = (vec![[0.0; 4]; len + 3], vec![0.0; len + 3]);
    for (j, (target, weight)) in target.iter().zip(weights).enumerate() {
        for a in 0..4 {
            right[j + a] += THIRD[a] * weight * target;
            (a..4).for_each(|b| bands[j + a][b - a] += THIRD[a] * THIRD[b] * weight);
        }
    }
    for (j, variance) in variances.iter().enumerate() {
        let row = bands[j];
        let pivot = 1.0 / (row[0] + 1.0 / variance);
        (bands[j], right[j]) = (row.map(|value| value * pivot), right[j] * pivot);
        for a in 1..4 {
            right[j + a] -= row[a] * right[j];
            (a..4).for_each(|b| bands[j + a][b - a] -= row[a] * row[b] * pivot);
        }
    }
    for j in (0..len).rev() {
        right[j] -= (1..4).map(|a| bands[j][a] * right[j + a]).sum::<f64>();
    }
    right.truncate(len);
    right
}

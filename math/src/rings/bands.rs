//! Wide stripes. A fit that favours few offsets leaves them, so they are found by their two sides.

use crate::statistics::{median, running_median, sums};

/// Narrower stripes are left to the fit.
const NARROWEST: usize = 7;

/// Each column's offset from the stripes that step up and, as far, down again. `steady` is the
/// second difference that all angles share. No round sample casts a square step.
pub(super) fn offsets(steady: &[f64], strength: f64, widest: usize) -> Vec<f64> {
    let slope = sums(steady);
    let trend = running_median(&slope, 5);
    let rises: Vec<_> = slope.iter().zip(&trend).map(|(slope, trend)| slope - trend).collect();
    let noise = median(rises.iter().map(|rise| rise.abs()));
    let least = (12.0 * noise).max(0.01) / strength.sqrt();
    // A step may be blurred into the columns on each side.
    let step = |j: usize| {
        let height: f64 = rises[j - 1..=j + 1].iter().sum();
        let is_peak = rises[j].abs() > rises[j - 1].abs() && rises[j].abs() >= rises[j + 1].abs();
        let calm = [rises[j - 2], rises[j + 2], slope[j + 3] - slope[j - 3]];
        // Unlike the edge of a tube, a step has the same slope on both sides.
        let [before, after] = [j.saturating_sub(6)..j - 1, j + 2..slope.len().min(j + 7)];
        let mean = |side: &[f64]| side.iter().sum::<f64>() / side.len() as f64;
        let turns = [trend[j + 3] - trend[j - 3], mean(&slope[after]) - mean(&slope[before])];
        (is_peak
            && turns.iter().any(|turn| turn.abs() < 0.08 * height.abs() + 1.5 * noise)
            && height.abs() > least
            && calm.iter().all(|v| v.abs() < 0.08 * height.abs() + 10.0 * noise))
        .then_some((j, height))
    };
    let steps: Vec<_> = (3..steady.len() - 3).filter_map(step).collect();

    let (mut offsets, mut rest) = (vec![0.0; steady.len()], &steps[..]);
    while let [(first, up), (last, down), ..] = *rest {
        let paired = (up + down).abs() < 0.3 * up.abs() && last - first <= widest;
        if paired && last - first >= NARROWEST {
            offsets[first + 1..=last].fill((up - down) / 2.0);
        }
        rest = &rest[1 + usize::from(paired)..];
    }
    offsets
}

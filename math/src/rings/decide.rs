//! From both of a sinogram's statistics to each column's repair.

use super::diagnose::Sharp;
use super::{Defect, Repair, USUAL_SIZE, diagnose, soft};
use crate::statistics::smoothed;

/// Decides each column's repair. `statistics` is (2, segments, columns): each segment's median
/// second differences, and then its means. `size` is the widest stripe, in columns.
pub fn decide(statistics: &[f64], columns: usize, strength: f64, size: usize) -> Vec<Repair> {
    // Every threshold is a share of the sinogram's own range.
    let unit = range(&statistics[statistics.len() / 2..]);
    if unit == 0.0 {
        return vec![Repair::default(); columns];
    }
    let mut scaled = Vec::from_iter(statistics.iter().map(|value| value / unit));
    let (medians, means) = scaled.split_at_mut(statistics.len() / 2);
    // It takes several segments to tell what stands still from what moves.
    let mut repairs = if columns < soft::LEAST_COLUMNS || means.len() < 4 * columns {
        diagnose(medians, columns, strength)
    } else {
        let mut sharp = Sharp::new(medians, columns, strength, size);
        sharp.take_plain_stripes();
        let mut repairs = sharp.repairs();
        mend(means, &repairs);
        let mut add = |offsets: &[f64]| {
            repairs.iter_mut().zip(offsets).for_each(|(repair, offset)| repair.offset += offset);
        };
        let fine = soft::offsets(means, columns, strength, size.min(USUAL_SIZE));
        add(&fine);
        let factor = size.div_ceil(USUAL_SIZE).min(columns / soft::LEAST_COLUMNS);
        if factor > 1 {
            means.iter_mut().zip(fine.iter().cycle()).for_each(|(mean, offset)| *mean -= offset);
            add(&broad_offsets(means, columns, strength, size, factor));
        }
        repairs
    };
    repairs.iter_mut().for_each(|repair| repair.offset *= unit);
    repairs
}

/// The range of the values, without the outer fiftieths unless those are all that vary.
fn range(means: &[f64]) -> f64 {
    let mut some = Vec::from_iter(means.iter().copied().step_by((means.len() / 4096) | 1));
    some.sort_unstable_by(f64::total_cmp);
    let without = |outer: usize| some[some.len() - 1 - outer] - some[outer];
    Some(without(some.len() / 50)).filter(|&range| range > 0.0).unwrap_or_else(|| without(0))
}

/// Makes the repairs in each segment's means.
fn mend(means: &mut [f64], repairs: &[Repair]) {
    for line in means.chunks_mut(repairs.len()) {
        line.iter_mut().zip(repairs).for_each(|(mean, repair)| *mean -= repair.offset);
        for (column, repair) in repairs.iter().enumerate() {
            if repair.defect != Defect::None {
                let [left, right] = repair.neighbours;
                let along = (column - left) as f64 / (right - left) as f64;
                line[column] = line[left] + along * (line[right] - line[left]);
            }
        }
    }
}

/// Stripes that are too wide for the usual fit are narrow enough in bins of `factor` columns.
fn broad_offsets(
    means: &[f64],
    columns: usize,
    strength: f64,
    size: usize,
    factor: usize,
) -> Vec<f64> {
    let bins = means.chunks(columns).flat_map(|line| line.chunks_exact(factor));
    let binned = Vec::from_iter(bins.map(|bin| bin.iter().sum::<f64>() / factor as f64));
    let coarse =
        soft::offsets(&binned, columns / factor, strength, (size / factor).min(USUAL_SIZE));
    let steps = (0..columns).map(|column| coarse[(column / factor).min(coarse.len() - 1)]);
    smoothed(&Vec::from_iter(steps), factor / 2)
}

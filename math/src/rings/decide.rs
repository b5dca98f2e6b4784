//! From both of a sinogram's statistics to each column's repair.

use super::{Defect, Repair, soft, square};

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
    let mut repairs = square::repairs(medians, columns, strength, size);
    // It takes several segments to tell what stands still from what moves.
    if means.len() >= 4 * columns {
        mend(means, &repairs);
        let offsets = soft::offsets(means, columns, strength, size);
        repairs.iter_mut().zip(offsets).for_each(|(repair, offset)| repair.offset += offset);
    }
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

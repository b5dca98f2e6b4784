//! Medians and running statistics.

/// The median; of an even count, the mean of the middle two; of nothing, zero.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    if values.is_empty() {
        return 0.0;
    }
    let count = values.len();
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { (upper + largest(below)) / 2.0 }
}

pub(crate) fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// `statistic` of the values within `reach` of each.
pub(crate) fn running(values: &[f64], reach: usize, statistic: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let around = |at: usize| &values[at.saturating_sub(reach)..values.len().min(at + reach + 1)];
    (0..values.len()).map(|at| statistic(around(at))).collect()
}

pub(crate) fn running_median(values: &[f64], reach: usize) -> Vec<f64> {
    running(values, reach, |near| median(near.iter().copied()))
}

/// The running sum.
pub(crate) fn sums(values: &[f64]) -> Vec<f64> {
    let accumulate = |sum: &mut f64, value: &f64| {
        *sum += value;
        Some(*sum)
    };
    values.iter().scan(0.0, accumulate).collect()
}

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
    let mut sorted = values[..reach.min(values.len())].to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let place =
        |sorted: &[f64], value: &f64| sorted.partition_point(|v| v.total_cmp(value).is_lt());
    let slide = |at: usize| {
        if let Some(entering) = values.get(at + reach) {
            sorted.insert(place(&sorted, entering), *entering);
        }
        if at > reach {
            sorted.remove(place(&sorted, &values[at - reach - 1]));
        }
        (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
    };
    (0..values.len()).map(slide).collect()
}

/// The median of each column of a table. Batcher's network sorts all the columns side by side.
pub(crate) fn column_medians(mut table: Vec<f64>, columns: usize) -> Vec<f64> {
    let rows = table.len() / columns;
    for run in (0..).map(|power| 1 << power).take_while(|&run| run < rows) {
        for gap in (0..).map(|power| run >> power).take_while(|&gap| gap > 0) {
            let starts = (gap % run..rows).step_by(2 * gap);
            let lows = starts.flat_map(|start| start..start + gap);
            for low in
                lows.filter(|low| low + gap < rows && low / (2 * run) == (low + gap) / (2 * run))
            {
                let (above, below) = table[low * columns..].split_at_mut(gap * columns);
                for (a, b) in above[..columns].iter_mut().zip(below) {
                    (*a, *b) = (if *a < *b { *a } else { *b }, if *a > *b { *a } else { *b });
                }
            }
        }
    }
    let [lower, upper] = [(rows - 1) / 2, rows / 2].map(|row| &table[row * columns..][..columns]);
    lower.iter().zip(upper).map(|(lower, upper)| (lower + upper) / 2.0).collect()
}

/// The sum around each value under an odd number of weights. The ends are repeated.
pub(crate) fn correlated(values: &[f64], weights: &[f64]) -> Vec<f64> {
    const LANES: usize = 16;
    let (len, reach) = (values.len(), weights.len() / 2);
    let mut padded = Vec::with_capacity(len + 2 * reach + LANES);
    padded.resize(reach, values[0]);
    padded.extend_from_slice(values);
    padded.resize(len + 2 * reach + LANES, values[len - 1]);
    let mut out = Vec::with_capacity(len + LANES);
    for start in (0..len).step_by(LANES) {
        let mut sums = [0.0; LANES];
        for (weight, near) in weights.iter().zip(padded[start..].windows(LANES)) {
            sums.iter_mut().zip(near).for_each(|(sum, value)| *sum += weight * value);
        }
        out.extend(sums);
    }
    out.truncate(len);
    out
}

/// A running mean over the values within `reach`, taken twice.
pub(crate) fn smoothed(values: &[f64], reach: usize) -> Vec<f64> {
    let width = 2 * reach + 1;
    let weight = |k: usize| (width - k.abs_diff(2 * reach)) as f64 / (width * width) as f64;
    correlated(values, &Vec::from_iter((0..=4 * reach).map(weight)))
}

/// The running sum.
pub(crate) fn sums(values: &[f64]) -> Vec<f64> {
    let accumulate = |sum: &mut f64, value: &f64| {
        *sum += value;
        Some(*sum)
    };
    values.iter().scan(0.0, accumulate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn the_quick_medians_equal_the_plain_one() {
        let mut random = Random::new(1);
        for rows in 1..=33 {
            let table = Vec::from_iter((0..rows * 7).map(|_| (9.0 * random.normal()).round()));
            let plain = (0..7).map(|column| median(table[column..].iter().copied().step_by(7)));
            assert_eq!(column_medians(table.clone(), 7), Vec::from_iter(plain));
            let plain = running(&table, 9, |near| median(near.iter().copied()));
            assert_eq!(running_median(&table, 9), plain);
        }
    }
}

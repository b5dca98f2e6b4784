//! Finds the values that leap out of a series which otherwise changes gradually.

use super::stats::{quantile, ranked};

/// How far each value lies from the last sound one before it, or zero if it is sound too. A leap
/// is more than `least`, and far more than the usual step.
pub(super) fn leaps(values: &[f64], least: f64) -> Vec<f64> {
    let steps = ranked(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    let (usual, mut offsets) = (quantile(&steps, 0.5), vec![0.0; values.len()]);
    let leap = least + 12.0 * usual;
    let indices = Vec::from_iter(0..values.len());
    // The longest calm stretch is the sound one, unless it is dark.
    let bright = quantile(&ranked(values.iter().copied()), 0.9) - 2.0 - leap;
    let calm = indices.chunk_by(|&a, &b| (values[a] - values[b]).abs() <= leap);
    let longest = calm.max_by_key(|run| (values[run[run.len() / 2]] > bright, run.len()));
    let Some(start) = longest.map(|run| run[run.len() / 2]).filter(|_| leap.is_finite()) else {
        return offsets;
    };
    let ways: [Vec<usize>; 2] = [(start..values.len()).collect(), (0..=start).rev().collect()];
    for way in ways {
        // A plate that turns edge-on darkens ever faster, so a step may outgrow the last ones.
        let (mut last, mut slopes, mut steepest) = (start, [0.0f64; 2], 0.0f64);
        let away = |index: usize| (values[index] - values[start]).abs();
        for index in way {
            let (offset, apart) =
                (values[index] - values[last], index.abs_diff(last).max(1) as f64);
            // It comes back as fast as it went, however long it stayed.
            let slope = if away(index) < away(last) { steepest } else { slopes[0].max(slopes[1]) };
            if offset.abs() <= leap + 3.0 * slope + usual * apart.min(16.0) {
                // A step that was only just allowed must not excuse the next.
                let own = (offset.abs() / apart).min(2.0 * slopes[1] + 2.0 * usual + 0.01 * least);
                (last, slopes, steepest) = (index, [slopes[1], own], steepest.max(own));
            } else {
                offsets[index] = offset;
            }
        }
    }
    offsets
}

#[cfg(test)]
mod tests {
    use super::leaps;

    fn odd(values: &[f64]) -> Vec<usize> {
        leaps(values, 0.15)
            .iter()
            .enumerate()
            .filter(|own| *own.1 != 0.0)
            .map(|own| own.0)
            .collect()
    }

    #[test]
    fn a_dip_is_found_and_a_plate_that_turns_edge_on_is_not() {
        let depth = |k: usize| -(0.2 / (k as f64 * 0.9).to_radians().cos().abs().max(0.04));
        let mut values: Vec<_> = (0..200).map(depth).collect();
        assert_eq!(odd(&values), [0; 0]);
        values[20..23].iter_mut().for_each(|value| *value -= 0.5);
        values[0] += 0.3;
        assert_eq!(odd(&values), [0, 20, 21, 22]);
    }
}

//! Stripes with square sides, which no round sample casts. They are known by their shape alone, in
//! each segment's median second differences.

use super::{Defect, Repair};
use crate::statistics::{column_medians, largest, median, running, running_median, sums};

/// No fainter stripe is taken by its shape.
const FAINTEST: f64 = 0.01;
/// The widest stripe that comes and goes, in columns.
const WIDEST_CHANGING: usize = 6;
/// One that shows in this many segments is partial, and in this share of them dead.
const PARTIAL: usize = 4;
const DEAD: f64 = 0.55;

/// What a stripe must be, to be believed.
struct Test {
    /// The least of its four steps, as a share of the greatest.
    evenness: f64,
    /// Its height, as multiples of the noise, of the usual second difference, and of any lasting
    /// change of slope near it, which is the sample's edge.
    noise: f64,
    usual: f64,
    turn: f64,
}

const SINGLE: Test = Test { evenness: 0.4, noise: 1.5, usual: 3.0, turn: 0.3 };
/// Faint stripes form the two sides of a wide one by chance, and so do a tube's.
const WIDE: Test = Test { evenness: 0.6, noise: 1.5, usual: 6.0, turn: 3.0 };
const CHANGING: Test = Test { evenness: 0.4, noise: 3.7, usual: 0.0, turn: 3.0 };

/// Their offsets, and the partial and dead columns. `medians` is (segments, columns).
pub(super) fn repairs(medians: &[f64], columns: usize, strength: f64, size: usize) -> Vec<Repair> {
    let mut repairs = vec![Repair::default(); columns];
    if columns < 8 {
        return repairs;
    }
    let mut steady = column_medians(medians.into(), columns);
    let changes =
        Vec::from_iter(medians.iter().zip(steady.iter().cycle()).map(|(own, steady)| own - steady));
    let noise = running_median(
        &column_medians(changes.iter().map(|change| change.abs()).collect(), columns),
        15,
    );
    let usual = median(steady.iter().map(|steady| steady.abs()));
    let spread = |near: &[f64]| largest(near) - near.iter().copied().fold(f64::INFINITY, f64::min);
    let turn = running(&running_median(&sums(&steady), 5), 4, spread);
    let [single, wide, changing] = [SINGLE, WIDE, CHANGING].map(|test| {
        let least = |j: usize| {
            FAINTEST.max(test.noise * noise[j]).max(test.usual * usual + test.turn * turn[j])
        };
        (Vec::from_iter((0..columns).map(|j| least(j) / strength.sqrt())), test.evenness)
    });

    // Narrow ones go first, so that they do not hide the shape of what is near them.
    for width in 1..=size.min(columns - 5) {
        let (least, evenness) = if width == 1 { &single } else { &wide };
        for first in 2..columns - width - 1 {
            let near = &mut steady[first - 1..=first + width];
            if let Some(height) =
                stripe(near, least[first].max(least[first + width - 1]), *evenness)
            {
                for (at, sign) in [(0, 1.0), (1, -1.0), (width, -1.0), (width + 1, 1.0)] {
                    near[at] -= sign * height;
                }
                repairs[first..first + width].iter_mut().for_each(|repair| repair.offset += height);
            }
        }
    }

    let (least, evenness) = changing;
    let mut seen = vec![[0; WIDEST_CHANGING]; columns];
    for line in changes.chunks(columns) {
        for first in (2..columns - 2).filter(|&first| line[first - 1].abs() > least[first]) {
            for width in 1..=size.min(WIDEST_CHANGING).min(columns - 2 - first) {
                seen[first][width - 1] += usize::from(
                    stripe(&line[first - 1..=first + width], least[first], evenness).is_some(),
                );
            }
        }
    }
    for (first, seen) in seen.iter().enumerate() {
        for (width, &seen) in (1..).zip(seen).filter(|(_, seen)| **seen >= PARTIAL) {
            let is_dead = seen as f64 > DEAD * (medians.len() / columns) as f64;
            let defect = if is_dead { Defect::Dead } else { Defect::Partial };
            repairs[first..first + width]
                .iter_mut()
                .for_each(|repair| repair.defect = repair.defect.max(defect));
        }
    }
    // The two columns at each end are never flagged, so every column has sound neighbours.
    for column in 0..columns {
        let sound = |j: &usize| repairs[*j].defect == Defect::None;
        let (left, right) = ((0..=column).rev().find(sound), (column..columns).find(sound));
        repairs[column].neighbours = [left, right].map(|found| found.unwrap_or(column));
    }
    repairs
}

/// The height of a stripe across the inner ones of these second differences, if they step up and
/// down again by about the same amount, and by more than `least`.
fn stripe(second: &[f64], least: f64, evenness: f64) -> Option<f64> {
    (second[0].abs() > least).then_some(())?;
    let last = second.len() - 1;
    let inner = if last == 2 { -0.5 } else { -1.0 };
    let steps = [second[0], inner * second[1], inner * second[last - 1], second[last]];
    let sizes = steps.map(|step| step * steps[0].signum());
    let is_even = sizes.iter().all(|&size| size > least.max(evenness * largest(&sizes)));
    is_even.then(|| median([steps[0], steps[1].midpoint(steps[2]), steps[3]]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_stripes_are_named() {
        let level = |segment: usize, column: usize| match column {
            20 => 0.07,
            50..62 => -0.05,
            90 if segment < 8 => 0.1,
            _ => 0.0,
        };
        let second = |at: usize| {
            let near = |step: usize| level(at / 120, (at % 120 + step).saturating_sub(1));
            near(0) - 2.0 * near(1) + near(2)
        };
        let repairs = repairs(&Vec::from_iter((0..32 * 120).map(second)), 120, 1.0, 64);
        for (column, repair) in repairs.iter().enumerate() {
            assert!((repair.offset - level(31, column)).abs() < 1e-3, "{column}: {repair:?}");
            assert_eq!(repair.defect, if column == 90 { Defect::Partial } else { Defect::None });
        }
        assert_eq!(repairs[90].neighbours, [89, 91]);
    }
}

//! How well two blocks of values agree, at every offset at which they overlap.

use rayon::prelude::*;

use crate::Cuboid;

/// Blocks agree if less than this share of their detail differs.
const AGREES: f64 = 0.4;
/// Another offset is a rival unless it leaves this many times as much, and this much more.
const CLEARLY: f64 = 1.5;
const AT_LEAST: f64 = 0.02;
/// An overlap is empty if its detail is less than this share of the whole blocks', for each value.
const FAINTEST: f64 = 1e-3;

/// For each offset, ascending, the share of the detail that differs: 0 if they are equal, and about
/// 1 if they are unrelated or empty.
pub struct Overlaps(Vec<(isize, f64)>);

/// The count of some pairs of values, and the sums of each, of their squares and of their differences' squares.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    values: [f64; 2],
    squares: f64,
    differences: f64,
}

impl Sums {
    fn with(mut self, first: &[f32], second: &[f32]) -> Self {
        for (&own, &other) in
            first.iter().zip(second).filter(|(own, other)| (*own + *other).is_finite())
        {
            let [own, other] = [own, other].map(f64::from);
            self.count += 1.0;
            self.values = [self.values[0] + own, self.values[1] + other];
            self.squares += own * own + other * other;
            self.differences += (own - other).powi(2);
        }
        self
    }

    /// The differences and the squares, without each side's mean.
    fn about_means(self) -> [f64; 2] {
        let ([own, other], count) = (self.values, self.count.max(1.0));
        [
            self.differences - (own - other).powi(2) / count,
            self.squares - (own * own + other * other) / count,
        ]
    }

    fn mismatch(self, floor: f64) -> f64 {
        let floor = floor * self.count + f64::MIN_POSITIVE;
        (self.differences + floor) / (self.squares + floor)
    }
}

/// What is too faint to count, for each value.
fn floor(blocks: [&Cuboid; 2]) -> f64 {
    let sums =
        blocks.iter().fold(Sums::default(), |sums, block| sums.with(&block.values, &block.values));
    FAINTEST * sums.about_means()[1] / sums.count.max(1.0)
}

impl Overlaps {
    /// Of two volumes with slices of one shape. An offset is the first one's slice at which the second starts.
    pub fn of_volumes(volumes: [&Cuboid; 2]) -> Self {
        // Only what changes from slice to slice tells a height.
        let slopes = volumes.map(|volume| volume.filtered(2, [-0.5, 0.0, 0.5]));
        let [own, other] = volumes.map(|volume| volume.sides[2] as isize);
        let floors =
            [floor(volumes), floor(slopes.each_ref()) + FAINTEST * FAINTEST * floor(volumes)];
        let mismatch = |offset: isize| {
            let sums = |[first, second]: [&Cuboid; 2]| {
                (offset.max(0)..own.min(other + offset)).fold(Sums::default(), |sums, slice| {
                    sums.with(first.plane(slice as usize), second.plane((slice - offset) as usize))
                })
            };
            (
                offset,
                sums(volumes).mismatch(floors[0]).max(sums(slopes.each_ref()).mismatch(floors[1])),
            )
        };
        Self((1 - other..own).into_par_iter().map(mismatch).collect())
    }

    /// Of two scans' frames at the same angles. An offset is the first one's column at which the second starts.
    pub fn of_frames(frames: [&Cuboid; 2]) -> Self {
        let ([own, rows, count], other) = (frames[0].sides, frames[1].sides[0]);
        let floor = floor(frames);
        let mismatch = |offset: isize| {
            let (mut differences, mut squares) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE);
            for frame in 0..count {
                let lines = frames[0]
                    .plane(frame)
                    .chunks(own)
                    .zip(frames[1].plane(frame).chunks(other))
                    .take(rows);
                let sums = lines.fold(Sums::default(), |sums, (first, second)| {
                    sums.with(
                        &first[offset.max(0) as usize..],
                        &second[(-offset).max(0) as usize..],
                    )
                });
                // The beam may have changed a little from one scan to the other.
                let [unlevelled, spread] = sums.about_means();
                differences +=
                    unlevelled + 0.1 * (sums.differences - unlevelled) + floor * sums.count;
                squares += spread + floor * sums.count;
            }
            (offset, differences / squares)
        };
        Self((3 - other as isize..own as isize - 2).into_par_iter().map(mismatch).collect())
    }

    /// The best offset within `reach` of one, with its mismatch.
    pub fn near(&self, offset: f64, reach: f64) -> Option<(f64, f64)> {
        let near = self.0.iter().filter(|(own, _)| (*own as f64 - offset).abs() <= reach);
        near.min_by(|a, b| a.1.total_cmp(&b.1)).map(|&(offset, mismatch)| (offset as f64, mismatch))
    }

    /// The same if they agree there.
    pub fn agreeing_near(&self, offset: f64, reach: f64) -> Option<f64> {
        self.near(offset, reach)
            .filter(|(_, mismatch)| *mismatch < AGREES)
            .map(|(offset, _)| offset)
    }

    /// The one offset at which they agree, if there is just one.
    pub fn only(&self) -> Option<f64> {
        let (best, least) = self.near(0.0, f64::INFINITY).filter(|(_, least)| *least < AGREES)?;
        let is_rival = |near: &[(isize, f64)]| {
            let (offset, mismatch) = near[1];
            mismatch <= near[0].1.min(near[2].1)
                && (offset as f64 - best).abs() > 3.0
                && mismatch < CLEARLY * least + AT_LEAST
        };
        (!self.0.windows(3).any(is_rival)).then_some(best)
    }
}

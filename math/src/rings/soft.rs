//! Soft stripes, and faint ones in every column, in bins of 1, 2, 4 and more columns.
//!
//! At each scale the offsets are the most likely ones to have the steady third difference, given how
//! large stripes are expected to be, and how much of it the sample may cause. Stripes are expected
//! where what stands still is more than moving features would leave by chance.

use super::USUAL_SIZE;
use super::steady::{GAIN, REACH, Steady, joined, third};
use super::walls::{self, Wall};
use crate::statistics::{correlated, largest, median, running, running_median, smoothed};

/// In fewer bins the sample's own edges would set what counts as usual.
const LEAST_BINS: usize = 72;
/// What is usual is a median over this many bins to each side.
const NEIGHBOURHOOD: usize = 32;
/// Stripes are expected to have this share of the usual variance.
const EXPECTED: f64 = 0.37;
/// What has more than this many times the usual variance may be the sample's.
const OUTLYING: f64 = 3.3;
/// The variance of a smooth sample's third difference.
const BODY: f64 = 4e-11;
/// From one scale to the next, stripes' variance grows at most this many times.
const GROWTH: f64 = 9.0;

/// How far the evidence is trusted at a scale.
struct Trust {
    /// Stripes are believed from this many times the variance of chance on.
    chance: f64,
    /// What the variances of moving features, and of what is outlying, are multiplied by.
    doubt: f64,
    outlying: f64,
}

const FINEST: Trust = Trust { chance: 1.5, doubt: 3.5, outlying: 2.0 };
const COARSER: Trust = Trust { chance: 1.8, doubt: 12.0, outlying: 0.67 };

/// A lone stripe is believed from this many times the variance that the sample may cause.
const LONE: f64 = 5.0;
/// Its variance starts at this many times that of its smoothed third difference, and is at most so much.
const LONE_START: f64 = 2e4;
const LONE_MOST: f64 = 0.01;
/// After each fit it is this share of what was found, less so many times that of faint stripes.
const LONE_KEPT: [f64; 2] = [0.8, 240.0];
const FITS: usize = 8;

/// No lone stripe is looked for within this many bins of a wall.
const BERTH: f64 = 6.0;
/// There, the sample has this many times the variance of the smoothed third difference, beyond the
/// share of the usual variance that smoothing leaves.
const AT_WALL: [f64; 2] = [300.0, 5e-4];
/// The variance of a wall's third difference one bin inside it, and outside, for each of its size.
const FLANKS: [f64; 2] = [5.0, 0.08];

/// Each column's offset, from segments' means. `size` is the widest stripe, in columns.
pub(super) fn offsets(means: &[f64], columns: usize, strength: f64, size: usize) -> Vec<f64> {
    let mut offsets = vec![0.0; columns];
    if columns < LEAST_BINS {
        return offsets;
    }
    let binned = |table: &[f64], bin: usize| {
        let bins = table.chunks(columns).flat_map(|line| line.chunks_exact(bin));
        Vec::from_iter(bins.map(|values| values.iter().sum::<f64>() / bin as f64))
    };
    let (walls, mut scales) = (walls::find(means, columns), Vec::<Scale>::new());
    let bins = (0..).map(|power| 1 << power);
    for bin in
        bins.clone().take_while(|&bin| bin == 1 || 4 * bin <= size && columns / bin >= LEAST_BINS)
    {
        let steady = Steady::new(&binned(means, bin), columns / bin);
        scales.push(Scale::new(
            steady,
            bin,
            scales.last().map(|finer| &*finer.usual),
            &walls,
            strength,
        ));
    }
    // Stripes that are new in each column lose variance in bins. The finest scale then has them all.
    let grows = |[finer, coarser]: &[Scale; 2]| {
        median(coarser.usual.iter().enumerate().map(|(j, usual)| usual - finer.usual[2 * j + 1]))
            > 0.0
    };
    if !scales.array_windows().any(grows) {
        scales.truncate(1);
    }
    for (scale, bin) in scales.iter().zip(bins) {
        let breadth = if bin == 1 {
            (size.min(USUAL_SIZE) as f64 / 3.0).max(1.0)
        } else {
            (size / bin) as f64
        };
        let found = scale.offsets(&binned(&offsets, bin), breadth);
        // Straight lines between the bins' middles.
        let steps =
            Vec::from_iter((0..columns).map(|column| found[(column / bin).min(found.len() - 1)]));
        let weight =
            |k: usize| if bin > 1 && k.is_multiple_of(bin) { 0.5 } else { 1.0 } / bin as f64;
        let smooth = correlated(&steps, &Vec::from_iter((0..bin | 1).map(weight)));
        offsets = joined(&offsets, &smooth, |sum, more| sum + more);
    }
    offsets
}

/// What is known at one scale, for each third difference.
struct Scale {
    steady: Steady,
    /// The usual variance of the steady third difference.
    usual: Vec<f64>,
    /// The variance that the sample may cause in it.
    sample: Vec<f64>,
    /// That of the stripes which are in every bin.
    faint: Vec<f64>,
    /// A lone stripe's variance before any fit, and from 0 to 1 how surely there is one. Only the
    /// finest scale has them.
    lone: Option<[Vec<f64>; 2]>,
}

impl Scale {
    fn new(
        steady: Steady,
        bin: usize,
        finer: Option<&[f64]>,
        walls: &[Wall],
        strength: f64,
    ) -> Self {
        let Steady { third, doubt, noise } = &steady;
        let each = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..third.len()).map(value));
        let (trust, caution) = (if bin == 1 { FINEST } else { COARSER }, strength.sqrt().recip());
        let [clear, flanks] = around(walls, bin, third.len());
        let sharp = smoothed(&each(&|j| third[j].powi(2)), 1);
        let usual = running_median(&sharp, NEIGHBOURHOOD);
        let usual =
            each(&|j| finer.map_or(usual[j], |finer| usual[j].min(GROWTH * finer[2 * j + 1])));
        let chance = running_median(noise, NEIGHBOURHOOD);
        let faint = each(&|j| {
            let known = caution * trust.chance * GAIN * chance[j];
            EXPECTED * usual[j] / GAIN * (1.0 - (known / (usual[j] + 1e-30)).powi(2)).max(0.0)
        });
        let soft = smoothed(third, REACH);
        let soft = each(&|j| soft[j].powi(2));
        let near = smoothed(&soft, 1);
        let sample = each(&|j| {
            let outlying = trust.outlying * (sharp[j] - OUTLYING * usual[j]).max(0.0);
            // At the finest scale, what is outlying away from a wall is a lone stripe.
            let edges = if bin == 1 {
                (1.0 - clear[j])
                    * (outlying + AT_WALL[0] * (near[j] - AT_WALL[1] * usual[j]).max(0.0))
            } else {
                outlying
            };
            caution * trust.doubt * doubt[j] + edges + flanks[j] + BODY
        });
        let lone = (bin == 1).then(|| {
            let seen = smoothed(&each(&|j| clear[j] * soft[j]), REACH + 1);
            let caused = smoothed(&each(&|j| caution * doubt[j] + clear[j] * flanks[j]), REACH + 1);
            let belief =
                each(&|j| clear[j] * (1.0 - LONE * caused[j] / (seen[j] + 1e-30)).max(0.0).powi(2));
            [each(&|j| LONE_START * belief[j] * seen[j]), belief]
        });
        Self { steady, usual, sample, faint, lone }
    }

    /// Each bin's offset beyond those that are `known`. What is broader than `breadth` bins costs
    /// less as the sample's shape than as a stripe.
    fn offsets(&self, known: &[f64], breadth: f64) -> Vec<f64> {
        let len = known.len();
        let for_bins = |values: &Vec<f64>| {
            Vec::from_iter((0..len).map(|j| values[j.saturating_sub(1).min(len - 4)]))
        };
        let target = joined(&self.steady.third, &third(known), |seen, known| seen - known);
        let [faint, noise] = [&self.faint, &self.steady.noise].map(for_bins);
        let [mut lone, belief] = self
            .lone
            .as_ref()
            .map_or([0; 2].map(|_| vec![0.0; len]), |lone| lone.each_ref().map(for_bins));
        let mut offsets = Vec::new();
        for _ in 0..if self.lone.is_some() { FITS } else { 1 } {
            let stripes = joined(&lone, &faint, |lone, faint| lone.min(LONE_MOST) + faint);
            let all = joined(&stripes, &noise, |stripes, noise| stripes + noise + 1e-14);
            let weight = |sample: f64, most: f64| (sample + most / breadth.powi(6)).recip();
            offsets =
                fit(&target, &joined(&self.sample, &running(&all, 2, largest)[1..], weight), &all);
            // The mean of the noise is no stripe.
            (0..len).for_each(|j| offsets[j] *= stripes[j] / all[j]);
            let found = smoothed(&joined(&offsets, &offsets, |a, b| a * b), 1);
            lone = (0..len)
                .map(|j| belief[j] * (LONE_KEPT[0] * found[j] - LONE_KEPT[1] * faint[j]).max(0.0))
                .collect();
        }
        offsets
    }
}

/// For each third difference: 0 at a wall and 1 elsewhere, and the variance that walls' flanks add.
fn around(walls: &[Wall], bin: usize, len: usize) -> [Vec<f64>; 2] {
    let (mut clear, mut flanks) = (vec![1.0; len], vec![0.0; len]);
    for wall in walls {
        for j in (wall.column / bin).saturating_sub(256)..len.min(wall.column / bin + 256) {
            let inside = (((j + 2) * bin) as f64 - 0.5 - wall.column as f64) * wall.inward;
            let distance = (inside.abs() - wall.half) / bin as f64;
            // The third derivative of a square root falls with the power 2.5.
            let variance = FLANKS[usize::from(inside <= 0.0)] * bin as f64 * wall.size.powi(2);
            flanks[j] += variance / distance.max(BERTH).powi(5);
            if distance < BERTH {
                clear[j] = 0.0;
            }
        }
    }
    [clear, flanks]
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

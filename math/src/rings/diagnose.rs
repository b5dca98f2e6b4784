//! Sharp stripes, from each segment's median second differences.

use super::{Defect, Repair, USUAL_SIZE, bands};
use crate::statistics::{column_medians, largest, median, running, running_median, sums};

/// A median absolute deviation times this is a standard deviation.
const MAD_TO_SIGMA: f64 = 1.48;
/// The widest partial or dead stripe, in columns.
const WIDEST: usize = 6;

/// Decides each column's repair from each segment's median second differences, (segments, columns),
/// of a sinogram whose range is about 1. It finds only sharp stripes.
pub fn diagnose(medians: &[f64], columns: usize, strength: f64) -> Vec<Repair> {
    if columns < 8 {
        return vec![Repair::default(); columns];
    }
    let sharp = Sharp::new(medians, columns, strength, USUAL_SIZE);
    let Sharp { steady, scatter, noise, sample: Sample { edges, curvature }, .. } = &sharp;

    // How far each median can be trusted: noise, features that linger, and the sample's own shape.
    let lingering: Vec<_> =
        scatter.iter().zip(noise).map(|(s, n)| (s * s - 1.7 * n * n).max(0.0)).collect();
    let lingering = running(&lingering, 1, largest);
    let segments = (medians.len() / columns) as f64;
    let weight = |j: usize| {
        let variance = 1.57 * noise[j].powi(2) / segments
            + lingering[j]
            + edges[j].powi(2)
            + 2.0 * curvature[j].powi(2);
        if j == 0 || j + 1 == columns { 0.0 } else { 1.0 / (variance + 1e-8) }
    };
    let weights: Vec<_> = (0..columns).map(weight).collect();
    let excess: Vec<_> =
        steady.iter().zip(curvature).map(|(steady, curvature)| steady - curvature).collect();
    let sizes: Vec<_> = excess
        .iter()
        .zip(edges)
        .filter(|(_, edge)| **edge == 0.0)
        .map(|(e, _)| e.abs().min(0.05))
        .collect();
    let typical = (sizes.iter().sum::<f64>() / (2 * sizes.len().max(1)) as f64).max(1e-4);
    let fitted = fit_offsets(&excess, &weights, typical, 0.5 / strength);
    let mut repairs = sharp.repairs();
    repairs.iter_mut().zip(fitted).for_each(|(repair, offset)| repair.offset += offset);
    repairs
}

/// What the medians show.
pub(super) struct Sharp {
    /// The second difference that all segments share, less that of the offsets that are known.
    steady: Vec<f64>,
    known: Vec<f64>,
    /// How each segment differs from it.
    changes: Vec<f64>,
    /// How far they do so in each column, and in those around it.
    scatter: Vec<f64>,
    noise: Vec<f64>,
    sample: Sample,
    /// The usual size of `steady`, which stripes in every column raise.
    usual: f64,
    strength: f64,
    /// The widest stripe that is known by its shape alone.
    widest: usize,
}

impl Sharp {
    pub(super) fn new(medians: &[f64], columns: usize, strength: f64, size: usize) -> Self {
        let mut steady = column_medians(medians.into(), columns);
        let mut changes = medians.to_vec();
        for line in changes.chunks_mut(columns) {
            line.iter_mut().zip(&steady).for_each(|(value, steady)| *value -= steady);
        }
        let deviations = changes.iter().map(|change| MAD_TO_SIGMA * change.abs());
        let scatter = column_medians(deviations.collect(), columns);
        let known = bands::offsets(&steady, strength, size);
        for (steady, near) in steady[1..].iter_mut().zip(known.windows(3)) {
            *steady -= near[0] - 2.0 * near[1] + near[2];
        }
        let (noise, sample, widest) =
            (running_median(&scatter, 15), Sample::new(&steady), size.min(WIDEST));
        let usual = median(steady.iter().map(|steady| steady.abs()));
        let mut sharp =
            Self { usual, steady, known, changes, scatter, noise, sample, strength, widest };
        // A fit spares the columns near an edge, but a single one that stands out is no edge.
        for column in 2..columns - 2 {
            if sharp.sample.edges[column] > 0.0 {
                sharp.take(column, 1);
            }
        }
        sharp
    }

    /// Takes the stripes with square sides, so that they do not hide the shape of what is near them.
    pub(super) fn take_plain_stripes(&mut self) {
        for width in 1..=self.widest {
            for first in 2..self.steady.len() - width - 1 {
                if self.sample.edges[first] == 0.0 {
                    self.take(first, width);
                }
            }
        }
    }

    /// Makes an offset of these columns, if they stand out as a stripe.
    fn take(&mut self, first: usize, width: usize) {
        let near = &mut self.steady[first - 1..=first + width];
        // Faint stripes form the two sides of a wide one by chance.
        let least = (self.usual * if width == 1 { 3.0 } else { 6.0 }).max(0.01);
        if bump(near) > self.noise[first].max(least) / self.strength.sqrt() {
            let inner = if width == 1 { -0.5 } else { -1.0 };
            let height = median([near[0], inner * (near[1] + near[width]) / 2.0, near[width + 1]]);
            for (at, sign) in [(0, 1.0), (1, -1.0), (width, -1.0), (width + 1, 1.0)] {
                near[at] -= sign * height;
            }
            self.known[first..first + width].iter_mut().for_each(|known| *known += height);
        }
    }

    /// The offsets that are known, and the partial and dead columns.
    pub(super) fn repairs(&self) -> Vec<Repair> {
        let columns = self.known.len();
        let mut repairs =
            Vec::from_iter(self.known.iter().map(|&offset| Repair { offset, ..Repair::default() }));
        let scale = self.strength.sqrt();
        let thresholds = Vec::from_iter(self.noise.iter().map(|n| (2.5 * n).max(0.01) / scale));
        // For each first column and each width, the segments that show a stripe.
        let mut seen = vec![[0; WIDEST]; columns];
        for line in self.changes.chunks(columns) {
            for first in (2..columns - 2).filter(|&first| line[first - 1].abs() > thresholds[first])
            {
                for width in 1..=self.widest.min(columns - 2 - first) {
                    let is_stripe = bump(&line[first - 1..=first + width]) > thresholds[first];
                    seen[first][width - 1] += usize::from(is_stripe);
                }
            }
        }
        let segments = (self.changes.len() / columns) as f64;
        for first in (0..columns).filter(|&first| self.sample.edges[first] == 0.0) {
            for (width, &seen) in (1..).zip(&seen[first]).filter(|(_, seen)| **seen >= 4) {
                let defect =
                    if seen as f64 > 0.55 * segments { Defect::Dead } else { Defect::Partial };
                for repair in &mut repairs[first..first + width] {
                    repair.defect = repair.defect.max(defect);
                }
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
}

/// What a sample that is round about the axis, such as a tube, adds to every angle alike.
struct Sample {
    /// Near a lasting change of slope or level, which no stripe makes, the size of that change.
    edges: Vec<f64>,
    /// The smooth second difference elsewhere.
    curvature: Vec<f64>,
}

impl Sample {
    fn new(steady: &[f64]) -> Self {
        let slope = sums(steady);
        let trend = running_median(&slope, 5);
        let turn = running(&trend, 3, |near| {
            largest(near) - near.iter().copied().fold(f64::INFINITY, f64::min)
        });
        let spikes: Vec<_> =
            slope.iter().zip(&trend).map(|(slope, trend)| (slope - trend).abs()).collect();
        let usual = median(turn.iter().copied());
        let rises: Vec<_> = slope.iter().zip(&trend).map(|(slope, trend)| slope - trend).collect();
        let level = sums(&rises);
        let peaks = running(&spikes, 3, largest);
        // The short reach keeps a stripe beside a wall from passing for a part of it.
        let wall = |j: usize| {
            let is_peak = spikes[j] > 0.03 && spikes[j] == peaks[j];
            if is_peak && is_wall(&level, j, 7) && is_wall(&level, j, 24) { spikes[j] } else { 0.0 }
        };
        let walls = running(&Vec::from_iter((0..steady.len()).map(wall)), 4, largest);
        let edge = |j: usize| {
            let turns = turn[j] > (0.2 * peaks[j]).max(8.0 * usual);
            if turns { turn[j].max(peaks[j]) } else { walls[j] }
        };
        let edges: Vec<_> = (0..steady.len()).map(edge).collect();
        let edges = running(&edges, 2, largest);

        let clear: Vec<_> = edges.iter().map(|&edge| f64::from(edge == 0.0)).collect();
        let bends = running(&trend, 1, |near| (near[near.len() - 1] - near[0]) / 2.0);
        let bends: Vec<_> = bends.iter().zip(&clear).map(|(bend, clear)| bend * clear).collect();
        let mean = |near: &[f64]| near.iter().sum::<f64>() / near.len() as f64;
        let smooth = |values: &[f64]| running(&running(values, 10, mean), 10, mean);
        let curvature = smooth(&bends)
            .iter()
            .zip(smooth(&clear))
            .map(|(sum, share)| sum / share.max(0.1))
            .collect();
        Self { edges, curvature }
    }
}

/// A thin wall is as narrow as a stripe, but the level does not come back behind it.
fn is_wall(level: &[f64], column: usize, reach: usize) -> bool {
    let near = &level[column.saturating_sub(reach)..level.len().min(column + reach + 1)];
    let [left, right] =
        [&near[..3], &near[near.len() - 3..]].map(|end| median(end.iter().copied()));
    let height = near
        .iter()
        .map(|level| (level - left).abs().max((level - right).abs()))
        .fold(0.0, f64::max);
    (right - left).abs() > 0.45 * height
}

/// The height of a stripe across the inner ones of these second differences. A stripe steps up
/// and down by the same amount, which a sample's edge does not.
fn bump(second: &[f64]) -> f64 {
    let last = second.len() - 1;
    let inner = if last == 2 { -0.5 } else { -1.0 };
    let steps = [second[0], inner * second[1], inner * second[last - 1], second[last]];
    let steps = steps.map(|step| step * steps[0].signum());
    let least = steps.into_iter().fold(f64::INFINITY, f64::min);
    if least > 0.4 * largest(&steps) { least } else { 0.0 }
}

/// The offsets whose second difference fits `target`, by weighted least squares with a penalty on
/// their size. The penalty is L1 up to `typical` and then grows more slowly, so that strong
/// stripes are removed whole. It is solved by reweighting.
fn fit_offsets(target: &[f64], weights: &[f64], typical: f64, penalty: f64) -> Vec<f64> {
    let n = target.len();
    let weight = |j: usize| weights.get(j).copied().unwrap_or(0.0);
    let pull = |j: usize| weight(j) * target.get(j).copied().unwrap_or(0.0);
    let mut offsets = vec![typical; n];
    for _ in 0..12 {
        // An LDLᵀ factorisation of the five-banded normal equations. Two leading rows are spare.
        let mut rows = vec![[1.0, 0.0, 0.0, 0.0]; 2];
        for (j, offset) in offsets.iter().enumerate() {
            let ([d2, _, m2, y2], [d1, l1, m1, y1]) = (rows[j], rows[j + 1]);
            let ridge = penalty / (offset.abs().max(0.01 * typical) * (typical + offset.abs()));
            let (before, after) = (j.wrapping_sub(1), j + 1);
            let d = weight(before) + 4.0 * weight(j) + weight(after) + ridge
                - l1 * l1 * d1
                - m2 * m2 * d2;
            let l = (-2.0 * (weight(j) + weight(after)) - l1 * m1 * d1) / d;
            let y = pull(before) - 2.0 * pull(j) + pull(after) - l1 * y1 - m2 * y2;
            rows.push([d, l, weight(after) / d, y]);
        }
        let mut later = [0.0; 2];
        for (offset, [d, l, m, y]) in offsets.iter_mut().zip(&rows[2..]).rev() {
            *offset = y / d - l * later[0] - m * later[1];
            later = [*offset, later[0]];
        }
    }
    offsets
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
        let repairs = diagnose(&Vec::from_iter((0..32 * 120).map(second)), 120, 1.0);
        for (column, repair) in repairs.iter().enumerate() {
            assert!((repair.offset - level(31, column)).abs() < 1e-3, "{column}: {repair:?}");
            assert_eq!(repair.defect, if column == 90 { Defect::Partial } else { Defect::None });
        }
        assert_eq!(repairs[90].neighbours, [89, 91]);
    }
}

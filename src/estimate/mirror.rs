//! Finds the column about which pairs of projections are mirror images.

use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use backray_math::fourier::fast_len;
use num_complex::Complex64;
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

/// Frequencies are weighted in this many bands, of even ratios.
const BANDS: usize = 14;

/// The slopes of two opposite projections. Slope `j` lies at column `j + 0.5`.
pub(super) struct Pair(pub(super) [Vec<f64>; 2]);

impl Pair {
    pub(super) fn new(first: &[f32], second: &[f32]) -> Self {
        Self(
            [first, second]
                .map(|line| line.windows(2).map(|pair| (pair[1] - pair[0]).into()).collect()),
        )
    }

    /// Each less the other. They are still mirror images, and all that stands still has gone.
    pub(super) fn moving(&self) -> Self {
        let less = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
        let [first, second] = &self.0;
        Self([less(first, second), less(second, first)])
    }
}

pub(super) struct Peak {
    pub(super) center: f64,
    pub(super) confidence: f64,
    /// Not at the edge of the search.
    inside: bool,
}

pub(super) struct Mirror {
    columns: usize,
    /// The sums of two mirrored slopes' numbers that are tried.
    sums: Range<usize>,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

impl Mirror {
    /// A search between two columns, which must be at least one from each edge.
    pub(super) fn new(columns: usize, [low, high]: [f64; 2]) -> Self {
        let (mut planner, len) = (FftPlanner::new(), fast_len(2 * columns));
        Self {
            columns,
            sums: (2.0 * low) as usize..(2.0 * high).ceil() as usize - 1,
            forward: planner.plan_fft_forward(len),
            inverse: planner.plan_fft_inverse(len),
        }
    }

    fn spectrum(&self, values: impl Iterator<Item = f64>) -> Vec<Complex64> {
        let mut line: Vec<_> = values.map(Complex64::from).collect();
        line.resize(self.forward.len(), Complex64::ZERO);
        self.forward.process(&mut line);
        line
    }

    /// The summed cross spectrum and power of pairs of lines.
    fn spectra(
        &self,
        lines: impl IndexedParallelIterator<Item = [Vec<f64>; 2]>,
    ) -> Vec<(Complex64, f64)> {
        let each: Vec<_> =
            lines.map(|pair| pair.map(|line| self.spectrum(line.into_iter()))).collect();
        // A mirror image has the opposite slope.
        let term = |m: usize, [a, b]: &[Vec<Complex64>; 2]| {
            (-a[m] * b[m], (a[m].norm_sqr() + b[m].norm_sqr()) / 2.0)
        };
        let sum = |m: usize| {
            each.iter()
                .map(|pair| term(m, pair))
                .fold((Complex64::ZERO, 0.0), |s, t| (s.0 + t.0, s.1 + t.1))
        };
        (0..self.forward.len()).map(sum).collect()
    }

    /// The best match to half a column, or `None` if it is at the edge of the search. Noise and
    /// stripes hide it at fine scales and overlaps blur it at coarse ones, so several are tried.
    pub(super) fn peak(&self, pairs: &[&Pair]) -> Option<Peak> {
        let scales =
            [1, 2, 4, 8, 16].into_iter().filter(|&reach| reach == 1 || 48 * reach <= self.columns);
        let peaks = scales.map(|reach| self.peak_at(pairs, reach));
        peaks.max_by(|a, b| a.confidence.total_cmp(&b.confidence)).filter(|peak| peak.inside)
    }

    fn peak_at(&self, pairs: &[&Pair], reach: usize) -> Peak {
        let smoothed: Vec<_> = pairs
            .par_iter()
            .map(|pair| pair.0.each_ref().map(|line| blur(&blur(line, reach), reach)))
            .collect();
        let mut products: Vec<_> =
            self.spectra(smoothed.par_iter().cloned()).iter().map(|sums| sums.0).collect();
        self.inverse.process(&mut products);
        let slopes = self.columns - 1;
        let mut energy = vec![0.0];
        for j in 0..slopes {
            energy.push(
                energy[j]
                    + smoothed.iter().map(|[a, b]| (a[j] * a[j] + b[j] * b[j]) / 2.0).sum::<f64>(),
            );
        }

        // Slopes j and `sum − j` meet when the axis is at (sum + 1) / 2. A narrow overlap matches
        // well by chance, so a little of the whole energy always counts against it.
        let score = |sum: usize| {
            let overlap = energy[(sum + 1).min(slopes)] - energy[(sum + 1).saturating_sub(slopes)];
            products[sum].re
                / products.len() as f64
                / (overlap + 0.02 * energy[slopes] + f64::MIN_POSITIVE)
        };
        let sums = &self.sums;
        let best =
            sums.clone().max_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(sums.start);
        let is_summit = |&sum: &usize| {
            sum.abs_diff(best) > 4 * reach && score(sum) >= score(sum - 1).max(score(sum + 1))
        };
        let rival = sums.clone().filter(is_summit).map(score).fold(0.0, f64::max);
        let lead = 1.0 - rival / score(best).max(f64::MIN_POSITIVE);
        let confidence = (score(best) * (3.0 * lead).min(1.0)).clamp(0.0, 1.0);
        let inside = best > sums.start + 1 && best + 2 < sums.end;
        Peak { center: (best + 1) as f64 / 2.0, confidence, inside }
    }

    /// How well the broad levels mirror each other about a centre, from −1 to 1. Slopes overlook
    /// that a wall has the sample on one side and air on the other.
    pub(super) fn level_match(&self, pairs: &[&Pair], center: f64) -> f64 {
        let sum = (2.0 * center).round() as usize;
        let overlap = sum.saturating_sub(self.columns - 1)..sum.min(self.columns - 1);
        let levels = |slopes: &[f64]| {
            let line: Vec<_> = slopes
                .iter()
                .scan(0.0, |level, slope| {
                    *level += slope;
                    Some(*level - slope / 2.0)
                })
                .collect();
            let mean = line.iter().sum::<f64>() / line.len() as f64;
            blur(&Vec::from_iter(line.iter().map(|level| level - mean)), line.len() / 32)
        };
        let (mut matched, mut power) = (0.0, f64::MIN_POSITIVE);
        for Pair(lines) in pairs {
            let [first, second] = lines.each_ref().map(|line| levels(&line[overlap.clone()]));
            for (a, b) in first.iter().zip(second.iter().rev()) {
                (matched, power) = (matched + 2.0 * a * b, power + a * a + b * b);
            }
        }
        matched / power
    }

    /// Sharpens a centre. Only the overlap is compared, and each band of frequencies counts by how
    /// well the two sides agree in it, which is the most likely estimate under noise.
    pub(super) fn refine(&self, pairs: &[&Pair], mut center: f64) -> f64 {
        let len = self.forward.len();
        let band =
            |m: usize| ((m as f64).ln() / (len as f64 / 2.0).ln() * BANDS as f64).max(5.0) as usize;
        for _ in 0..4 {
            let reach = center.min((self.columns - 1) as f64 - center);
            let window = |j: usize| {
                let inside = (reach - (j as f64 + 0.5 - center).abs()) / (0.15 * reach).max(2.0);
                (PI / 2.0 * inside.clamp(0.0, 1.0)).sin().powi(2)
            };
            let window: Vec<_> = (0..self.columns - 1).map(window).collect();
            let taper = |line: &Vec<f64>| {
                line.iter().zip(&window).map(|(value, weight)| value * weight).collect()
            };
            let spectra = self.spectra(pairs.par_iter().map(|pair| pair.0.each_ref().map(taper)));
            let aligned = |m: usize, center: f64| {
                (spectra[m].0 * Complex64::cis(TAU * m as f64 * (2.0 * center - 1.0) / len as f64))
                    .re
            };

            let mut bands = [[0.0; 3]; BANDS + 1];
            for m in 1..len / 2 {
                let [matched, power, count] = bands[band(m)];
                bands[band(m)] = [matched + aligned(m, center), power + spectra[m].1, count + 1.0];
            }
            let weights = bands.map(|[matched, power, count]| {
                let coherence = (matched / power.max(f64::MIN_POSITIVE)).clamp(0.0, 0.995);
                if power > 0.0 {
                    coherence.powi(2) / (1.0 - coherence.powi(2)) * count / power
                } else {
                    0.0
                }
            });
            let weights: Vec<_> = (1..len / 2).map(|m| weights[band(m)]).collect();
            let score = |center: f64| {
                weights.iter().zip(1..).map(|(weight, m)| weight * aligned(m, center)).sum::<f64>()
            };
            for step in [0.125, 0.01] {
                let near = (-8..=8)
                    .map(|k| center + step * f64::from(k))
                    .map(|center| (score(center), center));
                center = near
                    .fold(
                        (score(center), center),
                        |best, next| if next.0 > best.0 { next } else { best },
                    )
                    .1;
            }
        }
        center
    }
}

/// A running mean over `2 · reach + 1` values, with zeros beyond the ends.
fn blur(line: &[f64], reach: usize) -> Vec<f64> {
    let near = |j: usize| &line[j.saturating_sub(reach)..line.len().min(j + reach + 1)];
    (0..line.len()).map(|j| near(j).iter().sum::<f64>() / (2 * reach + 1) as f64).collect()
}

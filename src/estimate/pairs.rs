//! Makes pairs of opposite projections from a sinogram.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use backray_math::Angles;
use backray_math::fourier::{fast_len, root};
use backray_math::median;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::mirror::Pair;
use crate::frames::pieces;

/// A 360° scan's pairs are averaged into at most this many. All of them count.
const MOST_PAIRS: usize = 96;

/// The angles in order, as a path to resample.
pub(super) struct Pairing {
    /// Each angle from the first, with its projection's number.
    stops: Vec<(f64, usize)>,
    /// Even steps over half a turn.
    steps: usize,
    pub(super) is_full: bool,
}

impl Pairing {
    pub(super) fn new(angles: &Angles) -> Option<Self> {
        let mut stops: Vec<_> =
            angles.radians().iter().map(|angle| angle.rem_euclid(TAU)).zip(0..).collect();
        stops.sort_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
        // The path starts after the widest gap.
        let gap = |k: usize| {
            if k == 0 {
                stops[0].0 + TAU - stops[stops.len() - 1].0
            } else {
                stops[k].0 - stops[k - 1].0
            }
        };
        let start = (0..stops.len()).max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
        stops.rotate_left(start);
        let first = stops[0].0;
        stops.iter_mut().for_each(|stop| stop.0 = (stop.0 - first).rem_euclid(TAU));

        let span = stops[stops.len() - 1].0;
        let step = span / (stops.len() - 1) as f64;
        let covered =
            span + step > PI - 2f64.to_radians().max(step) && angles.missing_wedge().is_none();
        covered.then(|| Self {
            steps: ((PI / step).round() as usize).clamp(4, 4096),
            is_full: span > 1.45 * PI,
            stops,
        })
    }

    /// For a scan that stops short of its last step: the path cut as short again, and the ratio of
    /// its own gap to what that adds. A gap shifts the match in proportion, so the two give the
    /// match with none.
    pub(super) fn shortened(&self) -> Option<(Self, f64)> {
        let step = self.span() / (self.stops.len() - 1) as f64;
        let gap = PI - self.span() - step / 2.0;
        let kept = self.stops.partition_point(|stop| stop.0 <= self.span() - gap + step / 2.0);
        (gap > step && kept >= 2).then(|| {
            let shorter = Self { stops: self.stops[..kept].into(), ..*self };
            let ratio = gap / (self.span() - shorter.span()).max(step);
            (shorter, ratio)
        })
    }

    /// The projection at an angle from the first, read linearly.
    fn at(&self, sinogram: &[f32], columns: usize, angle: f64) -> Vec<f32> {
        let next = self.stops.partition_point(|stop| stop.0 < angle).clamp(1, self.stops.len() - 1);
        let [(from, a), (to, b)] = [self.stops[next - 1], self.stops[next]];
        let along =
            if to > from { ((angle - from) / (to - from)).clamp(0.0, 1.0) as f32 } else { 0.0 };
        let line = |number: usize| &sinogram[number * columns..][..columns];
        line(a).iter().zip(line(b)).map(|(a, b)| a + along * (b - a)).collect()
    }

    pub(super) fn pairs(&self, sinogram: &[f32], columns: usize) -> Vec<Pair> {
        if !self.is_full {
            return vec![self.junction(sinogram, columns)];
        }
        let step = PI / self.steps as f64;
        let count = (((self.span() - PI) / step) as usize + 1).min(self.steps);
        // Sums of mirror images are mirror images.
        let sum = |steps: Range<usize>, turn: f64| {
            let lines = steps.map(|k| self.at(sinogram, columns, turn + k as f64 * step));
            lines.fold(vec![0.0; columns], |sum, line| {
                sum.iter().zip(line).map(|(sum, value)| sum + value).collect()
            })
        };
        let groups = pieces(0..count, count.div_ceil(MOST_PAIRS));
        groups.map(|steps| Pair::new(&sum(steps.clone(), 0.0), &sum(steps, PI))).collect()
    }

    /// The projections just before the first and just after the last of half a turn.
    ///
    /// A sample inside the field of view leaves a double wedge of the sinogram's spectrum empty
    /// (Vo, Drakopoulos, Atwood and Reinhard, 2014), so what lies there comes from the two cut
    /// ends. Fitting them to it lets one correlation give Vo's metric for every centre at once.
    fn junction(&self, sinogram: &[f32], columns: usize) -> Pair {
        let (steps, len) = (self.steps, fast_len(columns + columns / 4));
        let mut planner = FftPlanner::new();
        let (along, around) = (planner.plan_fft_forward(len), planner.plan_fft_forward(2 * steps));
        let mut spectra = vec![Complex32::ZERO; steps * (len / 2 + 1)];
        let buffers =
            || [len, along.get_inplace_scratch_len()].map(|len| vec![Complex32::ZERO; len]);
        spectra.par_chunks_mut(len / 2 + 1).enumerate().for_each_init(
            buffers,
            |[slopes, scratch], (k, spectrum)| {
                let line = self.at(sinogram, columns, PI * k as f64 / steps as f64);
                // Slopes vanish off the detector even where the sample does not.
                slopes.clear();
                slopes.extend(line.windows(2).map(|pair| Complex32::from(pair[1] - pair[0])));
                slopes.resize(len, Complex32::ZERO);
                along.process_with_scratch(slopes, scratch);
                spectrum.copy_from_slice(&slopes[..=len / 2]);
            },
        );
        // The spectrum of a unit step at the start. One at the end alternates in sign.
        let cut: Vec<_> = (0..2 * steps)
            .map(|k| crate::kernels::narrow((Complex64::ONE - root(k, 2 * steps)).inv()))
            .collect();

        let fit = |frequency: usize, turns: &[Complex32]| {
            let reach = 0.55 * columns as f64 * TAU * frequency as f64 / len as f64;
            let edge = (reach as usize + 4).min(steps / 2);
            let [difference, sum] = [0, 1].map(|parity| {
                let wedge = (edge..=2 * steps - edge).filter(|k| k % 2 == parity);
                wedge.clone().map(|k| turns[k] * cut[k].conj()).sum::<Complex32>()
                    / wedge.map(|k| cut[k].norm_sqr()).sum::<f32>()
            });
            [(sum + difference) / 2.0, (sum - difference) / 2.0]
        };
        // Several at a time, since a frequency's values lie a whole spectrum apart.
        let fit_some = |some: Range<usize>| {
            let mut turns = vec![Complex32::ZERO; some.len() * 2 * steps];
            for (step, spectrum) in spectra.chunks(len / 2 + 1).enumerate() {
                let own = turns.chunks_exact_mut(2 * steps).zip(&spectrum[some.clone()]);
                own.for_each(|(turns, value)| turns[step] = *value);
            }
            around.process(&mut turns);
            Vec::from_iter(some.zip(turns.chunks(2 * steps)).map(|(own, turns)| fit(own, turns)))
        };
        let bands = Vec::from_iter(pieces(0..len / 2 + 1, 8));
        let ends: Vec<_> = bands.into_par_iter().flat_map_iter(fit_some).collect();
        let inverse = planner.plan_fft_inverse(len);
        Pair([0, 1].map(|end| {
            let mut line: Vec<_> = (0..len)
                .map(|m| if m <= len / 2 { ends[m][end] } else { ends[len - m][end].conj() })
                .collect();
            inverse.process(&mut line);
            line[..columns - 1].iter().map(|value| f64::from(value.re) / len as f64).collect()
        }))
    }

    /// Single opposite frames, for a sample that is wider than the view and so has no fixed mass.
    pub(super) fn opposites(&self, sinogram: &[f32], columns: usize) -> Vec<Pair> {
        let spare = self.span() - PI;
        let starts = if self.is_full { vec![0.0, spare / 3.0, spare / 1.5] } else { vec![0.0] };
        let at = |angle: f64| self.at(sinogram, columns, angle);
        starts.into_iter().map(|start| Pair::new(&at(start), &at(start + PI))).collect()
    }

    /// The columns by which [`Pairing::opposites`] may mislead, if the scan stops short of 180°.
    pub(super) fn slack(&self, columns: usize) -> f64 {
        (PI - self.span()).max(0.0) * columns as f64 / 4.0
    }

    fn span(&self) -> f64 {
        self.stops[self.stops.len() - 1].0
    }

    /// The centre of mass circles the axis, so a sinusoid fitted to it has the axis as its mean.
    pub(super) fn center_of_mass(&self, sinogram: &[f32], columns: usize) -> Option<f64> {
        let (mut normal, mut right, mut masses) = ([[0.0; 3]; 3], [0.0; 3], Vec::new());
        let ends = sinogram
            .chunks(columns)
            .flat_map(|line| [line[0], line[1], line[columns - 2], line[columns - 1]]);
        let air = median(ends.map(f64::from));
        for &(angle, number) in &self.stops {
            let line =
                sinogram[number * columns..][..columns].iter().map(|&value| f64::from(value) - air);
            let (mass, moment) =
                line.zip(0..).fold((0.0, 0.0), |(m, s), (v, j)| (m + v, s + v * f64::from(j)));
            let basis = [1.0, angle.cos(), angle.sin()];
            for (k, value) in basis.iter().enumerate() {
                right[k] += value * moment / mass;
                normal[k] = std::array::from_fn(|l| normal[k][l] + value * basis[l]);
            }
            masses.push(mass);
        }
        let mass = median(masses.iter().copied());
        let steady = median(masses.iter().map(|other| (other - mass).abs())) < 0.05 * mass;
        let volume = |a: [f64; 3], b: [f64; 3], c: [f64; 3]| {
            (0..3)
                .map(|k| a[k] * (b[(k + 1) % 3] * c[(k + 2) % 3] - b[(k + 2) % 3] * c[(k + 1) % 3]))
                .sum::<f64>()
        };
        let center = volume(right, normal[1], normal[2]) / volume(normal[0], normal[1], normal[2]);
        (steady && center.is_finite()).then_some(center)
    }
}

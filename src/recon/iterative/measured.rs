//! What the solvers learn from the projections: their scale, their noise, and how far the sample goes.

use std::ops::Range;

use backray_math::{Axis, System};
use rayon::prelude::*;

use super::room::Overhang;

/// The sample is there where the mean projection passes this share of its peak.
const FAINT: f64 = 0.03;

/// Some rows of attenuation that is stored as (angles, rows, columns).
#[derive(Clone)]
pub(crate) struct Measured<'a> {
    pub(super) values: &'a [f32],
    pub(super) shape: [usize; 3],
    pub(super) rows: Range<usize>,
    /// That of the whole detector, if these are only some of its rows.
    pub(super) whole: Option<Character>,
}

/// What a solver's settings are chosen by.
#[derive(Clone, Copy)]
pub(super) struct Character {
    /// The root mean square of the values, and of their noise.
    pub(super) size: f64,
    pub(super) noise: f64,
    /// Whether the sample passes the edge of the view.
    is_wide: bool,
}

impl<'a> Measured<'a> {
    pub(crate) fn new(values: &'a [f32], shape: [usize; 3]) -> Self {
        Self { values, shape, rows: 0..shape[1], whole: None }
    }

    /// Some of its rows.
    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        Self { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..self.clone() }
    }

    /// One row in each projection.
    pub(super) fn sinogram(&self, row: usize) -> impl Iterator<Item = &'a [f32]> + use<'a> {
        let [_, rows, columns] = self.shape;
        self.values.chunks(columns).skip(self.rows.start + row).step_by(rows)
    }

    /// Each row's largest size and its sum of squares.
    pub(super) fn sizes(&self) -> Vec<[f64; 2]> {
        let add = |[most, squares]: [f64; 2], &value: &f32| {
            [most.max(value.abs().into()), squares + f64::from(value).powi(2)]
        };
        (0..self.rows.len())
            .into_par_iter()
            .map(|row| self.sinogram(row).flatten().fold([0.0; 2], add))
            .collect()
    }

    /// The deviation of white noise, from the median second difference along some of the lines.
    pub(super) fn noise(&self) -> f64 {
        let ([angles, rows, columns], count) = (self.shape, self.rows.len());
        let lines = (angles * count).min((1 << 18) / columns + 1);
        let line = |k: usize| {
            let index = k * angles * count / lines;
            &self.values[(index % angles * rows + self.rows.start + index / angles) * columns..]
                [..columns]
        };
        let bend = |v: &[f32]| (f64::from(v[0]) - 2.0 * f64::from(v[1]) + f64::from(v[2])).abs();
        let mut bends = Vec::from_iter((0..lines).flat_map(|k| line(k).windows(3).map(bend)));
        let middle = bends.len() / 2;
        if bends.is_empty() {
            0.0
        } else {
            *bends.select_nth_unstable_by(middle, f64::total_cmp).1 / (0.6745 * 6f64.sqrt())
        }
    }

    pub(super) fn character(&self, system: &System) -> Character {
        let squares: f64 = self.sizes().iter().map(|[_, squares]| squares).sum();
        let size = (squares / (self.rows.len() * system.sinogram_len()) as f64).sqrt();
        Character { size, noise: self.noise(), is_wide: self.overhang(system).is_wide }
    }

    /// Where the sample goes on beyond the shadow of a system's volume, or beyond the detector.
    pub(super) fn overhang(&self, system: &System) -> Overhang {
        let (scan, [views, _, columns]) = (&system.acquisition, self.shape);
        let hull = scan.hull(0..scan.slices() as isize);
        // Over a full turn, what passes the nearer edge is seen from the other side.
        let last = (columns - 1) as f64;
        let [left, right] = match scan.views().axis().filter(|_| scan.is_full_turn()) {
            Some(Axis { seen_at: [center, _], .. }) => {
                [center - center.max(last - center), center.max(last - center) + center]
            }
            None => [0.0, last],
        };
        // Each view's columns up to the first of these, and from the second on.
        let sides = Vec::from_iter(scan.matrices().iter().map(|view| {
            let [low, high] = view.columns_seeing(&hull);
            [low.max(left) + 2.5, high.min(right) - 0.5].map(|edge| (edge as usize).min(columns))
        }));
        let add = |sums: &mut [f64], values: &mut dyn Iterator<Item = &f32>| {
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum += f64::from(value) / views as f64);
        };
        // Of the whole line, and outwards from each side.
        let means = |row: usize| {
            let mut means = [0; 3].map(|_| vec![0.0; columns]);
            for (line, &[left, right]) in self.sinogram(row).zip(&sides) {
                means[0]
                    .iter_mut()
                    .zip(line)
                    .for_each(|(sum, &value)| *sum += f64::from(value) / views as f64);
                add(&mut means[1], &mut line[..left].iter().rev());
                add(&mut means[2], &mut line[right..].iter());
            }
            means
        };
        let means: Vec<_> = (0..self.rows.len()).into_par_iter().map(means).collect();
        let peak =
            means.iter().flat_map(|[all, ..]| all).fold(0f64, |most, mean| most.max(mean.abs()));
        let least = (FAINT * peak).max(6.0 * self.noise() / (views as f64).sqrt());
        // A single column may only be a faulty one.
        let shows =
            |means: &[f64]| means.windows(2).any(|pair| pair[0].abs().min(pair[1].abs()) > least);

        let at_end = |end: usize| {
            let mut mean = vec![0.0; columns];
            for (index, view) in scan.matrices().iter().enumerate() {
                let row = (view.rows_seeing(&hull)[end].round() as usize)
                    .saturating_sub(system.rows.start);
                let row = self.rows.start + row.min(self.rows.len() - 1);
                add(&mut mean, &mut self.values[(index * self.shape[1] + row) * columns..].iter());
            }
            shows(&mean)
        };
        let is_wide = self.whole.is_some_and(|whole| whole.is_wide)
            || means.iter().any(|[_, left, right]| shows(left) || shows(right));
        Overhang {
            is_wide,
            rows: if system.is_planar() && self.rows.len() == 1 {
                [false; 2]
            } else {
                [0, 1].map(at_end)
            },
        }
    }
}

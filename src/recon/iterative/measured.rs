//! What the solvers learn from the projections: their scale, their noise, and how far the sample goes.

use std::ops::Range;

use backray_math::System;
use rayon::prelude::*;

use super::overhang::{Edges, Profiles};
use super::room::Overhang;
use super::space::OnCard;

/// The least rows and values that stand for a whole detector.
const SAMPLED: [usize; 2] = [32, 1 << 20];
/// The median size of the second differences of white noise, beside its deviation.
const MEDIAN_BEND: f64 = 1.652;

/// Some views and rows of attenuation that is stored as (angles, rows, columns).
#[derive(Clone)]
pub(crate) struct Measured<'a> {
    values: &'a [f32],
    shape: [usize; 3],
    rows: Range<usize>,
    /// In the place of `values`: their sinograms on a GPU, and what was found from them there.
    card: Option<(OnCard<'a>, &'a Digest)>,
}

/// All that a solver needs to know of projections that it does not see on the host.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Digest {
    /// Each row's largest size and its sum of squares.
    pub sizes: Vec<[f64; 2]>,
    /// The median size of the second differences along the rows.
    pub bend: f64,
    pub profiles: Profiles,
}

impl Digest {
    pub(super) fn overhang(&self, system: &System) -> Overhang {
        self.profiles.overhang(system, self.bend / MEDIAN_BEND)
    }
}

/// What total variation's settings are chosen by. A part of a volume takes the whole's.
#[derive(Clone, Copy)]
pub(super) struct Character {
    /// The root mean square of the values, their largest, and the deviation of their noise.
    pub(super) size: f64,
    pub(super) largest: f64,
    pub(super) noise: f64,
    /// A row that has much of the sample.
    pub(super) typical_row: usize,
}

/// The rows that a detector's [`Character`] is taken from.
pub(super) fn sampled_rows(whole: &System) -> Vec<usize> {
    let height = whole.rows.len();
    let count = height.min(SAMPLED[0].max(SAMPLED[1] / whole.sinogram_len()));
    (0..count).map(|k| (2 * k + 1) * height / (2 * count)).collect()
}

impl<'a> Measured<'a> {
    pub(crate) fn new(values: &'a [f32], shape: [usize; 3]) -> Self {
        Self { values, shape, rows: 0..shape[1], card: None }
    }

    /// From a buffer of (rows, angles, columns).
    pub(super) fn of_buffer(
        buffer: &'a wgpu::Buffer,
        digest: &'a Digest,
        shape: [usize; 3],
    ) -> Self {
        let planes = OnCard { buffer, first: 0, stride: shape[0] * shape[2] };
        Self { card: Some((planes, digest)), ..Self::new(&[], shape) }
    }

    /// Some of its rows.
    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        Self { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..self.clone() }
    }

    /// Some of its views.
    pub(super) fn in_views(&self, views: Range<usize>) -> Self {
        let [_, rows, columns] = self.shape;
        let moved =
            |planes: OnCard<'a>| OnCard { first: planes.first + views.start * columns, ..planes };
        Self {
            values: self
                .values
                .get(views.start * rows * columns..views.end * rows * columns)
                .unwrap_or_default(),
            shape: [views.len(), rows, columns],
            rows: self.rows.clone(),
            card: self.card.map(|(planes, digest)| (moved(planes), digest)),
        }
    }

    /// Where its sinograms are, if they are on a GPU.
    pub(super) fn on_card(&self) -> Option<OnCard<'a>> {
        self.card.map(|(planes, _)| OnCard {
            first: planes.first + self.rows.start * planes.stride,
            ..planes
        })
    }

    fn line(&self, view: usize, row: usize) -> &'a [f32] {
        let [_, rows, columns] = self.shape;
        &self.values[(view * rows + self.rows.start + row) * columns..][..columns]
    }

    /// One row in each projection.
    pub(super) fn sinogram(&self, row: usize) -> impl Iterator<Item = &'a [f32]> {
        (0..self.shape[0]).map(move |view| self.line(view, row))
    }

    /// The largest size and the sum of squares of each of these rows.
    pub(super) fn sizes(&self, rows: &[usize]) -> Vec<[f64; 2]> {
        let add = |[most, squares]: [f64; 2], &value: &f32| {
            [most.max(value.abs().into()), squares + f64::from(value).powi(2)]
        };
        let of = |&row: &usize| match self.card {
            Some((_, digest)) => digest.sizes[self.rows.start + row],
            None => self.sinogram(row).flatten().fold([0.0; 2], add),
        };
        rows.par_iter().map(of).collect()
    }

    /// The deviation of white noise, from the median second difference along some of these rows' lines.
    fn noise(&self, rows: &[usize]) -> f64 {
        let [angles, _, columns] = self.shape;
        let lines = (angles * rows.len()).min((1 << 18) / columns + 1);
        let line = |k: usize| {
            let index = k * angles * rows.len() / lines;
            self.line(index % angles, rows[index / angles])
        };
        let median = || {
            let bend =
                |v: &[f32]| (f64::from(v[0]) - 2.0 * f64::from(v[1]) + f64::from(v[2])).abs();
            let mut bends = Vec::from_iter((0..lines).flat_map(|k| line(k).windows(3).map(bend)));
            let middle = bends.len() / 2;
            if bends.is_empty() {
                0.0
            } else {
                *bends.select_nth_unstable_by(middle, f64::total_cmp).1
            }
        };
        self.card.map_or_else(median, |(_, digest)| digest.bend) / MEDIAN_BEND
    }

    /// From these of its rows, which are the detector's `sampled` ones.
    pub(super) fn character(&self, rows: &[usize], sampled: &[usize]) -> Character {
        let sizes = self.sizes(rows);
        let squares: f64 = sizes.iter().map(|[_, squares]| squares).sum();
        let mut passed = 0.0;
        let halfway = sizes.iter().position(|[_, more]| {
            passed += more;
            passed >= squares / 2.0
        });
        Character {
            size: (squares / (rows.len() * self.shape[0] * self.shape[2]) as f64).sqrt(),
            largest: sizes.iter().fold(0.0, |most, [size, _]| size.max(most)),
            noise: self.noise(rows),
            typical_row: sampled[halfway.unwrap_or(0)],
        }
    }

    /// Where the sample goes on beyond the shadow of a system's volume, or beyond the detector.
    pub(super) fn overhang(&self, system: &System) -> Overhang {
        if let Some((_, digest)) = self.card {
            return digest.overhang(system);
        }
        let rows = self.rows.len();
        let profiles = Edges::new(system, rows).profiles(rows, |view, row| self.line(view, row));
        profiles.overhang(system, self.noise(&Vec::from_iter(0..rows)))
    }
}

//! What the solvers learn from the projections: their scale, their noise, and how far the sample goes.

use std::ops::Range;

use backray_math::{Acquisition, MAX_WIDTH, System};
use rayon::prelude::*;

/// The sample is there where the mean projection passes this share of its peak.
const FAINT: f64 = 0.03;
/// A sample wider than the view is modelled in slices this many times as wide.
const WIDER: f64 = 1.5;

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
        let size = (squares / (self.rows.len() * system.geometry().sinogram_len()) as f64).sqrt();
        let is_wide = self.room_for(system).geometry().size() > system.geometry().size();
        Character { size, noise: self.noise(), is_wide }
    }

    /// The system with room for all that these rays cross: wider slices if the sample passes the
    /// edge of the view, and more of them if it passes an end.
    pub(super) fn room_for(&self, system: &System) -> System {
        let (geometry, scan, [angles, _, columns]) =
            (system.geometry(), &system.acquisition, self.shape);
        let mean = |row: usize| {
            let mut sums = vec![0.0; columns];
            for line in self.sinogram(row) {
                sums.iter_mut()
                    .zip(line)
                    .for_each(|(sum, &value)| *sum += f64::from(value) / angles as f64);
            }
            sums
        };
        let means: Vec<_> = (0..self.rows.len()).into_par_iter().map(mean).collect();
        let peak = means.iter().flatten().fold(0f64, |most, mean| most.max(mean.abs()));
        let least = (FAINT * peak).max(6.0 * self.noise() / (angles as f64).sqrt());
        // A single column may only be a faulty one.
        let shows =
            |means: &[f64]| means.windows(2).any(|pair| pair[0].abs().min(pair[1].abs()) > least);

        // Over a full turn, what passes the nearer edge is seen from the other side.
        let (center, last) = (geometry.center(), (columns - 1) as f64);
        let (far, is_full) = (
            center.max(last - center),
            geometry.angles().over_full_turn().missing_wedge().is_none(),
        );
        let [left, right] =
            [center, last - center].map(|own| if is_full { far } else { own }.min(scan.radius()));
        let [left, right] =
            [center - left + 2.5, center + right - 0.5].map(|edge| (edge as usize).min(columns));
        let is_wide = self.whole.is_some_and(|whole| whole.is_wide)
            || means.iter().any(|means| shows(&means[..left]) || shows(&means[right..]));
        let acquisition = is_wide.then(|| widened(scan)).flatten().unwrap_or_else(|| scan.clone());

        lengthened(
            System { acquisition, ..system.clone() },
            [0, means.len() - 1].map(|row| shows(&means[row])),
        )
    }
}

/// The most that [`Measured::room_for`] makes of a system.
pub(super) fn most_room(system: &System) -> System {
    let acquisition = widened(&system.acquisition).unwrap_or_else(|| system.acquisition.clone());
    lengthened(System { acquisition, ..system.clone() }, [true; 2])
}

/// With every slice that its rays cross, also beyond those of the detector's ends that are `open`.
fn lengthened(system: System, open: [bool; 2]) -> System {
    let (height, beam) = (system.acquisition.height() as isize, system.acquisition.beam());
    // In laminography every row sees the sample, however thin it is.
    let [below, above] = open.map(|open| if open && beam.lamino() == 0.0 { height + 8 } else { 0 });
    System { slices: system.crossed(-below..height + above), ..system }
}

/// The same scan with wider slices, as far as they stay clear of the source.
fn widened(scan: &Acquisition) -> Option<Acquisition> {
    let (geometry, size) = (scan.geometry(), scan.geometry().size());
    let clear = scan.beam().source_to_axis().map_or(f64::INFINITY, |distance| 0.7 * distance);
    let radius = (WIDER * size.max(geometry.width()) as f64 / 2.0)
        .min(clear)
        .min(MAX_WIDTH as f64 / 2.0 - 1.0);
    let wide =
        geometry.clone().with_size(size + 2 * (radius - size as f64 / 2.0).ceil() as usize).ok()?;
    let wide = Acquisition::new(wide.with_mask(true), scan.height(), scan.beam().clone()).ok()?;
    (radius > scan.radius()).then_some(wide)
}

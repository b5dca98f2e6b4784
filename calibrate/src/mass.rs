//! Slow drift, from what a parallel beam keeps: each row's mass is the same at every angle, and the
//! centre of mass follows a sine (Helgason, 1965; Ludwig, 1966).
//!
//! A volume can bend to hide a slow drift, so matching frames to it leaves one.

use nalgebra::{DMatrix, DVector};

use crate::edges::is_surrounded;
use crate::level::{Image, Level};
use crate::model::{Model, Unknown};
use crate::stack::{Stack, Taps};

/// Fewer rows could be matched by chance.
const LEAST_ROWS: usize = 12;
/// Frames are averaged over about this share of the scan.
const SMOOTHING: f64 = 0.02;
const ROUNDS: usize = 4;

/// A volume hides no more than so many of a level's pixels. Beyond that, it is the beam that changes.
const HIDDEN: f64 = 1.5;

/// Frames that fit as they are need more proof of a drift than those that the search has moved.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Frames {
    Still,
    Moved,
}

/// Each of a level's frames' drift in pixels, and the RMS that other causes could give it.
struct Drift {
    pixels: DVector<f64>,
    doubt: f64,
}

impl Drift {
    fn is_plain(&self, frames: Frames) -> bool {
        let bar = if frames == Frames::Still { 2.0 } else { 1.0 };
        self.pixels.norm() > bar * self.doubt * (self.pixels.len() as f64).sqrt()
    }
}

/// Takes any plain drift out of every frame, across the axis and along it, and returns which it did.
pub(crate) fn steady(
    stack: &Stack,
    model: &mut Model,
    allowed: [bool; 2],
    state: Frames,
) -> [bool; 2] {
    let is_parallel = [Unknown::Convergence, Unknown::Lean].iter().all(|&k| model.values[k] == 0.0);
    if !is_parallel || !is_surrounded(stack) {
        return [false; 2];
    }
    let level = Level::with_every_row(stack, model);
    let frames = &level.stack.frames;
    // Rows come first, since the centre of mass is that of the same rows.
    let [along, across] = [1, 0].map(|way| {
        for round in 0..ROUNDS {
            let masses = Masses::new(&level, model).filter(|_| allowed[way]);
            let drift =
                masses.and_then(
                    |masses| if way == 0 { masses.across(model) } else { masses.along(state) },
                );
            let drift =
                drift.filter(|drift| drift.pixels.iter().all(|by| by.abs() < HIDDEN * level.pitch));
            let Some(Drift { pixels, .. }) =
                drift.filter(|drift| round > 0 || drift.is_plain(state))
            else {
                return round > 0;
            };
            for frame in 0..model.angles.len() {
                let next =
                    frames.partition_point(|&other| other < frame).clamp(1, frames.len() - 1);
                let share = (frame as f64 - frames[next - 1] as f64)
                    / (frames[next] - frames[next - 1]) as f64;
                let mut moved = [0.0; 3];
                moved[way] = pixels[next - 1] + share * (pixels[next] - pixels[next - 1]);
                model.nudge(frame, moved);
            }
        }
        true
    });
    [across, along]
}

/// A level's frames, with the rows that all of them have.
struct Masses<'a> {
    level: &'a Level,
    images: Vec<Image>,
    rows: Vec<usize>,
}

impl<'a> Masses<'a> {
    fn new(level: &'a Level, model: &Model) -> Option<Self> {
        let (images, middle) = (level.images(model), level.columns / 2 * level.rows);
        let is_seen = |row: &usize| images.iter().all(|image| image.seen[middle + row] > 0.99);
        let rows = Vec::from_iter((0..level.rows).filter(is_seen));
        (!rows.is_empty()).then_some(Self { level, images, rows })
    }

    fn value(&self, frame: usize, column: usize, row: usize) -> f64 {
        self.images[frame].values[column * self.level.rows + row].into()
    }

    /// From how the rows' masses move.
    fn along(&self, frames: Frames) -> Option<Drift> {
        let (count, len) = (self.images.len(), self.rows.len());
        (len >= LEAST_ROWS).then_some(())?;
        let mass = |frame, row: usize| {
            (0..self.level.columns).map(|column| self.value(frame, column, self.rows[row])).sum()
        };
        let masses = smoothed(&DMatrix::from_fn(count, len, mass));
        let mean = masses.row_mean();
        let excess =
            DMatrix::from_fn(len - 2, count, |row, frame| masses[(frame, row + 1)] - mean[row + 1]);
        // Beam hardening changes a frame's masses by a factor, and a beam that wanders adds a slope.
        // In a smooth sample so does a drift, which is the likelier if the search has moved the frames.
        let causes = if frames == Frames::Still { 3 } else { 2 };
        let others =
            DMatrix::from_fn(len - 2, causes, |row, k| [mean[row + 1], 1.0, row as f64][k]);
        let effect = DMatrix::from_fn(len - 2, 1, |row, _| {
            (mean[row] - mean[row + 2]) / 2.0 / self.level.rise
        });
        let (excess, effect) = (unexplained(&excess, &others)?, unexplained(&effect, &others)?);
        let pixels = (excess.transpose() * &effect).column(0) / effect.norm_squared();
        let left = excess - &effect * pixels.transpose();
        Some(Drift { pixels, doubt: left.norm() / effect.norm() / (count as f64).sqrt() })
    }

    /// From how the centre of mass leaves its sine.
    fn across(&self, model: &Model) -> Option<Drift> {
        let (level, count, columns) = (self.level, self.images.len(), self.level.columns);
        let sum = |frame, column| self.rows.iter().map(|&row| self.value(frame, column, row)).sum();
        let profiles = DMatrix::from_fn(count, columns, sum);
        // A beam that wanders tips the level of the air, which the first and last columns show.
        let levelled = DMatrix::from_fn(count, columns, |frame, column| {
            let [first, last] = [profiles[(frame, 0)], profiles[(frame, columns - 1)]];
            profiles[(frame, column)]
                - first
                - (last - first) * column as f64 / (columns - 1) as f64
        });
        let places = DVector::from_fn(columns, |column, _| {
            (column as f64 - (columns - 1) as f64 / 2.0) * level.pitch
        });
        let sine = DMatrix::from_fn(count, 3, |at, k| {
            let (sin, cos) = model.angle(level.stack.frames[at]).sin_cos();
            [1.0, cos, sin][k]
        });
        let mass = levelled.sum() / count as f64;
        let drift = |profiles: &DMatrix<f64>| {
            let centers = DMatrix::from_columns(&[profiles * &places / mass]);
            Some(smoothed(&unexplained(&centers, &sine)?).column(0).into_owned())
        };
        let (pixels, other) = (drift(&profiles)?, drift(&levelled)?);
        // Mass that comes and goes, as beam hardening makes it, may lie anywhere in the sample.
        let radius = ((&levelled * places.map(|place| place * place)).mean() / mass).sqrt();
        let change =
            smoothed(&DMatrix::from_columns(&[profiles.column_sum()])).variance().sqrt() / mass;
        let doubt = (radius * change).hypot((&pixels - other).norm() / (count as f64).sqrt());
        Some(Drift { pixels, doubt })
    }
}

/// Each column, averaged over neighbouring frames.
fn smoothed(values: &DMatrix<f64>) -> DMatrix<f64> {
    let count = values.nrows();
    let Taps(taps) =
        Taps::gaussian((0..count).map(|frame| frame as f64), SMOOTHING * count as f64, count);
    DMatrix::from_fn(count, values.ncols(), |frame, column| {
        let (first, weights) = &taps[frame];
        let each = weights.iter().zip(*first..);
        each.map(|(&weight, other)| f64::from(weight) * values[(other, column)]).sum::<f64>()
    })
}

/// What no mixture of the `causes`' columns explains of each column.
fn unexplained(values: &DMatrix<f64>, causes: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    causes.iter().all(|cause| cause.is_finite()).then_some(())?;
    let basis = causes.clone().qr().q();
    Some(values - &basis * (basis.transpose() * values))
}

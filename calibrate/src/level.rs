//! Frames at one scale, on an ideal detector that is upright and faces the source.

use rayon::prelude::*;

use crate::model::{Model, Unknown};
use crate::stack::{Stack, Taps};

/// Frames are blurred by this many of a level's pixels, so that its voxels can follow them.
const BLUR: f64 = 0.8;
/// Fewer rows than this are averaged into one, and show nothing along the axis.
const LEAST_ROWS: usize = 8;
/// A low detector keeps this many.
const LEAST_LINES: usize = 12;

/// The most columns, rows and views of a level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scale {
    pub(crate) columns: usize,
    pub(crate) rows: usize,
    pub(crate) views: usize,
}

/// From blurred to sharp. Most unknowns show across the axis, so rows stay few.
pub(crate) const SCALES: [Scale; 4] = [
    Scale { columns: 24, rows: 24, views: 48 },
    Scale { columns: 48, rows: 24, views: 96 },
    Scale { columns: 96, rows: 24, views: 192 },
    Scale { columns: 192, rows: 12, views: 256 },
];

impl Scale {
    /// With enough rows to show a frame's move along the axis.
    pub(crate) fn isotropic(self) -> Self {
        Self { rows: 96, ..self }
    }

    /// The rows and columns that may be averaged as frames of this shape are read.
    pub(crate) fn bin(&self, shape: [usize; 2]) -> [usize; 2] {
        shape.map(|len| (2 * len / (3 * self.columns)).max(1))
    }

    pub(crate) fn grid(&self, model: &Model) -> Grid {
        let (width, height) = (model.shape[1] as f64, model.shape[0] as f64 * model.aspect);
        let pitch = (width / self.columns as f64).max(1.0);
        let lines = match model.shape[0] {
            ..LEAST_ROWS => 1,
            rows => ((height / pitch).round() as usize).max(LEAST_LINES).min(rows),
        };
        let rows = lines.min(self.rows);
        Grid {
            columns: (width / pitch).round() as usize,
            rows,
            pitch,
            rise: height / rows as f64,
            lines,
        }
    }
}

/// A level's detector.
pub(crate) struct Grid {
    pub(crate) columns: usize,
    pub(crate) rows: usize,
    /// A pixel's width and height, in widths of the detector's.
    pub(crate) pitch: f64,
    pub(crate) rise: f64,
    /// Frames are first resampled on this many lines, which are no farther apart than the columns.
    lines: usize,
}

impl Grid {
    /// How far a column lies across the axis, in the detector's pixels.
    pub(crate) fn across(&self, model: &Model, column: f64) -> f64 {
        (column + 0.5) * self.pitch - 0.5 - model.values[Unknown::Center]
    }

    /// How far a row lies along it from the middle.
    pub(crate) fn along(&self, row: usize) -> f64 {
        (row as f64 - (self.rows - 1) as f64 / 2.0) * self.rise
    }

    fn spacing(&self) -> f64 {
        self.rise * self.rows as f64 / self.lines as f64
    }
}

pub(crate) struct Level {
    pub(crate) scale: Scale,
    pub(crate) stack: Stack,
    grid: Grid,
    /// What makes rows of the lines.
    merge: Taps,
}

impl std::ops::Deref for Level {
    type Target = Grid;

    fn deref(&self) -> &Grid {
        &self.grid
    }
}

/// One frame on that detector, column by column.
pub(crate) struct Image {
    pub(crate) values: Vec<f32>,
    /// From 1 where it was measured to 0 where it was not.
    pub(crate) seen: Vec<f32>,
}

impl Level {
    pub(crate) fn new(stack: &Stack, scale: Scale, model: &Model) -> Self {
        Self::on(stack, scale, scale.grid(model), model)
    }

    /// A coarse one with as many rows as the stack.
    pub(crate) fn with_every_row(stack: &Stack, model: &Model) -> Self {
        let scale = Scale { views: usize::MAX, ..SCALES[1] };
        let grid = scale.grid(model);
        let rows = if grid.lines > 1 { stack.shape[0] } else { 1 };
        let rise = model.shape[0] as f64 * model.aspect / rows as f64;
        Self::on(stack, scale, Grid { rows, lines: rows, rise, ..grid }, model)
    }

    fn on(stack: &Stack, scale: Scale, grid: Grid, model: &Model) -> Self {
        let step = grid.lines as f64 / grid.rows as f64;
        let places = (0..grid.rows).map(|row| (row as f64 + 0.5) * step - 0.5);
        Self {
            scale,
            stack: stack
                .blurred(scale.views, [BLUR * grid.spacing() / model.aspect, BLUR * grid.pitch]),
            merge: Taps::gaussian(places, BLUR * (step * step - 1.0).sqrt(), grid.lines),
            grid,
        }
    }

    /// Its frames as a model places them. Their values are integrals over depth, not over length.
    pub(crate) fn images(&self, model: &Model) -> Vec<Image> {
        let [center, tilt, slant, convergence, lean, _] = model.values.0;
        let ((sin, cos), (slant_sin, slant_cos)) = (tilt.sin_cos(), slant.sin_cos());
        let [bottom, right] = model.shape.map(|len| (len - 1) as f64);
        let spacing = self.spacing();
        let nearest = |row: f64| convergence * (bottom / 2.0 - row) * model.aspect;
        let slope = model.nearest_row.map_or(lean, nearest);

        let image = |(&frame, pixels): (&usize, &Vec<f32>)| {
            let [mut values, mut seen] = [(); 2].map(|()| vec![0.0; self.lines * self.columns]);
            let [dx, dy, _] = model.moves[frame];
            for column in 0..self.columns {
                let x = self.across(model, column as f64);
                let a = x / (slant_cos - convergence * x * slant_sin);
                for line in 0..self.lines {
                    let y = (line as f64 - (self.lines - 1) as f64 / 2.0) * spacing;
                    let b = y + slant_sin * a * (convergence * y + lean);
                    let u = center + dx + a * cos + b * sin;
                    let v = bottom / 2.0 + dy + (b * cos - a * sin) / model.aspect;
                    let oblique =
                        1.0 + (convergence * x).powi(2) + (convergence * y + slope).powi(2);
                    let at = line * self.columns + column;
                    values[at] = self.stack.at(pixels, [u, v]) / (oblique as f32).sqrt();
                    // The blur reaches over an edge, which spoils what is near it.
                    let mut inside = (u.min(right - u) + 0.5) / self.pitch;
                    if self.lines > 1 {
                        inside = inside.min((v.min(bottom - v) + 0.5) * model.aspect / spacing);
                    }
                    seen[at] = (inside - 1.0).clamp(0.0, 1.0) as f32;
                }
            }
            let [values, mut seen] = [values, seen].map(|all| self.merge.down(&all, self.columns));
            // A row that is partly unseen is partly wrong.
            seen.iter_mut().for_each(|share| *share *= *share);
            Image { values, seen }
        };
        self.stack.frames.par_iter().zip(&self.stack.images).map(image).collect()
    }
}

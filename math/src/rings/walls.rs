//! Finds the edges of cylinders and tubes that are centred on the axis. They stand still as stripes
//! do, so only their shape tells them apart: a chord grows as a square root, and does not come back.

use std::sync::LazyLock;

use crate::statistics::{column_medians, correlated, largest, median, smoothed};

/// Shapes are compared over this many columns to each side.
const REACH: usize = 32;
const WIDTH: usize = 2 * REACH + 1;

#[derive(Clone, Copy)]
pub(super) struct Wall {
    pub(super) column: usize,
    /// Half its thickness.
    pub(super) half: f64,
    /// 1 if the axis is at higher columns, and −1 if it is at lower ones.
    pub(super) inward: f64,
    /// How much of its shape there is, with a sign.
    pub(super) size: f64,
}

/// Slopes of unit length that share nothing with a straight line.
struct Shapes {
    /// Each with its half thickness and its inward side.
    walls: Vec<(Vec<f64>, f64, f64)>,
    stripes: Vec<Vec<f64>>,
    /// A constant and a ramp, which the sample's body adds to any slope.
    line: [Vec<f64>; 2],
}

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let unit = |values: Vec<f64>| {
        let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
        Vec::from_iter(values.iter().map(|value| value / length))
    };
    let line = [0, 1]
        .map(|power| unit((0..WIDTH).map(|k| (k as f64 - REACH as f64).powi(power)).collect()));
    let shape = |level: &dyn Fn(f64) -> f64, blur: usize| {
        let places = (0..WIDTH + 16).map(|k| k as f64 - (REACH + 8) as f64);
        let slope = Vec::from_iter(places.map(|x| level(x + 1.0) - level(x)));
        let mut slope = smoothed(&smoothed(&slope, blur), 2)[8..][..WIDTH].to_vec();
        for part in &line {
            let share: f64 = slope.iter().zip(part).map(|(a, b)| a * b).sum();
            slope.iter_mut().zip(part).for_each(|(slope, part)| *slope -= share * part);
        }
        unit(slope)
    };
    // A square root, averaged over a pixel.
    let chord = |x: f64| (x + 0.5).max(0.0).powf(1.5) - (x - 0.5).max(0.0).powf(1.5);
    // The half thickness, how much less the inside attenuates, and the blur.
    let solid = [(0.0, 0.0, 0), (0.0, 0.0, 2)];
    let hollow = [1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0].map(|half| (half, 1.0, 0));
    let filled = [4.0, 8.0].map(|half| (half, 0.5, 0));
    let both_ways = |(half, less, blur): (f64, f64, usize)| {
        [1.0, -1.0].map(|inward| {
            let level = |x: f64| chord(inward * x + half) - less * chord(inward * x - half);
            (shape(&level, blur), half, inward)
        })
    };
    let walls = solid.into_iter().chain(hollow).chain(filled).flat_map(both_ways).collect();
    let stripe = |width: f64| shape(&|x| (-0.5 * (x / width).powi(2)).exp(), 0);
    let stripes = [1.5, 2.2, 3.2, 4.5, 6.5, 9.0].map(stripe).into();
    Shapes { walls, stripes, line }
});

/// A place that looks more like a wall than those beside it do.
struct Candidate {
    wall: Wall,
    /// The shares of the slope around it that a wall explains, and that a stripe does.
    as_wall: f64,
    as_stripe: f64,
    /// How many times the usual size it has, or 0 if it is a mere echo of a larger one.
    prominence: f64,
}

impl Candidate {
    fn is_likely(&self) -> bool {
        self.as_wall > 0.7 && 0.92 * self.as_wall > self.as_stripe
    }

    /// Whether the two could be the sides of one tube.
    fn faces(&self, other: &Self) -> bool {
        let (own, other) = (self.wall, other.wall);
        own.inward == -other.inward
            && (other.column as f64 - own.column as f64) * own.inward > 0.0
            && (0.8..1.25).contains(&(other.size / own.size))
            && (other.half - own.half).abs() <= 2.0
    }
}

/// The walls in segments' means whose range is about 1.
pub(super) fn find(means: &[f64], columns: usize) -> Vec<Wall> {
    let all = candidates(means, columns);
    let is_wall = |own: &&Candidate| {
        let size = if own.prominence > 2.0 { own.wall.size.abs() } else { 0.0 };
        let has_twin = || all.iter().any(|other| other.is_likely() && own.faces(other));
        // What is large is spared unless it is plainly a stripe, and a wire on the axis even then.
        (size > 0.07 && own.prominence > 5.0 && own.as_stripe < 0.85)
            || (size > 0.15 && own.prominence > 12.0)
            || (own.is_likely() && (size > 0.035 || own.as_wall > 0.915 || has_twin()))
            || (size > 0.02 && own.as_wall > 0.55 && has_twin())
    };
    all.iter().filter(is_wall).map(|candidate| candidate.wall).collect()
}

fn candidates(means: &[f64], columns: usize) -> Vec<Candidate> {
    let mut slopes = Vec::with_capacity(means.len());
    for line in means.chunks(columns) {
        slopes.extend(line.windows(2).map(|pair| pair[1] - pair[0]));
    }
    let mut slope = column_medians(slopes, columns - 1);
    // The two ends are repeated beyond the detector, so they must not be one column's noise.
    let mean = |outer: &[f64]| outer.iter().sum::<f64>() / outer.len() as f64;
    (slope[0], slope[columns - 2]) = (mean(&slope[..8]), mean(&slope[columns - 9..]));
    let slope = smoothed(&slope, 2);
    let (len, Shapes { walls, stripes, line }) = (slope.len(), &*SHAPES);
    let sizes = Vec::from_iter(walls.iter().map(|(shape, ..)| correlated(&slope, shape)));
    let most = |j: usize| sizes.iter().map(|own| own[j].abs()).fold(0.0, f64::max);
    let best = Vec::from_iter((0..len).map(most));
    let usual = median(best.iter().copied());
    let near = |j: usize, reach: usize| j.saturating_sub(reach)..len.min(j + reach + 1);
    let around = |j: usize| -> [f64; WIDTH] {
        std::array::from_fn(|k| slope[(j + k).saturating_sub(REACH).min(len - 1)])
    };
    let power = |values: &[f64], shape: &[f64]| {
        values.iter().zip(shape).map(|(a, b)| a * b).sum::<f64>().powi(2)
    };
    let candidate = |column: usize| {
        let kind = sizes.iter().position(|own| own[column].abs() == best[column])?;
        let own = around(column);
        let whole = own.iter().map(|slope| slope * slope).sum::<f64>()
            - line.iter().map(|part| power(&own, part)).sum::<f64>();
        let stripe = near(column, 4)
            .map(around)
            .flat_map(|slope| stripes.iter().map(move |shape| power(&slope, shape)))
            .fold(0.0, f64::max);
        let (_, half, inward) = walls[kind];
        let is_echo = best[column] <= 0.55 * largest(&best[near(column, 40)]);
        Some(Candidate {
            wall: Wall { column, half, inward, size: sizes[kind][column] },
            as_wall: best[column].powi(2) / whole,
            as_stripe: stripe / whole,
            prominence: if is_echo { 0.0 } else { best[column] / usual },
        })
    };
    let is_peak = |&j: &usize| best[j] > 1e-6 && best[near(j, 12)].iter().all(|&v| v <= best[j]);
    (0..len).filter(is_peak).filter_map(candidate).collect()
}

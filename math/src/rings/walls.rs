//! Finds the edges of cylinders and tubes that are centred on the axis. They stand still as stripes
//! do, so only their shape tells them apart: a chord grows as a square root, and does not come back.

use std::sync::LazyLock;

use crate::statistics::{column_medians, correlated, largest, median, smoothed};

/// Shapes are compared over this many columns to each side.
const REACH: usize = 14;
const WIDTH: usize = 2 * REACH + 1;

/// A place is a wall if the product of five ratios is over 1. Each has its power here:
/// the share of the slope around it that a wall explains;
const EXPLAINED: f64 = 6.0;
/// how many times more a stripe leaves unexplained;
const NO_STRIPE: f64 = 1.2;
/// its size, over the first number;
const SIZE: [f64; 2] = [0.033, 0.62];
/// its size, over the first number of times the usual one;
const PROMINENCE: [f64; 2] = [5.0, 2.5];
/// and its size over the largest near it, of which it may be an echo.
const NO_ECHO: f64 = 1.8;
/// No shape explains this share of a measured slope.
const UNEXPLAINED: f64 = 0.02;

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
    // The half thickness of a tube, which is 0 for a cylinder, and the blur.
    let kinds = [(0.0, 0), (0.0, 2), (1.0, 0), (2.0, 0), (3.0, 0), (4.5, 0)];
    let both_ways = |(half, blur): (f64, usize)| {
        [1.0, -1.0].map(|inward| {
            let level = |x: f64| {
                chord(inward * x + half) - f64::from(half > 0.0) * chord(inward * x - half)
            };
            (shape(&level, blur), half, inward)
        })
    };
    let walls = kinds.into_iter().flat_map(both_ways).collect();
    let stripe = |width: f64| shape(&|x| (-0.5 * (x / width).powi(2)).exp(), 0);
    let stripes = [1.2, 1.9, 2.8, 4.0, 6.0].map(stripe).into();
    Shapes { walls, stripes, line }
});

/// The walls in segments' means.
pub(super) fn find(means: &[f64], columns: usize) -> Vec<Wall> {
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
        let [as_wall, as_stripe] = [best[column].powi(2) / whole, stripe / whole];
        let left = |share: f64| (1.0 - share).max(0.0) + UNEXPLAINED;
        let odds = as_wall.powf(EXPLAINED)
            * (left(as_stripe) / left(as_wall)).powf(NO_STRIPE)
            * (best[column] / SIZE[0]).powf(SIZE[1])
            * ((best[column] / usual).min(100.0) / PROMINENCE[0]).powf(PROMINENCE[1])
            * (best[column] / largest(&best[near(column, 20)])).powf(NO_ECHO);
        (odds > 1.0).then_some(Wall { column, half, inward, size: sizes[kind][column] })
    };
    let is_peak = |&j: &usize| best[j] > 1e-6 && best[near(j, 4)].iter().all(|&v| v <= best[j]);
    (0..len).filter(is_peak).filter_map(candidate).collect()
}

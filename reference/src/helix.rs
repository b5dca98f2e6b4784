//! Backprojection along a helix, in which each voxel weighs the views by its window.

use std::f64::consts::PI;

use backray_math::Windows;
use backray_math::vector::Vector;

use crate::Acquisition;
use crate::cone::sum_views;

/// Filtered rows, with their integral after each value. That has no mean under the weight 1/√(1 − x²).
pub fn with_integrals(filtered: &[f64], columns: usize) -> Vec<f64> {
    let row = |row: &[f64]| {
        let integral = |column: usize| {
            let part = |(other, value): (usize, &f64)| {
                let step = (column.cmp(&other) as i8) as f64 / 2.0;
                value * (step + ((2 * other + 1) as f64 / columns as f64 - 1.0).asin() / PI)
            };
            row.iter().enumerate().map(part).sum()
        };
        Vec::from_iter((0..columns).flat_map(|column| [row[column], integral(column)]))
    };
    filtered.chunks(columns).flat_map(row).collect()
}

/// Sums one slice, (y, x), from whole frames of such pairs.
pub fn backproject(
    pairs: &[f64],
    acquisition: &Acquisition,
    windows: &Windows,
    slice: usize,
) -> Vec<f64> {
    let (views, volume) = (acquisition.views(), acquisition.volume());
    let height = (slice / windows.span * windows.span) as f64 + (windows.span - 1) as f64 / 2.0;
    let weights = |view: usize, [column, row, _]: Vector| {
        let ([turn, center], middle) = (windows.views[view], [column, row, height]);
        let seen = views.detector().middle()[0] + views.poses()[view].sees(volume.point(middle))[0];
        let (fan, [low, high]) =
            (((seen - center) * windows.inverse_distance).atan(), windows.at(middle));
        let blur = (high - low - windows.period) / 2.0;
        let edge = |way: f64| {
            let way = (way / blur - 1.0).clamp(-1.0, 1.0);
            0.5 + way * (5.0 - way.powi(4)) / 8.0
        };
        let weight =
            |direction: f64| edge(direction - low) - edge(direction - low - windows.period);
        let slope = (weight(turn - fan + 1e-6) - weight(turn - fan - 1e-6)) / 2e-6;
        [weight(turn - fan), -slope * fan.cos().powi(2) * windows.inverse_distance]
    };
    let [filtered, integrals] = [0, 1].map(|part| {
        let frames = Vec::from_iter(pairs[part..].iter().step_by(2).copied());
        sum_views(&frames, 0, acquisition, slice, |view, voxel| weights(view, voxel)[part])
    });
    filtered.iter().zip(integrals).map(|(first, second)| first + second).collect()
}

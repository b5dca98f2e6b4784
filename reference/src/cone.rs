//! Backprojection along any beam, and the method of Feldkamp, Davis and Kress (1984).

use backray_math::vector::{Vector, dot, minus, norm};
use backray_math::{Source, Views};
use rayon::prelude::*;

use crate::filter::filter_rows;
use crate::{Acquisition, Filter, Padding};

/// Sums into one slice, (y, x), what each voxel sees of projections, (views, rows, columns), times
/// the square of its magnification over the pivot's. They hold the detector's rows from `first_row` on.
pub fn backproject(
    projections: &[f64],
    first_row: usize,
    acquisition: &Acquisition,
    slice: usize,
) -> Vec<f64> {
    sum_views(projections, first_row, acquisition, slice, |_, _| 1.0)
}

/// The same, with a weight for each view and each voxel's column, row and slice.
pub(crate) fn sum_views(
    projections: &[f64],
    first_row: usize,
    acquisition: &Acquisition,
    slice: usize,
    weight: impl Fn(usize, Vector) -> f64 + Sync,
) -> Vec<f64> {
    let (views, volume) = (acquisition.views(), acquisition.volume());
    let (columns, middle) = (views.detector().columns, views.detector().middle());
    let rows = projections.len() / views.len() / columns;
    let (pivot, [xs, ys]) = (volume.point(acquisition.pivot()), volume.roi.clone());
    let mut result = vec![0.0; volume.slice_len()];
    let lines = result.par_chunks_mut(xs.len()).zip(ys).zip(acquisition.seen().columns(slice));
    lines.for_each(|((line, i), kept)| {
        for (view, (frame, pose)) in
            projections.chunks(rows * columns).zip(views.poses()).enumerate()
        {
            for j in kept.clone() {
                let voxel = [xs.start + j, i, slice].map(|index| index as f64);
                let point = volume.point(voxel);
                let [column, row] = pose.sees(point);
                let m = pose.magnification(point) / pose.magnification(pivot);
                // The first and the last row stand for one more each, and then fade.
                let (row, last) = (middle[1] + row - first_row as f64, (rows - 1) as f64);
                let fade = (2.0 - (-row).max(row - last)).clamp(0.0, 1.0);
                line[j] += weight(view, voxel)
                    * fade
                    * m
                    * m
                    * bilinear(frame, columns, middle[0] + column, row.clamp(0.0, last));
            }
        }
    });
    result
}

/// Samples off the frame are zero.
fn bilinear(frame: &[f64], columns: usize, column: f64, row: f64) -> f64 {
    let corner = |across: f64, down: f64| {
        let (x, y) = (column.floor() + across, row.floor() + down);
        let inside =
            x >= 0.0 && y >= 0.0 && x < columns as f64 && y < (frame.len() / columns) as f64;
        let share = (1.0 - (column - x).abs()) * (1.0 - (row - y).abs());
        if inside { share * frame[y as usize * columns + x as usize] } else { 0.0 }
    };
    corner(0.0, 0.0) + corner(1.0, 0.0) + corner(0.0, 1.0) + corner(1.0, 1.0)
}

/// The frames that other views of the same rays would have given, by Keys's cubic (1981).
/// Samples off a frame are those at its edge.
pub fn rebin(projections: &[f64], from: &Views, to: &Views) -> Vec<f64> {
    let (old, new) = (from.detector(), to.detector());
    let value = |at: usize| {
        let (index, pixel) =
            (at / (new.rows * new.columns), [at % new.columns, at / new.columns % new.rows]);
        let point = to.poses()[index].pixel([0, 1].map(|k| pixel[k] as f64 - new.middle()[k]));
        let [column, row] = [0, 1].map(|k| old.middle()[k] + from.poses()[index].sees(point)[k]);
        let cubic = |distance: f64| match distance.abs() {
            near @ ..1.0 => 1.5 * near.powi(3) - 2.5 * near.powi(2) + 1.0,
            far => -0.5 * far.powi(3) + 2.5 * far.powi(2) - 4.0 * far + 2.0,
        };
        let tap = |k: u8| {
            let [x, y] =
                [column.floor() + f64::from(k % 4) - 1.0, row.floor() + f64::from(k / 4) - 1.0];
            let pixel =
                (y as usize).min(old.rows - 1) * old.columns + (x as usize).min(old.columns - 1);
            cubic(column - x) * cubic(row - y) * projections[index * old.rows * old.columns + pixel]
        };
        (0..16).map(tap).sum()
    };
    (0..to.len() * new.rows * new.columns).map(value).collect()
}

/// Every slice of a full turn about z in equal steps.
pub fn fdk(projections: &[f64], acquisition: &Acquisition, padding: Padding) -> Vec<f64> {
    let filtered = filter(projections, 0, acquisition, padding);
    (0..acquisition.slices())
        .flat_map(|slice| backproject(&filtered, 0, acquisition, slice))
        .collect()
}

/// Weighs such a turn, whose detector faces its source, and applies the ramp along the rows, from
/// `first_row` on.
pub fn filter(
    projections: &[f64],
    first_row: usize,
    acquisition: &Acquisition,
    padding: Padding,
) -> Vec<f64> {
    let (views, volume) = (acquisition.views(), acquisition.volume());
    let (columns, middle) = (views.detector().columns, views.detector().middle());
    let rows = projections.len() / views.len() / columns;
    let (step, pivot) =
        (std::f64::consts::PI / views.len() as f64, volume.point(acquisition.pivot()));
    let weighed = |(at, value): (usize, &f64)| {
        let pose = &views.poses()[at / (rows * columns)];
        let pixel = [
            (at % columns) as f64 - middle[0],
            (first_row + at / columns % rows) as f64 - middle[1],
        ];
        let normal = pose.normal();
        let level = normal[0].hypot(normal[1]);
        let pitch = (pose.column[0] * normal[1] - pose.column[1] * normal[0]).abs() / level;
        let gain = match pose.source {
            Source::Parallel(_) => level,
            Source::Point(source) => {
                let ray = minus(pose.pixel(pixel), source);
                let (distance, depth) = (dot(ray, normal), dot(minus(pivot, source), normal));
                source[0].hypot(source[1]) * distance / (depth * depth) * distance / norm(ray)
            }
        };
        value * step * gain * volume.voxel / pitch
    };
    let weighed = Vec::from_iter(projections.iter().enumerate().map(weighed));
    filter_rows(&weighed, columns, Filter::Ramp, padding)
}

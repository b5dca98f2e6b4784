//! Backprojection along any beam, and the method of Feldkamp, Davis and Kress (1984).

use rayon::prelude::*;

use crate::filter::filter_rows;
use crate::{Acquisition, Filter, Padding};

/// Sums into one slice, (y, x), what each voxel sees of projections, (angles, rows, columns), times
/// the square of its magnification. They hold the detector's rows from `first_row` on.
pub fn backproject(
    projections: &[f64],
    first_row: usize,
    acquisition: &Acquisition,
    slice: usize,
) -> Vec<f64> {
    let (geometry, beam) = (acquisition.geometry(), acquisition.beam());
    let (angles, columns) = (geometry.angles().radians(), geometry.width());
    let rows = projections.len() / angles.len() / columns;
    let ((sin_phi, cos_phi), (sin_tau, cos_tau)) = (beam.lamino().sin_cos(), beam.tilt().sin_cos());
    let (z, (xs, ys)) = (slice as f64 - acquisition.center_row(), geometry.roi());
    let reach = acquisition.seen_reaches()[slice];
    let mut result = vec![0.0; geometry.slice_len()];
    result.par_chunks_mut(xs.len()).zip(ys).for_each(|(line, i)| {
        let kept = geometry.kept_columns(i);
        let is_kept = |j: &usize| kept.contains(j) && geometry.squared_reach(*j, i) < reach.into();
        for (index, (frame, angle)) in projections.chunks(rows * columns).zip(angles).enumerate() {
            let ((sin, cos), [right, below]) = (angle.sin_cos(), beam.shift(index));
            for (voxel, j) in line.iter_mut().zip(xs.clone()).filter(|(_, j)| is_kept(j)) {
                let (x, y) = (geometry.offset(j), -geometry.offset(i));
                let (u, w) = (x * cos + y * sin, y * cos - x * sin);
                let (w, v) = (w * cos_phi + z * sin_phi, z * cos_phi - w * sin_phi);
                let m = beam.source_to_axis().map_or(1.0, |source| source / (source + w));
                let column = geometry.center() + right + m * (u * cos_tau + v * sin_tau);
                let row = acquisition.center_row() + below + m * (v * cos_tau - u * sin_tau);
                // The first and the last row stand for one more each, and then fade.
                let (row, last) = (row - first_row as f64, (rows - 1) as f64);
                let fade = (2.0 - (-row).max(row - last)).clamp(0.0, 1.0);
                *voxel += fade * m * m * bilinear(frame, columns, column, row.clamp(0.0, last));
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

/// Turns each frame about its centre, so that the axis is upright and no shift is left. Samples off
/// a frame are those at its edge.
pub fn upright(projections: &[f64], acquisition: &Acquisition) -> Vec<f64> {
    let (rows, columns, beam) =
        (acquisition.height(), acquisition.geometry().width(), acquisition.beam());
    let (c, r, (sin, cos)) =
        (acquisition.geometry().center(), acquisition.center_row(), beam.tilt().sin_cos());
    let value = |at: usize| {
        let index = at / (rows * columns);
        let (a, b, [right, below]) =
            ((at % columns) as f64 - c, (at / columns % rows) as f64 - r, beam.shift(index));
        let column = (c + right + a * cos + b * sin).clamp(0.0, (columns - 1) as f64);
        let row = (r + below + b * cos - a * sin).clamp(0.0, (rows - 1) as f64);
        bilinear(&projections[index * rows * columns..][..rows * columns], columns, column, row)
    };
    (0..projections.len()).map(value).collect()
}

/// Every slice of a full turn in equal steps.
pub fn fdk(projections: &[f64], acquisition: &Acquisition, padding: Padding) -> Vec<f64> {
    let filtered = filter(projections, 0, acquisition, padding);
    (0..acquisition.height())
        .flat_map(|slice| backproject(&filtered, 0, acquisition, slice))
        .collect()
}

/// Weighs a full turn in equal steps, and applies the ramp along the rows, from `first_row` on.
pub fn filter(
    projections: &[f64],
    first_row: usize,
    acquisition: &Acquisition,
    padding: Padding,
) -> Vec<f64> {
    let (geometry, beam) = (acquisition.geometry(), acquisition.beam());
    let rows = projections.len() / geometry.sinogram_len();
    let (columns, step) = (geometry.width(), std::f64::consts::PI / geometry.angles().len() as f64);
    let weighed = |(at, value): (usize, &f64)| {
        let [right, below] = beam.shift(at / (rows * columns));
        let a = (at % columns) as f64 - geometry.center() - right;
        let b = (first_row + at / columns % rows) as f64 - acquisition.center_row() - below;
        let slant = beam.source_to_axis().map_or(1.0, |source| source / source.hypot(a.hypot(b)));
        value * slant * step * beam.lamino().cos() / beam.tilt().cos()
    };
    let weighed = Vec::from_iter(projections.iter().enumerate().map(weighed));
    filter_rows(&weighed, columns, Filter::Ramp, padding)
}

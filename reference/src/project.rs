//! Projection along any beam, and its transpose, from the entries of their matrix.
//!
//! Volumes are (slices, y, x), and line integrals (rows, views, columns).

mod faces;
mod joseph;

use backray_math::Tracing;
use rayon::prelude::*;

use crate::System;

/// A pixel's column, row and view, and a voxel's column, row and slice.
type Pixel = [usize; 3];
type Voxel = [isize; 3];

/// The line integrals that have these indices.
pub fn line_integrals(volume: &[f32], system: &System, indices: &[usize]) -> Vec<f64> {
    let ([_, height, width], columns) =
        (system.acquisition.volume().shape, system.acquisition.detector().columns);
    let kept =
        Vec::from_iter(system.slices.clone().map(|slice| system.acquisition.in_field(slice)));
    let sum = |&index: &usize| {
        let (row, within) = (index / system.sinogram_len(), index % system.sinogram_len());
        let pixel = [within % columns, system.rows.start + row, within / columns];
        let entries = match (system.tracing(), system.acquisition.circle()) {
            (Tracing::Planar(_) | Tracing::Columns(_), Some(circle)) => {
                joseph::row(system, circle, pixel)
            }
            _ => faces::row(system, pixel),
        };
        let term = |([j, i, k], weight): (Voxel, f64)| {
            let [j, i, k] = [j, i, k - system.slices.start].map(|place| place as usize);
            let is_kept = kept.get(k)?.get(i)?.contains(&j);
            is_kept.then(|| weight * f64::from(volume[(k * height + i) * width + j]))
        };
        entries.into_iter().filter_map(term).sum::<f64>()
    };
    indices.par_iter().map(sum).collect()
}

/// Every line integral.
pub fn project(volume: &[f32], system: &System) -> Vec<f64> {
    line_integrals(volume, system, &Vec::from_iter(0..system.rows.len() * system.sinogram_len()))
}

/// The voxels of the transpose that have these indices.
pub fn transposed(integrals: &[f32], system: &System, indices: &[usize]) -> Vec<f64> {
    let scan = &system.acquisition;
    let ([_, height, width], columns) = (scan.volume().shape, scan.detector().columns);
    let kept = Vec::from_iter(system.slices.clone().map(|slice| scan.in_field(slice)));
    let sum = |&index: &usize| {
        let [j, i, k] = [index % width, index / width % height, index / (width * height)];
        if !kept[k][i].contains(&j) {
            return 0.0;
        }
        let voxel = [j as isize, i as isize, system.slices.start + k as isize];
        let entries = match (system.tracing(), scan.circle()) {
            (Tracing::Planar(_) | Tracing::Columns(_), Some(circle)) => {
                joseph::column(system, circle, voxel)
            }
            _ => faces::column(system, voxel),
        };
        let term = |([column, row, view], weight): (Pixel, f64)| {
            let at = (row - system.rows.start) * system.sinogram_len() + view * columns + column;
            weight * f64::from(integrals[at])
        };
        entries.into_iter().map(term).sum::<f64>()
    };
    indices.par_iter().map(sum).collect()
}

/// The system's pixels in one view that see a point within `margin` of a voxel, along each axis.
fn pixels_near(system: &System, view: usize, voxel: Voxel, margin: f64) -> Vec<Pixel> {
    let scan = &system.acquisition;
    let bounds = [0, 1, 2].map(|k| [voxel[k] as f64 - scan.pivot()[k]; 2]);
    let hull = backray_math::Hull { bounds, radius: f64::INFINITY }.grown(margin);
    let within = |[low, high]: [f64; 2], all: std::ops::Range<usize>| {
        (low.floor() as usize).max(all.start)..((high + 2.0) as usize).min(all.end)
    };
    let columns = within(scan.matrices()[view].columns_seeing(&hull), 0..scan.detector().columns);
    let rows = within(scan.matrices()[view].rows_seeing(&hull), system.rows.clone());
    rows.flat_map(|row| columns.clone().map(move |column| [column, row, view])).collect()
}

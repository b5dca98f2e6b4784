//! Hierarchical backprojection, voxel by voxel.

use backray_math::merging::{Merging, RUN, cubic};
use backray_math::vector::{Vector, minus};
use rayon::prelude::*;

use crate::Acquisition;

/// One slice, (y, x), from filtered projections, (views, rows, columns). Each voxel interpolates
/// bilinearly in its tile's patches, whose pixels are worked out as they are needed.
pub fn backproject(
    projections: &[f64],
    acquisition: &Acquisition,
    merging: &Merging,
    slice: usize,
) -> Vec<f64> {
    let ([xs, ys], kept) = (acquisition.volume().roi.clone(), acquisition.seen().columns(slice));
    let value = |at: usize| {
        let [x, y] = [at % xs.len(), at / xs.len()];
        if !kept[y].contains(&x) {
            return 0.0;
        }
        let voxel =
            minus([xs.start + x, ys.start + y, slice].map(|k| k as f64), acquisition.pivot());
        let middle = merging.middle(acquisition, [x, y, slice]);
        let share = |group: usize| {
            let [column, row, m] = merging.views[group].sees(voxel);
            let corner = |[across, down]: [f64; 2]| {
                let pixel = [column.floor() + across, row.floor() + down];
                let weight = (1.0 - (column - pixel[0]).abs()) * (1.0 - (row - pixel[1]).abs());
                weight * patch(projections, acquisition, merging, group, middle, pixel)
            };
            m * m
                * [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]
                    .into_iter()
                    .map(corner)
                    .sum::<f64>()
        };
        (0..merging.views.len()).map(share).sum()
    };
    (0..xs.len() * ys.len()).into_par_iter().map(value).collect()
}

/// A pixel of a group's patch, for the tile about `middle`.
fn patch(
    projections: &[f64],
    acquisition: &Acquisition,
    merging: &Merging,
    group: usize,
    middle: Vector,
    [column, row]: [f64; 2],
) -> f64 {
    let [views, rows, columns] = acquisition.projections_shape();
    let along_run = row.rem_euclid(RUN as f64) - (RUN - 1) as f64 / 2.0;
    let point = merging.point(group, middle, [column, row - along_run]);
    let (repeated, mut sum) = (merging.repeated_rows as f64, 0.0);
    for view in group * merging.group..views.min((group + 1) * merging.group) {
        let [u, v, m] = acquisition.matrices()[view].sees(point);
        let (v, gain) = (v + along_run, (m / merging.views[group].sees(point)[2]).powi(2));
        for tap in 0..16u8 {
            let [x, y] =
                [u.floor() + f64::from(tap % 4) - 1.0, v.floor() + f64::from(tap / 4) - 1.0];
            if (0.0..columns as f64).contains(&x)
                && (-repeated..rows as f64 + repeated).contains(&y)
            {
                let pixel = (view * rows + (y as usize).min(rows - 1)) * columns + x as usize;
                let across =
                    if merging.is_fine { (1.0 - (u - x).abs()).max(0.0) } else { cubic(u - x) };
                sum += gain * across * cubic(v - y) * projections[pixel];
            }
        }
    }
    sum
}

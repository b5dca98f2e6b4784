//! Joseph's projection along any beam, and its transpose.
//!
//! Volumes are (slices, y, x), and line integrals (rows, angles, columns).

use backray_math::rays::Rays;
use rayon::prelude::*;

use crate::System;

/// One pixel's ray, in the indices of the system's voxels along x, y and z.
struct Ray {
    axis: usize,
    point: [f64; 3],
    direction: [f64; 3],
}

impl Ray {
    fn new(system: &System, rays: &Rays, row: usize, column: usize) -> Self {
        let row = system.rows.start + row;
        let ([point, direction], corner) = (rays.ray(column, row), corner(system));
        let point = [0, 1, 2].map(|k| point[k] - corner[k]);
        Self { axis: rays.axis(column, row), point, direction }
    }

    fn in_plane(&self, plane: f64) -> [f64; 3] {
        let steps = (plane - self.point[self.axis]) / self.direction[self.axis];
        [0, 1, 2].map(|k| self.point[k] + steps * self.direction[k])
    }

    /// The matrix's entry for a voxel.
    fn weight(&self, voxel: [f64; 3]) -> f64 {
        let ([x, y, z], place) = (self.direction, self.in_plane(voxel[self.axis]));
        let share: f64 = (0..3).map(|k| (1.0 - (place[k] - voxel[k]).abs()).max(0.0)).product();
        share * (x * x + y * y + z * z).sqrt() / self.direction[self.axis].abs()
    }
}

/// Where the first voxel is, from the axis and the centre row.
fn corner(system: &System) -> [f64; 3] {
    let edge = system.geometry().offset(0);
    [edge, edge, system.slices.start as f64 - system.acquisition.center_row()]
}

/// One line integral, by its index.
pub fn line_integral(volume: &[f32], system: &System, index: usize) -> f64 {
    let (geometry, size) = (system.geometry(), system.geometry().size());
    let (row, within) = (index / geometry.sinogram_len(), index % geometry.sinogram_len());
    let rays = Rays::new(&system.acquisition, within / geometry.width());
    let ray = Ray::new(system, &rays, row, within % geometry.width());
    let (extent, mut sum) = ([size, size, system.slices.len()], 0.0);
    for plane in 0..extent[ray.axis] {
        let first = ray.in_plane(plane as f64).map(f64::floor);
        for corner in 0..4 {
            let mut voxel = first;
            voxel[ray.axis] = plane as f64;
            voxel[(ray.axis + 1) % 3] += f64::from(corner % 2);
            voxel[(ray.axis + 2) % 3] += f64::from(corner / 2);
            let [j, i, k] = voxel.map(|place| place as usize);
            if (0..3).all(|k| (0.0..extent[k] as f64).contains(&voxel[k]))
                && geometry.kept_columns(i).contains(&j)
            {
                sum += ray.weight(voxel) * f64::from(volume[(k * size + i) * size + j]);
            }
        }
    }
    sum
}

/// Every line integral.
pub fn project(volume: &[f32], system: &System) -> Vec<f64> {
    let count = system.rows.len() * system.geometry().sinogram_len();
    (0..count).into_par_iter().map(|index| line_integral(volume, system, index)).collect()
}

/// The voxels of the transpose that have these indices.
pub fn transposed(integrals: &[f32], system: &System, indices: &[usize]) -> Vec<f64> {
    let (geometry, size, corner) = (system.geometry(), system.geometry().size(), corner(system));
    let views = (0..geometry.angles().len()).map(|angle| Rays::new(&system.acquisition, angle));
    let views = Vec::from_iter(views);
    let sum = |&index: &usize| {
        let [j, i, k] = [index % size, index / size % size, index / (size * size)];
        let (voxel, mut sum) = ([j, i, k].map(|place| place as f64), 0.0);
        let dot = |row: [f64; 3]| (0..3).map(|k| row[k] * (voxel[k] + corner[k])).sum::<f64>();
        for (angle, rays) in views.iter().enumerate() {
            // Pixels farther than this from the voxel's shadow have no weight.
            let m = 1.0 / (1.0 + dot(rays.view.depth));
            let slant = 1.0 + m * rays.curvature * dot(rays.view.across).hypot(dot(rays.view.down));
            let near = |middle: f64, len: usize| {
                let reach = 1.0 + 1.5 * m * m.max(1.0) * slant;
                (middle - reach).ceil() as usize..((middle + reach + 1.0) as usize).min(len)
            };
            let [column, row] = rays.view.origin;
            let row = row + m * dot(rays.view.down) - system.rows.start as f64;
            for row in near(row, system.rows.len()) {
                for column in near(column + m * dot(rays.view.across), geometry.width()) {
                    let at = row * geometry.sinogram_len() + angle * geometry.width() + column;
                    let weight = Ray::new(system, rays, row, column).weight(voxel);
                    sum += weight * f64::from(integrals[at]);
                }
            }
        }
        if geometry.kept_columns(i).contains(&j) { sum } else { 0.0 }
    };
    indices.par_iter().map(sum).collect()
}

//! The matrix of Joseph's method.

use backray_math::Circle;
use backray_math::rays::Rays;
use backray_math::vector::{norm, plus};

use super::{Pixel, Voxel, pixels_near};
use crate::System;

/// One pixel's ray, in the indices of voxels along x, y and z.
struct Ray {
    axis: usize,
    point: [f64; 3],
    direction: [f64; 3],
}

impl Ray {
    fn new(system: &System, rays: &Rays, [column, row, _]: Pixel) -> Self {
        let [point, direction] = rays.ray(column, row);
        Self {
            axis: rays.axis(column),
            point: plus(point, 1.0, system.acquisition.pivot()),
            direction,
        }
    }

    fn in_plane(&self, plane: isize) -> [f64; 3] {
        plus(
            self.point,
            (plane as f64 - self.point[self.axis]) / self.direction[self.axis],
            self.direction,
        )
    }

    fn weight(&self, voxel: Voxel) -> f64 {
        let place = self.in_plane(voxel[self.axis]);
        let share: f64 =
            (0..3).map(|k| (1.0 - (place[k] - voxel[k] as f64).abs()).max(0.0)).product();
        share * norm(self.direction) / self.direction[self.axis].abs()
    }
}

/// A pixel's entries.
pub(super) fn row(system: &System, circle: &Circle, pixel: Pixel) -> Vec<(Voxel, f64)> {
    let ray = Ray::new(system, &Rays::new(&system.acquisition, circle, pixel[2]), pixel);
    let corners = |plane: isize| {
        [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[aside, up]| {
            let mut voxel = ray.in_plane(plane).map(|place| place.floor() as isize);
            voxel[ray.axis] = plane;
            voxel[1 - ray.axis] += aside;
            voxel[2] += up;
            (voxel, ray.weight(voxel))
        })
    };
    system.voxels()[ray.axis].clone().flat_map(corners).collect()
}

/// A voxel's entries.
pub(super) fn column(system: &System, circle: &Circle, voxel: Voxel) -> Vec<(Pixel, f64)> {
    let entries = |view: usize| {
        let rays = Rays::new(&system.acquisition, circle, view);
        let pixels = pixels_near(system, view, voxel, 1.0).into_iter();
        pixels.map(move |pixel| (pixel, Ray::new(system, &rays, pixel).weight(voxel)))
    };
    (0..system.acquisition.views().len()).flat_map(entries).collect()
}

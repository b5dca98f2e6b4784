//! Sums of ellipsoids, whose projections are known exactly.
//!
//! Lengths are in pixels from the middle of the volume: x along a slice's columns, y along its
//! rows, z along the detector's rows.

use rayon::prelude::*;

use crate::random::Random;
use crate::vector::{cross, dot, minus, norm, plus, scaled, square_to, unit};
use crate::{Detector, Geometry, Source, Views};

/// An ellipsoid of uniform attenuation per pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ellipsoid {
    center: [f64; 3],
    radii: [f64; 3],
    turn: f64,
    value: f64,
}

impl Ellipsoid {
    /// An ellipsoid turned about z by `turn` radians, from x towards y.
    pub fn new(center: [f64; 3], radii: [f64; 3], turn: f64, value: f64) -> Self {
        Self { center, radii, turn, value }
    }

    /// The radii of its section at height `z`, if it reaches there.
    fn section(&self, z: f64) -> Option<(f64, f64)> {
        let shrink = 1.0 - ((z - self.center[2]) / self.radii[2]).powi(2);
        (shrink > 0.0).then(|| (self.radii[0] * shrink.sqrt(), self.radii[1] * shrink.sqrt()))
    }
}

/// Ellipsoids whose values add where they overlap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phantom(Vec<Ellipsoid>);

impl Phantom {
    /// A cylinder along z, which is the same disc in every slice.
    pub fn disc(x: f64, y: f64, radius: f64, value: f64) -> Self {
        Self::default().with_disc(x, y, radius, value)
    }

    /// Adds a cylinder along z.
    #[must_use]
    pub fn with_disc(self, x: f64, y: f64, radius: f64, value: f64) -> Self {
        self.with(Ellipsoid::new([x, y, 0.0], [radius, radius, f64::INFINITY], 0.0, value))
    }

    /// Adds an ellipsoid.
    #[must_use]
    pub fn with(mut self, ellipsoid: Ellipsoid) -> Self {
        self.0.push(ellipsoid);
        self
    }

    /// A shell around grains, pores and cracks, with no symmetry, that fits a slice of `width`
    /// pixels and fills `rows` rows. It passes about a third of the beam at its thickest.
    pub fn specimen(width: usize, rows: usize) -> Self {
        let (radius, height) = (width as f64 / 2.0, rows as f64 / 2.0);
        let part = |[x, y, z]: [f64; 3], [a, b, c]: [f64; 3], turn: f64, value: f64| {
            let center = [x * radius, y * radius, z * height];
            Ellipsoid::new(center, [a * radius, b * radius, c * height], turn, value / radius)
        };
        let mut parts = vec![
            part([0.0, 0.0, 0.0], [0.86, 0.76, 1.8], 0.3, 0.9),
            part([0.01, 0.0, 0.0], [0.79, 0.70, 1.7], 0.3, -0.45),
            part([-0.10, 0.06, 0.0], [0.13, 0.08, 0.9], 1.0, -0.45),
            part([0.12, -0.07, 0.1], [0.09, 0.09, 0.7], 0.0, 0.35),
            part([-0.08, -0.13, 0.0], [0.12, 0.008, 1.2], -0.3, -0.45),
            part([0.10, 0.13, 0.0], [0.10, 0.005, 1.2], -0.6, 0.6),
        ];
        // A widening spiral of grains tests each size and both signs of contrast.
        for k in 0..21 {
            let along = f64::from(k) / 20.0;
            let (distance, size) = (0.30 + 0.25 * along, 0.012 + 0.06 * along);
            let (sin, cos) = (9.0 * along).sin_cos();
            let center = [distance * cos, distance * sin, f64::from(k % 3 - 1) * 0.3];
            let value = [0.6, -0.3, 0.25, 0.1][k as usize % 4];
            parts.push(part(center, [size, 0.8 * size, 0.8], f64::from(k), value));
        }
        Self(parts)
    }

    /// The same with small grains at all heights, which show where any part of a long scan lies.
    pub fn long_specimen(width: usize, rows: usize) -> Self {
        let (radius, mut random) = (width as f64 / 2.0, Random::new(1));
        let count = (48 * rows / width).clamp(24, 400);
        (0..count).fold(Self::specimen(width, rows), |phantom, k| {
            let (sin, cos) = (2.4 * k as f64).sin_cos();
            let (distance, size) =
                (0.5 * radius * random.uniform().sqrt(), 0.04 + 0.05 * random.uniform());
            let center = [
                distance * cos,
                distance * sin,
                ((k as f64 + 0.5) / count as f64 - 0.5) * rows as f64,
            ];
            let radii = [radius, radius, radius.min(rows as f64)].map(|len| size * len);
            phantom.with(Ellipsoid::new(center, radii, 0.0, [0.6, -0.3, 0.9][k % 3] / radius))
        })
    }

    /// Adds to `row` the line integrals at height `z` and one angle, with the axis at `center`.
    pub fn project(&self, row: &mut [f64], center: f64, angle: f64, z: f64) {
        let (sin, cos) = angle.sin_cos();
        for part in &self.0 {
            let Some((a, b)) = part.section(z) else { continue };
            let middle = center + part.center[0] * cos - part.center[1] * sin;
            let (across, along) = (angle + part.turn).sin_cos();
            let reach = (a * along).hypot(b * across);
            let scale = 2.0 * part.value * a * b / (reach * reach);
            let shadow = (middle - reach).ceil() as usize..(middle + reach + 1.0) as usize;
            for (column, sum) in row.iter_mut().enumerate().take(shadow.end).skip(shadow.start) {
                *sum += scale * (reach * reach - (column as f64 - middle).powi(2)).max(0.0).sqrt();
            }
        }
    }

    /// The line integrals of one of some views, (rows, columns).
    pub fn frame(&self, views: &Views, index: usize) -> Vec<f64> {
        let Detector { rows, columns } = views.detector();
        let origin = views.detector().middle();
        // The views' y runs up a slice, and the phantom's down it.
        let pose = views.poses()[index].mapped([0.0; 3], |[x, y, z]| [x, -y, z]);
        let central = pose.ray_through(pose.middle);
        let is_cone = matches!(pose.source, Source::Point(_));
        let spread = if is_cone { norm(central).recip() } else { 0.0 };
        let [along, turn, dip] = [
            scaled(norm(central).recip(), central),
            scaled(spread, pose.column),
            scaled(spread, pose.row),
        ];
        let square = |at, step| [dot(at, at), 2.0 * dot(at, step), dot(step, step)];
        let mut frame = vec![0.0; rows * columns];
        for part in &self.0 {
            // In these coordinates the ellipsoid is a ball of radius 1.
            let (sin, cos) = part.turn.sin_cos();
            let squeezed = |[x, y, z]: [f64; 3]| {
                [
                    (x * cos + y * sin) / part.radii[0],
                    (y * cos - x * sin) / part.radii[1],
                    z / part.radii[2],
                ]
            };
            for (row, line) in frame.chunks_mut(columns).enumerate() {
                let b = row as f64 - origin[1];
                // Along a row, a ray's direction and its moment about the ball are both linear.
                let ray = plus(along, b, dip);
                let start = squeezed(minus(pose.pixel([0.0, b]), part.center));
                let moment = cross(start, squeezed(ray));
                let swing = plus(
                    cross(start, squeezed(turn)),
                    1.0,
                    cross(squeezed(pose.column), squeezed(ray)),
                );
                let (length, miss) = (square(squeezed(ray), squeezed(turn)), square(moment, swing));
                let (room, slant) = ([0, 1, 2].map(|k| length[k] - miss[k]), square(ray, turn));

                let mut shadow = 0..columns;
                if room[2] < 0.0 {
                    let middle = -room[1] / (2.0 * room[2]);
                    let reach = (middle * middle - room[0] / room[2]).max(0.0).sqrt();
                    let middle = middle + origin[0];
                    shadow = (middle - reach) as usize..(middle + reach + 1.0) as usize;
                }
                for (column, sum) in line.iter_mut().enumerate().take(shadow.end).skip(shadow.start)
                {
                    let a = column as f64 - origin[0];
                    let [room, length, slant] =
                        [room, length, slant].map(|[c, b, square]| c + a * (b + a * square));
                    *sum += 2.0 * part.value * (room.max(0.0) * slant).sqrt() / length;
                }
            }
        }
        frame
    }

    /// The sinogram at height `z`, (angles, columns).
    pub fn sinogram(&self, geometry: &Geometry, z: f64) -> Vec<f64> {
        let mut sinogram = vec![0.0; geometry.sinogram_len()];
        let rows = sinogram.par_chunks_mut(geometry.width()).zip(geometry.angles().radians());
        rows.for_each(|(row, &angle)| self.project(row, geometry.center(), angle, z));
        sinogram
    }

    /// The true slice at height `z`, (y, x), each pixel the mean of 4 by 4 points.
    pub fn slice(&self, geometry: &Geometry, z: f64) -> Vec<f64> {
        const POINTS: [f64; 4] = [-0.375, -0.125, 0.125, 0.375];
        let (columns, rows) = geometry.roi();
        let mut slice = vec![0.0; geometry.slice_len()];
        slice.par_chunks_mut(columns.len()).zip(rows).for_each(|(line, i)| {
            for part in &self.0 {
                let Some((a, b)) = part.section(z) else { continue };
                let (sin, cos) = part.turn.sin_cos();
                let inside = |x: f64, y: f64| {
                    ((x * cos + y * sin) / a).powi(2) + ((y * cos - x * sin) / b).powi(2) <= 1.0
                };
                let y = geometry.offset(i) - part.center[1];
                for (pixel, j) in line.iter_mut().zip(columns.clone()) {
                    let x = geometry.offset(j) - part.center[0];
                    if x.abs().max(y.abs()) <= a.max(b) + 1.0 {
                        let hit = |k: &usize| inside(x + POINTS[k % 4], y + POINTS[k / 4]);
                        *pixel += part.value * (0..16).filter(hit).count() as f64 / 16.0;
                    }
                }
            }
        });
        slice
    }
}

/// Views from all sides of a detector of (rows, columns), which is rolled, slanted and moved at
/// random. Its pixels are oblong, and about 1 wide as seen at the origin. With no `distance` from
/// there to the source, the beam is parallel.
pub fn random_views(
    shape: [usize; 2],
    count: usize,
    distance: Option<f64>,
    random: &mut Random,
) -> Views {
    let mut jitter = |size: f64| [0; 3].map(|_| size * random.normal());
    let mut view = |_| {
        let along = unit(jitter(1.0));
        let column = unit(square_to(jitter(1.0), along));
        let [column, row] =
            [column, scaled(1.2, cross(along, column))].map(|step| plus(step, 1.0, jitter(0.08)));
        let (source, behind, magnification) =
            distance.map_or((along, 5.0, 1.0), |far| (scaled(-far, along), far, 2.0));
        let parts = [
            source,
            plus(jitter(1.5), behind, along),
            scaled(magnification, column),
            scaled(magnification, row),
        ];
        std::array::from_fn(|k| parts[k / 3][k % 3])
    };
    let vectors = Vec::from_iter((0..count).map(&mut view));
    let views = if distance.is_some() {
        Views::cone(shape, &vectors)
    } else {
        Views::parallel(shape, &vectors)
    };
    views.expect("the steps are nearly square to the rays")
}

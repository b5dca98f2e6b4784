//! A view as a matrix on voxels, and the shadows that it casts.

use crate::vector::{Vector, dot, inverse, plus, scaled};
use crate::{Detector, Pose, Source};

/// How one projection sees the volume: a 3×4 matrix, kept in factors so that f32 holds it well.
///
/// A point p is counted from the acquisition's pivot, along the slice's columns, its rows and the
/// slices. It is magnified m = 1 / (1 + depth·p) times as much as the pivot, and seen at
/// origin + m·(across·p, down·p).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct View {
    pub origin: [f64; 2],
    pub across: Vector,
    pub down: Vector,
    pub depth: Vector,
}

/// The points of a box that lie within a radius of the z axis, counted from the pivot.
#[derive(Clone, Copy, Debug)]
pub struct Hull {
    /// The least and the greatest place along each axis.
    pub bounds: [[f64; 2]; 3],
    /// It may be infinite.
    pub radius: f64,
}

impl Hull {
    /// With all that is within `margin` along each axis.
    #[must_use]
    pub fn grown(self, margin: f64) -> Self {
        let bounds = self.bounds.map(|[low, high]| [low - margin, high + margin]);
        Self { bounds, radius: self.radius + 1.5 * margin }
    }

    /// The least that a linear function is on it.
    pub fn least(&self, slope: Vector) -> f64 {
        let [x, y, z] =
            [0, 1, 2].map(|k| (slope[k] * self.bounds[k][0]).min(slope[k] * self.bounds[k][1]));
        // An infinite radius times no slope is NaN, which `max` passes over.
        z + (x + y).max(-self.radius * (slope[0] * slope[0] + slope[1] * slope[1]).sqrt())
    }
}

impl View {
    /// That of a pose which is given in voxels from the pivot, unless that is behind its source.
    pub(crate) fn of(pose: &Pose, detector: Detector) -> Option<Self> {
        let [across, down, depth] = inverse([pose.column, pose.row, pose.ray_through(pose.middle)]);
        let depth = if matches!(pose.source, Source::Point(_)) { depth } else { [0.0; 3] };
        let at_pivot = 1.0 - dot(depth, pose.middle);
        let offset = [across, down].map(|row| -dot(row, pose.middle) / at_pivot);
        (at_pivot > 0.0).then(|| Self {
            origin: [0, 1].map(|k| detector.middle()[k] + offset[k]),
            across: scaled(at_pivot.recip(), plus(across, -offset[0], depth)),
            down: scaled(at_pivot.recip(), plus(down, -offset[1], depth)),
            depth: scaled(at_pivot.recip(), depth),
        })
    }

    /// A point's column, its row and its magnification.
    #[inline]
    pub fn sees(&self, point: Vector) -> Vector {
        let m = (1.0 + dot(self.depth, point)).recip();
        [
            self.origin[0] + m * dot(self.across, point),
            self.origin[1] + m * dot(self.down, point),
            m,
        ]
    }

    /// The least 1 + depth·p of a hull: one over its greatest magnification.
    pub fn nearest(&self, hull: &Hull) -> f64 {
        1.0 + hull.least(self.depth)
    }

    /// The least and the greatest column that see a hull.
    pub fn columns_seeing(&self, hull: &Hull) -> [f64; 2] {
        self.shadow(self.across, hull).map(|offset| self.origin[0] + offset)
    }

    /// The same of rows.
    pub fn rows_seeing(&self, hull: &Hull) -> [f64; 2] {
        self.shadow(self.down, hull).map(|offset| self.origin[1] + offset)
    }

    /// The range of m·(along·p). Rays keep lines straight, so it ends at corners and rims.
    fn shadow(&self, along: Vector, hull: &Hull) -> [f64; 2] {
        const ALL: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let ([xs, ys, zs], depth) = (hull.bounds, self.depth);
        let join = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a.min(c), b.max(d)];
        let at_height = |z: f64| {
            let (level, distance) = (along[2] * z, 1.0 + depth[2] * z);
            let corner = |x: f64, y: f64| match distance + depth[0] * x + depth[1] * y {
                distance if distance > 0.0 => [(level + along[0] * x + along[1] * y) / distance; 2],
                _ => ALL,
            };
            let [near, far] = ys.map(|y| join(corner(xs[0], y), corner(xs[1], y)));
            // The two values at which a line of equal place touches the rim.
            let squared = hull.radius * hull.radius;
            let a = distance * distance - squared * (depth[0] * depth[0] + depth[1] * depth[1]);
            let b = level * distance - squared * (along[0] * depth[0] + along[1] * depth[1]);
            let c = level * level - squared * (along[0] * along[0] + along[1] * along[1]);
            let root = (b * b - a * c).max(0.0).sqrt();
            let rim =
                if distance > 0.0 && a > 0.0 { [(b - root) / a, (b + root) / a] } else { ALL };
            [join(near, far), rim]
        };
        let [low, high] = zs.map(at_height);
        let [corners, rims] = [0, 1].map(|k| join(low[k], high[k]));
        [corners[0].max(rims[0]), corners[1].min(rims[1])]
    }
}

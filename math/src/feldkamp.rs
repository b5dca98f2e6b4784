//! Each ray's weight in the method of Feldkamp, Davis and Kress (1984), from a view's pose.

use crate::vector::{Vector, cross, dot, minus, norm, scaled, square_to, unit};
use crate::{Orbit, Pose, Source};

/// A function of a pixel: its value at the detector's middle, and its steps with columns and rows.
pub type Linear = [f64; 3];

/// What one view's rays are weighted by before they are filtered, apart from their share of their
/// line.
#[derive(Clone, Copy, Debug)]
pub struct RayWeights {
    /// A ray's direction.
    pub ray: [Linear; 3],
    /// Over that direction's length, this is its weight.
    pub gain: Linear,
    /// The first over the second is the column that the ray would meet on an ideal detector.
    pub column: [Linear; 2],
}

impl RayWeights {
    /// For a backprojection that weighs the point `pivot` by 1, into voxels of side `voxel`.
    pub fn new(orbit: &Orbit, pose: &Pose, pivot: Vector, voxel: f64) -> Self {
        let axis = &orbit.axis;
        let (tangent, outward) = (axis.tangent(pose), axis.outward(pose));
        let linear = |along: Vector, steps: [Vector; 3]| steps.map(|step| dot(along, step));
        let (steps, gain, offset, ahead) = match pose.source {
            Source::Parallel(direction) => {
                let gain = -dot(direction, outward) * voxel / dot(pose.column, tangent).abs();
                let places = [minus(pose.middle, axis.point), pose.column, pose.row];
                let offset = linear(scaled(orbit.pitch.recip(), tangent), places);
                ([direction, [0.0; 3], [0.0; 3]], [gain, 0.0, 0.0], offset, [1.0, 0.0, 0.0])
            }
            Source::Point(source) => {
                let (normal, central) = (pose.normal(), minus(pose.middle, source));
                let steps = [central, pose.column, pose.row]
                    .map(|step| scaled(norm(central).recip(), step));
                // On the detector: the axis's picture, and what is square to that.
                let up = unit(cross(normal, tangent));
                let pitch = dot(pose.column, cross(up, normal)).abs();
                let radius = norm(square_to(minus(source, axis.point), axis.direction));
                let depth = dot(normal, minus(pivot, source));
                let gain = radius * dot(normal, central) / pitch * voxel / (depth * depth);
                let principal = cross(tangent, up);
                let principal = scaled(gain.copysign(dot(principal, central)), principal);
                let offset = linear(scaled(radius / orbit.pitch, tangent), steps);
                (steps, linear(principal, steps), offset, linear(scaled(-1.0, outward), steps))
            }
        };
        // In laminography every ray has the same share.
        let (offset, ahead) =
            if axis.is_laminography { ([0.0; 3], [1.0, 0.0, 0.0]) } else { (offset, ahead) };
        let column = [[0, 1, 2].map(|k| offset[k] + orbit.center() * ahead[k]), ahead];
        Self { ray: [0, 1, 2].map(|k| steps.map(|step| step[k])), gain, column }
    }

    /// The ideal column of the pixel that is so many columns and rows from the middle.
    pub fn column_at(&self, [across, down]: [f64; 2]) -> f64 {
        let [above, below] = self.column.map(|linear| dot(linear, [1.0, across, down]));
        above / below
    }
}

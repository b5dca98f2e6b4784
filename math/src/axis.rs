//! The axis that views go round, if they do.

use crate::vector::{Vector, cross, dot, inverse, minus, norm, plus, scaled, square_to, unit};
use crate::{Detector, Pose, Source, median};

/// In a rough circle, the sources' distances from the axis and from their plane vary by at most
/// these shares of its radius.
const RADIAL_PLAY: f64 = 0.25;
const AXIAL_PLAY: f64 = 0.15;
/// The detector moves along the axis, or across it, by at most this share of its own size.
pub(crate) const MOST_TRAVEL: f64 = 0.5;
/// From this many degrees between the rays and the sources' plane, no ray has a near opposite.
const LAMINOGRAPHY: f64 = 10.0;

/// The axis of a circular scan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    /// A point on it.
    pub point: Vector,
    /// A unit vector. The source moves towards higher columns as it turns about this.
    pub direction: Vector,
    /// The column and the row at which that point is seen, but for each frame's own shift.
    pub seen_at: [f64; 2],
    /// Whether the rays are too oblique to it for any line to be measured twice.
    pub is_laminography: bool,
}

impl Axis {
    /// From the axis towards a view's source, square to the axis.
    pub fn outward(&self, pose: &Pose) -> Vector {
        unit(square_to(scaled(-1.0, pose.ray_through(self.point)), self.direction))
    }

    /// The way that a view's source is moving.
    pub fn tangent(&self, pose: &Pose) -> Vector {
        cross(self.direction, self.outward(pose))
    }

    /// The axis of views that go round roughly in a circle.
    pub(crate) fn fit(poses: &[Pose], detector: Detector) -> Option<Self> {
        let ends = Vec::from_iter(poses.iter().map(|pose| match pose.source {
            Source::Point(point) => point,
            Source::Parallel(direction) => direction,
        }));
        let direction = normal_of(&ends)?;
        let mut axis =
            Self { point: [0.0; 3], direction, seen_at: [0.0; 2], is_laminography: false };
        axis.point = axis.center(poses);
        let is_cone = matches!(poses[0].source, Source::Point(_));
        let center = if is_cone { axis.point } else { [0.0; 3] };
        let radii =
            Vec::from_iter(ends.iter().map(|&end| norm(square_to(minus(end, center), direction))));
        let heights = Vec::from_iter(ends.iter().map(|&end| dot(end, direction)));
        let radius = median(radii.iter().copied());
        let is_round =
            stray(&radii) < RADIAL_PLAY * radius && stray(&heights) < AXIAL_PLAY * radius;
        is_round.then_some(())?;

        let (levels, spans): (Vec<_>, Vec<_>) =
            poses.iter().map(|pose| axis.level(pose, detector)).unzip();
        (travel(levels.clone()) <= MOST_TRAVEL * median(spans)).then_some(())?;
        axis.point = plus(axis.point, median(levels), direction);
        poses.iter().all(|pose| pose.magnification(axis.point) > 0.0).then_some(())?;

        for (k, count) in [detector.columns, detector.rows].into_iter().enumerate() {
            let places = Vec::from_iter(poses.iter().map(|pose| pose.sees(axis.point)[k]));
            let is_across =
                |pose: &Pose| dot(axis.tangent(pose), unit([pose.column, pose.row][k])).abs() > 0.7;
            (!poses.iter().all(is_across) || travel(places) <= MOST_TRAVEL * count as f64)
                .then_some(())?;
        }

        if poses.iter().map(|pose| dot(axis.tangent(pose), unit(pose.column))).sum::<f64>() < 0.0 {
            axis.direction = scaled(-1.0, direction);
        }
        let place = |k: usize| median(poses.iter().map(|pose| pose.sees(axis.point)[k]));
        let lean = |pose: &Pose| dot(unit(pose.ray_through(axis.point)), direction).abs().asin();
        Some(Self {
            seen_at: [0, 1].map(|k| detector.middle()[k] + place(k)),
            is_laminography: median(poses.iter().map(lean)) > LAMINOGRAPHY.to_radians(),
            ..axis
        })
    }

    /// Where it crosses the plane through the origin: at the point that stays as far from every
    /// central ray. A wobble on a short arc would mislead a fit, so the origin itself stands unless
    /// the fit is plainly better.
    fn center(&self, poses: &[Pose]) -> Vector {
        let direction = self.direction;
        // Each view asks that slope·centre + constant be its value.
        let (slopes, values): (Vec<_>, Vec<_>) = (poses.iter())
            .map(|pose| {
                let sideways = unit(cross(direction, pose.ray_through(pose.middle)));
                (sideways, dot(sideways, pose.middle))
            })
            .unzip();
        let (mean, columns) = scatter(&slopes);
        let size = columns[0][0] + columns[1][1] + columns[2][2];
        let normal_matrix = [0, 1, 2].map(|k| plus(columns[k], size * direction[k], direction));
        let moment = (slopes.iter().zip(&values))
            .fold([0.0; 3], |sum, (&slope, &value)| plus(sum, value, minus(slope, mean)));
        let fitted = inverse(normal_matrix).map(|row| dot(row, moment));
        let left = slopes.iter().zip(&values).map(|(&slope, value)| value - dot(slope, fitted));
        if stray(&Vec::from_iter(left)) < 0.5 * stray(&values) { fitted } else { [0.0; 3] }
    }

    /// How far along the axis a detector's middle looks, and how much of the axis it sees.
    fn level(&self, pose: &Pose, detector: Detector) -> (f64, f64) {
        let is_on_its_side = dot(unit(pose.column), self.direction).abs()
            > dot(unit(pose.row), self.direction).abs();
        let (across, along, count) = match is_on_its_side {
            true => (pose.row, pose.column, detector.columns),
            false => (pose.column, pose.row, detector.rows),
        };
        let normal = cross(across, pose.ray_through(pose.middle));
        let level = dot(normal, minus(pose.middle, self.point)) / dot(normal, self.direction);
        let magnification = pose.magnification(plus(self.point, level, self.direction));
        (level, count as f64 * norm(along) / magnification)
    }
}

/// From the least of some values to the greatest, without a hundredth at each end.
fn travel(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let outliers = values.len() / 100;
    values[values.len() - 1 - outliers] - values[outliers]
}

/// The farthest that a value is from their median. NaN if any is.
fn stray(values: &[f64]) -> f64 {
    let middle = median(values.iter().copied());
    values.iter().map(|value| (value - middle).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The mean of some points, and the sum of the outer products of their offsets from it.
fn scatter(points: &[Vector]) -> (Vector, [Vector; 3]) {
    let share = (points.len() as f64).recip();
    let mean = points.iter().fold([0.0; 3], |sum, &point| plus(sum, share, point));
    let offsets = points.iter().map(|&point| minus(point, mean));
    let column =
        |k: usize| offsets.clone().fold([0.0; 3], |sum, offset| plus(sum, offset[k], offset));
    (mean, [0, 1, 2].map(column))
}

/// The normal of the plane that fits some points best, unless they lie on a line.
pub(crate) fn normal_of(points: &[Vector]) -> Option<Vector> {
    let (_, [a, b, c]) = scatter(points);
    // The adjugate's greatest eigenvalue belongs to the scatter's least.
    let adjugate = [cross(b, c), cross(c, a), cross(a, b)];
    let start = adjugate.into_iter().max_by(|p, q| norm(*p).total_cmp(&norm(*q)))?;
    (norm(start) > 1e-8 * (a[0] + b[1] + c[2]).powi(2)).then_some(())?;
    Some((0..40).fold(unit(start), |normal, _| unit(adjugate.map(|row| dot(row, normal)))))
}

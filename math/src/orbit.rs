//! Views that go round an axis, in the terms of filtered backprojection.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use crate::vector::{Vector, cross, dot, minus, norm, plus, scaled, square_to, unit};
use crate::{Angles, Axis, Detector, GeometryError, Overlap, Pose, Source, Views, median};

/// Up to this tilt, in degrees, filtering along the detector's rows is near enough: in a full turn,
/// where opposite views cancel most of the error, and in less.
const SLIGHT_TILT: [f64; 2] = [3.0, 0.5];
/// A full turn whose axis is nearer to an edge than this share of the width has an offset detector.
const OFFSET: f64 = 0.45;

/// The circle that some views follow, or nearly do.
#[derive(Clone, Debug)]
pub struct Orbit {
    /// The views.
    pub views: Views,
    /// What they go round.
    pub axis: Axis,
    /// Where each source is on its way round.
    pub angles: Angles,
    /// A column's usual width as seen at the axis.
    pub pitch: f64,
    /// One over the source's usual distance from the axis, in columns. Parallel rays have zero.
    pub inverse_distance: f64,
}

impl Orbit {
    /// Refuses views that follow none.
    pub fn new(views: &Views) -> Result<Self, GeometryError> {
        let axis = views.axis().ok_or(GeometryError::NotCircular)?;
        let reference =
            if axis.direction[0].abs() < 0.9 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] };
        let first = unit(square_to(reference, axis.direction));
        let second = cross(axis.direction, first);
        let tangents = views.poses().iter().map(|pose| axis.tangent(pose));
        let radians = tangents.map(|tangent| dot(tangent, second).atan2(dot(tangent, first)));
        let pitch = |pose: &Pose| norm(pose.column) / pose.magnification(axis.point);
        let pitch = median(views.poses().iter().map(pitch));
        let inverse_distance = median(views.poses().iter().map(|pose| match pose.source {
            Source::Point(source) => {
                pitch / norm(square_to(minus(source, axis.point), axis.direction))
            }
            Source::Parallel(_) => 0.0,
        }));
        let angles = Angles::from_radians(&Vec::from_iter(radians))?;
        Ok(Self { views: views.clone(), axis, angles, pitch, inverse_distance })
    }

    /// The same on a detector whose rows can be filtered.
    pub fn upright(views: &Views) -> Result<Self, GeometryError> {
        let orbit = Self::new(views)?;
        orbit.turned_upright().map_or(Ok(orbit), |views| Self::new(&views))
    }

    /// The axis's column.
    pub fn center(&self) -> f64 {
        self.axis.seen_at[0]
    }

    /// The detector's columns.
    pub fn width(&self) -> usize {
        self.views.detector().columns
    }

    /// Whether it is a full turn.
    pub fn is_full(&self) -> bool {
        self.angles.over_full_turn().missing_wedge().is_none()
    }

    /// Whether it is a full turn about an axis that is well off the detector's middle.
    pub fn is_offset(&self) -> bool {
        let last = (self.width() - 1) as f64;
        let inside = self.center().min(last - self.center());
        !self.axis.is_laminography
            && (-0.5..OFFSET * last).contains(&inside)
            && self.angles.len() > 8
            && self.is_full()
    }

    /// How its rows are widened and blended as a half acquisition.
    pub fn overlap(&self) -> Option<Overlap> {
        Overlap::new(self.width(), self.center())
    }

    /// The angle from each detector's rows to the way that its source moves.
    pub fn tilts(&self) -> impl Iterator<Item = f64> + Clone {
        self.views.poses().iter().map(|pose| {
            let (across, down) = plane_of(pose);
            let way = self.way_across(pose);
            dot(way, down).atan2(dot(way, across))
        })
    }

    /// The source's motion as it appears on the detector.
    fn way_across(&self, pose: &Pose) -> Vector {
        let (tangent, ray) = (self.axis.tangent(pose), pose.ray_through(self.axis.point));
        unit(plus(tangent, -dot(tangent, pose.normal()) / dot(ray, pose.normal()), ray))
    }

    /// The same rays on a detector whose rows can be filtered, if this one's cannot. A detector that
    /// is only on its side or upside down keeps its pixels, so that no value is interpolated.
    pub fn turned_upright(&self) -> Option<Views> {
        let slight = SLIGHT_TILT[usize::from(!self.is_full())];
        let is_slight = |tilt: f64| tilt.cos() >= (slight + 1e-9).to_radians().cos();
        if self.tilts().all(is_slight) {
            return None;
        }
        let (sin, cos) =
            self.tilts().fold((0.0, 0.0), |(s, c), tilt| (s + tilt.sin(), c + tilt.cos()));
        let mean: f64 = f64::atan2(sin, cos);
        let quarters =
            if mean.abs() <= FRAC_PI_4 + 1e-9 { 0.0 } else { (mean / FRAC_PI_2).round() };
        let (sin, cos) = (quarters * FRAC_PI_2).sin_cos();
        let [sin, cos] = [sin.round(), cos.round()];

        let old = self.views.detector();
        let detector =
            if sin == 0.0 { old } else { Detector { rows: old.columns, columns: old.rows } };
        let [a, b] = [0, 1].map(|k| self.axis.seen_at[k] - old.middle()[k]);
        let offset = [a * cos + b * sin, b * cos - a * sin];
        let axis = Axis { seen_at: [0, 1].map(|k| detector.middle()[k] + offset[k]), ..self.axis };
        let keeps_pixels = self.tilts().all(|tilt| is_slight(tilt - quarters * FRAC_PI_2));
        Some(self.views.with_detector(detector, Some(axis), |pose| {
            let column = plus(scaled(cos, pose.column), sin, pose.row);
            let row = plus(scaled(cos, pose.row), -sin, pose.column);
            if keeps_pixels {
                return Pose { column, row, ..*pose };
            }
            let across = self.way_across(pose);
            let down = cross(unit(cross(pose.column, pose.row)), across);
            let on_axis = Pose {
                middle: pose.pixel(pose.sees(axis.point)),
                column: scaled(norm(column), across),
                row: scaled(norm(row), down),
                ..*pose
            };
            Pose { middle: on_axis.pixel(offset.map(|part| -part)), ..on_axis }
        }))
    }
}

/// Unit vectors along a detector's rows, and square to them.
fn plane_of(pose: &Pose) -> (Vector, Vector) {
    let across = unit(pose.column);
    (across, unit(square_to(pose.row, across)))
}

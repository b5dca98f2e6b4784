//! From how a scan is described to its views and its volume.

use crate::vector::{Vector, dot, inverse, minus, norm, plus, square_to, unit};
use crate::{
    Acquisition, Beam, Coverage, Field, Geometry, GeometryError, Grid, Helix, Orbit, Pose, Source,
    Views, Volume, median,
};

/// The way of the source and the detector round a sample.
#[derive(Clone, Debug)]
pub enum Trajectory {
    /// A circle or a helix, whose detector may have any number of rows.
    Circle(Geometry, Beam),
    /// Any views.
    Table(Views),
}

impl Trajectory {
    /// A circle with another beam. A table keeps its own.
    #[must_use]
    pub fn with_beam(self, beam: Beam) -> Self {
        match self {
            Self::Circle(geometry, _) => Self::Circle(geometry, beam),
            table => table,
        }
    }

    /// The number of views.
    pub fn count(&self) -> usize {
        match self {
            Self::Circle(geometry, _) => geometry.angles().len(),
            Self::Table(views) => views.len(),
        }
    }

    /// The detector's columns.
    pub fn columns(&self) -> usize {
        match self {
            Self::Circle(geometry, _) => geometry.width(),
            Self::Table(views) => views.detector().columns,
        }
    }

    /// The detector's rows, if it says how many there are.
    pub fn rows(&self) -> Option<usize> {
        match self {
            Self::Circle(..) => None,
            Self::Table(views) => Some(views.detector().rows),
        }
    }

    /// The circle beneath a beam that climbs.
    pub fn level(&self) -> Option<Self> {
        let Self::Circle(geometry, beam) = self else { return None };
        beam.climbs().then(|| Self::Circle(geometry.clone(), beam.clone().with_pitch(0.0)))
    }

    /// Whether it is a table that shows an offset detector.
    pub fn shows_offset(&self) -> bool {
        let Self::Table(views) = self else { return false };
        match Helix::new(views).map(|helix| helix.upright()) {
            Some(helix) => helix
                .is_ok_and(|helix| helix.orbit.is_offset() && Coverage::new(&helix, true).is_ok()),
            None => Orbit::upright(views).is_ok_and(|orbit| orbit.is_offset()),
        }
    }

    /// On a detector of `rows`, with the voxels that `grid` asks for. `is_offset` widens the field to
    /// all that a half acquisition sees.
    pub fn acquisition(
        &self,
        rows: usize,
        grid: &Grid,
        is_offset: bool,
    ) -> Result<Acquisition, GeometryError> {
        let views = match self {
            Self::Circle(geometry, beam) => Views::circle(geometry, rows, beam)?,
            Self::Table(views) => views.clone(),
        };
        Acquisition::new(views, self.volume(rows, grid, is_offset)?)
    }

    /// The volume of that.
    pub fn volume(
        &self,
        rows: usize,
        grid: &Grid,
        is_offset: bool,
    ) -> Result<Volume, GeometryError> {
        match self {
            Self::Circle(geometry, beam) => about_z(geometry, rows, beam, grid, is_offset),
            Self::Table(views) if views.detector().rows != rows => {
                Err(GeometryError::Rows { given: rows, expected: views.detector().rows })
            }
            Self::Table(views) => match Orbit::upright(views)
                .map(|orbit| (field_of(&orbit, is_offset), orbit.pitch))
                .or_else(|_| helical_field(views, is_offset))
            {
                Ok((field, pitch)) => Volume::new(grid, field, pitch, [0.0; 3]),
                Err(_) => {
                    let (field, pitch) = all_that_is_seen(views);
                    Volume::new(&grid.clone().with_mask(false), field, pitch, [0.0; 3])
                }
            },
        }
    }
}

/// With a column's width at the axis.
fn helical_field(views: &Views, is_offset: bool) -> Result<(Field, f64), GeometryError> {
    let helix = Helix::new(views).ok_or(GeometryError::NotCircular)?.upright()?;
    let height = Coverage::new(&helix, is_offset)?.length();
    Ok((Field { height, ..field_of(&helix.orbit, is_offset) }, helix.orbit.pitch))
}

fn about_z(
    geometry: &Geometry,
    rows: usize,
    beam: &Beam,
    grid: &Grid,
    is_offset: bool,
) -> Result<Volume, GeometryError> {
    let has_region = geometry.slice_shape() != [geometry.size(); 2];
    let size = match is_offset && !geometry.is_sized() {
        true if has_region => {
            let rule = "a half acquisition's region needs `widened` or `with_size` before it";
            return Err(GeometryError::Beam(rule));
        }
        true => geometry.clone().widened()?.size(),
        false => geometry.size(),
    };
    let level = ((rows as f64 - 1.0) / 2.0 - beam.center_row(rows)) * beam.aspect();
    let mut height = if rows == 1 { 0.0 } else { rows as f64 * beam.aspect() };
    if beam.climbs() {
        let views = Views::circle(geometry, rows, beam)?;
        if views.axis().is_none() {
            height = helical_field(&views, is_offset)?.0.height;
        }
    }
    let field = Field {
        middle: [0.0, 0.0, level],
        direction: [0.0, 0.0, 1.0],
        radius: size as f64 / 2.0,
        height,
    };
    let grid = Grid {
        roi: grid.roi.clone().or(has_region.then(|| geometry.roi().into())),
        masked: grid.masked && geometry.is_masked(),
        ..grid.clone()
    };
    Volume::new(&grid, field, 1.0, field.middle)
}

fn field_of(orbit: &Orbit, is_offset: bool) -> Field {
    let (axis, rows) = (orbit.axis, orbit.views.detector().rows);
    let width =
        orbit.overlap().filter(|_| is_offset).map_or(orbit.width(), |overlap| overlap.width);
    let row_pitch = |pose: &Pose| norm(pose.row) / pose.magnification(axis.point);
    let row_pitch = median(orbit.views.poses().iter().map(row_pitch));
    Field {
        middle: axis.point,
        direction: axis.direction,
        radius: width as f64 * orbit.pitch / 2.0,
        height: if rows == 1 { 0.0 } else { rows as f64 * row_pitch },
    }
}

/// An upright cylinder round each view's picture, as large as that is where the central rays meet,
/// and a column's width there.
fn all_that_is_seen(views: &Views) -> (Field, f64) {
    let (poses, detector) = (views.poses(), views.detector());
    let focus = focus_of(poses);
    let half = [detector.columns as f64 / 2.0, detector.rows as f64 / 2.0];
    let corners = poses.iter().flat_map(|pose| {
        [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]].map(|[across, down]| {
            let corner = pose.pixel([across * half[0], down * half[1]]);
            let ray = pose.ray_through(corner);
            plus(corner, dot(minus(focus, corner), pose.normal()) / dot(ray, pose.normal()), ray)
        })
    });
    let [x, y, z] = [0, 1, 2].map(|k| {
        let places = corners.clone().map(|corner| corner[k]);
        places.fold([f64::MAX, f64::MIN], |[low, high], place| [low.min(place), high.max(place)])
    });
    let pitch =
        median(poses.iter().map(|pose| norm(pose.column) / pose.magnification(focus).abs()));
    // Views from one side say nothing of the sample's depth.
    let least = pitch * detector.rows.min(detector.columns) as f64;
    let field = Field {
        middle: [x, y, z].map(|[low, high]| low.midpoint(high)),
        direction: [0.0, 0.0, 1.0],
        radius: (x[1] - x[0]).max(y[1] - y[0]).max(least) / 2.0,
        height: (z[1] - z[0]).max(least),
    };
    (field, pitch)
}

/// The point nearest to all central rays. Along what they leave open it is the origin.
fn focus_of(poses: &[Pose]) -> Vector {
    let pull = 1e-6 * poses.len() as f64;
    let mut matrix = [[pull, 0.0, 0.0], [0.0, pull, 0.0], [0.0, 0.0, pull]];
    let mut moment = [0.0; 3];
    for pose in poses {
        let ray = unit(pose.ray_through(pose.middle));
        for (k, column) in matrix.iter_mut().enumerate() {
            *column = plus(*column, -ray[k], ray);
            column[k] += 1.0;
        }
        moment = plus(moment, 1.0, square_to(pose.middle, ray));
    }
    let focus = inverse(matrix).map(|row| dot(row, moment));
    // The rays of a fixed source meet there, and those of a fixed detector on that.
    let is_between = |pose: &Pose| match pose.source {
        Source::Point(_) => (1.001..1e4).contains(&pose.magnification(focus)),
        Source::Parallel(_) => true,
    };
    let has_sample_at_origin = poses.iter().all(|pose| pose.magnification([0.0; 3]) > 0.0);
    if has_sample_at_origin && !poses.iter().all(is_between) { [0.0; 3] } else { focus }
}

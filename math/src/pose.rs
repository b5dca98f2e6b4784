//! Where the source and the detector are for one projection.

use crate::vector::{Vector, cross, dot, minus, norm, plus, scaled, unit};

/// A flat detector's size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Detector {
    pub rows: usize,
    pub columns: usize,
}

impl Detector {
    /// The column and the row of its middle.
    pub fn middle(self) -> [f64; 2] {
        [self.columns, self.rows].map(|len| (len as f64 - 1.0) / 2.0)
    }
}

/// Where rays come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A cone beam's apex.
    Point(Vector),
    /// A parallel beam's direction, of length 1.
    Parallel(Vector),
}

/// One projection's rays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// Where they come from.
    pub source: Source,
    /// The detector's middle.
    pub middle: Vector,
    /// The step to the next column.
    pub column: Vector,
    /// The step to the next row.
    pub row: Vector,
}

impl Pose {
    /// The point that is so many columns and rows from the detector's middle.
    pub fn pixel(&self, [columns, rows]: [f64; 2]) -> Vector {
        plus(plus(self.middle, columns, self.column), rows, self.row)
    }

    /// The direction of the ray through a point.
    pub fn ray_through(&self, point: Vector) -> Vector {
        match self.source {
            Source::Point(source) => minus(point, source),
            Source::Parallel(direction) => direction,
        }
    }

    /// The detector's normal, which points away from the source.
    pub fn normal(&self) -> Vector {
        let normal = unit(cross(self.column, self.row));
        scaled(dot(normal, self.ray_through(self.middle)).signum(), normal)
    }

    /// How large a point's surroundings appear on the detector. It is negative behind the source.
    pub fn magnification(&self, point: Vector) -> f64 {
        let normal = cross(self.column, self.row);
        dot(normal, self.ray_through(self.middle)) / dot(normal, self.ray_through(point))
    }

    /// How many columns and rows from the detector's middle a point is seen.
    pub fn sees(&self, point: Vector) -> [f64; 2] {
        let ray = self.ray_through(point);
        let offset = minus(point, self.middle);
        let determinant = dot(cross(self.column, self.row), ray);
        [cross(offset, self.row), cross(self.column, offset)]
            .map(|normal| dot(normal, ray) / determinant)
    }

    /// Whether its rays meet a detector that has an area.
    pub(crate) fn is_sound(&self) -> bool {
        let ray = self.ray_through(self.middle);
        let sizes = norm(self.column) * norm(self.row) * norm(ray);
        sizes.is_normal() && dot(cross(self.column, self.row), ray).abs() > 1e-4 * sizes
    }

    /// The same in other coordinates, which start at `origin` and take each vector through `map`.
    pub(crate) fn mapped(&self, origin: Vector, map: impl Fn(Vector) -> Vector) -> Self {
        let source = match self.source {
            Source::Point(point) => Source::Point(map(minus(point, origin))),
            Source::Parallel(direction) => Source::Parallel(unit(map(direction))),
        };
        let middle = map(minus(self.middle, origin));
        Self { source, middle, column: map(self.column), row: map(self.row) }
    }
}

//! A scan as a stored list of poses.

use std::sync::Arc;

use crate::axis::{Axis, MOST_TRAVEL};
use crate::limits::{check_count, check_width};
use crate::vector::{Vector, plus, scaled, unit};
use crate::{Beam, Detector, Geometry, GeometryError, Pose, Source};

/// An axis that is farther off than this many columns sees nothing either.
const FARTHEST_AXIS: f64 = 1e6;
/// From farther off, rays are as parallel as f64 can tell.
const FARTHEST_SOURCE: f64 = 1e20;

/// Where the source and a flat detector are for each projection, in any unit of length.
///
/// Twelve numbers give a view, as in ASTRA's `cone_vec`: x, y and z of the source, of the
/// detector's middle, of the step to the next column, and of the step to the next row. In a volume
/// of shape (Z, Y, X), voxel (k, i, j) lies at x = j − (X−1)/2, y = (Y−1)/2 − i, z = k − (Z−1)/2.
#[derive(Clone, Debug, PartialEq)]
pub struct Views {
    detector: Detector,
    poses: Arc<[Pose]>,
    axis: Option<Axis>,
}

#[allow(clippy::len_without_is_empty)] // Never empty.
impl Views {
    /// A cone beam on a detector of (rows, columns).
    pub fn cone(shape: [usize; 2], vectors: &[[f64; 12]]) -> Result<Self, GeometryError> {
        Self::from_vectors(shape, vectors, Source::Point)
    }

    /// A parallel beam. The first three numbers of a view are its rays' direction.
    pub fn parallel(shape: [usize; 2], vectors: &[[f64; 12]]) -> Result<Self, GeometryError> {
        Self::from_vectors(shape, vectors, |direction| Source::Parallel(unit(direction)))
    }

    fn from_vectors(
        [rows, columns]: [usize; 2],
        vectors: &[[f64; 12]],
        source: impl Fn(Vector) -> Source,
    ) -> Result<Self, GeometryError> {
        check_count(vectors.len())?;
        check_width(rows)?;
        check_width(columns)?;
        let pose = |numbers: &[f64; 12]| {
            let [first, middle, column, row] = [0, 1, 2, 3].map(|k| numbers.as_chunks().0[k]);
            Pose { source: source(first), middle, column, row }
        };
        let poses: Arc<[Pose]> = vectors.iter().map(pose).collect();
        let is_finite = |numbers: &[f64; 12]| numbers.iter().all(|number| number.is_finite());
        let is_sound = |&index: &usize| is_finite(&vectors[index]) && poses[index].is_sound();
        if let Some(index) = (0..poses.len()).find(|index| !is_sound(index)) {
            return Err(GeometryError::View(index));
        }
        let detector = Detector { rows, columns };
        Ok(Self { detector, axis: Axis::fit(&poses, detector), poses })
    }

    /// A circle or a helix about the z axis, on a detector of `rows`. A pixel's width at the axis is the unit.
    #[doc(hidden)]
    pub fn circle(geometry: &Geometry, rows: usize, beam: &Beam) -> Result<Self, GeometryError> {
        beam.check(geometry, rows)?;
        let detector = Detector { rows, columns: geometry.width() };
        let seen_at =
            [geometry.center().clamp(-FARTHEST_AXIS, FARTHEST_AXIS), beam.center_row(rows)];
        let turned = |angle: f64, first: Vector, second: Vector| {
            let (sin, cos) = angle.sin_cos();
            [plus(scaled(cos, first), sin, second), plus(scaled(cos, second), -sin, first)]
        };
        let pose = |(index, angle): (usize, &f64)| {
            let [across, forward] = turned(*angle, [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]);
            let [along, up] = turned(beam.lamino(), forward, [0.0, 0.0, 1.0]);
            let [slanted, _] = turned(beam.slant(), across, along);
            let [column, down] = turned(beam.tilt(), slanted, up);
            let source = match beam.source_to_axis() {
                Some(distance) => Source::Point(scaled(-distance.min(FARTHEST_SOURCE), along)),
                None => Source::Parallel(along),
            };
            let on_axis =
                Pose { source, middle: [0.0; 3], column, row: scaled(beam.aspect(), down) };
            let offset = [0, 1].map(|k| detector.middle()[k] - seen_at[k] - beam.shift(index)[k]);
            Pose { middle: on_axis.pixel(offset), ..on_axis }
        };
        let axis = Axis {
            point: [0.0; 3],
            direction: [0.0, 0.0, 1.0],
            seen_at,
            is_laminography: beam.lamino() != 0.0,
        };
        let poses = geometry.angles().radians().iter().enumerate().map(pose).collect();
        let circle = Self { detector, poses, axis: Some(axis) };
        let Some(heights) = beam.heights(geometry.angles()) else { return Ok(circle) };
        let travel = 2.0 * heights.iter().fold(0.0, |most, height| height.abs().max(most));
        let is_circle = travel <= MOST_TRAVEL * rows as f64 * beam.aspect();
        Ok(circle.moved(|index| [0.0, 0.0, heights[index]]).about(is_circle.then_some(axis)))
    }

    /// The number of views.
    pub fn len(&self) -> usize {
        self.poses.len()
    }

    /// Each view's twelve numbers. With `transposed`, they are for frames whose rows are these columns.
    #[doc(hidden)]
    pub fn vectors(&self, transposed: bool) -> Vec<[f64; 12]> {
        let numbers = |&Pose {
                           source: Source::Point(first) | Source::Parallel(first),
                           middle,
                           column,
                           row,
                       }: &Pose| {
            let parts = if transposed {
                [first, middle, row, column]
            } else {
                [first, middle, column, row]
            };
            std::array::from_fn(|k| parts[k / 3][k % 3])
        };
        self.poses.iter().map(numbers).collect()
    }

    /// The detector.
    #[doc(hidden)]
    pub fn detector(&self) -> Detector {
        self.detector
    }

    /// Each projection's pose.
    #[doc(hidden)]
    pub fn poses(&self) -> &[Pose] {
        &self.poses
    }

    /// The axis, if they go round roughly in a circle.
    #[doc(hidden)]
    pub fn axis(&self) -> Option<Axis> {
        self.axis
    }

    /// Whether the beam is parallel.
    #[doc(hidden)]
    pub fn is_parallel(&self) -> bool {
        matches!(self.poses[0].source, Source::Parallel(_))
    }

    /// Only those with these indices, of which there must be one.
    #[doc(hidden)]
    #[must_use]
    pub fn only(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        Self { poses: indices.into_iter().map(|index| self.poses[index]).collect(), ..self.clone() }
    }

    /// The same rays on a cropped, widened or binned detector. Its pixels are `bin` of these columns
    /// and rows, and it starts at the edge of column `left` and of row 0.
    #[doc(hidden)]
    #[must_use]
    pub fn regridded(&self, detector: Detector, left: f64, bin: [usize; 2]) -> Self {
        let bin = bin.map(|factor| factor as f64);
        let first = [left + (bin[0] - 1.0) / 2.0, (bin[1] - 1.0) / 2.0];
        let offset =
            [0, 1].map(|k| first[k] + bin[k] * detector.middle()[k] - self.detector.middle()[k]);
        let seen_at = |axis: Axis| [0, 1].map(|k| (axis.seen_at[k] - first[k]) / bin[k]);
        let axis = self.axis.map(|axis| Axis { seen_at: seen_at(axis), ..axis });
        self.with_detector(detector, axis, |pose| Pose {
            middle: pose.pixel(offset),
            column: scaled(bin[0], pose.column),
            row: scaled(bin[1], pose.row),
            ..*pose
        })
    }

    /// With each view moved by a vector of its own.
    pub(crate) fn moved(&self, by: impl Fn(usize) -> Vector) -> Self {
        let pose =
            |(index, pose): (usize, &Pose)| pose.mapped(scaled(-1.0, by(index)), |vector| vector);
        Self { poses: self.poses.iter().enumerate().map(pose).collect(), ..self.clone() }
    }

    pub(crate) fn about(self, axis: Option<Axis>) -> Self {
        Self { axis, ..self }
    }

    /// The same views in other coordinates: each vector goes through `map`, and each point then
    /// moves by `shift`.
    #[doc(hidden)]
    #[must_use]
    pub fn placed(&self, map: impl Fn(Vector) -> Vector, shift: Vector) -> Self {
        let axis = self.axis.map(|axis| Axis {
            point: plus(map(axis.point), 1.0, shift),
            direction: unit(map(axis.direction)),
            ..axis
        });
        self.with_detector(self.detector, axis, |pose| pose.mapped([0.0; 3], &map)).moved(|_| shift)
    }

    /// The same rays on a detector with so many more rows before its first, and after its last.
    #[doc(hidden)]
    #[must_use]
    pub fn heightened(&self, [before, after]: [usize; 2]) -> Self {
        let detector = Detector { rows: before + self.detector.rows + after, ..self.detector };
        let axis = self.axis.map(|axis| Axis {
            seen_at: [axis.seen_at[0], axis.seen_at[1] + before as f64],
            ..axis
        });
        let down = (after as f64 - before as f64) / 2.0;
        self.with_detector(detector, axis, |pose| Pose { middle: pose.pixel([0.0, down]), ..*pose })
    }

    pub(crate) fn with_detector(
        &self,
        detector: Detector,
        axis: Option<Axis>,
        pose: impl Fn(&Pose) -> Pose,
    ) -> Self {
        Self { detector, axis, poses: self.poses.iter().map(pose).collect() }
    }

    /// Where the pixels of another list's view lie on this one's detector: the column and the row
    /// of its first pixel, and their steps with its columns and with its rows. The two detectors
    /// must share a plane, or the beam be parallel.
    #[doc(hidden)]
    pub fn places_of(&self, other: &Self, index: usize) -> [[f64; 2]; 3] {
        let (pose, theirs) = (&self.poses[index], &other.poses[index]);
        let first = theirs.pixel(other.detector.middle().map(|half| -half));
        let start = pose.sees(first);
        let step = |step: Vector| {
            let next = pose.sees(plus(first, 1.0, step));
            [next[0] - start[0], next[1] - start[1]]
        };
        let start = [0, 1].map(|k| start[k] + self.detector.middle()[k]);
        [start, step(theirs.column), step(theirs.row)]
    }
}

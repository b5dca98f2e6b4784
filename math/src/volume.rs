//! The grid of voxels: what is asked of it, and what it then is.

use std::ops::Range;

use crate::GeometryError;
use crate::limits::{MOST_RATIO, check_width};
use crate::vector::{Vector, dot, minus, plus, scaled};

/// Which voxels to compute. What it leaves open follows from the scan: by default they are as large
/// as a detector pixel at the axis, and cover what was measured.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Grid {
    pub(crate) shape: Option<[usize; 3]>,
    pub(crate) voxel: Option<f64>,
    pub(crate) rotation: [f64; 3],
    pub(crate) roi: Option<[Range<usize>; 2]>,
    pub(crate) masked: bool,
}

impl Default for Grid {
    fn default() -> Self {
        Self { shape: None, voxel: None, rotation: [0.0; 3], roi: None, masked: true }
    }
}

impl Grid {
    /// (slices, y, x). Their middle is the origin of [`Views`](crate::Views), or else the rotation
    /// axis at the detector's middle row.
    pub fn with_shape(self, shape: [usize; 3]) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// A voxel's side, in the unit of [`Views`](crate::Views), or else in pixels at the axis.
    pub fn with_voxel_size(self, side: f64) -> Self {
        Self { voxel: Some(side), ..self }
    }

    /// Turns the sample within the volume: about z, anticlockwise as a slice is shown, then about
    /// x, and then about y. The angles are in radians.
    pub fn with_rotation(self, rotation: [f64; 3]) -> Self {
        Self { rotation, ..self }
    }

    /// Keeps only these columns and rows of each slice. An end of `usize::MAX` is the slice's own.
    pub fn with_roi(self, x: Range<usize>, y: Range<usize>) -> Self {
        Self { roi: Some([x, y]), ..self }
    }

    /// Whether voxels outside a circular scan's field of view are zero. They are by default.
    pub fn with_mask(self, masked: bool) -> Self {
        Self { masked, ..self }
    }
}

/// A cylinder that holds what a scan measured.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Field {
    pub middle: Vector,
    /// A unit vector along it.
    pub direction: Vector,
    pub radius: f64,
    pub height: f64,
}

impl Field {
    /// Its size along a unit vector.
    pub(crate) fn extent(&self, along: Vector) -> f64 {
        let cos = dot(along, self.direction).abs().min(1.0);
        // The root would make much of a rounding error.
        let sin = if cos > 1.0 - 1e-12 { 0.0 } else { (1.0 - cos * cos).sqrt() };
        2.0 * self.radius * sin + self.height * cos
    }
}

/// A grid of cubic voxels, placed among the views.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    /// (slices, y, x).
    pub shape: [usize; 3],
    /// A voxel's side.
    pub voxel: f64,
    /// Where its middle is.
    pub origin: Vector,
    /// The unit vectors to the next column, to the next row and to the next slice.
    pub axes: [Vector; 3],
    /// The columns and the rows of each slice that are computed.
    pub roi: [Range<usize>; 2],
    /// What the scan measured.
    pub field: Field,
    /// Whether voxels beyond the field's radius are zero.
    pub is_masked: bool,
}

impl Volume {
    /// As `grid` asks. By default its voxels are `pitch` wide and cover the `field`; with a shape,
    /// they lie about `anchor`.
    pub fn new(
        grid: &Grid,
        field: Field,
        pitch: f64,
        anchor: Vector,
    ) -> Result<Self, GeometryError> {
        let voxel = grid.voxel.unwrap_or(pitch);
        if !(1.0 / MOST_RATIO..=MOST_RATIO).contains(&(voxel / pitch)) {
            return Err(GeometryError::Voxel { pixels: voxel / pitch });
        }
        if !grid.rotation.iter().all(|angle| angle.is_finite()) {
            return Err(GeometryError::Beam("the angles of a rotation must be finite numbers"));
        }
        let [about_z, about_x, about_y] = grid.rotation;
        let mut axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        for (angle, [from, to]) in [(about_z, [0, 1]), (about_x, [1, 2]), (about_y, [2, 0])] {
            let (sin, cos) = angle.sin_cos();
            [axes[from], axes[to]] = [
                plus(scaled(cos, axes[from]), -sin, axes[to]),
                plus(scaled(cos, axes[to]), sin, axes[from]),
            ];
        }
        // Rows run down the picture, and y up it.
        axes[1] = scaled(-1.0, axes[1]);
        let covering = [axes[2], axes[1], axes[0]]
            .map(|along| ((field.extent(along) / voxel).round() as usize).max(1));
        let shape = grid.shape.unwrap_or(covering);
        shape.into_iter().try_for_each(check_width)?;
        let origin = if grid.shape.is_some() { anchor } else { field.middle };
        let roi = [0..shape[2], 0..shape[1]];
        let whole = Self { shape, voxel, origin, axes, roi, field, is_masked: grid.masked };
        grid.roi.clone().map_or(Ok(whole.clone()), |roi| whole.with_roi(roi))
    }

    /// Only these columns and rows of each slice.
    pub fn with_roi(&self, [x, y]: [Range<usize>; 2]) -> Result<Self, GeometryError> {
        let [_, height, width] = self.shape;
        let closed = |range: Range<usize>, len| {
            range.start..if range.end == usize::MAX { len } else { range.end }
        };
        let [x, y] = [closed(x, width), closed(y, height)];
        if x.is_empty() || y.is_empty() || x.end > width || y.end > height {
            return Err(GeometryError::Region { x, y, width, height });
        }
        Ok(Self { roi: [x, y], ..self.clone() })
    }

    /// Only these of its slices.
    #[must_use]
    pub fn with_slices(&self, slices: Range<usize>) -> Self {
        let [column, row, _] = self.middle();
        let origin = self.point([column, row, (slices.start + slices.end - 1) as f64 / 2.0]);
        Self { shape: [slices.len(), self.shape[1], self.shape[2]], origin, ..self.clone() }
    }

    /// The shape of what is computed of a slice, (y, x).
    pub fn slice_shape(&self) -> [usize; 2] {
        [self.roi[1].len(), self.roi[0].len()]
    }

    /// The voxels that are computed in a slice.
    pub fn slice_len(&self) -> usize {
        self.roi[1].len() * self.roi[0].len()
    }

    /// The column, the row and the slice of its middle.
    pub fn middle(&self) -> Vector {
        [2, 1, 0].map(|axis| (self.shape[axis] as f64 - 1.0) / 2.0)
    }

    /// A vector of the views' space, in columns, rows and slices.
    pub fn steps(&self, vector: Vector) -> Vector {
        self.axes.map(|axis| dot(axis, vector) / self.voxel)
    }

    /// The point of the views' space that has this column, row and slice.
    pub fn point(&self, index: Vector) -> Vector {
        let offset = minus(index, self.middle());
        (0..3).fold(self.origin, |sum, k| plus(sum, self.voxel * offset[k], self.axes[k]))
    }

    /// The column, the row and the slice of a point of the views' space.
    pub fn index(&self, point: Vector) -> Vector {
        plus(self.middle(), 1.0, self.steps(minus(point, self.origin)))
    }

    /// Whether its slices are square to the field's axis.
    pub fn is_level(&self) -> bool {
        dot(self.axes[2], self.field.direction).abs() > 1.0 - 1e-12
    }

    /// The same voxels, and around them as many as cover a `field`. It has no region.
    #[must_use]
    pub fn covering(&self, field: Field) -> Self {
        let offset = self.steps(minus(field.middle, self.origin));
        let shape = [0, 1, 2].map(|dimension| {
            let (axis, len) = (2 - dimension, self.shape[dimension]);
            let needed = field.extent(self.axes[axis]) / self.voxel + 2.0 * offset[axis].abs();
            len + 2 * ((needed - len as f64) / 2.0 - 0.26).ceil() as usize
        });
        Self { shape, roi: [0..shape[2], 0..shape[1]], field, ..self.clone() }
    }
}

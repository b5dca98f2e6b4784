use std::ops::Range;

use crate::limits::check_width;
use crate::{Angles, GeometryError, Overlap};

/// A parallel-beam geometry: the detector, the angles and the pixels to reconstruct.
///
/// With axis position `c` and image centre `g = (size − 1) / 2`, the pixel in row `i` and column
/// `j` lies at detector column `c + (j − g)·cos θ − (i − g)·sin θ`.
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    width: usize,
    angles: Angles,
    center: f64,
    size: usize,
    /// Whether the size was chosen.
    sized: bool,
    x: Range<usize>,
    y: Range<usize>,
    masked: bool,
    /// That of the mask, if it is not the slice's side.
    diameter: Option<f64>,
}

impl Geometry {
    /// A detector of `width` columns with the axis in its middle, and a masked slice as wide.
    pub fn new(width: usize, angles: Angles) -> Result<Self, GeometryError> {
        check_width(width)?;
        let center = (width - 1) as f64 / 2.0;
        let (x, y) = (0..width, 0..width);
        Ok(Self {
            width,
            angles,
            center,
            size: width,
            sized: false,
            x,
            y,
            masked: true,
            diameter: None,
        })
    }

    /// Puts the rotation axis at a 0-based detector column, counted at pixel centres.
    pub fn with_center(self, center: f64) -> Result<Self, GeometryError> {
        if !center.is_finite() {
            return Err(GeometryError::Center(center));
        }
        Ok(Self { center, ..self })
    }

    /// Makes the slice `size` pixels square, still centred on the axis, and resets the region.
    pub fn with_size(self, size: usize) -> Result<Self, GeometryError> {
        check_width(size)?;
        Ok(Self { size, sized: true, x: 0..size, y: 0..size, ..self })
    }

    /// Sizes the slice to all that a half acquisition sees about the present axis, and resets the
    /// region.
    pub fn widened(self) -> Result<Self, GeometryError> {
        let size = Overlap::new(self.width, self.center).map_or(self.width, |wide| wide.width);
        self.with_size(size)
    }

    /// Reconstructs only these columns and rows of the slice.
    pub fn with_roi(self, x: Range<usize>, y: Range<usize>) -> Result<Self, GeometryError> {
        if x.is_empty() || y.is_empty() || x.end > self.size || y.end > self.size {
            return Err(GeometryError::Roi { x, y, size: self.size });
        }
        Ok(Self { x, y, ..self })
    }

    /// Whether pixels outside the slice's inscribed circle are set to zero. They are by default.
    #[must_use]
    pub fn with_mask(self, masked: bool) -> Self {
        Self { masked, ..self }
    }

    pub(crate) fn with_mask_diameter(self, diameter: f64) -> Self {
        Self { diameter: Some(diameter), ..self }
    }

    /// How far from the axis a kept pixel can be.
    #[doc(hidden)]
    pub fn reach(&self) -> f64 {
        let corner = self.size as f64 / 2f64.sqrt();
        if self.masked {
            corner.min(self.diameter.unwrap_or(self.size as f64) / 2.0)
        } else {
            corner
        }
    }

    /// The same with [`Angles::over_full_turn`].
    #[doc(hidden)]
    #[must_use]
    pub fn over_full_turn(&self) -> Self {
        Self { angles: self.angles.over_full_turn(), ..self.clone() }
    }

    /// The same with [`Angles::unweighted`].
    #[doc(hidden)]
    #[must_use]
    pub fn unweighted(&self) -> Self {
        Self { angles: self.angles.unweighted(), ..self.clone() }
    }

    /// Detector columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The projection angles.
    pub fn angles(&self) -> &Angles {
        &self.angles
    }

    /// The detector column of the rotation axis.
    pub fn center(&self) -> f64 {
        self.center
    }

    /// The side of the whole slice.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The columns and the rows of the slice that are reconstructed.
    pub fn roi(&self) -> (Range<usize>, Range<usize>) {
        (self.x.clone(), self.y.clone())
    }

    /// The shape of one output slice, (y, x).
    pub fn slice_shape(&self) -> [usize; 2] {
        [self.y.len(), self.x.len()]
    }

    /// Pixels in one output slice.
    pub fn slice_len(&self) -> usize {
        self.y.len() * self.x.len()
    }

    /// Values in one sinogram.
    pub fn sinogram_len(&self) -> usize {
        self.angles.len() * self.width
    }

    /// Whether pixels outside the inscribed circle are set to zero.
    pub fn is_masked(&self) -> bool {
        self.masked
    }

    /// Whether its size was chosen, and is not just the detector's.
    #[doc(hidden)]
    pub fn is_sized(&self) -> bool {
        self.sized
    }

    /// How far row or column `index` of the whole slice is from the axis.
    #[doc(hidden)]
    pub fn offset(&self, index: usize) -> f64 {
        index as f64 - (self.size - 1) as f64 / 2.0
    }

    /// The columns of `row` that the mask keeps, in the whole slice's coordinates.
    #[doc(hidden)]
    pub fn kept_columns(&self, row: usize) -> Range<usize> {
        if !self.masked {
            return 0..self.size;
        }
        // In half pixels every distance is a whole number, so the edge is exact.
        let size = self.size as u64;
        let dy = (2 * row as u64 + 1).abs_diff(size);
        let diameter = self.diameter.unwrap_or(size as f64);
        let first = match ((diameter * diameter) as u64).checked_sub(dy * dy) {
            Some(room) => (size - 1).saturating_sub(room.isqrt()).div_ceil(2) as usize,
            None => self.size.div_ceil(2),
        };
        first..first.max(self.size - first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mask_is_the_inscribed_circle() {
        for size in 1..40 {
            let geometry = Geometry::new(size, Angles::half_turn(1).unwrap()).unwrap();
            for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
                let inside = geometry.offset(i).hypot(geometry.offset(j)) <= size as f64 / 2.0;
                assert_eq!(geometry.kept_columns(i).contains(&j), inside, "{size}: {i}, {j}");
            }
        }
    }

    #[test]
    fn impossible_geometries_are_refused() {
        let new = |width| Geometry::new(width, Angles::half_turn(4).unwrap());
        assert_eq!(new(0), Err(GeometryError::Width(0)));
        assert_eq!(new(65_537), Err(GeometryError::Width(65_537)));
        assert!(new(8).unwrap().with_center(f64::NAN).is_err());
        assert!(new(8).unwrap().with_roi(0..9, 0..8).is_err());
        assert!(new(8).unwrap().with_roi(3..3, 0..8).is_err());
    }
}

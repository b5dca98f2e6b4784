use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, TAU};
use std::sync::Arc;

use crate::limits::check_width;
use crate::{Angles, Geometry, GeometryError, MAX_WIDTH, unwrapped};

/// How the rays cross the sample, where that is not a parallel beam square to an upright axis.
///
/// Lengths are in voxels, and a voxel is a detector pixel as seen at the axis. Angles are in
/// radians. With the axis's column c, the centre row r, and g = (size − 1) / 2, voxel (k, i, j)
/// lies at x = j − g, y = g − i, z = k − r, and the projection at angle θ sees it here:
///
/// ```text
/// u = x cos θ + y sin θ,   w = y cos θ − x sin θ
/// w, v = w cos φ + z sin φ,   z cos φ − w sin φ              φ is the laminography angle
/// m = D / (D + w),   a = m·u,   b = m·v                      D is from the source to the axis
/// column = c + a cos τ + b sin τ,   row = r + b cos τ − a sin τ    τ is the tilt
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Beam {
    source: Option<f64>,
    center_row: Option<f64>,
    tilt: f64,
    slant: f64,
    lamino: f64,
    shifts: Option<Arc<[[f64; 2]]>>,
    aspect: Option<f64>,
    climb: Option<Climb>,
}

#[derive(Clone, Debug, PartialEq)]
enum Climb {
    Pitch(f64),
    /// Each projection's height.
    Heights(Arc<[f64]>),
}

impl Beam {
    /// Parallel rays.
    pub fn parallel() -> Self {
        Self::default()
    }

    /// Rays from a point this far from the axis. With one detector row, it is a fan beam.
    pub fn cone(source_to_axis: f64) -> Self {
        Self { source: Some(source_to_axis), ..Self::default() }
    }

    /// The detector row that is level with the source. By default it is the middle one.
    pub fn with_center_row(self, row: f64) -> Self {
        Self { center_row: Some(row), ..self }
    }

    /// Turns the axis on the detector. A positive tilt moves it to higher columns in later rows.
    pub fn with_tilt(self, tilt: f64) -> Self {
        Self { tilt, ..self }
    }

    /// Turns the detector about the axis's picture. A positive slant takes its higher columns away
    /// from the source.
    pub fn with_slant(self, slant: f64) -> Self {
        Self { slant, ..self }
    }

    /// Leans the axis along the beam, for laminography.
    pub fn with_lamino(self, lamino: f64) -> Self {
        Self { lamino, ..self }
    }

    /// How far each projection's picture lies to the right of and below where it belongs.
    pub fn with_shifts(self, shifts: &[[f64; 2]]) -> Self {
        let moves = shifts.as_flattened().iter().any(|&shift| shift != 0.0);
        Self { shifts: moves.then(|| shifts.into()), ..self }
    }

    /// Makes it a helix: the source and the detector advance this far towards later rows while the
    /// angle grows by a turn. The projections must be in the order in which they were taken.
    pub fn with_pitch(self, pitch: f64) -> Self {
        Self { climb: (pitch != 0.0).then_some(Climb::Pitch(pitch)), ..self }
    }

    /// The same by how far they have advanced at each projection.
    #[doc(hidden)]
    pub fn with_heights(self, heights: &[f64]) -> Self {
        Self { climb: Some(Climb::Heights(heights.into())), ..self }
    }

    /// Whether it is a helix.
    #[doc(hidden)]
    pub fn climbs(&self) -> bool {
        self.climb.is_some()
    }

    /// Each projection's height, from halfway between the first and the last.
    #[doc(hidden)]
    pub fn heights(&self, angles: &Angles) -> Option<Vec<f64>> {
        let heights = match self.climb.as_ref()? {
            Climb::Pitch(pitch) => {
                unwrapped(angles.radians()).iter().map(|turn| pitch * turn / TAU).collect()
            }
            Climb::Heights(heights) => heights.to_vec(),
        };
        let middle = heights.first()?.midpoint(*heights.last()?);
        Some(heights.iter().map(|height| height - middle).collect())
    }

    /// A pixel's height over its width, where they are not square. A voxel is as large as the width.
    pub fn with_aspect(self, aspect: f64) -> Self {
        Self { aspect: Some(aspect), ..self }
    }

    /// A pixel's height over its width.
    pub fn aspect(&self) -> f64 {
        self.aspect.unwrap_or(1.0)
    }

    /// Moves the source to this far from the axis. With `None` the rays are parallel.
    #[doc(hidden)]
    pub fn with_source(self, source: Option<f64>) -> Self {
        Self { source, ..self }
    }

    /// From the source to the axis, unless the rays are parallel.
    pub fn source_to_axis(&self) -> Option<f64> {
        self.source
    }

    /// The centre row on a detector of `height` rows.
    pub fn center_row(&self, height: usize) -> f64 {
        self.center_row.unwrap_or((height as f64 - 1.0) / 2.0)
    }

    /// The tilt.
    pub fn tilt(&self) -> f64 {
        self.tilt
    }

    /// The slant.
    pub fn slant(&self) -> f64 {
        self.slant
    }

    /// The laminography angle.
    pub fn lamino(&self) -> f64 {
        self.lamino
    }

    /// Each projection's shift, or none if all are zero.
    pub fn shifts(&self) -> &[[f64; 2]] {
        self.shifts.as_deref().unwrap_or_default()
    }

    /// One projection's shift.
    #[doc(hidden)]
    pub fn shift(&self, index: usize) -> [f64; 2] {
        self.shifts().get(index).copied().unwrap_or_default()
    }

    /// The largest shift along each axis.
    #[doc(hidden)]
    pub fn largest_shift(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.shifts().iter().map(|shift| shift[axis].abs()).fold(0.0, f64::max))
    }

    /// One over the distance to the source, which is zero for parallel rays.
    #[doc(hidden)]
    pub fn inverse_distance(&self) -> f64 {
        self.source.map_or(0.0, f64::recip)
    }

    /// Whether it is parallel, and square to an upright axis that stays in its place.
    #[doc(hidden)]
    pub fn is_plain(&self) -> bool {
        self.source.is_none()
            && [self.lamino, self.tilt, self.slant] == [0.0; 3]
            && self.shifts.is_none()
            && self.climb.is_none()
    }

    /// Refuses what cannot be, on a detector of `rows`.
    pub(crate) fn check(&self, geometry: &Geometry, rows: usize) -> Result<(), GeometryError> {
        check_width(rows)?;
        let is_near = |place: &f64| place.abs() <= 4.0 * MAX_WIDTH as f64;
        let rules = [
            (
                self.source.is_none_or(|distance| distance.is_normal() && distance > 0.0),
                "the distance from the source to the axis must be a positive number",
            ),
            (self.tilt.abs() <= FRAC_PI_4, "the tilt must be from -45° to 45°"),
            (self.slant.abs() <= FRAC_PI_4, "the slant must be from -45° to 45°"),
            (
                self.lamino.abs() < 0.99 * FRAC_PI_2,
                "the laminography angle must be from -89° to 89°",
            ),
            (
                (0.01..=100.0).contains(&self.aspect()),
                "a pixel's height must be from 0.01 to 100 times its width",
            ),
            (
                is_near(&self.center_row(rows)),
                "the centre row must be a row number near the detector",
            ),
            (
                self.is_plain() || is_near(&geometry.center()),
                "the rotation axis must be near the detector",
            ),
            (
                [0, geometry.angles().len()].contains(&self.shifts().len()),
                "there must be one shift for each projection",
            ),
            (
                self.shifts().as_flattened().iter().all(is_near),
                "a shift must be a finite number of pixels, within the detector's size",
            ),
            (
                self.heights(geometry.angles()).is_none_or(|all| {
                    all.len() == geometry.angles().len() && all.iter().all(is_near)
                }),
                "a helix must not be longer than a volume can be; check `pitch` and the pixel size",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(GeometryError::Beam(rule)))
    }
}

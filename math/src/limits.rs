//! What a geometry may not be.

use std::ops::Range;

/// The most detector columns or rows, and the largest slice side.
pub const MAX_WIDTH: usize = 65_536;
/// The most angles in a scan.
pub const MAX_ANGLES: usize = 1_000_000;
/// A voxel is at most this many times as wide as a pixel at the axis, or as narrow.
pub(crate) const MOST_RATIO: f64 = 256.0;

/// Why a geometry cannot be reconstructed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)] // The messages say it.
pub enum GeometryError {
    #[error("a width of {0} pixels is outside the supported 1 to {MAX_WIDTH}")]
    Width(usize),
    #[error("{0} angles is outside the supported 1 to {MAX_ANGLES}")]
    AngleCount(usize),
    #[error("{bad} of the {count} angles are not finite numbers, the first at index {first}")]
    #[non_exhaustive]
    AngleNotFinite { bad: usize, count: usize, first: usize },
    #[error(
        "the {count} angles were given as radians but span {span:.4}, which looks like degrees; \
         give them as degrees, or convert them to radians"
    )]
    #[non_exhaustive]
    DegreesAsRadians { count: usize, span: f64 },
    #[error("all {0} angles are the same")]
    AnglesEqual(usize),
    #[error("δ/β, the energy, the distance and the pixel size must be positive, and not extreme")]
    PhaseFilter,
    #[error("the rotation axis must be a finite column number, not {0}")]
    Center(f64),
    #[error("the region {x:?} by {y:?} is empty or outside the slice of {size} by {size} pixels")]
    #[non_exhaustive]
    Roi { x: Range<usize>, y: Range<usize>, size: usize },
    #[error("{0}")]
    Beam(&'static str),
    #[error(
        "the source is {distance:.1} voxels from the axis, but the volume reaches {reach:.1} towards it; check the distance and the pixel size"
    )]
    #[non_exhaustive]
    SourceInside { distance: f64, reach: f64 },
    #[error(
        "view {0} is impossible: its numbers must be finite, its two steps must span a plane, and its rays must cross that"
    )]
    View(usize),
    #[error("the volume's middle is behind the source of view {0}")]
    Behind(usize),
    #[error(
        "these views do not go round in a circle or climb steadily in a helix, which filtered backprojection needs; use a solver: `method=sirt`, cgls or tv"
    )]
    NotCircular,
    #[error(
        "a pitch of {pitch:.2} detector heights leaves voxels unseen: some stay in view for {seen:.0}°, and need {needed:.0}°; check `pitch` and the pixel size, and that the scan is long enough"
    )]
    #[non_exhaustive]
    Unseen { pitch: f64, seen: f64, needed: f64 },
    #[error("the views are for a detector of {expected} rows, not {given}")]
    #[non_exhaustive]
    Rows { given: usize, expected: usize },
    #[error(
        "`voxel_size` is {pixels:.4} pixels as seen at the axis, and must be from 1/{MOST_RATIO} to {MOST_RATIO} of them"
    )]
    #[non_exhaustive]
    Voxel { pixels: f64 },
    #[error(
        "the region {x:?} by {y:?} is empty or outside the slice of {width} by {height} pixels"
    )]
    #[non_exhaustive]
    Region { x: Range<usize>, y: Range<usize>, width: usize, height: usize },
}

pub(crate) fn check_width(width: usize) -> Result<(), GeometryError> {
    if (1..=MAX_WIDTH).contains(&width) { Ok(()) } else { Err(GeometryError::Width(width)) }
}

pub(crate) fn check_count(count: usize) -> Result<(), GeometryError> {
    if (1..=MAX_ANGLES).contains(&count) { Ok(()) } else { Err(GeometryError::AngleCount(count)) }
}

//! The settings that are one of a few names.

use serde::{Deserialize, Serialize};

/// What a scan's values are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InputKind {
    /// What the detector gave, which needs flats or columns of air.
    #[default]
    Counts,
    /// Counts already divided by the flats.
    Transmission,
    /// The negative logarithm of transmission.
    Attenuation,
}

/// The order of a scan's axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InputLayout {
    /// (angles, rows, columns).
    Projections,
    /// (rows, angles, columns).
    Sinograms,
}

/// How the rotation axis lies in the stored pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Axis {
    /// Along the columns.
    Vertical,
    /// Along the rows.
    Horizontal,
    /// As the files state it, or else as the frames show.
    #[default]
    Auto,
}

/// What a volume's voxels are stored as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DataType {
    /// The values themselves.
    #[default]
    F32,
    /// 65,536 levels over one range.
    U16,
    /// 256 levels over one range.
    U8,
}

impl DataType {
    pub(crate) fn bytes(self) -> usize {
        [4, 2, 1][self as usize]
    }
}

/// What the slices' attenuation is counted per.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Units {
    /// One voxel of the result, which binning makes larger.
    #[default]
    Pixel,
    /// One centimetre, which needs the pixel size.
    Cm,
}

impl Units {
    pub(crate) fn name(self) -> &'static str {
        ["1/pixel", "1/cm"][self as usize]
    }
}

/// The shape of the beam.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BeamKind {
    /// Parallel rays.
    Parallel,
    /// Rays from a point.
    Cone,
}

/// How far the rotation axis is turned on the detector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tilt {
    /// Found from the data.
    Auto,
    /// A positive tilt moves the axis to higher columns in later rows.
    #[serde(untagged)]
    Degrees(f64),
}

/// How projections become slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Backprojection, pixel by pixel.
    #[default]
    Direct,
    /// Gridding in Fourier space: the linear `Direct` slice to about 1%, and faster on wide scans.
    Fourier,
    /// [`Solver::sirt`](crate::Solver::sirt).
    Sirt,
    /// [`Solver::cgls`](crate::Solver::cgls).
    Cgls,
    /// [`Solver::tv`](crate::Solver::tv).
    Tv,
    /// Backprojection of neighbouring views together: the `Direct` volume to about 1%, and faster
    /// in a cone beam or about a tilted axis.
    Hierarchical,
}

impl Method {
    pub(crate) fn is_iterative(self) -> bool {
        matches!(self, Self::Sirt | Self::Cgls | Self::Tv)
    }
}

/// Which way the sample turns as the angles grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Found from the frames in a cone beam and in laminography. Parallel rays do not show it.
    #[default]
    Auto,
    /// As the convention has it.
    Forward,
    /// The other way, which negates the angles.
    Reverse,
}

use serde::{Deserialize, Serialize};

/// Which matched pair of a forward projection and its transpose is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pair {
    /// Joseph's method, which follows each ray through the voxels. It takes any beam.
    #[default]
    Direct,
    /// Gridding in Fourier space, for a plain parallel beam. It is faster on wide scans with many
    /// angles.
    Fourier,
}

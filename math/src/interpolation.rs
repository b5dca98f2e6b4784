use serde::{Deserialize, Serialize};

/// How a projection is read between its columns. Columns off the detector are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Interpolation {
    /// Linearly between the two nearest columns.
    #[default]
    Linear,
    /// The nearest column.
    Nearest,
    /// Linearly, at the nearest quarter of a column.
    Oversample4,
}

impl Interpolation {
    /// Every interpolation.
    pub const ALL: &[Self] = &[Self::Linear, Self::Nearest, Self::Oversample4];

    /// Into how many steps per column positions are rounded, if they are.
    #[doc(hidden)]
    pub fn steps(self) -> Option<u32> {
        match self {
            Self::Linear => None,
            Self::Nearest => Some(1),
            Self::Oversample4 => Some(4),
        }
    }
}

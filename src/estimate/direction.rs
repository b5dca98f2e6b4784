use serde::{Deserialize, Serialize};

/// Which way the sample turns as the angles grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Found from the data in a cone beam, and forward in a parallel one.
    #[default]
    Auto,
    /// As the convention has it.
    Forward,
    /// The other way, which negates the angles.
    Reverse,
}

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use crate::io::AngleUnit;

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

/// Where a scan is, and whatever its files do not say.
///
/// Each name may be a file, a folder, a pattern such as `p_*.tif`, `FILE::/path` for a dataset, or
/// `/path` for a dataset in `input`. Rows and columns are the detector's, before any binning.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ScanOptions {
    /// The scan.
    #[serde(serialize_with = "lossy")]
    pub input: PathBuf,
    /// The projections, where `input` does not show which they are.
    pub data: Option<String>,
    /// The flats.
    pub flats: Option<String>,
    /// The darks.
    pub darks: Option<String>,
    /// A number for each frame: 0 for a projection, 1 for a flat, 2 for a dark, 3 or −1 to skip.
    pub keys: Option<String>,
    /// Which scan to take from a file of several.
    pub entry: Option<String>,
    /// A list of angles, or `START:STOP` for even steps.
    pub angles: Option<String>,
    /// Whether the last angle is `STOP` itself.
    pub endpoint: bool,
    /// The angles' unit, whatever their file says.
    pub angle_unit: Option<AngleUnit>,
    /// What the values are.
    pub input_kind: InputKind,
    /// Columns that the sample never covers. Each row of each frame is scaled to make them air.
    pub air_columns: Option<Range<usize>>,
    /// The order of the axes, whatever the file says.
    pub layout: Option<InputLayout>,
    /// The rows to take.
    pub rows: Option<Range<usize>>,
    /// Averages squares of this many pixels a side.
    pub bin: Option<usize>,
}

impl ScanOptions {
    /// Reads `input` as its files describe it.
    pub fn new(input: impl Into<PathBuf>) -> Self {
        Self { input: input.into(), ..Self::default() }
    }
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

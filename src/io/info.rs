use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::settings::{Direction, InputKind};

/// What a scan holds, and how it will be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ScanInfo {
    /// The convention or file format.
    pub format: String,
    /// Where the projections are.
    pub data: String,
    /// The projections' angles, rows and columns, as stored.
    pub shape: [usize; 3],
    /// The stored type, such as "u16".
    pub dtype: String,
    /// What the values are.
    pub input_kind: InputKind,
    /// Where the angles come from.
    pub angles: Option<String>,
    /// The first and the last angle, in degrees.
    pub angle_range: Option<[f64; 2]>,
    /// The number of flats in each series.
    pub flats: Vec<usize>,
    /// The number of darks.
    pub darks: usize,
    /// A detector pixel's size at the sample, in metres.
    pub pixel_size: Option<f64>,
    /// In keV.
    pub energy: Option<f64>,
    /// From the sample to the detector, in metres.
    pub distance: Option<f64>,
    /// The axis position that the file gives. It is never used, since writers differ on its origin.
    pub center_hint: Option<f64>,
    /// Where the source and the detector are.
    pub geometry: ScanGeometry,
    /// Everything that was assumed or left out.
    pub assumptions: Vec<String>,
    /// What must still be given before it can be reconstructed.
    pub missing: Vec<String>,
}

/// What is known of a scan's beam. Lengths are in metres.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ScanGeometry {
    /// From the source to the rotation axis. A parallel beam has none.
    pub source_to_axis: Option<f64>,
    /// From the source to the detector.
    pub source_to_detector: Option<f64>,
    /// A stored pixel's size at the axis.
    pub pixel_size: Option<f64>,
    /// The detector row that is level with the source.
    pub center_row: Option<f64>,
    /// Which way the sample turns. It counts only if the data cannot tell.
    pub direction: Option<Direction>,
    /// Where each of those came from, by its name, and under "shifts" where the frames' shifts did.
    pub origins: BTreeMap<String, String>,
}

impl ScanInfo {
    /// The same, with `spell` applied to what is missing, which names settings.
    #[doc(hidden)]
    #[must_use]
    pub fn spelt(&self, spell: impl Fn(&str) -> String) -> Self {
        Self { missing: self.missing.iter().map(|text| spell(text)).collect(), ..self.clone() }
    }
}

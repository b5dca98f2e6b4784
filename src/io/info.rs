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
    /// What a look at the data found, and what is done about it.
    pub survey: Survey,
    /// If it is the first part of a stack, the files of all parts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// Everything that was assumed or left out.
    pub assumptions: Vec<String>,
    /// What must still be given, or found from its frames, before it can be reconstructed.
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
    /// A stored pixel's height over its width, where they differ. The size is then the width.
    pub pixel_aspect: Option<f64>,
    /// The detector row that is level with the source.
    pub center_row: Option<f64>,
    /// How far the axis is turned on the detector, in degrees.
    pub tilt: Option<f64>,
    /// How far it leans along the beam, in degrees.
    pub lamino: Option<f64>,
    /// How far a helix advances towards later rows while the angle grows by a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pitch: Option<f64>,
    /// Which way the sample turns. It counts only if the data cannot tell.
    pub direction: Option<Direction>,
    /// Where each of those came from, by its name, and under "shifts" where the frames' shifts did.
    pub origins: BTreeMap<String, String>,
}

impl ScanGeometry {
    /// The origin of a value that a setting gave.
    pub(crate) const GIVEN: &str = "given";

    /// Whether a value is from the scan's files.
    pub(crate) fn is_stated(&self, name: &str) -> bool {
        self.origins.get(name).is_some_and(|origin| origin != Self::GIVEN)
    }
}

/// What is wrong with a scan's data, as far as a few rows of every frame show, and what is mended.
/// It does not depend on which rows are reconstructed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Survey {
    /// The projections that are left out, by their numbers among the file's frames.
    pub left_out: Vec<usize>,
    /// The same of the flats.
    pub flats_left_out: Vec<usize>,
    /// The same of the darks.
    pub darks_left_out: Vec<usize>,
    /// How many of the detector's pixels are masked or lie in gaps.
    pub masked_pixels: usize,
    /// The transmission of the brightest part of a typical projection.
    pub air: Option<f64>,
    /// What else is applied to the values, by a short name.
    pub mended: BTreeMap<String, String>,
    /// What the user should look into. Each names the frames, and any setting that helps.
    pub warnings: Vec<String>,
}

impl ScanInfo {
    /// Whether two readings of one input give the same slices. They may be different releases'.
    pub(crate) fn reads_as(&self, other: &Self) -> bool {
        let [own_frames, other_frames] =
            [self, other].map(|Self { shape, flats, darks, geometry, survey, .. }| {
                let left_out = [&survey.left_out, &survey.flats_left_out, &survey.darks_left_out];
                let mended =
                    (Vec::from_iter(survey.mended.keys()), geometry.origins.contains_key("shifts"));
                (
                    shape,
                    flats,
                    darks,
                    (geometry.source_to_axis, geometry.pixel_aspect),
                    left_out,
                    survey.masked_pixels,
                    mended,
                )
            });
        // The first records have no geometry.
        let is_near = |own: Option<f64>, other: Option<f64>| {
            own.zip(other).is_none_or(|(a, b)| (a - b).abs() <= 1e-9 * a.abs())
        };
        let end = |info: &Self, end: usize| info.angle_range.map(|ends| ends[end]);
        let [own_pose, other_pose] = [self, other].map(|Self { geometry, .. }| {
            [("tilt", geometry.tilt), ("lamino", geometry.lamino)]
                .map(|(name, angle)| angle.filter(|_| geometry.is_stated(name)).unwrap_or(0.0))
        });
        own_frames == other_frames
            && self.dtype == other.dtype
            && own_pose == other_pose
            && (0..2).all(|k| is_near(end(self, k), end(other, k)))
            && is_near(self.geometry.center_row, other.geometry.center_row)
            && is_near(self.geometry.pixel_size, other.geometry.pixel_size)
    }

    /// The same, with `spell` applied to what is missing, which names settings.
    #[doc(hidden)]
    #[must_use]
    pub fn spelt(&self, spell: impl Fn(&str) -> String) -> Self {
        Self { missing: self.missing.iter().map(|text| spell(text)).collect(), ..self.clone() }
    }
}

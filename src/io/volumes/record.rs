//! What a volume says of itself.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::io::ScanInfo;
use crate::settings::{Direction, Settings};

/// The name of the record in a folder of slices.
pub(crate) const RECORD: &str = "backray.json";

/// A field that is added must have a default, so that earlier releases' records still open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format: u64,
    pub(crate) software: String,
    pub(crate) device: String,
    /// Slices, height and width.
    pub(crate) shape: [usize; 3],
    pub(crate) voxel_size_m: Option<f64>,
    pub(crate) units: String,
    /// The axis and the range that were used, whether given or found.
    pub(crate) center: f64,
    pub(crate) range: Option<[f64; 2]>,
    /// The tilt in degrees and the direction, likewise.
    #[serde(default)]
    pub(crate) tilt: f64,
    #[serde(default = "forward")]
    pub(crate) direction: Direction,
    /// [`Settings::values`], with any that only a later release knows.
    pub(crate) parameters: Map<String, Value>,
    pub(crate) scan: ScanInfo,
    /// A hash of the input files' names, sizes and dates.
    pub(crate) input_fingerprint: String,
    /// A hash of a sample of their contents.
    #[serde(default)]
    pub(crate) input_digest: Option<String>,
    /// Which corrections the backray that began it had. See [`Record::REVISION`].
    #[serde(default)]
    pub(crate) revision: u64,
}

fn forward() -> Direction {
    Direction::Forward
}

impl Record {
    pub(crate) const FORMAT: u64 = 1;
    /// It rises when a release corrects a result, and [`Record::is_outdated`] says for which runs.
    pub(crate) const REVISION: u64 = 2;

    /// Whether its slices would come out otherwise now, for a scan that is now read so.
    pub(crate) fn is_outdated(&self, scan: &ScanInfo) -> bool {
        let is_on = |name: &str| {
            self.parameters.get(name).is_some_and(|value| !value.is_null() && *value != false)
        };
        !self.scan.reads_as(scan) || (self.revision < 2 && (is_on("rings") || is_on("zingers")))
    }

    pub(crate) fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// How its run differs from one of these settings on this input, if it does.
    pub(crate) fn difference(
        &self,
        settings: &Settings,
        [fingerprint, digest]: &[String; 2],
    ) -> Option<String> {
        // A default stands for a setting that an earlier release did not have.
        let defaults = Settings::default().values();
        let earlier = |name: &String| self.parameters.get(name).or(defaults.get(name));
        // The fingerprint tells whether other names lead to the same files.
        let mut compared = settings.values().into_iter().filter(|(name, _)| name != "input");
        match compared.find(|(name, value)| earlier(name) != Some(value)) {
            Some((name, _)) => Some(format!("`{name}` has changed")),
            None if self.input_fingerprint != *fingerprint
                || self.input_digest.as_ref().is_some_and(|own| own != digest) =>
            {
                Some("the input has changed".into())
            }
            None => None,
        }
    }
}

//! What a volume says of itself.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::findings::Findings;
use crate::io::ScanInfo;
use crate::settings::{Direction, Settings};

/// The name of the record in a folder of slices.
pub(crate) const RECORD: &str = "backray.json";

pub(crate) const SOFTWARE: &str = concat!("backray ", env!("CARGO_PKG_VERSION"));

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
    /// All that was found from the frames.
    #[serde(default)]
    pub(crate) found: Findings,
    /// Those of a stitched volume. All else that is said here of a scan is said of the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<Part>,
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

/// One height of a stitched volume: a scan, or several side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Each input, with how many columns and rows it lies from the first.
    pub(crate) inputs: Vec<(String, [f64; 2])>,
    pub(crate) center: f64,
    pub(crate) tilt: f64,
    pub(crate) direction: Direction,
    pub(crate) found: Findings,
    /// The x, y and z of its middle from the first part's, in that one's binned pixels.
    pub(crate) shift: [f64; 3],
    /// Its turn about z, in degrees.
    pub(crate) turn: f64,
}

fn forward() -> Direction {
    Direction::Forward
}

impl Record {
    pub(crate) const FORMAT: u64 = 1;
    /// It rises when a release corrects a result, and [`Record::is_outdated`] says for which runs.
    pub(crate) const REVISION: u64 = 3;

    /// Whether its slices would come out otherwise now, for a scan that is now read so.
    pub(crate) fn is_outdated(&self, scan: &ScanInfo) -> bool {
        let is_on = |name: &str| {
            self.parameters.get(name).is_some_and(|value| !value.is_null() && *value != false)
        };
        let geometry = &scan.geometry;
        let is_planar =
            geometry.source_to_axis.or(geometry.lamino.filter(|&angle| angle != 0.0)).is_none()
                && self.tilt == 0.0
                && !geometry.origins.contains_key("shifts");
        let is_oblique = self.tilt != 0.0 || geometry.lamino.is_some_and(|angle| angle != 0.0);
        let method = self.parameters.get("method").and_then(Value::as_str).unwrap_or_default();
        let is_solved = ["sirt", "cgls", "tv"].contains(&method);
        let has_new_ends = if is_solved {
            is_on("rows") && !is_planar || is_oblique || method == "tv"
        } else {
            !is_planar
        };
        !self.scan.reads_as(scan)
            || self.revision < 2 && is_on("zingers")
            || self.revision < 3 && (is_on("rings") || is_on("ring_size"))
            || self.revision < 3 && (has_new_ends || is_on("shifts") && !is_planar)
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
        // Before revision 3 the axis was vertical by default.
        let was_default = |name: &str, value: &Value| {
            self.revision < 3
                && name == "axis"
                && value == "auto"
                && self.parameters.get(name).is_some_and(|axis| axis == "vertical")
        };
        match compared
            .find(|(name, value)| earlier(name) != Some(value) && !was_default(name, value))
        {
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

//! What was found from a scan's frames, as a volume's record keeps it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::estimate::Quantity;

/// A number of the geometry, in degrees or in the detector's own pixels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) value: f64,
    /// Where it is from.
    pub(crate) source: String,
    /// How far off the frames allow it to be, if they say.
    pub(crate) uncertainty: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    /// How the frames must be read: whether the axis lies horizontally, which of their columns and
    /// rows are air, and whether their values grow with the sample's thickness.
    pub(crate) is_horizontal: bool,
    pub(crate) air_region: Option<[Range<usize>; 2]>,
    pub(crate) is_attenuation: bool,
    /// Whether the halves of a full turn must be joined.
    pub(crate) is_offset: bool,
    /// Whether a helix climbs against the usual reading of its file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) climbs_back: bool,
    /// The numbers that are used, whether found or not.
    pub(crate) numbers: BTreeMap<Quantity, Entry>,
    /// Where the direction is from.
    pub(crate) direction: String,
    /// For each projection that is used: how far its picture lies to the right and down, and the
    /// degrees that are added to its angle. Each is empty if none was found.
    pub(crate) shifts: Vec<[f64; 2]>,
    pub(crate) turns: Vec<f64>,
    /// The share of the blurred frames' detail that the geometry leaves unexplained.
    pub(crate) misfit: Option<f64>,
    /// The coefficients that undo beam hardening, if they were asked for. There may be none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) beam_hardening: Option<Vec<f64>>,
    /// The standard deviation of a voxel's noise, before any `scale`, if denoising was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) noise: Option<f64>,
}

impl Findings {
    /// The source of a value that was found.
    pub(crate) const FRAMES: &str = "the frames";

    /// A number, if it is from the frames.
    pub(crate) fn get(&self, quantity: Quantity) -> Option<f64> {
        self.numbers
            .get(&quantity)
            .filter(|entry| entry.source == Self::FRAMES)
            .map(|entry| entry.value)
    }

    /// Whether the frames are read otherwise than the settings say.
    pub(crate) fn changes_reading(&self) -> bool {
        self.is_horizontal || self.air_region.is_some()
    }

    /// Whether the views differ by more than the centre and the direction.
    pub(crate) fn changes_views(&self) -> bool {
        let is_found =
            |&quantity: &Quantity| quantity != Quantity::Center && self.get(quantity).is_some();
        self.is_offset
            || self.climbs_back
            || self.numbers.keys().any(is_found)
            || self.shifts.len() + self.turns.len() > 0
    }
}

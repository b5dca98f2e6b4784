//! What the page is told of a volume, beside its values.

use std::collections::BTreeMap;
use std::ops::Range;

use backray_math::Volume;
use backray_math::vector::Vector;
use serde::Serialize;

use crate::estimate::Quantity;
use crate::io::volumes::Findings;
use crate::pipeline::pose::Pose;

/// Where a volume's voxels lie.
#[derive(Serialize)]
pub(crate) struct Grid {
    /// Its columns, rows and slices, and the unit vector to the next of each.
    sides: [usize; 3],
    axes: [Vector; 3],
    /// Its middle and a voxel's side, in the views' unit.
    origin: Vector,
    step: f64,
}

impl Grid {
    pub(super) fn of(volume: &Volume) -> Self {
        let [slices, rows, columns] = volume.shape;
        Self {
            sides: [columns, rows, slices],
            axes: volume.axes,
            origin: volume.origin,
            step: volume.voxel,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Facts {
    /// The slice's, in the whole volume.
    pub(crate) number: usize,
    pub(super) grid: Grid,
    /// The columns, rows and slices of it that the job is for.
    pub(super) crop: [Range<usize>; 3],
    /// How many of what `roi` and `rows` count make a voxel.
    pub(super) counts: [usize; 3],
    /// The centre that was used, and whether the search gave one.
    pub(super) center: f64,
    pub(super) has_center: bool,
    pub(super) tilt: f64,
    /// For each setting, what the data show of it, in words.
    pub(super) found: BTreeMap<&'static str, String>,
    /// Whether a solver saw only a few slices, where the job's would see them all.
    pub(super) is_preview: bool,
    /// Whether upright planes are by the direct method, where the job's is another.
    pub(super) has_other_method: bool,
    /// A voxel's side in metres, and its bytes.
    pub(crate) voxel: Option<f64>,
    pub(super) bytes: usize,
    pub(crate) units: &'static str,
    /// The detector's columns that are used.
    pub(super) columns: [usize; 2],
    pub(super) warnings: Vec<String>,
    /// It changes when the scan's files do, or how they are read.
    pub(super) fingerprint: String,
}

/// From the pose that the search gave, and the `used` one.
pub(super) fn found(
    searched: &Pose,
    used: &Pose,
    has_center: bool,
) -> BTreeMap<&'static str, String> {
    let Findings { numbers, direction, is_horizontal, is_offset, air_region, shifts, .. } =
        &*searched.found;
    let mut words = BTreeMap::new();
    for (&quantity, entry) in numbers.iter().filter(|(_, entry)| entry.source == Findings::FRAMES) {
        let margin = entry.uncertainty.map(|margin| format!(" ± {margin}")).unwrap_or_default();
        let (before, after) = match quantity {
            Quantity::Arc => ("an arc of ", "°"),
            Quantity::SourceToAxis => ("", " pixels"),
            Quantity::Center | Quantity::CenterRow => ("", ""),
            _ => ("", "°"),
        };
        words.insert(quantity.setting(), format!("{before}{}{margin}{after}", entry.value));
    }
    match has_center {
        true => drop(words.entry("center").or_insert(searched.center.to_string())),
        false => drop(words.remove("center")),
    }
    let most = shifts.as_flattened().iter().map(|shift| shift.abs()).reduce(f64::max);
    let coefficients = |all: &Vec<f64>| match &all[..] {
        [square, cube] => format!("{square},{cube}"),
        _ => "no cupping to flatten".into(),
    };
    let others = [
        (
            "direction",
            (direction == Findings::FRAMES)
                .then(|| format!("{:?}", searched.direction).to_lowercase()),
        ),
        ("axis", is_horizontal.then(|| "horizontal".into())),
        ("half_acquisition", is_offset.then(|| "an offset detector".into())),
        ("air_region", air_region.as_ref().map(|[x, y]| format!("{x:?},{y:?}").replace("..", ":"))),
        ("shifts", most.map(|most| format!("up to {most:.2} pixels"))),
        ("beam_hardening", used.found.beam_hardening.as_ref().map(coefficients)),
        ("denoise", used.found.noise.map(|noise| format!("noise of {noise:.2e}"))),
    ];
    words.extend(others.into_iter().filter_map(|(name, text)| Some((name, text?))));
    words
}

//! Refuses what a scan's files state, where it would change the slices and cannot be applied.

use super::found::Found;
use super::laboratory::spread;
use crate::io::containers::hdf5::Node;
use crate::units;

/// Sides that differ by less than this share are equal. Scanners' calibrations differ by as much.
const SQUARE: f64 = 0.005;
/// A photon counter is dead for less than this many seconds. A longer time is that between frames.
const COUNTER_DEAD_TIME: f64 = 1e-5;

impl Found {
    /// `what` says what the file states.
    pub(super) fn refuse_field(&mut self, node: &Node, what: &str) {
        self.refuse(format!(
            "{node} {what}, which is not supported; to pass over all that the file states, give its frames as the input, as FILE::/path"
        ));
    }

    /// `ratio` is a pixel's height over its width, as `source` has it.
    pub(super) fn check_square(&mut self, source: &str, ratio: f64) {
        let has_rows = self.data.as_ref().is_none_or(|data| data.frames.shape()[1] > 1);
        if (ratio - 1.0).abs() <= SQUARE
            || !has_rows
            || std::mem::replace(&mut self.is_oblong, true)
        {
            return;
        }
        let text = format!(
            "the pixels are not square: {source} makes them {ratio:.4} times as high as wide"
        );
        self.info.geometry.pixel_aspect = Some(ratio);
        self.info.geometry.origins.insert("pixel_aspect".into(), source.into());
        self.mend("pixel_aspect", format!("{text}, and the voxels are cubes all the same"));
    }

    pub(super) fn check_square_fields(&mut self, entry: &Node, paths: [String; 2]) {
        let side = |path: &String| {
            let (value, unit) = entry.any(&[path])?.quantity()?;
            let scale = unit.and_then(|unit| units::metres(&unit)).unwrap_or(1.0);
            Some(value.abs() * scale).filter(|side| side.is_normal())
        };
        if let [Some(width), Some(height)] = paths.each_ref().map(side) {
            self.check_square(&paths[1], height / width);
        }
    }

    /// The fields of an NXdetector that describe another detector than a flat and linear one.
    pub(super) fn check_detector(&mut self, detector: &Node) {
        let numbers = |name: &str| {
            let node = detector.any(&[name])?;
            Some((node.numbers().ok()?, node))
        };
        let is_applied = |flag: &str| {
            numbers(flag).is_some_and(|(set, _)| set.first().is_some_and(|&set| set != 0.0))
        };

        if let Some((_, node)) =
            numbers("polar_angle").filter(|(all, _)| all.iter().any(|angle| angle.abs() > 0.01))
        {
            self.refuse_field(&node, "turns the detector away from the beam");
        }
        for (places, node) in ["x_pixel_offset", "y_pixel_offset"].into_iter().filter_map(numbers) {
            let steps = Vec::from_iter(places.windows(2).map(|pair| pair[1] - pair[0]));
            if steps.first().is_some_and(|first| spread(&steps) > 0.05 * first.abs()) {
                self.refuse_field(&node, "spaces the pixels unevenly");
            }
        }
        if let Some(node) =
            detector.any(&["distance"]).filter(|_| self.info.geometry.source_to_axis.is_some())
            && let Some(distances) = self.of_projections(&node)
            && distances.first().is_some_and(|first| spread(&distances) > 0.01 * first.abs())
        {
            self.refuse_field(&node, "changes the cone during the scan");
        }

        // Flats have the same gains as the projections, and so take them out.
        let has_flats =
            !self.flats.is_empty() || self.keys.as_ref().is_some_and(|keys| keys.contains(&1.0));
        let corrections = [
            ("flatfield", has_flats || is_applied("flatfield_applied")),
            ("angular_calibration", is_applied("angular_calibration_applied")),
            ("countrate_correction_lookup_table", is_applied("countrate_correction_applied")),
            ("dead_time", is_applied("countrate_correction_applied")),
        ];
        for (name, _) in corrections.into_iter().filter(|(_, is_done)| !is_done) {
            let Some(node) = detector.any(&[name]) else { continue };
            let is_idle = match (name, super::detector::seconds(&node)) {
                ("dead_time", Some(times)) => {
                    times.iter().all(|&time| time == 0.0 || time > COUNTER_DEAD_TIME)
                }
                (_, values) => {
                    values.is_some_and(|values| values.iter().all(|&value| value == 0.0))
                }
            };
            if !is_idle {
                self.refuse_field(&node, "is a correction that the detector has not made");
            }
        }
    }
}

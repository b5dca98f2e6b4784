//! NXtomo.

use super::found::{Found, KEV};
use super::unheeded::{Field, Sign};
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::units::{self, AngleUnit};

/// A photon's energy times its wavelength.
const KEV_METRES: f64 = 1.239_841_98e-9;

const UNHEEDED: &[Field] = &[
    ("sample/x_translation", Sign::Moves),
    ("sample/y_translation", Sign::Moves),
    ("sample/z_translation", Sign::Moves),
    ("instrument/detector/distance", Sign::Changes),
    ("instrument/detector/number_of_cycles", Sign::Changes),
    ("instrument/detector/polar_angle", Sign::Turns),
    ("instrument/detector/x_pixel_offset", Sign::Uneven),
    ("instrument/detector/y_pixel_offset", Sign::Uneven),
    ("instrument/detector/flatfield", Sign::Unless("flatfield_applied")),
    ("instrument/detector/angular_calibration", Sign::Unless("angular_calibration_applied")),
    (
        "instrument/detector/countrate_correction_lookup_table",
        Sign::Unless("countrate_correction_applied"),
    ),
    ("instrument/detector/dead_time", Sign::Unless("countrate_correction_applied")),
    ("instrument/detector/underload_value", Sign::Positive),
];

const UNHEEDED_IN_A_CONE: &[Field] = &[
    ("instrument/detector/beam_center_y", Sign::Row),
    ("instrument/detector/y_rotation_axis_pixel_position", Sign::Row),
];

impl Found {
    pub(super) fn read_nexus(&mut self, entry: &Node) -> Result<()> {
        self.info.format = "NXtomo".into();
        let either = |own: &str, plotted: &str| {
            entry.get(own)?.map_or_else(|| entry.get(plotted), |node| Ok(Some(node)))
        };
        if self.data.is_none() {
            let data = either("instrument/detector/data", "data/data")?;
            self.data = Some(
                data.ok_or_else(|| entry.error("it has no instrument/detector/data; pass `data`"))?
                    .stack()?,
            );
        }
        if self.keys.is_none() {
            self.keys = either("instrument/detector/image_key", "data/image_key")?
                .map(|keys| keys.numbers())
                .transpose()?;
            // The ESRF marks alignment frames as projections, and tells them apart only here.
            if let (Some(keys), Some(control)) = (
                &mut self.keys,
                either("instrument/detector/image_key_control", "data/image_key_control")?,
            ) {
                keys.iter_mut()
                    .zip(control.numbers()?)
                    .filter(|(_, control)| *control == -1.0)
                    .for_each(|(key, _)| *key = -1.0);
            }
        }
        if let (None, Some(angles)) = (
            &self.angles,
            if self.angles.is_none() {
                either("sample/rotation_angle", "data/rotation_angle")?
            } else {
                None
            },
        ) {
            self.set_angles(Location::Hdf5(angles))?;
        }
        self.read_nexus_optics(entry);
        self.read_times(entry.any(&["instrument/detector/count_time"]));
        self.read_monitor(entry.any(&["control/data"]));
        if let Some(detector) = entry.any(&["instrument/detector"]) {
            self.read_masks(&detector)?;
            self.check_pose(&detector);
            let level = detector.any(&["saturation_value"]).and_then(|level| level.quantity());
            self.saturation = level.map(|(level, _)| level as f32).filter(|&level| level > 0.0);
        }
        self.pass_over_fields(entry, UNHEEDED);
        let hint = entry.any(&["instrument/detector/x_rotation_axis_pixel_position"]);
        self.info.center_hint = hint.and_then(|hint| hint.quantity()).map(|(column, _)| column);
        self.read_nexus_cone(entry)?;
        if self.info.geometry.source_to_axis.is_some() {
            self.pass_over_fields(entry, UNHEEDED_IN_A_CONE);
        }
        Ok(())
    }

    fn read_nexus_optics(&mut self, entry: &Node) {
        let sizes = ["sample/x_pixel_size", "instrument/detector/x_pixel_size"];
        self.info.pixel_size = self.measure(entry, &sizes, units::metres, &[]);
        sizes
            .iter()
            .for_each(|x| self.check_square(entry, [x.to_string(), x.replace("/x_", "/y_")]));
        let energies = [
            "instrument/beam/incident_energy",
            "beam/incident_energy",
            "instrument/monochromator/energy",
            "sample/beam/incident_energy",
        ];
        let wavelengths = energies.map(|path| path.replace("energy", "wavelength"));
        self.info.energy = self.measure(entry, &energies, units::kev, &[KEV]).or_else(|| {
            let paths = wavelengths.each_ref().map(String::as_str);
            self.measure(entry, &paths, units::metres, &[]).map(|metres| KEV_METRES / metres)
        });
        let distances = ["sample/propagation_distance", "instrument/detector/distance"];
        self.info.distance = self.measure(entry, &distances, units::metres, &[]);
    }

    fn check_pose(&mut self, detector: &Node) {
        let turns =
            detector.any(&["transformations"]).map(|group| group.walk(1)).unwrap_or_default();
        let mut is_flipped = ["x_flipped", "y_flipped"].iter().any(|flag| {
            detector
                .any(&[flag])
                .and_then(|flag| flag.quantity())
                .is_some_and(|(set, _)| set == 1.0)
        });
        for (_, turn) in turns {
            let Some((angle, unit)) = turn.quantity() else { continue };
            let degrees = match unit.and_then(|unit| units::angle_unit(&unit)) {
                Some(AngleUnit::Radians) => angle.to_degrees(),
                None if angle.abs() != 180.0 => continue,
                _ => angle,
            };
            if (degrees.abs() - 180.0).abs() < 0.01 {
                is_flipped = true;
            } else if degrees.abs() > 0.01 {
                self.assume(format!("{turn} turns the detector by {degrees}°, which is not applied; `tilt` may be needed"));
            }
        }
        if is_flipped {
            self.assume("the file marks the detector as flipped, but frames are read as stored, so the volume may be a mirror image");
        }
    }
}

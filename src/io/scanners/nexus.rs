//! NXtomo.

use super::found::{Found, KEV};
use super::laboratory::spread;
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::units;

/// A photon's energy times its wavelength.
const KEV_METRES: f64 = 1.239_841_98e-9;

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
        self.read_nexus_cone(entry)?;
        self.read_times(entry.any(&["instrument/detector/count_time"]));
        self.read_cycles(entry.any(&["instrument/detector/number_of_cycles"]));
        self.read_monitor(entry.any(&["control/data"]));
        if let Some(detector) = entry.any(&["instrument/detector"]) {
            self.read_masks(&detector)?;
            self.read_nexus_pose(entry, &detector);
            self.check_detector(&detector);
            let level = detector.any(&["saturation_value"]).and_then(|level| level.quantity());
            self.saturation = level.map(|(level, _)| level as f32).filter(|&level| level > 0.0);
        }
        let hint = entry.any(&["instrument/detector/x_rotation_axis_pixel_position"]);
        self.info.center_hint = hint.and_then(|hint| hint.quantity()).map(|(column, _)| column);
        self.read_nexus_motions(entry)
    }

    /// A frame is the sum of this many exposures. Times that change have counted them already.
    fn read_cycles(&mut self, node: Option<Node>) {
        let has_times = self.times.as_ref().is_some_and(|(times, _)| spread(times) > 0.0);
        if let Some(node) = node.filter(|_| !has_times)
            && let Ok(cycles) = node.numbers()
            && spread(&cycles) > 0.0
        {
            self.times = Some((cycles, node.to_string()));
        }
    }

    fn read_nexus_optics(&mut self, entry: &Node) {
        let sizes = ["sample/x_pixel_size", "instrument/detector/x_pixel_size"];
        self.info.pixel_size = self.measure(entry, &sizes, units::metres, &[]);
        sizes.iter().for_each(|x| {
            self.check_square_fields(entry, [x.to_string(), x.replace("/x_", "/y_")])
        });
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
}

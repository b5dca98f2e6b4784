//! Data Exchange.

use super::detector::seconds;
use super::found::{ALONG_BEAM, AngleSource, DOWN, Found, KEV, RIGHT, UP};
use super::laboratory::origin;
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::io::containers::stack::Stack;
use crate::io::containers::table::List;
use crate::settings::ScanOptions;
use crate::units::{self, AngleUnit};

const DETECTOR: &str = "/measurement/instrument/detector";

fn is_placeholder(stack: &Stack) -> Result<bool> {
    let [count, rows, _] = stack.frames.shape();
    let line = |frame: usize| stack.frames.read_f32(frame..frame + 1, rows / 2..rows / 2 + 1);
    Ok([line(0)?, line(count - 1)?].iter().flatten().all(|&value| value == 0.0))
}

impl Found {
    pub(super) fn read_exchange(&mut self, entry: &Node, options: &ScanOptions) -> Result<()> {
        self.info.format = "Data Exchange".into();
        if self.data.is_none() {
            self.data = Some(entry.need("data")?.stack()?);
        }
        // Writers leave empty datasets where they took no frames.
        let stack = |name| {
            let node = entry
                .get(name)?
                .filter(|node| node.shape().is_none_or(|shape| !shape.contains(&0)));
            node.map(|node| node.stack()).transpose()
        };
        if self.flats.is_empty() {
            for (name, before) in [("data_white", 0), ("data_white_post", usize::MAX)] {
                self.flats.extend(stack(name)?.map(|flats| (before, flats)));
            }
        }
        if self.darks.is_none() {
            self.darks = stack("data_dark")?;
            let later =
                stack("data_dark_post")?.filter(|darks| is_placeholder(darks).is_ok_and(|is| !is));
            self.later_darks.extend(later);
        }
        if self.angles.is_none() {
            self.read_exchange_angles(entry)?;
        }
        self.read_exchange_levels(entry, options)?;
        self.read_exchange_optics(entry);
        entry.any(&[DETECTOR]).iter().try_for_each(|detector| self.read_masks(detector))?;
        self.read_exchange_motions(entry)
    }

    fn read_exchange_motions(&mut self, entry: &Node) -> Result<()> {
        let noted = |name: &str| entry.any(&[&format!("/process/acquisition/{name}")]);

        // Each of these describes the same moves, so only the first that has any is taken.
        self.read_shift(entry.any(&["data_shift_x"]), RIGHT);
        self.read_shift(entry.any(&["data_shift_y"]), DOWN);
        if self.motions.is_empty() {
            self.read_shift(noted("sample_image_shift_x"), RIGHT);
            self.read_shift(noted("sample_image_shift_y"), DOWN);
        }
        let shifts = self.motions.len();
        for (name, effect) in [("x", RIGHT), ("y", UP), ("z", ALONG_BEAM)] {
            self.read_position(noted(&format!("sample_position_{name}")), effect)?;
        }
        self.motions.truncate(if shifts > 0 { shifts } else { usize::MAX });
        let is_helical =
            |kind: &Node| kind.text().is_some_and(|text| text.eq_ignore_ascii_case("helical"));
        if let Some(kind) = noted("scan_type").filter(is_helical).filter(|_| self.climb.is_none()) {
            self.need_pitch(entry.file(), &format!("{kind} says so"))?;
        }

        let path = "/measurement/instrument/sample_motor_stack/setup/lamino_angle";
        if let Some((angle, unit)) = entry.any(&[path]).and_then(|node| node.quantity()) {
            let is_radians =
                unit.and_then(|unit| units::angle_unit(&unit)) == Some(AngleUnit::Radians);
            self.set_lamino(
                origin(entry.file(), path),
                if is_radians { angle.to_degrees() } else { angle },
            );
        }
        Ok(())
    }

    /// What tomoscan notes of its flats and darks.
    fn read_exchange_levels(&mut self, entry: &Node, options: &ScanOptions) -> Result<()> {
        let field = |name: &str| {
            let groups =
                ["/process/acquisition/flat_fields", "/process/acquisition/dark_fields", DETECTOR];
            groups.iter().find_map(|group| entry.any(&[&format!("{group}/{name}")]))
        };
        let says = |name, word: &str| {
            field(name)
                .and_then(|node| node.text())
                .is_some_and(|text| text.eq_ignore_ascii_case(word))
        };
        let level = |name| {
            field(name)?.quantity().map(|(level, _)| level as f32).filter(|&level| level > 0.0)
        };
        // It writes zeros where it took none.
        if let Some(level) = level("dark_field_value").filter(|_| options.darks.is_none())
            && self.darks.as_ref().map_or(Ok(true), is_placeholder)?
        {
            (self.darks, self.dark_level) = (None, Some(level));
        }
        self.read_times(entry.any(&[
            "/process/acquisition/image_exposure_time",
            &format!("{DETECTOR}/exposure_time"),
        ]));
        if options.flats.is_some() {
            return Ok(());
        }
        if let Some(level) = level("flat_field_value")
            && self.flats.first().map_or(Ok(true), |(_, flats)| is_placeholder(flats))?
        {
            (self.flats, self.white_level) = (Vec::new(), Some(level));
            self.mend(
                "flat_level",
                format!("the file has no flats, so its flat_field_value of {level} is used"),
            );
            return Ok(());
        }
        let names = ["flat_exposure_time", "exposure_time_flat", "brightfield_exposure_time"];
        if let Some(own) =
            names.into_iter().find_map(field).filter(|_| !says("different_flat_exposure", "same"))
        {
            self.flat_times.extend(seconds(&own).and_then(|times| times.first().copied()));
        }
        if let [(_, flats)] = &self.flats[..] {
            let count = flats.frames.shape()[0];
            let halves = (0..count).map(|k| if 2 * k < count { f64::MIN } else { f64::MAX });
            let halves =
                (says("flat_field_mode", "both") && count % 2 == 0).then(|| halves.collect());
            let listed = entry.any(&["theta_white"]).and_then(|angles| angles.list().ok());
            let degrees = listed.map(|List { values, unit }| match unit {
                Some(AngleUnit::Radians) => values.into_iter().map(f64::to_degrees).collect(),
                _ => values,
            });
            self.flat_angles =
                degrees.filter(|all: &Vec<f64>| all.iter().any(|&own| own != all[0])).or(halves);
        }
        Ok(())
    }

    fn read_exchange_optics(&mut self, entry: &Node) {
        let Some(instrument) = entry.any(&["/measurement/instrument"]) else { return };
        let sizes = [
            "detection_system/objective/resolution",
            "objective/resolution",
            "detector/actual_pixel_size_x",
            "detector/x_actual_pixel_size",
        ];
        // The default is SI, but writers also leave out micrometres and millimetres.
        self.info.pixel_size =
            self.measure(&instrument, &sizes, units::metres, &[("m", 0.0..5e-3)]);
        let energies = [("J", 1e-18..1e-11), KEV];
        self.info.energy =
            self.measure(&instrument, &["monochromator/energy"], units::kev, &energies);
        let distances = [
            "sample/detector_distance",
            "camera_motor_stack/setup/camera_distance",
            "sample_motor_stack/detector_distance",
            "sample_motor_stack/setup/detector_distance",
            "sample/setup/detector_distance",
        ];
        self.info.distance =
            self.measure(&instrument, &distances, units::metres, &[("m", 0.0..2.0)]);
        for [x, y] in [
            ["actual_pixel_size_x", "actual_pixel_size_y"],
            ["x_actual_pixel_size", "y_actual_pixel_size"],
            ["pixel_size_x", "pixel_size_y"],
            ["binning_x", "binning_y"],
        ] {
            self.check_square_fields(entry, [x, y].map(|name| format!("{DETECTOR}/{name}")));
        }
    }

    fn read_exchange_angles(&mut self, entry: &Node) -> Result<()> {
        let rotation = entry.any(&["/process/acquisition/rotation"]);
        for list in [entry.get("theta")?, rotation.clone().filter(|node| node.shape().is_some())]
            .into_iter()
            .flatten()
        {
            if list.numbers()?.iter().any(|&angle| angle != 0.0) {
                return self.set_angles(Location::Hdf5(list));
            }
        }
        let degrees = |names: &[&str]| {
            let (value, unit) = rotation.as_ref()?.any(names)?.quantity()?;
            Some(if unit.and_then(|unit| units::angle_unit(&unit)) == Some(AngleUnit::Radians) {
                value.to_degrees()
            } else {
                value
            })
        };
        let start = degrees(&["rotation_start", "start"]).unwrap_or(0.0);
        let stop = degrees(&["rotation_end", "rotation_stop", "end", "stop"])
            .or(degrees(&["range"]).map(|range| start + range));
        let (name, unit) =
            (rotation.as_ref().map(Node::to_string).unwrap_or_default(), Some(AngleUnit::Degrees));
        self.angles = Some(
            match (
                degrees(&["rotation_step", "step"]).filter(|&step| step != 0.0),
                stop.filter(|&stop| stop != start),
            ) {
                (Some(step), _) => AngleSource::Steps(start, step, name),
                (None, Some(stop)) => {
                    self.assume(format!(
                        "{name} gives no step, so the angles are taken to include {stop}°"
                    ));
                    AngleSource::Span { range: [start, stop], endpoint: true, unit, name }
                }
                (None, None) => {
                    self.assume("the file gives no angles, so even steps from 0° up to 180° are assumed; if not, give the angles");
                    AngleSource::Span {
                        range: [0.0, 180.0],
                        endpoint: false,
                        unit,
                        name: "assumed".into(),
                    }
                }
            },
        );
        Ok(())
    }
}

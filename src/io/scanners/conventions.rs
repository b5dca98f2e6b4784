//! Data Exchange and NXtomo, and advice for any other HDF5 file.

use super::found::{AngleSource, Found};
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::settings::ScanOptions;
use crate::units::{self, AngleUnit};

#[derive(Clone, Copy, PartialEq)]
enum Convention {
    Exchange,
    Nexus,
}

fn convention(name: &str, group: &Node) -> Option<Convention> {
    let has = |path| !matches!(group.get(path), Ok(None));
    let definition = group.any(&["definition"]).and_then(|node| node.text());
    if definition.is_some_and(|text| text.eq_ignore_ascii_case("NXtomo"))
        || has("instrument/detector/image_key")
    {
        Some(Convention::Nexus)
    } else {
        (name.starts_with("/exchange") && name.matches('/').count() == 1 && has("data"))
            .then_some(Convention::Exchange)
    }
}

impl Found {
    /// Fills what the options left open from a file's tree.
    pub(in crate::io) fn explore(&mut self, root: &Node, options: &ScanOptions) -> Result<()> {
        let recognise =
            |(name, node): (String, Node)| Some((convention(&name, &node)?, name, node));
        let own = root.to_string().rsplit("::").next().unwrap_or_default().to_owned();
        let mut entries = Vec::from_iter(recognise((own, root.clone())));
        if entries.is_empty() {
            entries.extend(root.walk(2).into_iter().filter_map(recognise));
        }
        let mut seen = std::collections::HashSet::new();
        entries.retain(|entry| seen.insert(entry.2.to_string()));
        let names = entries
            .iter()
            .map(|entry| entry.1.trim_start_matches('/'))
            .collect::<Vec<_>>()
            .join(", ");
        if let Some(wanted) = &options.entry {
            let wanted = format!("/{}", wanted.trim_matches('/'));
            let exact = entries.iter().any(|entry| entry.1 == wanted);
            entries.retain(|entry| {
                entry.1 == wanted || (!exact && entry.1.starts_with(&format!("{wanted}/")))
            });
            if entries.is_empty() {
                return Err(root.error(format!(
                    "it has no scan named {}; its scans are: {names}",
                    &wanted[1..]
                )));
            }
        }
        // Projections named elsewhere in the file are not this entry's.
        if let Some(data) =
            options.data.as_ref().filter(|data| root.get(data).is_ok_and(|node| node.is_some()))
        {
            entries.retain(|entry| {
                format!("/{}", data.trim_start_matches('/')).starts_with(&format!("{}/", entry.1))
            });
        }
        match &entries[..] {
            [] if self.data.is_some() => Ok(()),
            [] => Err(root.error(advice(root))),
            [(Convention::Exchange, _, entry)] => self.read_exchange(entry),
            [(Convention::Nexus, _, entry)] => self.read_nexus(entry),
            _ => {
                Err(root.error(format!("it holds several scans; choose one with `entry`: {names}")))
            }
        }
    }

    fn read_exchange(&mut self, entry: &Node) -> Result<()> {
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
        }
        if self.angles.is_none() {
            self.read_exchange_angles(entry)?;
        }
        if let Some(instrument) = entry.any(&["/measurement/instrument"]) {
            let sizes = [
                "detection_system/objective/resolution",
                "objective/resolution",
                "detector/actual_pixel_size_x",
                "detector/x_actual_pixel_size",
            ];
            self.info.pixel_size = self.measure(&instrument, &sizes, units::metres);
            self.info.energy = self.measure(&instrument, &["monochromator/energy"], units::kev);
            let distances =
                ["sample/detector_distance", "camera_motor_stack/setup/camera_distance"];
            self.info.distance = self.measure(&instrument, &distances, units::metres);
        }
        Ok(())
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

    fn read_nexus(&mut self, entry: &Node) -> Result<()> {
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
        self.info.pixel_size = self.measure(
            entry,
            &["sample/x_pixel_size", "instrument/detector/x_pixel_size"],
            units::metres,
        );
        let energies = [
            "instrument/beam/incident_energy",
            "beam/incident_energy",
            "instrument/monochromator/energy",
        ];
        self.info.energy = self.measure(entry, &energies, units::kev);
        self.info.distance = self.measure(
            entry,
            &["sample/propagation_distance", "instrument/detector/distance"],
            units::metres,
        );
        let turns = entry
            .any(&["instrument/detector/transformations"])
            .map(|group| group.walk(1))
            .unwrap_or_default();
        let flags =
            ["x", "y"].map(|axis| entry.any(&[&format!("instrument/detector/{axis}_flipped")]));
        let is =
            |node: &Node, value: f64| node.quantity().is_some_and(|(own, _)| own.abs() == value);
        if turns.iter().any(|(_, turn)| is(turn, 180.0))
            || flags.iter().flatten().any(|flag| is(flag, 1.0))
        {
            self.assume("the file marks the detector as flipped, but frames are read as stored, so the volume may be a mirror image");
        }
        let hint = entry.any(&["instrument/detector/x_rotation_axis_pixel_position"]);
        self.info.center_hint = hint.and_then(|hint| hint.quantity()).map(|(column, _)| column);
        self.read_nexus_cone(entry)
    }
}

/// The datasets that could be a scan's parts, and the options that would take them.
fn advice(root: &Node) -> String {
    const SHOWN: usize = 6;
    let datasets: Vec<_> =
        root.walk(8).into_iter().filter_map(|(name, node)| Some((name, node.shape()?))).collect();
    let mut stacks: Vec<_> = datasets
        .iter()
        .filter(|(_, shape)| {
            (2..=3).contains(&shape.len()) && !shape[1..].iter().all(|&len| len < 4)
        })
        .collect();
    stacks.sort_by_key(|(_, shape)| {
        std::cmp::Reverse(shape.iter().fold(1, |all: u64, &n| all.saturating_mul(n)))
    });
    let Some(&(data, shape)) = stacks.first() else {
        return "it is neither Data Exchange nor NXtomo, and holds no dataset of frames".into();
    };
    let lists: Vec<_> = datasets
        .iter()
        .filter(|(_, list)| list.len() == 1 && shape[..2].contains(&list[0]))
        .collect();
    let named = |all: &[&(String, Vec<u64>)], words: &[&str]| {
        let has = |name: &String| {
            words.iter().any(|word| {
                name.rsplit('/').next().unwrap_or_default().to_lowercase().contains(word)
            })
        };
        // The one that shares most of its path with the frames.
        let shared = |name: &String| {
            name.split('/').filter(|part| data.split('/').any(|own| own == *part)).count()
        };
        let names =
            all.iter().map(|(name, _)| name.clone()).filter(|name| name != data && has(name));
        names.min_by_key(|name| std::cmp::Reverse(shared(name)))
    };
    let guesses = [
        ("data", Some(data.clone())),
        ("flats", named(&stacks, &["flat", "white", "ref"])),
        ("darks", named(&stacks, &["dark"])),
        ("keys", named(&lists, &["key"])),
        ("angles", named(&lists, &["theta", "angle", "rot", "omega"])),
    ];
    let options: Vec<_> = guesses
        .iter()
        .filter_map(|(option, name)| Some(format!("`{option}={}`", name.as_ref()?)))
        .collect();
    let shown = stacks
        .iter()
        .take(SHOWN)
        .chain(lists.iter().take(SHOWN))
        .map(|(name, shape)| format!("{name} {shape:?}"));
    format!(
        "it is neither Data Exchange nor NXtomo, so name its parts with `data`, `flats`, `darks`, `keys` and `angles`; try: {}; the candidates are {}",
        options.join(" "),
        shown.collect::<Vec<_>>().join(", ")
    )
}

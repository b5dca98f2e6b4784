//! How an NXtomo entry's detector is flipped and turned, and how its sample moves.

use super::found::{ALONG_BEAM, Found, RIGHT, UP};
use super::laboratory::origin;
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::units::{self, AngleUnit};

/// What an axis of the laboratory is to the detector.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Across,
    Up,
    Beam,
}

/// Those of x, y and z. NeXus has the beam along z, but the ESRF's files had it along x until their
/// version 2.
fn roles(entry: &Node) -> [Role; 3] {
    let version =
        entry.attribute("version").and_then(|text| units::split(&text).map(|(number, _)| number));
    let version = version.or_else(|| entry.attribute_numbers("version")?.first().copied());
    let is_esrf = match entry.attribute("NeXus_Coordinate_System") {
        Some(name) => name.eq_ignore_ascii_case("esrf"),
        None => version.is_some_and(|version| version < 2.0),
    };
    if is_esrf {
        [Role::Beam, Role::Across, Role::Up]
    } else {
        [Role::Across, Role::Up, Role::Beam]
    }
}

/// The axis that a transformation turns about, by its vector or else by its name.
fn axis_of(name: &str, turn: &Node) -> Option<usize> {
    match turn.attribute_numbers("vector").as_deref() {
        Some(vector @ [_, _, _]) => vector.iter().position(|part| part.abs() > 0.999),
        _ => ["/rx", "/ry", "/rz"].iter().position(|known| *known == name),
    }
}

impl Found {
    pub(super) fn read_nexus_motions(&mut self, entry: &Node) -> Result<()> {
        for (name, role) in ["x", "y", "z"].into_iter().zip(roles(entry)) {
            let effect = [RIGHT, UP, ALONG_BEAM][role as usize];
            self.read_position(entry.any(&[&format!("sample/{name}_translation")]), effect)?;
        }
        Ok(())
    }

    pub(super) fn read_nexus_pose(&mut self, entry: &Node, detector: &Node) {
        let is_set = |flag| {
            detector
                .any(&[flag])
                .and_then(|flag| flag.quantity())
                .is_some_and(|(set, _)| set == 1.0)
        };
        let mut flips = [false; 2];
        let turns = detector.any(&["transformations"]).map(|group| group.walk(1));
        for (name, turn) in turns.unwrap_or_default() {
            let Some((angle, unit)) = turn.quantity() else { continue };
            let degrees = match unit.and_then(|unit| units::angle_unit(&unit)) {
                Some(AngleUnit::Radians) => angle.to_degrees(),
                None if angle.abs() != 180.0 => continue,
                _ => angle,
            };
            let role = axis_of(&name, &turn).map(|axis| roles(entry)[axis]);
            let is_flip = (degrees.abs() - 180.0).abs() < 0.01;
            match role {
                _ if degrees.abs() < 0.01 => {}
                Some(role) if is_flip => {
                    flips[0] ^= role != Role::Across;
                    flips[1] ^= role != Role::Up;
                }
                _ if degrees.abs() < 45.0
                    && (role == Some(Role::Beam) || role.is_none() && name.contains("roll")) =>
                {
                    let keys = format!("transformations{name}");
                    self.set_tilt(origin(entry.file(), &keys), &[degrees, -degrees]);
                }
                _ => self.refuse_field(&turn, &format!("turns the detector by {degrees}°")),
            }
        }
        // A file may state one flip in both ways.
        self.flips = [flips[0] || is_set("x_flipped"), flips[1] || is_set("y_flipped")];
    }
}

//! The cone beam of an NXtomo entry whose source is near.

use super::found::Found;
use super::laboratory::{FAR, StatedBeam, origin};
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::units::{self, length_text};

const SOURCE: &str = "instrument/source/distance";
const DETECTOR: &str = "instrument/detector/distance";
const BOTH: &str = "instrument/source/distance and instrument/detector/distance";

impl Found {
    pub(super) fn read_nexus_cone(&mut self, entry: &Node) -> Result<()> {
        // NeXus counts it from the sample and upstream as negative, but not every writer does.
        let source = self.measure(entry, &[SOURCE], units::metres, &[]);
        let Some(axis) = source.filter(|&axis| axis < FAR) else { return Ok(()) };
        let length = |path: &'static str| {
            let metres =
                entry.any(&[path]).and_then(|node| node.quantity()).and_then(|(value, unit)| {
                    Some(value.abs() * units::metres(&unit?)?).filter(|metres| metres.is_normal())
                });
            let lack = || {
                entry.error(format!(
                    "its source is only {} away, and it has no {path}",
                    length_text(axis)
                ))
            };
            metres.map(|metres| (metres, path)).ok_or_else(lack)
        };
        let beam = StatedBeam {
            axis: Ok((axis, SOURCE)),
            detector: length(DETECTOR).map(|(behind, _)| (axis + behind, BOTH)),
            pixel: length("sample/x_pixel_size").map(Some).or(Ok(None)),
            pitch: length("instrument/detector/x_pixel_size"),
        };
        self.set_beam(entry.file(), beam)?;

        let rows = self.data.as_ref().map_or(0, |data| data.frames.shape()[1]) as f64;
        for path in [
            "instrument/detector/beam_center_y",
            "instrument/detector/y_rotation_axis_pixel_position",
        ] {
            let Some((place, unit)) = entry.any(&[path]).and_then(|node| node.quantity()) else {
                continue;
            };
            let row = match unit.and_then(|unit| units::metres(&unit)) {
                Some(metres) => place * metres / length("instrument/detector/x_pixel_size")?.0,
                None => place,
            };
            // Writers count from either edge, or from the middle. Zero is what they put for none.
            let middle = (rows - 1.0) / 2.0;
            if row.is_normal() {
                self.set_center_row(
                    origin(entry.file(), path),
                    &[row, rows - 1.0 - row, middle + row, middle - row],
                );
                break;
            }
        }
        Ok(())
    }
}

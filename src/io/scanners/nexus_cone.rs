//! The cone beam of an NXtomo entry whose source is near.

use super::found::Found;
use super::laboratory::{FAR, helical, spread};
use crate::Result;
use crate::io::containers::hdf5::Node;
use crate::units::{self, length_text};

const SOURCE: &str = "instrument/source/distance";
const DETECTOR: &str = "instrument/detector/distance";
const AT_SAMPLE: &str = "sample/x_pixel_size";
const AT_DETECTOR: &str = "instrument/detector/x_pixel_size";

impl Found {
    pub(super) fn read_nexus_cone(&mut self, entry: &Node) -> Result<()> {
        // NeXus counts it from the sample and upstream as negative, but not every writer does.
        let Some(axis) =
            self.measure(entry, &[SOURCE], units::metres, &[]).filter(|&axis| axis < FAR)
        else {
            return Ok(());
        };
        let length = |path| {
            let (value, unit) = entry.any(&[path])?.quantity()?;
            Some(value.abs() * units::metres(&unit?)?).filter(|metres| metres.is_normal())
        };
        let detector = length(DETECTOR).map(|behind| axis + behind);
        let pixel = match (length(AT_SAMPLE), length(AT_DETECTOR).zip(detector)) {
            (Some(pixel), _) => (pixel, AT_SAMPLE.into()),
            (None, Some((pitch, detector))) => {
                (pitch * axis / detector, format!("{AT_DETECTOR}, over the magnification"))
            }
            (None, None) => {
                self.assume(format!(
                    "the source is only {} away, but the beam is taken for parallel: the file gives neither {AT_SAMPLE} nor the detector's distance and pixel size",
                    length_text(axis)
                ));
                return Ok(());
            }
        };
        self.check_nexus_orbit(entry, pixel.0)?;
        let both = format!("{SOURCE} and {DETECTOR}");
        self.set_cone(entry.file(), (axis, SOURCE), detector.map(|detector| (detector, &*both)))?;
        self.set_pixel(entry.file(), (pixel.0, &pixel.1))
    }

    fn check_nexus_orbit(&self, entry: &Node, pixel: f64) -> Result<()> {
        let rows = self.data.as_ref().map_or(0, |data| data.frames.shape()[1]);
        let travel = |path| {
            let node = entry.any(&[path])?;
            Some(spread(&self.of_projections(&node)?) * units::metres(&node.unit()?)?)
        };
        // Writers differ on which of these is upward.
        for path in ["sample/y_translation", "sample/z_translation"] {
            if let Some(travel) =
                travel(path).filter(|&travel| travel > pixel * rows.max(8) as f64 / 2.0)
            {
                let sign = format!("or a stacked one: {path} moves by {}", length_text(travel));
                return Err(helical(entry.file(), &sign));
            }
        }
        Ok(())
    }
}

//! An electron microscope's tilt series: an MRC file, and the files beside it that have its angles.

use std::path::Path;

use super::found::Found;
use super::laboratory::origin;
use crate::Result;
use crate::io::containers::location::Location;
use crate::io::containers::series::Listing;
use crate::io::containers::{logs, mrc, table};
use crate::settings::{Axis, Direction, ScanOptions};

impl Found {
    pub(super) fn read_tilt_series(&mut self, path: &Path, options: &ScanOptions) -> Result<()> {
        let (header, beside) = (mrc::header(path)?, Listing::beside(path)?);
        let named = |path: &Path| beside.find(&path.file_name()?.to_string_lossy());
        let mdoc = named(&path.with_added_extension("mdoc"))
            .or_else(|| named(&path.with_extension("mdoc")));
        // The angles that alignment has refined come first.
        let list = ["tlt", "rawtlt"]
            .into_iter()
            .find_map(|end| named(&path.with_extension(end)))
            .or(mdoc.clone());
        match (&self.angles, list, header.tilts) {
            (None, Some(file), _) => {
                let (list, name) = self.list(Location::File(file), table::angles)?;
                self.set_degrees(list.values, name);
            }
            (None, None, Some(tilts)) => {
                self.set_degrees(tilts, format!("the header of {}", path.display()))
            }
            _ => {}
        }
        let log = mdoc.as_ref().and_then(|mdoc| logs::read(mdoc).ok()?).unwrap_or_default();
        self.info.pixel_size = header.pixel_size.or(log.pixel_size);
        self.consulted.extend(mdoc.clone());

        // IMOD's alignment turns the axis upright, and keeps the title. Its coarse one only shifts.
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_aligned = !name.contains("preali")
            && (header.is_transformed || name.ends_with(".ali") || name.ends_with("_ali.mrc"));
        let stated =
            header.axis_angle.map(|angle| (angle, path)).or(log.axis_angle.zip(mdoc.as_deref()));
        if let Some((angle, file)) = stated.filter(|_| !is_aligned) {
            self.set_axis_angle(angle, origin(file, "the tilt axis's angle"), options.axis);
        }
        Ok(())
    }

    /// The axis runs along (−sin, cos) of `degrees`, in columns and rows.
    fn set_axis_angle(&mut self, degrees: f64, origin: String, given: Axis) {
        let quarters = (degrees / 90.0).round();
        let rest = degrees - 90.0 * quarters;
        let is_horizontal = quarters.rem_euclid(2.0) == 1.0;
        let axis = if is_horizontal { Axis::Horizontal } else { Axis::Vertical };
        if ![Axis::Auto, axis].contains(&given) || degrees == 0.0 {
            return;
        }
        self.axis = axis;
        self.mend(
            "axis",
            format!("the tilt axis is {degrees}° from the pictures' columns ({origin})"),
        );
        // The rows then run against the axis, and the other sense keeps the volume's handedness.
        if [1.0, 2.0].contains(&quarters.rem_euclid(4.0)) {
            self.info.geometry.direction = Some(Direction::Reverse);
            self.info.geometry.origins.insert("direction".into(), origin.clone());
        }
        let tilt = if is_horizontal { rest } else { -rest };
        self.set_tilt(origin, &[tilt, -tilt]);
    }
}

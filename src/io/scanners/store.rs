//! A scan that is a Zarr store.

use std::path::{Path, PathBuf};

use super::found::Found;
use crate::frames::Frames;
use crate::io::containers::folder::{Kind, kind, untimed};
use crate::io::containers::location::Location;
use crate::io::containers::table;
use crate::io::containers::zarr::{self, Array};
use crate::{Error, Result};

impl Found {
    /// Takes an array, or from a group the arrays whose names say what they are.
    pub(super) fn take_store(&mut self, root: &Path) -> Result<()> {
        let (mut projections, paths) = (Vec::<(PathBuf, Array)>::new(), zarr::arrays(root)?);
        let (mut flats, mut darks) = (Vec::new(), Vec::new());
        for path in &paths {
            let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy().to_lowercase();
            let words = Vec::from_iter(
                name.split(|letter: char| !letter.is_alphabetic()).map(String::from),
            );
            let is_called = |all: &[&str]| all.iter().any(|word| name.contains(word));
            let is_needed = paths.len() == 1
                || kind(&words) != Kind::Other
                || is_called(&["data", "proj", "theta", "angle"]);
            let array = match Array::open(path) {
                // A group may also hold text.
                Err(_) if !is_needed => continue,
                array => array?,
            };
            match (array.has_images(), kind(&words)) {
                (true, Kind::Other) => projections.push((path.clone(), array)),
                (true, Kind::Flat) => flats.push((untimed(&words).1, array.stack()?)),
                (true, Kind::Dark) => darks.push(array.stack()?),
                (false, Kind::Other) if self.angles.is_none() && is_called(&["theta", "angle"]) => {
                    self.set_angles(Location::Zarr(path.clone()))?
                }
                (false, _) if self.keys.is_none() && is_called(&["image_key"]) => {
                    self.keys = Some(self.list(Location::Zarr(path.clone()), table::keys)?.0.values)
                }
                _ => {}
            }
        }
        if self.flats.is_empty() {
            flats.sort_by_key(|(is_after, _)| *is_after);
            self.spreads_flats = flats.len() > 1;
            self.flats.extend(flats.into_iter().map(|(_, series)| (0, series)));
        }
        if self.darks.is_none() {
            (self.darks, self.later_darks) = (darks.pop(), darks);
        }
        // OME's levels are smaller copies of the first.
        let size = |array: &Array| {
            array.shape().iter().fold(1, |all: usize, &len| all.saturating_mul(len))
        };
        projections.sort_by_key(|(_, array)| size(array));
        let (path, largest) =
            projections.pop().ok_or_else(|| Error::file(root, "it holds no projections"))?;
        if let Some((other, _)) =
            projections.last().filter(|(_, other)| 2 * size(other) > size(&largest))
        {
            let [path, other] = [&path, other].map(|path| path.display());
            return Err(Error::file(
                root,
                format!(
                    "it holds more than one series, such as {path} and {other}; give one as the input"
                ),
            ));
        }
        self.data = Some(largest.stack()?);
        Ok(())
    }
}

//! An electron microscope's tilt series: an MRC file, and the files beside it that have its angles.

use std::path::Path;

use super::found::Found;
use crate::Result;
use crate::io::containers::location::Location;
use crate::io::containers::series::Listing;
use crate::io::containers::{logs, mrc};

impl Found {
    pub(super) fn read_tilt_series(&mut self, path: &Path) -> Result<()> {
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
                let (list, name) = self.list(Location::File(file))?;
                self.set_degrees(list.values, name);
            }
            (None, None, Some(tilts)) => {
                self.set_degrees(tilts, format!("the header of {}", path.display()))
            }
            _ => {}
        }
        let noted = || logs::read(mdoc.as_ref()?).ok()??.pixel_size;
        self.info.pixel_size = header.pixel_size.or_else(noted);
        Ok(())
    }
}

//! The logs that ISIS's IMAT leaves in or beside its folders of images.

use std::path::{Path, PathBuf};

use super::found::{Found, Monitored};
use crate::Result;
use crate::io::containers::folder;
use crate::io::containers::logs::{self, Log};

/// The log of the folder that an image is in. Its name starts with that folder's.
fn log_of(image: &Path) -> Result<Option<(Log, PathBuf)>> {
    let lower = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let Ok(own) = image.with_file_name(".").canonicalize() else { return Ok(None) };
    let (name, mut found) = (lower(&own), Vec::new());
    if !["tomo", "grtomo", "flat"].iter().any(|start| name.starts_with(start)) {
        return Ok(None);
    }
    for path in own.ancestors().take(2).flat_map(|folder| folder::list(folder).unwrap_or_default())
    {
        // A scan by the golden ratio may have a log of either name.
        let [file, folder] =
            [lower(&path), name.clone()].map(|name| name.replacen("grtomo", "tomo", 1));
        let rest = file.strip_prefix(&folder).unwrap_or_default();
        if [".txt", ".csv"].iter().any(|end| rest.ends_with(end)) && !rest.starts_with("_after") {
            found.extend(logs::read(&path)?.map(|log| (log, path)));
        }
    }
    // Of the logs of several runs, none can be trusted to be this one's.
    found.dedup_by(|a, b| a.0 == b.0);
    Ok(found.pop().filter(|_| found.is_empty()))
}

impl Found {
    /// Takes the angles and the doses of the projections that start with this image.
    pub(super) fn read_imat_logs(&mut self, first: &Path) -> Result<()> {
        let Some((Log { angles, doses, .. }, path)) = log_of(first)? else { return Ok(()) };
        let name = path.display().to_string();
        self.files.push(path);
        if self.angles.is_none() && !angles.is_empty() {
            self.set_degrees(angles, name.clone());
        }
        let of_flats = self.flats.iter().map(|(_, flats)| {
            let (log, path) = log_of(&flats.files[0]).ok()??;
            self.consulted.push(path);
            Some(log.doses).filter(|doses| doses.len() == flats.frames.shape()[0])
        });
        let flats = of_flats.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        self.monitor =
            (!doses.is_empty()).then_some(Monitored { counts: doses, flats, is_rate: false, name });
        Ok(())
    }
}

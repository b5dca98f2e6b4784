//! Finds a scan's axis.

use super::memory::default_budget;
use crate::estimate::center::{NOT_FOUND, sampled_rows, search};
use crate::io::Scan;
use crate::recon::{Clock, Projections, Resources};
use crate::threads::on_pool;
use crate::{Center, Error, Monitor, Result};

/// They span the detector whatever rows are reconstructed, so that every part of a volume gets the
/// same centre.
pub(super) fn rows(scan: &Scan) -> Vec<usize> {
    sampled_rows(scan.height())
}

pub(super) fn find(
    scan: &Scan,
    attenuation: &Projections<'_>,
    resources: Resources<'_>,
) -> Result<Center> {
    let Resources { monitor, clock, .. } = resources;
    monitor.report("finding the centre", 0, 1);
    let decoded = attenuation.clone().decoded(rows(scan), resources)?;
    let sinogram = |row: usize| monitor.check().and_then(|()| decoded.sinogram(row));
    let memory = resources.memory - decoded.held;
    let look = || search(&rows(scan), memory, &sinogram, scan.shape()[2], scan.complete()?);
    let found = clock.time("centre", || on_pool(look)).map_err(|error| match error {
        Error::Data(why) if why.starts_with(NOT_FOUND) => {
            Error::Data(format!("{why}; give `center`"))
        }
        error => error,
    })?;
    let [down, across] = scan.bin;
    let column = |binned: f64| (((binned + 0.5) * across as f64 - 0.5) * 100.0).round() / 100.0;
    let found = Center {
        center: column(found.center),
        cross_check: column(found.cross_check),
        rows: found
            .rows
            .iter()
            .map(|&(row, center)| (row * down + down / 2, column(center)))
            .collect(),
        drift: found.drift.map(|drift| drift * across as f64),
        ..found
    };
    found.notice().into_iter().for_each(|notice| monitor.tell(notice));
    Ok(found)
}

impl Scan {
    /// Finds the rotation axis as [`find_center`](crate::find_center) does, in the detector's own
    /// columns.
    pub fn find_center(&self, monitor: &Monitor) -> Result<Center> {
        self.complete()?;
        let (clock, folder) = (Clock::default(), std::env::temp_dir());
        let resources = Resources {
            memory: default_budget(),
            folder: Some(&folder),
            ..Resources::unbounded(monitor, &clock)
        };
        find(self, &self.attenuation(false, resources)?, resources)
    }
}

//! Finds a scan's axis, or shows the slices of some candidates.

use std::fs;

use super::Job;
use super::memory::default_budget;
use super::source::{Means, Source};
use crate::error::InFile;
use crate::io::picture::{Panel, Picture, contrast};
use crate::io::volume::{Header, tiff, write_file};
use crate::io::{DataType, Scan};
use crate::prep::center::{sampled_rows, search};
use crate::recon::{Clock, Profile, Running};
use crate::{Center, Device, Error, Monitor, Result};

const MOST_TRIALS: usize = 200;
/// A trial's side on the contact sheet, at most.
const TILE: usize = 512;

/// They span the detector whatever rows are reconstructed, so that every part of a volume gets the
/// same centre.
pub(super) fn rows(scan: &Scan) -> Vec<usize> {
    sampled_rows(scan.height())
}

pub(super) fn find(scan: &Scan, source: &Source, means: Means<'_>) -> Result<Center> {
    means.running.monitor.report("finding the centre", 0, 1);
    let source = source.clone().decoded(rows(scan), means)?;
    let sinogram = |row: usize| means.running.monitor.check().and_then(|()| source.sinogram(row));
    let memory = means.memory - source.held;
    let look = || search(&rows(scan), memory, &sinogram, scan.shape()[2], scan.complete()?);
    let found = means.running.clock.time("centre", || means.running.pool.install(look)).map_err(|error| match error {
        Error::Data(why) => Error::Data(format!("{why}; give --center, which `backray center --try LO:HI:STEP -o DIR` helps to choose")),
        error => error,
    })?;
    let [down, across] = scan.bin;
    let column = |binned: f64| (((binned + 0.5) * across as f64 - 0.5) * 100.0).round() / 100.0;
    Ok(Center {
        center: column(found.center),
        cross_check: column(found.cross_check),
        rows: found
            .rows
            .iter()
            .map(|&(row, center)| (row * down + down / 2, column(center)))
            .collect(),
        drift: found.drift.map(|drift| drift * across as f64),
        ..found
    })
}

impl Scan {
    /// Finds the rotation axis as [`find_center`](crate::find_center) does, in the detector's own
    /// columns.
    pub fn find_center(&self, monitor: &Monitor) -> Result<Center> {
        self.complete()?;
        Running::with(monitor, &Clock::default(), Profile::Off, |running| {
            let source = running.pool.install(|| Source::new(self, false))?;
            find(
                self,
                &source,
                Means { running, memory: default_budget(), folder: &std::env::temp_dir() },
            )
        })
    }
}

impl Job {
    /// Reconstructs the middle row about each of `centers`, into the folder `output`: one TIFF
    /// each, and all of them labelled in `contact_sheet.png`. The phase is not retrieved.
    pub fn try_centers(&self, centers: &[f64], device: &Device, monitor: &Monitor) -> Result<()> {
        self.check()?;
        if !(1..=MOST_TRIALS).contains(&centers.len()) {
            return Err(Error::Parameter(format!(
                "from 1 to {MOST_TRIALS} centres can be tried, not {}",
                centers.len()
            )));
        }
        let (scan, folder) = (Scan::open(&self.scan)?, &self.output);
        scan.info().assumptions.iter().for_each(|assumption| log::warn!("{assumption}"));
        scan.complete()?;
        if !self.overwrite
            && folder.exists()
            && folder.read_dir().map_or(true, |mut entries| entries.next().is_some())
        {
            return Err(Error::exists(folder));
        }
        let sinogram = Source::new(&scan, self.zingers)?
            .clean_sinogram(scan.rows.start.midpoint(scan.rows.end))?;
        let digits = (2..6)
            .find(|&digits| {
                centers
                    .windows(2)
                    .all(|pair| (pair[1] - pair[0]).abs() >= 0.99 * 0.1f64.powi(digits))
            })
            .unwrap_or(6) as usize;
        let mut tiles = Vec::new();
        for (index, &center) in centers.iter().enumerate() {
            monitor.check()?;
            monitor.report("trying centres", index, centers.len());
            let settings = self.reconstruction(&scan, center)?;
            // What there is to warn of is said once.
            let mut reconstructor =
                if index == 0 { settings.prepare(device) } else { settings.bind(device) }?;
            let [height, width] = reconstructor.slice_shape();
            let mut slice = vec![0.0; height * width];
            reconstructor.run(&sinogram, &mut slice)?;
            let (voxel, record) =
                (self.voxel(&scan).map(|metres| metres * 1e6), serde_json::Value::Null);
            let header = Header {
                shape: [1, height, width],
                dtype: DataType::F32,
                first: 0,
                voxel,
                units: self.units.name(),
                record,
            };
            fs::create_dir_all(folder).in_file(folder)?;
            let path =
                folder.join(format!("center_{center:0length$.digits$}.tif", length = digits + 6));
            write_file(
                &path,
                &[&tiff::directories(&header, 1).in_file(&path)?, bytemuck::cast_slice(&slice)],
            )?;
            tiles.push((
                format!("{center:.digits$}"),
                Panel::shrunk(&slice, width, height.max(width).div_ceil(TILE)),
            ));
        }

        let side = tiles.iter().map(|(_, tile)| tile.width.max(tile.height())).max().unwrap_or(1);
        let (zoom, across) =
            ((TILE / 2).div_ceil(side), (tiles.len() as f64).sqrt().ceil() as usize);
        let step = [zoom * side + 8, zoom * side + 2 * Picture::LETTER];
        let mut sheet =
            Picture::new(across * step[0] + 8, tiles.len().div_ceil(across) * step[1] + 8);
        let greys = contrast(tiles.iter().map(|(_, tile)| tile));
        for (index, (label, tile)) in tiles.iter().enumerate() {
            let [x, y] = [8 + index % across * step[0], 10 + index / across * step[1]];
            sheet.label([x, y], label);
            sheet.draw([x, y + Picture::LETTER + 4], tile, zoom, greys);
        }
        sheet.save(&folder.join("contact_sheet.png"))
    }
}

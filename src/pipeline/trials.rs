//! Shows a slice about each of some candidates for the axis.

use std::fs;

use super::examination::Examination;
use super::guard::spare_inputs;
use super::pose::Pose;
use super::setup::{Setup, admit};
use super::target::{check_tilde, names};
use crate::error::InFile;
use crate::io::picture::{Legend, Panel, Picture, contrast};
use crate::io::volumes::{Header, tiff, write_file};
use crate::notice::Topic;
use crate::recon::{Clock, Executor, Resources};
use crate::settings::{DataType, Settings};
use crate::{Device, Error, Method, Monitor, Result};

const MOST_TRIALS: usize = 200;
/// A trial's side on the contact sheet, at most.
const TILE: usize = 512;

impl Settings {
    /// Reconstructs the middle row about each of `centers`, into the folder `output`: one TIFF
    /// each, and all of them labelled in `contact_sheet.png`. The phase is not retrieved, and
    /// an iterative method gives way to the direct one.
    pub fn try_centers(&self, centers: &[f64], device: &Device, monitor: &Monitor) -> Result<()> {
        if !(1..=MOST_TRIALS).contains(&centers.len()) {
            return Err(Error::Parameter(format!(
                "from 1 to {MOST_TRIALS} centres can be tried, not {}",
                centers.len()
            )));
        }
        let (scan, folder) = (self.describe_job()?, &self.output);
        admit(&scan, monitor)?;
        check_tilde(folder)?;
        let is_trial = |name: &String| name.starts_with("center_") || name == "contact_sheet.png";
        let replaced = Vec::from_iter(
            names(folder).iter().filter(|name| is_trial(name)).map(|name| folder.join(name)),
        );
        spare_inputs(&replaced, || scan.all_files())?;
        if !self.overwrite
            && folder.exists()
            && folder.read_dir().map_or(true, |mut entries| entries.next().is_some())
        {
            return Err(Error::exists(folder));
        }
        let (clock, temporary) = (Clock::default(), std::env::temp_dir());
        let method = if self.method.is_iterative() { Method::Direct } else { self.method };
        let settings = &Self {
            paganin: None,
            method,
            center: Some(centers[0]),
            dtype: DataType::F32,
            ..self.clone()
        };
        if scan.has_table() {
            settings.check_beside_views("`geometry`")?;
        }
        let middle = |setup: &Setup<'_>| setup.slices.start.midpoint(setup.slices.end);
        let mut plan = |setup: &Setup<'_>, pose: Option<&Pose>| {
            Ok((
                Resources::usual(monitor, &clock, &temporary),
                setup.rows_to_read(&[middle(setup)], pose)?,
            ))
        };
        let mut examination = Examination::new(settings, &scan, monitor, &mut plan);
        let (loaded, mut adopted) = examination.examine(scan, &|_, _, _| None)?;
        adopted.notices.retain(|notice| notice.topic != Topic::Given);
        let pose = adopted.accept(settings, monitor)?;
        let mut loaded = examination.replan(loaded, &pose)?;
        let ((attenuation, resources), scan) = (loaded.attenuation(settings)?, loaded.scan);
        let setup = Setup::posed(settings, &scan, Some(&pose))?;
        let middle = middle(&setup);
        let corrected = setup.corrected(&attenuation)?;
        let about = |center: f64| setup.reconstructed(&corrected, &Pose { center, ..pose.clone() });
        // What there is to warn of is said once, and nothing of an axis that is only being tried.
        about((scan.columns.start + scan.columns.end - 1) as f64 / 2.0)?
            .plan
            .notices
            .into_iter()
            .for_each(|notice| monitor.tell(notice));
        let (mut executor, quiet) =
            (Executor::default(), Resources { monitor: &Monitor::default(), ..resources });
        let digits = (2..6)
            .find(|&digits| {
                centers
                    .windows(2)
                    .all(|pair| (pair[1] - pair[0]).abs() >= 0.99 * 0.1f64.powi(digits))
            })
            .unwrap_or(6) as usize;
        let (mut tiles, mut factor, voxel) =
            (Vec::new(), 1, setup.voxel.map(|metres| metres * 1e6));
        for (index, &center) in centers.iter().enumerate() {
            monitor.check()?;
            monitor.report("trying centres", index, centers.len());
            let work = about(center)?;
            let needed = work.plan.rows_after(&corrected.plan, &[middle]);
            executor.keep(&corrected, &needed, needed.clone(), device, quiet)?;
            let ([_, height, width], slice) =
                (work.plan.shape(), executor.slice(&work, middle, device, quiet)?);
            // Every tile has the first one's scale, though a half acquisition's width varies.
            factor = if index == 0 { height.max(width).div_ceil(TILE) } else { factor };
            let header = Header::trial([height, width], voxel, self.units.name());
            fs::create_dir_all(folder).in_file(folder)?;
            let path =
                folder.join(format!("center_{center:0length$.digits$}.tif", length = digits + 6));
            write_file(
                &path,
                &[&tiff::directories(&header, 1).in_file(&path)?, bytemuck::cast_slice(&slice)],
            )?;
            tiles.push((format!("centre {center:.digits$}"), Panel::shrunk(&slice, width, factor)));
        }

        let (greys, note) =
            (contrast(tiles.iter().map(|(_, tile)| tile)), &format!("z = {}", middle));
        let legend = Legend { voxel, pixel: factor as f64, greys, units: self.units.name(), note };
        contact_sheet(&tiles, legend).save(&folder.join("contact_sheet.png"))
    }
}

fn contact_sheet(tiles: &[(String, Panel)], legend: Legend<'_>) -> Picture {
    let side = tiles.iter().map(|(_, tile)| tile.width.max(tile.height())).max().unwrap_or(1);
    let (zoom, across) = ((TILE / 2).div_ceil(side), (tiles.len() as f64).sqrt().ceil() as usize);
    let step = [zoom * side + 8, zoom * side + Picture::LINE + 14];
    let bottom = tiles.len().div_ceil(across) * step[1] + 12;
    let mut sheet =
        Picture::new((across * step[0]).max(Legend::WIDTH) + 8, bottom + Legend::HEIGHT);
    for (index, (label, tile)) in tiles.iter().enumerate() {
        let [x, y] = [8 + index % across * step[0], 10 + index / across * step[1]];
        sheet.label([x, y], label);
        sheet.draw([x, y + Picture::LINE + 4], tile, zoom, legend.greys);
    }
    sheet.legend([8, bottom], &Legend { pixel: legend.pixel / zoom as f64, ..legend });
    sheet
}

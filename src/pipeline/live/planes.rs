//! Computes planes through the whole volume, and a coarse copy of it.

use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::Value;

use super::facts::{Facts, Grid, found};
use super::opened::{Opened, about, scan_key, uncropped};
use crate::frames::Lines;
use crate::hash;
use crate::io::Scan;
use crate::io::picture::Panel;
use crate::memory::zeros;
use crate::pipeline::coarse::Coarse;
use crate::pipeline::pose::Pose;
use crate::pipeline::setup::Setup;
use crate::recon::{Clock, Executor, Output, Resources};
use crate::settings::{Method, Settings};
use crate::{Device, Error, Monitor, Result};

/// Phase retrieval reads whole frames, so this many rows to each side are kept of it, if they fit.
const BAND: usize = 128;
/// Denoising looks this many voxels to each side.
const DENOISED: usize = 2;
/// The side of the volume that is shown in three dimensions.
const COARSE_SIDE: usize = 160;

pub(crate) struct Live {
    device: Device,
    /// Where temporary files go.
    folder: PathBuf,
    pub(super) opened: Option<Opened>,
}

/// Which plane is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// Its column, row or slice in the whole volume. By default it is the middle one.
    pub(crate) index: Option<usize>,
    /// Whether a setting is being dragged, so that speed counts for more than the last digit.
    pub(crate) is_changing: bool,
}

/// An open scan, with what a job of some settings would find of it.
struct Ready<'a> {
    opened: &'a mut Opened,
    device: &'a Device,
    resources: Resources<'a>,
    pose: Pose,
    has_center: bool,
}

impl Live {
    pub(crate) fn new(device: Device, folder: PathBuf) -> Self {
        Self { device, folder, opened: None }
    }

    /// Gives back all that is kept.
    pub(crate) fn forget(&mut self) {
        self.opened = None;
    }

    /// The scan of the last plane.
    pub(crate) fn scan(&self) -> Option<&Scan> {
        self.opened.as_ref().map(|opened| &opened.scan)
    }

    /// Opens the scan, unless it is open as these settings need it. Returns the budget that is left.
    pub(crate) fn open<'a>(
        &mut self,
        settings: &Settings,
        monitor: &'a Monitor,
        clock: &'a Clock,
    ) -> Result<Resources<'a>> {
        settings.check()?;
        let Self { device, folder, opened } = self;
        let base = Resources { folder: Some(folder), ..Resources::unbounded(monitor, clock) };
        // What was kept for cheaper settings may leave these too little.
        let mut room = None;
        if let Some(kept) = opened.as_mut().filter(|kept| kept.serves(settings)) {
            room = kept.room(settings, device, base)?;
        }
        if room.is_none() {
            *opened = None;
            room =
                opened.insert(Opened::new(settings, device, base)?).room(settings, device, base)?;
        }
        let Resources { memory, least, enough, .. } =
            room.ok_or_else(|| Error::Parameter("this slice needs more `memory`".into()))?;
        Ok(Resources { memory, least, enough, ..Resources::unbounded(monitor, clock) })
    }

    fn ready<'a>(
        &'a mut self,
        settings: &Settings,
        is_changing: bool,
        resources: Resources<'a>,
    ) -> Result<Ready<'a>> {
        let Self { device, folder, opened } = self;
        let opened = opened.as_mut().ok_or_else(|| Error::Data("the scan is not open".into()))?;
        let (resources, columns) =
            (Resources { folder: Some(folder), ..resources }, &opened.scan.columns);
        let reach =
            (columns.start as f64 - columns.len() as f64)..(columns.end + columns.len()) as f64;
        if let Some(center) = settings.center.filter(|center| !reach.contains(center)) {
            return Err(Error::Parameter(format!(
                "`center` is {center}, far from the detector's columns of {} to {}",
                columns.start,
                columns.end - 1
            )));
        }
        let (pose, center) = opened.pose(settings, resources)?;
        let pose = opened.analysed(settings, pose, is_changing, device, resources)?;
        Ok(Ready { opened, device, resources, pose, has_center: center.is_some() })
    }

    /// A slice of the [open](Self::open) scan.
    pub(crate) fn slice(
        &mut self,
        settings: &Settings,
        place: Place,
        resources: Resources<'_>,
    ) -> Result<(Panel, Facts)> {
        let Ready { opened, device, resources, pose, has_center } =
            self.ready(settings, place.is_changing, resources)?;
        let corrected = opened.corrected(settings)?;
        let (Opened { scan, executor, .. }, whole) = (&mut *opened, &uncropped(settings));
        let job = Setup::posed(settings, scan, Some(&pose))?;
        let trajectory = job.trajectory(&pose)?;
        let (volume, _) = job.volume(&trajectory, &pose)?;
        let middle = job.slices.start.midpoint(job.slices.end);
        let (number, setup) =
            about(Setup::posed(whole, scan, Some(&pose))?, place.index.or(Some(middle)));
        let work = setup.reconstructed(&corrected, &pose)?;

        let ([angles, _, columns], needed) =
            (scan.shape(), work.plan.rows_after(&corrected.plan, &[number]));
        let [first, last] = [needed[0], needed[needed.len() - 1]];
        // The sinogram that the page shows is the slice's own where it has one, and else the middle one that it needs.
        let sinogram = if (first..=last).contains(&number) { number } else { first.midpoint(last) };
        // The rows that a tilted axis needs move with the centre.
        let fit = resources.room(0) / (16 * angles * columns);
        let margin =
            if settings.paganin.is_some() { fit.min(BAND) } else { usize::from(last > first) };
        let rows =
            Vec::from_iter(first.saturating_sub(margin)..(last + 1 + margin).min(scan.height()));
        let report =
            executor.keep(&corrected, &Vec::from_iter(first..=last), rows, device, resources)?;
        let values = executor.slice(&work, number, device, resources)?;

        let counts_voxels = settings.counts_voxels(&trajectory);
        let across = if counts_voxels { 1 } else { scan.bin[1] };
        let (counts, voxel) = ([across, across, job.rows_per_slice], job.voxel);
        let crop = [volume.roi[0].clone(), volume.roi[1].clone(), job.slices];
        let is_preview = work.plan.is_coupled() && setup.slices.len() < volume.shape[0];
        opened.shown = (number, sinogram);
        let met = report.notices();
        let notices = opened.notices(settings).chain(&met).chain(&work.plan.notices);
        let facts = Facts {
            number,
            grid: Grid::of(&volume),
            crop,
            counts,
            center: pose.center,
            has_center,
            tilt: pose.tilt,
            found: found(opened.found(), &pose, has_center),
            is_preview,
            has_other_method: settings.method != Method::Direct,
            voxel,
            bytes: settings.dtype.bytes(),
            units: settings.units_name(),
            columns: [opened.scan.columns.start, opened.scan.columns.end],
            warnings: notices
                .filter(|notice| notice.is_warning)
                .map(|notice| notice.text.clone())
                .collect(),
            fingerprint: opened.fingerprint.clone()
                + &hash::hex(Value::from(scan_key(settings)).to_string().bytes()),
        };
        Ok((Panel { width: work.plan.shape()[2], values }, facts))
    }

    /// One column of every slice if `axis` is 0, and else one row. Only the direct method makes
    /// that without the rest of each slice.
    pub(crate) fn upright(
        &mut self,
        settings: &Settings,
        axis: usize,
        place: Place,
        resources: Resources<'_>,
    ) -> Result<Panel> {
        let Ready { opened, device, resources, pose, .. } =
            self.ready(settings, place.is_changing, resources)?;
        let corrected = opened.corrected(settings)?;
        let direct = &Settings { method: Method::Direct, ..uncropped(settings) };
        let Opened { scan, executor, .. } = opened;
        let setup = Setup::posed(direct, scan, Some(&pose))?;
        let (acquisition, is_offset) = setup.acquisition(&pose)?;
        let mut roi = acquisition.volume().roi.clone();
        let (end, width) = (roi[axis].end, roi[1 - axis].len());
        let index = place.index.unwrap_or(end / 2).min(end - 1);
        let margin = if settings.denoise.is_some() { DENOISED } else { 0 };
        roi[axis] = index.saturating_sub(margin)..end.min(index + margin + 1);
        let (start, stride) = match axis {
            0 => (index - roi[0].start, roi[0].len()),
            _ => ((index - roi[1].start) * width, 1),
        };
        let thin = acquisition.with_volume(acquisition.volume().with_roi(roi)?)?;
        let work = setup.reconstructed_in(&corrected, &pose, (thin, is_offset), None)?;

        let rows = Vec::from_iter(0..scan.height());
        if Executor::can_keep(&corrected, device, resources) {
            executor.keep(&corrected, &rows, rows.clone(), device, resources)?;
        }
        let mut values = zeros(setup.slices.len() * width)?;
        let lines = Lines::new(&mut values, width);
        let deliver = |output: Output<'_>| {
            output.slices().for_each(|(number, slice)| {
                lines.put(
                    number,
                    0,
                    &Vec::from_iter(slice[start..].iter().copied().step_by(stride).take(width)),
                );
            });
            Ok(())
        };
        executor.run(
            &work,
            &Vec::from_iter(setup.slices.clone()),
            "computing an upright plane",
            device,
            resources,
            &deliver,
        )?;
        drop(lines);
        Ok(Panel { width, values })
    }

    /// All that was measured, coarsely and not turned, with its slices one below another.
    pub(crate) fn volume(
        &mut self,
        settings: &Settings,
        resources: Resources<'_>,
    ) -> Result<(Panel, Grid)> {
        let Ready { opened, device, resources, pose, .. } =
            self.ready(settings, true, resources)?;
        let (setup, resources) = (
            Setup::posed(settings, &opened.scan, Some(&pose))?,
            resources.without(opened.executor.held()),
        );
        let coarse = Coarse::new(&setup, &opened.attenuation, &pose, COARSE_SIDE, resources)?;
        let volume = coarse.acquisition.volume();
        let values = coarse.slices(&Vec::from_iter(0..volume.shape[0]), None, device, resources)?;
        Ok((Panel { width: volume.shape[2], values }, Grid::of(volume)))
    }
}

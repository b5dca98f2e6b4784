//! Computes a slice, and the pictures that go beside it.

use std::path::PathBuf;

use serde::Serialize;

use super::opened::{Opened, Place, about};
use crate::estimate::Quantity;
use crate::io::Scan;
use crate::io::picture::Panel;
use crate::recon::{Clock, Resources};
use crate::settings::Settings;
use crate::{Device, Error, Monitor, Result};

/// Phase retrieval reads whole frames, so this many rows to each side are kept of it, if they fit.
const BAND: usize = 128;

pub(crate) struct Live {
    device: Device,
    /// Where temporary files go.
    folder: PathBuf,
    opened: Option<Opened>,
}

#[derive(Serialize)]
pub(crate) struct Slice {
    #[serde(skip)]
    pub(crate) panel: Panel,
    /// Its number, and the first and the last that the job has.
    pub(crate) number: usize,
    slices: [usize; 2],
    /// The centre that was used, and the one that was found.
    center: f64,
    found: Option<f64>,
    tilt: f64,
    /// Whether a solver saw only a few slices, where the job's would see them all.
    is_preview: bool,
    /// A voxel's side in metres.
    pub(crate) voxel: Option<f64>,
    pub(crate) units: &'static str,
    /// The detector's columns that are used, and how many make a voxel.
    columns: [usize; 2],
    bin: usize,
    angles: usize,
    is_cone: bool,
    is_full_turn: bool,
    warnings: Vec<String>,
    /// It changes when the scan's files do.
    fingerprint: String,
}

impl Live {
    pub(crate) fn new(device: Device, folder: PathBuf) -> Self {
        Self { device, folder, opened: None }
    }

    /// Gives back all that is kept.
    pub(crate) fn forget(&mut self) {
        self.opened = None;
    }

    /// The scan of the last slice.
    pub(crate) fn scan(&self) -> Option<&Scan> {
        self.opened.as_ref().map(|opened| &opened.scan)
    }

    /// The slice at a row of the unbinned detector, or else the middle one.
    pub(crate) fn slice(
        &mut self,
        settings: &Settings,
        row: Option<usize>,
        monitor: &Monitor,
    ) -> Result<Slice> {
        settings.check()?;
        let Self { device, folder, opened } = self;
        let clock = Clock::default();
        let base = Resources { folder: Some(folder), ..Resources::unbounded(monitor, &clock) };
        // What was kept for cheaper settings may leave these too little.
        let mut room = None;
        if let Some(kept) = opened.as_mut().filter(|kept| kept.serves(settings)) {
            room = kept.room(settings, row, device, base)?;
        }
        let (opened, resources) = match (opened, room) {
            (Some(opened), Some(resources)) => (opened, resources),
            (opened, _) => {
                *opened = None;
                let opened = opened.insert(Opened::new(settings, device, base)?);
                let short = || Error::Parameter("this slice needs more `memory`".into());
                let resources = opened.room(settings, row, device, base)?.ok_or_else(short)?;
                (opened, resources)
            }
        };
        let (pose, found) = opened.pose(settings, resources)?;
        let corrected = opened.corrected(settings)?;
        let Opened { scan, executor, .. } = opened;
        let (Place { number, all }, setup) = about(settings, scan, row)?;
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
        let (is_preview, voxel, bin) =
            (work.plan.is_coupled() && setup.slices != all, setup.voxel, setup.rows_per_slice);

        opened.shown = (number, sinogram);
        let (scan, met) = (&opened.scan, report.notices());
        let notices = opened.notices(settings).chain(&met).chain(&work.plan.notices);
        let warnings = notices.filter(|notice| notice.is_warning);
        Ok(Slice {
            panel: Panel { width: work.plan.shape()[2], values },
            number,
            slices: [all.start, all.end - 1],
            center: pose.center,
            found,
            tilt: pose.tilt,
            is_preview,
            voxel,
            units: settings.units_name(),
            columns: [scan.columns.start, scan.columns.end],
            bin: if bin == scan.bin[0] { scan.bin[1] } else { 1 },
            angles,
            is_cone: scan.is_cone() || pose.found.get(Quantity::SourceToAxis).is_some(),
            is_full_turn: pose
                .angles(scan)
                .is_ok_and(|angles| angles.over_full_turn().missing_wedge().is_none()),
            warnings: warnings.map(|notice| notice.text.clone()).collect(),
            fingerprint: opened.fingerprint.clone(),
        })
    }

    /// A projection of the last slice's scan, as attenuation.
    pub(crate) fn projection(&self, index: usize) -> Result<Option<Panel>> {
        let Some(Opened { attenuation, .. }) = &self.opened else { return Ok(None) };
        let frames = attenuation.on_host();
        let [count, rows, width] = frames.shape();
        let index = index.min(count - 1);
        Ok(Some(Panel { width, values: frames.read_f32(index..index + 1, 0..rows)? }))
    }

    /// One of the corrected rows that a slice was made from, if it is the last one.
    pub(crate) fn sinogram(&self, slice: usize) -> Result<Option<Panel>> {
        let holding = self.opened.as_ref().filter(|opened| opened.shown.0 == slice);
        let Some((row, frames)) =
            holding.and_then(|Opened { shown: (_, row), executor, .. }| {
                Some((*row, executor.holding(*row)?))
            })
        else {
            return Ok(None);
        };
        let [count, _, width] = frames.shape();
        Ok(Some(Panel { width, values: frames.read_f32(0..count, row..row + 1)? }))
    }

    /// Its first flat, if it has any.
    pub(crate) fn flat(&self) -> Result<Option<Panel>> {
        let Some((scan, (_, flats))) =
            self.scan().and_then(|scan| Some((scan, scan.flats.first()?)))
        else {
            return Ok(None);
        };
        let ([_, rows, width], kept) = (flats.frames.shape(), scan.as_read(&scan.columns));
        let whole = flats.frames.read_f32(0..1, 0..rows)?;
        let values = whole.chunks(width).flat_map(|line| &line[kept.clone()]).copied().collect();
        Ok(Some(Panel { width: kept.len(), values }))
    }
}

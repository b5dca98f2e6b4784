//! Computes a slice, and the pictures that go beside it.

use std::path::PathBuf;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::Serialize;

use super::opened::Opened;
use crate::io::Scan;
use crate::io::picture::Panel;
use crate::recon::{Clock, Output, Resources};
use crate::settings::Settings;
use crate::{Device, Error, Monitor, Result};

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
        let number_in = |Opened { scan, slices, .. }: &Opened| {
            row.map_or(slices.start.midpoint(slices.end), |row| row / scan.bin[0])
                .clamp(slices.start, slices.end - 1)
        };
        // What was kept for cheaper settings may leave these too little.
        if let Some(own) = opened
            && (!own.serves(settings)
                || own.turn_to(number_in(own), settings, device, base)?.is_none())
        {
            *opened = None;
        }
        let opened = match opened {
            Some(opened) => opened,
            None => opened.insert(Opened::new(settings, device, base)?),
        };
        let number = number_in(opened);
        let short = || Error::Parameter("this slice needs more `memory`".into());
        let resources = opened.turn_to(number, settings, device, base)?.ok_or_else(short)?;
        opened.make_room(resources);

        let (pose, found) = opened.pose(settings, resources)?;
        let reconstruction = settings.reconstruction(&opened.scan, pose)?;
        let (notices, slab) = (reconstruction.notices(), opened.scan.rows.clone());
        let (steps, key, rest) = reconstruction.parted(opened.scan.height())?;
        let rows = rest.after(&opened.attenuation, slab.clone())?.rows_for(&[number]);
        let ends = || rows.iter().copied().chain([number]);
        let needed = ends().min().unwrap_or(number)..ends().max().unwrap_or(number) + 1;
        let corrected = opened.corrected(
            (steps, key),
            needed,
            settings.paganin.is_some(),
            device,
            resources,
        )?;

        let (work, values) = (rest.after(&corrected, slab.clone())?, OnceLock::new());
        let keep = |output: Output<'_>| {
            output.slices().for_each(|(_, slice)| drop(values.set(slice.to_vec())));
            Ok(())
        };
        let (is_preview, width) = (work.is_coupled() && slab != opened.slices, work.shape()[2]);
        // It does not take the place of the corrected rows, as a job's next pass would.
        let (mut work, left) = (work, resources.without(corrected.held));
        work.held = 0;
        let ready = work.ready_for(&[number], &|| Ok(device.clone()), left)?;
        ready.run(device, &[number], "reconstructing", left, &keep)?;

        let (scan, angles) = (&opened.scan, opened.scan.shape()[0]);
        let warnings = opened.notices(settings).chain(&notices).filter(|notice| notice.is_warning);
        Ok(Slice {
            panel: Panel { width, values: values.into_inner().unwrap_or_default() },
            number,
            slices: [opened.slices.start, opened.slices.end - 1],
            center: pose.center,
            found,
            tilt: pose.tilt,
            is_preview,
            voxel: settings.voxel(scan),
            units: settings.units.name(),
            columns: [scan.columns.start, scan.columns.end],
            bin: scan.bin[1],
            angles,
            is_cone: scan.info().geometry.source_to_axis.is_some(),
            is_full_turn: scan.complete()?.over_full_turn().missing_wedge().is_none(),
            warnings: warnings.map(|notice| notice.text.clone()).collect(),
            fingerprint: opened.fingerprint.clone(),
        })
    }

    /// A projection of the last slice's scan, as attenuation.
    pub(crate) fn projection(&self, index: usize) -> Result<Option<Panel>> {
        let Some(Opened { attenuation, .. }) = &self.opened else { return Ok(None) };
        let frames = attenuation.on_host().frames;
        let [count, rows, width] = frames.shape();
        let index = index.min(count - 1);
        Ok(Some(Panel { width, values: frames.read_f32(index..index + 1, 0..rows)? }))
    }

    /// One of the corrected rows that the last slice was made from.
    pub(crate) fn sinogram(&self, row: usize) -> Result<Option<Panel>> {
        let Some(frames) = self.opened.as_ref().and_then(|opened| opened.holding(row)) else {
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

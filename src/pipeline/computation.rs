//! Works out a job's centre, range and slices.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::center::Finder;
use super::pose::Pose;
use crate::io::Scan;
use crate::io::volumes::Record;
use crate::recon::{Output, Projections, Resources};
use crate::settings::{DataType, Direction, Settings};
use crate::steps::Steps;
use crate::{Center, Device, Notice, Report, Result};

/// An integer type's range is taken from at most this many slices, and then widened by a tenth.
const RANGE_SLICES: usize = 16;

/// Opens the device when it is first needed, so that a driver can start while the axis is found.
pub(crate) type LazyDevice<'a> = &'a (dyn Fn() -> Result<Device> + Sync);

/// Slices are numbered as in the whole volume, whichever the job asks for.
pub(super) struct Computation<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    pub(super) device: LazyDevice<'a>,
    pub(super) resources: Resources<'a>,
    /// The projections with one pass to go, once deciding has brought them that far.
    pub(super) ready: Option<Projections<'static>>,
}

impl Computation<'_> {
    /// Settles the centre and the range, on the way to computing the slices `own`.
    pub(super) fn decide(&mut self, own: &[usize], input_fingerprint: &str) -> Result<Record> {
        let &mut Self { settings, scan, resources, .. } = self;
        let guessed = self.guess()?;
        let (first, count) = (scan.rows.start, scan.rows.len());
        let needs_range = settings.dtype != DataType::F32 && settings.range.is_none();
        let tried = if needs_range { count.min(RANGE_SLICES) } else { 0 };
        let sampled: Vec<_> =
            (0..tried).map(|k| first + (2 * k + 1) * count / (2 * tried)).collect();
        let wanted = union(own, &sampled);

        let (finder, mut attenuation) =
            (Finder { settings, scan, resources }, settings.attenuation(scan, resources)?);
        // One decoding serves both, unless another pass would read everything again.
        let (guessed, searched) = (attenuation.then(guessed), finder.rows()?);
        if guessed.takes_one_pass() && !searched.is_empty() {
            attenuation =
                attenuation.decoded(union(&guessed.rows_for(&wanted), &searched), resources)?;
        }
        let (pose, found) = finder.find(&attenuation, false)?;
        if let Some(Center { center, confidence, .. }) = found {
            let text =
                format!("the rotation axis is at column {center} (confidence {confidence:.2})");
            resources.monitor.tell(Notice::remark(text));
        }
        let ready = self.prepare(&attenuation, pose, &wanted)?;
        let range = if needs_range { Some(self.range(&ready, &sampled)?) } else { settings.range };
        let [_, height, width] = ready.shape();
        self.ready = Some(ready);
        Ok(Record {
            format: Record::FORMAT,
            software: concat!("backray ", env!("CARGO_PKG_VERSION")).into(),
            device: (self.device)()?.to_string(),
            shape: [count, height, width],
            voxel_size_m: settings.voxel(scan),
            units: settings.units.name().into(),
            center: pose.center,
            tilt: pose.tilt,
            direction: pose.direction,
            range,
            parameters: settings.values(),
            scan: scan.info().clone(),
            input_fingerprint: input_fingerprint.into(),
        })
    }

    /// The steps about an axis that refuses no sound setting, since wrong ones should not wait for
    /// the search.
    fn guess(&self) -> Result<Steps> {
        let (mut settings, scan) = (self.settings.clone(), self.scan);
        let tilt = settings.given_tilt().unwrap_or(0.0);
        let mut center = (scan.info().shape[2] as f64 - 1.0) / 2.0;
        if settings.half_acquisition && settings.center.is_none() {
            // The slice is widest with the axis at an edge, which only a plain beam allows.
            match settings.beam_of(scan, tilt)?.peculiarity() {
                None => center = 2.5 * scan.bin[1] as f64,
                Some(_) => settings.roi = None,
            }
        }
        let pose =
            Pose { center: settings.center.unwrap_or(center), tilt, direction: Direction::Forward };
        settings.reconstruction(scan, pose)?.steps(scan.height())
    }

    fn prepare(
        &self,
        attenuation: &Projections<'static>,
        pose: Pose,
        slices: &[usize],
    ) -> Result<Projections<'static>> {
        let steps = self.settings.reconstruction(self.scan, pose)?.steps(self.scan.height())?;
        attenuation.then(steps).ready_for(slices, self.device, self.resources)
    }

    /// The range of these slices, with room for the rest.
    fn range(&self, ready: &Projections<'static>, slices: &[usize]) -> Result<[f64; 2]> {
        let extremes = Mutex::new([f32::MAX, f32::MIN]);
        let note = |output: Output<'_>| {
            output.slices().for_each(|(_, slice)| {
                let widen =
                    |[low, high]: [f32; 2], value: &f32| [low.min(*value), high.max(*value)];
                let own = slice.iter().fold([f32::MAX, f32::MIN], widen);
                let mut extremes = extremes.lock().unwrap_or_else(PoisonError::into_inner);
                *extremes = own.iter().fold(*extremes, widen);
            });
            Ok(())
        };
        let (projections, slices) = match ready.picked(slices) {
            Some(picked) => (picked, (0..slices.len()).collect()),
            None => (ready.clone(), slices.to_vec()),
        };
        projections.run(&(self.device)()?, &slices, "finding the range", self.resources, &note)?;
        let [low, high] =
            extremes.into_inner().unwrap_or_else(PoisonError::into_inner).map(f64::from);
        let room = if high > low { (high - low) / 20.0 } else { 1.0 };
        Ok([low - room, high + room])
    }

    pub(super) fn reconstruct(
        &mut self,
        slices: &[usize],
        pose: Pose,
        store: &(dyn Fn(usize, &[f32]) -> Result<()> + Sync),
    ) -> Result<Report> {
        if slices.is_empty() {
            return Ok(Report::default());
        }
        let &mut Self { settings, scan, resources, .. } = self;
        let ready = match self.ready.take() {
            Some(ready) => ready,
            None => self.prepare(&settings.attenuation(scan, resources)?, pose, slices)?,
        };
        let notices = settings.reconstruction(scan, pose)?.notices();
        notices.into_iter().for_each(|notice| resources.monitor.tell(notice));
        let deliver =
            |output: Output<'_>| output.slices().try_for_each(|(index, slice)| store(index, slice));
        ready.run(&(self.device)()?, slices, "reconstructing", resources, &deliver)
    }
}

fn union(some: &[usize], others: &[usize]) -> Vec<usize> {
    let mut all = [some, others].concat();
    all.sort_unstable();
    all.dedup();
    all
}

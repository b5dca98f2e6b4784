//! Works out a job's centre, range and slices.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::center::Finder;
use super::loading::{LazyDevice, union};
use super::pose::Pose;
use crate::gpu::Keeping;
use crate::io::Scan;
use crate::io::volumes::Record;
use crate::recon::{Output, Projections, Resources};
use crate::settings::{Direction, Settings};
use crate::{Center, Notice, Report, Result};

/// Slices are numbered as in the whole volume, whichever the job asks for.
pub(super) struct Computation<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    pub(super) device: LazyDevice<'a>,
    pub(super) resources: Resources<'a>,
    /// The projections with one pass to go, once deciding has brought them that far.
    pub(super) ready: Option<Projections<'static>>,
    /// What keeps the buffers that were pinned ahead.
    pub(super) keeping: Vec<Keeping>,
}

impl Computation<'_> {
    /// Settles the centre and the range, on the way to computing the slices `own`.
    pub(super) fn decide(
        &mut self,
        own: &[usize],
        [fingerprint, digest]: &[String; 2],
    ) -> Result<Record> {
        let &mut Self { settings, scan, resources, .. } = self;
        let (sampled, count) = (settings.range_slices(scan), scan.rows.len());
        let wanted = union(own, &sampled);
        let (attenuation, resources) = settings.attenuation(scan, resources)?;
        self.resources = resources;
        // The driver pins memory on one thread, so it has a head start while the axis is found.
        let aside =
            Some(resources.memory / 4).filter(|&aside| aside > resources.least).unwrap_or(0);
        let finder = Finder { settings, scan, resources: resources.without(aside) };
        let (found, keeping) = std::thread::scope(|scope| {
            let pinning = scope.spawn(|| self.pin(&attenuation, own.len(), aside));
            (finder.find(&attenuation, false), pinning.join())
        });
        self.keeping =
            keeping.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).unwrap_or_default();
        let (pose, found) = found?;
        if let Some(Center { center, confidence, .. }) = found {
            let text =
                format!("the rotation axis is at column {center} (confidence {confidence:.2})");
            resources.monitor.tell(Notice::remark(text));
        }
        let ready = self.prepare(&attenuation, pose, &wanted)?;
        let range =
            if sampled.is_empty() { settings.range } else { Some(self.range(&ready, &sampled)?) };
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
            input_fingerprint: fingerprint.clone(),
            input_digest: Some(digest.clone()),
            revision: Record::REVISION,
        })
    }

    /// Pins what `count` slices will need, wherever the axis is. A failure is met again later.
    fn pin(
        &self,
        attenuation: &Projections<'static>,
        count: usize,
        memory: usize,
    ) -> Option<Vec<Keeping>> {
        let &Self { settings, scan, .. } = self;
        let searches = !settings.searched_rows(scan).ok()?.is_empty();
        (searches && count > 0 && settings.method.solver().is_none() && !settings.half_acquisition)
            .then_some(())?;
        let center = (scan.columns.start + scan.columns.end) as f64 / 2.0;
        let pose = Pose { center, tilt: settings.given_tilt()?, direction: Direction::Forward };
        let work =
            settings.reconstruction(scan, pose).ok()?.after(attenuation, scan.rows.clone()).ok()?;
        let device = (self.device)().ok()?;
        let keeping = device.gpus().iter().map(|context| Keeping::new(&context.gpu)).collect();
        self.resources.clock.time("pin", || work.pin(&device, count, memory)).ok().map(|()| keeping)
    }

    fn prepare(
        &self,
        attenuation: &Projections<'static>,
        pose: Pose,
        slices: &[usize],
    ) -> Result<Projections<'static>> {
        let reconstruction = self.settings.reconstruction(self.scan, pose)?;
        reconstruction.after(attenuation, self.scan.rows.clone())?.ready_for(
            slices,
            self.device,
            self.resources,
        )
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
        let &mut Self { settings, scan, .. } = self;
        let ready = match self.ready.take() {
            Some(ready) => ready,
            None => {
                let attenuation;
                (attenuation, self.resources) = settings.attenuation(scan, self.resources)?;
                self.prepare(&attenuation, pose, slices)?
            }
        };
        let resources = self.resources;
        let notices = settings.reconstruction(scan, pose)?.notices();
        notices.into_iter().for_each(|notice| resources.monitor.tell(notice));
        let deliver =
            |output: Output<'_>| output.slices().try_for_each(|(index, slice)| store(index, slice));
        ready.run(&(self.device)()?, slices, "reconstructing", resources, &deliver)
    }
}

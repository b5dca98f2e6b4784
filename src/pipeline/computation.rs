//! Works out a job's centre, range and slices.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::center::Finder;
use super::levels::{Extremes, SPARE};
use super::loading::{LazyDevice, union};
use super::pose::Pose;
use crate::gpu::Keeping;
use crate::io::Scan;
use crate::io::volumes::{Record, SOFTWARE};
use crate::recon::{Output, Projections, Resources};
use crate::settings::{DataType, Direction, Settings};
use crate::{Center, Error, Notice, Report, Result};

/// Slices are numbered as in the whole volume, whichever the job asks for.
pub(super) struct Computation<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    pub(super) device: LazyDevice<'a>,
    pub(super) resources: Resources<'a>,
    attenuation: Option<Projections<'static>>,
    /// The projections with one pass to go, and the slices that they were brought that far for.
    ready: Option<(Projections<'static>, Vec<usize>)>,
    /// What keeps the buffers that were pinned ahead.
    keeping: Vec<Keeping>,
    /// What `resources` were before the flats took their share.
    budget: Resources<'a>,
    has_told: bool,
}

impl<'a> Computation<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        scan: &'a Scan,
        device: LazyDevice<'a>,
        resources: Resources<'a>,
    ) -> Self {
        Self {
            settings,
            scan,
            device,
            resources,
            attenuation: None,
            ready: None,
            keeping: Vec::new(),
            budget: resources,
            has_told: false,
        }
    }

    /// Gives back all the memory that it holds.
    pub(super) fn release(&mut self) {
        *self = Self {
            has_told: self.has_told,
            ..Self::new(self.settings, self.scan, self.device, self.budget)
        };
    }

    fn attenuation(&mut self) -> Result<Projections<'static>> {
        if let Some(attenuation) = &self.attenuation {
            return Ok(attenuation.clone());
        }
        let attenuation;
        (attenuation, self.resources) = self.settings.attenuation(self.scan, self.budget)?;
        Ok(self.attenuation.insert(attenuation).clone())
    }

    /// Settles the centre and the range, on the way to computing the slices `own`.
    pub(super) fn decide(
        &mut self,
        own: &[usize],
        [fingerprint, digest]: &[String; 2],
    ) -> Result<Record> {
        let attenuation = self.attenuation()?;
        let &mut Self { settings, scan, resources, .. } = self;
        let (sampled, count) = (settings.range_slices(scan), scan.rows.len());
        let wanted = union(own, &sampled);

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
        self.check_seen(pose)?;
        let range =
            if sampled.is_empty() { settings.range } else { Some(self.range(&ready, &sampled)?) };
        let [_, height, width] = ready.shape();
        self.ready = Some((ready, wanted));
        Ok(Record {
            format: Record::FORMAT,
            software: SOFTWARE.into(),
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

    /// Says so if the mask takes most of the volume, which may be why a thin scan looks empty.
    fn check_seen(&self, pose: Pose) -> Result<()> {
        let &Self { settings, scan, .. } = self;
        let seen =
            settings.reconstruction(scan, pose)?.seen_share(scan.height(), scan.rows.clone())?;
        let why = "the detector's rows in some views; `no_mask=true` keeps the part of each value that was seen";
        if seen == 0.0 {
            return Err(Error::Data(format!("every voxel of these slices leaves {why}")));
        } else if seen < 0.5 {
            let masked = 100.0 * (1.0 - seen);
            self.resources
                .monitor
                .warn(format!("{masked:.0}% of the voxels are set to 0, since they leave {why}"));
        }
        Ok(())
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
        let pose = Pose { center, tilt: settings.given_tilt(scan)?, direction: Direction::Forward };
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
        let extremes = Mutex::new(Extremes::NONE);
        let note = |output: Output<'_>| {
            output.slices().for_each(|(_, slice)| {
                let (found, mut all) =
                    (Extremes::of(slice), extremes.lock().unwrap_or_else(PoisonError::into_inner));
                *all = all.and(found);
            });
            Ok(())
        };
        // Sixteen bits have levels to spare, which make it rare that an untried slice does not fit.
        let is_sample = slices.len() < self.scan.rows.len();
        let spare =
            if is_sample && self.settings.dtype == DataType::U16 { 5.0 * SPARE } else { SPARE };
        let (projections, slices) = match ready.picked(slices) {
            Some(picked) => (picked, (0..slices.len()).collect()),
            None => (ready.clone(), slices.to_vec()),
        };
        projections.run(&(self.device)()?, &slices, "finding the range", self.resources, &note)?;
        Ok(extremes.into_inner().unwrap_or_else(PoisonError::into_inner).range(spare))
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
        let serves = |(_, prepared): &(_, Vec<usize>)| {
            slices.iter().all(|slice| prepared.binary_search(slice).is_ok())
        };
        let ready = match self.ready.take().filter(serves) {
            Some(ready) => ready,
            None => {
                let attenuation = self.attenuation()?;
                (self.prepare(&attenuation, pose, slices)?, slices.into())
            }
        };
        let (ready, _) = self.ready.insert(ready);
        let resources = self.resources;
        if !std::mem::replace(&mut self.has_told, true) {
            let notices = settings.reconstruction(scan, pose)?.notices();
            notices.into_iter().for_each(|notice| resources.monitor.tell(notice));
        }
        let deliver =
            |output: Output<'_>| output.slices().try_for_each(|(index, slice)| store(index, slice));
        ready.run(&(self.device)()?, slices, "reconstructing", resources, &deliver)
    }
}

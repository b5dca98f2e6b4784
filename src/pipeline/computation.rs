//! Works out a job's range and slices.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::finder::searched_rows;
use super::levels::{Levels, SPARE, range_of};
use super::loading::{LazyDevice, union};
use super::pose::Pose;
use super::setup::{Setup, attenuation};
use crate::gpu::Keeping;
use crate::io::volumes::{Record, SOFTWARE};
use crate::recon::{Executor, Output, Plan, Projections, Resources};
use crate::settings::DataType;
use crate::steps::quantize::Extremes;
use crate::{Error, Report, Result};

/// Slices are numbered as in the whole volume, whichever the job asks for.
pub(super) struct Computation<'a> {
    pub(super) setup: &'a Setup<'a>,
    pub(super) device: LazyDevice<'a>,
    pub(super) resources: Resources<'a>,
    attenuation: Option<Projections<'static>>,
    /// With the whole plan for a pose. The executor knows its steps again.
    work: Option<(Pose, Projections<'static>)>,
    executor: Executor,
    /// What keeps the buffers that were pinned ahead.
    _keeping: Vec<Keeping>,
    /// What `resources` were before the flats took their share.
    budget: Resources<'a>,
    has_told: bool,
}

impl<'a> Computation<'a> {
    pub(super) fn new(
        setup: &'a Setup<'a>,
        device: LazyDevice<'a>,
        resources: Resources<'a>,
    ) -> Self {
        Self {
            setup,
            device,
            resources,
            attenuation: None,
            work: None,
            executor: Executor::default(),
            _keeping: Vec::new(),
            budget: resources,
            has_told: false,
        }
    }

    /// Goes on from what was made while the pose was found.
    pub(super) fn with(
        self,
        made: Option<(Projections<'static>, Resources<'a>)>,
        keeping: Vec<Keeping>,
    ) -> Self {
        let (attenuation, resources) = made.unzip();
        Self {
            attenuation,
            resources: resources.unwrap_or(self.resources),
            _keeping: keeping,
            ..self
        }
    }

    /// Gives back all the memory that it holds.
    pub(super) fn release(&mut self) {
        *self = Self { has_told: self.has_told, ..Self::new(self.setup, self.device, self.budget) };
    }

    fn attenuation(&mut self) -> Result<Projections<'static>> {
        if let Some(attenuation) = &self.attenuation {
            return Ok(attenuation.clone());
        }
        let projections;
        (projections, self.resources) =
            attenuation(self.setup.settings, self.setup.scan, self.budget)?;
        Ok(self.attenuation.insert(projections).clone())
    }

    fn work(&mut self, pose: &Pose) -> Result<Projections<'static>> {
        let work = match self.work.take().filter(|(planned, _)| planned == pose) {
            Some((_, work)) => work,
            None => self.setup.reconstructed(&self.setup.corrected(&self.attenuation()?)?, pose)?,
        };
        Ok(self.work.insert((pose.clone(), work)).1.clone())
    }

    /// Settles the range, on the way to computing these slices.
    pub(super) fn decide(
        &mut self,
        slices: &[usize],
        pose: &Pose,
        [fingerprint, digest]: &[String; 2],
    ) -> Result<Record> {
        let attenuation = self.attenuation()?;
        let (setup @ &Setup { settings, scan, .. }, resources) = (self.setup, self.resources);

        let device = self.device;
        let work = self.work(pose)?;
        self.check_seen(&work.plan)?;
        let sampled = resources
            .clock
            .time("range", || setup.tried_slices(&attenuation, pose, resources.memory))?;
        self.executor.prepare(&work, &union(slices, &sampled), device, resources)?;
        let range =
            if sampled.is_empty() { settings.range } else { Some(self.range(&work, &sampled)?) };
        let [_, height, width] = work.plan.shape();
        Ok(Record {
            format: Record::FORMAT,
            software: SOFTWARE.into(),
            device: device()?.to_string(),
            shape: [setup.slices.len(), height, width],
            voxel_size_m: setup.voxel,
            units: settings.units.name().into(),
            center: pose.center,
            tilt: pose.tilt,
            direction: pose.direction,
            found: (*pose.found).clone(),
            range,
            parameters: settings.values(),
            scan: scan.info().clone(),
            input_fingerprint: fingerprint.clone(),
            input_digest: Some(digest.clone()),
            revision: Record::REVISION,
        })
    }

    /// Says so if the mask takes most of the volume, which may be why a thin scan looks empty.
    fn check_seen(&self, plan: &Plan) -> Result<()> {
        let seen =
            plan.masked.as_ref().map_or(1.0, |scan| scan.seen().share(self.setup.slices.clone()));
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

    /// The range of these slices, with room for the rest.
    fn range(&mut self, work: &Projections<'static>, slices: &[usize]) -> Result<[f64; 2]> {
        let extremes = Mutex::new(Extremes::NONE);
        let note = |output: Output<'_>| {
            output.slices().for_each(|(_, slice)| {
                let found = Extremes::of(slice);
                let mut all = extremes.lock().unwrap_or_else(PoisonError::into_inner);
                *all = all.and(found);
            });
            Ok(())
        };
        // Sixteen bits have levels to spare, which make it rare that an untried slice does not fit.
        let is_sample = slices.len() < self.setup.slices.len();
        let spare = if is_sample && self.setup.settings.dtype == DataType::U16 {
            5.0 * SPARE
        } else {
            SPARE
        };
        self.executor.sample(
            work,
            slices,
            "finding the range",
            &(self.device)()?,
            self.resources,
            &note,
        )?;
        Ok(range_of(extremes.into_inner().unwrap_or_else(PoisonError::into_inner), spare))
    }

    /// `store` gets each slice as `levels` has made it.
    pub(super) fn reconstruct(
        &mut self,
        slices: &[usize],
        pose: &Pose,
        levels: &Levels,
        store: &(dyn Fn(usize, &[f32]) -> Result<()> + Sync),
    ) -> Result<Report> {
        if slices.is_empty() {
            return Ok(Report::default());
        }
        let work = self.work(pose)?;
        if !std::mem::replace(&mut self.has_told, true) {
            work.plan.notices.iter().for_each(|notice| self.resources.monitor.tell(notice.clone()));
        }
        let deliver =
            |output: Output<'_>| output.slices().try_for_each(|(index, slice)| store(index, slice));
        let work = work.with(work.plan.storing(levels.step()));
        self.executor.run(
            &work,
            slices,
            "reconstructing",
            &(self.device)()?,
            self.resources,
            &deliver,
        )
    }
}

/// Pins what `count` slices will need, wherever the axis is. A failure is met again later.
pub(super) fn pin(
    setup: &Setup<'_>,
    attenuation: &Projections<'static>,
    count: usize,
    device: LazyDevice<'_>,
    resources: Resources<'_>,
) -> Option<Vec<Keeping>> {
    let &Setup { settings, scan, .. } = setup;
    let searches = !searched_rows(settings, scan).ok()?.is_empty();
    (searches && count > 0 && !settings.method.is_iterative() && !settings.half_acquisition)
        .then_some(())?;
    let pose = &Pose::provisional(settings, scan);
    let work = setup.reconstructed(&setup.corrected(attenuation).ok()?, pose).ok()?;
    let [_, height, width] = work.plan.shape();
    let work =
        work.with(work.plan.storing(Levels::new(settings.dtype, None, height * width).step()));
    let device = device().ok()?;
    let keeping = device.gpus().iter().map(|context| Keeping::new(&context.gpu)).collect();
    resources
        .clock
        .time("pin", || work.pin(&device, count, resources.memory))
        .ok()
        .map(|()| keeping)
}

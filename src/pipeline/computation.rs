//! Works out a job's range and slices.

use std::ops::Range;

use rayon::prelude::*;

use super::analysis::analysed;
use super::finder::searched_rows;
use super::fingerprint::stamp;
use super::hints;
use super::levels::Levels;
use super::loading::{LazyDevice, union};
use super::pose::Pose;
use super::setup::{Setup, attenuation};
use super::work::{Store, Work, find_range, record};
use crate::gpu::Keeping;
use crate::io::volumes::Record;
use crate::recon::{Executor, Output, Plan, Projections, Resources};
use crate::threads::on_pool;

use crate::{Error, Report, Result};

/// The work on one scan.
pub(super) struct Computation<'a> {
    setup: &'a Setup<'a>,
    /// The one that this run has found.
    pose: Pose,
    device: LazyDevice<'a>,
    resources: Resources<'a>,
    attenuation: Option<Projections<'static>>,
    corrected: Option<Projections<'static>>,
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
        pose: Pose,
        device: LazyDevice<'a>,
        resources: Resources<'a>,
    ) -> Self {
        Self {
            setup,
            pose,
            device,
            resources,
            attenuation: None,
            corrected: None,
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

    fn attenuation(&mut self) -> Result<Projections<'static>> {
        if let Some(attenuation) = &self.attenuation {
            return Ok(attenuation.clone());
        }
        let projections;
        (projections, self.resources) =
            attenuation(self.setup.settings, self.setup.scan, self.budget)?;
        Ok(self.attenuation.insert(projections).clone())
    }

    fn corrected(&mut self) -> Result<Projections<'static>> {
        let corrected = match self.corrected.take() {
            Some(corrected) => corrected,
            None => self.setup.corrected(&self.attenuation()?)?,
        };
        Ok(self.corrected.insert(corrected).clone())
    }

    fn work(&mut self, pose: &Pose) -> Result<Projections<'static>> {
        let work = match self.work.take().filter(|(planned, _)| planned == pose) {
            Some((_, work)) => work,
            None => self.setup.reconstructed(&self.corrected()?, pose)?,
        };
        Ok(self.work.insert((pose.clone(), work)).1.clone())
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
}

impl<'a> Work<'a> for Computation<'a> {
    fn resources(&self) -> Resources<'a> {
        self.resources
    }

    fn release(&mut self) {
        *self = Self {
            has_told: self.has_told,
            ..Self::new(self.setup, self.pose.clone(), self.device, self.budget)
        };
    }

    fn stamp(&self) -> Result<[String; 2]> {
        stamp([self.setup.scan])
    }

    fn decide(
        &mut self,
        share: &dyn Fn(&Range<usize>) -> Range<usize>,
        stamp: &[String; 2],
    ) -> Result<Record> {
        let (attenuation, corrected) = (self.attenuation()?, self.corrected()?);
        let &mut Self { setup: setup @ &Setup { settings, .. }, resources, device, .. } = self;
        let work = self.work(&self.pose.clone())?;
        self.check_seen(&work.plan)?;
        let pose = &analysed(
            setup,
            [&attenuation, &corrected],
            self.pose.clone(),
            &mut self.executor,
            device,
            resources,
        )?;
        let work = self.work(pose)?;
        let sampled = resources
            .clock
            .time("range", || setup.tried_slices(&attenuation, pose, resources.memory))?;
        self.executor.prepare(
            &work,
            &union(&Vec::from_iter(share(&setup.slices)), &sampled),
            device,
            resources,
        )?;
        let sample = |store: Store<'_>| {
            let note = |output: Output<'_>| {
                output.slices().try_for_each(|(index, slice)| store(index, slice))
            };
            self.executor.sample(&work, &sampled, "finding the range", &device()?, resources, &note)
        };
        let range = match sampled.len() {
            0 => settings.range,
            count => Some(find_range(settings.dtype, count < setup.slices.len(), sample)?),
        };
        let [_, height, width] = work.plan.shape();
        Ok(record(setup, pose, [height, width], range, &device()?, stamp))
    }

    fn reconstruct(
        &mut self,
        slices: &[usize],
        record: &Record,
        levels: &Levels,
        store: Store<'_>,
    ) -> Result<Report> {
        if slices.is_empty() {
            return Ok(Report::default());
        }
        let work = self.work(&Pose::of(record))?;
        let is_first = !std::mem::replace(&mut self.has_told, true);
        if is_first {
            work.plan.notices.iter().for_each(|notice| self.resources.monitor.tell(notice.clone()));
        }
        let deliver =
            |output: Output<'_>| output.slices().try_for_each(|(index, slice)| store(index, slice));
        let work = work.with(work.plan.storing(levels.step()));
        let (attenuation, Self { setup, device, resources, executor, .. }) =
            (self.attenuation()?, self);
        let rows = work.plan.rows_after(&attenuation.plan, &[slices[slices.len() / 2]]);
        let row = rows.get(rows.len() / 2).filter(|_| is_first);
        // It looks while the driver starts and the kernels compile.
        std::thread::scope(|scope| {
            let rings = scope.spawn(|| {
                on_pool(|| {
                    Ok(row.and_then(|&row| {
                        hints::of_rings(setup.settings, &*attenuation.on_host(), row)
                    }))
                })
            });
            let report =
                executor.run(&work, slices, "reconstructing", &device()?, *resources, &deliver)?;
            if let Ok(Ok(Some(notice))) = rings.join() {
                resources.monitor.tell(notice);
            }
            Ok(report)
        })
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

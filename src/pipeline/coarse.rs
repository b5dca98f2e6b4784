//! A small copy of a whole scan, which is quick to reconstruct many times.

use std::sync::Arc;

use backray_calibrate::Source;
use backray_math::{Acquisition, Detector, Grid};

use super::pose::Pose;
use super::setup::Setup;
use crate::estimate::binned::Binned;
use crate::frames::InMemory;
use crate::frames::Lines;
use crate::memory::zeros;
use crate::recon::{Executor, Output, Projections, Resources, Target};
use crate::settings::Settings;
use crate::{Device, Result};
use rayon::prelude::*;

pub(super) struct Coarse {
    /// Attenuation, as (views, rows, columns).
    values: Vec<f32>,
    /// Its volume is all that was measured, and is not turned.
    pub(super) acquisition: Acquisition,
    is_offset: bool,
}

impl Coarse {
    /// With slices of at most `side` voxels, or fewer if the budget is small.
    pub(super) fn new(
        setup: &Setup<'_>,
        attenuation: &Projections<'_>,
        pose: &Pose,
        side: usize,
        resources: Resources<'_>,
    ) -> Result<Self> {
        let (trajectory, (own, is_offset)) = (setup.trajectory(pose)?, setup.acquisition(pose)?);
        let ([count, _, columns], rows) = (setup.scan.shape(), setup.scan.height());
        let whole = trajectory.volume(rows, &Grid::default(), is_offset)?;

        // A helix needs its views for each turn.
        let turns = whole.shape[0].div_ceil(rows).max(1);
        let step = |factor: usize| (2 * count * factor / (3 * columns * turns)).max(1);
        let shape = |factor: usize| {
            [count.div_ceil(step(factor)), rows / factor.min(rows), columns / factor]
        };
        // A long sample may have a few times as many slices.
        let least = whole.shape[2].max(whole.shape[0] / 4).div_ceil(side);
        let fits =
            |&factor: &usize| 16 * shape(factor).iter().product::<usize>() <= resources.memory;
        let factor = (least.min(columns)..columns).find(fits).unwrap_or(columns);

        let (order, bin) =
            (Vec::from_iter((0..count).step_by(step(factor))), [factor.min(rows), factor]);
        let Resources { memory, monitor, .. } = resources;
        let source =
            Binned { frames: &*attenuation.on_host(), order: &order, memory: memory / 2, monitor };
        let values = source.read(&Vec::from_iter(0..order.len()), bin)?.images.concat();
        let [_, rows_left, columns] = shape(factor);
        let views = own.views().only(order).regridded(
            Detector { rows: rows_left, columns },
            0.0,
            [bin[1], bin[0]],
        );
        let grid = Grid::default().with_voxel_size(whole.voxel * factor as f64);
        let acquisition = Acquisition::new(views, trajectory.volume(rows, &grid, is_offset)?)?;
        Ok(Self { values, acquisition, is_offset })
    }

    /// These slices one after another, as attenuation for each of its voxels, with this beam
    /// hardening undone.
    pub(super) fn slices(
        &self,
        numbers: &[usize],
        hardening: Option<&[f64]>,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Vec<f32>> {
        let (acquisition, detector) = (self.acquisition.clone(), self.acquisition.detector());
        let len = acquisition.volume().slice_len();
        let frames = InMemory::new(
            "frames",
            &self.values,
            [acquisition.views().len(), detector.rows, detector.columns],
        )?;
        let work = Projections::of_attenuation(Arc::new(frames), [1, 1]);
        let slices = 0..acquisition.slices();
        let target = Target {
            acquisition,
            is_offset: self.is_offset,
            scale: 1.0,
            slices,
            surroundings: None,
            seams: None,
        };
        let work = work
            .with(work.plan.linearizing(hardening)?.reconstructing(&Settings::default(), target)?);
        let mut values = zeros(numbers.len() * len)?;
        let out = Lines::new(&mut values, len);
        let deliver = |output: Output<'_>| {
            output.slices().for_each(|(number, slice)| {
                numbers
                    .binary_search(&number)
                    .into_iter()
                    .for_each(|place| out.put(place, 0, slice));
            });
            Ok(())
        };
        let resources = resources.without(4 * self.values.len());
        // The kernels sum many slices at once, so all take less time than a few that are scattered.
        let all = Vec::from_iter(0..self.acquisition.slices());
        Executor::default().run(
            &work,
            &all,
            "looking at a coarse volume",
            device,
            resources,
            &deliver,
        )?;
        drop(out);
        Ok(values)
    }
}

//! A solver in the place of a backprojection. Files and arrays both reach the methods through it.

use std::ops::Range;
use std::sync::OnceLock;

use backray_math::{Acquisition, Footprint, Pair, System};

use super::measured::sampled_rows;
use super::methods::Algorithm;
use super::recipe::Recipe;
use super::room::{Overhang, all_measured};
use super::tv::Sampling;
use super::weight;
use crate::recon::{Device, Report};
use crate::steps::Shape;
use crate::{Error, Result};

/// The penalty of total variation is felt this many slices away.
const PENALTY_REACH: usize = 8;
const PILOT_SLICES: usize = 16;

/// The bytes of the rows that a solver holds at once, and of its work on them.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub(crate) rows: usize,
    pub(crate) work: usize,
}

pub(crate) struct SolverStep {
    pub(super) recipe: Recipe,
    pub(super) pair: Pair,
    /// The voxels that are asked for.
    pub(super) asked: Acquisition,
    pub(super) scale: f32,
    /// All that is modelled, with every view and row.
    pub(super) whole: System,
    /// The part of that which is solved for together, with the views that see it.
    pub(super) system: System,
    pub(super) views: Range<usize>,
    pub(super) sampling: Sampling,
    /// That part's slices, if a few were asked for and there was room for all.
    pub(super) solved: OnceLock<(Vec<f32>, Report)>,
}

impl SolverStep {
    /// Models all that the scan measured. `slices` are all that the job is for, whichever of them a
    /// run computes.
    pub(crate) fn new(
        recipe: Recipe,
        pair: Pair,
        asked: Acquisition,
        slices: Range<usize>,
        scale: f64,
    ) -> Result<Self> {
        let whole = System::whole(all_measured(&asked)?);
        if pair == Pair::Fourier && !whole.is_planar() {
            let what = whole.acquisition.departure();
            return Err(Error::Parameter(format!(
                "`projector=fourier` cannot project {what}; use `projector=direct`"
            )));
        }
        let step = Self { asked, scale: scale as f32, ..Self::of(recipe, pair, whole) };
        let first = step.first_asked();
        step.over(first + slices.start..first + slices.end)
    }

    /// Models just this system.
    pub(super) fn of(recipe: Recipe, pair: Pair, whole: System) -> Self {
        let scan = &whole.acquisition;
        Self {
            recipe,
            pair,
            asked: scan.clone(),
            scale: 1.0,
            system: whole.clone(),
            views: 0..scan.views().len(),
            sampling: Sampling::new(&whole),
            solved: OnceLock::new(),
            whole,
        }
    }

    /// The slice of the model that is the first of those that are asked for.
    pub(super) fn first_asked(&self) -> usize {
        (self.whole.slices.len() - self.asked.slices()) / 2
    }

    /// The same for these slices of the model.
    fn over(&self, slices: Range<usize>) -> Result<Self> {
        let scan = &self.whole.acquisition;
        let Footprint { views, rows } = scan.footprint(slices.clone());
        let acquisition = match views.len() < scan.views().len() {
            true => scan.with_views(scan.views().only(views.clone()))?,
            false => scan.clone(),
        };
        let system =
            System { acquisition, rows, slices: slices.start as isize..slices.end as isize };
        Ok(Self {
            asked: self.asked.clone(),
            whole: self.whole.clone(),
            system,
            views,
            solved: OnceLock::new(),
            ..*self
        })
    }

    /// Also solves for the slices around its own, so that those come out as in the whole volume.
    /// Each step of CGLS depends on every ray, so it takes all slices if they fit this `memory`.
    pub(crate) fn with_surroundings(self, memory: usize) -> Result<Self> {
        let scan = &self.whole.acquisition;
        if self.separates() || self.system.slices == self.whole.slices {
            return Ok(self);
        }
        let whole = self.over(0..scan.slices())?;
        let [_, Memory { rows, work }] = whole.memory(&Device::cpu());
        if self.recipe.algorithm == Algorithm::Cgls && rows.saturating_add(work) <= memory / 2 {
            return Ok(whole);
        }
        let [first, end] =
            [self.system.slices.start, self.system.slices.end].map(|slice| slice as usize);
        let rows_per_slice = scan.pixels_per_voxel()[1];
        let reach = |slice: usize| {
            PENALTY_REACH
                + 2 * (scan.footprint(slice..slice + 1).rows.len() as f64 / rows_per_slice).round()
                    as usize
        };
        let [first, end] =
            [first.saturating_sub(reach(first)), scan.slices().min(end + reach(end - 1))];
        // The memory that is planned for these must do for a pilot too.
        self.over(
            first.min(end.saturating_sub(PILOT_SLICES))
                ..end.max(scan.slices().min(first + PILOT_SLICES)),
        )
    }

    /// That of its whole result.
    pub(crate) fn shape(&self) -> Shape {
        let [height, width] = self.asked.volume().slice_shape();
        [self.asked.slices(), height, width]
    }

    pub(super) fn is_part(&self) -> bool {
        let Footprint { views, rows } =
            self.whole.acquisition.footprint(0..self.whole.slices.len());
        !self.separates() && (self.system.rows.len() < rows.len() || self.views.len() < views.len())
    }

    /// Whether each slice is found from its own row alone.
    pub(crate) fn separates(&self) -> bool {
        self.recipe.separates(&self.system)
    }

    /// The rows that these slices need.
    pub(crate) fn rows_for(&self, slices: &[usize]) -> Vec<usize> {
        if self.separates() || slices.is_empty() {
            return slices.iter().map(|slice| self.first_asked() + slice).collect();
        }
        // Which rows the weight is tried on is known only once some have been read.
        if self.recipe.algorithm == Algorithm::Tv {
            return self.whole.rows.clone().collect();
        }
        let sampled = sampled_rows(&self.whole).into_iter().filter(|_| self.is_part());
        let mut rows = Vec::from_iter(self.system.rows.clone().chain(sampled));
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    /// What it takes if the sample stays within the view, and if it does not.
    pub(crate) fn memory(&self, device: &Device) -> [Memory; 2] {
        let system =
            if self.separates() { self.system.block(0..1, 0..1) } else { self.system.clone() };
        let (gpu, widest) = (device.gpus().first(), Overhang::EVERYWHERE.room_in(&system));
        let plain = System { slices: system.crossed(self.whole.slices.clone()), ..system.clone() };
        let sharing = if self.separates() { device.gpus().len().max(1) } else { 1 };
        [if self.separates() { &widest } else { &plain }, &widest].map(|system| {
            let resident = gpu.is_some_and(|gpu| self.recipe.fits(system, gpu));
            Memory {
                rows: (4 * system.rows.len()).saturating_mul(system.sinogram_len()),
                work: self
                    .recipe
                    .host_bytes(system, self.pair, gpu, resident)
                    .saturating_mul(sharing),
            }
        })
    }

    /// The few slices around the detector's `row` that total variation tries its weights on, unless
    /// the run is too small for that.
    pub(super) fn pilot(&self, row: usize) -> Result<Option<Self>> {
        let scan = &self.whole.acquisition;
        let distance = |slice: usize| {
            let rows = scan.footprint(slice..slice + 1).rows;
            if rows.contains(&row) {
                0
            } else {
                row.abs_diff(rows.start).min(row.abs_diff(rows.end))
            }
        };
        let nearest = (0..scan.slices())
            .min_by_key(|&slice| (distance(slice), slice.abs_diff(scan.slices() / 2)));
        let count = PILOT_SLICES.min(scan.slices());
        let first = nearest.unwrap_or(0).saturating_sub(count / 2).min(scan.slices() - count);
        let pilot = self.over(first..first + count)?;
        Ok(weight::is_chosen(pilot.views.len(), self.recipe.iterations).then_some(pilot))
    }
}

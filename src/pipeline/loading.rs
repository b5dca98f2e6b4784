//! What a job works out before it reads its frames, and its first look at them.

use std::sync::Arc;

use backray_math::Trajectory;

use super::analysis::noise_slices;
use super::finder::searched_rows;
use super::levels::Levels;
use super::memory::default_budget;
use super::pose::Pose;
use super::readings::settle;
use super::setup::Setup;
use super::work::range_slices;
use crate::estimate::axis::Evidence;
use crate::estimate::spikes::spiked_rows;
use crate::io::Scan;
use crate::io::volumes::Format;
use crate::memory::obtainable;
use crate::recon::{Projections, Resources, decoded, decoding_bytes, too_large, too_little};
use crate::settings::Settings;
use crate::steps::zingers::Zingers;
use crate::{Device, Error, Result, threads};

/// Opens the device when it is first needed, so that a driver can start while the axis is found.
pub(crate) type LazyDevice<'a> = &'a (dyn Fn() -> Result<Device> + Sync);

impl Setup<'_> {
    /// The plan for a pose, or else a provisional one, used to size memory and refuse wrong settings.
    fn outlined(&self, pose: Option<&Pose>) -> Result<Projections<'static>> {
        let (mut settings, scan) = (self.settings.clone(), self.scan);
        let mut guess = Pose::provisional(&settings, scan);
        if pose.is_none()
            && settings.half_acquisition
            && settings.center.is_none()
            && !scan.has_table()
        {
            // The slice is widest with the axis at an edge, which only a plain beam allows.
            match guess.beam(&settings, scan, scan.bin)?.is_plain() {
                true => guess.center = scan.columns.start as f64 + 2.5 * scan.bin[1] as f64,
                false => settings.roi = None,
            }
        }
        let setup = Setup { settings: &settings, ..self.clone() };
        setup.reconstructed(&setup.corrected(&self.outline())?, pose.unwrap_or(&guess))
    }

    /// The slices that an integer type's range is taken from: some that are spread evenly, and those
    /// that may have a spike on the axis.
    pub(super) fn tried_slices(
        &self,
        attenuation: &Projections<'_>,
        pose: &Pose,
        memory: usize,
    ) -> Result<Vec<usize>> {
        let (spread, trajectory) =
            (range_slices(self.settings, &self.slices), self.trajectory(pose)?);
        let is_sample = (1..self.slices.len()).contains(&spread.len());
        match &trajectory {
            // On the axis, such a slice is seen by the row of its own number.
            Trajectory::Circle(geometry, _)
                if is_sample && !self.settings.counts_voxels(&trajectory) =>
            {
                let frames = attenuation.on_host();
                let spiked = spiked_rows(&*frames, self.slices.clone(), geometry.center(), memory)?;
                Ok(union(&spread[..], &spiked))
            }
            _ => Ok(spread),
        }
    }

    /// Refuses a budget in which any stage could not run. Otherwise it returns what is left for
    /// computing, and how many slices may be encoded at once.
    pub(super) fn budget<'a>(
        &self,
        format: Format,
        pose: Option<&Pose>,
        device: LazyDevice<'_>,
        resources: Resources<'a>,
    ) -> Result<(Resources<'a>, usize)> {
        let &Self { settings, scan, .. } = self;
        let budget = settings.memory.unwrap_or_else(default_budget);
        let mut work = self.outlined(pose)?;
        let coupled = work.plan.is_coupled();
        if coupled && settings.shard.is_some_and(|(_, count)| count > 1) {
            let reason = "`shard` cannot divide this job: `method=tv`, and any iterative method in a cone beam, about a tilted axis or on a grid of its own, finds all slices together";
            return Err(Error::Parameter(reason.into()));
        }
        let [_, height, width] = work.plan.shape();
        let levels = Levels::new(settings.dtype, None, height * width);
        work.plan = work.plan.storing(levels.step());
        let writing = format.writing_bytes(height * width, settings.dtype);
        let sets =
            scan.flats.iter().map(|(_, flats)| flats).chain(&scan.darks).chain([&scan.projections]);
        let decoding = sets.map(|set| decoding_bytes(&*set.frames)).max().unwrap_or(0);
        let (beam, [angles, _, columns]) =
            (Pose::provisional(settings, scan).beam(settings, scan, scan.bin)?, scan.shape());
        let looks = !searched_rows(settings, scan)?.is_empty();
        let search =
            Evidence::least_memory([angles, scan.height(), columns], &beam) * usize::from(looks);
        let least = |device: &Device| {
            // Checking a slice reads it back.
            work.least_memory(device).max(decoding).max(search).max(8 * height * width)
        };
        // No device needs many times what the CPU does, so a large budget need not wait for one.
        let mut enough = 0;
        let (least, budget) = match (4 * least(&Device::cpu()), obtainable(budget, 0)?) {
            _ if settings.method.is_iterative() => {
                // How far the sample goes is known only once it has been read.
                let device = device()?;
                let [least, most] = work
                    .solver_memory(&device)
                    .unwrap_or_default()
                    .map(|need| need.max(least(&device)));
                enough = most.saturating_add(writing);
                if budget < least.saturating_add(writing) {
                    return Err(too_large(enough, !coupled));
                }
                let had = obtainable(budget, least + writing)?;
                (most.min(had - writing), had)
            }
            (ample, had) if ample + writing <= had / 2 => (ample, had),
            _ => match least(&device()?) {
                least if budget < least + writing => return Err(too_little(least + writing)),
                least => (least, obtainable(budget, least + writing)?),
            },
        };
        let spare = (budget - least).min(budget / 4);
        let writers = spare.checked_div(writing).unwrap_or(usize::MAX).clamp(1, threads::count()?);
        Ok((Resources { memory: budget - writers * writing, least, enough, ..resources }, writers))
    }

    /// The binned rows that these slices and the range will read, and the search for a pose if there is none.
    pub(super) fn rows_to_read(&self, slices: &[usize], pose: Option<&Pose>) -> Result<Vec<usize>> {
        if self.settings.is_auto("beam_hardening")
            && pose.is_none_or(|pose| pose.found.beam_hardening.is_none())
        {
            return Ok(Vec::from_iter(0..self.scan.height()));
        }
        let tried = [range_slices, noise_slices].map(|of| of(self.settings, &self.slices));
        let rows = self.outlined(pose)?.rows_for(&union(slices, &tried.concat()));
        Ok(if pose.is_some() {
            rows
        } else {
            union(&rows, &searched_rows(self.settings, self.scan)?)
        })
    }
}

/// Surveys a scan. Frames that are costly to read again are decoded
/// first, once for the survey and for these binned rows. Returns what that leaves of the budget.
pub(super) fn load<'a>(
    settings: &Settings,
    scan: &mut Scan,
    rows: &[usize],
    resources: Resources<'a>,
) -> Result<Resources<'a>> {
    let Resources { monitor, clock, .. } = resources;

    clock.time("survey", || scan.prepare(monitor))?;
    let factor = scan.bin[0];
    // Before binning, a zinger is judged by rows beyond the bin's own.
    let zingers = Zingers::asked(settings, scan.projections.frames.shape()[1])?
        .filter(|_| scan.bin != [1, 1]);
    let (margin, height) =
        (zingers.map_or(0, |zingers| zingers.margin()), scan.projections.frames.shape()[1]);
    let stored = rows.iter().flat_map(|row| {
        (row * factor).saturating_sub(margin)..height.min((row + 1) * factor + margin)
    });
    let air = scan.air_region.iter().flat_map(|[_, rows]| rows.clone());
    let rows = union(&Vec::from_iter(stored.chain(air)), &scan.survey_rows());
    let (frames, held) = decoded(scan.projections.frames.clone(), rows, resources)?;
    scan.is_decoded = !Arc::ptr_eq(&frames, &scan.projections.frames);
    scan.projections.frames = frames;
    let resources = resources.without(held);
    clock.time("survey", || scan.survey(resources.memory, monitor))?;

    scan.check_complete()?;
    clock.time("survey", || settle(settings, scan, resources))?;

    Ok(resources)
}

pub(super) fn union(some: &[usize], others: &[usize]) -> Vec<usize> {
    let mut all = [some, others].concat();
    all.sort_unstable();
    all.dedup();
    all
}

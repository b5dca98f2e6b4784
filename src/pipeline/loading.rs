//! What a job works out before it reads its frames, and its first look at them.

use std::sync::Arc;

use super::memory::default_budget;
use super::pose::Pose;
use super::readings::settle;
use crate::estimate::axis::Evidence;
use crate::frames::InMemory;
use crate::io::Scan;
use crate::io::volumes::{Format, Record};
use crate::memory::obtainable;
use crate::recon::{Projections, Resources, too_large, too_little};
use crate::settings::{Direction, Settings};
use crate::steps::Calibration;
use crate::steps::normalize::Normalize;
use crate::{Device, Error, Notice, Result, threads};

/// An integer type's range is taken from at most this many slices at first.
const RANGE_SLICES: usize = 16;
/// A tilt that is still to be found is planned for as this many degrees, at which frames are turned.
const WIDE_TILT: f64 = 16.0;

/// Opens the device when it is first needed, so that a driver can start while the axis is found.
pub(crate) type LazyDevice<'a> = &'a (dyn Fn() -> Result<Device> + Sync);

impl Settings {
    /// A provisional plan, used to size memory and refuse wrong settings before the centre is
    /// known. The `tilt` stands for one that is to be found.
    fn guess(&self, scan: &Scan, tilt: f64) -> Result<Projections<'static>> {
        let mut settings = self.clone();
        let tilt = settings.given_tilt(scan).unwrap_or(tilt);
        let mut center = ((scan.columns.start + scan.columns.end) as f64 - 1.0) / 2.0;
        if settings.half_acquisition && settings.center.is_none() {
            // The slice is widest with the axis at an edge, which only a plain beam allows.
            match settings.beam_of(scan, tilt)?.peculiarity() {
                None => center = scan.columns.start as f64 + 2.5 * scan.bin[1] as f64,
                Some(_) => settings.roi = None,
            }
        }
        let pose =
            Pose { center: settings.center.unwrap_or(center), tilt, direction: Direction::Forward };
        settings.reconstruction(scan, pose)?.after(&outline(scan), scan.rows.clone())
    }

    /// The slices that an integer type's range is to be taken from.
    pub(super) fn range_slices(&self, scan: &Scan) -> Vec<usize> {
        let (first, count) = (scan.rows.start, scan.rows.len());
        let tried = if self.finds_range() { count.min(RANGE_SLICES) } else { 0 };
        (0..tried).map(|k| first + (2 * k + 1) * count / (2 * tried)).collect()
    }

    /// Refuses a budget in which any stage could not run. Otherwise it returns what is left for
    /// computing, and how many slices may be encoded at once.
    pub(super) fn budget<'a>(
        &self,
        scan: &Scan,
        format: Format,
        device: LazyDevice<'_>,
        resources: Resources<'a>,
    ) -> Result<(Resources<'a>, usize)> {
        let budget = self.memory.unwrap_or_else(default_budget);
        let mut plans = vec![self.guess(scan, 0.0)?];
        if self.given_tilt(scan).is_none() {
            plans.extend(
                [1e-3, WIDE_TILT].into_iter().filter_map(|tilt| self.guess(scan, tilt).ok()),
            );
        }
        let coupled = plans.iter().any(Projections::is_coupled);
        if coupled && self.shard.is_some_and(|(_, count)| count > 1) {
            let reason = "`shard` cannot divide this job: `method=tv`, and any iterative method in a cone beam or about a tilted axis, finds all slices together";
            return Err(Error::Parameter(reason.into()));
        }
        let [_, height, width] = plans[0].shape();
        let writing = format.writing_bytes(height * width, self.dtype);
        let sets =
            scan.flats.iter().map(|(_, flats)| flats).chain(&scan.darks).chain([&scan.projections]);
        let decoding = sets.map(|set| Projections::decoding_bytes(&*set.frames)).max().unwrap_or(0);
        let (beam, [angles, _, columns]) = (self.beam_of(scan, 0.0)?, scan.shape());
        let looks = !self.searched_rows(scan)?.is_empty();
        let sees_frames = self.given_tilt(scan).is_none() || beam.source_to_axis().is_some();
        let search = Evidence::least_memory([angles, scan.height(), columns], &beam, sees_frames)
            * usize::from(looks);
        let least = |device: &Device| {
            let passes = plans.iter().map(|plan| plan.least_memory(device));
            // Checking a slice reads it back.
            passes.chain([decoding, search, 8 * height * width]).max().unwrap_or(0)
        };
        // No device needs many times what the CPU does, so a large budget need not wait for one.
        let mut enough = 0;
        let (least, budget) = match (4 * least(&Device::cpu()), obtainable(budget, 0)?) {
            _ if self.method.solver().is_some() => {
                // How far the sample goes is known only once it has been read.
                let device = device()?;
                let needs =
                    Vec::from_iter(plans.iter().filter_map(|plan| plan.solver_memory(&device)));
                let most = needs.iter().fold(least(&device), |most, [_, wide]| most.max(*wide));
                let least = least(&device).max(needs[0][0]);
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

    /// The binned rows that these slices, the range and the search for the axis will read. With a
    /// `state`, the last two have been decided.
    pub(super) fn rows_to_read(
        &self,
        scan: &Scan,
        slices: &[usize],
        state: Option<&Record>,
    ) -> Result<Vec<usize>> {
        let (work, slices, searched) =
            match state.filter(|record| record.revision >= Record::REVISION) {
                Some(record) => (
                    self.reconstruction(scan, Pose::of(record))?
                        .after(&outline(scan), scan.rows.clone())?,
                    slices.into(),
                    Vec::new(),
                ),
                None => (
                    self.guess(scan, 0.0)?,
                    union(slices, &self.range_slices(scan)),
                    self.searched_rows(scan)?,
                ),
            };
        Ok(union(&work.rows_for(&slices), &searched))
    }

    /// Surveys a scan, and tells what it found. Frames that are costly to read again are decoded
    /// first, once for the survey and for these binned rows. Returns what that leaves of the budget.
    pub(super) fn load<'a>(
        &self,
        scan: &mut Scan,
        rows: &[usize],
        resources: Resources<'a>,
    ) -> Result<Resources<'a>> {
        let Resources { monitor, clock, .. } = resources;
        let told = scan.info.assumptions.len();
        clock.time("survey", || scan.prepare(monitor))?;
        let factor = scan.bin[0];
        // Before binning, a zinger is judged by rows beyond the bin's own.
        let zingers = self.zingers_of(scan)?.filter(|_| scan.bin != [1, 1]);
        let (margin, height) =
            (zingers.map_or(0, |own| own.margin()), scan.projections.frames.shape()[1]);
        let stored = rows.iter().flat_map(|row| {
            (row * factor).saturating_sub(margin)..height.min((row + 1) * factor + margin)
        });
        let air = scan.air_region.iter().flat_map(|[_, rows]| rows.clone());
        let rows = union(&Vec::from_iter(stored.chain(air)), &scan.survey_rows());
        let decoded = Projections::new(scan.projections.frames.clone(), Vec::new())
            .decoded(rows, resources)?;
        scan.projections.frames = decoded.frames;
        let resources = resources.without(decoded.held);
        clock.time("survey", || scan.survey(resources.memory, monitor))?;

        scan.complete()?;
        clock.time("survey", || settle(self, scan, resources))?;
        let survey = &scan.info.survey;
        survey.mended.values().for_each(|text| monitor.tell(Notice::remark(text)));
        scan.info.assumptions[told..]
            .iter()
            .chain(&survey.warnings)
            .for_each(|text| monitor.warn(text));
        Ok(resources)
    }
}

/// The shape of a scan's binned attenuation, to plan by.
fn outline(scan: &Scan) -> Projections<'static> {
    let [angles, _, columns] = scan.shape();
    let frames = Arc::new(InMemory::outline([angles, scan.height(), columns]));
    Projections::new(frames, vec![Arc::new(Normalize::new(Calibration::Attenuation))])
}

pub(super) fn union(some: &[usize], others: &[usize]) -> Vec<usize> {
    let mut all = [some, others].concat();
    all.sort_unstable();
    all.dedup();
    all
}

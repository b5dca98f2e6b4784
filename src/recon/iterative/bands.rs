//! Reads the rows that a solver needs: all at once, or a band at a time where they are separate.

use std::ops::Range;

use super::check::checked;
use super::measured::{Measured, sampled_rows};
use super::methods::Algorithm;
use super::recipe::too_large;
use super::run::{Guidance, Run};
use super::space::Take;
use super::step::SolverStep;
use crate::Result;
use crate::frames::{Lines, pieces};
use crate::memory::zeros;
use crate::recon::{Device, Report, Resources};
use crate::steps::Shape;
use crate::threads::on_pool;

/// Rows that do not affect each other are corrected about this many bytes at a time.
const BAND_BYTES: usize = 512 << 20;

/// Fills (views, rows, columns) with these views and ascending rows of the corrected scan, within
/// some resources, and returns their bad pixels.
pub(crate) type Fetch<'a> =
    &'a dyn Fn(Range<usize>, &[usize], Resources<'_>, &Lines<'_>) -> Result<Report>;

impl SolverStep {
    /// Computes these ascending slices. `pass` is the least memory in which rows can be fetched.
    pub(crate) fn run(
        &self,
        device: &Device,
        slices: &[usize],
        (fetch, pass): (Fetch<'_>, usize),
        resources: Resources<'_>,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let device = &checked(device, &self.system, self.pair)?;
        let read = |views: Range<usize>, rows: &[usize], resources: Resources<'_>| {
            let shape = [views.len(), rows.len(), self.asked.detector().columns];
            let mut values = zeros(shape.iter().product())?;
            let Some(memory) = resources.memory.checked_sub(4 * values.len()) else {
                return Err(too_large(
                    resources.enough.max(4 * values.len() + pass),
                    self.separates(),
                ));
            };
            let lines = Lines::new(&mut values, shape[1] * shape[2]);
            let report = fetch(views, rows, Resources { memory, ..resources }, &lines)?;
            Ok(Band { values, shape, memory, report })
        };
        if self.separates() {
            self.run_in_bands(
                &Run::new(self, device, resources, slices.len()),
                slices,
                &read,
                pass,
                deliver,
            )
        } else {
            self.run_together(
                Run::new(self, device, resources, self.system.rows.len()),
                slices,
                &read,
                deliver,
            )
        }
    }

    fn run_together(
        &self,
        mut run: Run<'_>,
        slices: &[usize],
        read: Read<'_>,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let ([count, height, width], resources) = (self.shape(), run.resources);
        // Of the slices that are asked for, those that it solves for.
        let [first, end] = [self.system.slices.start, self.system.slices.end]
            .map(|slice| (slice as usize).saturating_sub(self.first_asked()).min(count));
        if let Some((solved, report)) = self.solved.get() {
            let slice =
                |&k: &usize| deliver(k, &solved[(k - first) * height * width..][..height * width]);
            return on_pool(|| slices.iter().try_for_each(slice)).map(|()| report.clone());
        }
        // A part takes its width and its weight from the whole.
        let (mut is_wide, is_tv) = (false, self.recipe.algorithm == Algorithm::Tv);
        if self.is_part() || is_tv {
            let quiet = resources.monitor.without_progress();
            let (resources, rows) =
                (Resources { monitor: &quiet, ..resources }, sampled_rows(&self.whole));
            let sample = read(0..self.whole.acquisition.views().len(), &rows, resources)?;
            (is_wide, run.character) = on_pool(|| {
                let (sample, all) = (sample.measured(), Vec::from_iter(0..rows.len()));
                Ok((
                    sample.overhang(&self.whole).is_wide,
                    is_tv.then(|| sample.character(&all, &rows)),
                ))
            })?;
            drop(sample);
            if let Some(pilot) =
                run.character.map_or(Ok(None), |whole| self.pilot(whole.typical_row))?
            {
                let band = read(
                    pilot.views.clone(),
                    &Vec::from_iter(pilot.system.rows.clone()),
                    resources,
                )?;
                run.choose_weight(&pilot, &band.measured(), is_wide, band.memory)?;
            }
        }
        if self.is_part() && self.recipe.algorithm == Algorithm::Cgls {
            resources.monitor.warn("CGLS has too little `memory` for the whole volume, so these slices may differ from that by a few percent");
        }
        let band = read(self.views.clone(), &Vec::from_iter(self.system.rows.clone()), resources)?;
        let measured = band.measured();
        let mut overhang = on_pool(|| Ok(measured.overhang(&self.system)))?;
        overhang.is_wide |= is_wide;
        let room = overhang.room_in(&self.system);
        // An integer type's range is taken from a few slices, and the rest are wanted next.
        let (len, spare) = (
            (end - first) * height * width,
            band.memory.saturating_sub(self.memory(run.device)[1].work),
        );
        let keeps = slices.len() < end - first && 4 * len <= spare;
        let mut all = zeros(if keeps { len } else { 0 })?;
        let memory = band.memory - 4 * all.len();
        let lines = Lines::new(&mut all, height * width);
        let take = |slice: usize, values: &[f32]| {
            if keeps && (first..end).contains(&slice) {
                lines.put(slice - first, 0, values);
            }
            slices.binary_search(&slice).map_or(Ok(()), |_| deliver(slice, values))
        };
        run.solve(&self.system, room, &measured, memory, Guidance::default(), &take)?;
        if keeps {
            self.solved.get_or_init(|| (all, band.report.clone()));
        }
        Ok(band.report)
    }

    fn run_in_bands(
        &self,
        run: &Run<'_>,
        slices: &[usize],
        read: Read<'_>,
        pass: usize,
        deliver: Take<'_>,
    ) -> Result<Report> {
        let ([_, need], resources) = (self.memory(run.device), run.resources);
        let spare = resources.memory.saturating_sub(need.work.max(pass)).min(resources.memory / 4);
        let len = (spare.min(BAND_BYTES) / need.rows).max(1);
        let (quiet, mut report) = (resources.monitor.without_progress(), Report::default());
        let rows = self.rows_for(slices);
        let runs = rows.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
        for rows in runs.flat_map(|run| pieces(run, if len > 16 { len / 16 * 16 } else { len })) {
            let band = read(
                self.views.clone(),
                &Vec::from_iter(rows.clone()),
                Resources { monitor: &quiet, ..resources },
            )?;
            report = report.and(&band.report);
            let (measured, one) = (band.measured(), self.whole.block(0..1, 0..1));
            // Each row decides its own width, so that no slice depends on the cut.
            let overhang = |row: usize| (row, measured.part(row..row + 1).overhang(&one));
            let overhangs = on_pool(|| Ok(Vec::from_iter((0..rows.len()).map(overhang))))?;
            for alike in overhangs.chunk_by(|a, b| a.1 == b.1) {
                let ((start, overhang), count) = (alike[0], alike.len());
                let part = rows.start + start..rows.start + start + count;
                let system = self.whole.block(part.clone(), part);
                let measured = measured.part(start..start + count);
                run.solve(
                    &system,
                    overhang.room_in(&system),
                    &measured,
                    band.memory,
                    Guidance::default(),
                    deliver,
                )?;
            }
        }
        Ok(report)
    }
}

/// Corrected rows, with the memory that they leave and their bad pixels.
struct Band {
    values: Vec<f32>,
    shape: Shape,
    memory: usize,
    report: Report,
}

impl Band {
    fn measured(&self) -> Measured<'_> {
        Measured::new(&self.values, self.shape)
    }
}

type Read<'a> = &'a dyn Fn(Range<usize>, &[usize], Resources<'_>) -> Result<Band>;

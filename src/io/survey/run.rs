//! The order of the survey.

use std::sync::Arc;

use super::stats::{FrameStats, Sampler, are_noisy, roughness};
use super::watched::Watched;
use crate::estimate::center::sampled_rows;
use crate::io::Scan;
use crate::memory::obtainable;
use crate::settings::InputKind;
use crate::{Monitor, Result};

/// The share of pixels that may be saturated with no warning. Zingers are.
const SATURATED: f64 = 0.01;
/// What frames may take while they are decoded, where there is no budget.
const MEMORY: usize = 1 << 30;

impl Scan {
    /// The detector's rows that [`Scan::survey`] chooses among.
    pub(crate) fn survey_rows(&self) -> Vec<usize> {
        sampled_rows(self.info.shape[1])
    }

    /// What must be done before any rows are kept: the frames are masked and cropped.
    pub(crate) fn prepare(&mut self, monitor: &Monitor) -> Result<()> {
        self.mask(monitor).map(|()| self.crop())
    }

    /// [`Scan::prepare`] and [`Scan::survey`], for a caller with nothing to do between them.
    pub(crate) fn surveyed(mut self, monitor: &Monitor) -> Result<Self> {
        let least = 2 * self.projections.frames.decoding_bytes();
        let memory = obtainable(MEMORY.max(least), least)?;
        self.prepare(monitor)?;
        self.look(memory / 2, monitor).map(|_| self)
    }

    /// Judges every frame, and leaves out those that are certainly wrong. What only later reads
    /// can show makes those fail.
    pub(crate) fn survey(&mut self, memory: usize, monitor: &Monitor) -> Result<()> {
        if self.look(memory, monitor)? && self.info.input_kind == InputKind::Attenuation {
            self.projections.frames = Arc::new(Watched(self.projections.clone()));
        }
        Ok(())
    }

    /// Returns whether a row of zeros would be out of place among the projections.
    fn look(&mut self, memory: usize, monitor: &Monitor) -> Result<bool> {
        let sampler = Sampler::new(self, memory, monitor)?;
        let darks =
            self.darks.as_ref().map(|darks| sampler.stats(darks)).transpose()?.unwrap_or_default();
        let flats =
            self.flats.iter().map(|(_, flats)| sampler.stats(flats)).collect::<Result<Vec<_>>>()?;
        let projections = sampler.stats(&self.projections)?;
        self.refuse_blanks(&projections, &flats, &darks, sampler.bins)?;
        if self.info.input_kind == InputKind::Counts {
            self.warn_of_saturation(
                &projections,
                &flats,
                are_noisy(&projections) || are_noisy(&darks),
            );
        }
        let has_no_zeros = roughness(&projections) > 0.15
            && projections.iter().all(|own| 64 * own.zeros < own.pixels);
        let shares = self.judge(projections, flats, darks, sampler.bins)?;
        if !self.hints.lacks_flats && !self.hints.is_levelled {
            self.judge_air(&shares, sampler.bins);
        }
        self.recount();
        Ok(has_no_zeros)
    }

    fn warn_of_saturation(
        &mut self,
        projections: &[FrameStats],
        flats: &[Vec<FrameStats>],
        is_noisy: bool,
    ) {
        let flats: Vec<_> = flats.iter().flatten().collect();
        let top =
            projections.iter().chain(flats.iter().copied()).map(|own| own.top).fold(0.0, f32::max);
        // A detector's largest count is all ones, which may be shifted to the top of 16 bits.
        let count = top as u64;
        let is_ceiling = count >= 255 && count.wrapping_add(1).is_power_of_two()
            || [65_472, 65_520, 65_532].contains(&count);
        // In noisy frames, many pixels share no other highest count by chance, unless it is low.
        let is_shared = |own: &FrameStats| count >= 255 && own.top == top && own.at_top >= 8;
        let is_ceiling = is_ceiling
            || is_noisy
                && projections
                    .iter()
                    .chain(flats.iter().copied().filter(|own| own.unlike > 0))
                    .any(is_shared);
        if !is_ceiling && top != self.hints.largest && Some(top) != self.hints.saturation {
            return;
        }
        let share = |frames: Vec<&FrameStats>| {
            let saturated: usize =
                frames.iter().filter(|own| own.top == top).map(|own| own.at_top).sum();
            saturated as f64 / frames.iter().map(|own| own.pixels).sum::<usize>().max(1) as f64
        };
        // One level that stands for the flats is no measurement.
        let measured =
            flats.iter().copied().filter(|own| own.unlike > 0 || flats.len() > 1).collect();
        let shares =
            [(share(projections.iter().collect()), "projections'"), (share(measured), "flats'")];
        let parts = shares.iter().filter(|(share, _)| *share > SATURATED);
        let parts: Vec<_> =
            parts.map(|(share, kind)| format!("{:.0}% of the {kind}", 100.0 * share)).collect();
        if !parts.is_empty() {
            self.info.survey.warnings.push(format!(
                "about {} pixels are saturated at {top}, so thin parts of the sample are wrong; only a shorter exposure mends that",
                parts.join(" and ")
            ));
        }
    }
}

//! Judges the projections.

use std::f64::consts::TAU;

use super::leaps::leaps;
use super::stats::{FrameStats, are_noisy, is_leaving, level, quantile, ranked, wide};
use crate::Result;
use crate::frames::{listed, pieces, skipping};
use crate::io::Scan;
use crate::io::scan::set::Shot;
use crate::settings::InputKind;

/// A level must leap by this much, in its logarithm, to be unlike its neighbours'.
const LEAP: f64 = 0.15;
/// A frame with this share of its neighbours' light had no beam.
const UNLIT: f64 = 0.1;
/// The same of one with this share of the brightest frames', whatever its neighbours have.
const DARK: f64 = 0.002;
/// Fewer projections than this say too little of what is usual.
const LEAST_FRAMES: usize = 8;
/// Two frames are compared this many rows at a time.
const COMPARED_ROWS: usize = 256;

impl Scan {
    /// Judges the frames of every kind, and returns the profiles of the projections that are kept,
    /// as transmission or as the attenuation that they are. Bins that the beam misses are NaN.
    pub(super) fn judge(
        &mut self,
        projections: Vec<FrameStats>,
        flats: Vec<Vec<FrameStats>>,
        darks: Vec<FrameStats>,
        bins: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let copies = self.copies(&projections, bins);
        let bright =
            ranked(flats.iter().flatten().chain(&projections).map(|own| level(wide(&own.profile))));
        let dark = self.judge_darks(&darks, quantile(&bright, 1.0)).unwrap_or_default();
        let signal = |mut stats: FrameStats| {
            stats.profile.iter_mut().zip(&dark).for_each(|(value, dark)| *value -= dark);
            stats.profile
        };
        let mut shares: Vec<_> = projections.into_iter().map(signal).collect();
        self.judge_monitor(&shares);
        let dosed = |(stats, shot): (FrameStats, &Shot)| {
            signal(stats).iter().map(|own| own / shot.dose() as f32).collect()
        };
        let signals = flats
            .into_iter()
            .zip(&self.flats)
            .map(|(frames, (_, set))| frames.into_iter().zip(&set.shots).map(dosed).collect());
        let gains = self.judge_flats(signals.collect(), &shares);

        let lit = gains.first().map(|gain| quantile(&ranked(wide(gain)), 0.9) as f32 / 4.0);
        for (profile, shot) in
            shares.iter_mut().zip(&self.projections.shots).filter(|_| !gains.is_empty())
        {
            let between = self.between_flats(shot);
            let [before, after] =
                [0, 1].map(|next| &gains[(between as usize + next).min(gains.len() - 1)]);
            for ((value, before), after) in profile.iter_mut().zip(before).zip(after) {
                let gain = before + between.fract() * (after - before);
                *value =
                    if Some(gain) > lit { *value / gain / shot.dose() as f32 } else { f32::NAN };
            }
        }
        let left_out =
            if shares.len() < LEAST_FRAMES { Vec::new() } else { self.faults(&shares, bins) };
        let left_out = merged(left_out, copies);
        if !left_out.is_empty() {
            self.info.survey.left_out = self.projections.numbers(&left_out);
            let kept: Vec<_> =
                (0..shares.len()).filter(|k| left_out.binary_search(k).is_err()).collect();
            shares = kept.iter().map(|&k| std::mem::take(&mut shares[k])).collect();
            self.keep(&kept)?;
        }
        Ok(shares)
    }

    /// Where a projection lies among the series of flats: 0.25 is a quarter of the way from the
    /// first to the second.
    pub(crate) fn between_flats(&self, shot: &Shot) -> f32 {
        let (place, position) =
            (shot.place as f32, |series: usize| self.flats[series].0 as f32 - 0.5);
        match self.flats.partition_point(|(before, _)| *before <= shot.place) {
            0 => 0.0,
            next if next == self.flats.len() => (next - 1) as f32,
            next => {
                (next - 1) as f32
                    + (place - position(next - 1)) / (position(next) - position(next - 1))
            }
        }
    }

    /// The frames that equal the one before, as from a detector that has stalled. It warns of them.
    fn copies(&mut self, frames: &[FrameStats], bins: usize) -> Vec<usize> {
        let is_copy =
            |&k: &usize| frames[k].unlike > 0 && frames[k].profile == frames[k - 1].profile;
        let copies: Vec<_> = (1..frames.len()).filter(is_copy).collect();
        let is_mostly = |copies: &[usize]| 10 * copies.len() > 9 * (frames.len() - 1);
        // With no noise, two views may be alike by symmetry, and all of them if the sample is round.
        let is_stalled = |run: &[usize]| {
            are_noisy(&frames[run[0]..=run[0]])
                || 20 * run.len() > frames.len().max(40)
                    && !is_leaving(&frames[run[0] - 1].profile, bins)
        };
        let runs = copies.chunk_by(|a, b| a + 1 == *b).filter(|run| is_stalled(run));
        // The statistics are of a few rows only.
        let frames = &self.projections.frames;
        let is_same = |&k: &usize| {
            pieces(0..frames.shape()[1], COMPARED_ROWS).all(|rows| {
                frames.read_f32(k - 1..k + 1, rows).is_ok_and(|both| {
                    let (before, own) = both.split_at(both.len() / 2);
                    bytemuck::cast_slice::<_, u32>(before) == bytemuck::cast_slice::<_, u32>(own)
                })
            })
        };
        let stalled = runs.flatten().copied().filter(|_| !is_mostly(&copies));
        let stalled = Vec::from_iter(stalled.filter(is_same));
        if !stalled.is_empty() {
            self.info.survey.warnings.push(format!(
                "frames {} are copies of the frame before, as from a detector that has stalled, and are left out with their angles",
                listed(&self.projections.numbers(&stalled))
            ));
        }
        stalled
    }

    /// Keeps the beam monitor's doses only if the frames bear them out.
    fn judge_monitor(&mut self, signals: &[Vec<f32>]) {
        let Some(name) = self.hints.monitor.take() else { return };
        let shots = &self.projections.shots;
        let levels: Vec<_> =
            signals.iter().zip(shots).map(|(own, shot)| level(wide(own)) / shot.time).collect();
        let least = UNLIT * quantile(&ranked(levels.iter().copied()), 0.9);
        let lit: Vec<_> = levels.iter().zip(shots).filter(|own| *own.0 > least).collect();
        let unrest = |power: i32| {
            let logs: Vec<_> =
                lit.iter().map(|(level, shot)| (*level / shot.beam.powi(power)).ln()).collect();
            logs.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>() / logs.len() as f64
        };
        let is_borne_out = unrest(1) <= 2.0 * unrest(0) + 0.005;
        let flats = self.flats.iter_mut().flat_map(|(_, flats)| &mut flats.shots);
        // Dividing by next to nothing would make noise look like a frame.
        for shot in self.projections.shots.iter_mut().chain(flats) {
            shot.beam = if is_borne_out && shot.beam > UNLIT / 2.0 && shot.beam.is_finite() {
                shot.beam
            } else {
                1.0
            };
        }
        let survey = &mut self.info.survey;
        if is_borne_out {
            survey.mended.insert(
                "monitor".into(),
                format!("each frame is divided by the beam monitor, {name}"),
            );
        } else {
            survey.warnings.push(format!(
                "the beam monitor, {name}, does not follow the frames' levels, and is passed over"
            ));
        }
    }

    /// The projections to leave out, ascending. It warns of those, and of the doubtful ones.
    fn faults(&mut self, profiles: &[Vec<f32>], bins: usize) -> Vec<usize> {
        let (count, is_attenuation) =
            (profiles.len(), self.info.input_kind == InputKind::Attenuation);
        let mut levels: Vec<_> = profiles.iter().map(|own| level(wide(own))).collect();
        let brightest = quantile(&ranked(levels.iter().copied()), 0.98);
        let noise = quantile(&ranked(levels.windows(2).map(|pair| (pair[1] - pair[0]).abs())), 0.5);
        let is_dark: Vec<_> = levels
            .iter()
            .map(|&own| !is_attenuation && own < DARK * brightest && brightest > 20.0 * noise)
            .collect();
        // As the logarithm of transmission, with a floor.
        let log =
            |value: f64| if is_attenuation { -value } else { value.max(DARK * brightest).ln() };
        levels.iter_mut().for_each(|level| *level = log(*level));
        let extremes = |profile: &Vec<f32>| {
            let logs = ranked(wide(profile).filter(|value| value.is_finite()).map(log));
            (quantile(&logs, 0.9), quantile(&logs, 0.9) - quantile(&logs, 0.0))
        };
        let (airs, contrasts): (Vec<_>, Vec<_>) = profiles.iter().map(extremes).unzip();
        // The sample may be gone from most frames.
        let shown = 0.1 * quantile(&ranked(contrasts.iter().copied()), 0.8);
        let usual = quantile(&ranked(contrasts.iter().copied().filter(|&own| own >= shown)), 0.5);
        // Attenuation may have any scale.
        let offsets =
            self.leaps(&levels, if is_attenuation { LEAP.max(usual / 2.0) } else { LEAP });

        let (mut unlit, mut unlike, mut doubtful) = (Vec::new(), Vec::new(), Vec::new());
        let (indices, mut gone) = (Vec::from_iter(0..count), Vec::new());
        let is_unlit = |k: usize| is_dark[k] || !is_attenuation && offsets[k] < UNLIT.ln();
        unlit.extend(indices.iter().filter(|&&k| is_unlit(k)));
        let is_odd = |k: usize| !is_unlit(k) && offsets[k] != 0.0 && !self.hints.is_levelled;
        let is_empty = |k: usize| !is_unlit(k) && contrasts[k] < 0.15 * usual;
        for run in indices.chunk_by(|&a, &b| (is_odd(a), is_empty(a)) == (is_odd(b), is_empty(b))) {
            // A sample that is gone at once, from the middle of the view, and leaves air, was taken away.
            let near = [run[0].wrapping_sub(1), run[run.len() - 1] + 1];
            let had_sample = |&k: &usize| {
                k >= count
                    || contrasts[k] > usual / 2.0
                        && !is_leaving(&profiles[k], bins)
                        && levels[run[0]] > airs[k] - contrasts[k] / 4.0
            };
            if is_empty(run[0]) && near.iter().all(had_sample) {
                gone.extend(run);
            } else if is_odd(run[0]) && 20 * (run.len() - 1) < count {
                unlike.extend(run);
            } else if is_odd(run[0]) {
                doubtful.extend(run);
            }
        }
        if 2 * gone.len() > count {
            // The others were measured against those.
            (unlike, doubtful) = (Vec::new(), Vec::new());
        }
        unlike = merged(unlike, gone);
        if 5 * unlike.len() > count {
            doubtful = merged(doubtful, std::mem::take(&mut unlike));
        }

        let numbers = |indices: &[usize]| self.projections.numbers(indices);
        let told = [
            (&unlit, "had next to no beam, and are left out with their angles".into()),
            (&unlike, "are unlike their neighbours, and are left out with their angles".into()),
            (
                &doubtful,
                format!(
                    "are abruptly brighter or darker than the rest; `air_columns=A:B` levels them, and {} leaves them out",
                    skipping(&numbers(&doubtful))
                ),
            ),
        ];
        let told = told.iter().filter(|(frames, _)| !frames.is_empty());
        let told: Vec<_> = told
            .map(|(frames, what): &(_, String)| {
                format!("frames {} {what}", listed(&numbers(frames)))
            })
            .collect();
        self.info.survey.warnings.extend(told);
        merged(unlit, unlike)
    }

    /// The leaps that show both in the order of time and in that of the angles, since a sample
    /// makes its own in the first, and a beam that drifts in the second.
    fn leaps(&self, levels: &[f64], least: f64) -> Vec<f64> {
        let mut offsets = leaps(levels, least);
        let Some(radians) = self.angles().map(|angles| angles.radians()) else { return offsets };
        let (first, mut order) =
            (radians.iter().copied().fold(f64::MAX, f64::min), Vec::from_iter(0..levels.len()));
        order.sort_by(|&a, &b| {
            ((radians[a] - first) % TAU).total_cmp(&((radians[b] - first) % TAU))
        });
        let by_angle = leaps(&Vec::from_iter(order.iter().map(|&k| levels[k])), least);
        order
            .into_iter()
            .zip(by_angle)
            .filter(|own| own.1 == 0.0)
            .for_each(|(k, _)| offsets[k] = 0.0);
        offsets
    }
}

fn merged(mut some: Vec<usize>, others: Vec<usize>) -> Vec<usize> {
    some.extend(others);
    some.sort_unstable();
    some.dedup();
    some
}

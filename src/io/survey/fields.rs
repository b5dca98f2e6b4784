//! Judges the darks and the flats.

use std::ops::Range;

use super::stats::{FrameStats, level, quantile, ranked, typical, wide};
use crate::frames::{listed, pieces};
use crate::io::Scan;
use crate::io::containers::folder::spread;

/// A dark with this share of the beam in it, or a flat that differs from the rest by as much, is
/// unlike them.
const UNLIKE: f64 = 0.05;

/// The root mean square of two profiles' difference, as a share of their level.
fn distance(own: &[f32], other: &[f32]) -> f64 {
    let squares = wide(own).zip(wide(other)).map(|(a, b)| (a - b).powi(2));
    level(squares).sqrt() / level(wide(own)).max(level(wide(other)))
}

/// The same, once both have the same level.
fn distance_in_shape(own: &[f32], other: &[f32]) -> f64 {
    let scale = (level(wide(own)) / level(wide(other))) as f32;
    distance(own, &Vec::from_iter(other.iter().map(|value| value * scale)))
}

impl Scan {
    /// Leaves out darks that had beam, and returns the profile of the rest. `bright` is the level
    /// of a frame with beam.
    pub(super) fn judge_darks(&mut self, frames: &[FrameStats], bright: f64) -> Option<Vec<f32>> {
        let darks = self.darks.as_mut()?;
        let levels: Vec<_> = frames.iter().map(|own| level(wide(&own.profile))).collect();
        let sorted = ranked(levels.iter().copied());
        let (base, usual) = (quantile(&sorted, 0.0), quantile(&sorted, 0.25));
        let most =
            base + (UNLIKE * (bright - base)).max(6.0 * (usual - base)).max(0.1 * base.abs());
        let (lit, sound): (Vec<_>, Vec<_>) =
            (0..levels.len()).partition(|&k| levels[k] > most && bright > base);
        if !lit.is_empty() {
            let survey = &mut self.info.survey;
            survey.darks_left_out = darks.numbers(&lit);
            survey.warnings.push(format!(
                "darks {} are far brighter than the rest, and are left out",
                listed(&survey.darks_left_out)
            ));
            *darks = darks.only(&sound);
        }
        Some(typical(&Vec::from_iter(sound.iter().map(|&k| &frames[k].profile[..]))))
    }

    /// Cuts flats into their series, leaves out those unlike the rest, and returns each series'
    /// profile. Both the `signals` and those are less the dark, and for a dose of 1.
    pub(super) fn judge_flats(
        &mut self,
        mut signals: Vec<Vec<Vec<f32>>>,
        projections: &[Vec<f32>],
    ) -> Vec<Vec<f32>> {
        if let ([(0, flats)], false) = (&self.flats[..], self.hints.flats_are_keyed)
            && let Some(series) = series(&signals[0])
        {
            let (count, end) = (series.len(), self.hints.projections);
            let place = |(k, own): (usize, &Range<usize>)| {
                (spread(k, count, end).min(end), flats.only(&Vec::from_iter(own.clone())))
            };
            let every = if series.iter().all(|own| own.len() == series[0].len()) {
                "every"
            } else {
                "the first"
            };
            self.info.survey.warnings.push(format!(
                "the flats change after {every} {}, so they are taken for {count} series, from before the scan to after it; if they are not, give them as `flats`",
                series[0].len()
            ));
            (self.flats, signals) = (
                series.iter().enumerate().map(place).collect(),
                series.into_iter().map(|own| signals[0][own].into()).collect(),
            );
        }
        let brightest =
            quantile(&ranked(signals.iter().flatten().map(|own| level(wide(own)))), 0.9);
        // The flat that is least like any projection.
        let lit = signals.iter().flatten().filter(|flat| level(wide(flat)) >= 0.1 * brightest);
        let lit = Vec::from_iter(lit);
        let tried = lit
            .iter()
            .step_by(lit.len().div_ceil(16).max(1))
            .map(|flat| (nearest(flat, projections), &flat[..]));
        let clearest = tried.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, flat)| flat);
        let (mut kept, mut profiles, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for ((before, flats), signals) in std::mem::take(&mut self.flats).into_iter().zip(&signals)
        {
            let is_clear = |k: &usize| {
                clearest.is_none_or(|clear| !shows_sample(&signals[*k], clear, projections))
            };
            let mut sound = alike(signals, brightest);
            sound.retain(is_clear);
            left_out.extend(flats.numbers(&Vec::from_iter(
                (0..signals.len()).filter(|k| sound.binary_search(k).is_err()),
            )));
            if !sound.is_empty() {
                profiles.push(typical(&Vec::from_iter(sound.iter().map(|&k| &signals[k][..]))));
                kept.push((before, flats.only(&sound)));
            }
        }
        if !left_out.is_empty() {
            self.info
                .survey
                .warnings
                .push(format!("flats {} are unlike the rest, and are left out", listed(&left_out)));
        }
        (self.flats, self.info.survey.flats_left_out) = (kept, left_out);
        profiles
    }
}

/// How far a flat's shape is from that of the projection which is most like it.
fn nearest(flat: &[f32], projections: &[Vec<f32>]) -> f64 {
    let tried =
        projections.iter().step_by(projections.len().div_ceil(256)).chain(projections.last());
    tried.map(|projection| distance_in_shape(flat, projection)).fold(f64::MAX, f64::min)
}

/// Whether a flat is unlike a `clear` one, and far more like a projection. A beam that drifts is not.
fn shows_sample(flat: &[f32], clear: &[f32], projections: &[Vec<f32>]) -> bool {
    let apart = distance_in_shape(flat, clear);
    apart > UNLIKE && nearest(flat, projections) < apart / 3.0
}

/// The flats of a series that have beam, and are like most that do.
fn alike(signals: &[Vec<f32>], brightest: f64) -> Vec<usize> {
    let is_unlit = |k: &usize| brightest > 0.0 && level(wide(&signals[*k])) < 0.1 * brightest;
    let mut lit: Vec<_> = (0..signals.len()).filter(|k| !is_unlit(k)).collect();
    let usual = typical(&Vec::from_iter(lit.iter().map(|&k| &signals[k][..])));
    // A beam may flicker by more than it changes its shape.
    let apart = |&k: &usize| {
        distance_in_shape(&signals[k], &usual).max(distance(&signals[k], &usual) / 1.5)
    };
    let most = UNLIKE.max(6.0 * quantile(&ranked(lit.iter().map(apart)), 0.5));
    if lit.len() > 2 {
        lit.retain(|k| apart(k) <= most || apart(k).is_nan());
    }
    lit
}

/// The series in one stack of flats, if they change at even intervals or only once.
fn series(signals: &[Vec<f32>]) -> Option<Vec<Range<usize>>> {
    let steps: Vec<_> = signals.windows(2).map(|pair| distance(&pair[0], &pair[1])).collect();
    let least = (4.0 * quantile(&ranked(steps.iter().copied()), 0.4)).max(0.01);
    let (changes, calm): (Vec<_>, Vec<_>) = (0..steps.len()).partition(|&k| steps[k] > least);
    let (len, count) = (changes.first()? + 1, signals.len());
    // Frames with no beam, or with the sample, are no series.
    let is_flat = steps.iter().all(|&step| step < 0.4);
    // A beam that flickers makes steps of every size.
    let margin = changes.iter().map(|&k| steps[k]).fold(f64::MAX, f64::min)
        / calm.iter().map(|&k| steps[k]).fold(0.0, f64::max);
    if len < 2 || !is_flat || margin < 2.0 {
        None
    } else if count.is_multiple_of(len)
        && changes.iter().copied().eq((len - 1..count - 1).step_by(len))
    {
        Some(pieces(0..count, len).collect())
    } else {
        let is_beam = distance_in_shape(&signals[len - 1], &signals[len]) < 2.0 * UNLIKE;
        (changes.len() == 1 && len + 1 < count && is_beam && steps[len - 1] > UNLIKE)
            .then(|| vec![0..len, len..count])
    }
}

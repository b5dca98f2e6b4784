//! Judges the darks and the flats.

use std::ops::Range;

use super::glance::{Glance, level, quantile, ranked, typical, wide};
use crate::frames::{listed, pieces};
use crate::io::Scan;
use crate::io::containers::folder::spread;
use crate::io::scan::set::Set;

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
    pub(super) fn judge_darks(&mut self, glances: &[Glance], bright: f64) -> Option<Vec<f32>> {
        let darks = self.darks.as_mut()?;
        let levels: Vec<_> = glances.iter().map(|own| level(wide(&own.profile))).collect();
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
        Some(typical(&Vec::from_iter(sound.iter().map(|&k| &glances[k].profile[..]))))
    }

    /// Cuts flats into their series, leaves out those unlike the rest, and returns each series'
    /// profile. Both the `signals` and those are less the dark, and for a dose of 1.
    pub(super) fn judge_flats(&mut self, mut signals: Vec<Vec<Vec<f32>>>) -> Vec<Vec<f32>> {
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
        let (mut kept, mut profiles, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for ((before, flats), signals) in std::mem::take(&mut self.flats).into_iter().zip(&signals)
        {
            let sound = self.alike(&flats, signals, brightest);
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
        let differs = |pair: &[Vec<f32>]| distance_in_shape(&pair[0], &pair[1]) > 2.0 * UNLIKE;
        if let Some(k) = profiles.windows(2).position(differs) {
            let [one, other] = [k, k + 1]
                .map(|k| listed(&Vec::from_iter(kept[k].1.shots.iter().map(|shot| shot.number))));
            self.info.survey.warnings.push(format!(
                "flats {one} and flats {other} show different pictures, and both are used; if some had the sample in view, give the others as `flats`"
            ));
        }
        (self.flats, self.info.survey.flats_left_out) = (kept, left_out);
        profiles
    }

    /// The flats of a series that have beam, and are like most that do.
    fn alike(&mut self, flats: &Set, signals: &[Vec<f32>], brightest: f64) -> Vec<usize> {
        let is_unlit = |k: &usize| brightest > 0.0 && level(wide(&signals[*k])) < 0.1 * brightest;
        let mut lit: Vec<_> = (0..signals.len()).filter(|k| !is_unlit(k)).collect();
        let usual = typical(&Vec::from_iter(lit.iter().map(|&k| &signals[k][..])));
        // A beam may flicker by more than it changes its shape.
        let apart = |&k: &usize| {
            distance_in_shape(&signals[k], &usual).max(distance(&signals[k], &usual) / 1.5)
        };
        let most = UNLIKE.max(6.0 * quantile(&ranked(lit.iter().map(apart)), 0.5));
        match lit[..] {
            [a, b] if distance(&signals[a], &signals[b]) > 4.0 * UNLIKE => self.info.survey.warnings.push(format!(
                "flats {} are unlike each other, and are averaged; give the right one as `flats`",
                listed(&flats.numbers(&lit))
            )),
            [_, _, _, ..] => lit.retain(|k| apart(k) <= most || apart(k).is_nan()),
            _ => {}
        }
        lit
    }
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

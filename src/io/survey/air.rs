//! Judges the level of the air beside the sample.

use super::stats::{quantile, ranked, typical, wide};
use crate::io::Scan;
use crate::settings::InputKind;

/// Air may be this far from a transmission of 1.
const NEAR: f64 = 0.1;
/// The scan is judged in this many parts, since a beam drifts.
const PARTS: usize = 8;

/// Part of a scan, as the median of its projections' profiles.
struct View {
    /// The bins of each row that the beam reaches.
    rows: Vec<Vec<f64>>,
    lowest: f64,
    highest: f64,
}

impl View {
    fn new(profiles: &[Vec<f32>], bins: usize) -> Self {
        let usual = typical(&Vec::from_iter(profiles.iter().map(|own| &own[..])));
        let [lowest, highest] = [0.0, 1.0].map(|share| quantile(&ranked(wide(&usual)), share));
        let lit = |row: &[f32]| wide(row).filter(|value| value.is_finite()).collect();
        Self { rows: usual.chunks(bins).map(lit).collect(), lowest, highest }
    }

    /// The highest level of two bins side by side, and the usual step between two.
    fn brightest(&self) -> [f64; 2] {
        let pairs = || self.rows.iter().flat_map(|row| row.windows(2));
        let steps = ranked(pairs().map(|pair| (pair[0] - pair[1]).abs()));
        [quantile(&ranked(pairs().map(|pair| pair[0].min(pair[1]))), 1.0), quantile(&steps, 0.25)]
    }

    /// The levels at which a row is flat along its ends. Air is, and a sample that fills the view
    /// is not.
    fn plateaus(&self) -> impl Iterator<Item = f64> {
        let ends = |row: &Vec<f64>| match row[..] {
            [a, b, c, d, .., w, x, y, z] => vec![[a, b, y, z], [a, b, c, d], [w, x, y, z]],
            _ => Vec::new(),
        };
        let flat = self.rows.iter().flat_map(ends).map(ranked);
        flat.filter(|own| own[3] - own[0] < 0.03 * (self.highest - self.lowest)).map(|own| own[1])
    }

    /// The air's transmission, if it is far from 1. A plate that fills the view is as flat as air.
    fn wrong_air(&self, may_fill_view: bool) -> Option<f64> {
        let [top, step] = self.brightest();
        let is_air = |level: f64| level > top - 0.1 * (top - self.lowest);
        let is_low =
            top < 1.0 - NEAR && (!may_fill_view && self.plateaus().any(is_air) || top < 0.003);
        (is_low || top > 1.0 + NEAR + (4.0 * step).min(NEAR)).then_some(top)
    }
}

fn part_length(profiles: &[Vec<f32>]) -> usize {
    profiles.len().div_ceil((profiles.len() / 8).clamp(1, PARTS))
}

impl Scan {
    /// `profiles` are the projections', as transmission or as attenuation.
    pub(super) fn judge_air(&mut self, profiles: &[Vec<f32>], bins: usize) {
        let (whole, kind) = (View::new(profiles, bins), self.info.input_kind);
        let range = whole.highest - whole.lowest;
        let warning = if kind == InputKind::Attenuation {
            let is_inverted = |level: f64| level > whole.highest - 0.1 * range;
            let is_sagging = |row: &Vec<f64>| {
                row.len() > 2 && row[0].min(row[row.len() - 1]) > row[row.len() / 2]
            };
            let is_counts = whole.lowest > 20.0 && whole.rows.iter().all(is_sagging);
            // A plate that is wider than the view is flat too, but changes as it turns.
            let parts: Vec<_> =
                profiles.chunks(part_length(profiles)).map(|own| View::new(own, bins)).collect();
            let lasts = |air: &f64| {
                parts.iter().all(|part| part.plateaus().any(|own| (own / air - 1.0).abs() < 0.25))
            };
            match whole
                .plateaus()
                .min_by(|a, b| a.abs().total_cmp(&b.abs()))
                .filter(lasts)
                .or(is_counts.then_some(whole.highest))
            {
                Some(air) if air.abs() <= range / 4.0 => None,
 Some(air) if self.is_laminography() && air > 0.0 && !is_counts => None,
                Some(air) if is_inverted(air) => return self.info.missing.push(format!(
                    "the air is at {air:.3} and the sample below it, but in attenuation air is 0; if the values are transmission or counts, say so with `input_kind`, or else level them with `air_columns=A:B`"
                )),
                Some(air) => Some(format!(
                    "the air's attenuation is {air:.3} and not 0; `air_columns=A:B` levels it"
                )),
                None => None,
            }
        } else if kind == InputKind::Transmission
            && whole.plateaus().any(|air| air.abs() < 0.05 * range)
        {
            return self.info.missing.push("the air is near 0 and the sample above it, but in transmission air is 1; if the values are attenuation, say so with `input_kind=attenuation`".into());
        } else {
            self.info.survey.air =
                Some((whole.brightest()[0] * 1e3).round() / 1e3).filter(|air| air.is_finite());
            self.wrong_air(profiles, bins)
        };
        self.has_wrong_air = warning.is_some();
        self.info.survey.warnings.extend(warning);
    }

    fn wrong_air(&self, profiles: &[Vec<f32>], bins: usize) -> Option<String> {
        let len = part_length(profiles);
        let parts = profiles.chunks(len).zip(self.projections.shots.chunks(len));
        let wrong: Vec<_> = parts
            .filter_map(|(own, shots)| {
                Some((View::new(own, bins).wrong_air(self.is_laminography())?, shots))
            })
            .collect();
        let (first, last) = (wrong.first()?.1[0].number, wrong.last()?.1.last()?.number);
        let (air, _) = wrong.iter().max_by(|a, b| a.0.ln().abs().total_cmp(&b.0.ln().abs()))?;
        let cause = match self.info.input_kind {
            InputKind::Counts => "the flats had another exposure or beam",
            _ => "the values have another scale, or another `input_kind`",
        };
        let unless = if *air < 1.0 { ", unless the sample fills the view" } else { "" };
        Some(format!(
            "the air's transmission is far from 1 in frames {first} to {last}, at worst {air:.2}, so {cause}{unless}; `air_columns=A:B` levels it by columns that the sample never covers"
        ))
    }
}

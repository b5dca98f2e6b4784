//! Refuses frames that were never written, which a file gives as one value.

use super::stats::{FrameStats, is_leaving};
use crate::frames::{listed, skipping};
use crate::io::Scan;
use crate::io::scan::set::Set;
use crate::settings::InputKind;
use crate::{Error, Result};

impl FrameStats {
    /// Its one value, if it has only one. A few pixels may be alike by chance.
    fn blank(&self) -> Option<f32> {
        (self.unlike == 0 && self.pixels >= 8).then_some(self.first)
    }

    /// Whether so many of its pixels differ that no frame like it could be blank by chance.
    fn is_varied(&self) -> bool {
        self.unlike > (self.pixels / 4).min(16)
    }
}

impl Scan {
    pub(super) fn refuse_blanks(
        &self,
        projections: &[FrameStats],
        flats: &[Vec<FrameStats>],
        darks: &[FrameStats],
        bins: usize,
    ) -> Result<()> {
        let kind = self.info.input_kind;
        // With no noise, a frame with no beam is as blank as the darks, and one with no sample as the flats.
        let level = |frames: &[FrameStats]| {
            frames.get(frames.len() / 2).and_then(FrameStats::blank).filter(|&value| value > 0.0)
        };
        let (dark, flat) = (level(darks), flats.first().and_then(|flats| level(flats)));
        let is_unlit = |value: f32| value.is_nan() || value == 0.0;

        let air = match kind {
            InputKind::Counts => flat,
            _ => Some(f32::from(kind == InputKind::Transmission)),
        };
        // Views that follow no circle may look past the sample at any time.
        let is_roaming =
            self.is_helix() || self.views().is_some_and(|[all, _]| all.axis().is_none());
        let is_out_of_view = |frame: usize| {
            let (before, after) = projections.split_at(frame);
            let near = [
                before.iter().rfind(|own| own.unlike > 0),
                after.iter().find(|own| own.unlike > 0),
            ];
            is_roaming || near.into_iter().flatten().all(|own| is_leaving(&own.profile, bins))
        };
        let mut excused = None;
        let mut is_excused = |frame: usize, value: f32| {
            if frame == 0 || projections[frame - 1].unlike > 0 {
                excused = None;
            }
            Some(value) == dark
                || Some(value) == flat
                || Some(value) == air && *excused.get_or_insert_with(|| is_out_of_view(frame))
        };
        let is_impossible =
            |value: f32| value.is_nan() || kind != InputKind::Attenuation && value == 0.0;
        self.refuse("frames", &self.projections, projections, &mut is_excused, is_impossible)?;
        // Flats may be saturated throughout.
        let top = projections.iter().map(|own| own.top).fold(0.0, f32::max);
        let is_clipped = |value: f32| {
            value == top && projections.iter().any(|own| own.top == top && own.at_top > 1)
        };
        for ((_, set), frames) in self.flats.iter().zip(flats) {
            let is_impossible = |value| {
                is_unlit(value)
                    || value == self.hints.largest && flat.is_some_and(|flat| flat < value)
            };
            self.refuse(
                "flats",
                set,
                frames,
                &mut |_, value| Some(value) == dark || is_clipped(value),
                is_impossible,
            )?;
        }
        let is_impossible = |value: f32| value.is_nan() || dark.is_some() && value == 0.0;
        // A photon counter's darks are zeros, but for a few counts.
        let is_sparse = darks.iter().all(|own| 2 * own.zeros > own.pixels);
        self.darks.iter().try_for_each(|set| {
            self.refuse("darks", set, darks, &mut |_, _| is_sparse, is_impossible)
        })
    }

    /// A blank frame is refused if others of its kind are far from blank, or for its value alone.
    fn refuse(
        &self,
        kind: &str,
        set: &Set,
        frames: &[FrameStats],
        is_excused: &mut dyn FnMut(usize, f32) -> bool,
        is_impossible: impl Fn(f32) -> bool,
    ) -> Result<()> {
        let others: Vec<_> = frames.iter().filter(|own| own.unlike > 0).collect();
        let stands_out = 2 * others.iter().filter(|own| own.is_varied()).count() > others.len();
        let is_unwritten = |&frame: &usize| {
            frames[frame].blank().is_some_and(|value| {
                is_impossible(value) || stands_out && !is_excused(frame, value)
            })
        };
        let unwritten: Vec<_> = (0..frames.len()).filter(is_unwritten).collect();
        let Some(&first) = unwritten.first() else { return Ok(()) };
        let (numbers, name) = (set.numbers(&unwritten), &self.info.data);
        let value = match frames[first].first {
            0.0 => "zeros".into(),
            value => format!("the value {value}"),
        };
        let what = match numbers[..] {
            [number] => format!("{kind}: number {number} holds only {value}, so it was"),
            _ => format!("{kind} {} hold only {value}, so they were", listed(&numbers)),
        };
        let remedy = match kind == "frames" || self.hints.flats_are_keyed {
            true => format!("{} leaves them out", skipping(&numbers)),
            false => format!("give others as `{kind}`"),
        };
        Err(Error::Data(format!("{name}: {what} never written; if the scan was aborted, {remedy}")))
    }
}

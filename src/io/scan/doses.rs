//! How much beam each frame had, by the file's exposure times and its monitor.

use backray_math::median;

use super::set::{Set, Shot};
use crate::io::scanners::{Found, Monitored};

/// Values that differ by less than this share are the same.
const SAME: f64 = 1e-3;

/// The frames that a list may be of.
pub(super) struct Lit<'a> {
    /// How many the projections' file has.
    pub(super) frames: usize,
    pub(super) projections: &'a mut Set,
    pub(super) flats: &'a mut [(usize, Set)],
    /// Whether the flats are among those frames.
    pub(super) shares_file: bool,
}

impl Lit<'_> {
    /// The projections' values and then any of the flats, from one for each frame or projection.
    fn values(&self, list: &[f64]) -> Option<Vec<f64>> {
        let (own, flats) =
            (self.projections.shots.iter(), self.flats.iter().flat_map(|(_, set)| &set.shots));
        match list.len() {
            len if len == self.frames => Some(
                own.chain(flats.filter(|_| self.shares_file))
                    .map(|shot| list[shot.number])
                    .collect(),
            ),
            len if len == own.len() => Some(list.into()),
            1 => Some(vec![list[0]; own.len()]),
            _ => None,
        }
    }

    fn shots(&mut self) -> impl Iterator<Item = &mut Shot> {
        self.projections
            .shots
            .iter_mut()
            .chain(self.flats.iter_mut().flat_map(|(_, set)| &mut set.shots))
    }

    /// Frames whose air `is_levelled` can do without their times.
    pub(super) fn time(&mut self, found: &mut Found, is_levelled: bool) {
        let Some((list, name)) = found.times.take() else { return };
        let count = self.projections.shots.len();
        let flats = found.flat_times.iter().copied().filter(|time| time.is_normal()).cycle();
        let flats = flats.take(self.flats.iter().map(|(_, set)| set.shots.len()).sum());
        let times = self.values(&list).map(|own| Vec::from_iter(own.into_iter().chain(flats)));
        if is_steady(times.as_ref().unwrap_or(&list)) {
            return;
        }
        let Some(times) =
            times.filter(|times| times.iter().all(|&time| time.is_normal() && time > 0.0))
        else {
            if !is_levelled {
                found.refuse(format!("{name} changes, but does not have a positive time for each frame; `air_columns=A:B` levels the frames without it"));
            }
            return;
        };
        let typical = median(times[..count].iter().copied());
        self.shots().zip(times).for_each(|(shot, time)| shot.time = time / typical);
        found.mend("exposure", format!("frames are scaled by their exposure times, from {name}; the darks are used as they are"));
    }

    /// Returns the monitor's name. The survey then decides whether the frames bear it out.
    pub(super) fn beam(&mut self, found: &mut Found) -> Option<String> {
        let Monitored { counts, flats, is_rate, name } = found.monitor.take()?;
        let Some(mut counts) = self.values(&counts) else {
            found.assume(format!(
                "{name} does not have a value for each frame, so the beam monitor is passed over"
            ));
            return None;
        };
        let count = self.projections.shots.len();
        counts.extend(flats);
        // A monitor may run only during the projections.
        if !counts[count..].iter().all(|&own| own > 0.0) {
            counts.truncate(count);
        }
        let rates: Vec<_> = self.shots().zip(&counts).map(|(shot, own)| own / shot.time).collect();
        // NeXus asks for the sum over each exposure, but a rate shows itself by being the steadier.
        let unrest = |values: &[f64]| {
            let logs = || values.iter().map(|value| value.ln()).filter(|log| log.is_finite());
            let middle = median(logs());
            logs().map(|log| (log - middle).abs()).sum::<f64>()
        };
        let rates = if is_rate || unrest(&counts) < unrest(&rates) { counts } else { rates };
        let typical = median(rates[..count].iter().copied().filter(|&rate| rate > 0.0));
        if is_steady(&rates) || !typical.is_normal() {
            return None;
        }
        self.shots().zip(rates).for_each(|(shot, rate)| shot.beam = rate / typical);
        Some(name)
    }
}

fn is_steady(values: &[f64]) -> bool {
    values.iter().all(|value| (value - values[0]).abs() <= SAME * values[0].abs())
}

//! Gathers a scan's flats and darks, and places the flats among the projections.

use std::sync::Arc;

use backray_math::Angles;

use super::keys::Keyed;
use super::set::Set;
use crate::frames::Shared;
use crate::io::containers::folder::spread;
use crate::io::containers::level::Level;
use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::stack::Stack;
use crate::io::containers::views::{Joined, permuted};
use crate::io::scanners::Found;
use crate::settings::{InputKind, ScanOptions};
use crate::{Error, Result};

pub(crate) const NO_FLATS: &str = "the scan has no flats: unless its frames show the open beam, give `flats`, or `air_columns=A:B` or `air_region`, or `input_kind=transmission` or attenuation if it is normalised already";

#[derive(Default)]
pub(super) struct Fields {
    /// Each series with the place of the projection that it precedes.
    pub(super) flats: Vec<(usize, Set)>,
    pub(super) darks: Option<Set>,
    /// Whether the flats are among the frames of the projections' file.
    pub(super) are_keyed: bool,
}

impl Fields {
    /// `all` is that file's frames, whose axes were put in `order`.
    pub(super) fn new(
        found: &mut Found,
        options: &ScanOptions,
        all: &Set,
        keyed: &Keyed,
        order: [usize; 3],
    ) -> Result<Self> {
        let ([_, rows, columns], count) = (all.frames.shape(), keyed.projections.len());
        let fit = |what: &str, stack: &Stack| fit(what, stack, order, [rows, columns]);
        let level = |value: f32| Set::new(Arc::new(Level { value, frame: [rows, columns] }));
        let mut flats = Vec::new();
        if let Some(value) = found.given_level {
            (found.flats, found.flat_times, found.flat_angles) = Default::default();
            found.needs_no_darks = true;
            flats.push((0, level(value)));
        }
        for (index, (before, stack)) in found.flats.iter().enumerate() {
            let before =
                if found.spreads_flats { spread(index, found.flats.len(), count) } else { *before };
            // Flats are numbered through all their series.
            let (mut set, earlier) = (
                Set::new(fit("flats", stack)?),
                flats.iter().map(|(_, set): &(_, Set)| set.shots.len()).sum::<usize>(),
            );
            set.shots.iter_mut().for_each(|shot| shot.number += earlier);
            flats.push((before.min(count), set));
        }
        let are_keyed = flats.is_empty() && !keyed.flats.is_empty();
        if are_keyed {
            flats.extend(keyed.flats.iter().map(|(before, frames)| (*before, all.only(frames))));
        }
        let darks = found.darks.iter().chain(&found.later_darks).map(|stack| fit("darks", stack));
        let mut darks = match darks.collect::<Result<Vec<_>>>()? {
            stacks if stacks.len() > 1 => Some(Set::new(Arc::new(Joined::new(stacks)))),
            mut stacks => stacks
                .pop()
                .map(Set::new)
                .or((!keyed.darks.is_empty()).then(|| all.only(&keyed.darks))),
        };

        if options.input_kind != InputKind::Counts {
            if options.flats.is_some() || options.darks.is_some() {
                return Err(Error::Parameter(
                    "`flats` and `darks` need `input_kind=counts`".into(),
                ));
            }
            if !flats.is_empty() || darks.is_some() {
                found.assume("the values are not counts, so the flats and darks are not used");
            }
            found.info.survey.mended.remove("flat_level");
            return Ok(Self::default());
        }
        if let (Some(value), []) = (found.white_level, &flats[..]) {
            flats.push((0, level(value)));
            found.info.assumptions.extend(found.doubt_of_level.take());
            found.needs_no_darks = true;
        }
        if let Some(value) = found.dark_level {
            darks = Some(level(value));
            found.mend(
                "dark_level",
                format!("the file has no darks, so its dark_field_value of {value} is used"),
            );
        }
        if flats.is_empty() && options.air_columns.is_none() && options.air_region.is_none() {
            found.info.missing.extend(found.why_no_flats.take());
            found.info.missing.push(NO_FLATS.into());
        } else if darks.is_none() && !found.needs_no_darks {
            found.assume("the scan has no darks, so they are taken for zero");
        }
        Ok(Self { flats, darks, are_keyed })
    }

    /// Cuts a single stack of flats where the angle that they were taken at changes.
    pub(super) fn cut_by(&mut self, degrees: &[f64], projections: &Set, angles: &Angles) {
        let [(_, flats)] = &self.flats[..] else { return };
        if degrees.len() != flats.shots.len() {
            return;
        }
        let (indices, last) = (Vec::from_iter(0..degrees.len()), angles.len() - 1);
        let runs: Vec<_> =
            indices.chunk_by(|&a, &b| (degrees[a] - degrees[b]).abs() < 0.05).collect();
        let end = projections.shots[last].place + 1;
        let place = |run: &&[usize]| {
            let distance = |k: usize| (angles.radians()[k].to_degrees() - degrees[run[0]]).abs();
            match (0..=last).min_by(|&a, &b| distance(a).total_cmp(&distance(b))) {
                Some(nearest) if nearest < last => projections.shots[nearest].place,
                _ => end,
            }
        };
        let mut places: Vec<_> = runs.iter().map(place).collect();
        if !places.is_sorted_by(|a, b| a < b) {
            places = (0..runs.len()).map(|index| spread(index, runs.len(), end).min(end)).collect();
        }
        self.flats =
            places.into_iter().zip(runs).map(|(before, run)| (before, flats.only(run))).collect();
    }
}

/// Turns flats or darks to the projections' order.
fn fit(what: &str, stack: &Stack, order: [usize; 3], frame: [usize; 2]) -> Result<Shared<'static>> {
    let orders = [stack.order, (!stack.is_flat || frame[0] == 1).then_some(order), Some([0, 1, 2])];
    let mut views = orders.into_iter().flatten().map(|order| permuted(stack.frames.clone(), order));
    views.find(|view| view.shape()[1..] == frame && view.shape()[0] <= MAX_FRAMES).ok_or_else(
        || {
            let [_, rows, columns] = stack.frames.shape();
            Error::Shape(format!(
                "the {what} in {} are {rows} by {columns} pixels, but the projections are {} by {}",
                stack.name, frame[0], frame[1]
            ))
        },
    )
}

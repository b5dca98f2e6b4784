//! Finds a helix's centre, its direction and which way it climbs, from rays that are measured twice.
//!
//! The line from one source to another about half a turn later is a ray of both views. It meets the
//! first one's detector about a quarter of a pitch above the source, and the second one's as far
//! below. Those two curves, from the two halves of a turn, make a sinogram whose opposite rays are
//! equal as a fan beam's are.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use backray_math::{Angles, Beam, Coverage, Geometry, Helix, Views, unwrapped};
use rayon::prelude::*;

use super::axis::{CLEARLY, Evidence};
use super::center::{Center, Within};
use super::circle::Circle;
use super::opposites::{Fit, Opposites};
use super::reduced::Reduced;
use crate::frames::{Frames, InMemory};
use crate::settings::Direction;
use crate::steps::rebin::Image;
use crate::{Error, Monitor, Result};

/// The most views of a turn that are read.
const MOST_VIEWS: usize = 480;
/// The most turns that are tried, from the one with the most detail on.
const MOST_TURNS: usize = 3;
/// The sample passes an edge of the detector if the attenuation there is this share of the greatest.
const AT_THE_EDGE: f32 = 0.1;

pub(crate) struct Search<'a> {
    /// Attenuation.
    pub(crate) frames: &'a dyn Frames,
    pub(crate) start: Circle,
    /// `Auto` unless it is given.
    pub(crate) direction: Direction,
    pub(crate) has_center: bool,
    pub(crate) range: Within,
    pub(crate) memory: usize,
    pub(crate) monitor: &'a Monitor,
}

/// What the frames show, or else why they show no centre.
pub(crate) type Answer = Result<Shown, String>;

pub(crate) struct Shown {
    /// With the direction, if that shows.
    pub(crate) center: Center,
    /// Whether it plainly climbs against the start.
    pub(crate) climbs_back: bool,
    pub(crate) is_offset: bool,
}

/// One way to read the scan.
#[derive(Clone, Copy)]
struct Reading {
    direction: Direction,
    climbs_back: bool,
}

/// Some views of one turn.
struct Turn {
    views: Vec<usize>,
    /// Each one's angle from the turn's middle, as for the forward direction.
    angles: Vec<f64>,
    /// How far it climbs for each radian of those.
    climb: f64,
}

struct Trial {
    reading: Reading,
    center: Center,
    mismatch: f64,
    /// Whether the sample passes the edge that is nearer to the axis.
    is_cut: bool,
}

impl Search<'_> {
    pub(crate) fn run(&self) -> Result<Answer> {
        let is_free =
            self.direction == Direction::Auto && self.start.beam.source_to_axis().is_some();
        let usual = self.start.direction;
        let other =
            if usual == Direction::Reverse { Direction::Forward } else { Direction::Reverse };
        let directions = [usual, other].into_iter().take(1 + usize::from(is_free));
        let readings = Vec::from_iter(directions.flat_map(|direction| {
            [false, true].map(|climbs_back| Reading { direction, climbs_back })
        }));
        for turn in self.turns()?.iter().take(MOST_TURNS) {
            let mut trials = Vec::new();
            for &reading in &readings {
                // The curves depend a little on the centre.
                let Some(rough) = self.try_out(turn, reading, self.start.center)? else { continue };
                let is_far =
                    !self.has_center && (rough.center.center - self.start.center).abs() > 0.5;
                trials.extend(if is_far {
                    self.try_out(turn, reading, rough.center.center)?
                } else {
                    Some(rough)
                });
            }
            // An earlier reading stands unless a later one is plainly better.
            let least = trials.iter().map(|trial| trial.mismatch).fold(f64::INFINITY, f64::min);
            trials.retain(|trial| trial.mismatch <= CLEARLY * least);
            let Some(Trial { reading, center, mismatch, is_cut }) = trials.first() else {
                continue;
            };
            let has_direction =
                is_free && trials.iter().all(|trial| trial.reading.direction == reading.direction);
            let direction =
                (has_direction || reading.direction != usual).then_some(reading.direction);
            return Ok(Ok(Shown {
                center: Center {
                    direction,
                    confidence: 1.0 - mismatch,
                    rows: Vec::new(),
                    ..center.clone()
                },
                climbs_back: reading.climbs_back,
                is_offset: *is_cut && self.can_join(center.center),
            }));
        }
        Ok(Err("the helix's opposite rays do not match clearly anywhere, so `pitch` may be wrong"
            .into()))
    }

    /// Whether it has an offset detector about this axis, and a pitch that allows one.
    fn can_join(&self, center: f64) -> bool {
        let Circle { shape: [rows, columns], angles, beam, .. } = &self.start;
        let views = Geometry::new(*columns, angles.clone())
            .and_then(|geometry| Views::circle(&geometry.with_center(center)?, *rows, beam));
        let helix = views.ok().and_then(|views| Helix::fit(&views));
        helix.is_some_and(|helix| helix.orbit.is_offset() && Coverage::new(&helix, true).is_ok())
    }

    /// Turns that overlap by half, from the one with the most detail to the one with the least.
    fn turns(&self) -> Result<Vec<Turn>> {
        let (angles, middle) = (unwrapped(self.start.angles.radians()), self.start.shape[0] / 2);
        let heights =
            self.start.beam.heights(&self.start.angles).unwrap_or(vec![0.0; angles.len()]);
        let whole = (angles[angles.len() - 1] - angles[0]).abs();
        let len =
            ((TAU / whole * (angles.len() - 1) as f64).round() as usize).clamp(2, angles.len());
        let spare = angles.len() - len;
        let count = spare.div_ceil(len.div_ceil(2)).max(1);
        let turn = |views: Range<usize>| {
            let [first, last] = [views.start, views.end - 1];
            let mut detail = 0.0;
            for view in views.clone().step_by(len.div_ceil(8)) {
                let line = self.frames.read_f32(view..view + 1, middle..middle + 1)?;
                let bins = Vec::from_iter(
                    line.chunks_exact(line.len().div_ceil(32)).map(|bin| bin.iter().sum::<f32>()),
                );
                detail += bins
                    .windows(3)
                    .map(|near| (near[0] - 2.0 * near[1] + near[2]).powi(2))
                    .sum::<f32>();
            }
            let views = Vec::from_iter(views.step_by(len.div_ceil(MOST_VIEWS)));
            let angles_from_middle = views
                .iter()
                .map(|&view| angles[view] - angles[first].midpoint(angles[last]))
                .collect();
            let climb = (heights[last] - heights[first]) / (angles[last] - angles[first]);
            Ok((detail, Turn { views, angles: angles_from_middle, climb }))
        };
        let firsts =
            Vec::from_iter((0..=count * usize::from(spare > 0)).map(|k| k * spare / count));
        let mut turns =
            firsts.par_iter().map(|&first| turn(first..first + len)).collect::<Result<Vec<_>>>()?;
        turns.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(turns.into_iter().map(|(_, turn)| turn).collect())
    }

    /// `None` if opposite rays match nowhere when it is read so.
    fn try_out(&self, turn: &Turn, reading: Reading, center: f64) -> Result<Option<Trial>> {
        let (&Self { range, memory, monitor, .. }, [_, columns]) = (self, self.start.shape);
        let sinogram = self.sinogram(turn, reading, center)?;
        let angles = Angles::from_degrees(&Vec::from_iter(
            turn.angles.iter().map(|angle| angle.to_degrees()),
        ))?;
        let frames = &InMemory::new("a sinogram", &sinogram, [angles.len(), 1, columns])?;
        let beam = Beam::parallel().with_source(self.start.beam.source_to_axis());
        let found = match (Evidence {
            frames,
            angles: &angles,
            beam,
            direction: reading.direction,
            range,
            memory,
            monitor,
        })
        .center()
        {
            Err(Error::CenterNotFound(_)) => return Ok(None),
            found => found?,
        };
        let reduced = Reduced::sinogram(&sinogram, &angles, usize::MAX);
        let Some(opposites) = Opposites::new(&reduced, self.curvature(reading)) else {
            return Ok(None);
        };
        let mismatch =
            opposites.refine(Fit { center: found.center, tilt: 0.0, mismatch: 1.0 }, 0.25).mismatch;
        let near = if 2.0 * found.center < columns as f64 { 0 } else { columns - 1 };
        let mean = |column: usize| sinogram[column..].iter().step_by(columns).sum::<f32>();
        let is_cut = mean(near) > AT_THE_EDGE * (0..columns).map(mean).fold(0.0, f32::max);
        Ok(Some(Trial { reading, center: found, mismatch, is_cut }))
    }

    /// One over the source's distance. It is negative for the reverse direction.
    fn curvature(&self, reading: Reading) -> f64 {
        self.start.beam.inverse_distance()
            * if reading.direction == Direction::Reverse { -1.0 } else { 1.0 }
    }

    /// Each view's rays to the sources of the turn's other half.
    fn sinogram(&self, turn: &Turn, reading: Reading, center: f64) -> Result<Vec<f32>> {
        let (Circle { shape: [rows, columns], beam, .. }, curvature) =
            (&self.start, self.curvature(reading));
        let (sin, cos) = beam.tilt().sin_cos();
        let climb = if reading.climbs_back { -turn.climb } else { turn.climb };
        let line = |(&view, angle): (&usize, &f64)| {
            self.monitor.check()?;
            let [right, down] = beam.shift(view);
            let place = |column: usize| {
                let across = column as f64 - center;
                let slope = across * curvature;
                let up =
                    climb * (-PI.copysign(*angle) - 2.0 * slope.atan()) * (1.0 + slope * slope)
                        / 2.0;
                [
                    center + across * cos + up * sin + right,
                    beam.center_row(*rows) + (up * cos - across * sin) / beam.aspect() + down,
                ]
            };
            let places = Vec::from_iter((0..*columns).map(place));
            let held = places.iter().map(|[_, row]| (*row as usize).min(rows - 1));
            let held = held.clone().min().unwrap_or(0)..(*rows).min(held.max().unwrap_or(0) + 2);
            let values = self.frames.read_f32(view..view + 1, held.clone())?;
            let image = Image { values: &values, rows: held.len(), columns: *columns };
            Ok(Vec::from_iter(
                places.iter().map(|[column, row]| image.at(*column, row - held.start as f64)),
            ))
        };
        Ok(turn.views.par_iter().zip(&turn.angles).map(line).collect::<Result<Vec<_>>>()?.concat())
    }
}

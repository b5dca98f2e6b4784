//! A circular scan in the manual's terms, and in those of the search.

use std::f64::consts::TAU;

use backray_calibrate::{Answer, Each, Model, Unknown};
use backray_math::redundancy::arc;
use backray_math::{Angles, Beam, median};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::settings::Direction;

/// A stated source is put this many pixels away if the frames show parallel rays.
pub(crate) const FARTHEST: f64 = 1e8;

/// A number of a circle's geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Quantity {
    /// From the first angle to one step past the last.
    Arc,
    Center,
    Tilt,
    SourceToAxis,
    CenterRow,
    Slant,
    Lamino,
}

impl Quantity {
    pub(crate) const ALL: [Self; 7] = [
        Self::Arc,
        Self::Center,
        Self::Tilt,
        Self::SourceToAxis,
        Self::CenterRow,
        Self::Slant,
        Self::Lamino,
    ];

    /// The setting that gives it.
    pub(crate) fn setting(self) -> &'static str {
        ["angles", "center", "tilt", "source_to_axis", "center_row", "slant", "lamino"]
            [self as usize]
    }

    /// What the search has for it.
    pub(crate) fn unknown(self) -> Unknown {
        match self {
            Self::Arc => Unknown::Stretch,
            Self::Center => Unknown::Center,
            Self::Tilt => Unknown::Tilt,
            Self::Slant => Unknown::Slant,
            Self::SourceToAxis => Unknown::Convergence,
            Self::CenterRow | Self::Lamino => Unknown::Lean,
        }
    }
}

/// Lengths are in the frames' pixels, and angles in radians.
#[derive(Clone)]
pub(crate) struct Circle {
    /// The frames' rows and columns.
    pub(crate) shape: [usize; 2],
    pub(crate) center: f64,
    pub(crate) beam: Beam,
    /// As they are for the forward direction.
    pub(crate) angles: Angles,
    pub(crate) direction: Direction,
    /// Whether rays that are not square to the axis are put down to its lean, or to the source's row.
    pub(crate) is_laminography: bool,
}

/// From the first of some angles to one step past the last.
pub(crate) fn whole_arc(angles: &Angles) -> f64 {
    let mut sorted = angles.radians().to_vec();
    sorted.sort_by(f64::total_cmp);
    // The median passes over frames that are left out.
    let step = Some(median(sorted.windows(2).map(|pair| pair[1] - pair[0])))
        .filter(|step| step.is_finite());
    sorted[sorted.len() - 1] - sorted[0] + step.unwrap_or(0.0)
}

/// Angles that are stretched about the first, and then turned by so many degrees each.
pub(crate) fn stretched(angles: &Angles, stretch: f64, turns: &[f64]) -> Result<Angles> {
    if stretch == 1.0 && turns.is_empty() {
        return Ok(angles.clone());
    }
    let (first, turns) = (angles.radians()[0], turns.iter().chain(std::iter::repeat(&0.0)));
    let degrees = angles
        .radians()
        .iter()
        .zip(turns)
        .map(|(angle, turn)| (first + stretch * (angle - first)).to_degrees() + turn);
    Ok(Angles::from_degrees(&Vec::from_iter(degrees))?)
}

/// Frames in the order of their angles.
pub(crate) struct Order {
    pub(crate) frames: Vec<usize>,
    /// From the middle of the scan, as they are for the forward direction.
    angles: Vec<f64>,
    /// Whether that is their own order, in up to about two turns, so that a wrong step would stretch them.
    pub(crate) is_steady: bool,
}

impl Order {
    pub(crate) fn new(angles: &Angles) -> Self {
        let (radians, mut frames) = (angles.radians(), Vec::from_iter(0..angles.len()));
        let is_steady = (radians.is_sorted() || radians.iter().rev().is_sorted())
            && whole_arc(angles) < 2.2 * TAU;
        let places = if is_steady { radians.into() } else { arc(radians).0 };
        if !is_steady {
            frames.sort_by(|&a, &b| places[a].total_cmp(&places[b]));
        }
        let middle = places[frames[0]].midpoint(places[frames[frames.len() - 1]]);
        Self {
            angles: frames.iter().map(|&frame| places[frame] - middle).collect(),
            frames,
            is_steady,
        }
    }
}

impl Circle {
    fn sign(&self) -> f64 {
        if self.direction == Direction::Reverse { -1.0 } else { 1.0 }
    }

    pub(crate) fn signed_angles(&self) -> Angles {
        if self.direction == Direction::Reverse {
            self.angles.negated()
        } else {
            self.angles.clone()
        }
    }

    pub(crate) fn reversed(&self) -> Self {
        let direction = if self.direction == Direction::Reverse {
            Direction::Forward
        } else {
            Direction::Reverse
        };
        Self { direction, ..self.clone() }
    }

    /// The axis's column in any row.
    pub(crate) fn center_at(&self, row: f64) -> f64 {
        self.center + (row - self.row()) * self.beam.aspect() * self.beam.tilt().tan()
    }

    pub(crate) fn row(&self) -> f64 {
        self.beam.center_row(self.shape[0])
    }

    fn middle_row(&self) -> f64 {
        (self.shape[0] - 1) as f64 / 2.0
    }

    /// One of its numbers. Parallel rays have an infinite distance.
    pub(crate) fn get(&self, quantity: Quantity) -> f64 {
        match quantity {
            Quantity::Arc => whole_arc(&self.angles),
            Quantity::Center => self.center,
            Quantity::Tilt => self.beam.tilt(),
            Quantity::Slant => self.beam.slant(),
            Quantity::SourceToAxis => self.beam.inverse_distance().recip(),
            Quantity::CenterRow => self.row(),
            Quantity::Lamino => self.beam.lamino(),
        }
    }

    /// The search's angles always run forward. The other direction is the mirror image of that.
    pub(crate) fn model(&self, order: &Order) -> Model {
        let (beam, sign) = (&self.beam, self.sign());
        let convergence = beam.inverse_distance() * beam.lamino().cos();
        let height = (self.row() - self.middle_row()) * beam.aspect() / beam.tilt().cos();
        let values = Each::new(|unknown| match unknown {
            Unknown::Center => self.center_at(self.middle_row()),
            Unknown::Tilt => beam.tilt(),
            Unknown::Slant => sign * beam.slant(),
            Unknown::Convergence => sign * convergence,
            Unknown::Lean => sign * (beam.lamino().sin() - convergence * height),
            Unknown::Stretch => 1.0,
        });
        let moves = order.frames.iter().map(|&frame| beam.shift(frame)).map(|[x, y]| [x, y, 0.0]);
        Model {
            shape: self.shape,
            aspect: beam.aspect(),
            nearest_row: self.is_laminography.then(|| self.row()),
            is_wide: false,
            values,
            angles: order.angles.clone(),
            moves: moves.collect(),
        }
    }

    /// With what the frames have changed, and the degrees that they add to each angle. A lean that
    /// no row near the detector explains is taken for laminography.
    pub(crate) fn answered(&self, answer: &Answer, order: &Order) -> Result<(Self, Vec<f64>)> {
        let Answer { model, found, moved, .. } = answer;
        let [center, tilt, slant, convergence, lean, stretch] = model.values.0;
        // With parallel rays, the other direction only mirrors the volume and the lean.
        let stated = self.model(order).values[Unknown::Lean];
        let is_parallel = found[Unknown::Convergence]
            && convergence.abs() < 3.0 * answer.uncertainty[Unknown::Convergence];
        let convergence = if is_parallel { self.sign() / FARTHEST } else { convergence };
        let is_flipped =
            if convergence == 0.0 { lean * stated < 0.0 } else { convergence * self.sign() < 0.0 };
        let mut circle = if is_flipped { self.reversed() } else { self.clone() };
        let [slant, convergence, lean] =
            [slant, convergence, lean].map(|value| circle.sign() * value);
        let (mut beam, rise) =
            (self.beam.clone().with_tilt(tilt).with_slant(slant), self.beam.aspect() / tilt.cos());
        let row = self.middle_row() - lean / convergence / rise;
        if found[Unknown::Lean]
            && !self.is_laminography
            && (row - self.middle_row()).abs() < self.shape[0].max(self.shape[1]) as f64
        {
            beam = beam.with_center_row(row);
        } else if found[Unknown::Lean] {
            beam = beam.with_lamino(
                (lean + convergence * rise * (self.row() - self.middle_row()))
                    .clamp(-0.99, 0.99)
                    .asin(),
            );
        }
        if found[Unknown::Convergence] {
            let distance = if is_parallel { FARTHEST } else { beam.lamino().cos() / convergence };
            beam = beam.with_source(Some(distance));
        }
        let mut moves = vec![[0.0; 3]; order.frames.len()];
        order.frames.iter().zip(&model.moves).for_each(|(&frame, moved)| moves[frame] = *moved);
        if moved[0] || moved[1] {
            beam = beam.with_shifts(&Vec::from_iter(moves.iter().map(|&[x, y, _]| [x, y])));
        }
        let turns =
            Vec::from_iter(moves.iter().filter(|_| moved[2]).map(|moved| moved[2].to_degrees()));
        (circle.beam, circle.angles) = (beam, stretched(&self.angles, stretch, &[])?);
        circle.center =
            center + (circle.row() - self.middle_row()) * self.beam.aspect() * tilt.tan();
        Ok((circle, turns))
    }

    /// How far off one of its numbers may well be.
    pub(crate) fn uncertainty(&self, quantity: Quantity, answer: &Answer) -> f64 {
        let distance = self.get(Quantity::SourceToAxis);
        answer.uncertainty[quantity.unknown()]
            * match quantity {
                Quantity::Arc => whole_arc(&self.angles) / answer.model.values[Unknown::Stretch],
                Quantity::SourceToAxis => distance * distance,
                Quantity::CenterRow => distance,
                Quantity::Lamino => self.beam.lamino().cos().recip(),
                Quantity::Center | Quantity::Tilt | Quantity::Slant => 1.0,
            }
    }
}

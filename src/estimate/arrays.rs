//! Finds the geometry of projections that are in memory.

use backray_calibrate::{Each, Prior, Unknown};
use backray_math::{Angles, Beam, Geometry, Views};

use super::circle::{Circle, stretched};
use super::geometry::{Inquiry, Solution, Wanted};
use crate::frames::{Frames, InMemory};
use crate::settings::Direction;
use crate::{Error, Monitor, Result};

/// A scan's geometry, in pixels.
pub struct Calibrated {
    /// Its centre, and its angles as the sample turned.
    pub geometry: Geometry,
    /// Its beam.
    pub beam: Beam,
    /// Twelve numbers for each view, if the circle's usual numbers do not describe it.
    pub vectors: Option<Vec<[f64; 12]>>,
}

/// From attenuation laid out as (angles, rows, columns). Any angles are the start.
pub fn calibrate(
    projections: &[f32],
    shape @ [count, rows, columns]: [usize; 3],
    angles: Option<Angles>,
    is_laminography: bool,
    monitor: &Monitor,
) -> Result<Calibrated> {
    let frames = InMemory::new("projections", projections, shape)?;
    if !projections.iter().all(|value| value.is_finite()) {
        return Err(Error::Data("some values are not finite; fill the bad pixels first".into()));
    }
    let mut priors = Each([Prior::Usual; 6]);
    priors[Unknown::Stretch] = if angles.is_some() { Prior::Stated } else { Prior::Missing };
    priors[Unknown::Lean] = if is_laminography { Prior::Missing } else { Prior::Usual };
    let guessed_steps = angles.is_none().then_some(count);
    let turn = || {
        Angles::from_degrees(&Vec::from_iter((0..count).map(|k| 360.0 * k as f64 / count as f64)))
    };
    let angles = angles.map_or_else(turn, Ok)?;
    let solve = |frames: &dyn Frames, may_lie: bool| {
        let [_, rows, columns] = frames.shape();
        let center = (columns - 1) as f64 / 2.0;
        let start = Circle {
            shape: [rows, columns],
            center,
            beam: Beam::parallel(),
            angles: angles.clone(),
            direction: Direction::Forward,
            is_laminography,
        };
        let wanted = Wanted {
            priors,
            guessed_steps,
            wants_more: true,
            may_shift: true,
            may_turn: true,
            may_lie,
            ..Wanted::default()
        };
        Inquiry {
            frames,
            start,
            direction: Direction::Auto,
            range: None,
            wanted,
            memory: size_of_val(projections).max(1 << 28),
            budget: usize::MAX,
            monitor,
        }
        .solve()
    };
    if let Some(solution) = solve(&frames, !is_laminography)? {
        return calibrated(solution, guessed_steps.is_some(), is_laminography, false, monitor);
    }
    let transpose = |frame: &'_ [f32]| {
        Vec::from_iter((0..rows * columns).map(|at| frame[at % rows * columns + at / rows]))
    };
    let turned = Vec::from_iter(projections.chunks(rows * columns).flat_map(transpose));
    let solution = solve(&InMemory::new("projections", &turned, [count, columns, rows])?, false)?;
    let solution =
        solution.ok_or_else(|| Error::CenterNotFound("the axis lies neither way".into()))?;
    calibrated(solution, guessed_steps.is_some(), is_laminography, true, monitor)
}

fn calibrated(
    solution: Solution,
    lacks_angles: bool,
    is_laminography: bool,
    is_horizontal: bool,
    monitor: &Monitor,
) -> Result<Calibrated> {
    if lacks_angles && !solution.has_arc() {
        return Err(Error::Data("the projections do not show their arc; give theta".into()));
    }
    let Solution { circle, turns, is_offset, answer, doubt, .. } = solution;
    if let Some(why) = doubt {
        return Err(Error::CenterNotFound(why).unsure_as_data());
    }
    if answer.is_some_and(|answer| answer.fits_badly()) {
        monitor.warn("the projections fit no geometry that was tried, so only the centre is found");
    }
    let beam =
        if is_laminography { circle.beam.clone() } else { circle.beam.clone().with_lamino(0.0) };
    let angles = Circle { angles: stretched(&circle.angles, 1.0, &turns)?, ..circle.clone() }
        .signed_angles();
    let geometry = Geometry::new(circle.shape[1], angles)?.with_center(circle.center)?;
    let is_general = is_horizontal || is_offset || beam.slant() != 0.0 || !beam.shifts().is_empty();
    let vectors =
        is_general.then(|| Views::circle(&geometry, circle.shape[0], &beam)).transpose()?;
    Ok(Calibrated { geometry, beam, vectors: vectors.map(|views| views.vectors(is_horizontal)) })
}

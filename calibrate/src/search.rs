//! The search on the coarsest level, which looks farther afield only while the frames fit poorly.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use crate::chain::chained;
use crate::fit::{FLOOR, Fit, bytes, fit};
use crate::level::{Level, SCALES};
use crate::metric::Detail;
use crate::model::{Each, Free, Model, Unknown};
use crate::question::{Prior, Question, Source};
use crate::stack::Stack;

/// With more misfit than this, beyond the noise's, other starts are tried.
const POOR: f64 = 0.01;

/// A less likely kind of geometry must cut the misfit to this share.
pub(crate) const PLAINLY: f64 = 0.5;
/// The same of shifts on a sharp level, where little else looks like them.
const SLIGHTLY: f64 = 0.7;
/// The same of the other direction.
const NEARER: f64 = 0.9;
/// Moves are looked for if they would at once take this share of the misfit, beyond chance.
const RESTLESS: f64 = 0.1;
/// A frame that has moved by this many of the level's pixels may have come to rest in the wrong place.
const FAR: f64 = 1.5;
/// The arcs, leans and tilts that are tried, in degrees. Each is within the reach of its neighbours.
const ARCS: [f64; 14] =
    [180., 200., 220., 245., 270., 300., 330., 360., 400., 450., 500., 560., 630., 720.];
const LEANS: [f64; 6] = [-55.0, -35.0, -15.0, 15.0, 35.0, 55.0];
const TILTS: [f64; 4] = [-36.0, -18.0, 18.0, 36.0];
/// How many of the starts that fit best are followed downhill, and for how many steps.
const FOLLOWED: usize = 3;
const ROUNDS: usize = 16;
/// The steps that every start gets.
const GLANCE: usize = 3;
/// Fits whose misfits are within this factor are told apart by their sharpness.
const CLOSE: f64 = 4.0;

/// The share of some frames' detail that a geometry leaves unexplained, with the best centre if
/// that is `centered`.
pub fn misfit(stack: &Stack, model: &Model, is_centered: bool) -> f64 {
    let level = Level::new(stack, SCALES[1], model);
    let mut model = model.clone();
    model.measure(stack);
    if !is_centered {
        model =
            fit(&Level::new(stack, SCALES[0], &model), &model, Free::CENTER, ROUNDS, None).model;
    }
    fit(&level, &model, Free::default(), 4, None).misfit
}

pub(crate) struct Search<'a, S> {
    question: &'a Question,
    source: &'a S,
    stack: &'a Stack,
    level: Level,
    /// The share of the level's detail that is noise.
    noise: f64,
    /// Whether anything but noise changes from frame to frame.
    pub(crate) sees_motion: bool,
}

impl<'a, S: Source> Search<'a, S> {
    pub(crate) fn new(question: &'a Question, stack: &'a Stack, source: &'a S) -> Self {
        let [level, noise] =
            [stack, &stack.noise()].map(|stack| Level::new(stack, SCALES[0], &question.start));
        let [signal, noise] =
            [&level, &noise].map(|level| Detail::of(level.images(&question.start), level.rows));
        let sees_motion = signal.moving > (noise.moving / PLAINLY).max(FLOOR * signal.all);
        Self {
            question,
            source,
            stack,
            level,
            noise: (noise.all / signal.all).min(1e3),
            sees_motion,
        }
    }

    /// What a fit leaves unexplained that is not noise.
    pub(crate) fn excess(&self, fit: &Fit) -> f64 {
        (fit.misfit - 1.5 * self.noise).max(0.0)
    }

    pub(crate) fn is_poor(&self, fit: &Fit) -> bool {
        self.excess(fit) > POOR
    }

    /// The best geometry. Unless the search `is_thorough`, it keeps near the start where it has one.
    pub(crate) fn run(&self, is_thorough: bool) -> Result<Fit, S::Error> {
        let priors = self.question.priors;
        if [Unknown::Stretch, Unknown::Lean].iter().any(|&k| priors[k] == Prior::Missing) {
            let still = self.far()?;
            return Ok(self.moving(&still, &self.level)?.unwrap_or(still));
        }
        let near = self.near()?;
        let moving = || if is_thorough { self.moving(&near, &self.level) } else { Ok(None) };
        if !is_thorough || !self.is_poor(&near) || near.unrest > 3.0 * RESTLESS {
            let best = moving()?.unwrap_or(near.clone());
            if !is_thorough || !self.is_poor(&best) {
                return Ok(best);
            }
        }
        // A wrong start is likelier than frames that move, and those could hide it.
        let far = self.far()?;
        let still = if far.misfit < PLAINLY * near.misfit
            && !self.is_poor(&far)
            && far.model.span() >= near.model.span().min(PI) - 0.1
        {
            far
        } else {
            near
        };
        Ok(self.moving(&still, &self.level)?.unwrap_or(still))
    }

    /// The fit from the start, or from another of the question's if that is plainly better.
    fn near(&self) -> Result<Fit, S::Error> {
        let Question { start, others, .. } = self.question;
        let mut best = start.clone();
        if !others.is_empty() {
            let misfit = |values| {
                fit(&self.level, &Model { values, ..start.clone() }, Free::CENTER, 2 * GLANCE, None)
                    .misfit
            };
            let scored = others.iter().map(|&values| (misfit(values), values));
            best.values = scored
                .fold(
                    (
                        if start.is_loose() { PLAINLY } else { NEARER } * misfit(start.values),
                        start.values,
                    ),
                    |best, next| {
                        if next.0 < best.0 { next } else { best }
                    },
                )
                .1;
        }
        Ok(self.follow(&self.level, vec![best], [false; 3], ROUNDS)?.remove(0))
    }

    /// Halfway between the starts for the two directions, from where the frames lead to the true one.
    fn either_way(&self, start: &Model) -> Model {
        let mut model = start.clone();
        for unknown in [Unknown::Convergence, Unknown::Lean] {
            if self.question.free(&self.level, start).unknowns[unknown]
                && self
                    .question
                    .others
                    .iter()
                    .any(|other| other[unknown] * start.values[unknown] < 0.0)
            {
                model.values[unknown] = 0.0;
            }
        }
        model
    }

    /// The best fit from starts all over, each of which gets a few steps to show its promise.
    fn far(&self) -> Result<Fit, S::Error> {
        let starts = self.centers().into_iter().flat_map(|center| self.far_starts(center));
        let mut glances = self.follow(&self.level, starts.collect(), [false; 3], GLANCE)?;
        let mut starts = vec![glances.remove(0).model];
        glances.retain(|fit| !fit.model.is_loose() || self.question.start.is_loose());
        glances.sort_by(|a, b| b.sharpness().total_cmp(&a.sharpness()));
        starts.extend(glances.into_iter().take(FOLLOWED).map(|fit| fit.model));
        let mut fits = self.follow(&self.level, starts, [false; 3], ROUNDS)?;
        // A shorter arc, or an axis nearer the edge, measures fewer rays twice, and so fits anything better.
        let least = fits[0].misfit;
        fits.retain(|fit| {
            fit.misfit <= CLOSE * least
                || fit.moving_misfit <= 2.0 * POOR && fit.model.span() > ARCS[2].to_radians()
        });
        if fits.iter().any(|fit| !fit.model.is_loose()) {
            fits.retain(|fit| !fit.model.is_loose());
        }
        fits.sort_by(|a, b| b.sharpness().total_cmp(&a.sharpness()));
        let mut best = fits.remove(0);
        let is_rival = |other: &Fit| {
            (other.model.span() / best.model.span()).ln().abs() > 0.08
                && other.sharpness() > PLAINLY * best.sharpness()
        };
        best.has_rival = fits.iter().any(is_rival);
        Ok(best)
    }

    /// A fit with moves of single frames, if that is plainly better than one with none.
    pub(crate) fn moving(&self, still: &Fit, level: &Level) -> Result<Option<Fit>, S::Error> {
        let Question { start, may_shift, may_turn, expects_shifts, .. } = self.question;
        // A frame has about one independent value for every four pixels, and each move explains one.
        let chance =
            |ways: usize| (4.0 * ways as f64 / (level.columns * level.rows) as f64).min(0.9);
        let is_poor = std::ptr::eq(level, &self.level) && self.is_poor(still);
        if !is_poor
            && !expects_shifts
            && (still.unrest < RESTLESS + chance(2) || still.misfit < 2.0 * FLOOR)
        {
            return Ok(None);
        }
        // In half a turn or less, other angles fit as well with a sample that is squeezed.
        let is_free = self.question.priors[Unknown::Stretch] == Prior::Missing
            && still.model.span() < ARCS[1].to_radians();
        let may_turn = &(*may_turn && !still.model.is_loose() && !is_free);
        let (mut starts, mut far_starts) = (vec![still.model.clone()], Vec::new());
        let shifts = [*may_shift, *may_shift && level.rows > 1, false];
        if is_poor && *may_shift {
            // What was fitted to frames that were far out of place is worth nothing.
            let mut plain = start.clone();
            if self.question.priors[Unknown::Stretch] == Prior::Missing {
                for stretch in [PI, TAU].map(|arc| arc / start.sweep()) {
                    plain.values[Unknown::Stretch] = stretch;
                    starts.push(plain.clone());
                }
                plain.values[Unknown::Stretch] = still.model.values[Unknown::Stretch];
            }
            let mut chained = chained(self.stack, &plain);
            chained.values[Unknown::Center] = self.center_of_mass(&chained);
            let tilts = TILTS.map(|degrees| {
                let mut tilted = chained.clone();
                tilted.values[Unknown::Tilt] = degrees.to_radians();
                tilted
            });
            // A low detector keeps little of a picture that is turned far.
            if self.question.free(level, start).unknowns[Unknown::Tilt]
                && 2 * level.rows >= level.columns
            {
                far_starts = tilts.into();
            }
            starts.push(plain);
            far_starts.push(chained);
        }
        let score = |fit: &Fit| {
            fit.misfit / (1.0 - chance(fit.free.ways.iter().filter(|&&way| way).count()))
        };
        // Near the axis a turn looks like a shift. Angles that nobody stated are the likelier fault.
        let is_unstated = self.question.priors[Unknown::Stretch] == Prior::Missing;
        let doubt = |fit: &Fit| {
            score(fit) * if is_unstated && fit.free.ways[2] { PLAINLY * PLAINLY } else { 1.0 }
        };
        let mut fits = Vec::new();
        if *may_shift {
            let mut best = self.best_of(level, starts, shifts)?;
            // A chain of matches adds up their errors, so it is only for frames that are far out.
            let is_far = |fit: &Fit| {
                fit.model.moves.iter().any(|moved| moved[0].hypot(moved[1]) > FAR * level.pitch)
            };
            let chained = far_starts.pop();
            for (starts, bar) in [(Vec::from_iter(chained), 1.0), (far_starts, PLAINLY * PLAINLY)] {
                if best.as_ref().is_some_and(|fit| self.is_poor(fit) || is_far(fit)) {
                    let far = self.best_of(level, starts, shifts)?;
                    best = far
                        .filter(|far| best.iter().all(|best| far.misfit < bar * best.misfit))
                        .or(best);
                }
            }
            fits.extend(best);
        }
        if *may_turn {
            fits.extend(self.follow(
                level,
                vec![still.model.clone()],
                [false, false, true],
                ROUNDS,
            )?);
        }
        let Some(mut best) = fits.into_iter().min_by(|a, b| doubt(a).total_cmp(&doubt(b))) else {
            return Ok(None);
        };
        if *may_shift && *may_turn && best.unrest > RESTLESS + chance(2) {
            let both = self
                .follow(level, vec![best.model.clone()], [shifts[0], shifts[1], true], ROUNDS)?
                .remove(0);
            best = if score(&both) < PLAINLY * score(&best) { both } else { best };
        }
        best.model.anchor(start, &level.stack.frames);
        let bar = if *expects_shifts && best.free.ways[0] { 1.0 } else { PLAINLY };
        // More iterations alone may have made the difference.
        let is_plain = |still: &Fit| score(&best) < bar * still.misfit;
        Ok((is_plain(still) && is_plain(&fit(level, &still.model, Free::default(), ROUNDS, None)))
            .then_some(best))
    }

    /// The same for shifts that are too small for the coarse levels, with these values held.
    pub(crate) fn jittering(&self, still: &Fit, level: &Level, values: Each<f64>) -> Option<Fit> {
        (self.question.may_shift && still.unrest > 2.0 * RESTLESS + 8.0 / still.pixels as f64)
            .then_some(())?;
        let model = Model { values, ..still.model.clone() };
        let [moving, still] = [[true, level.rows > 1, false], [false; 3]]
            .map(|ways| fit(level, &model, Free::default().moving(ways), GLANCE, None));
        (moving.misfit < SLIGHTLY * still.misfit).then_some(moving)
    }

    /// Follows the start that shows most promise.
    fn best_of(
        &self,
        level: &Level,
        mut starts: Vec<Model>,
        ways: [bool; 3],
    ) -> Result<Option<Fit>, S::Error> {
        if starts.len() > 1 {
            starts = vec![self.follow(level, starts, ways, GLANCE)?.remove(0).model];
        }
        Ok(self.follow(level, starts, ways, ROUNDS)?.pop())
    }

    /// Follows each start downhill. The best fit comes first.
    fn follow(
        &self,
        level: &Level,
        starts: Vec<Model>,
        ways: [bool; 3],
        rounds: usize,
    ) -> Result<Vec<Fit>, S::Error> {
        let follow = |start: Model| {
            self.source.check()?;
            let free = self.question.free(level, &start).moving(ways);
            Ok(fit(level, &start, free, rounds, Some(self.question)))
        };
        // A thread that waits would begin yet another, so their number is bounded here.
        let each = starts.first().map_or(1, |start| bytes(level.scale, start, Free::CENTER));
        let at_once = (self.question.memory / each).clamp(1, 2 * rayon::current_num_threads());
        let mut fits = Vec::new();
        for starts in starts.chunks(at_once) {
            fits.extend(starts.par_iter().cloned().map(follow).collect::<Result<Vec<_>, _>>()?);
        }
        fits.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
        Ok(fits)
    }

    fn far_starts(&self, center: f64) -> Vec<Model> {
        let Question { start, priors, .. } = self.question;
        let mut stretches = vec![start.values[Unknown::Stretch]];
        if priors[Unknown::Stretch] != Prior::Held {
            stretches.extend(ARCS.map(|degrees| degrees.to_radians() / start.sweep()));
        }
        let with = |model: &Model, unknown, value| {
            let mut model = model.clone();
            model.values[unknown] = value;
            model
        };
        let mut starts = vec![with(&self.either_way(start), Unknown::Center, center)];
        if priors[Unknown::Lean] == Prior::Missing {
            let leaning = |model: &Model| {
                LEANS.map(|degrees| with(model, Unknown::Lean, degrees.to_radians().sin()))
            };
            starts = starts.iter().flat_map(leaning).chain(starts.clone()).collect();
            // Laminography needs a full turn.
            stretches.retain(|&stretch| {
                stretch == start.values[Unknown::Stretch]
                    || (stretch * start.sweep() - TAU).abs() < 0.1
            });
        }
        starts
            .iter()
            .flat_map(|model| {
                stretches.iter().map(move |&stretch| with(model, Unknown::Stretch, stretch))
            })
            .collect()
    }

    /// The columns at which the axis may be, far enough apart to be worth trying each.
    fn centers(&self) -> Vec<f64> {
        let start = &self.question.start;
        let mut centers = vec![start.values[Unknown::Center]];
        for center in [self.center_of_mass(start), (start.shape[1] - 1) as f64 / 2.0] {
            if self.question.priors[Unknown::Center] != Prior::Held
                && centers.iter().all(|other| (center - other).abs() > 1.5 * self.level.pitch)
            {
                centers.push(center);
            }
        }
        centers
    }

    /// The middle of the way of the frames' centre of mass, which circles the axis.
    fn center_of_mass(&self, model: &Model) -> f64 {
        let stack = &self.level.stack;
        let place = |(profile, &frame): (Vec<f64>, &usize)| {
            let air = profile.iter().copied().fold(f64::MAX, f64::min);
            let moment = |power: i32| {
                profile
                    .iter()
                    .zip(0..)
                    .map(|(value, at)| (value - air) * (f64::from(at) + 0.5).powi(power))
                    .sum::<f64>()
            };
            moment(1) / moment(0) * stack.bin[1] - 0.5 - model.moves[frame][0]
        };
        let places = stack.profiles().zip(&stack.frames).map(place);
        let [low, high] = places
            .fold([f64::MAX, f64::MIN], |[low, high], place| [low.min(place), high.max(place)]);
        if low <= high { low.midpoint(high) } else { model.values[Unknown::Center] }
    }
}

impl Question {
    /// The unknowns that a level can show, from this start.
    pub(crate) fn free(&self, level: &Level, start: &Model) -> Free {
        // A loose scan hardly tells a change of the rays from one of the sample.
        let is_long = |unknown| !start.is_loose() || self.priors[unknown] == Prior::Missing;
        let can_show = |unknown| match unknown {
            Unknown::Center => true,
            Unknown::Tilt => level.rows > 1,
            Unknown::Lean | Unknown::Slant => level.rows > 1 && is_long(unknown),
            // With a dozen views, a cone explains much by chance.
            Unknown::Convergence => {
                is_long(unknown)
                    && (level.stack.frames.len() >= SCALES[0].columns
                        || self.priors[unknown] == Prior::Stated)
            }
            Unknown::Stretch => is_long(unknown),
        };
        Free {
            unknowns: Each::new(|k| self.priors[k] != Prior::Held && can_show(k)),
            ..Free::default()
        }
    }

    /// The same of the transposed frames, of whose axis nothing is known.
    pub(crate) fn transposed(&self) -> Self {
        let Model { shape: [rows, columns], aspect, .. } = self.start;
        let turned = |mut values: Each<f64>| {
            values[Unknown::Center] = (rows - 1) as f64 / 2.0;
            values[Unknown::Convergence] *= aspect;
            values
        };
        let moves = self.start.moves.iter().map(|&[x, y, turn]| [y, x, turn]).collect();
        let values = turned(self.start.values);
        Self {
            start: Model {
                shape: [columns, rows],
                aspect: aspect.recip(),
                values,
                moves,
                ..self.start.clone()
            },
            others: self.others.iter().copied().map(turned).collect(),
            ..self.clone()
        }
    }
}

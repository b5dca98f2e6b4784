//! Finds a circular scan's geometry: a start from opposite rays, and then all of it by reprojection.

use backray_calibrate::{Answer, Each, Outcome, Prior, Question, Unknown, calibrate, can_judge};

use super::axis::Evidence;
use super::binned::Binned;
use super::center::{Center, Within};
use super::circle::{Circle, Order, Quantity, stretched};
use crate::frames::Frames;
use crate::settings::Direction;
use crate::{Error, Monitor, Result};

/// A centre that opposite rays do not confirm must be known to this many pixels, or this share of the width.
const SURE_CENTER: [f64; 2] = [0.5, 0.002];
/// An arc that nothing states must be known to this share.
const SURE_ARC: f64 = 0.015;
/// Opposite rays are compared at full resolution, so they have the last word after levels coarser than this.
const COARSE_PITCH: f64 = 4.0;
/// A full turn has an offset detector if its axis is nearer to an edge than this share of the width,
/// and the sample goes beyond that edge.
const OFFSET: f64 = 0.45;

/// The search may take this much whatever the budget, so that a small scan's result does not depend on that.
const LEAST_BYTES: usize = 48 << 20;

/// What is looked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    /// That of the centre is settled by the search.
    pub(crate) priors: Each<Prior>,
    /// How many steps make a turn, if the angles only stand in for unknown ones.
    pub(crate) guessed_steps: Option<usize>,
    pub(crate) has_center: bool,
    /// Whether anything is wanted besides the centre and the direction.
    pub(crate) wants_more: bool,
    pub(crate) may_shift: bool,
    pub(crate) expects_shifts: bool,
    pub(crate) may_turn: bool,
    pub(crate) may_lie: bool,
}

pub(crate) struct Inquiry<'a> {
    /// Attenuation.
    pub(crate) frames: &'a dyn Frames,
    pub(crate) start: Circle,
    /// `Auto` unless it is given.
    pub(crate) direction: Direction,
    pub(crate) range: Within,
    pub(crate) wanted: Wanted,
    /// What is free now, and the job's whole budget, which alone may decide how closely it looks.
    pub(crate) memory: usize,
    pub(crate) budget: usize,
    pub(crate) monitor: &'a Monitor,
}

pub(crate) struct Solution {
    pub(crate) circle: Circle,
    /// The degrees that are added to each of its angles, if any are.
    pub(crate) turns: Vec<f64>,
    pub(crate) is_offset: bool,
    /// What opposite rays gave, if the centre is theirs.
    pub(crate) opposites: Option<Center>,
    /// What reprojection gave, if it was tried.
    pub(crate) answer: Option<Answer>,
    /// Why the centre is not known, if it is not.
    pub(crate) doubt: Option<String>,
}

impl Solution {
    pub(crate) fn is_found(&self, quantity: Quantity) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.found[quantity.unknown()])
    }

    /// Infinite if the frames do not say.
    pub(crate) fn uncertainty(&self, quantity: Quantity) -> f64 {
        let uncertainty =
            self.answer.as_ref().map(|answer| self.circle.uncertainty(quantity, answer));
        uncertainty.filter(|uncertainty| uncertainty.is_finite()).unwrap_or(f64::INFINITY)
    }

    /// Whether the other direction would plainly fit worse.
    pub(crate) fn has_direction(&self) -> bool {
        let is_plain =
            |quantity| self.circle.get(quantity).abs() > 3.0 * self.uncertainty(quantity);
        is_plain(Quantity::SourceToAxis)
            || is_plain(Quantity::Lamino)
            || self.opposites.as_ref().is_some_and(|found| found.direction.is_some())
    }

    /// Whether the frames show the arc well enough to do without angles.
    pub(crate) fn has_arc(&self) -> bool {
        self.uncertainty(Quantity::Arc) < SURE_ARC * self.circle.get(Quantity::Arc)
    }
}

impl Inquiry<'_> {
    /// `None` if the axis lies along the frames' rows.
    pub(crate) fn solve(&self) -> Result<Option<Solution>> {
        let (mut start, wanted) = (self.start.clone(), self.wanted);
        let opposites = self.opposites(&start, self.direction)?;
        if let Ok(found) = &opposites {
            start.center = found.center;
            start.direction = found.direction.unwrap_or(start.direction);
        }
        let is_leaning = start.beam.source_to_axis().is_some() || start.is_laminography;
        let lacks_direction = is_leaning
            && self.direction == Direction::Auto
            && !opposites.as_ref().is_ok_and(|found| found.direction.is_some());
        let mut solution = Solution {
            circle: start,
            turns: Vec::new(),
            is_offset: false,
            doubt: opposites.clone().err(),
            opposites: opposites.ok().filter(|_| wanted.guessed_steps.is_none()),
            answer: None,
        };
        let is_needed =
            wanted.wants_more || lacks_direction || solution.doubt.is_some() && !wanted.has_center;
        if !is_needed || !can_judge(self.frames.shape()) {
            return Ok(Some(solution));
        }
        let order = Order::new(&solution.circle.angles);
        let Outcome::Found(answer) = self.ask(&solution, &order)? else { return Ok(None) };
        if !answer.fits_badly() {
            (solution.circle, solution.turns) = solution.circle.answered(&answer, &order)?;
        }
        solution.answer = Some(*answer);
        if solution.is_found(Quantity::Center) {
            self.confirm(&mut solution)?;
        }
        let (Circle { center, angles, beam, is_laminography, .. }, last) =
            (&solution.circle, (self.start.shape[1] - 1) as f64);
        let near = usize::from(*center > last / 2.0);
        let least =
            2.0 + beam.tilt().tan().abs() * self.start.shape[0] as f64 + beam.largest_shift()[0];
        solution.is_offset = !is_laminography
            && solution.answer.as_ref().is_some_and(|answer| answer.leaves_view[near])
            && (least..OFFSET * last).contains(&center.min(last - center))
            && angles.over_full_turn().missing_wedge().is_none();
        Ok(Some(solution))
    }

    /// The centre by opposite rays, or why they show none.
    fn opposites(&self, circle: &Circle, direction: Direction) -> Result<Result<Center, String>> {
        let Self { frames, range, memory, monitor, .. } = *self;
        // That search counts in pixels.
        let beam =
            circle.beam.clone().with_tilt((circle.beam.aspect() * circle.beam.tilt().tan()).atan());
        match (Evidence { frames, angles: &circle.angles, beam, direction, range, memory, monitor })
            .center()
        {
            Err(Error::CenterNotFound(why)) => Ok(Err(why)),
            found => found.map(Ok),
        }
    }

    fn ask(&self, start: &Solution, order: &Order) -> Result<Outcome> {
        let Wanted {
            mut priors, guessed_steps, may_shift, expects_shifts, may_turn, may_lie, ..
        } = self.wanted;
        priors[Unknown::Center] =
            if start.opposites.is_some() { Prior::Stated } else { Prior::Missing };
        if !order.is_steady {
            priors[Unknown::Stretch] = Prior::Held;
        }
        let (model, other) =
            (start.circle.model(order), start.circle.reversed().model(order).values);
        // Half a turn or a whole one, with its end or without.
        let round = |steps: usize| {
            [0.5, 1.0]
                .into_iter()
                .flat_map(move |turns| [turns, turns * steps as f64 / (steps - 1) as f64])
        };
        let question = Question {
            others: Vec::from_iter((other != model.values).then_some(other)),
            start: model,
            priors,
            round_stretches: guessed_steps.into_iter().flat_map(round).collect(),
            may_shift,
            expects_shifts,
            may_turn,
            may_lie,
            memory: self.budget.max(LEAST_BYTES),
        };
        let Self { frames, memory, monitor, .. } = *self;
        calibrate(&question, &Binned { frames, order: &order.frames, memory, monitor })
    }

    /// Decides whether a centre that reprojection gave is believed, and sharpens it.
    fn confirm(&self, solution: &mut Solution) -> Result<()> {
        let (uncertainty, center) =
            (solution.uncertainty(Quantity::Center), solution.circle.center);
        let is_near = |found: &Center| (found.center - center).abs() <= 3.0 * uncertainty + 0.25;
        let is_coarse = solution.answer.as_ref().is_some_and(|answer| answer.pitch > COARSE_PITCH);
        let before = solution.opposites.take().filter(is_near);
        if is_coarse && solution.circle.beam.slant() == 0.0 {
            let angles = stretched(&solution.circle.angles, 1.0, &solution.turns)?;
            let circle = Circle { angles, ..solution.circle.clone() };
            solution.opposites = self.opposites(&circle, circle.direction)?.ok().filter(is_near);
            solution.circle.center =
                solution.opposites.as_ref().map_or(center, |found| found.center);
        }
        // In a tilt series, much of a centre's error only moves the sample.
        let arc = solution.circle.get(Quantity::Arc).to_degrees();
        let slack = if (90.0..170.0).contains(&arc) { 2.0 } else { 1.0 };
        let is_sure =
            uncertainty <= slack * SURE_CENTER[0].max(SURE_CENTER[1] * self.start.shape[1] as f64);
        solution.doubt = match self.range {
            Some([low, high]) if !(low - 0.5..=high + 0.5).contains(&center) => {
                Some("the best match is outside `center_range`".into())
            }
            _ if is_sure || before.is_some() || solution.opposites.is_some() => None,
            _ => solution
                .doubt
                .take()
                .or(Some("the frames fit about as well over several columns".into())),
        };
        Ok(())
    }
}

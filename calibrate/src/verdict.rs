//! Decides which unknowns the frames show plainly enough to be changed.

use nalgebra::{Matrix6, Vector6};

use crate::model::{Each, Free, Model, Unknown};
use crate::question::{Prior, Question};

/// No change is made that moves every voxel by less than this many pixels.
pub(crate) const LEAST_CHANGE: f64 = 0.25;
/// How well a misfit that has other causes may correlate with each unknown's effect. These are the
/// uncertainties as shares of the error that would double the misfit. `benches/calibration.py`
/// shows the harm and the misses that they lead to. In a loose scan, a tilt is no surer than the rest.
const MIMICRY: Each<f64> = Each([0.1, 0.03, 0.1, 0.1, 0.1, 0.1]);
/// A value that is this share of the way to being plain is followed, and looked at more closely.
const PROMISING: f64 = 0.5;

/// The misfit near its least, which it exceeds by the share dᵀ·curvature·d at `d` from the `bottom`.
#[derive(Clone)]
pub(crate) struct Bowl {
    pub(crate) bottom: Each<f64>,
    pub(crate) curvature: Matrix6<f64>,
    /// The unknowns that it has a say in.
    pub(crate) free: Each<bool>,
}

impl Bowl {
    /// The best values if those that are not `found` are at their `start`, and the error of each
    /// found one that would double the misfit.
    fn given(&self, start: Each<f64>, found: Each<bool>) -> (Each<f64>, Each<f64>) {
        let is_found = |k: usize| found.0[k] && self.free.0[k];
        let forced =
            Vector6::from_fn(|k, _| if is_found(k) { 0.0 } else { start.0[k] - self.bottom.0[k] });
        let block = Matrix6::from_fn(|a, b| {
            if is_found(a) && is_found(b) { self.curvature[(a, b)] } else { f64::from(a == b) }
        });
        let Some(inverse) = block.cholesky().map(|factor| factor.inverse()) else {
            return (start, Each([f64::INFINITY; 6]));
        };
        let change = -inverse * self.curvature * forced;
        let both = |k: usize| match is_found(k) {
            true => (self.bottom.0[k] + change[k], inverse[(k, k)].sqrt()),
            false => (start.0[k], f64::INFINITY),
        };
        (Each::new(|k| both(k as usize).0), Each::new(|k| both(k as usize).1))
    }

    fn rise(&self, values: Each<f64>) -> f64 {
        let change = Vector6::from(values.0) - Vector6::from(self.bottom.0);
        change.dot(&(self.curvature * change))
    }
}

pub(crate) struct Verdict {
    pub(crate) values: Each<f64>,
    pub(crate) found: Each<bool>,
    pub(crate) uncertainty: Each<f64>,
    /// Whether a value that is not taken came near enough to be worth a closer look.
    pub(crate) is_open: bool,
    /// Whether one would be taken if the levels agreed on it.
    pub(crate) is_disputed: bool,
    /// Whether one that is taken still changes from level to level.
    pub(crate) is_unsettled: bool,
}

/// Of the question's starts, the first, unless another is plainly nearer to the bottom.
fn nearest_start(question: &Question, model: &Model, free: Free, bowl: &Bowl) -> Each<f64> {
    let is_shared =
        Each::new(|k| question.others.iter().all(|other| other[k] == question.start.values[k]));
    let cost = |start: Each<f64>| {
        // What is held has been chosen already.
        let is_other = |&k: &Unknown| !bowl.free[k] && start[k] * model.values[k] < 0.0;
        bowl.rise(bowl.given(start, is_shared).0) + f64::from(Unknown::ALL.iter().any(is_other))
    };
    let first = (cost(question.start.values) - 0.1, question.start.values);
    let others = question.others.iter().map(|&other| (cost(other), other));
    let mut start = others.fold(first, |best, next| if next.0 < best.0 { next } else { best }).1;
    let distance = |stretch: &&f64| (**stretch - bowl.bottom[Unknown::Stretch]).abs();
    let round = question.round_stretches.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
    start[Unknown::Stretch] = *round.unwrap_or(&start[Unknown::Stretch]);
    // What the frames' own moves have taken over stays as it has become.
    free.replaced().for_each(|unknown| start[unknown] = model.values[unknown]);
    start
}

/// The values that a fit heads for: those that show some promise, and the start's for the rest.
pub(crate) fn lenient(question: &Question, model: &Model, free: Free, bowl: &Bowl) -> Each<f64> {
    let is_sought = |k| {
        k == Unknown::Center
            || k == Unknown::Tilt && free.ways[0]
            || question.priors[k] == Prior::Missing
    };
    eliminate(question, model, free, [bowl, bowl], |k| if is_sought(k) { 0.0 } else { PROMISING })
        .values
}

/// The values that are plain. A `coarser` level that disagrees adds to their uncertainty.
pub(crate) fn judge(
    question: &Question,
    model: &Model,
    free: Free,
    bowl: &Bowl,
    coarser: Option<&Bowl>,
) -> Verdict {
    let bowls = [bowl, coarser.unwrap_or(bowl)];
    // The start's centre was found with the start's other values, and goes when one of those does.
    let centered = eliminate(question, model, free, bowls, |k| f64::from(k != Unknown::Center));
    if centered.found.0[1..].contains(&true) || question.priors[Unknown::Center] == Prior::Missing {
        return centered;
    }
    let alone = eliminate(question, model, free, bowls, |k| {
        if k == Unknown::Center { 1.0 } else { f64::INFINITY }
    });
    Verdict {
        values: alone.values,
        found: alone.found,
        is_unsettled: alone.is_unsettled,
        ..centered
    }
}

/// Puts the least plain value back to its start, again and again, until each that is left has its `least` plainness.
fn eliminate(
    question: &Question,
    model: &Model,
    free: Free,
    [bowl, coarser]: [&Bowl; 2],
    least: impl Fn(Unknown) -> f64,
) -> Verdict {
    let start = nearest_start(question, model, free, bowl);
    let mimicry = if model.is_loose() && !free.moves() {
        Each([MIMICRY[Unknown::Center]; 6])
    } else {
        MIMICRY
    };
    let (mut found, mut uncertainty) = (bowl.free, Each([f64::INFINITY; 6]));
    let (mut is_open, mut is_disputed) = (false, false);
    loop {
        let [(values, doubling), (others, other_doubling)] =
            [bowl, coarser].map(|bowl| bowl.given(start, found));
        let levers =
            Model { values, angles: vec![model.sweep() / 2.0], moves: Vec::new(), ..*model }
                .levers();
        let (mut weakest, mut is_unsettled) = (None::<(f64, Unknown, bool)>, false);
        for unknown in Unknown::ALL.into_iter().filter(|&k| found[k]) {
            let disagreement =
                if coarser.free[unknown] { (values[unknown] - others[unknown]).abs() } else { 0.0 };
            uncertainty[unknown] = (mimicry[unknown]
                * doubling[unknown].min(other_doubling[unknown]))
            .hypot(disagreement);
            is_unsettled |= disagreement * levers[unknown] > LEAST_CHANGE;
            // A change is plain from three uncertainties on, or from six if it overrules a statement.
            let bar = if question.priors[unknown] == Prior::Stated { 6.0 } else { 3.0 };
            let change = (values[unknown] - start[unknown]).abs();
            let is_slight = change * levers[unknown] < LEAST_CHANGE * least(unknown).min(1.0);
            let plainness =
                if is_slight { 0.0 } else { (change / uncertainty[unknown] / bar).max(0.0) };
            if plainness < least(unknown) && weakest.is_none_or(|(lowest, ..)| plainness < lowest) {
                let is_plain_here =
                    !is_slight && change > bar * mimicry[unknown] * doubling[unknown];
                weakest = Some((plainness, unknown, is_plain_here));
            }
        }
        let Some((plainness, unknown, is_plain_here)) = weakest else {
            return Verdict { values, found, uncertainty, is_open, is_disputed, is_unsettled };
        };
        found[unknown] = false;
        is_open |= plainness > PROMISING;
        is_disputed |= is_plain_here;
    }
}

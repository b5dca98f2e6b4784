//! Decides which of a fit's values are plain enough to be taken.

use nalgebra::{Matrix6, Vector6};

use crate::fit::Fit;
use crate::model::{Each, Model, Unknown};
use crate::question::{Prior, Question};

/// No change is made that moves every voxel by less than this many pixels.
pub(crate) const LEAST_CHANGE: f64 = 0.25;
/// How well a misfit that has other causes may correlate with each unknown's effect. These are the
/// uncertainties as shares of the error that would double the misfit; `benches/calibration.py`
/// shows how errors compare with them.
const MIMICRY: Each<f64> = Each([0.1, 0.03, 0.2, 0.1, 0.1, 0.1]);

/// By how many uncertainties a value must differ from its start.
fn bar(prior: Prior) -> f64 {
    if prior == Prior::Stated { 6.0 } else { 3.0 }
}

pub(crate) struct Verdict {
    pub(crate) values: Each<f64>,
    pub(crate) found: Each<bool>,
    pub(crate) uncertainty: Each<f64>,
    /// Whether a value that is not taken came near enough to be worth a closer look.
    pub(crate) is_open: bool,
    /// Whether one that is taken still changes from level to level.
    pub(crate) is_unsettled: bool,
}

/// The best values if those that are not `found` are at their `start`, and the error of each found one that
/// would double the misfit.
fn conditional(fit: &Fit, start: Each<f64>, found: Each<bool>) -> (Each<f64>, Each<f64>) {
    // In pixels, the matrix is well conditioned.
    let levers = Vector6::from(fit.model.levers().0.map(|lever| lever.max(1e-3)));
    let curvature = fit.curvature.component_div(&(levers * levers.transpose()));
    let (values, is_found) = (Vector6::from(fit.model.values.0), |k: usize| found.0[k]);
    let forced =
        Vector6::from_fn(
            |k, _| if is_found(k) { 0.0 } else { (start.0[k] - values[k]) * levers[k] },
        );
    let block = Matrix6::from_fn(|a, b| match is_found(a) && is_found(b) {
        true => curvature[(a, b)] + if a == b { 1e-12 } else { 0.0 },
        false => f64::from(a == b),
    });
    let Some(inverse) = block.cholesky().map(|factor| factor.inverse()) else {
        return (start, Each([f64::INFINITY; 6]));
    };
    let change = -inverse * curvature * forced;
    let value = |k: usize| if is_found(k) { values[k] + change[k] / levers[k] } else { start.0[k] };
    (
        Each::new(|k| value(k as usize)),
        Each::new(|k| inverse[(k as usize, k as usize)].sqrt() / levers[k as usize]),
    )
}

/// Of the question's starts, the first, unless another is plainly nearer to a fit.
fn nearest_start(question: &Question, fit: &Fit) -> Each<f64> {
    let cost = |start: Each<f64>| {
        let is_open = |k| {
            fit.free.unknowns[k]
                && (question.others.iter().all(|other| other[k] == question.start.values[k]))
        };
        let (values, _) = conditional(fit, start, Each::new(is_open));
        let change = Vector6::from(values.0) - Vector6::from(fit.model.values.0);
        change.dot(&(fit.curvature * change))
    };
    let first = (cost(question.start.values) - 0.1, question.start.values);
    let others = question.others.iter().map(|&other| (cost(other), other));
    let mut start = others.fold(first, |best, next| if next.0 < best.0 { next } else { best }).1;
    let stretch = fit.model.values[Unknown::Stretch];
    let round = question
        .round_stretches
        .iter()
        .min_by(|a, b| (*a - stretch).abs().total_cmp(&(*b - stretch).abs()));
    start[Unknown::Stretch] = *round.unwrap_or(&start[Unknown::Stretch]);
    start
}

/// Puts the least plain value back to its start, again and again, until all that are left are
/// plain. A `coarser` fit that disagrees adds to the uncertainty.
pub(crate) fn judge(question: &Question, fit: &Fit, coarser: Option<&Fit>) -> Verdict {
    let mut start = nearest_start(question, fit);
    // What the frames' own moves have taken over stays as it has become.
    for unknown in fit.free.replaced() {
        start[unknown] = fit.model.values[unknown];
    }
    let coarser = coarser.filter(|coarser| coarser.free.unknowns == fit.free.unknowns);
    let (mut found, mut uncertainty, mut is_open) =
        (fit.free.unknowns, Each([f64::INFINITY; 6]), false);
    loop {
        let (values, doubling) = conditional(fit, start, found);
        let before = coarser.map(|coarser| conditional(coarser, start, found));
        let (levers, mut weakest) = (Model { values, ..fit.model.clone() }.levers(), (1.0, None));
        let mut is_unsettled = false;
        for unknown in Unknown::ALL.into_iter().filter(|&k| found[k]) {
            let (other, least) = before
                .map_or((values[unknown], f64::INFINITY), |(values, doubling)| {
                    (values[unknown], doubling[unknown])
                });
            uncertainty[unknown] =
                (MIMICRY[unknown] * doubling[unknown].min(least)).hypot(values[unknown] - other);
            is_unsettled |= (values[unknown] - other).abs() * levers[unknown] > LEAST_CHANGE;
            let (change, prior) =
                ((values[unknown] - start[unknown]).abs(), question.priors[unknown]);
            let is_slight = change * levers[unknown] < LEAST_CHANGE;
            let plainness =
                if is_slight { 0.0 } else { change / uncertainty[unknown] / bar(prior) };
            let may_stay = prior != Prior::Missing || unknown != Unknown::Center;
            if may_stay && plainness < weakest.0 {
                weakest = (plainness, Some(unknown));
            }
        }
        let (plainness, Some(unknown)) = weakest else {
            return Verdict { values, found, uncertainty, is_open, is_unsettled };
        };
        (found[unknown], is_open) = (false, is_open || plainness > 0.4);
    }
}

//! The search itself, which knows nothing of GPUs.

use super::timing::median;
use crate::Result;
use crate::kernels::catalogue::{Kernel, Params};

/// How much slower than a measured neighbour a candidate is guessed to be, for each step away.
const STEP_PENALTY: f64 = 1.12;
/// A winner must be faster by more than the noise.
const MARGIN: f64 = 0.99;
const FINALISTS: usize = 3;
/// Only this share of the time goes to searching: the rest is for the checks and the final.
const SEARCHING: f64 = 0.7;

/// What the search needs of a device.
pub(super) trait Timer {
    /// Seconds on any clock.
    fn now(&self) -> f64;
    /// How many candidates are worth preparing at once.
    fn width(&self) -> usize;
    /// Each candidate's seconds, or `None` if it does not run.
    fn time(&mut self, candidates: &[Params]) -> Result<Vec<Option<f64>>>;
    /// Whether it agrees with the reference.
    fn is_right(&mut self, candidate: Params) -> Result<bool>;
}

#[derive(Debug, PartialEq)]
pub(super) struct Outcome {
    pub(super) best: Params,
    pub(super) seconds: f64,
    /// The present row's seconds, unless it failed or gave wrong results.
    pub(super) present_seconds: Option<f64>,
    pub(super) tried: usize,
}

/// Searches outward from the fastest candidates so far, until `deadline` or until none is left.
/// Returns `None` if nothing, the present row included, gave right results.
pub(super) fn search(
    timer: &mut impl Timer,
    kernel: Kernel,
    present: Params,
    space: &[Params],
    deadline: f64,
) -> Result<Option<Outcome>> {
    let stop = timer.now() + SEARCHING * (deadline - timer.now());
    let place = |params: Params| kernel.declared().coordinates(params);
    let mut waiting: Vec<_> =
        space.iter().filter(|&&p| p != present).map(|&p| (f64::INFINITY, p, place(p))).collect();
    let mut measured: Vec<(f64, Params)> = Vec::new();
    let mut next = vec![present];
    let mut tried = 0;
    while !next.is_empty() {
        tried += next.len();
        for (&params, seconds) in next.iter().zip(timer.time(&next)?) {
            // A clock that reads zero has measured nothing.
            let Some(seconds) = seconds.filter(|&seconds| seconds > 0.0) else { continue };
            measured.push((seconds, params));
            let here = place(params);
            for (guess, _, there) in &mut waiting {
                *guess = guess.min(seconds * STEP_PENALTY.powf(distance(&here, there)));
            }
        }
        waiting.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count =
            if timer.now() < stop || tried == 1 { timer.width().min(waiting.len()) } else { 0 };
        next = waiting.drain(..count).map(|(_, params, _)| params).collect();
    }

    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    let present_is_right =
        measured.iter().any(|&(_, p)| p == present) && timer.is_right(present)?;
    let mut finalists = Vec::from_iter(present_is_right.then_some(present));
    for &(_, params) in &measured {
        let enough = finalists.len() > FINALISTS || (finalists.len() > 1 && timer.now() > deadline);
        if enough || (params == present && present_is_right) {
            break;
        }
        if timer.is_right(params)? {
            finalists.push(params);
        }
    }

    // Clocks drift during a search, so the finalists take turns against the present row.
    let rounds: Vec<_> = (0..3).map(|_| timer.time(&finalists)).collect::<Result<_>>()?;
    let time = |index: usize| {
        median(rounds.iter().map(|round| round[index].unwrap_or(f64::INFINITY)).collect())
    };
    let handicap =
        |index: usize| time(index) * if finalists[index] == present { MARGIN } else { 1.0 };
    let winner = (0..finalists.len()).min_by(|&a, &b| handicap(a).total_cmp(&handicap(b)));
    Ok(winner.map(|index| Outcome {
        best: finalists[index],
        seconds: time(index),
        present_seconds: present_is_right.then(|| time(0)),
        tried,
    }))
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

#[cfg(test)]
mod tests {
    use backray_math::Interpolation;

    use super::*;
    use crate::params::BackprojectParams;

    const KERNEL: Kernel = Kernel::Backproject(Interpolation::Linear);

    /// Each measurement takes a second of a fake clock.
    struct Fake<T, R> {
        clock: f64,
        time: T,
        is_right: R,
    }

    impl<T: FnMut(Params, f64) -> Option<f64>, R: Fn(Params) -> bool> Timer for Fake<T, R> {
        fn now(&self) -> f64 {
            self.clock
        }

        fn width(&self) -> usize {
            4
        }

        fn time(&mut self, candidates: &[Params]) -> Result<Vec<Option<f64>>> {
            self.clock += candidates.len() as f64;
            Ok(candidates.iter().map(|&params| (self.time)(params, self.clock)).collect())
        }

        fn is_right(&mut self, candidate: Params) -> Result<bool> {
            Ok((self.is_right)(candidate))
        }
    }

    fn present() -> Params {
        Params::Backproject(BackprojectParams::default())
    }

    fn ideal() -> Params {
        Params::Backproject(BackprojectParams {
            threads: 64,
            slices: 16,
            angles: 4,
            prefetch: true,
            ..Default::default()
        })
    }

    fn bowl(params: Params) -> Option<f64> {
        let [here, best] = [params, ideal()].map(|params| KERNEL.declared().coordinates(params));
        Some(1.0 + 0.2 * distance(&here, &best))
    }

    fn run(
        time: impl FnMut(Params, f64) -> Option<f64>,
        is_right: impl Fn(Params) -> bool,
    ) -> Option<Outcome> {
        let space = KERNEL.candidates(&wgpu::Limits::default());
        let mut timer = Fake { clock: 0.0, time, is_right };
        let outcome = search(&mut timer, KERNEL, present(), &space, 100.0).unwrap();
        assert!(timer.clock <= 100.0 && space.len() > 300);
        outcome
    }

    #[test]
    fn it_finds_the_best_of_a_large_space_in_time() {
        let outcome = run(|params, _| bowl(params), |_| true).unwrap();
        assert_eq!((outcome.best, outcome.present_seconds), (ideal(), bowl(present())));
    }

    #[test]
    fn a_fast_but_wrong_candidate_is_rejected() {
        let outcome = run(|params, _| bowl(params), |params| params != ideal()).unwrap();
        assert!(outcome.best != ideal() && outcome.seconds <= 1.2);
    }

    #[test]
    fn a_time_of_zero_does_not_win() {
        let time = |params, _| if params == ideal() { Some(0.0) } else { bowl(params) };
        assert_ne!(run(time, |_| true).unwrap().best, ideal());
    }

    #[test]
    fn a_card_that_was_only_warming_up_keeps_its_row() {
        let time = |_, clock: f64| Some(if clock < 2.0 { 3.0 } else { 1.0 });
        assert_eq!(run(time, |_| true).unwrap().best, present());
    }

    #[test]
    fn a_wrong_present_row_gives_way_even_to_a_slower_one() {
        let time = |params, _| Some(if params == present() { 1.0 } else { 2.0 });
        let outcome = run(time, |params| params != present()).unwrap();
        assert!(outcome.best != present() && outcome.present_seconds.is_none());
        assert_eq!(run(time, |_| false), None);
    }
}

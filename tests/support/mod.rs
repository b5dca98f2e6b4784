//! What the tests share.

mod rig;
mod translate;

use backray_reference::compare::relative_l2;
use backray_reference::random::Random;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
pub use rig::{Rig, run, run_in_place, run_over};

/// A test's path and its function.
pub type GpuTest = (&'static str, fn(&Rig));

/// A list of test functions with their paths.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*]
    };
}
pub(crate) use tests;

pub fn short(path: &str) -> &str {
    path.split_once("::").unwrap().1
}

pub fn noise(len: usize) -> Vec<f32> {
    Random::new(len as u64).noise(len)
}

pub fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    let error = relative_l2(found, expected);
    assert!(error <= tolerance, "error {error:e} exceeds {tolerance:e}: {what:?}");
}

/// Runs `test` on the same `cases` values every time.
pub fn for_all<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 20, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let passes = |value| {
        test(value);
        Ok(())
    };
    runner.run(&strategy, passes).unwrap();
}

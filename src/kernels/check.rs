//! What a kernel declares of its check: problems on random data, with their twins' answers.

use backray_math::random::Random;
use backray_reference::compare::relative_l2;
use rayon::prelude::*;

use super::{Context, Plan};
use crate::Result;
use crate::params::Values;

pub(crate) type Problems = Vec<Box<dyn Problem>>;

/// What a kernel is checked and timed on. A `size` is a slice's side, and 2048 is the standard.
pub(crate) trait Checked {
    /// A small problem with partial tiles, partial passes and odd counts.
    fn awkward(&self) -> Box<dyn Problem>;

    /// What the tuner times.
    fn timed(&self, size: usize) -> Problems;

    /// What `backray bench` shows.
    fn benched(&self, size: usize) -> Problems;

    /// Its share of the tuner's time, by the size of its space and by how much it matters.
    fn effort(&self) -> f64;

    /// Whether the default reconstruction runs it.
    fn is_essential(&self) -> bool;
}

/// A kernel at one size.
pub(crate) trait Problem: Send + Sync {
    /// What tells it from the kernel's other problems in a report, if anything must.
    fn label(&self) -> Option<String> {
        None
    }

    /// The words of its input and of its output.
    fn words(&self) -> [usize; 2];

    /// The slices or sinograms that a report gives its time for each of.
    fn items(&self) -> usize {
        1
    }

    /// Its voxel updates, if those and not bytes are what it is rated by.
    fn updates(&self) -> Option<f64> {
        None
    }

    /// Whether other sizes get other shaders, so that the awkward problem does not vouch for it.
    fn has_own_shader(&self) -> bool {
        false
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan>;

    /// A result's relative error against the twin: of all of a small one, and of parts of a large.
    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64>;

    /// The largest error that is right at full precision.
    fn tolerance(&self) -> f64;
}

pub(super) fn boxed<P: Problem + 'static>(problems: impl IntoIterator<Item = P>) -> Problems {
    problems.into_iter().map(|problem| Box::new(problem) as _).collect()
}

/// The largest error of `count` items, or of the first and the last if the input is large.
pub(super) fn worst(
    input: &[f32],
    count: usize,
    error: impl Fn(usize) -> Result<f64>,
) -> Result<f64> {
    let items = if input.len() < 1 << 18 { (0..count).collect() } else { vec![0, count - 1] };
    items.into_iter().try_fold(0.0, |worst, item| {
        error(item).map(|error| if error.is_nan() { f64::INFINITY } else { error.max(worst) })
    })
}

pub(super) fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// Whether a small case on a GPU agrees with the same on the CPU. Both are f32, and a shader that
/// is compiled wrongly is far further out than this allows.
pub(crate) fn agrees(found: &[f32], twin: &[f32]) -> bool {
    let error = relative_l2(found, &wide(twin));
    log::debug!("a small case differs from its twin by {error:.1e}");
    // Packed integers are no numbers, so they must be the same.
    error <= 1e-3 || bytemuck::cast_slice::<_, u32>(found) == bytemuck::cast_slice::<_, u32>(twin)
}

/// White noise. Zeros would hide wrong indices, and can run faster than real data.
pub(crate) fn noise(len: usize) -> Vec<f32> {
    let mut values = vec![0.0; len];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(seed, chunk)| {
        chunk.copy_from_slice(&Random::new(Random::new(seed as u64).bits()).noise(chunk.len()));
    });
    values
}

//! What the tests share.

mod gpu;
pub mod metal;
mod translate;

use std::fmt::Display;
use std::sync::Mutex;

use backray::params::Kernel;
use backray::wgpu::AdapterInfo;
use backray::{Device, Geometry, Reconstruction};
use backray_reference::compare::relative_l2;
use backray_reference::random::Random;
pub use gpu::{TestGpu, run, run_in_place, run_over};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rayon::prelude::*;
use tempfile::TempDir;

/// A test's path and its function.
pub type GpuTest = (&'static str, fn(&TestGpu));
/// One that also runs on the CPU path.
pub type DeviceTest = (&'static str, fn(&Device));
pub type PlainTest = (&'static str, fn());

/// A list of test functions with their paths.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*]
    };
}
pub(crate) use tests;

static DRIVER_ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Collects what Vulkan's validation layers report, where `WGPU_VALIDATION=1` turns them on.
pub fn watch_the_driver() {
    struct Watcher;
    impl log::Log for Watcher {
        fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
            metadata.target().starts_with("wgpu_hal::vulkan")
        }

        fn log(&self, record: &log::Record<'_>) {
            let text = record.args().to_string();
            // Debug builds of a shader name WGSL as their source, and older layers lack that name.
            // The modules are checked without it by spirv-val.
            let harmless = text.contains("Invalid source language operand: 10");
            if self.enabled(record.metadata())
                && !harmless
                && text.to_lowercase().contains("validation")
            {
                DRIVER_ERRORS.lock().unwrap().push(text);
            }
        }

        fn flush(&self) {}
    }
    log::set_logger(&Watcher).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
}

pub fn driver_errors() -> Option<String> {
    std::mem::take(&mut *DRIVER_ERRORS.lock().unwrap()).into_iter().next()
}

/// A folder whose `tuned.toml` has one row, for this adapter and these shaders.
pub fn tuned_file(
    info: &AdapterInfo,
    kernel: Kernel,
    shader: &str,
    params: impl Display,
) -> TempDir {
    let (folder, driver) =
        (tempfile::tempdir().unwrap(), format!("{} {}", info.driver, info.driver_info));
    let text = format!(
        "version = 1\nrows = [{{ kernel = '{kernel}', device = '{}', backend = '{}', driver = '{}', \
         shader = '{shader}', origin = 'measured', params = {params} }}]\n",
        info.name,
        info.backend,
        driver.trim()
    );
    std::fs::write(folder.path().join("tuned.toml"), text).unwrap();
    folder
}

pub fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

/// From sinograms to (angles, rows, columns).
pub fn interleave(sinograms: &[Vec<f32>], columns: usize) -> Vec<f32> {
    let angle = |at: usize| sinograms.iter().flat_map(move |sinogram| &sinogram[at..at + columns]);
    (0..sinograms[0].len()).step_by(columns).flat_map(angle).copied().collect()
}

/// Reconstructs into an output full of NaN, of which none may be left.
pub fn reconstruct(
    device: &Device,
    settings: Reconstruction,
    geometry: &Geometry,
    projections: &[f32],
) -> Vec<f32> {
    let mut reconstructor = settings.prepare(device).unwrap();
    let [height, width] = reconstructor.slice_shape();
    let mut slices = vec![f32::NAN; projections.len() / geometry.sinogram_len() * height * width];
    reconstructor.run(projections, &mut slices).unwrap();
    assert!(slices.iter().all(|value| value.is_finite()), "a slice is not finite");
    slices
}

/// A square slice's mean between two distances from its middle.
pub fn mean_between(slice: &[f32], inner: f64, outer: f64) -> f64 {
    let side = slice.len().isqrt();
    let offset = |index: usize| index as f64 - (side - 1) as f64 / 2.0;
    let ring = (0..slice.len())
        .filter(|at| (inner..outer).contains(&offset(at % side).hypot(offset(at / side))));
    ring.clone().map(|at| f64::from(slice[at])).sum::<f64>() / ring.count() as f64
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

/// Runs `test` on the same `cases` values every time, side by side, since most compile a shader.
pub fn for_all<S: Strategy<Value: Send>>(cases: u32, strategy: S, test: impl Fn(S::Value) + Sync) {
    let mut runner = TestRunner::deterministic();
    let values: Vec<_> =
        (0..cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    values.into_par_iter().for_each(|value| {
        let shown = format!("{value:?}");
        let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(value)));
        assert!(passed.is_ok(), "failed on {shown}");
    });
}

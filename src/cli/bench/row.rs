//! One line of the report.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::kernels::check::Problem;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Row {
    pub(super) name: String,
    /// For one slice, sinogram or projection where the work has them, else for one call.
    pub(super) seconds: f64,
    pub(super) gigaupdates_per_second: Option<f64>,
    /// Bytes read plus bytes written.
    pub(super) gigabytes_per_second: Option<f64>,
    pub(super) share_of_copy: Option<f64>,
    /// Relative L2 against the reference.
    pub(super) error: f64,
    pub(super) tolerance: f64,
    pub(super) plan: String,
}

/// One piece of work, yet to be measured.
pub(super) type Task<'a> = (String, Box<dyn FnOnce() -> Result<Row> + 'a>);

impl Row {
    /// The time and the rate of a problem that took these seconds.
    pub(super) fn timed(problem: &dyn Problem, seconds: f64) -> Self {
        let (updates, bytes) =
            (problem.updates(), 4.0 * problem.words().iter().sum::<usize>() as f64);
        Self {
            seconds: seconds / problem.items() as f64,
            gigaupdates_per_second: updates.map(|updates| 1e-9 * updates / seconds),
            gigabytes_per_second: updates.is_none().then_some(1e-9 * bytes / seconds),
            tolerance: problem.tolerance(),
            ..Self::default()
        }
    }

    pub(super) fn rate(&self) -> String {
        // At least three digits, however slow the device.
        let places = |rate: f64| (2.0 - rate.log10().floor()).clamp(1.0, 6.0) as usize;
        match (self.gigaupdates_per_second, self.gigabytes_per_second) {
            (Some(rate), _) => format!("{rate:.*} GU/s", places(rate)),
            (_, Some(rate)) => format!("{rate:.*} GB/s", places(rate)),
            _ => format!("{:.4} ms", self.seconds * 1e3),
        }
    }
}

//! How much work goes into one submission.

use wgpu::DeviceType;

/// Windows and macOS reset a GPU that one submission holds for a couple of seconds.
const SUBMISSION_SECONDS: f64 = 0.1;

/// The work that the slowest GPU of a type does in one submission's time.
pub(super) fn first_budget(device_type: DeviceType) -> f64 {
    SUBMISSION_SECONDS * if device_type == DeviceType::DiscreteGpu { 5e10 } else { 2e9 }
}

/// It grows slowly, since masked tiles make some spans look far cheaper than the rest.
pub(super) fn next_budget(budget: f64, work: f64, seconds: f64) -> f64 {
    let fitting = work * SUBMISSION_SECONDS / seconds;
    if seconds > SUBMISSION_SECONDS {
        fitting.clamp(budget / 8.0, budget).max(1e6)
    } else {
        fitting.min(3.0 * work).max(budget)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn submissions_settle_at_a_tenth_of_a_second() {
        for rate in [1e8, 2e10, 7e12] {
            let mut budget = first_budget(DeviceType::IntegratedGpu);
            for _ in 0..10 {
                budget = next_budget(budget, budget, budget / rate);
            }
            assert_relative_eq!(budget / rate, 0.1, epsilon = 1e-9);
        }
    }

    #[test]
    fn a_tiny_submission_changes_nothing() {
        assert_eq!(next_budget(1e9, 10.0, 1e-4), 1e9);
    }
}

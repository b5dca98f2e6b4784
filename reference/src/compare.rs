//! Measures of agreement. A value that is not finite, or a length that differs, agrees with nothing.

/// ‖found − expected‖ / ‖expected‖.
pub fn relative_l2<T: Copy + Into<f64>>(found: &[T], expected: &[f64]) -> f64 {
    excess_l2(found, expected, std::iter::repeat(0.0))
}

/// [`relative_l2`] of only what each difference exceeds its `slack` by.
pub fn excess_l2<T: Copy + Into<f64>>(
    found: &[T],
    expected: &[f64],
    slack: impl IntoIterator<Item = f64>,
) -> f64 {
    if found.len() != expected.len() || found.iter().any(|&value| !value.into().is_finite()) {
        return f64::INFINITY;
    }
    let differences = found.iter().zip(expected).map(|(&a, b)| (a.into() - b).abs());
    let error: f64 = differences.zip(slack).map(|(d, slack)| (d - slack).max(0.0).powi(2)).sum();
    let norm: f64 = expected.iter().map(|value| value * value).sum();
    if error == 0.0 && norm.is_finite() { 0.0 } else { (error / norm).sqrt() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_broken_passes() {
        assert_eq!(relative_l2(&[3.0, 5.0], &[3.0, 4.0]), 0.2);
        assert_eq!(relative_l2(&[0.0], &[0.0]), 0.0);
        assert_eq!(relative_l2(&[f32::NAN], &[1.0]), f64::INFINITY);
        assert_eq!(relative_l2(&[1.0], &[1.0, 1.0]), f64::INFINITY);
        assert_eq!(relative_l2(&[1.0], &[0.0]), f64::INFINITY);
        assert!(relative_l2(&[1.0], &[f64::NAN]).is_nan());
    }
}

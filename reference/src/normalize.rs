//! From detector counts to attenuation, with bad pixels filled from their neighbours.

/// How many columns to each side a bad pixel looks for a good one.
pub const FILL_REACH: usize = 256;
/// Magnitudes beyond this, or counts below its inverse, are taken for corrupt: they would
/// overflow f32 later on.
pub const LARGEST: f64 = 1e18;

/// `−ln((counts − dark) / (flat − dark))`, or `None` for a bad pixel.
pub fn attenuation(counts: f64, flat: f64, dark: f64) -> Option<f64> {
    let usable = |value: f64| (1.0 / LARGEST..=LARGEST).contains(&value);
    let (signal, gain) = (counts - dark, flat - dark);
    (usable(signal) && usable(gain)).then(|| -(signal / gain).ln())
}

/// An attenuation p without beam hardening: p + C2·p² + C3·p³ and so on.
pub fn linearized(attenuation: f64, coefficients: &[f64]) -> f64 {
    attenuation + coefficients.iter().zip(2..).map(|(c, n)| c * attenuation.powi(n)).sum::<f64>()
}

/// Fills the gaps of one detector row linearly between the nearest good pixels on both sides,
/// from one side if only that is in reach, and with zero if neither is.
pub fn fill_row(row: &[Option<f64>]) -> Vec<f64> {
    let nearest = |column: usize, direction: isize| {
        (1..=FILL_REACH as isize).find_map(|distance| {
            let value = (*row.get(column.checked_add_signed(direction * distance)?)?)?;
            Some((distance as f64, value))
        })
    };
    let fill = |column: usize| match (nearest(column, -1), nearest(column, 1)) {
        (Some((a, left)), Some((b, right))) => (left * b + right * a) / (a + b),
        (Some((_, value)), None) | (None, Some((_, value))) => value,
        (None, None) => 0.0,
    };
    row.iter().enumerate().map(|(column, value)| value.unwrap_or_else(|| fill(column))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_bad_pixel_is_recognised() {
        assert_eq!(attenuation(60.0, 110.0, 10.0), Some(2f64.ln()));
        for counts in [0.0, 5.0, 10.0, f64::NAN, f64::INFINITY] {
            assert_eq!(attenuation(counts, 110.0, 10.0), None);
        }
        assert_eq!(attenuation(60.0, 10.0, 10.0), None);
    }

    #[test]
    fn gaps_are_bridged_and_ends_extended() {
        let row = [None, Some(1.0), None, None, Some(4.0), None];
        assert_eq!(fill_row(&row), [1.0, 1.0, 2.0, 3.0, 4.0, 4.0]);
        assert_eq!(fill_row(&[None, None]), [0.0, 0.0]);
    }
}

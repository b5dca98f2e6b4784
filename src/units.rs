//! Quantities with units, as files and people write them.

use serde::{Deserialize, Serialize};

/// What angles are counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AngleUnit {
    /// Degrees.
    #[serde(rename = "deg")]
    Degrees,
    /// Radians.
    #[serde(rename = "rad")]
    Radians,
}

fn plain(unit: &str) -> String {
    let unit = unit.trim_matches(|c: char| c.is_whitespace() || c == '\0').to_lowercase();
    // The micro sign and the Greek letter look alike, and both are used.
    let unit = unit.replace(['\u{b5}', '\u{3bc}'], "u").replace("metre", "meter");
    unit.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&unit).into()
}

/// The unit that a word names.
pub fn angle_unit(unit: &str) -> Option<AngleUnit> {
    match &*plain(unit) {
        "deg" | "degree" | "°" => Some(AngleUnit::Degrees),
        "rad" | "radian" => Some(AngleUnit::Radians),
        _ => None,
    }
}

/// Metres in one of a unit.
pub fn metres(unit: &str) -> Option<f64> {
    match &*plain(unit) {
        "m" | "meter" => Some(1.0),
        "cm" | "centimeter" => Some(1e-2),
        "mm" | "millimeter" => Some(1e-3),
        "um" | "micron" | "micrometer" => Some(1e-6),
        "nm" | "nanometer" => Some(1e-9),
        "a" | "å" | "angstrom" | "ångström" => Some(1e-10),
        "pm" | "picometer" => Some(1e-12),
        _ => None,
    }
}

/// keV in one of a unit.
pub fn kev(unit: &str) -> Option<f64> {
    match &*plain(unit) {
        "kev" | "kiloelectronvolt" | "kiloelectron_volt" => Some(1.0),
        "ev" | "electronvolt" | "electron_volt" => Some(1e-3),
        "j" | "joule" => Some(1.0 / 1.602_176_634e-16),
        _ => None,
    }
}

/// Seconds in one of a unit.
pub(crate) fn seconds(unit: &str) -> Option<f64> {
    match &*plain(unit) {
        "s" | "sec" | "second" => Some(1.0),
        "ms" | "msec" | "millisecond" => Some(1e-3),
        "us" | "microsecond" => Some(1e-6),
        _ => None,
    }
}

/// Bytes in one of a unit. A lone K, M, G or T is binary, as in Slurm.
pub fn bytes(unit: &str) -> Option<f64> {
    let unit = plain(unit);
    let Some(power) = unit.chars().next().and_then(|prefix| "kmgt".find(prefix)) else {
        return (unit == "b").then_some(1.0);
    };
    match &unit[1..] {
        "" | "i" | "ib" => Some(1024f64.powi(power as i32 + 1)),
        "b" => Some(1000f64.powi(power as i32 + 1)),
        _ => None,
    }
}

/// The number that a text starts with, and the rest.
pub fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c));
    // Longest first, and not all of it, since "eV" starts like an exponent.
    let number = |end: usize| Some((text[..end].parse().ok()?, text[end..].trim()));
    (1..=digits.unwrap_or(text.len()).min(40)).rev().find_map(number)
}

/// A positive number with a unit, such as "1.3um", in the base of `unit`.
pub fn quantity(text: &str, unit: fn(&str) -> Option<f64>) -> Option<f64> {
    let (number, rest) = split(text)?;
    Some(number * unit(rest)?).filter(|value| value.is_normal() && *value > 0.0)
}

/// A length in the unit that suits it, to six digits.
pub fn length_text(metres: f64) -> String {
    let units = [(1.0, "m"), (1e-3, "mm"), (1e-6, "um")];
    let (scale, unit) = units.into_iter().find(|u| metres >= 0.9999 * u.0).unwrap_or((1e-9, "nm"));
    format!("{} {unit}", (metres / scale * 1e4).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_however_they_are_spelt() {
        for text in ["1.5um", " 1.5 µm", "1.5μm", "1.5 Microns", "1500nm", "1.5e-6m", "0.0015 MM"]
        {
            approx::assert_relative_eq!(quantity(text, metres).unwrap(), 1.5e-6);
        }
        for text in ["1.5", "um", "-1um", "0m", "1.5 ms", "1e999m", "1,5um"] {
            assert_eq!(quantity(text, metres), None, "{text}");
        }
        assert_eq!(quantity("19000eV", kev), Some(19.0));
        assert_eq!(
            ["2GiB", "2g", "2 GB"].map(|t| quantity(t, bytes).unwrap()),
            [2147483648.0, 2147483648.0, 2e9]
        );
        assert_eq!(["Degrees", "DEG", "degree\0"].map(angle_unit), [Some(AngleUnit::Degrees); 3]);
        assert_eq!(
            ["rad", "Radians", "mrad"].map(|unit| angle_unit(unit).is_some()),
            [true, true, false]
        );
        assert_eq!([1.3e-6, 0.001, 2e-8].map(length_text), ["1.3 um", "1 mm", "20 nm"]);
    }
}

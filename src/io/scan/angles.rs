//! One angle for each projection, in a known unit.

use backray_math::{Angles, GeometryError};

use super::keys::Keyed;
use crate::io::scanners::{AngleSource, Found};
use crate::settings::ScanOptions;
use crate::units::AngleUnit;
use crate::{Error, Result};

pub(crate) const NO_ANGLES: &str = "the scan has no angles: unless its frames show their arc, give `angles`, as a file or as START:STOP such as 0:180";

pub(super) fn angles(
    found: &mut Found,
    options: &ScanOptions,
    frames: usize,
    Keyed { projections, chosen, .. }: &Keyed,
) -> Result<Option<Angles>> {
    let count = projections.len();
    let is_span = matches!(found.angles, Some(AngleSource::Span { .. }));
    let steps = |start: f64, step: f64| (0..count).map(|k| start + step * k as f64).collect();
    let (values, unit, name): (Vec<f64>, _, _) = match found.angles.take() {
        None | Some(AngleSource::Unknown) => {
            found.info.missing.push(NO_ANGLES.into());
            return Ok(None);
        }
        Some(AngleSource::Steps(start, step, name)) => {
            (steps(start, step), Some(AngleUnit::Degrees), name)
        }
        Some(AngleSource::Span { range: [start, stop], endpoint, unit, name }) => (
            steps(start, (stop - start) / (count - usize::from(endpoint)).max(1) as f64),
            unit.or(options.angle_unit),
            name,
        ),
        Some(AngleSource::List(list, name)) => {
            let values = match list.values.len() {
                len if len == count => list.values,
                len if len == chosen.len() => list.values,
                len if len == frames => {
                    projections.iter().map(|&frame| list.values[frame]).collect()
                }
                len => {
                    return Err(Error::Shape(format!(
                        "{name} has {len} angles for {count} projections"
                    )));
                }
            };
            (values, options.angle_unit.or(list.unit), name)
        }
    };
    let span = values.iter().copied().fold(f64::MIN, f64::max)
        - values.iter().copied().fold(f64::MAX, f64::min);
    let values =
        if values.len() == count { chosen.iter().map(|&k| values[k]).collect() } else { values };
    let angles = if unit == Some(AngleUnit::Radians) {
        Angles::from_radians(&values)
    } else {
        Angles::from_degrees(&values)
    };
    let angles = angles.map_err(|error| {
        let advice = if let GeometryError::AnglesEqual(_) = error { "; give `angles`" } else { "" };
        Error::Data(format!("{name}: {error}{advice}"))
    })?;
    if unit.is_none() && count > 1 && span <= 1.001 * std::f64::consts::TAU {
        return Err(Error::Data(format!(
            "{name}: the angles have no unit and span only {span:.4}; give `angle_unit=deg` or rad"
        )));
    }
    if unit.is_none() && !is_span {
        found.assume(format!("{name} gives no unit, so the angles are taken for degrees"));
    }
    if let Some(turns) = half_turns(&angles).filter(|_| !found.is_helix()) {
        found.assume(format!(
            "the angles make {turns:.0} half turns, which are averaged; if the sample changed meanwhile, choose one with `projections=A:B`"
        ));
    }
    found.info.angles = Some(name);
    Ok(Some(angles))
}

/// How many half turns the stage makes, if that is more than one turn or it comes back again.
fn half_turns(angles: &Angles) -> Option<f64> {
    // Long steps are returns to the start, or a scan in no order. Short ones may be jitter.
    let (mut travel, mut last) = (0.0, angles.radians()[0]);
    for &angle in angles.radians() {
        let step = (angle - last).abs();
        if step > 0.02 {
            (travel, last) = (travel + if step < 0.5 { step } else { 0.0 }, angle);
        }
    }
    let is_half = angles.over_full_turn().missing_wedge() > Some(2.0);
    let turns = travel / std::f64::consts::PI;
    let periods = [std::f64::consts::PI, std::f64::consts::TAU];
    let is_many = turns > 2.5 || is_half && turns > 1.6;
    (is_many && !periods.into_iter().any(|period| is_interlaced(angles, period))).then_some(turns)
}

/// Whether the turns fill each other's gaps evenly, and so are meant to be used together.
fn is_interlaced(angles: &Angles, period: f64) -> bool {
    let mut folded: Vec<_> =
        angles.radians().iter().map(|angle| angle.rem_euclid(period)).collect();
    folded.sort_unstable_by(f64::total_cmp);
    let even = period / folded.len() as f64;
    folded.windows(2).all(|pair| (pair[1] - pair[0] - even).abs() < 0.25 * even)
}

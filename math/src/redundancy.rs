//! The weights that make each line through the sample count once, however often it was measured.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rayon::prelude::*;

use crate::feldkamp::RayWeights;
use crate::{GeometryError, Orbit};

/// Between several gaps, a ray hands its weight to its opposite over this angle.
const TAPER: f64 = 0.3;

/// Each ray's share, by its projection and by the column where it would meet an ideal detector:
/// (angles, columns). It includes the step in angle. `offset` blends the two halves of a full turn
/// about an axis near an edge.
pub fn weights(orbit: &Orbit, offset: bool) -> Result<Vec<f32>, GeometryError> {
    let (columns, turn) = (orbit.width(), orbit.angles.over_full_turn());
    let (is_cone, is_flat) = (!orbit.views.is_parallel(), orbit.axis.is_laminography);
    let gaps = if is_cone && !is_flat { turn.gaps_in_turn() } else { Vec::new() };
    let coverage = |angle: f64| {
        gaps.iter()
            .map(|[middle, half]| rise(apart(angle, *middle) - half, TAPER))
            .fold(1.0, f64::min)
    };
    // Only parallel rays that are square to the axis repeat after half a turn.
    let steps = if is_cone || is_flat || offset { &turn } else { &orbit.angles }.weights();

    let overlap = offset.then(|| overlap(orbit)).transpose()?;
    let (places, span) = arc(turn.radians());
    let across = Vec::from_iter((0..columns).map(|column| column as f64 - orbit.center()));
    let fan = Vec::from_iter(across.iter().map(|a| (a * orbit.inverse_distance).atan()));
    let mut weights = vec![0.0; steps.len() * columns];
    weights.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
        for ((weight, a), fan) in line.iter_mut().zip(&across).zip(&fan) {
            let share = match overlap {
                Some(reach) => 2.0 * rise(a / reach + 1.0, 2.0),
                // Parker (1982). The ray at (θ, γ) is measured again at (θ + π − 2γ, −γ).
                None if gaps.len() == 1 => {
                    let spare = span - PI;
                    2.0 * rise(places[index], spare + 2.0 * fan)
                        * rise(span - places[index], spare - 2.0 * fan)
                }
                None if gaps.is_empty() => 1.0,
                None => {
                    let angle = turn.radians()[index];
                    let here = coverage(angle).max(f64::MIN_POSITIVE);
                    2.0 * here / (here + coverage(angle + PI - 2.0 * fan))
                }
            };
            *weight = (steps[index] * share) as f32;
        }
    });
    Ok(weights)
}

/// Each column's share where other weights count the turns: all of its ray, unless `offset` blends
/// it with its opposite.
pub fn blend(orbit: &Orbit, offset: bool) -> Result<Vec<f32>, GeometryError> {
    let overlap = offset.then(|| overlap(orbit)).transpose()?;
    let share = |column: usize| {
        overlap.map_or(1.0, |reach| rise((column as f64 - orbit.center()) / reach + 1.0, 2.0))
    };
    Ok((0..orbit.width()).map(|column| share(column) as f32).collect())
}

/// How much more angle a cone beam would need, for each line of its central plane to be measured
/// from one side or the other.
pub fn shortfall(orbit: &Orbit) -> f64 {
    let reach = orbit.center().min((orbit.width() - 1) as f64 - orbit.center());
    let fan = 2.0 * (reach * orbit.inverse_distance).atan();
    let gaps = orbit.angles.gaps_in_turn();
    let overlaps = gaps.iter().flat_map(|[first, half]| {
        gaps.iter().map(move |[second, other]| half + other + fan - apart(first + PI, *second))
    });
    overlaps.fold(0.0, f64::max)
}

/// The shorter way round from one angle to another.
fn apart(from: f64, to: f64) -> f64 {
    ((to - from + PI).rem_euclid(TAU) - PI).abs()
}

/// From 0 to 1, smoothly, over `length`. Where there is no length, there is nothing to share with.
fn rise(place: f64, length: f64) -> f64 {
    if place >= length || length <= 0.0 {
        1.0
    } else {
        (FRAC_PI_2 * place.max(0.0) / length).sin().powi(2)
    }
}

/// How far the nearer edge is from the axis in every row and frame. It is negative on the right.
fn overlap(orbit: &Orbit) -> Result<f64, GeometryError> {
    if orbit.axis.is_laminography {
        return Err(GeometryError::Beam(
            "laminography has no opposite rays to join a half acquisition by",
        ));
    }
    let [across, down] = orbit.views.detector().middle();
    // The way from the axis to the nearer edge.
    let side = if orbit.center() < across { -1.0 } else { 1.0 };
    let corners = orbit.views.poses().iter().flat_map(|pose| {
        let weights = RayWeights::new(orbit, pose, orbit.axis.point, 1.0);
        [-down, down].map(|down| side * (weights.column_at([side * across, down]) - orbit.center()))
    });
    let reach = corners.fold(f64::MAX, f64::min);
    if reach < 1.0 {
        return Err(GeometryError::Beam(
            "a half acquisition needs the axis inside the detector in every row and frame",
        ));
    }
    Ok(-side * reach)
}

/// Each angle's place along the arc that the scan covers, and the arc's length. The arc starts half
/// a step before the angle that follows the widest gap, and ends half a step after the last.
pub fn arc(radians: &[f64]) -> (Vec<f64>, f64) {
    let mut sorted = Vec::from_iter(radians.iter().map(|angle| angle.rem_euclid(TAU)));
    sorted.sort_by(f64::total_cmp);
    let gap = |k: usize| {
        if k == 0 { sorted[0] + TAU - sorted[sorted.len() - 1] } else { sorted[k] - sorted[k - 1] }
    };
    let start = (0..sorted.len()).max_by(|&a, &b| gap(a).total_cmp(&gap(b))).unwrap_or(0);
    let covered = TAU - gap(start);
    let step = covered / (sorted.len() - 1).max(1) as f64;
    let place = |angle: &f64| (angle.rem_euclid(TAU) - sorted[start]).rem_euclid(TAU) + step / 2.0;
    (radians.iter().map(place).collect(), covered + step)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Angles, Beam, Geometry, Views};

    fn orbit(geometry: &Geometry, beam: &Beam) -> Orbit {
        Orbit::new(&Views::circle(geometry, 1, beam).unwrap()).unwrap()
    }

    #[test]
    fn each_line_counts_once_between_gaps() {
        let beam = Beam::cone(10.0 / 10f64.to_radians().tan());
        let kept = Vec::from_iter((0..60).chain(80..150).chain(172..360));
        let degrees = Vec::from_iter(kept.iter().map(|&k| k as f64));
        let geometry = Geometry::new(21, Angles::from_degrees(&degrees).unwrap()).unwrap();
        assert_eq!(shortfall(&orbit(&geometry, &beam)), 0.0);
        let weights = weights(&orbit(&geometry, &beam), false).unwrap();
        let weight = |angle: usize, column: usize| {
            kept.binary_search(&(angle % 360)).map_or(0.0, |k| f64::from(weights[k * 21 + column]))
        };
        for angle in 0..360 {
            let both = weight(angle, 20) + weight(angle + 160, 0);
            assert!((both * 180.0 / PI - 1.0).abs() < 1e-3, "{angle}: {both}");
        }
    }

    #[test]
    fn each_line_counts_once_in_a_short_scan() {
        // The outer columns are 10° from the middle one, so their lines recur after 160° and 200°.
        let beam = Beam::cone(10.0 / 10f64.to_radians().tan());
        for count in [230, 200, 185, 170] {
            let degrees = Vec::from_iter((0..count).map(|k| 300.0 + k as f64));
            let geometry = Geometry::new(21, Angles::from_degrees(&degrees).unwrap()).unwrap();
            let weights = weights(&orbit(&geometry, &beam), false).unwrap();
            let weight = |angle: usize, column: usize| {
                weights.get(angle % 360 * 21 + column).map_or(0.0, |&w| f64::from(w))
            };
            for angle in 0..count {
                for (column, later) in [(20, 160), (10, 180), (0, 200)] {
                    let both = weight(angle, column) + weight(angle + later, 20 - column);
                    assert!((both * 180.0 / PI - 1.0).abs() < 1e-5, "{count}: {angle}, {column}");
                }
            }
        }
    }
}

use std::f64::consts::PI;
use std::sync::Arc;

use crate::GeometryError;
use crate::limits::check_count;

/// Projection angles, in any order, with the weight that each has in the backprojection.
///
/// A weight is half the gap to each neighbour once the angles are folded modulo 180°, and angles
/// that coincide share equally. The weights sum to π unless a wedge is missing.
#[derive(Clone, Debug, PartialEq)]
pub struct Angles {
    radians: Arc<[f64]>,
    weights: Arc<[f64]>,
    missing_wedge: Option<f64>,
}

#[allow(clippy::len_without_is_empty)] // Never empty.
impl Angles {
    /// Angles in degrees.
    pub fn from_degrees(degrees: &[f64]) -> Result<Self, GeometryError> {
        check(degrees)?;
        Ok(Self::weigh(degrees.iter().map(|angle| angle.to_radians()).collect()))
    }

    /// Angles in radians. Values that are plainly degrees are refused; [`Angles::from_degrees`]
    /// makes no such guess.
    pub fn from_radians(radians: &[f64]) -> Result<Self, GeometryError> {
        check(radians)?;
        match span_if_degrees(radians) {
            Some(span) => Err(GeometryError::DegreesAsRadians { count: radians.len(), span }),
            None => Ok(Self::weigh(radians.into())),
        }
    }

    /// `count` even steps from 0° up to, but without, 180°.
    pub fn half_turn(count: usize) -> Result<Self, GeometryError> {
        check_count(count)?;
        Ok(Self::weigh((0..count).map(|k| PI * k as f64 / count as f64).collect()))
    }

    /// The number of angles.
    pub fn len(&self) -> usize {
        self.radians.len()
    }

    /// The angles in radians, in the order given.
    pub fn radians(&self) -> &[f64] {
        &self.radians
    }

    /// Each angle's weight, in radians.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The widest range of directions that the scan leaves out, in radians, if there is one.
    pub fn missing_wedge(&self) -> Option<f64> {
        self.missing_wedge
    }

    /// The same angles, weighted for a scan in which opposite projections see different halves of
    /// the sample: they are folded modulo 360°, and the weights still sum to π.
    #[doc(hidden)]
    #[must_use]
    pub fn over_full_turn(&self) -> Self {
        let halved = Self::weigh(self.radians.iter().map(|angle| angle / 2.0).collect());
        let missing_wedge = halved.missing_wedge.map(|gap| 2.0 * gap);
        Self { radians: self.radians.clone(), weights: halved.weights, missing_wedge }
    }

    /// The same angles with a weight of 1 each, as in the transpose of a projection.
    #[doc(hidden)]
    #[must_use]
    pub fn unweighted(&self) -> Self {
        Self { weights: vec![1.0; self.len()].into(), ..self.clone() }
    }

    /// The same scan, turning the other way.
    #[doc(hidden)]
    #[must_use]
    pub fn negated(&self) -> Self {
        Self { radians: self.radians.iter().map(|angle| -angle).collect(), ..self.clone() }
    }

    /// The middle and the half width of each part of a full turn that has no angles.
    pub(crate) fn gaps_in_turn(&self) -> Vec<[f64; 2]> {
        let (_, wedges) = Self::with_wedges(self.radians.iter().map(|angle| angle / 2.0).collect());
        wedges.into_iter().map(|wedge| wedge.map(|angle| 2.0 * angle)).collect()
    }

    fn weigh(radians: Arc<[f64]>) -> Self {
        Self::with_wedges(radians).0
    }

    fn with_wedges(radians: Arc<[f64]>) -> (Self, Vec<[f64; 2]>) {
        let groups = directions(&radians);
        let count = groups.len();
        let mut gaps: Vec<f64> = groups.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        gaps.push(groups[0].0 + PI - groups[count - 1].0);

        // Filling a wedge from its two edges would draw them as streaks. The 90th percentile
        // stands for the step, so that random and golden-angle scans have no wedges.
        let mut sorted = gaps.clone();
        sorted.sort_by(f64::total_cmp);
        let widest = |step: f64| (4.0 * step).max(5f64.to_radians());
        let mut step = sorted[(count - 1) * 9 / 10];
        // Turns that repeat with jitter make many tight bunches, and the step is between those.
        if sorted.iter().filter(|&&gap| gap <= widest(step)).sum::<f64>() < PI / 5.0 {
            step = step.max(sorted[count.saturating_sub(9)]);
        }
        let is_wedge = |gap: f64| gap > widest(step);
        let missing_wedge = Some(sorted[count - 1]).filter(|&gap| is_wedge(gap));
        let capped = |gap: f64| if is_wedge(gap) { step } else { gap };

        let mut weights = vec![0.0; radians.len()];
        for (index, (_, members)) in groups.iter().enumerate() {
            let share = (capped(gaps[(index + count - 1) % count]) + capped(gaps[index])) / 2.0;
            for &member in members {
                weights[member] = share / members.len() as f64;
            }
        }
        let wedges = groups.iter().zip(&gaps).filter(|&(_, &gap)| is_wedge(gap));
        let wedges = wedges.map(|((start, _), gap)| [start + gap / 2.0, (gap - step) / 2.0]);
        (Self { radians, weights: weights.into(), missing_wedge }, wedges.collect())
    }
}

/// The distinct directions modulo π, ascending, each with the indices of its angles.
fn directions(radians: &[f64]) -> Vec<(f64, Vec<usize>)> {
    // Wide enough for angles stored as f32, and far below any real step.
    let same = (0.01 * PI / radians.len() as f64).min(1e-4);
    let fold = |angle: f64| (angle + same / 2.0).rem_euclid(PI);
    let mut folded: Vec<(f64, usize)> = radians.iter().map(|&angle| fold(angle)).zip(0..).collect();
    folded.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut groups: Vec<(f64, Vec<usize>)> = Vec::new();
    for (direction, index) in folded {
        match groups.last_mut() {
            Some((first, members)) if direction - *first <= same => members.push(index),
            _ => groups.push((direction, vec![index])),
        }
    }
    groups
}

fn check(angles: &[f64]) -> Result<(), GeometryError> {
    check_count(angles.len())?;
    match angles.iter().position(|angle| !angle.is_finite()) {
        None if angles.len() > 1 && angles.iter().all(|&angle| angle == angles[0]) => {
            Err(GeometryError::AnglesEqual(angles.len()))
        }
        None => Ok(()),
        Some(first) => Err(GeometryError::AngleNotFinite {
            bad: angles.iter().filter(|angle| !angle.is_finite()).count(),
            count: angles.len(),
            first,
        }),
    }
}

/// The span of values that cover a round number of degrees but no round number of half turns.
/// Size alone proves nothing: time-resolved scans turn hundreds of times.
fn span_if_degrees(values: &[f64]) -> Option<f64> {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let span = values.iter().copied().fold(low, f64::max) - low;
    if span < 4.0 * PI {
        return None;
    }
    let step = span / (values.len() - 1) as f64;
    // A scan may leave its end point out.
    let either = |test: &dyn Fn(f64) -> bool| test(span) || test(span + step);
    let whole = |value: f64, within: f64| (value - value.round()).abs() < within;

    let golden = (1.0 + 5f64.sqrt()) / 2.0;
    let golden_step = [PI, 2.0 * PI].iter().any(|turn| whole(turn / step - golden, 1e-4));
    let half_turns = either(&|range| whole(range / PI, 1e-3));
    let usual = either(&|range| [180.0, 360.0].iter().any(|r| (range / r - 1.0).abs() < 0.02));
    let round = either(&|range| whole(if span <= 1100.0 { range } else { range / 180.0 }, 1e-3));
    (!golden_step && !half_turns && (usual || round)).then_some(span)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn steps(start: f64, step: f64, count: usize) -> Vec<f64> {
        (0..count).map(|k| start + step * k as f64).collect()
    }

    #[test]
    fn weights_sum_to_pi_for_any_full_coverage() {
        for degrees in [
            steps(0.0, 1.0, 180),
            steps(0.0, 1.0, 181),
            steps(0.0, 1.0, 270),
            steps(720.0, -0.7, 600),
            steps(0.0, 111.246_117_975, 300),
            vec![33.0],
        ] {
            let angles = Angles::from_degrees(&degrees).unwrap();
            assert_abs_diff_eq!(angles.weights().iter().sum::<f64>(), PI, epsilon = 1e-9);
            assert_eq!(angles.missing_wedge(), None);
        }
    }

    #[test]
    fn a_repeated_end_point_shares_its_weight() {
        let radians: Vec<f64> = (0..=180).map(|k| f64::from((k as f32).to_radians())).collect();
        let angles = Angles::from_radians(&radians).unwrap();
        assert_eq!(angles.weights()[0], angles.weights()[180]);
        assert_abs_diff_eq!(angles.weights()[0], 0.5f64.to_radians(), epsilon = 1e-6);
    }

    #[test]
    fn turns_that_repeat_with_jitter_keep_their_weight() {
        let jittered = |k: u32| 6.0 * f64::from(k) + 0.02 * f64::from(k).sin();
        let angles = Angles::from_degrees(&Vec::from_iter((0..1200).map(jittered))).unwrap();
        assert_abs_diff_eq!(angles.weights().iter().sum::<f64>(), PI, epsilon = 1e-9);
    }

    #[test]
    fn many_dropouts_are_wedges() {
        let kept: Vec<_> = steps(0.0, 0.25, 720).into_iter().filter(|a| a % 20.0 < 8.0).collect();
        assert!(Angles::from_degrees(&kept).unwrap().missing_wedge().is_some());
    }

    #[test]
    fn a_stage_that_did_not_turn_is_refused() {
        assert_eq!(Angles::from_radians(&[0.0; 5]), Err(GeometryError::AnglesEqual(5)));
    }

    #[test]
    fn a_missing_wedge_is_capped() {
        let angles = Angles::from_degrees(&steps(-60.0, 2.0, 61)).unwrap();
        assert_abs_diff_eq!(angles.missing_wedge().unwrap(), PI / 3.0, epsilon = 1e-9);
        assert_abs_diff_eq!(angles.weights()[0], 2f64.to_radians(), epsilon = 1e-9);
    }

    #[test]
    fn degrees_are_not_taken_for_radians() {
        for degrees in [
            steps(0.0, 0.5, 360),
            steps(0.0, 0.12, 3001),
            steps(-60.0, 2.0, 61),
            steps(-88.2, 2.0, 91),
            steps(0.03, 0.999, 180),
            steps(0.0, 0.5, 7200),
        ] {
            let error = Angles::from_radians(&degrees).unwrap_err().to_string();
            assert!(error.contains("degrees") && error.contains(&degrees.len().to_string()));
        }
    }

    #[test]
    fn many_turns_and_large_starts_are_legitimate() {
        for radians in [
            steps(0.0, PI / 90.0, 1800),
            steps(0.0, PI / 100.0, 5700),
            steps(1000.0, PI / 180.0, 180),
            steps(0.0, 1.941_611_038_725, 93),
        ] {
            assert!(Angles::from_radians(&radians).is_ok(), "{}", radians.len());
        }
    }

    #[test]
    fn angles_that_are_not_numbers_are_counted() {
        let error = Angles::from_degrees(&[0.0, f64::NAN, 2.0, f64::INFINITY]);
        assert_eq!(error, Err(GeometryError::AngleNotFinite { bad: 2, count: 4, first: 1 }));
    }
}

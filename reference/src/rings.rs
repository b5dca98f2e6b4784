//! The twins of ring removal's two passes over a sinogram: its statistic, and its repair.
//!
//! What to repair is decided between the two, on the host. `decide` is that decision itself
//! and no twin of it, so it is tested against stripes that are known.

pub use backray_math::rings::{Defect, FOLLOW, Repair, Segments};
use backray_math::rings::{USUAL_SIZE, decide};

/// The median; of an even count, the mean of the middle two; of nothing, zero.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => 0.0,
        count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
    }
}

/// Each segment's median second difference: (segments, columns), zero at the two ends.
pub fn segment_medians(sinogram: &[f64], columns: usize) -> Vec<f64> {
    let segments = Segments::new(sinogram.len() / columns);
    let statistic = |segment: usize, column: usize| {
        if column == 0 || column + 1 == columns {
            return 0.0;
        }
        let second_difference = |index: usize| {
            let at = segments.angle(segment, index) * columns + column;
            sinogram[at - 1] - 2.0 * sinogram[at] + sinogram[at + 1]
        };
        median((0..segments.taken).map(second_difference))
    };
    (0..segments.count * columns).map(|at| statistic(at / columns, at % columns)).collect()
}

/// The other statistic: each segment's mean, (segments, columns).
pub fn segment_means(sinogram: &[f64], columns: usize) -> Vec<f64> {
    let segments = Segments::new(sinogram.len() / columns);
    let mean = |at: usize| {
        let span = segments.span(at / columns);
        span.clone().map(|angle| sinogram[angle * columns + at % columns]).sum::<f64>()
            / span.len() as f64
    };
    (0..segments.count * columns).map(mean).collect()
}

/// One repaired value. `read` gives the sinogram at (angle, column).
pub fn repaired(
    read: impl Fn(usize, usize) -> f64,
    angles: usize,
    repairs: &[Repair],
    angle: usize,
    column: usize,
) -> f64 {
    let level = |angle: usize, column: usize| read(angle, column) - repairs[column].offset;
    let bridged = |angle: usize| {
        let [left, right] = repairs[column].neighbours;
        let along =
            if left == right { 0.0 } else { (column - left) as f64 / (right - left) as f64 };
        level(angle, left) + along * (level(angle, right) - level(angle, left))
    };
    match repairs[column].defect {
        Defect::None => level(angle, column),
        Defect::Dead => bridged(angle),
        Defect::Partial => {
            let near = (0..FOLLOW).map(|k| (angle + k).saturating_sub(FOLLOW / 2).min(angles - 1));
            level(angle, column) - median(near.map(|angle| level(angle, column) - bridged(angle)))
        }
    }
}

/// Removes the stripes of one sinogram, (angles, columns). A `strength` of 1 suits most scans.
/// This joins the twins by the decision itself, and so is no check of that.
pub fn remove_stripes(sinogram: &[f64], columns: usize, strength: f64) -> Vec<f64> {
    let statistics = [segment_medians(sinogram, columns), segment_means(sinogram, columns)];
    let repairs = decide(&statistics.concat(), columns, strength, USUAL_SIZE);
    let read = |angle: usize, column: usize| sinogram[angle * columns + column];
    let angles = sinogram.len() / columns;
    (0..sinogram.len())
        .map(|at| repaired(read, angles, &repairs, at / columns, at % columns))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::relative_l2;
    use crate::phantom::Phantom;
    use crate::random::Random;
    use crate::{Angles, Filter, Geometry, Interpolation, Padding, fbp};

    const WIDTH: usize = 384;

    fn slice(sinogram: &[f64]) -> Vec<f64> {
        fbp(sinogram, &geometry(), Filter::Ramp, Padding::Edge, Interpolation::Linear)
    }

    fn geometry() -> Geometry {
        Geometry::new(WIDTH, Angles::half_turn(400).unwrap()).unwrap()
    }

    fn scan(phantom: &Phantom, noise: f64) -> Vec<f64> {
        let mut random = Random::new(1);
        phantom
            .sinogram(&geometry(), 0.0)
            .iter()
            .map(|value| value + noise * random.normal())
            .collect()
    }

    /// The share of the error that `spoil` causes in the slice which remains after the repair.
    fn remaining(noise: f64, spoil: impl Fn(usize, usize, f64) -> f64) -> f64 {
        let clean = scan(&Phantom::specimen(WIDTH, 1), noise);
        let striped: Vec<_> =
            clean.iter().enumerate().map(|(at, &v)| spoil(at / WIDTH, at % WIDTH, v)).collect();
        let truth = slice(&clean);
        relative_l2(&slice(&remove_stripes(&striped, WIDTH, 1.0)), &truth)
            / relative_l2(&slice(&striped), &truth)
    }

    #[test]
    fn clean_scans_are_left_alone() {
        let tube = Phantom::disc(0.8, 0.0, 150.0, 0.008).with_disc(0.8, 0.0, 135.0, -0.005);
        let capillary = Phantom::disc(0.0, 0.0, 120.3, 0.02).with_disc(0.0, 0.0, 116.3, -0.02);
        for phantom in
            [Phantom::specimen(WIDTH, 1), Phantom::disc(0.0, 0.0, 100.0, 0.005), tube, capillary]
        {
            for noise in [0.0, 0.005] {
                let clean = scan(&phantom, noise);
                let harm = relative_l2(&slice(&remove_stripes(&clean, WIDTH, 1.0)), &slice(&clean));
                assert!(harm < 0.01, "{harm} at noise {noise}");
            }
        }
    }

    #[test]
    fn small_samples_and_grains_near_the_axis_are_no_stripes() {
        let pins = [(6.0, 0.0), (10.0, 0.0), (10.0, 2.0), (6.0, 4.0), (8.0, 8.0)];
        let pin = |(radius, off): (f64, f64)| Phantom::disc(0.5 * off, 0.9 * off, radius, 0.05);
        let body = || Phantom::disc(9.0, 3.0, 150.0, 0.003);
        let grains = [(3.0, 4.0), (6.0, 4.0), (6.0, 8.0)]
            .map(|(radius, off)| body().with_disc(0.5 * off, 0.9 * off, radius, 0.5 / radius));
        for (index, phantom) in pins.map(pin).into_iter().chain(grains).enumerate() {
            let clean = scan(&phantom, 0.003);
            let harm = relative_l2(&slice(&remove_stripes(&clean, WIDTH, 1.0)), &slice(&clean));
            assert!(harm < 0.01, "{harm} in phantom {index}");
        }
    }

    #[test]
    fn a_faint_tube_with_one_wall_in_view_is_no_stripe() {
        let geometry = geometry().with_center(349.5).unwrap();
        for thickness in [4.0, 6.0, 12.0, 16.0, 24.0] {
            let tube =
                Phantom::disc(0.0, 0.0, 250.0, 1e-3).with_disc(0.0, 0.0, 250.0 - thickness, -1e-3);
            let mut random = Random::new(1);
            let mut clean = tube.with_disc(30.0, -40.0, 75.0, 8e-3).sinogram(&geometry, 0.0);
            clean.iter_mut().for_each(|value| *value += 0.003 * random.normal());
            let found = remove_stripes(&clean, WIDTH, 1.0);
            let harm = (80..140).map(|at| (found[at] - clean[at]).abs()).fold(0.0, f64::max);
            assert!(harm < 0.005, "{harm} in a wall of {thickness}");
        }
    }

    #[test]
    fn fine_and_wide_stripes_go() {
        let offset = |column: usize| {
            let mut random = Random::new(column as u64);
            let fine = if random.uniform() < 0.1 { 0.03 * random.normal() } else { 0.0 };
            fine + if (100..106).contains(&column) || (250..254).contains(&column) {
                0.03
            } else {
                0.0
            }
        };
        for noise in [0.0, 0.005] {
            let left = remaining(noise, |_, column, value| value + offset(column));
            assert!(left < 0.2, "{left} at noise {noise}");
        }
    }

    #[test]
    fn faint_stripes_in_every_column_go() {
        let mut random = Random::new(2);
        let offsets = Vec::from_iter((0..WIDTH).map(|_| 0.01 * random.normal()));
        let left = remaining(0.003, |_, column, value| value + offsets[column]);
        assert!(left < 0.2, "{left}");
    }

    #[test]
    fn bands_go() {
        let offset = |column| match column {
            90..102 => 0.05,
            230..270 => -0.1,
            _ => 0.0,
        };
        let left = remaining(0.003, |_, column, value| value + offset(column));
        assert!(left < 0.2, "{left}");
    }

    #[test]
    fn partial_and_dead_stripes_go() {
        let partial =
            |angle, column| (90..230).contains(&angle) && [70, 150, 151, 290].contains(&column);
        let left = remaining(0.003, |angle, column, value| {
            value + if partial(angle, column) { 0.08 } else { 0.0 }
        });
        assert!(left < 0.2, "{left}");
        let left =
            remaining(
                0.003,
                |_, column, value| if [90, 220, 221, 222].contains(&column) { 0.3 } else { value },
            );
        assert!(left < 0.2, "{left}");
    }

    #[test]
    fn tiny_sinograms_pass_through() {
        for (angles, columns) in [(1, 1), (3, 2), (2, 7), (40, 3)] {
            let flat = vec![0.5; angles * columns];
            assert_eq!(remove_stripes(&flat, columns, 1.0), flat);
        }
    }
}

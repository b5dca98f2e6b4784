//! Backprojection: each pixel sums what it sees of each projection.

pub use backray_math::Interpolation;
use rayon::prelude::*;

use crate::Geometry;

fn read(interpolation: Interpolation, row: &[f64], position: f64) -> f64 {
    let position = match interpolation {
        Interpolation::Nearest => (position + 0.5).floor(),
        Interpolation::Oversample4 => (4.0 * position + 0.5).floor() / 4.0,
        _ => position,
    };
    let at = |column: f64| {
        if (0.0..row.len() as f64).contains(&column) { row[column as usize] } else { 0.0 }
    };
    let left = position.floor();
    at(left) + (position - left) * (at(left + 1.0) - at(left))
}

/// Backprojects one filtered sinogram, (angles, columns), into one slice, (y, x).
pub fn backproject(
    sinogram: &[f64],
    geometry: &Geometry,
    interpolation: Interpolation,
) -> Vec<f64> {
    sum_over_angles(sinogram, geometry.width(), geometry, |row, position| {
        read(interpolation, row, position)
    })
}

/// How far each pixel of [`backproject`] could move if positions were rounded the other way
/// wherever they lie within `margin` columns of a tie. An f32 kernel may break ties either way.
pub fn tie_slack(
    sinogram: &[f64],
    geometry: &Geometry,
    interpolation: Interpolation,
    margin: f64,
) -> Vec<f64> {
    if interpolation == Interpolation::Linear {
        return vec![0.0; geometry.slice_len()];
    }
    sum_over_angles(sinogram, geometry.width(), geometry, |row, at| {
        (read(interpolation, row, at + margin) - read(interpolation, row, at - margin)).abs()
    })
}

/// Sums what `read` makes of each row of `row_len` values at each pixel's detector position.
pub(crate) fn sum_over_angles(
    sinogram: &[f64],
    row_len: usize,
    geometry: &Geometry,
    read: impl Fn(&[f64], f64) -> f64 + Sync,
) -> Vec<f64> {
    assert_eq!(sinogram.len(), geometry.angles().len() * row_len);
    let angles = geometry.angles();
    let directions: Vec<_> = angles.radians().iter().map(|angle| angle.sin_cos()).collect();
    let (columns, rows) = geometry.roi();
    let mut slice = vec![0.0; geometry.slice_len()];
    slice.par_chunks_mut(columns.len()).zip(rows).for_each(|(line, i)| {
        let (kept, y) = (geometry.kept_columns(i), geometry.offset(i));
        let projections = sinogram.chunks(row_len).zip(angles.weights());
        for ((row, weight), (sin, cos)) in projections.zip(&directions) {
            for (pixel, j) in line.iter_mut().zip(columns.clone()) {
                if kept.contains(&j) {
                    let position = geometry.center() + geometry.offset(j) * cos - y * sin;
                    *pixel += weight * read(row, position);
                }
            }
        }
    });
    slice
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::phantom::Phantom;
    use crate::{Angles, Filter, Padding, fbp};

    #[test]
    fn each_interpolation_reads_as_defined() {
        let read = |interpolation, at| read(interpolation, &[2.0, 10.0], at);
        assert_abs_diff_eq!(read(Interpolation::Linear, 0.3), 4.4);
        assert_eq!(read(Interpolation::Linear, -0.5), 1.0);
        assert_eq!(read(Interpolation::Linear, 2.0), 0.0);
        assert_eq!(read(Interpolation::Nearest, 0.3), 2.0);
        assert_eq!(read(Interpolation::Oversample4, 0.3), 4.0);
    }

    #[test]
    fn an_analytic_disc_comes_back_in_its_place() {
        let geometry = Geometry::new(129, Angles::half_turn(200).unwrap()).unwrap();
        let sinogram = Phantom::disc(30.0, -15.0, 16.0, 2.0).sinogram(&geometry, 0.0);
        let slice = fbp(&sinogram, &geometry, Filter::Hann, Padding::Zero, Interpolation::Linear);
        assert_abs_diff_eq!(slice[(64 - 15) * 129 + 64 + 30], 2.0, epsilon = 0.01);
        assert_abs_diff_eq!(slice[(64 + 15) * 129 + 64 + 30], 0.0, epsilon = 0.02);
    }
}

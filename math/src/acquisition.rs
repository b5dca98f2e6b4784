//! A scan as a list of views, and which detector rows a part of the volume needs.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};
use std::ops::Range;

use crate::{Beam, Geometry, GeometryError, MAX_WIDTH};

/// Rows are counted as needed from this near, since a kernel's f32 position may be that far out.
const ROUNDING: f64 = 0.01;
/// A voxel is kept if shifts take it off either end of the detector in at most this share of the views.
const MISSED: f64 = 0.01;

/// How one projection sees the volume: a 3×4 matrix, kept in factors so that f32 holds it well.
///
/// A point p is counted from the axis and the centre row, along the slice's columns, its rows and
/// the slices. Its magnification is m = 1 / (1 + depth·p), and it is seen at
/// origin + m·(across·p, down·p).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct View {
    pub origin: [f64; 2],
    pub across: [f64; 3],
    pub down: [f64; 3],
    pub depth: [f64; 3],
}

/// All that says where a voxel is seen.
///
/// The volume has as many slices as the detector has rows. Nothing outside this type may assume
/// which rows a slice comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Acquisition {
    geometry: Geometry,
    height: usize,
    beam: Beam,
    largest_shift: f64,
}

impl Acquisition {
    /// On a detector of `height` rows.
    pub fn new(geometry: Geometry, height: usize, beam: Beam) -> Result<Self, GeometryError> {
        let is_near = |place: &f64| place.abs() <= 4.0 * MAX_WIDTH as f64;
        let rules = [
            (
                beam.source_to_axis().is_none_or(|d| d.is_normal() && d > 0.0),
                "the distance from the source to the axis must be a positive number",
            ),
            (beam.tilt().abs() <= FRAC_PI_4, "the tilt must be from -45° to 45°"),
            (
                beam.lamino().abs() < 0.99 * FRAC_PI_2,
                "the laminography angle must be from -89° to 89°",
            ),
            (
                is_near(&beam.center_row(height)),
                "the centre row must be a row number near the detector",
            ),
            (
                beam.peculiarity().is_none() || is_near(&geometry.center()),
                "the rotation axis must be near the detector",
            ),
            (
                [0, geometry.angles().len()].contains(&beam.shifts().len()),
                "there must be one shift for each projection",
            ),
            (
                beam.shifts().as_flattened().iter().all(is_near),
                "a shift must be a finite number of pixels, within the detector's size",
            ),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(GeometryError::Beam(rule));
        }
        let all = Self { geometry, height, largest_shift: beam.largest_shift()[1], beam };
        let farthest = all.heights(0..height).into_iter().fold(0.0, |most, z| z.abs().max(most));
        let (sin, cos) = all.beam.lamino().sin_cos();
        match (all.beam.source_to_axis(), all.radius() * cos + farthest * sin.abs()) {
            (Some(distance), reach) if distance <= 1.05 * reach => {
                Err(GeometryError::SourceInside { distance, reach })
            }
            _ => Ok(all),
        }
    }

    /// The angles, the detector's width and the pixels of each slice.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The detector's rows, and the volume's slices.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The beam.
    pub fn beam(&self) -> &Beam {
        &self.beam
    }

    /// The row that slices are counted from.
    pub fn center_row(&self) -> f64 {
        self.beam.center_row(self.height)
    }

    /// The view of one projection.
    pub fn view(&self, index: usize) -> View {
        let (sin, cos) = self.geometry.angles().radians()[index].sin_cos();
        let mix = |angle: f64, first: [f64; 3], second: [f64; 3]| {
            let (sin, cos) = angle.sin_cos();
            [
                [0, 1, 2].map(|k| first[k] * cos + second[k] * sin),
                [0, 1, 2].map(|k| second[k] * cos - first[k] * sin),
            ]
        };
        let [along, up] = mix(self.beam.lamino(), [-sin, -cos, 0.0], [0.0, 0.0, 1.0]);
        let [across, down] = mix(self.beam.tilt(), [cos, -sin, 0.0], up);
        let [right, below] = self.beam.shift(index);
        let origin = [self.geometry.center() + right, self.center_row() + below];
        View { origin, across, down, depth: along.map(|part| part * self.beam.curvature()) }
    }

    /// Whether each slice is computed from the row of its own number, and from no other.
    pub fn is_planar(&self) -> bool {
        self.beam.peculiarity().is_none()
    }

    /// The detector rows that these slices are computed from. There is always at least one.
    pub fn rows_for(&self, slices: Range<usize>) -> Range<usize> {
        if self.is_planar() {
            return slices;
        }
        let [low, high] =
            self.shadow([slices.start, slices.end - 1].map(|k| k as f64), self.radius());
        let [first, last] =
            [low.floor(), high.ceil()].map(|row| (row as usize).min(self.height - 1));
        first..last + 1
    }

    /// For each slice, the x² + y² in half voxels from which on the mask is zero. A voxel that leaves
    /// the detector's rows in some views would hold only a part of its value, and so is masked.
    pub fn seen_reaches(&self) -> Vec<u32> {
        let mut shifts = Vec::from_iter(self.beam.shifts().iter().map(|shift| shift[1]));
        shifts.sort_by(f64::total_cmp);
        let spared = (MISSED * shifts.len() as f64) as usize;
        let [up, down] = [shifts.get(spared), shifts.iter().rev().nth(spared)]
            .map(|shift| shift.copied().unwrap_or(0.0));
        let is_seen = |slice: usize, squared: u32| {
            let [low, high] =
                self.steady_shadow([slice as f64; 2], f64::from(squared).sqrt() / 2.0);
            low + up >= -1.0 && high + down <= self.height as f64
        };
        let reach = |slice: usize| {
            let whole = (self.geometry.size() as u64).pow(2).min(u32::MAX.into()) as u32;
            if !self.geometry.is_masked() || is_seen(slice, whole) {
                return u32::MAX;
            }
            let longer = |kept: u32, bit: u32| {
                if kept | 1 << bit < whole && is_seen(slice, kept | 1 << bit) {
                    kept | 1 << bit
                } else {
                    kept
                }
            };
            // One more, so that zero keeps nothing.
            (0..u32::BITS).rev().fold(0, longer) + u32::from(is_seen(slice, 0))
        };
        (0..self.height).map(reach).collect()
    }

    /// The lowest and the highest row that see a cylinder about the axis, between two slices.
    pub(crate) fn shadow(&self, slices: [f64; 2], radius: f64) -> [f64; 2] {
        let [low, high] = self.steady_shadow(slices, radius);
        [low - self.largest_shift - ROUNDING, high + self.largest_shift + ROUNDING]
    }

    /// The same with no shifts.
    fn steady_shadow(&self, slices: [f64; 2], radius: f64) -> [f64; 2] {
        let ((lean, upright), (sin, cos)) =
            (self.beam.lamino().sin_cos(), self.beam.tilt().sin_cos());
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        let heights = slices.map(|slice| slice - self.center_row());
        // Rays keep lines straight, so its shadow ends at its rims'.
        for (w, z) in heights.into_iter().flat_map(|z| [(-radius, z), (radius, z)]) {
            let depth = 1.0 + (w * upright + z * lean) * self.beam.curvature();
            let magnification = 1.0 / depth.max(1e-6);
            let row = self.center_row() + magnification * (z * upright - w * lean) * cos;
            let spread = magnification * radius * sin.abs();
            (low, high) = (low.min(row - spread), high.max(row + spread));
        }
        [low, high]
    }

    /// The most rows that any `count` neighbouring slices need.
    pub fn most_rows(&self, count: usize) -> usize {
        if self.is_planar() {
            return count;
        }
        let slab = |first: usize| self.rows_for(first..self.height.min(first + count)).len();
        (0..=self.height.saturating_sub(count)).map(slab).max().unwrap_or(1)
    }

    /// How far from the axis the farthest voxel is that is computed.
    pub fn radius(&self) -> f64 {
        let (x, y) = self.geometry.roi();
        let [x, y] = [x, y].map(|range| {
            self.geometry.offset(range.start).abs().max(self.geometry.offset(range.end - 1).abs())
        });
        let limit = if self.geometry.is_masked() {
            self.geometry.size() as f64 / 2.0
        } else {
            f64::INFINITY
        };
        x.hypot(y).min(limit)
    }

    /// The first and the last of these slices, counted from the centre row.
    fn heights(&self, slices: Range<usize>) -> [f64; 2] {
        [slices.start, slices.end - 1].map(|slice| slice as f64 - self.center_row())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Angles;

    fn acquisition(beam: Beam) -> Result<Acquisition, GeometryError> {
        let degrees = Vec::from_iter((0..72).map(|k| 5.0 * f64::from(k)));
        Acquisition::new(Geometry::new(21, Angles::from_degrees(&degrees)?)?, 41, beam)
    }

    #[test]
    fn a_slab_needs_the_rows_that_its_voxels_fall_on_and_few_more() {
        let cone = Beam::cone(40.0).with_center_row(17.3);
        let shifted = Beam::parallel().with_shifts(&[[0.0, 1.5], [3.0, -1.5]].repeat(36));
        for beam in [
            cone.clone(),
            cone.with_lamino(-0.5).with_tilt(0.03),
            Beam::parallel().with_tilt(0.2),
            shifted,
        ] {
            let scan = acquisition(beam).unwrap();
            for slices in [20..21, 25..28, 0..3, 39..41] {
                let pixels =
                    (0..21).flat_map(|i| scan.geometry.kept_columns(i).map(move |j| [j, i]));
                let points = pixels.flat_map(|[j, i]| slices.clone().map(move |k| [j, i, k]));
                let mut rows = Vec::new();
                for [j, i, k] in points {
                    let point = [j as f64 - 10.0, i as f64 - 10.0, k as f64 - scan.center_row()];
                    let dot =
                        |row: [f64; 3]| (0..3).map(|axis| row[axis] * point[axis]).sum::<f64>();
                    let seen = (0..72)
                        .map(|index| scan.view(index))
                        .map(|view| view.origin[1] + dot(view.down) / (1.0 + dot(view.depth)));
                    rows.extend(
                        seen.flat_map(|row| [row.floor(), row.ceil()])
                            .map(|row| (row as usize).min(40)),
                    );
                }
                let (seen, needed) = (
                    *rows.iter().min().unwrap()..rows.iter().max().unwrap() + 1,
                    scan.rows_for(slices.clone()),
                );
                assert!(
                    needed.start <= seen.start
                        && seen.end <= needed.end
                        && needed.len() <= seen.len() + 2,
                    "{needed:?} for {seen:?}"
                );
                assert!(needed.len() <= scan.most_rows(slices.len()));
            }
        }
        assert_eq!(acquisition(Beam::parallel()).unwrap().rows_for(2..5), 2..5);
    }

    #[test]
    fn impossible_beams_are_refused() {
        for (beam, cause) in [
            (Beam::cone(10.0), "reaches 10.5"),
            (Beam::cone(f64::NAN), "positive"),
            (Beam::parallel().with_tilt(f64::NAN), "tilt"),
            (Beam::parallel().with_lamino(FRAC_PI_2), "laminography"),
            (Beam::parallel().with_shifts(&[[1.0, 0.0]]), "each projection"),
        ] {
            assert!(acquisition(beam).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}

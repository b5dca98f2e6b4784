//! The table of angles, computed in f64 and grouped into dispatches.

use std::ops::Range;

use backray_math::Geometry;

use crate::Result;
use crate::gpu::{Gpu, shader_struct};

/// The shader's fixed-point positions count this many units to a column.
const UNITS: f64 = 8192.0;
/// An axis farther off than this sees nothing either, and would overflow those positions.
const FARTHEST_AXIS: f64 = 200_000.0;

shader_struct!(
    pub(super) struct View {
        base: i32,
        step_x: i32,
        step_y: i32,
        row: u32,
        base_rest: f32,
        rest_x: f32,
        rest_y: f32,
        weight: f32,
    }
);

/// The views that one dispatch sums. They share a quadrant.
pub(super) struct ViewGroup {
    pub(super) views: Range<usize>,
    /// The sinogram rows that they lie among.
    pub(super) angles: Range<usize>,
    /// Whether detector position falls along x, and along y.
    pub(super) mirrored: [bool; 2],
}

pub(super) struct Views {
    table: Vec<View>,
    pub(super) groups: Vec<ViewGroup>,
}

impl Views {
    pub(super) const BYTES: usize = size_of::<View>();

    /// No group reaches across more than `reach` sinogram rows, or has more than `most` views.
    /// Each is padded to a `multiple` of views.
    pub(super) fn new(
        geometry: &Geometry,
        scale: f64,
        reach: usize,
        multiple: usize,
        most: usize,
    ) -> Self {
        let angles = geometry.angles();
        let steps: Vec<_> =
            angles.radians().iter().map(|angle| [angle.cos(), -angle.sin()]).collect();
        let center = geometry.center().clamp(-FARTHEST_AXIS, FARTHEST_AXIS);
        let view = |angle: usize, first_angle: usize| {
            let fixed = |columns: f64| {
                let whole = (columns * UNITS).round();
                (whole as i32, (columns * UNITS - whole) as f32)
            };
            let [x, y] = steps[angle];
            let (base, base_rest) = fixed(center + geometry.offset(0) * (x + y));
            let ((step_x, rest_x), (step_y, rest_y)) = (fixed(x), fixed(y));
            let (row, weight) =
                ((angle - first_angle) as u32, (angles.weights()[angle] * scale) as f32);
            View { base, step_x, step_y, row, base_rest, rest_x, rest_y, weight }
        };

        // A step that is zero but for rounding suits either direction, so 0° and 90° need no
        // dispatch of their own.
        let quadrant = |angle: usize| [steps[angle][0] < -1e-12, steps[angle][1] < 1e-12];
        let (mut table, mut groups) = (Vec::new(), Vec::new());
        for mirrored in [[false, true], [true, true], [true, false], [false, false]] {
            let members: Vec<_> = (0..angles.len()).filter(|&k| quadrant(k) == mirrored).collect();
            let mut left = &members[..];
            while let Some(&first) = left.first() {
                let count = left.partition_point(|&k| k - first < reach).min(most);
                let (start, last) = (table.len(), left[count - 1]);
                table.extend(left[..count].iter().map(|&angle| view(angle, first)));
                let spare = View { weight: 0.0, ..view(last, first) };
                table.resize(start + count.next_multiple_of(multiple), spare);
                groups.push(ViewGroup {
                    views: start..table.len(),
                    angles: first..last + 1,
                    mirrored,
                });
                left = &left[count..];
            }
        }
        Self { table, groups }
    }

    pub(super) fn upload(&self, gpu: &Gpu) -> Result<wgpu::Buffer> {
        gpu.upload(&self.table)
    }
}

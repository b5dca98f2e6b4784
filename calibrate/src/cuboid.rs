//! A small block of values, some of which were not measured.

use rayon::prelude::*;

/// A few slices, or a few frames. What was not measured is NaN, and so is all that is made from it.
#[derive(Clone)]
pub struct Cuboid {
    /// Its columns, its rows and its planes.
    pub sides: [usize; 3],
    /// With the columns innermost.
    pub values: Vec<f32>,
}

impl Cuboid {
    pub(crate) fn strides(&self) -> [usize; 3] {
        [1, self.sides[0], self.sides[0] * self.sides[1]]
    }

    pub(crate) fn plane(&self, index: usize) -> &[f32] {
        &self.values[index * self.strides()[2]..][..self.strides()[2]]
    }

    /// Each value weighed with its two neighbours along an axis.
    pub(crate) fn filtered(&self, axis: usize, [before, own, after]: [f32; 3]) -> Self {
        let (strides, len) = (self.strides(), self.sides[axis]);
        let mut values = vec![f32::NAN; self.values.len()];
        values.par_chunks_mut(self.sides[0]).enumerate().for_each(|(line, out)| {
            let (first, step) = (line * self.sides[0], strides[axis]);
            let columns = match axis {
                0 => 1..len.saturating_sub(1),
                _ if (1..len - 1).contains(&(first / step % len)) => 0..self.sides[0],
                _ => 0..0,
            };
            for column in columns {
                let at = first + column;
                out[column] = before * self.values[at - step]
                    + own * self.values[at]
                    + after * self.values[at + step];
            }
        });
        Self { values, ..*self }
    }

    /// Blurred so many times along each axis, each time by half a value each way.
    #[must_use]
    pub fn blurred(self, times: [usize; 3]) -> Self {
        let axes = (0..3).flat_map(|axis| std::iter::repeat_n(axis, times[axis]));
        axes.fold(self, |cuboid, axis| cuboid.filtered(axis, [0.25, 0.5, 0.25]))
    }

    /// Without the values that are next to a plane's missing ones.
    #[must_use]
    pub fn trimmed(&self) -> Self {
        self.filtered(2, [0.0, 1.0, 0.0])
    }

    /// Its value at a place, by linear interpolation.
    pub(crate) fn at(&self, place: [f64; 3]) -> f32 {
        if (0..3).any(|k| !(0.0..=(self.sides[k] - 1) as f64).contains(&place[k])) {
            return f32::NAN;
        }
        let (strides, whole) = (self.strides(), place.map(|at| at as usize));
        let ways = [0, 1, 2].map(|k| (place[k] - whole[k] as f64) as f32);
        let between = |axis: usize, at: usize, value: &dyn Fn(usize) -> f32| match value(at) {
            low if ways[axis] > 0.0 => low + ways[axis] * (value(at + strides[axis]) - low),
            low => low,
        };
        let first = (0..3).map(|k| whole[k] * strides[k]).sum();
        between(2, first, &|at| between(1, at, &|at| between(0, at, &|at| self.values[at])))
    }
}

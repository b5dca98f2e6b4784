use crate::Monitor;
use crate::kernels::cone::Part;

/// (angles, rows, columns) of projections, or (slices, y, x) of a volume.
pub(crate) type Shape = [usize; 3];

/// For one row: the bad pixels that were made up for, and those that had no good neighbour.
pub(crate) type BadPixels = [u32; 2];

/// The part of a scan that a step is working on.
pub(crate) struct Block<'a> {
    pub(crate) input: Shape,
    pub(crate) output: Shape,
    /// Which projection each of the input's frames is, and which row each of its rows. The last
    /// may be repeated, since a GPU's blocks all have one shape.
    pub(crate) angles: &'a [usize],
    pub(crate) rows: &'a [usize],
    /// The same of the output's rows or slices.
    pub(crate) results: &'a [usize],
    /// Whether its views are the first and the last that a sum takes.
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
    pub(crate) monitor: &'a Monitor,
    /// Takes the count of each row of the output, from a step that mends bad pixels.
    pub(crate) count: &'a (dyn Fn(&[BadPixels]) + Sync),
}

impl Block<'_> {
    /// Its place in a sum. None of its rows may be mirrored.
    pub(super) fn part(&self) -> Part {
        let [views, rows, slices] =
            [self.angles, self.rows, self.results].map(|all| all[0]..all[all.len() - 1] + 1);
        Part { views, rows, slices, is_first: self.is_first, is_last: self.is_last }
    }
}

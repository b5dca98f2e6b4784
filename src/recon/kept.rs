use std::ops::Range;

use crate::{Error, Result};

/// The rows of each frame that are kept between passes, ascending. Each has a slot, from 0 on.
pub(super) struct KeptRows(pub(super) Vec<usize>);

impl KeptRows {
    fn before(&self, row: usize) -> usize {
        self.0.partition_point(|&kept| kept < row)
    }

    /// The slot of the first of these rows, if they are all kept.
    pub(super) fn slot(&self, rows: Range<usize>) -> Result<usize> {
        let slot = self.before(rows.start);
        let lost = || Error::Shape(format!("rows {rows:?} were not kept from the first pass"));
        (self.before(rows.end) - slot == rows.len()).then_some(slot).ok_or_else(lost)
    }

    /// Each run of these rows that is kept: its first slot, and its places among them.
    pub(super) fn among(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let kept = &self.0[self.before(rows.start)..self.before(rows.end)];
        kept.chunk_by(|a, b| a + 1 == *b).map(move |run| {
            (self.before(run[0]), run[0] - rows.start..run[0] - rows.start + run.len())
        })
    }
}

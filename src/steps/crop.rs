//! Drops the columns that were read only for their air.

use std::ops::Range;

use super::{Block, GpuForm, Needs, Shape, Step};
use crate::Result;

/// The columns to keep.
pub(crate) struct Crop(pub(crate) Range<usize>);

impl Step for Crop {
    fn name(&self) -> &'static str {
        "crop"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn output(&self, [angles, ..]: Shape, rows: usize) -> Shape {
        [angles, rows, self.0.len()]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        Ok(values.chunks(block.input[2]).flat_map(|line| &line[self.0.clone()]).copied().collect())
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        None
    }
}

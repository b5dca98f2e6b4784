//! Levels each row of each projection by columns that the sample never covers.

use std::ops::Range;

use backray_math::median;

use super::{Block, GpuForm, Needs, Step};
use crate::Result;

pub(crate) struct Air {
    pub(crate) columns: Range<usize>,
    /// Whether the values are attenuation, and not transmission.
    pub(crate) is_attenuation: bool,
}

impl Step for Air {
    fn name(&self) -> &'static str {
        "air"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        for line in values.chunks_mut(block.input[2]) {
            let air = line[self.columns.clone()].iter().filter(|value| value.is_finite());
            let air = median(air.map(|&value| value.into())) as f32;
            if self.is_attenuation {
                line.iter_mut().for_each(|value| *value -= air);
            } else {
                line.iter_mut().for_each(|value| *value /= air.max(0.0));
            }
        }
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        None
    }
}

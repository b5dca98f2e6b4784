//! Levels projections by pixels that the sample never covers.

use std::ops::Range;

use backray_math::median;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Step};
use crate::frames::{Frames, pieces};
use crate::{Monitor, Result};

pub(crate) struct Air {
    pub(crate) levels: Levels,
    /// Whether the values are attenuation, and not transmission.
    pub(crate) is_attenuation: bool,
}

/// Where the level of air comes from.
pub(crate) enum Levels {
    /// Each row has its own, from these columns.
    Columns(Range<usize>),
    /// Each frame has one.
    Frames(Vec<f32>),
}

impl Levels {
    /// From these columns and rows of each frame.
    pub(crate) fn of_region(
        frames: &dyn Frames,
        [x, y]: [Range<usize>; 2],
        monitor: &Monitor,
    ) -> Result<Self> {
        let [count, _, columns] = frames.shape();
        let of_frame = |frame: usize| {
            monitor.check()?;
            let mut air = Vec::new();
            for band in pieces(y.clone(), frames.rows_per_read()) {
                let rows = frames.read_f32(frame..frame + 1, band)?;
                rows.chunks(columns).for_each(|line| air.extend_from_slice(&line[x.clone()]));
            }
            Ok(level(&air))
        };
        (0..count).into_par_iter().map(of_frame).collect::<Result<_>>().map(Self::Frames)
    }
}

fn level<'a>(air: impl IntoIterator<Item = &'a f32>) -> f32 {
    median(air.into_iter().filter(|value| value.is_finite()).map(|&value| value.into())) as f32
}

impl Step for Air {
    fn name(&self) -> &'static str {
        "air"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        for (index, line) in values.chunks_mut(block.input[2]).enumerate() {
            let air = match &self.levels {
                Levels::Columns(columns) => level(&line[columns.clone()]),
                Levels::Frames(levels) => levels[block.angles[index / block.input[1]]],
            };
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

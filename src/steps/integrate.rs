//! Puts beside each value of a filtered row the row's integral up to there, for a helix.
//!
//! The ramp is the slope of a Hilbert transform, so the integral is that transform, but for a
//! constant. The transform of a sample that is within the view has no mean under the weight
//! 1/√(1 − x²), which gives the constant.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

pub(crate) struct Integrate {
    /// For each column, the share of that weight which lies beyond it.
    offsets: Vec<f32>,
}

impl Integrate {
    pub(crate) fn new(columns: usize) -> Self {
        let beyond = |column: usize| ((2 * column + 1) as f64 / columns as f64 - 1.0).acos() / PI;
        Self { offsets: (0..columns).map(|column| beyond(column) as f32).collect() }
    }
}

impl Step for Integrate {
    fn name(&self) -> &'static str {
        "integrate"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn output(&self, [angles, _, columns]: Shape, rows: usize) -> Shape {
        [angles, rows, 2 * columns]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let (mut pairs, columns) = (zeros(block.output.iter().product())?, self.offsets.len());
        pairs.par_chunks_mut(2 * columns).zip(values.par_chunks(columns)).for_each(
            |(pairs, row)| {
                let mut integral =
                    -row.iter().zip(&self.offsets).map(|(value, share)| value * share).sum::<f32>();
                for (pair, &value) in pairs.as_chunks_mut().0.iter_mut().zip(row) {
                    *pair = [value, integral + 0.5 * value];
                    integral += value;
                }
            },
        );
        Ok(pairs)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Integrate {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let shader = Each::shader("integrate", &[]).file(wgsl!("integrate.wgsl"));
        let each = Each { from: input, to: output, framewise: true, cost: 12 };
        let plan = each.plan_by_rows(context, shader, &context.upload(&self.offsets)?)?;
        Ok(Program::chain([(self.name(), plan)]))
    }
}

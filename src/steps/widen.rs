//! Widens the rows of a half acquisition.

use backray_math::Overlap;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

pub(crate) struct Widen(pub(crate) Overlap);

impl Step for Widen {
    fn name(&self) -> &'static str {
        "widen"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn output(&self, [angles, ..]: Shape, rows: usize) -> Shape {
        [angles, rows, self.0.width]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let Overlap { width, first, weights } = &self.0;
        let mut wide = zeros(block.output.iter().product())?;
        wide.par_chunks_mut(*width).zip(values.par_chunks(weights.len())).for_each(
            |(wide, row)| {
                for ((out, value), weight) in wide[*first..].iter_mut().zip(row).zip(weights) {
                    *out = value * weight;
                }
            },
        );
        Ok(wide)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Widen {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let shader =
            Each::shader("widen", &[]).count("FIRST", self.0.first).file(wgsl!("widen.wgsl"));
        let each = Each { from: input, to: output, framewise: true, cost: 8 };
        let plan = each.plan(context, shader, &context.upload(&self.0.weights)?)?;
        Ok(Program::chain([(self.name(), plan)]))
    }
}

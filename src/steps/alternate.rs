//! Negates every other view. A slice is then the difference between those of the two halves, in which
//! the sample cancels and the noise is as large as in their sum.

use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;

pub(crate) struct Alternate;

const SIGNS: [f32; 2] = [1.0, -1.0];

impl Step for Alternate {
    fn name(&self) -> &'static str {
        "alternate"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Pairs
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let frames = values.par_chunks_mut(block.input[1] * block.input[2]).enumerate();
        frames.for_each(|(index, frame)| {
            frame.iter_mut().for_each(|value| *value *= SIGNS[index % 2])
        });
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Alternate {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let shader = Each::shader("alternate", &[]).file(wgsl!("alternate.wgsl"));
        let each = Each { from: input, to: input, framewise: false, cost: 8 };
        Ok(Program::chain([(self.name(), each.plan(context, shader, &context.upload(&SIGNS)?)?)]))
    }
}

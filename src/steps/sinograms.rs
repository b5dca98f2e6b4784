//! Hands whole sinograms on to a solver.

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;

/// It changes nothing, but makes the last pass one that is cut into rows.
pub(crate) struct Sinograms;

impl Step for Sinograms {
    fn name(&self) -> &'static str {
        "copy"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Sinograms
    }

    fn apply(&self, values: Vec<f32>, _: &Block<'_>) -> Result<Vec<f32>> {
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Sinograms {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let (each, shader) =
            (Each { from: input, to: input, framewise: true, cost: 8 }, Each::shader("copy", &[]));
        let plan = each.plan(context, shader.file(wgsl!("copy.wgsl")), &context.gpu.storage(4)?)?;
        Ok(Program::chain([(self.name(), plan)]))
    }
}

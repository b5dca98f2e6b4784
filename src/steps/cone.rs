//! Backprojection along a cone or a tilted beam.

use std::sync::OnceLock;

use backray_math::Acquisition;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::kernels::{self, Context};
use crate::memory::zeros;
use crate::{Result, cpu};

pub(crate) struct Cone {
    acquisition: Acquisition,
    reaches: OnceLock<Vec<u32>>,
}

impl Cone {
    pub(crate) fn new(acquisition: Acquisition) -> Self {
        Self { acquisition, reaches: OnceLock::new() }
    }
}

impl Step for Cone {
    fn name(&self) -> &'static str {
        "backproject"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Sum(&self.acquisition)
    }

    fn output(&self, _: Shape, slices: usize) -> Shape {
        let [height, width] = self.acquisition.geometry().slice_shape();
        [slices, height, width]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let mut sums = zeros(block.output.iter().product())?;
        self.add(values, block, &mut sums).map(|()| sums)
    }

    fn add(&self, values: Vec<f32>, block: &Block<'_>, sums: &mut [f32]) -> Result<()> {
        cpu::cone::backproject(
            (&self.acquisition, self.reaches.get_or_init(|| self.acquisition.seen_reaches())),
            (&values, block.input[1]),
            block.ranges(),
            sums,
            block.monitor,
        )
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Cone {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let (plan, locator) =
            kernels::cone::plan(context, &self.acquisition, input, output[0], None)?;
        let mut program = Program::default();
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            locator.locate(block.ranges());
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

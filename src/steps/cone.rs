//! Backprojection along any views.

use std::sync::OnceLock;

use backray_math::Acquisition;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::kernels::{self, Context};
use crate::memory::zeros;
use crate::{Result, cpu};

pub(crate) struct Cone {
    acquisition: Acquisition,
    on_cpu: OnceLock<cpu::cone::Backprojector>,
}

impl Cone {
    pub(crate) fn new(acquisition: Acquisition) -> Self {
        Self { acquisition, on_cpu: OnceLock::new() }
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
        let [height, width] = self.acquisition.volume().slice_shape();
        [slices, height, width]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let mut sums = zeros(block.output.iter().product())?;
        self.add(values, block, &mut sums).map(|()| sums)
    }

    fn add(&self, values: Vec<f32>, block: &Block<'_>, sums: &mut [f32]) -> Result<()> {
        let kernel = self.on_cpu.get_or_init(|| cpu::cone::Backprojector::new(&self.acquisition));
        kernel.add(&values, block.input[1], block.part(), sums, block.monitor)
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
        program.host(self.name(), Program::INPUT, move |_, _, block| locator.locate(block.part()));
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

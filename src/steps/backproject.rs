//! Backprojection of a parallel beam, pixel by pixel.

use std::sync::OnceLock;

use backray_math::{Acquisition, Geometry, Interpolation};

use super::{Block, Footprint, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::cpu::{Backprojector, LANES};
use crate::kernels::backproject::params::BackprojectKernel;
use crate::kernels::{Backprojection, Context, Element, Layout, Transpose};
use crate::memory::zeros;
use crate::{Error, Result};

pub(crate) struct Backproject {
    acquisition: Acquisition,
    geometry: Geometry,
    interpolation: Interpolation,
    scale: f64,
    on_cpu: OnceLock<Backprojector>,
}

impl Backproject {
    pub(crate) fn new(
        acquisition: Acquisition,
        geometry: Geometry,
        interpolation: Interpolation,
        scale: f64,
    ) -> Self {
        Self { acquisition, geometry, interpolation, scale, on_cpu: OnceLock::new() }
    }
}

impl Step for Backproject {
    fn name(&self) -> &'static str {
        "backproject"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Views(&self.acquisition)
    }

    fn output(&self, _: Shape, slices: usize) -> Shape {
        let [height, width] = self.geometry.slice_shape();
        [slices, height, width]
    }

    fn footprint(&self) -> Footprint {
        let cpu_bytes = Backprojector::scratch_size(&self.geometry);
        Footprint { cpu_bytes, cpu_rows: LANES, ..Footprint::PLAIN }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let kernel = self
            .on_cpu
            .get_or_init(|| Backprojector::new(&self.geometry, self.interpolation, self.scale));
        let mut slices = zeros(block.output.iter().product())?;
        kernel.apply(&values, &mut slices, block.monitor)?;
        Ok(slices)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Backproject {
    fn plan(
        &self,
        context: &Context,
        Sizes { input: [angles, rows, columns], .. }: Sizes,
    ) -> Result<Program> {
        let &Self { interpolation, scale, .. } = self;
        // Cutting the angles to fit would change the order of the sums with the slab's size.
        if rows > 1 {
            let bytes = 4 * (angles * rows * columns) as u64 + context.gpu.alignment();
            Error::check_limit("bytes in one binding", bytes, context.gpu.max_binding())?;
        }
        // So would the other tiles of the table's row for single slices.
        let params =
            context.params(BackprojectKernel { interpolation, one_slice: false }, None, false)?;
        let work = Backprojection::new(&self.geometry).slices(rows).params(params);
        let work = work.layout(Layout::Interleaved).interpolation(interpolation).scale(scale);
        let interleave = Transpose::new(rows, columns, Element::F32).batch(angles);
        let interleave = (rows > 1).then(|| interleave.plan(context)).transpose()?;
        let interleave = interleave.map(|plan| ("transpose", plan));
        Ok(Program::chain(interleave.into_iter().chain([(self.name(), work.plan(context)?)])))
    }
}

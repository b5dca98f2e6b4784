//! Backprojection of a parallel beam in Fourier space.
//!
//! It is a NUFFT, like gridrec: it transforms the rows, gathers their spectra onto a grid with no
//! atomics, and takes one 2-D FFT. The spectra are multiplied by sinc² and kept to twice Nyquist,
//! which makes the result match linear interpolation.

use std::sync::OnceLock;

use backray_math::{Acquisition, Geometry};

use super::{Block, Footprint, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::cpu::{Gridder, LANES};
use crate::kernels::{Context, gridding};
use crate::memory::huge_zeros;

pub(crate) struct Fourier {
    acquisition: Acquisition,
    geometry: Geometry,
    scale: f64,
    on_cpu: OnceLock<Gridder>,
}

impl Fourier {
    pub(crate) fn new(acquisition: Acquisition, geometry: Geometry, scale: f64) -> Self {
        Self { acquisition, geometry, scale, on_cpu: OnceLock::new() }
    }
}

impl Step for Fourier {
    fn name(&self) -> &'static str {
        "gridding"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Views(&self.acquisition)
    }

    fn output(&self, _: Shape, slices: usize) -> Shape {
        let [height, width] = self.geometry.slice_shape();
        [slices, height, width]
    }

    fn footprint(&self) -> Footprint {
        let cpu_bytes = Gridder::scratch_size(&self.geometry);
        Footprint { cpu_bytes, cpu_rows: LANES, ..Footprint::GRIDS }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let kernel = self.on_cpu.get_or_init(|| Gridder::new(&self.geometry, self.scale));
        let mut slices = huge_zeros(block.output.iter().product())?;
        kernel.apply(&values, &mut slices, block.monitor)?;
        Ok(slices)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Fourier {
    fn plan(
        &self,
        context: &Context,
        Sizes { output: [slices, ..], .. }: Sizes,
    ) -> Result<Program> {
        gridding::plans(context, &self.geometry, slices, self.scale).map(Program::chain)
    }
}

//! Makes a [`Context`], which takes some of the kernels that are planned on one.

use super::context::verdict;
use super::workload::Workload;
use super::{BitReversal, Context, Element};
use crate::gpu::{Adapter, Compiler, Gpu, Mode};
use crate::params::{Row, Table};
use crate::{Error, Result};

impl Context {
    /// Opens a device with the limits and features that the kernels can use.
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let (device, queue) = adapter.open()?;
        let context = Self::compiled_by(adapter.compiler(), &device, &queue);
        // NVIDIA's OpenGL 3.3 context claims compute shaders, and then compiles none.
        if adapter.info().backend == wgpu::Backend::Gl {
            let unfit = |error| {
                Error::NoAdapter(format!("{adapter} cannot compile compute shaders: {error}"))
            };
            BitReversal::new(2, Element::F32).plan(&context).map_err(unfit)?;
        }
        Ok(context)
    }

    /// Works on your own device. Its parameters come from the table and the user's tuned file.
    ///
    /// A DX12 device gets the short shaders that FXC needs, unless it has a feature that shows DXC
    /// to be its compiler: `SUBGROUP`, `SHADER_F16` or `SHADER_INT64`.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::compiled_by(Compiler::guess(device), device, queue)
    }

    fn compiled_by(compiler: Option<Compiler>, device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let gpu = Gpu::new(device, queue, Mode::new(device.adapter_info().backend, compiler));
        Self { table: Table::load(&gpu.info).into(), gpu: gpu.into(), check }
    }
}

/// A driver that rounds less well than those which the tests have met is not yet wrong.
const LEEWAY: f64 = 10.0;

fn check(context: &Context, row: &Row, is_tuned: bool) -> Result<bool> {
    let (workload, params) = (Workload::awkward(context, row.kernel.parse()?), row.params.typed()?);
    verdict(workload.and_then(|workload| {
        let error = workload.error(&workload.trial(params)?)?;
        Ok(error <= workload.tolerance(params) * if is_tuned { 1.0 } else { LEEWAY })
    }))
}

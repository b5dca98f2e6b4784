use std::fmt;
use std::sync::Arc;

use super::{BitReversal, Element};
use crate::gpu::{Adapter, Fault, Gpu, Source};
use crate::params::{Choice, Kernel, Params, Table};
use crate::{Error, Result};

/// A device with its parameter table and its compiled shaders. Clones share them.
#[derive(Clone)]
pub struct Context {
    pub(crate) gpu: Arc<Gpu>,
    table: Arc<Table>,
}

impl Context {
    /// Opens a device with the limits and features that the kernels can use.
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let (device, queue) = adapter.open()?;
        let context = Self::new(&device, &queue);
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
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let gpu = Gpu::new(device, queue, false, None);
        Self { table: Table::load(&gpu.info).into(), gpu: gpu.into() }
    }

    /// Takes parameters from another table.
    #[must_use]
    pub fn with_table(self, table: Table) -> Self {
        Self { table: table.into(), ..self }
    }

    /// Whether shaders keep wgpu's bounds checks. By default they do not: plans validate every
    /// size, and the checks slow some kernels severalfold.
    #[must_use]
    pub fn with_bounds_checks(self, checked: bool) -> Self {
        Self { gpu: Gpu::new(self.device(), self.queue(), checked, self.gpu.fault).into(), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_fault(self, fault: Fault) -> Self {
        Self {
            gpu: Gpu::new(self.device(), self.queue(), self.gpu.checked, Some(fault)).into(),
            ..self
        }
    }

    /// Every shader compiled so far.
    #[doc(hidden)]
    pub fn sources(&self) -> Vec<Source> {
        self.gpu.sources()
    }

    /// The device.
    pub fn device(&self) -> &wgpu::Device {
        &self.gpu.device
    }

    /// Its queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.gpu.queue
    }

    /// A new buffer for plans that holds `data`, rounded up to whole words.
    pub fn upload<T: bytemuck::Pod>(&self, data: &[T]) -> Result<wgpu::Buffer> {
        self.gpu.upload(data)
    }

    /// The contents of a buffer with `COPY_SRC` usage, once the work submitted so far is done.
    pub fn download<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>> {
        self.gpu.download(buffer)
    }

    /// Runs a plan from host memory to host memory, for the Python package.
    #[doc(hidden)]
    pub fn apply(&self, plan: &super::Plan, data: &[u8], out: &mut [u8]) -> Result<()> {
        let (input, output) = (self.gpu.upload(data)?, self.gpu.storage(out.len() as u64)?);
        plan.run(input.slice(..), output.slice(..))?;
        self.gpu.read_back(&output, |bytes| out.copy_from_slice(&bytes[..out.len()]))
    }

    /// The parameters that a kernel gets on this device at full precision, and from which row.
    pub fn choice(&self, kernel: Kernel) -> Result<Choice> {
        self.table.choose(kernel, &self.gpu.limits, false)
    }

    /// The caller's parameters, checked, or else the table's.
    pub(crate) fn params(
        &self,
        kernel: Kernel,
        given: Option<Params>,
        low_precision: bool,
    ) -> Result<Params> {
        match given {
            Some(params) => params.check(kernel, &self.gpu.limits).map(|()| params),
            None => Ok(self.table.choose(kernel, &self.gpu.limits, low_precision)?.params),
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({} on {})", self.gpu.info.name, self.gpu.info.backend)
    }
}

/// [`Context::params`] as the kernel's own type, which the check has made certain.
macro_rules! typed_params {
    ($variant:ident, $context:expr, $kernel:expr, $given:expr, $low_precision:expr) => {
        match $context.params($kernel, $given.map(Params::$variant), $low_precision)? {
            Params::$variant(params) => params,
            other => return Err(Error::Parameter(format!("{other} do not suit {}", $kernel))),
        }
    };
}
pub(crate) use typed_params;

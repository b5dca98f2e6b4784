use std::fmt;
use std::sync::Arc;

use super::tunable::Tunable;
use crate::Result;
use crate::gpu::{Fault, Gpu, ShaderText, Wgsl};
use crate::params::{Row, Table};

/// A device with its parameter table and its compiled shaders. Clones share them.
#[derive(Clone)]
pub struct Context {
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) table: Arc<Table>,
    /// Whether a row passes its kernel's check.
    pub(super) check: fn(&Self, &Row) -> bool,
}

impl Context {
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
    pub fn sources(&self) -> Vec<ShaderText> {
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

    /// The caller's parameters, checked, or else the table's.
    pub(crate) fn params<K: Tunable>(
        &self,
        kernel: K,
        given: Option<K::Params>,
        low_precision: bool,
    ) -> Result<K::Params> {
        let (limits, trusted) = (&self.gpu.limits, |row: &Row| self.trusts(row, K::SHADERS));
        match given {
            Some(params) => kernel.fits(params, limits).map(|()| params),
            None => Ok(kernel.choose(&self.table, limits, low_precision, &trusted)?.0),
        }
    }

    pub(super) fn trusts(&self, row: &Row, shaders: &[Wgsl]) -> bool {
        self.table.trusts(row, &Wgsl::fingerprint(shaders), || (self.check)(self, row))
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({} on {})", self.gpu.info.name, self.gpu.info.backend)
    }
}

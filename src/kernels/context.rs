use std::fmt;
use std::sync::Arc;

use super::tunable::{Demands, Tunable};
use crate::gpu::{Compiler, Fault, Gpu, Mode, ShaderText, Wgsl};
use crate::params::{Check, Row, Table};
use crate::{Error, Result};

/// A device with its parameter table and its compiled shaders. Clones share them.
#[derive(Clone)]
pub struct Context {
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) table: Arc<Table>,
    /// Whether a row passes its kernel's check. It is told if the row is a tuned one.
    pub(super) check: fn(&Self, &Row, bool) -> Result<bool>,
}

impl Context {
    /// Takes parameters from another table.
    #[must_use]
    pub fn with_table(self, table: Table) -> Self {
        Self { table: table.into(), ..self }
    }

    /// Whether shaders keep wgpu's bounds checks. By default they do, except on Vulkan, where the
    /// checks are known to slow some kernels severalfold. Plans validate every size either way.
    #[must_use]
    pub fn with_bounds_checks(self, checked: bool) -> Self {
        self.in_mode(Mode { checked, ..self.gpu.mode })
    }

    #[doc(hidden)]
    pub fn has_bounds_checks(&self) -> bool {
        self.gpu.mode.checked
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_fault(self, fault: Fault) -> Self {
        self.in_mode(Mode { fault: Some(fault), ..self.gpu.mode })
    }

    /// Makes the shaders that this compiler would get, on any back end.
    #[doc(hidden)]
    #[must_use]
    pub fn with_compiler(self, compiler: Compiler) -> Self {
        self.in_mode(Mode { compiler: Some(compiler), ..self.gpu.mode })
    }

    /// The same device and table, with no shaders compiled yet.
    pub(super) fn in_mode(&self, mode: Mode) -> Self {
        Self { gpu: Gpu::new(self.device(), self.queue(), mode).into(), ..self.clone() }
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

    /// [`Context::download`] without blocking the thread, which is the only way in a browser.
    ///
    /// A browser reports a refused shader or buffer after the call that made it has returned. Such
    /// an error is returned from here, and from then on: go on with a new context.
    pub async fn download_async<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Result<Vec<T>> {
        self.gpu.fetch(buffer).await
    }

    /// The caller's parameters, checked, or else the table's.
    pub(crate) fn params<K: Tunable>(
        &self,
        kernel: K,
        given: Option<K::Params>,
        low_precision: bool,
    ) -> Result<K::Params> {
        match given {
            Some(params) => kernel.fits(params, &self.gpu.limits).map(|()| params),
            None => self.checking(K::SHADERS, true, |check| {
                Ok(kernel.choose(&self.table, self.demands(low_precision), Some(check))?.0)
            }),
        }
    }

    pub(super) fn demands(&self, low_precision: bool) -> Demands<'_> {
        Demands { limits: &self.gpu.limits, low_precision, short: self.gpu.has_fxc() }
    }

    /// Gives `look_up` the way to check rows of a kernel with these shaders.
    pub(super) fn checking<T>(
        &self,
        shaders: &[Wgsl],
        runs: bool,
        look_up: impl FnOnce(Check<'_>) -> T,
    ) -> T {
        let verdict = &|row: &Row, is_tuned: bool| {
            // A kernel may look up another, which must not start a check of its own.
            (self.check)(&self.for_check().with_table(self.table.unchecked()), row, is_tuned)
        };
        let fingerprint = &Wgsl::fingerprint(shaders);
        look_up(Check { fingerprint, mode: &self.gpu.mode.to_string(), verdict, runs })
    }

    /// Refuses the device unless a kernel that has no rows agrees with its twin. `compare` runs the
    /// two on a small case, once for each device and driver, and returns whether they agree.
    pub(crate) fn vouch(
        &self,
        kernel: &str,
        compare: impl Fn(&Self) -> Result<bool>,
    ) -> Result<()> {
        let mode = self.gpu.mode.to_string();
        self.table
            .vouch(kernel, &mode, |table| verdict(compare(&self.for_check().with_table(table))))
    }

    /// A `Gpu` of its own does not wait for a run, which may be waiting for this thread.
    fn for_check(&self) -> Self {
        self.in_mode(self.gpu.mode.for_check())
    }
}

/// A shader that will not compile or run has failed. A lack of memory says nothing about it.
pub(super) fn verdict(compared: Result<bool>) -> Result<bool> {
    match compared {
        Err(error @ Error::Gpu(_)) => {
            log::debug!("{error}");
            Ok(false)
        }
        compared => compared,
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({} on {})", self.gpu.info.name, self.gpu.info.backend)
    }
}

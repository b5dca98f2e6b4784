//! A device, with its buffers and its compiled pipelines.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages};

use super::guard::guard;
use super::pace::first_budget;
use super::pending::PendingErrors;
use super::{Compiler, Fault, Pipeline, Shader, ShaderText, Slot, memory};
use crate::{Error, Result};

pub(super) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// How a device's shaders are made and run.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// Whether shaders keep wgpu's bounds checks.
    pub(crate) checked: bool,
    pub(crate) compiler: Option<Compiler>,
    pub(crate) fault: Option<Fault>,
}

impl Mode {
    /// Only on Vulkan has it been measured what leaving out the checks gains.
    pub(crate) fn new(backend: wgpu::Backend, compiler: Option<Compiler>) -> Self {
        Self { checked: backend != wgpu::Backend::Vulkan, compiler, fault: Fault::asked() }
    }

    /// For a check of the shaders, which a fault that is meant for a run must not meet.
    pub(crate) fn for_check(self) -> Self {
        Self { fault: self.fault.filter(|fault| matches!(fault, Fault::Miscompile(..))), ..self }
    }
}

/// All of it that changes what a driver is given.
impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.checked { "with bounds checks" } else { "without bounds checks" })?;
        self.compiler.map_or(Ok(()), |compiler| write!(f, ", by {compiler}"))
    }
}

/// What one run leaves for the next.
pub(super) struct RunState {
    /// How much work fits in one submission, learnt from the submissions so far.
    pub(super) budget: f64,
    /// The receipts' counter and its copy for the host.
    pub(super) receipts: Option<(Buffer, Buffer)>,
    /// Where the count stood after the last run.
    pub(super) counted: u32,
}

pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(crate) info: wgpu::AdapterInfo,
    pub(crate) mode: Mode,
    pub(super) pending_errors: PendingErrors,
    pub(super) runner: Mutex<RunState>,
    /// Held while waiting for the runner, so that a busy thread cannot take it again and again.
    pub(super) turnstile: Mutex<()>,
    /// Buffers that were handed back, or `None` while none is to be kept.
    pub(super) spares: Mutex<Option<Vec<Buffer>>>,
    pipelines: Mutex<HashMap<ShaderText, Arc<Pipeline>>>,
}

impl Gpu {
    pub(crate) fn new(device: &wgpu::Device, queue: &wgpu::Queue, mode: Mode) -> Self {
        let info = device.adapter_info();
        Self {
            device: device.clone(),
            queue: queue.clone(),
            limits: device.limits(),
            runner: Mutex::new(RunState {
                budget: first_budget(info.device_type),
                receipts: None,
                counted: 0,
            }),
            info,
            mode,
            pending_errors: PendingErrors::default(),
            turnstile: Mutex::default(),
            spares: Mutex::default(),
            pipelines: Mutex::default(),
        }
    }

    /// Whether shaders must be short, because FXC compiles them.
    pub(crate) fn has_fxc(&self) -> bool {
        self.mode.compiler == Some(Compiler::Fxc)
    }

    /// OpenGL has one context, and wgpu panics in a thread that waits long for it.
    pub(crate) fn is_serial(&self) -> bool {
        self.info.backend == wgpu::Backend::Gl
    }

    /// Whether its buffers take the host's memory.
    pub(crate) fn shares_memory(&self) -> bool {
        memory::is_shared(self.info.device_type, self.mode.fault)
    }

    /// The bytes that a card with memory of its own has left, if that can be known.
    pub(crate) fn free_memory(&self) -> Option<u64> {
        (!self.shares_memory()).then(|| memory::free(&self.device, self.mode.fault))?
    }

    /// The most bytes in one buffer. A browser may allow more than its 32-bit `usize` counts.
    pub(crate) fn max_buffer(&self) -> u64 {
        self.limits.max_buffer_size.min(isize::MAX as u64)
    }

    /// The most bytes in one binding. Several back ends index with signed 32-bit offsets.
    pub(crate) fn max_binding(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min((1 << 31) - 256) & !15
    }

    /// What a storage binding's offset must be a multiple of, for the device and for any vector.
    pub(crate) fn alignment(&self) -> u64 {
        self.limits.min_storage_buffer_offset_alignment.max(16).into()
    }

    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guard(&self.device, &self.pending_errors, work)
    }

    pub(crate) fn buffer(&self, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        if matches!(self.mode.fault, Some(Fault::RefuseAllocation(most)) if bytes > most) {
            return Err(Error::OutOfMemory);
        }
        self.create(bytes, usage, false)
    }

    /// A buffer for kernels to read and write, and to copy to and from.
    pub(crate) fn storage(&self, bytes: u64) -> Result<Buffer> {
        self.buffer(bytes, STORAGE)
    }

    /// Compiles a shader, once. `slots` are its own bindings, which follow `launch.wgsl`'s three.
    pub(crate) fn compile(&self, shader: Shader, slots: &[(u32, Slot)]) -> Result<Arc<Pipeline>> {
        let source = shader.finish()?;
        let cache = || self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = cache().get(&source) {
            return Ok(pipeline.clone());
        }
        let mut compiled = source.clone();
        if let Some(Fault::Miscompile(name, text)) = self.mode.fault
            && source.name.starts_with(name)
            && source.text.contains(text)
        {
            compiled.text = source.text.replace("run(group, thread);", "");
        }
        let create = || Ok(Pipeline::new(&self.device, &compiled, slots, self.mode.checked));
        let pipeline = Arc::new(self.guard(create)?);
        cache().insert(source, pipeline.clone());
        Ok(pipeline)
    }

    pub(crate) fn sources(&self) -> Vec<ShaderText> {
        self.pipelines.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    fn create(&self, bytes: u64, usage: BufferUsages, mapped: bool) -> Result<Buffer> {
        Error::check_limit("bytes in one buffer", bytes, self.max_buffer())?;
        if usage == STORAGE && !self.shares_memory() {
            memory::check_room(&self.device, self.mode.fault, bytes)?;
        }
        let size = bytes.max(4).next_multiple_of(4);
        // The label tells these from the host's buffers in the allocator's report.
        let label = (usage == STORAGE).then_some("storage");
        let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: mapped };
        self.guard(|| Ok(self.device.create_buffer(&descriptor)))
    }

    fn filled(&self, bytes: &[u8], usage: BufferUsages) -> Result<Buffer> {
        let buffer = self.create(bytes.len() as u64, usage, true)?;
        self.guard(|| {
            let mut view = buffer.get_mapped_range_mut(..).map_err(Error::gpu)?;
            view.slice(..bytes.len()).copy_from_slice(bytes);
            drop(view);
            buffer.unmap();
            Ok(())
        })?;
        Ok(buffer)
    }

    pub(crate) fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer> {
        self.filled(bytemuck::cast_slice(data), STORAGE)
    }

    pub(crate) fn uniforms(&self, bytes: &[u8]) -> Result<Buffer> {
        self.filled(bytes, BufferUsages::UNIFORM)
    }
}

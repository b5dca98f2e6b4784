//! A device, with its compiled pipelines and with wgpu's errors turned into ours.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use wgpu::{BindingType, BufferBindingType, BufferUsages, ErrorFilter};

use super::Source;
use super::runner::Runner;
use crate::{Error, Result};

/// A failure that the tests bring about on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Fault {
    /// The dispatch with this number in each run is left out.
    DropDispatch(u32),
    /// The device is destroyed before the dispatch with this number in a run.
    LoseDevice(u32),
    /// Buffers larger than this many bytes are refused.
    RefuseAllocation(u64),
}

/// What a shader expects at one binding.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Uniform,
    Read,
    Write,
    Texture,
    Sampler,
    WriteTexture(wgpu::TextureFormat),
}

pub(crate) struct Pipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(crate) info: wgpu::AdapterInfo,
    /// Whether shaders keep wgpu's bounds checks.
    pub(crate) checked: bool,
    pub(crate) fault: Option<Fault>,
    pub(super) runner: Mutex<Runner>,
    /// Held while waiting for the runner, so that a busy thread cannot take it again and again.
    pub(super) turnstile: Mutex<()>,
    pipelines: Mutex<HashMap<Source, Arc<Pipeline>>>,
}

impl Gpu {
    pub(crate) fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        checked: bool,
        fault: Option<Fault>,
    ) -> Self {
        let info = device.adapter_info();
        Self {
            device: device.clone(),
            queue: queue.clone(),
            limits: device.limits(),
            runner: Mutex::new(Runner::new(info.device_type)),
            info,
            checked,
            fault,
            turnstile: Mutex::default(),
            pipelines: Mutex::default(),
        }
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
        guard(&self.device, work)
    }

    pub(crate) fn buffer(&self, bytes: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        if matches!(self.fault, Some(Fault::RefuseAllocation(most)) if bytes > most) {
            return Err(Error::OutOfMemory);
        }
        super::buffer::create(&self.device, bytes, usage, false)
    }

    /// A buffer for kernels to read and write, and to copy to and from.
    pub(crate) fn storage(&self, bytes: u64) -> Result<wgpu::Buffer> {
        self.buffer(bytes, super::buffer::STORAGE)
    }

    /// Compiles a shader, once. `slots` are its own bindings, which follow `launch.wgsl`'s three.
    pub(crate) fn compile(&self, source: Source, slots: &[(u32, Slot)]) -> Result<Arc<Pipeline>> {
        let cache = || self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = cache().get(&source) {
            return Ok(pipeline.clone());
        }
        let pipeline = Arc::new(self.guard(|| self.create_pipeline(&source, slots))?);
        cache().insert(source, pipeline.clone());
        Ok(pipeline)
    }

    pub(crate) fn sources(&self) -> Vec<Source> {
        self.pipelines.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    fn create_pipeline(&self, source: &Source, slots: &[(u32, Slot)]) -> Result<Pipeline> {
        let label = Some(source.name);
        let launch = [(0, Slot::Uniform), (1, Slot::Uniform), (2, Slot::Write)];
        let entry = |&(binding, slot): &(u32, Slot)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: slot.binding_type(),
            count: None,
        };
        let entries: Vec<_> = launch.iter().chain(slots).map(entry).collect();
        let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });

        let text = wgpu::ShaderSource::Wgsl(source.text.as_str().into());
        let descriptor = wgpu::ShaderModuleDescriptor { label, source: text };
        let module = if self.checked {
            self.device.create_shader_module(descriptor)
        } else {
            let checks = wgpu::ShaderRuntimeChecks::unchecked();
            // SAFETY: only plans run these shaders. A plan validates every size and binds every
            // element that its shader indexes; all loops are bounded, and no divisor is zero.
            unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
        };
        for message in pollster::block_on(module.get_compilation_info()).messages {
            log::debug!("{}", message.message);
        }
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: 0,
            })),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Ok(Pipeline { pipeline, layout })
    }
}

/// Runs `work`, and returns what wgpu reports meanwhile instead of letting it panic.
pub(super) fn guard<T>(device: &wgpu::Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let result = work();
    let errors: Vec<_> =
        scopes.into_iter().rev().filter_map(|s| pollster::block_on(s.pop())).collect();
    match errors.first() {
        None => result,
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory),
        Some(error) => Err(Error::gpu(error)),
    }
}

impl Slot {
    fn binding_type(self) -> BindingType {
        let buffer =
            |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let view_dimension = wgpu::TextureViewDimension::D2;
        match self {
            Self::Uniform => buffer(BufferBindingType::Uniform),
            Self::Read => buffer(BufferBindingType::Storage { read_only: true }),
            Self::Write => buffer(BufferBindingType::Storage { read_only: false }),
            Self::Texture => BindingType::Texture {
                sample_type: wgpu::TextureSampleType::Float { filterable: true },
                view_dimension,
                multisampled: false,
            },
            Self::Sampler => BindingType::Sampler(wgpu::SamplerBindingType::Filtering),
            Self::WriteTexture(format) => BindingType::StorageTexture {
                access: wgpu::StorageTextureAccess::WriteOnly,
                format,
                view_dimension,
            },
        }
    }
}

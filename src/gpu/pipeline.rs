//! A compiled shader.

use futures_util::FutureExt;
use wgpu::{BindingType, BufferBindingType};

use super::ShaderText;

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

impl Pipeline {
    /// `checked` keeps wgpu's bounds checks.
    pub(super) fn new(
        device: &wgpu::Device,
        source: &ShaderText,
        slots: &[(u32, Slot)],
        checked: bool,
    ) -> Self {
        let label = Some(source.name);
        let launch = [(0, Slot::Uniform), (1, Slot::Uniform), (2, Slot::Write)];
        let entry = |&(binding, slot): &(u32, Slot)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: slot.binding_type(),
            count: None,
        };
        let entries: Vec<_> = launch.iter().chain(slots).map(entry).collect();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });

        let text = wgpu::ShaderSource::Wgsl(source.text.as_str().into());
        let descriptor = wgpu::ShaderModuleDescriptor { label, source: text };
        let module = if checked {
            device.create_shader_module(descriptor)
        } else {
            let checks = wgpu::ShaderRuntimeChecks::unchecked();
            // SAFETY: only plans run these shaders. A plan validates every size and binds every
            // element that its shader indexes; all loops are bounded, and no divisor is zero.
            unsafe { device.create_shader_module_trusted(descriptor, checks) }
        };
        // A browser has not answered yet, and prints them itself.
        let info = module.get_compilation_info().now_or_never();
        for message in info.into_iter().flat_map(|info| info.messages) {
            log::debug!("{}", message.message);
        }
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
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
        Self { pipeline, layout }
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

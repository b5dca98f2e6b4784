//! Compiles a shader as wgpu would, and reads `VK_KHR_pipeline_executable_properties` of it.

use ash::khr::pipeline_executable_properties as executables;
use ash::vk;
use backray::gpu::{Adapter, ShaderText};
use backray::wgpu;
use backray::wgpu::hal::{OpenDevice, api::Vulkan, vulkan::CreateDeviceCallbackArgs};
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy::Unchecked};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Module};
use serde_json::{Map, Value, json};

/// A device with wgpu's own features, which change what a driver compiles, and the extension.
pub struct Compiler {
    open: OpenDevice<Vulkan>,
    executables: executables::Device,
}

impl Compiler {
    pub fn new(adapter: &Adapter, like: &wgpu::Device) -> Self {
        let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let feature = &mut feature;
        let extend = Box::new(move |arguments: CreateDeviceCallbackArgs<'_, '_, '_>| {
            arguments.extensions.push(executables::NAME);
            feature.p_next = arguments.create_info.p_next.cast_mut();
            arguments.create_info.p_next = std::ptr::from_mut(feature).cast();
        });
        // SAFETY: the adapter is not destroyed, and the feature outlives the call that reads it.
        let open = unsafe {
            let hal = adapter.wgpu().as_hal::<Vulkan>().expect("the adapter is not Vulkan's");
            let hints = wgpu::MemoryHints::MemoryUsage;
            hal.open_with_callback(like.features(), &like.limits(), &hints, Some(extend))
        };
        let open = open.expect("the driver does not report on its pipelines");
        let instance = open.device.shared_instance().raw_instance();
        Self { executables: executables::Device::new(instance, open.device.raw_device()), open }
    }

    /// The shader's name, threads and workgroup memory, and the driver's figures by their own names.
    pub fn compile(&self, shader: &ShaderText) -> Value {
        let module = naga::front::wgsl::parse_str(&shader.text).expect("wgpu has parsed it");
        let shared = module.global_variables.iter().map(|(_, variable)| variable);
        let shared = shared.filter(|variable| variable.space == AddressSpace::WorkGroup);
        let bytes = shared.map(|variable| module.types[variable.ty].inner.size(module.to_ctx()));
        let mut report = json!({
            "name": shader.name,
            "threads": module.entry_points[0].workgroup_size[0],
            "memory": bytes.sum::<u32>(),
        });
        match self.statistics(&module) {
            Ok(statistics) => report["statistics"] = statistics.into(),
            Err(error) => report["error"] = error.to_string().into(),
        }
        report
    }

    fn statistics(&self, module: &Module) -> Result<Map<String, Value>, vk::Result> {
        let (device, words) = (self.open.device.raw_device(), spirv(module));
        let bindings = module.global_variables.iter().filter_map(|(_, variable)| {
            let kind = match variable.space {
                AddressSpace::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
                _ => vk::DescriptorType::STORAGE_BUFFER,
            };
            let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(kind);
            let binding = binding.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE);
            Some(binding.binding(variable.binding?.binding))
        });
        let bindings = Vec::from_iter(bindings);
        // SAFETY: each object is made on this device from a valid description, and outlives its use.
        // Only the pipeline is large enough to be worth freeing.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [device.create_descriptor_set_layout(&set, None)?];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            let code = vk::ShaderModuleCreateInfo::default().code(&words);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(device.create_shader_module(&code, None)?)
                .name(c"main");
            let wanted = vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
                .layout(device.create_pipeline_layout(&layout, None)?)
                .stage(stage);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None);
            let pipeline = made.map_err(|(_, error)| error)?[0];
            let whole = vk::PipelineInfoKHR::default().pipeline(pipeline);
            let width =
                self.executables.get_pipeline_executable_properties(&whole)?[0].subgroup_size;
            let first = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
            let figures = self.executables.get_pipeline_executable_statistics(&first)?;
            device.destroy_pipeline(pipeline, None);
            let counts = figures.iter().filter_map(|figure| {
                let is_count = figure.format == vk::PipelineExecutableStatisticFormatKHR::UINT64;
                let name = figure.name_as_c_str().ok()?.to_string_lossy().into_owned();
                is_count.then(|| (name, figure.value.u64.into()))
            });
            Ok(counts.chain([("Subgroup size".into(), width.into())]).collect())
        }
    }
}

/// Without checks, as backray has it on Vulkan.
fn spirv(module: &Module) -> Vec<u32> {
    let options = spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies {
            index: Unchecked,
            buffer: Unchecked,
            image_load: Unchecked,
            binding_array: Unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module);
    spv::write_vec(module, &info.expect("wgpu has validated it"), &options, None)
        .expect("and translated it")
}

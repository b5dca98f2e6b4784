//! Finding adapters and opening them.

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use wgpu::{Backend, Backends, DeviceType, Dx12Compiler, Features, Limits};

use super::Compiler;
use super::guard::check_can_block;
use crate::{Error, Result};

/// A GPU, or a software rasteriser, as one back end offers it.
#[derive(Clone, Debug)]
pub struct Adapter {
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    compiler: Option<Compiler>,
}

impl Adapter {
    /// Its name, ids, type, driver and back end.
    pub fn info(&self) -> &wgpu::AdapterInfo {
        &self.info
    }

    /// Whether it is a real GPU.
    pub fn is_hardware(&self) -> bool {
        self.info.device_type != DeviceType::Cpu
    }

    /// What compiles its shaders, on DX12.
    #[doc(hidden)]
    pub fn compiler(&self) -> Option<Compiler> {
        self.compiler
    }

    /// wgpu's handle, to request a device with limits and features of your own.
    pub fn wgpu(&self) -> &wgpu::Adapter {
        &self.adapter
    }

    /// Opens a device with the limits and features that the kernels can use.
    pub(crate) fn open(&self) -> Result<(wgpu::Device, wgpu::Queue)> {
        check_process()?;
        let offered = self.adapter.limits();
        // Some OpenGL drivers lose the device when asked for every limit that they offer.
        let required_limits = Limits {
            max_buffer_size: offered.max_buffer_size,
            max_storage_buffer_binding_size: offered.max_storage_buffer_binding_size,
            max_storage_buffers_per_shader_stage: 8,
            max_texture_dimension_2d: offered.max_texture_dimension_2d,
            max_compute_workgroup_storage_size: offered.max_compute_workgroup_storage_size,
            max_compute_invocations_per_workgroup: offered.max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x: offered.max_compute_workgroup_size_x,
            ..Limits::downlevel_defaults()
        };
        let useful = Features::FLOAT32_FILTERABLE | Features::SHADER_F64;
        let request = self.adapter.request_device(&wgpu::DeviceDescriptor {
            label: Some("backray"),
            required_features: self.adapter.features() & useful,
            required_limits: required_limits.or_worse_values_from(&offered),
            ..Default::default()
        });
        let opened = pollster::block_on(request);
        opened.map_err(|error| Error::gpu(format!("{self} will not open: {error}")))
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.info.name, self.info.backend)
    }
}

/// Every adapter that can run compute shaders: those of Vulkan, Metal and DX12, best first, and
/// then those of OpenGL. `WGPU_BACKEND` narrows the list.
pub fn adapters() -> Result<Vec<Adapter>> {
    static OPENGL: OnceLock<Vec<Adapter>> = OnceLock::new();
    let mut all = native_adapters()?;
    all.extend_from_slice(OPENGL.get_or_init(|| ranked(enumerate(Backends::GL, None))));
    Ok(all)
}

/// The start of [`adapters`], without the time that it takes to start OpenGL.
pub(crate) fn native_adapters() -> Result<Vec<Adapter>> {
    static NATIVE: OnceLock<Vec<Adapter>> = OnceLock::new();
    check_can_block("request a device from wgpu, and give it to Context::new")?;
    check_process()?;
    let find = || ranked([enumerate(Backends::PRIMARY - Backends::DX12, None), dx12()].concat());
    Ok(NATIVE.get_or_init(find).clone())
}

/// DXC is tried first. It may be missing, and it hides the adapters that lack shader model 6.
fn dx12() -> Vec<Adapter> {
    let compilers: &[_] = match Dx12Compiler::from_env() {
        _ if !cfg!(windows) => &[],
        None | Some(Dx12Compiler::Auto) => &[Compiler::Dxc, Compiler::Fxc],
        Some(Dx12Compiler::Fxc) => &[Compiler::Fxc],
        Some(_) => &[Compiler::Dxc],
    };
    let mut found = compilers.iter().map(|&compiler| enumerate(Backends::DX12, Some(compiler)));
    found.find(|adapters| !adapters.is_empty()).unwrap_or_default()
}

/// Starts each back end once: some drivers crash when instances come and go on several threads.
fn enumerate(backends: Backends, compiler: Option<Compiler>) -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor = descriptor.with_env();
    descriptor.backends &= backends;
    descriptor.backend_options.dx12.shader_compiler = match compiler {
        Some(Compiler::Dxc) => Dx12Compiler::default_dynamic_dxc(),
        _ => Dx12Compiler::Fxc,
    };
    // DX12 pages what does not fit. On Vulkan this would also refuse uploads that outgrow a card's
    // small mappable heap, so `memory.rs` does it there.
    descriptor.memory_budget_thresholds.for_resource_creation = compiler.map(|_| 95);
    let instance = wgpu::Instance::new(descriptor);
    let computes = |adapter: &wgpu::Adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    };
    pollster::block_on(instance.enumerate_adapters(backends))
        .into_iter()
        .filter(computes)
        .map(|adapter| Adapter { info: adapter.get_info(), adapter, compiler })
        .collect()
}

fn ranked(mut found: Vec<Adapter>) -> Vec<Adapter> {
    found.sort_by_key(|Adapter { info, .. }| {
        let kind = match info.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        };
        (kind, info.backend == Backend::Dx12, info.device_pci_bus_id.clone())
    });
    found
}

/// A forked child inherits the driver's state without its threads, and would hang.
fn check_process() -> Result<()> {
    static OWNER: OnceLock<u32> = OnceLock::new();
    if *OWNER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(Error::NoAdapter(
        "this process was forked after its parent used the GPU; start it with spawn instead".into(),
    ))
}

/// What to install, for a machine on which [`adapters`] finds no real GPU.
pub fn driver_advice() -> &'static str {
    let on_path = |name: &str| {
        std::env::var_os("PATH")
            .is_some_and(|paths| std::env::split_paths(&paths).any(|dir| dir.join(name).exists()))
    };
    if !cfg!(target_os = "linux") {
        "if this machine has a GPU, update its graphics driver"
    } else if on_path("nvidia-smi") || Path::new("/dev/nvidiactl").exists() {
        "an NVIDIA card is present but its Vulkan driver is not: install libvulkan1 and libegl1, \
         and start containers with NVIDIA_DRIVER_CAPABILITIES=all"
    } else {
        "if this machine has a GPU, install libvulkan1 and its Vulkan driver \
         (mesa-vulkan-drivers for AMD and Intel)"
    }
}

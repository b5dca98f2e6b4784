//! The shader compilers of DX12.

use std::fmt;

use wgpu::{Backend, Features};

/// What compiles HLSL for DX12. Other back ends leave shaders to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Compiler {
    /// Part of Windows. It takes milliseconds for each instruction, on every run, so it is given
    /// short shaders.
    Fxc,
    /// Far quicker, but there only if `dxcompiler.dll` has been installed.
    Dxc,
}

impl Compiler {
    /// wgpu does not say which it uses, but offers these features with DXC alone.
    pub(crate) fn guess(device: &wgpu::Device) -> Option<Self> {
        let modern = Features::SUBGROUP | Features::SHADER_F16 | Features::SHADER_INT64;
        let compiler = if device.features().intersects(modern) { Self::Dxc } else { Self::Fxc };
        (device.adapter_info().backend == Backend::Dx12).then_some(compiler)
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fxc => "FXC",
            Self::Dxc => "DXC",
        })
    }
}

//! Adapters, and everything that the kernels need of a device.

mod adapter;
mod compiler;
mod device;
mod dispatch;
mod export;
mod fault;
mod fetch;
mod guard;
mod layout;
mod memory;
mod pace;
mod pending;
mod pipeline;
mod runner;
mod shader;
mod span;
mod spares;
mod transfer;
mod unroll;
mod wgsl;

pub(crate) use adapter::native_adapters;
pub use adapter::{Adapter, adapters, driver_advice};
pub use compiler::Compiler;
pub(crate) use device::{Gpu, Mode};
pub(crate) use dispatch::{Dispatch, Resource};
#[doc(hidden)]
pub use export::Exported;
pub use fault::Fault;
pub(crate) use layout::{StructLayout, shader_struct};
pub(crate) use pipeline::{Pipeline, Slot};
pub(crate) use runner::Batch;
pub(crate) use shader::Shader;
pub use shader::ShaderText;
pub(crate) use span::Span;
pub(crate) use spares::Keeping;
pub(crate) use wgsl::{Wgsl, wgsl};

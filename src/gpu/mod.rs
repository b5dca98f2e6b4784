//! Adapters, and everything that the kernels need of a device.

mod adapter;
mod buffer;
mod device;
mod runner;
mod shader;
pub(crate) mod wgsl;

pub(crate) use adapter::native_adapters;
pub use adapter::{Adapter, adapters, driver_advice};
pub(crate) use buffer::map;
pub use device::Fault;
pub(crate) use device::{Gpu, Pipeline, Slot};
pub(crate) use runner::{Batch, Dispatch, Resource, Span};
pub use shader::Source;
pub(crate) use shader::{Layout, Shader, shader_struct};

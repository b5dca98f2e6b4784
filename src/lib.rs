//! Parallel-beam tomographic reconstruction on any GPU.

mod cpu;
mod error;
mod frames;
pub mod gpu;
mod hash;
pub mod kernels;
mod monitor;
pub mod params;
mod prep;
mod recon;
pub mod tune;

pub use backray_reference::{Angles, Filter, Geometry, GeometryError, Interpolation, Padding};
pub use error::{Error, Result};
pub use monitor::Monitor;
pub use prep::{Center, Paganin, find_center};
pub use recon::{Corrections, Device, Method, Reconstruction, Reconstructor, Report};
pub use wgpu;

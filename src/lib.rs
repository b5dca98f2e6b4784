//! Parallel-beam tomographic reconstruction on any GPU.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cpu;
mod error;
mod frames;
pub mod gpu;
mod hash;
#[cfg(feature = "io")]
mod io;
pub mod kernels;
mod monitor;
pub mod params;
#[cfg(feature = "io")]
mod pipeline;
mod prep;
mod recon;
pub mod tune;

pub use backray_reference::{Angles, Filter, Geometry, GeometryError, Interpolation, Padding};
pub use error::{Error, Result};
#[cfg(feature = "io")]
#[doc(hidden)]
pub use io::parsers;
#[cfg(feature = "io")]
pub use io::{AngleUnit, DataType, InputKind, InputLayout, Scan, ScanInfo, ScanOptions};
pub use monitor::Monitor;
#[cfg(feature = "io")]
pub use pipeline::{Job, Summary, Units};
pub use prep::{Center, Paganin, find_center};
pub use recon::{Corrections, Device, Method, Reconstruction, Reconstructor, Report};
pub use wgpu;

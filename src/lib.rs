//! Parallel-beam tomographic reconstruction on any GPU, through wgpu.
//!
//! | to | start at |
//! | --- | --- |
//! | reconstruct arrays | [`Reconstruction`], [`Corrections`], [`find_center`] |
//! | reconstruct files, with the `io` feature | `Job`, `Scan` |
//! | use a kernel on your own device | [`kernels`] |
//! | choose or tune parameters | [`params`], [`tune`] |
//!
//! Projections are (angles, rows, columns), and slices (rows, y, x). Assumptions and repairs are
//! reported as warnings through the `log` crate.
//!
//! Later releases keep what is documented here working, and that includes the version of
//! [`wgpu`] whose types it takes. Hidden items are for the project's own tests and Python package.
//! Parameters chosen, memory used and the last bits of results may change.

// Without files, some of what the slab engine offers has no caller.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(doctest)]
#[doc = include_str!("../docs/kernels.md")]
struct Manual;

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
mod notice;
pub mod params;
#[cfg(feature = "io")]
mod pipeline;
mod prep;
mod recon;
pub mod tune;

pub use backray_math::{Angles, Filter, Geometry, GeometryError, Interpolation, Padding};
pub use error::{Error, Result};
#[cfg(feature = "io")]
#[doc(hidden)]
pub use io::parsers;
#[cfg(feature = "io")]
pub use io::{AngleUnit, DataType, InputKind, InputLayout, Scan, ScanInfo, ScanOptions};
pub use monitor::Monitor;
pub use notice::Notice;
#[cfg(feature = "io")]
pub use pipeline::{Job, Summary, Units};
pub use prep::{Center, Paganin, find_center};
pub use recon::{Corrections, Device, Method, Reconstruction, Reconstructor, Report};
pub use wgpu;

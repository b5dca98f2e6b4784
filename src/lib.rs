//! Tomographic reconstruction on any GPU, through wgpu.
//!
//! | to | start at |
//! | --- | --- |
//! | reconstruct arrays | [`Reconstruction`], [`Corrections`], [`find_center`] |
//! | project, or reconstruct from few views | [`Projector`], [`Solver`] |
//! | give any views, or any grid of voxels | [`Views`], [`Grid`] |
//! | reconstruct files, with the `io` feature | `Job`, `Scan` |
//! | use a kernel on your own device | [`kernels`] |
//! | choose or tune parameters | [`params`], [`tune`] |
//!
//! Projections are (angles, rows, columns), and slices (rows, y, x). Assumptions and repairs are
//! returned as [`Notice`]s, and also go to the `log` crate.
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
mod disk;
mod error;
mod estimate;
mod frames;
pub mod gpu;
mod hash;
#[cfg(feature = "io")]
mod io;
pub mod kernels;
mod memory;
mod monitor;
mod notice;
pub mod params;
#[cfg(feature = "io")]
mod pipeline;
mod recon;
#[doc(hidden)]
pub mod settings;
mod steps;
#[doc(hidden)]
pub mod threads;
pub mod tune;
mod units;
#[cfg(feature = "view")]
mod view;

#[doc(hidden)]
pub use backray_math::Trajectory;
pub use backray_math::{
    Angles, Beam, Filter, Geometry, GeometryError, Grid, Interpolation, Padding, Paganin, Pair,
    Views,
};
pub use error::{Error, Result};
#[doc(hidden)]
pub use estimate::{Calibrated, calibrate};
pub use estimate::{Center, find_center, find_center_in};
#[cfg(feature = "io")]
#[doc(hidden)]
pub use io::parsers;
#[cfg(feature = "io")]
pub use io::{Scan, ScanGeometry, ScanInfo, Survey};
pub use monitor::Monitor;
pub use notice::Notice;
#[cfg(feature = "io")]
pub use pipeline::Summary;
#[doc(hidden)]
pub use recon::radon;
pub use recon::{Corrections, Device, Projector, Reconstruction, Reconstructor, Report, Solver};
#[doc(hidden)]
pub use recon::{Digest, Edges, Model, Profiles, check_small_cases, plan_small_cases};
#[cfg(feature = "io")]
#[doc(inline)]
pub use settings::{
    Axis, BeamKind, DataType, InputKind, InputLayout, ScanOptions, Settings as Job, Tilt, Units,
};
#[doc(inline)]
pub use settings::{Direction, Method};
#[cfg(feature = "io")]
pub use units::AngleUnit;
pub use wgpu;

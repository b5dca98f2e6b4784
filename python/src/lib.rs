//! `backray._native`. The Python layer above it checks shapes and types, and is the public API.

mod arrays;
mod device;
mod files;
mod iterative;
mod layout;
mod owned;
mod running;

use std::ffi::OsString;

use backray::cli::describe_adapters;
use backray::threads::on_pool;
use pyo3::prelude::*;

#[pyfunction]
fn adapters(watcher: &Bound<'_, PyAny>) -> PyResult<String> {
    running::run(watcher, |monitor| Ok(on_pool(|| describe_adapters(monitor))?.to_string()))
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| backray::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::arrays::{Reconstructor, calibrate, correct, find_center, weights};
    #[pymodule_export]
    use super::device::{Buffer, Device};
    #[pymodule_export]
    use super::files::{count_slices, declared, read, recon};
    #[pymodule_export]
    use super::iterative::{Projector, radon};
    #[pymodule_export]
    use super::running::stop_all;
    #[pymodule_export]
    use super::{adapters, main};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

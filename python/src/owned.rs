use std::mem::ManuallyDrop;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Something that only the process that made it may use or drop: a fork has no driver threads.
pub struct Owned<T> {
    value: ManuallyDrop<T>,
    /// `None` for what holds no GPU.
    pid: Option<u32>,
}

impl<T> Owned<T> {
    pub fn new(value: T, device: &backray::Device) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            pid: (!device.gpus().is_empty()).then(std::process::id),
        }
    }

    pub fn get(&self) -> PyResult<&T> {
        match self.pid {
            Some(pid) if pid != std::process::id() => Err(PyRuntimeError::new_err(
                "a GPU cannot be used across a fork; start the process with spawn",
            )),
            _ => Ok(&self.value),
        }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: the value is dropped only here, and never used again.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}

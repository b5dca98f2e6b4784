//! `backray._native`. The Python layer above it checks shapes and types, and is the public API.

mod running;

use std::f64::consts::{PI, TAU};
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use backray::kernels::{Context, Element, Fft, Plan, Transpose};
use backray::{Angles, Corrections, Error, Geometry, Paganin, Reconstruction, Scan};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde_json::json;

use self::running::{exception, lock, run};

/// Something that only the process that made it may use or drop: a fork has no driver threads.
struct Owned<T> {
    value: ManuallyDrop<T>,
    /// `None` for what holds no GPU.
    pid: Option<u32>,
}

impl<T> Owned<T> {
    fn new(value: T, device: &backray::Device) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            pid: (!device.gpus().is_empty()).then(std::process::id),
        }
    }

    fn get(&self) -> PyResult<&T> {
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

#[pyclass(frozen)]
struct Device(Owned<backray::Device>);

#[pymethods]
impl Device {
    #[new]
    fn new(choice: &str, watcher: &Bound<'_, PyAny>) -> PyResult<Self> {
        run(watcher, |_| backray::Device::open(choice))
            .map(|device| Self(Owned::new(device.clone(), &device)))
    }

    #[getter]
    fn is_cpu(&self) -> bool {
        self.0.pid.is_none()
    }

    fn __str__(&self) -> String {
        self.0.value.to_string()
    }

    /// Transforms complex64 frames of `rows` by `columns`.
    fn fft(
        &self,
        data: PyReadonlyArrayDyn<'_, u8>,
        shape: [usize; 3],
        inverse: bool,
        out: PyReadwriteArrayDyn<'_, u8>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        self.apply(
            |gpu| Fft::new_2d(shape[1], shape[2]).batch(shape[0]).inverse(inverse).plan(gpu),
            data,
            out,
            watcher,
        )
    }

    fn transpose(
        &self,
        data: PyReadonlyArrayDyn<'_, u8>,
        shape: [usize; 3],
        bytes: usize,
        out: PyReadwriteArrayDyn<'_, u8>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let element = Element::ALL.iter().find(|element| element.bytes() == bytes);
        let element = *element
            .ok_or_else(|| PyValueError::new_err("elements must have 2, 4, 8 or 16 bytes"))?;
        self.apply(
            |gpu| Transpose::new(shape[1], shape[2], element).batch(shape[0]).plan(gpu),
            data,
            out,
            watcher,
        )
    }
}

impl Device {
    fn apply(
        &self,
        plan: impl FnOnce(&Context) -> backray::Result<Plan> + Send,
        data: PyReadonlyArrayDyn<'_, u8>,
        mut out: PyReadwriteArrayDyn<'_, u8>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let gpu = self
            .0
            .get()?
            .gpus()
            .first()
            .ok_or_else(|| PyValueError::new_err("this needs a GPU"))?;
        let (data, out) = (data.as_slice()?, out.as_slice_mut()?);
        run(watcher, |_| plan(gpu)?.apply(data, out))
    }
}

/// The settings of a reconstruction, as JSON from the Python layer.
#[derive(serde::Deserialize)]
struct Settings {
    columns: usize,
    center: Option<f64>,
    size: Option<usize>,
    roi: Option<[[usize; 2]; 2]>,
    mask: bool,
    filter: backray::Filter,
    pad: backray::Padding,
    method: backray::Method,
    interpolation: backray::Interpolation,
    rings: Option<f64>,
    zingers: bool,
    half_acquisition: bool,
}

fn angles(theta: &[f64], degrees: bool) -> backray::Result<Angles> {
    if degrees {
        return Ok(Angles::from_degrees(theta)?);
    }
    let angles = Angles::from_radians(theta)?;
    // Too odd a range to be refused as degrees, but coarse for so many turns.
    let span = (theta[theta.len() - 1] - theta[0]).abs();
    let step = span / (theta.len() - 1) as f64;
    let whole = [span, span + step].iter().any(|range| range.sin().abs() < 0.01);
    if span > 4.0 * PI && (0.04..1.5).contains(&step) && !whole {
        log::warn!(target: "backray", "theta is in radians, and spans {:.1} turns; is it in degrees?", span / TAU);
    }
    Ok(angles)
}

#[pyclass(frozen)]
struct Reconstructor {
    inner: Owned<Mutex<backray::Reconstructor>>,
    #[pyo3(get)]
    slice_shape: (usize, usize),
}

#[pymethods]
impl Reconstructor {
    #[new]
    fn new(
        device: &Device,
        theta: Vec<f64>,
        degrees: bool,
        settings: &str,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let settings: Settings = serde_json::from_str(settings).map_err(|error| {
            let text = error.to_string().replace("variant", "choice");
            PyValueError::new_err(text.split(" at line ").next().unwrap_or_default().to_owned())
        })?;
        let device = device.0.get()?;
        let inner = run(watcher, |_| {
            let mut geometry =
                Geometry::new(settings.columns, angles(&theta, degrees)?)?.with_mask(settings.mask);
            if let Some(center) = settings.center {
                geometry = geometry.with_center(center)?;
            }
            if let Some(size) = settings.size {
                geometry = geometry.with_size(size)?;
            } else if settings.half_acquisition {
                geometry = geometry.widened()?;
            }
            if let Some([x, y]) = settings.roi {
                geometry = geometry.with_roi(x[0]..x[1], y[0]..y[1])?;
            }
            let Settings {
                filter,
                pad,
                method,
                interpolation,
                rings,
                zingers,
                half_acquisition,
                ..
            } = settings;
            let reconstruction = Reconstruction::new(&geometry)
                .filter(filter)
                .pad(pad)
                .method(method)
                .interpolation(interpolation);
            reconstruction
                .rings(rings)
                .zingers(zingers)
                .half_acquisition(half_acquisition)
                .prepare(device)
        })?;
        Ok(Self {
            slice_shape: inner.slice_shape().into(),
            inner: Owned::new(Mutex::new(inner), device),
        })
    }

    fn run(
        &self,
        projections: PyReadonlyArrayDyn<'_, f32>,
        mut out: PyReadwriteArrayDyn<'_, f32>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (inner, projections, out) =
            (self.inner.get()?, projections.as_slice()?, out.as_slice_mut()?);
        run(watcher, |monitor| {
            let mut inner = lock(inner);
            inner.set_monitor(monitor);
            inner.run(projections, out).map(drop)
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Steps<'py> {
    flats: Option<PyReadonlyArrayDyn<'py, f32>>,
    darks: Option<PyReadonlyArrayDyn<'py, f32>>,
    zingers: bool,
    paganin: Option<[f64; 4]>,
    rings: Option<f64>,
}

#[pyfunction]
fn correct(
    device: &Device,
    data: PyReadonlyArrayDyn<'_, f32>,
    shape: [usize; 3],
    steps: Steps<'_>,
    mut out: PyReadwriteArrayDyn<'_, f32>,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let paganin = steps
        .paganin
        .map(|[a, b, c, d]| Paganin::new(a, b, c, d).map_err(|error| exception(error.into())))
        .transpose()?;
    let mut corrections =
        Corrections::new().zingers(steps.zingers).paganin(paganin).rings(steps.rings);
    if let Some(flats) = &steps.flats {
        corrections = corrections.flats(flats.as_slice()?);
    }
    if let Some(darks) = &steps.darks {
        corrections = corrections.darks(darks.as_slice()?);
    }
    let (device, data, out) = (device.0.get()?, data.as_slice()?, out.as_slice_mut()?);
    run(watcher, |monitor| corrections.monitor(monitor).run(device, data, shape, out).map(drop))
}

#[pyfunction]
fn find_center(
    projections: PyReadonlyArrayDyn<'_, f32>,
    columns: usize,
    theta: Vec<f64>,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<f64> {
    let projections = projections.as_slice()?;
    run(
        watcher,
        |_| Ok(backray::find_center(projections, columns, &angles(&theta, false)?)?.center),
    )
}

/// Each angle's weight in the backprojection.
#[pyfunction]
fn weights(degrees: Vec<f64>) -> PyResult<Vec<f64>> {
    Ok(angles(&degrees, true).map_err(exception)?.weights().into())
}

/// Runs the arguments of `backray recon`, and returns the summary as JSON.
#[pyfunction]
fn recon(
    device: &Device,
    arguments: Vec<OsString>,
    decide_only: bool,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let device = device.0.get()?;
    run(watcher, |monitor| {
        let (mut job, _) = backray::cli::parse_recon(arguments)?;
        job.decide_only = decide_only;
        let backray::Summary { shape, center, range, computed, complete, report, .. } =
            job.run(device, monitor)?;
        let fields = json!({
            "shape": shape,
            "center": center,
            "range": range,
            "computed": computed,
            "complete": complete,
            "filled_pixels": report.filled_pixels,
            "unfilled_pixels": report.unfilled_pixels,
        });
        Ok(fields.to_string())
    })
}

/// The scan that the arguments of `backray recon` name: JSON, and its projections, flats and darks.
#[pyfunction]
fn read<'py>(
    arguments: Vec<OsString>,
    pixels: bool,
    watcher: &Bound<'py, PyAny>,
) -> PyResult<(String, Vec<Bound<'py, PyArray1<f32>>>)> {
    let (text, arrays) = run(watcher, |monitor| {
        let scan = Scan::open(&backray::cli::parse_recon(arguments)?.0.scan)?;
        let text = json!({"info": scan.info(), "shape": scan.shape(), "theta": scan.angles().map(Angles::radians)}).to_string();
        let arrays = if pixels {
            vec![
                scan.read_projections(monitor)?,
                scan.read_flats(monitor)?,
                scan.read_darks(monitor)?,
            ]
        } else {
            Vec::new()
        };
        Ok::<_, Error>((text, arrays))
    })?;
    Ok((text, arrays.into_iter().map(|array| array.into_pyarray(watcher.py())).collect()))
}

#[pyfunction]
fn adapters(watcher: &Bound<'_, PyAny>) -> PyResult<String> {
    run(watcher, |_| backray::cli::describe_adapters().map(|adapters| adapters.to_string()))
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| backray::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::running::stop_all;
    #[pymodule_export]
    use super::{
        Device, Reconstructor, adapters, correct, find_center, main, read, recon, weights,
    };
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

//! Reconstruction and correction of arrays.

use std::sync::{Arc, Mutex};

use backray::threads::on_pool;
use backray::{Angles, Center, Corrections, Paganin, Reconstruction};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;

use crate::device::{Buffer, Device, Open};
use crate::files::settings;
use crate::layout::{Layout, angles};
use crate::owned::Owned;
use crate::running::{Call, exception, lock, run};

#[pyclass(frozen)]
pub struct Reconstructor {
    inner: Owned<(Mutex<backray::Reconstructor>, Arc<Open>)>,
    #[pyo3(get)]
    slice_shape: (usize, usize),
}

#[pymethods]
impl Reconstructor {
    #[new]
    fn new(
        device: &Device,
        layout: Layout,
        options: &str,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let open = device.get()?;
        let inner = run(watcher, |monitor| {
            let settings = settings(options)?;
            let (trajectory, grid) = layout.resolve(&settings, monitor)?;
            let inner =
                Reconstruction::along(trajectory, settings).grid(grid).prepare(&open.device)?;
            inner.notices().iter().for_each(|notice| monitor.relay(notice));
            Ok(inner)
        })?;
        Ok(Self {
            slice_shape: inner.slice_shape().into(),
            inner: Owned::new((Mutex::new(inner), open.clone()), &open.device),
        })
    }

    /// The slices that a detector of `height` gives.
    fn slices(&self, py: Python<'_>, height: usize) -> PyResult<usize> {
        let (_call, (inner, _)) = (Call::begin(py)?, self.inner.get()?);
        py.detach(|| lock(inner).slices(height)).map_err(exception)
    }

    /// The first row that these slices need of a detector of `height`, and the one after the last.
    fn rows_for(
        &self,
        py: Python<'_>,
        height: usize,
        slices: (usize, usize),
    ) -> PyResult<(usize, usize)> {
        let (_call, (inner, _)) = (Call::begin(py)?, self.inner.get()?);
        let rows =
            py.detach(|| lock(inner).rows_for(height, slices.0..slices.1)).map_err(exception)?;
        Ok((rows.start, rows.end))
    }

    /// Whether it could be done there.
    fn run_on_gpu(
        &self,
        rows: usize,
        data: &Buffer,
        out: &Buffer,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        let ((inner, open), buffers) = (self.inner.get()?, [data.0.get()?, out.0.get()?]);
        run(watcher, |monitor| {
            let mut inner = lock(inner);
            inner.set_monitor(monitor);
            open.using(monitor, |_| match inner.run_on_gpu(rows, buffers) {
                // By way of the host, the CPU may stand in.
                Err(backray::Error::FailedCheck { .. }) => Ok(false),
                report => report.map(|report| report.is_some()),
            })
        })
    }

    /// With a `part`, a detector's height and some slices, `band` has just the rows that those need.
    fn run(
        &self,
        band: PyReadonlyArrayDyn<'_, f32>,
        part: Option<(usize, (usize, usize))>,
        mut out: PyReadwriteArrayDyn<'_, f32>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let ((inner, open), band, out) = (self.inner.get()?, band.as_slice()?, out.as_slice_mut()?);
        run(watcher, |monitor| {
            let mut inner = lock(inner);
            inner.set_monitor(monitor);
            open.using(monitor, |_| match part {
                Some((height, (first, end))) => {
                    inner.run_part(band, height, first..end, out).map(drop)
                }
                None => inner.run(band, out).map(drop),
            })
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Asked<'py> {
    flats: Option<PyReadonlyArrayDyn<'py, f32>>,
    darks: Option<PyReadonlyArrayDyn<'py, f32>>,
    paganin: Option<[f64; 4]>,
    /// The settings of the other steps.
    options: String,
}

#[pyfunction]
pub fn correct(
    device: &Device,
    data: PyReadonlyArrayDyn<'_, f32>,
    shape: [usize; 3],
    steps: Asked<'_>,
    mut out: PyReadwriteArrayDyn<'_, f32>,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let paganin = steps
        .paganin
        .map(|[a, b, c, d]| Paganin::new(a, b, c, d).map_err(|error| exception(error.into())))
        .transpose()?;
    let mut corrections =
        Corrections::with_settings(settings(&steps.options).map_err(exception)?).paganin(paganin);
    if let Some(flats) = &steps.flats {
        corrections = corrections.flats(flats.as_slice()?);
    }
    if let Some(darks) = &steps.darks {
        corrections = corrections.darks(darks.as_slice()?);
    }
    let (open, data, out) = (device.get()?, data.as_slice()?, out.as_slice_mut()?);
    run(watcher, |monitor| {
        open.using(monitor, |device| {
            corrections.monitor(monitor).run(device, data, shape, out).map(drop)
        })
    })
}

#[pyfunction]
pub fn find_center(
    projections: PyReadonlyArrayDyn<'_, f32>,
    columns: usize,
    theta: Vec<f64>,
    options: &str,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<f64> {
    let projections = projections.as_slice()?;
    run(watcher, |monitor| {
        let angles = angles(&theta, false, monitor)?;
        let settings = settings(options)?;
        let (beam, _) = settings.beam_alone(None)?;
        let found = on_pool(|| match settings.center_range {
            Some(range) => Center::find_within(range, &beam, projections, columns, &angles),
            None => backray::find_center_in(&beam, projections, columns, &angles),
        })?;
        found.notice().iter().for_each(|notice| monitor.relay(notice));
        Ok(found.center)
    })
}

/// Each angle's weight in the backprojection.
#[pyfunction]
pub fn weights(degrees: Vec<f64>) -> PyResult<Vec<f64>> {
    Ok(Angles::from_degrees(&degrees).map_err(|error| exception(error.into()))?.weights().into())
}

/// A scan's geometry, as JSON.
#[pyfunction]
pub fn calibrate(
    projections: PyReadonlyArrayDyn<'_, f32>,
    shape: [usize; 3],
    theta: Option<Vec<f64>>,
    lamino: bool,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let projections = projections.as_slice()?;
    run(watcher, |monitor| {
        let angles = theta.as_ref().map(|theta| angles(theta, false, monitor)).transpose()?;
        let backray::Calibrated { geometry, beam, vectors } =
            on_pool(|| backray::calibrate(projections, shape, angles, lamino, monitor))?;
        let found = serde_json::json!({
            "theta": geometry.angles().radians(),
            "center": geometry.center(),
            "tilt": beam.tilt(),
            "lamino": beam.lamino(),
            "source_to_axis": beam.source_to_axis(),
            "center_row": beam.center_row(shape[1]),
            "vectors": vectors,
        });
        Ok(found.to_string())
    })
}

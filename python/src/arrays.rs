//! Reconstruction and correction of arrays.

use std::f64::consts::{PI, TAU};
use std::sync::{Arc, Mutex};

use backray::threads::on_pool;
use backray::{Angles, Center, Corrections, Geometry, Monitor, Notice, Paganin};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;

use crate::device::{Device, Open};
use crate::files::settings;
use crate::owned::Owned;
use crate::running::{Call, exception, lock, run};

pub fn angles(theta: &[f64], degrees: bool, monitor: &Monitor) -> backray::Result<Angles> {
    if degrees {
        return Ok(Angles::from_degrees(theta)?);
    }
    let angles = Angles::from_radians(theta)?;
    // Too odd a range to be refused as degrees, but coarse for so many turns.
    let span = (theta[theta.len() - 1] - theta[0]).abs();
    let step = span / (theta.len() - 1) as f64;
    let whole = [span, span + step].iter().any(|range| range.sin().abs() < 0.01);
    if span > 4.0 * PI && (0.04..1.5).contains(&step) && !whole {
        monitor.relay(&Notice::warning(format!(
            "theta is in radians, and spans {:.1} turns; is it in degrees?",
            span / TAU
        )));
    }
    Ok(angles)
}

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
        theta: Vec<f64>,
        degrees: bool,
        sides: (usize, Option<usize>),
        options: &str,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (open, (columns, size)) = (device.get()?, sides);
        let inner = run(watcher, |monitor| {
            let settings = settings(options)?;
            let mut geometry = Geometry::new(columns, angles(&theta, degrees, monitor)?)?;
            if let Some(center) = settings.center {
                geometry = geometry.with_center(center)?;
            }
            if let Some(size) = size {
                geometry = geometry.with_size(size)?;
            }
            let inner = settings
                .applied_to(geometry, columns, 1)?
                .beam(settings.beam_alone(None)?.0)
                .prepare(&open.device)?;
            inner.notices().iter().for_each(|notice| monitor.relay(notice));
            Ok(inner)
        })?;
        Ok(Self {
            slice_shape: inner.slice_shape().into(),
            inner: Owned::new((Mutex::new(inner), open.clone()), &open.device),
        })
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

    /// Computes these slices from just the rows that they need.
    fn run(
        &self,
        band: PyReadonlyArrayDyn<'_, f32>,
        height: usize,
        slices: (usize, usize),
        mut out: PyReadwriteArrayDyn<'_, f32>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let ((inner, open), band, out) = (self.inner.get()?, band.as_slice()?, out.as_slice_mut()?);
        run(watcher, |monitor| {
            let mut inner = lock(inner);
            inner.set_monitor(monitor);
            open.using(monitor, |_| inner.run_part(band, height, slices.0..slices.1, out).map(drop))
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Asked<'py> {
    flats: Option<PyReadonlyArrayDyn<'py, f32>>,
    darks: Option<PyReadonlyArrayDyn<'py, f32>>,
    zingers: bool,
    paganin: Option<[f64; 4]>,
    rings: Option<f64>,
    ring_size: Option<usize>,
    zinger_size: Option<usize>,
    zinger_threshold: Option<f64>,
    beam_hardening: Option<Vec<f64>>,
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
    let mut corrections = Corrections::new()
        .zingers(steps.zingers)
        .paganin(paganin)
        .rings(steps.rings)
        .ring_size(steps.ring_size)
        .zinger_size(steps.zinger_size)
        .zinger_threshold(steps.zinger_threshold)
        .beam_hardening(steps.beam_hardening.as_deref().unwrap_or_default());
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

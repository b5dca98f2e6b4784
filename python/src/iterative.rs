//! The projector pair and the solvers.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use backray::kernels::Projection;
use backray::{Digest, Edges, Model, Profiles, Solver};
use numpy::{PyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;

use crate::device::{Buffer, Device, Open};
use crate::files::settings;
use crate::layout::Layout;
use crate::owned::Owned;
use crate::running::{lock, run};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Asked {
    method: String,
    iterations: Option<usize>,
    nonnegative: bool,
    tv_weight: f64,
    counts: bool,
    warm_start: bool,
    extend: bool,
    /// Of the iteration, the residual and a flat copy of the volume. It returns whether to stop.
    callback: Option<Py<PyAny>>,
}

impl Asked {
    fn solver(&self) -> Solver {
        let mut solver = match &*self.method {
            "sirt" => Solver::sirt(),
            "cgls" => Solver::cgls(),
            _ => Solver::tv(),
        };
        if let Some(iterations) = self.iterations {
            solver = solver.iterations(iterations);
        }
        solver
            .nonnegative(self.nonnegative)
            .tv_weight(self.tv_weight)
            .counts(self.counts)
            .warm_start(self.warm_start)
            .extend(self.extend)
    }
}

/// What Python found from projections on a card.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Found {
    sizes: Vec<[f64; 2]>,
    bend: f64,
    rows: Vec<[Vec<f64>; 3]>,
    ends: [Vec<f64>; 2],
}

impl From<Found> for Digest {
    fn from(Found { sizes, bend, rows, ends }: Found) -> Self {
        Self { sizes, bend, profiles: Profiles { rows, ends } }
    }
}

/// A model's shape, its corner, and the first and the end of the columns that each row keeps.
type Modelled = ([usize; 3], [usize; 3], Vec<Vec<[usize; 2]>>);

#[pyclass(frozen)]
pub struct Projector {
    inner: Owned<(backray::Projector, Arc<Open>)>,
}

#[pymethods]
impl Projector {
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
            let projection = Projection::along(trajectory)
                .slices(layout.rows)
                .grid(grid)
                .pair(settings.projector);
            backray::Projector::new(&projection, &open.device)
        })?;
        Ok(Self { inner: Owned::new((inner, open.clone()), &open.device) })
    }

    #[getter]
    fn volume_shape(&self) -> PyResult<(usize, usize, usize)> {
        Ok(self.inner.get()?.0.volume_shape().into())
    }

    fn apply(
        &self,
        transposed: bool,
        data: PyReadonlyArrayDyn<'_, f32>,
        mut out: PyReadwriteArrayDyn<'_, f32>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let ((inner, open), data, out) = (self.inner.get()?, data.as_slice()?, out.as_slice_mut()?);
        let apply =
            if transposed { backray::Projector::transposed } else { backray::Projector::forward };
        run(watcher, |monitor| open.using(monitor, |_| apply(inner, data, out, monitor)))
    }

    #[getter]
    fn is_planar(&self) -> PyResult<bool> {
        Ok(self.inner.get()?.0.is_planar())
    }

    fn apply_on_gpu(
        &self,
        transposed: bool,
        data: &Buffer,
        out: &Buffer,
        items: usize,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let ((inner, open), buffers) = (self.inner.get()?, [data.0.get()?, out.0.get()?]);
        run(watcher, |monitor| {
            open.using(monitor, |_| inner.apply_on_gpu(transposed, buffers, items, monitor))
        })
    }

    fn edges(&self) -> PyResult<[Vec<[usize; 2]>; 2]> {
        let Edges { sides, ends } = self.inner.get()?.0.edges();
        Ok([sides, ends])
    }

    fn model(&self, asked: Asked, found: Found) -> PyResult<Modelled> {
        let Model { shape, corner, kept } =
            asked.solver().model(&self.inner.get()?.0, &found.into());
        let ends =
            |rows: Vec<Range<usize>>| rows.iter().map(|kept| [kept.start, kept.end]).collect();
        Ok((shape, corner, kept.into_iter().map(ends).collect()))
    }

    /// False if the solver's vectors do not fit the card, or the card is refused.
    fn solve_on_gpu(
        &self,
        asked: Asked,
        found: Found,
        data: &Buffer,
        out: &Buffer,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        let ((inner, open), buffers) = (self.inner.get()?, [data.0.get()?, out.0.get()?]);
        let (solver, digest) = (asked.solver(), found.into());
        run(watcher, |monitor| {
            open.using(monitor, |_| {
                match solver.monitor(monitor).run_on_gpu(inner, buffers, &digest) {
                    Err(backray::Error::OutOfMemory | backray::Error::FailedCheck { .. }) => {
                        Ok(false)
                    }
                    solved => solved.map(|_| true),
                }
            })
        })
    }

    fn solve(
        &self,
        asked: Asked,
        data: PyReadonlyArrayDyn<'_, f32>,
        mut volume: PyReadwriteArrayDyn<'_, f32>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<f64> {
        let ((inner, open), data, volume) =
            (self.inner.get()?, data.as_slice()?, volume.as_slice_mut()?);
        let (solver, raised) = (asked.solver(), Mutex::new(None));
        let call = |callback: &Py<PyAny>, iteration: usize, residual: f64, volume: &[f32]| {
            let stops = Python::attach(|py| {
                callback
                    .call1(py, (iteration, residual, PyArray1::from_slice(py, volume)))?
                    .is_truthy(py)
            });
            match stops.map_err(|error| *lock(&raised) = Some(error)) {
                Ok(false) => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        };
        let residual = run(watcher, |monitor| {
            open.using(monitor, |_| match (solver.monitor(monitor), &asked.callback) {
                (solver, None) => solver.run(inner, data, volume),
                (solver, Some(callback)) => {
                    solver.run_with(inner, data, volume, |k, residual, x| {
                        call(callback, k, residual, x)
                    })
                }
            })
        });
        lock(&raised).take().map_or(residual, Err)
    }
}

/// scikit-image's projection of a square image, into (angles, size).
#[pyfunction]
pub fn radon(
    device: &Device,
    image: PyReadonlyArrayDyn<'_, f32>,
    radians: Vec<f64>,
    mut out: PyReadwriteArrayDyn<'_, f32>,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let (open, image, out) = (device.get()?, image.as_slice()?, out.as_slice_mut()?);
    let image = (image, image.len().isqrt());
    run(watcher, |monitor| {
        open.using(monitor, |device| backray::radon(device, image, &radians, out, monitor))
    })
}

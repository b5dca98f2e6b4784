//! An open device, with the kernels that work on plain arrays.

use std::sync::{Arc, Mutex};

use backray::kernels::{Context, Element, Fft, Plan, Transpose};
use backray::threads::on_pool;
use backray::{Monitor, Notice};
use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::owned::Owned;
use crate::running::{exception, lock, run};

/// Plans that are kept for later calls. Each holds its scratch on the device.
const KEPT_PLANS: usize = 8;

/// A kernel on (items, rows, columns).
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Fft { shape: [usize; 3], inverse: bool },
    Transpose { shape: [usize; 3], element: Element },
}

impl Work {
    fn plan(self, gpu: &Context) -> backray::Result<Plan> {
        match self {
            Self::Fft { shape: [items, rows, columns], inverse } => {
                Fft::new_2d(rows, columns).batch(items).inverse(inverse).plan(gpu)
            }
            Self::Transpose { shape: [items, rows, columns], element } => {
                Transpose::new(rows, columns, element).batch(items).plan(gpu)
            }
        }
    }
}

pub struct Open {
    pub device: backray::Device,
    /// The most recently used come last.
    plans: Mutex<Vec<(Work, Arc<Plan>)>>,
    told: Mutex<Vec<Notice>>,
}

impl Open {
    /// Does `work`, and passes on what the device has not yet told of itself.
    pub fn using<T>(&self, monitor: &Monitor, work: impl FnOnce(&backray::Device) -> T) -> T {
        let (result, mut told) = (work(&self.device), lock(&self.told));
        for notice in self.device.notices() {
            if !told.contains(&notice) {
                monitor.relay(&notice);
                told.push(notice);
            }
        }
        result
    }

    fn plan(&self, gpu: &Context, work: Work) -> backray::Result<Arc<Plan>> {
        let kept =
            lock(&self.plans).iter().find(|(own, _)| *own == work).map(|(_, plan)| plan.clone());
        let plan = kept.map_or_else(|| on_pool(|| work.plan(gpu)).map(Arc::new), Ok)?;
        let mut plans = lock(&self.plans);
        plans.retain(|(own, _)| *own != work);
        plans.push((work, plan.clone()));
        if plans.len() > KEPT_PLANS {
            plans.remove(0);
        }
        Ok(plan)
    }
}

/// Memory on a GPU that CUDA can map.
#[pyclass(frozen)]
pub struct Buffer(pub Owned<backray::wgpu::Buffer>);

/// With a descriptor of its memory, that memory's size, and the card's UUID.
type Exported = (Buffer, i32, u64, [u8; 16]);

#[pyclass(frozen)]
pub struct Device {
    open: Owned<Arc<Open>>,
    name: String,
    #[pyo3(get)]
    is_cpu: bool,
}

#[pymethods]
impl Device {
    #[new]
    fn new(choice: &str, watcher: &Bound<'_, PyAny>) -> PyResult<Self> {
        run(watcher, |monitor| {
            let device = backray::Device::open(choice)?;
            let open =
                Open { device: device.clone(), plans: Mutex::default(), told: Mutex::default() };
            let name = open.using(monitor, ToString::to_string);
            Ok(Self {
                open: Owned::new(open.into(), &device),
                name,
                is_cpu: device.gpus().is_empty(),
            })
        })
    }

    fn __str__(&self) -> &str {
        &self.name
    }

    fn export(&self, bytes: u64) -> PyResult<Option<Exported>> {
        let device = &self.get()?.device;
        let exported = device.export(bytes).map_err(exception)?;
        Ok(exported.map(|own| {
            (Buffer(Owned::new(own.buffer, device)), own.descriptor, own.bytes, own.card)
        }))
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
        self.apply(Work::Fft { shape, inverse }, data, out, watcher)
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
        self.apply(Work::Transpose { shape, element }, data, out, watcher)
    }
}

impl Device {
    pub fn get(&self) -> PyResult<&Arc<Open>> {
        self.open.get()
    }

    fn apply(
        &self,
        work: Work,
        data: PyReadonlyArrayDyn<'_, u8>,
        mut out: PyReadwriteArrayDyn<'_, u8>,
        watcher: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let open = self.get()?;
        let gpu =
            open.device.gpus().first().ok_or_else(|| PyValueError::new_err("this needs a GPU"))?;
        let (data, out) = (data.as_slice()?, out.as_slice_mut()?);
        run(watcher, |monitor| open.using(monitor, |_| open.plan(gpu, work))?.apply(data, out))
    }
}

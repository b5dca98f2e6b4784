use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::checks::check_cache;
use super::device_cache::DeviceCache;
use super::passes::passes;
use super::{Clock, Device, Executor, Plan, Projections, Reconstruction, Report, Resources};
use crate::frames::{InMemory, check_len};
use crate::{Error, Monitor, Notice, Result};

/// A [`Reconstruction`] bound to a device, which keeps its plans and buffers between runs.
pub struct Reconstructor {
    settings: Reconstruction,
    device: Device,
    monitor: Monitor,
    /// The latest, with the detector's rows that it is for.
    plan: (usize, Plan),
    /// The lock is never contended: it only makes the whole `Sync`.
    executor: Mutex<Executor>,
}

impl Reconstruction {
    /// Checks the settings. Plans are compiled at the first run, and kept while the number of rows
    /// stays the same.
    pub fn prepare(&self, device: &Device) -> Result<Reconstructor> {
        let reconstructor = self.prepare_quietly(device)?;
        reconstructor.notices().into_iter().for_each(|notice| reconstructor.monitor.tell(notice));
        Ok(reconstructor)
    }

    /// The same with no warnings about the geometry.
    pub(crate) fn prepare_quietly(&self, device: &Device) -> Result<Reconstructor> {
        let rows = self.trajectory.rows().unwrap_or(1);
        // Whether a pitch will do depends on the detector's height, which only a run tells.
        let plan = match self.trajectory.level() {
            Some(trajectory) => (0, Self { trajectory, ..self.clone() }.plan(rows)?),
            None => (rows, self.plan(rows)?),
        };
        Ok(Reconstructor {
            settings: self.clone(),
            device: device.clone(),
            monitor: Monitor::default(),
            plan,
            executor: Mutex::new(Executor::reusing(self.slab_rows)),
        })
    }
}

impl Reconstructor {
    /// The shape of each slice, (y, x).
    pub fn slice_shape(&self) -> [usize; 2] {
        let [_, height, width] = self.plan.1.shape();
        [height, width]
    }

    /// The slices that a detector of `rows` gives. Without a [`Grid`](crate::Grid), a circular scan
    /// with square pixels has as many.
    pub fn slices(&self, rows: usize) -> Result<usize> {
        Ok(self.plan_for(rows)?.shape()[0])
    }

    /// What [`Reconstruction::prepare`] warned of.
    pub fn notices(&self) -> Vec<Notice> {
        self.plan.1.notices.clone()
    }

    /// Reports the progress of later runs, and can stop them.
    pub fn set_monitor(&mut self, monitor: &Monitor) {
        self.monitor = monitor.clone();
    }

    fn plan_for(&self, rows: usize) -> Result<Plan> {
        if self.plan.0 == rows { Ok(self.plan.1.clone()) } else { self.settings.plan(rows) }
    }

    fn shape(&self, rows: usize) -> [usize; 3] {
        [self.settings.trajectory.count(), rows, self.settings.trajectory.columns()]
    }

    /// Reconstructs attenuation, (angles, rows, columns), into [slices](Reconstructor::slices) of
    /// (y, x). Values that are not finite are filled from their neighbours, with a notice.
    pub fn run(&mut self, projections: &[f32], slices: &mut [f32]) -> Result<Report> {
        let ([angles, _, columns], len) = (self.shape(1), projections.len());
        if len == 0 || !len.is_multiple_of(angles * columns) {
            return Err(Error::Shape(format!(
                "{len} values are not whole rows of {angles} angles and {columns} columns"
            )));
        }
        let rows = len / (angles * columns);
        self.plan = (rows, self.plan_for(rows)?);
        self.compute(projections, 0..rows, 0..self.slices(rows)?, slices)
    }

    /// The same between buffers of its GPU, for a detector of `rows`. `None` if it has several GPUs,
    /// or too little room on the one.
    #[doc(hidden)]
    pub fn run_on_gpu(
        &mut self,
        rows: usize,
        [input, output]: [&wgpu::Buffer; 2],
    ) -> Result<Option<Report>> {
        self.plan = (rows, self.plan_for(rows)?);
        let (shape, plan) = (self.shape(rows), self.plan.1.clone());
        let ends_in_sum = plan.solver.is_none()
            && passes(&plan.steps, shape).iter().all(|pass| pass.tail.is_none());
        let all = Vec::from_iter(0..rows);
        let Some(cache) =
            ends_in_sum.then(|| DeviceCache::new(&self.device, shape, &all, usize::MAX)).flatten()
        else {
            return Ok(None);
        };
        check_cache(&self.device)?;
        self.device.gpus()[0].gpu.run(|batch| {
            cache.put(batch, input, [0..shape[0], 0..rows], rows);
            Ok(())
        })?;
        let slices = Vec::from_iter(0..plan.shape()[0]);
        let (work, clock) = (Projections { frames: Arc::new(cache), plan }, Clock::default());
        let executor = self.executor.get_mut().unwrap_or_else(PoisonError::into_inner);
        executor.sink = Some(output.clone());
        let resources = Resources::unbounded(&self.monitor, &clock);
        let report =
            executor.run(&work, &slices, "reconstructing", &self.device, resources, &|_| Ok(()));
        executor.forget();
        report.inspect(|report| report.tell(&self.monitor)).map(Some)
    }

    /// The rows of a detector of `height` that these slices need.
    #[doc(hidden)]
    pub fn rows_for(&mut self, height: usize, slices: Range<usize>) -> Result<Range<usize>> {
        self.plan = (height, self.plan_for(height)?);
        let count = self.slices(height)?;
        if slices.is_empty() || slices.end > count {
            return Err(Error::Shape(format!("slices {slices:?} are not among the {count}")));
        }
        let outline = Projections::outline(self.shape(height), [1, 1]).with(self.plan.1.clone());
        let rows = outline.rows_for(&Vec::from_iter(slices));
        Ok(rows[0]..rows[rows.len() - 1] + 1)
    }

    /// Reconstructs some slices from just the rows that [`Reconstructor::rows_for`] names.
    #[doc(hidden)]
    pub fn run_part(
        &mut self,
        band: &[f32],
        height: usize,
        slices: Range<usize>,
        out: &mut [f32],
    ) -> Result<Report> {
        let held = self.rows_for(height, slices.clone())?;
        self.compute(band, held, slices, out)
    }

    /// Runs the latest plan on a band of the detector's rows.
    fn compute(
        &mut self,
        band: &[f32],
        held: Range<usize>,
        slices: Range<usize>,
        out: &mut [f32],
    ) -> Result<Report> {
        let [height, width] = self.slice_shape();
        check_len("slices", out.len(), [slices.len(), height, width])?;
        let frames = Arc::new(InMemory::band("projections", band, self.shape(self.plan.0), held)?);
        let (work, clock) = (Projections { frames, plan: self.plan.1.clone() }, Clock::default());
        let executor = self.executor.get_mut().unwrap_or_else(PoisonError::into_inner);
        let report = executor.fill(
            &work,
            slices,
            out,
            &self.device,
            Resources::unbounded(&self.monitor, &clock),
        );
        executor.forget();
        report.inspect(|report| report.tell(&self.monitor))
    }
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconstructor")
            .field("settings", &self.settings)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::stream::Stream;
use super::{Clock, Device, Output, Projections, Reconstruction, Report, Resources};
use crate::frames::{InMemory, Lines, check_len};
use crate::steps::Calibration;
use crate::steps::normalize::Normalize;
use crate::{Error, Monitor, Notice, Result};

/// A [`Reconstruction`] bound to a device, which keeps its plans and buffers between runs.
pub struct Reconstructor {
    settings: Reconstruction,
    device: Device,
    slice_shape: [usize; 2],
    monitor: Monitor,
    /// With the detector's height and the number of slices that it is for. The lock is never
    /// contended: it only makes the whole `Sync`.
    stream: Mutex<Option<([usize; 2], Stream)>>,
}

impl Reconstruction {
    /// Checks the settings. Plans are compiled at the first run, and kept while the number of rows
    /// stays the same.
    pub fn prepare(&self, device: &Device) -> Result<Reconstructor> {
        let reconstructor = self.prepare_quietly(device)?;
        self.notices().into_iter().for_each(|notice| reconstructor.monitor.tell(notice));
        Ok(reconstructor)
    }

    /// The same with no warnings about the geometry.
    pub(crate) fn prepare_quietly(&self, device: &Device) -> Result<Reconstructor> {
        let [_, height, width] = self.of(&[], 1, 0..0)?.shape();
        let monitor = Monitor::default();
        Ok(Reconstructor {
            settings: self.clone(),
            device: device.clone(),
            slice_shape: [height, width],
            monitor,
            stream: Mutex::new(None),
        })
    }

    /// Its steps on attenuation that holds some rows of a detector of `height`.
    fn of<'a>(
        &self,
        values: &'a [f32],
        height: usize,
        held: Range<usize>,
    ) -> Result<Projections<'a>> {
        let shape = [self.geometry.angles().len(), height, self.geometry.width()];
        let frames = if held.is_empty() {
            InMemory::outline(shape)
        } else {
            InMemory::band("projections", values, shape, held)?
        };
        let finite = Arc::new(Normalize::new(Calibration::Attenuation));
        self.after(&Projections::new(Arc::new(frames), vec![finite]), 0..height)
    }
}

impl Reconstructor {
    /// The shape of each slice, (y, x).
    pub fn slice_shape(&self) -> [usize; 2] {
        self.slice_shape
    }

    /// What [`Reconstruction::prepare`] warned of.
    pub fn notices(&self) -> Vec<Notice> {
        self.settings.notices()
    }

    /// Reports the progress of later runs, and can stop them.
    pub fn set_monitor(&mut self, monitor: &Monitor) {
        self.monitor = monitor.clone();
    }

    /// Reconstructs attenuation, (angles, rows, columns), into slices, (rows, y, x). Values that
    /// are not finite are filled from their neighbours, with a notice.
    pub fn run(&mut self, projections: &[f32], slices: &mut [f32]) -> Result<Report> {
        let (angles, columns) =
            (self.settings.geometry.angles().len(), self.settings.geometry.width());
        if projections.is_empty() || !projections.len().is_multiple_of(angles * columns) {
            let len = projections.len();
            return Err(Error::Shape(format!(
                "{len} values are not whole rows of {angles} angles and {columns} columns"
            )));
        }
        let rows = projections.len() / (angles * columns);
        self.run_part(projections, rows, 0..rows, slices)
    }

    /// The rows of a detector of `height` that these slices need.
    #[doc(hidden)]
    pub fn rows_for(&self, height: usize, slices: Range<usize>) -> Result<Range<usize>> {
        if slices.is_empty() || slices.end > height {
            return Err(Error::Shape(format!("slices {slices:?} are not among the {height}")));
        }
        let rows = self.settings.of(&[], height, 0..0)?.rows_for(&Vec::from_iter(slices));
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
        let ([y, x], first, key) = (self.slice_shape, slices.start, [height, slices.len()]);
        check_len("slices", out.len(), [slices.len(), y, x])?;
        let projections = self.settings.of(band, height, self.rows_for(height, slices.clone())?)?;
        let out = Lines::new(out, y * x);
        let deliver = |output: Output<'_>| {
            output.slices().for_each(|(index, values)| out.put(index - first, 0, values));
            Ok(())
        };
        let clock = Clock::default();
        let resources = Resources::unbounded(&self.monitor, &clock);
        let wanted = Vec::from_iter(slices.clone());
        let projections = projections.ready_for(&wanted, &|| Ok(self.device.clone()), resources)?;
        if projections.ending.is_some() {
            let report = projections.run(&self.device, &wanted, "", resources, &deliver)?;
            report.tell(&self.monitor);
            return Ok(report);
        }
        let kept = self.stream.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        let mut stream = match kept.filter(|(own, _)| *own == key) {
            Some((_, stream)) => stream,
            None => projections.stream(
                &self.device,
                slices.len(),
                self.settings.slab_rows,
                resources,
            )?,
        };
        let last =
            stream.run(&*projections.frames, &wanted, "reconstructing", resources, &deliver)?;
        let report = projections.report.and(&last);
        self.stream = Mutex::new(Some((key, stream)));
        report.tell(&self.monitor);
        Ok(report)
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

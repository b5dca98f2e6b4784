//! Reads a scan into memory.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::Scan;
use super::set::{Set, Shot};
use crate::frames::Shared;
use crate::io::containers::views::Cropped;
use crate::recon::Projections;
use crate::{Error, Monitor, Result};

impl Scan {
    /// The projections as they are stored, in [`Scan::shape`]. A bin is the plain mean of its pixels.
    pub fn read_projections(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read([&self.projections], "reading projections", monitor)
    }

    /// Every flat, with the projections' rows and columns.
    pub fn read_flats(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read(self.flats.iter().map(|(_, flats)| flats), "reading flats", monitor)
    }

    /// Every dark, with the projections' rows and columns.
    pub fn read_darks(&self, monitor: &Monitor) -> Result<Vec<f32>> {
        self.read(&self.darks, "reading darks", monitor)
    }

    fn read<'a>(
        &self,
        stacks: impl IntoIterator<Item = &'a Set>,
        task: &str,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let (mut values, frame) = (Vec::new(), self.rows.len() * self.shape()[2]);
        for Set { frames, .. } in stacks {
            let (frames, done) = (self.binned(frames), Mutex::new(0));
            let ([count, ..], step, start) =
                (frames.shape(), frames.frames_per_read(self.rows.len()), values.len());
            let bytes = (4 * count as u64).saturating_mul(frame as u64);
            values.try_reserve_exact(count * frame).map_err(|_| Error::Allocation { bytes })?;
            values.resize(start + count * frame, 0.0);
            values[start..].par_chunks_mut(step * frame).enumerate().try_for_each(
                |(part, out)| {
                    monitor.check()?;
                    let own = part * step..part * step + out.len() / frame;
                    out.copy_from_slice(&frames.read_f32(own.clone(), self.rows.clone())?);
                    let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
                    *done += own.len();
                    monitor.report(task, *done, count);
                    Ok::<_, Error>(())
                },
            )?;
        }
        Ok(values)
    }

    fn binned(&self, frames: &Shared<'static>) -> Shared<'static> {
        let mut frames = frames.clone();
        if self.span() != self.columns {
            frames = Arc::new(Cropped { inner: frames, columns: self.as_read(&self.columns) });
        }
        if self.bin == [1, 1] {
            return frames;
        }
        Projections::binned(frames, self.bin)
    }
}

/// How much beam each frame had, as a share of a typical projection's.
#[doc(hidden)]
#[derive(serde::Serialize)]
pub struct Doses {
    /// Each projection's, with where it lies among the series of flats.
    projections: Vec<[f64; 2]>,
    /// Each flat's, series by series.
    flats: Vec<Vec<f64>>,
}

impl Scan {
    /// `None` if all had the same.
    #[doc(hidden)]
    pub fn doses(&self) -> Option<Doses> {
        let flats = Vec::from_iter(
            self.flats.iter().map(|(_, set)| Vec::from_iter(set.shots.iter().map(Shot::dose))),
        );
        let shots = self.projections.shots.iter();
        let projections =
            Vec::from_iter(shots.map(|shot| [shot.dose(), self.between_flats(shot).into()]));
        let mut all = projections.iter().map(|[dose, _]| dose).chain(flats.iter().flatten());
        all.any(|&dose| dose != 1.0).then_some(Doses { projections, flats })
    }
}

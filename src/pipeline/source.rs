//! A scan's projections with their calibration, in a form that slabs can be read from.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_reference::zingers::mirrored;
use rayon::prelude::*;

use super::normalized::Normalized;
use super::spill::Spill;
use crate::frames::{Sample, pieces};
use crate::io::views::Shared;
use crate::io::{InputKind, Scan};
use crate::prep::{Calibration, FlatField, Paganin, Series, normalize, zingers};
use crate::recon::{Block, Cut, Input, Running, Stage, Stream};
use crate::{Device, Report, Result};

/// What a run may use.
#[derive(Clone, Copy)]
pub(super) struct Means<'a> {
    pub(super) running: &'a Running<'a>,
    pub(super) memory: usize,
    /// Where a temporary file may go.
    pub(super) folder: &'a Path,
}

#[derive(Clone)]
pub(super) struct Source {
    frames: Shared,
    calibration: Arc<Calibration>,
    normalized: Option<Arc<Normalized>>,
    /// Whether zingers are still to be removed.
    pub(super) zingers: bool,
    /// The bytes of the budget that it holds.
    pub(super) held: usize,
}

impl Source {
    /// Reduces the flats and the darks.
    pub(super) fn new(scan: &Scan, zingers: bool) -> Result<Self> {
        let [_, rows, columns] = scan.projections.shape();
        let calibration = match scan.info().input_kind {
            InputKind::Attenuation => Calibration::Attenuation,
            InputKind::Transmission => Calibration::Transmission,
            InputKind::Counts => {
                let series: Vec<_> = scan
                    .flats
                    .iter()
                    .map(|(before, frames)| Series { frames: &**frames, before: *before })
                    .collect();
                Calibration::Counts(FlatField::new(
                    [rows, columns],
                    &series,
                    scan.darks.as_deref(),
                    zingers,
                )?)
            }
        };
        let source = |frames: Shared, calibration: Calibration, normalized| {
            Ok(Self { frames, calibration: calibration.into(), normalized, zingers, held: 0 })
        };
        if scan.air_columns.is_none() && scan.bin == [1, 1] {
            return source(scan.projections.clone(), calibration, None);
        }
        let normalized = Arc::new(Normalized::new(scan, calibration));
        source(normalized.clone(), normalized.kind(), Some(normalized))
    }

    /// The bad pixels that binning left out of these rows.
    pub(super) fn left_out(&self, rows: impl Iterator<Item = usize>) -> u64 {
        self.normalized.as_ref().map_or(0, |frames| frames.left_out(rows))
    }

    pub(super) fn input(&self) -> Input<'_> {
        Input { frames: &*self.frames, calibration: &self.calibration }
    }

    /// One row's attenuation, (angles, columns).
    pub(super) fn sinogram(&self, row: usize) -> Result<Vec<f32>> {
        let [angles, _, columns] = self.frames.shape();
        let (step, mut values) = (self.frames.frames_per_read(8), vec![0.0; angles * columns]);
        values.par_chunks_mut(step * columns).enumerate().try_for_each(|(part, out)| {
            let read =
                self.frames.read_f32(part * step..part * step + out.len() / columns, row..row + 1);
            read.map(|read| out.copy_from_slice(&read))
        })?;
        let (fields, places) =
            (self.calibration.fields(&[row]), self.calibration.places(&Vec::from_iter(0..angles)));
        normalize::apply(&mut values, [angles, 1, columns], &self.calibration, &fields, &places);
        Ok(values)
    }

    /// The same with its zingers removed, if they are to be. That reads the rows beside it too.
    pub(super) fn clean_sinogram(&self, row: usize) -> Result<Vec<f32>> {
        if !self.zingers {
            return self.sinogram(row);
        }
        let [angles, height, columns] = self.frames.shape();
        let near = [-1, 0, 1].map(|step| self.sinogram(mirrored(row as isize + step, height)));
        let near = near.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(zingers::apply(&interleaved(&near, columns), [angles, 3, columns], height))
    }

    /// Decodes these rows once, if reading them slab by slab would decode the same chunks again
    /// and again. They must be ascending.
    pub(super) fn decoded(self, rows: Vec<usize>, means: Means<'_>) -> Result<Self> {
        let (shape, sample, [_, band]) =
            (self.frames.shape(), self.frames.sample(), self.frames.granule());
        let slab = (means.memory / (32 * shape[2] * shape[0].max(shape[2]))).clamp(1, 16);
        if band <= slab || rows.len() < 2 {
            return Ok(self);
        }
        let bands: Vec<_> = rows
            .chunk_by(|a, b| a / band == b / band)
            .map(|rows| rows[0]..rows[rows.len() - 1] + 1)
            .collect();
        let step = self.frames.frames_per_read(band);
        let parts: Vec<_> = pieces(0..shape[0], step)
            .flat_map(|frames| bands.iter().map(move |rows| (frames.clone(), rows.clone())))
            .collect();
        let spill = Spill::new(shape, sample, rows, means.memory / 2, means.folder)?;

        // A part is in memory as stored, as decoded and as read.
        let threads = (means.memory / 2 / (3 * step * band * shape[2] * 4))
            .clamp(1, means.running.pool.current_num_threads());
        let (next, monitor) = (AtomicUsize::new(0), means.running.monitor);
        let work = |_| -> Result<()> {
            let mut bytes = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some((frames, rows)) = parts.get(index) else { return Ok(()) };
                monitor.check()?;
                monitor.report("decoding", index, parts.len());
                let size = rows.len() * shape[2] * sample.bytes();
                bytes.resize(frames.len() * size, 0);
                self.frames.read(frames.clone(), rows.clone(), &mut bytes)?;
                frames
                    .clone()
                    .zip(bytes.chunks(size))
                    .try_for_each(|(frame, bytes)| spill.put(frame, rows.clone(), bytes))?;
            }
        };
        means.running.clock.time("decode", || {
            means.running.pool.install(|| (0..threads).into_par_iter().try_for_each(work))
        })?;
        Ok(Self { held: spill.memory(), frames: Arc::new(spill), ..self })
    }

    /// Retrieves the phase of whole projections, and keeps these rows of the result.
    pub(super) fn retrieved(
        &self,
        rows: Vec<usize>,
        paganin: Paganin,
        device: &Device,
        means: Means<'_>,
    ) -> Result<(Self, Report)> {
        let shape = self.frames.shape();
        let stages: Vec<_> = self
            .zingers
            .then_some(Stage::Zingers(shape[1]))
            .into_iter()
            .chain([Stage::Paganin(paganin)])
            .collect();
        let spill = Spill::new(shape, Sample::F32, rows, means.memory / 2, means.folder)?;
        let deliver = |block: Block<'_>| {
            let frames =
                block.range.into_par_iter().zip(block.values.par_chunks(shape[1] * shape[2]));
            frames.try_for_each(|(frame, values)| {
                spill.put(frame, 0..shape[1], bytemuck::cast_slice(values))
            })
        };
        let (input, memory) = (self.input(), means.memory - spill.memory());
        let mut stream = means.running.pool.install(|| {
            Stream::new(device, input, &stages, Cut::Angles, shape[0], usize::MAX, memory)
        })?;
        let report = stream.run(
            input,
            std::slice::from_ref(&(0..shape[0])),
            "retrieving the phase",
            means.running,
            &deliver,
        )?;
        Ok((
            Self {
                held: spill.memory(),
                frames: Arc::new(spill),
                calibration: Calibration::Attenuation.into(),
                normalized: self.normalized.clone(),
                zingers: false,
            },
            report,
        ))
    }
}

/// Sinograms as (angles, rows, columns).
pub(super) fn interleaved(sinograms: &[Vec<f32>], columns: usize) -> Vec<f32> {
    let starts = (0..sinograms[0].len()).step_by(columns);
    let lines = starts.flat_map(|at| sinograms.iter().map(move |values| &values[at..][..columns]));
    lines.collect::<Vec<_>>().concat()
}

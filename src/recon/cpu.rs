//! Runs a block's stages on the CPU.

use rayon::prelude::*;

use super::Stage;
use super::stream::{Deliver, Lane, Loader, Running};
use crate::Result;
use crate::cpu::{Backprojector, Gridder, LANES, RowFilter};
use crate::prep::normalize::{self, BadPixels};
use crate::prep::{paganin, rings, widen, zingers};

pub(super) struct CpuLane {
    stages: Vec<Stage>,
    shape: [usize; 3],
    filter: Option<RowFilter>,
    backprojector: Option<Backprojector>,
    gridder: Option<Gridder>,
}

impl CpuLane {
    pub(super) fn new(stages: &[Stage], shape: [usize; 3]) -> Self {
        let mut lane =
            Self { stages: stages.into(), shape, filter: None, backprojector: None, gridder: None };
        stages.iter().fold(shape, |shape, stage| {
            match stage {
                Stage::Filter(filter, padding) => {
                    lane.filter = Some(RowFilter::new(shape[2], *filter, *padding))
                }
                Stage::Direct(geometry, how, scale) => {
                    lane.backprojector = Some(Backprojector::new(geometry, *how, *scale))
                }
                Stage::Fourier(geometry, scale) => {
                    lane.gridder = Some(Gridder::new(geometry, *scale))
                }
                _ => {}
            }
            stage.output_shape(shape)
        });
        lane
    }

    /// Bytes of working memory that do not shrink with the block.
    pub(super) fn scratch_size(stages: &[Stage]) -> usize {
        let size = |stage: &Stage| match stage {
            Stage::Direct(geometry, ..) => Backprojector::scratch_size(geometry),
            Stage::Fourier(geometry, _) => Gridder::scratch_size(geometry),
            _ => 0,
        };
        stages.iter().map(size).sum()
    }

    /// The most rows that a block may have for these stages.
    pub(super) fn most_rows(stages: &[Stage]) -> usize {
        if Self::scratch_size(stages) > 0 { LANES } else { usize::MAX }
    }

    fn apply(
        &self,
        stage: &Stage,
        mut values: Vec<f32>,
        shape: [usize; 3],
        running: &Running<'_>,
    ) -> Result<Vec<f32>> {
        match stage {
            Stage::Zingers(height) => return Ok(zingers::apply(&values, shape, *height)),
            Stage::Rings(strength) => return Ok(rings::apply(&values, shape, *strength)),
            Stage::Widen(widening) => return Ok(widen::apply(&values, widening)),
            Stage::Paganin(filter) => paganin::apply(&mut values, shape, filter),
            Stage::Filter(..) => {
                self.filter.iter().for_each(|filter| filter.apply(&mut values, shape[1]))
            }
            Stage::Direct(..) | Stage::Fourier(..) => {
                let mut slices = vec![0.0; stage.output_shape(shape).iter().product()];
                self.backprojector
                    .iter()
                    .try_for_each(|method| method.apply(&values, &mut slices, running.monitor))?;
                self.gridder
                    .iter()
                    .try_for_each(|method| method.apply(&values, &mut slices, running.monitor))?;
                return Ok(slices);
            }
        }
        Ok(values)
    }
}

impl Lane for CpuLane {
    fn process(
        &mut self,
        loader: &Loader<'_>,
        running: &Running<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Vec<BadPixels>> {
        let (clock, mut shape) = (running.clock, self.shape);
        running.pool.install(|| {
            let mut values = vec![0.0; shape.iter().product()];
            let (sample, frame) = (loader.input.frames.sample(), shape[1] * shape[2]);
            let parts = values.par_chunks_mut(loader.angles_per_part() * frame).enumerate();
            clock.time("read", || {
                parts.try_for_each_init(Vec::new, |scratch, (part, values)| {
                    loader.load(part, scratch, |at, bytes| {
                        sample.to_f32(
                            bytes,
                            &mut values[at / sample.bytes()..][..bytes.len() / sample.bytes()],
                        );
                    })
                })
            })?;
            let (fields, places) = (loader.fields(), loader.places());
            let bad = clock.time("normalize", || {
                normalize::apply(&mut values, shape, loader.input.calibration, &fields, &places)
            });
            for stage in &self.stages {
                running.monitor.check()?;
                values = clock.time(stage.name(), || self.apply(stage, values, shape, running))?;
                shape = stage.output_shape(shape);
            }
            clock.time("write", || deliver(&values))?;
            Ok(bad)
        })
    }
}

//! Runs a block's stages on a GPU. The block stays there from raw samples to result.

use std::sync::Arc;

use rayon::prelude::*;
use wgpu::{Buffer, BufferUsages, MapMode};

use super::Stage;
use super::stream::{Deliver, Input, Lane, Loader, Profile, Running};
use crate::gpu::{Batch, Dispatch, map};
use crate::kernels::{
    Backprojection, Context, Element, Layout, Plan, RowFilter, Transpose, gridding,
};
use crate::params::{Kernel, Params};
use crate::prep::normalize::{self, BadPixels, Tables};
use crate::prep::rings::{self, Survey};
use crate::prep::{paganin, widen, zingers};
use crate::{Error, Result};

struct Step {
    name: &'static str,
    survey: Option<(Survey, Vec<Dispatch>)>,
    dispatches: Vec<Dispatch>,
}

/// The plans and the device's buffers, which the lanes use in turn.
struct Engine {
    context: Context,
    tables: Tables,
    /// Each step reads one and writes the other.
    buffers: [Buffer; 2],
    steps: Vec<Step>,
    input_size: u64,
    output_size: u64,
}

type Planned = (&'static str, Option<Survey>, Plan);

fn plan(context: &Context, stage: &Stage, shape: [usize; 3]) -> Result<Vec<Planned>> {
    let [angles, rows, columns] = shape;
    let named = |plan: Plan| (stage.name(), None, plan);
    Ok(match stage {
        Stage::Zingers(height) => vec![named(zingers::plan(context, shape, *height)?)],
        Stage::Paganin(filter) => {
            paganin::plans(context, shape, filter)?.into_iter().map(named).collect()
        }
        Stage::Widen(widening) => vec![named(widen::plan(context, shape, widening)?)],
        Stage::Rings(strength) => {
            let (survey, repair) = rings::plan(context, shape, *strength)?;
            vec![(stage.name(), Some(survey), repair)]
        }
        Stage::Filter(filter, padding) => {
            let work = RowFilter::new(columns, angles).slices(rows).layout(Layout::Projections);
            vec![named(work.filter(*filter).pad(*padding).plan(context)?)]
        }
        Stage::Direct(geometry, interpolation, scale) => {
            // Cutting the angles to fit would change the order of the sums with the slab's size.
            if rows > 1 {
                let bytes = 4 * (angles * rows * columns) as u64 + context.gpu.alignment();
                Error::check_limit("bytes in one binding", bytes, context.gpu.max_binding())?;
            }
            let work = Backprojection::new(geometry).slices(rows).layout(Layout::Interleaved);
            let mut work = work.interpolation(*interpolation).scale(*scale);
            // So would the other tiles of the row for single slices.
            if let Params::Backproject(params) =
                context.choice(Kernel::Backproject(*interpolation))?.params
            {
                work = work.params(params);
            }
            let interleave = Transpose::new(rows, columns, Element::F32).batch(angles);
            let interleave = (rows > 1).then(|| interleave.plan(context)).transpose()?;
            interleave
                .map(|plan| ("transpose", None, plan))
                .into_iter()
                .chain([named(work.plan(context)?)])
                .collect()
        }
        Stage::Fourier(geometry, scale) => {
            let plans = gridding::plans(context, geometry, rows, *scale)?;
            plans.into_iter().map(|(name, plan)| (name, None, plan)).collect()
        }
    })
}

impl Engine {
    fn new(
        context: &Context,
        input: &Input<'_>,
        stages: &[Stage],
        shape: [usize; 3],
    ) -> Result<Arc<Self>> {
        let shapes = stages
            .iter()
            .scan(shape, |shape, stage| Some(std::mem::replace(shape, stage.output_shape(*shape))));
        let stages: Vec<_> = stages.iter().zip(shapes).collect();
        // Compiling is most of a small job's time.
        let (first, rest) = rayon::join(
            || normalize::plan(context, shape, input.frames.sample(), input.calibration),
            || {
                stages
                    .into_par_iter()
                    .map(|(stage, shape)| plan(context, stage, shape))
                    .collect::<Result<Vec<_>>>()
            },
        );
        let (first, tables) = first?;
        let plans: Vec<Planned> =
            [("normalize", None, first)].into_iter().chain(rest?.into_iter().flatten()).collect();

        let need = |buffer: usize| {
            let sizes = plans.iter().enumerate().map(|(k, (.., plan))| {
                if k % 2 == buffer { plan.input_size() } else { plan.output_size() }
            });
            context.gpu.storage(sizes.max().unwrap_or(4))
        };
        let buffers = [need(0)?, need(1)?];
        let (input_size, output_size) =
            (plans[0].2.input_size(), plans[plans.len() - 1].2.output_size());
        let bind = |(index, (name, survey, plan)): (usize, Planned)| {
            log::debug!("{plan}");
            let (from, to) = (&buffers[index % 2], &buffers[1 - index % 2]);
            let survey = survey
                .map(|survey| survey.bind(from).map(|measure| (survey, measure)))
                .transpose()?;
            Ok(Step { name, survey, dispatches: plan.bind(from.slice(..), to.slice(..))? })
        };
        let steps = plans.into_iter().enumerate().map(bind).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            context: context.clone(),
            tables,
            buffers,
            steps,
            input_size,
            output_size,
        }))
    }

    fn compute(&self, batch: &mut Batch<'_>, lane: &GpuLane, running: &Running<'_>) -> Result<()> {
        let timed = |batch: &mut Batch<'_>, name, record: &dyn Fn(&mut Batch<'_>) -> Result<()>| {
            if running.profile != Profile::Off {
                running.clock.time(name, || record(batch).and_then(|()| batch.lap().map(drop)))
            } else {
                record(batch)
            }
        };
        let copy = |batch: &mut Batch<'_>, from: &Buffer, to: &Buffer, bytes: u64| {
            batch.encoder().copy_buffer_to_buffer(from, 0, to, 0, bytes);
            Ok(())
        };
        let run = |batch: &mut Batch<'_>, step: &Step| {
            step.survey
                .iter()
                .try_for_each(|(survey, measure)| survey.run(batch, measure, running.pool))?;
            batch.dispatch(&step.dispatches)
        };
        let (rounds, apart) = match running.profile {
            Profile::Resident(rounds) => (rounds, 1),
            _ => (1, self.steps.len()),
        };
        let (apart, together) = self.steps.split_at(apart);
        batch.heed(running.monitor);
        for _ in 0..rounds {
            batch.encoder().clear_buffer(&self.tables.bad_pixels, 0, None);
            timed(batch, "upload", &|batch| {
                copy(batch, &lane.upload, &self.buffers[0], self.input_size)
            })?;
            for step in apart {
                timed(batch, step.name, &|batch| run(batch, step))?;
            }
            if !together.is_empty() {
                let all =
                    |batch: &mut Batch<'_>| together.iter().try_for_each(|step| run(batch, step));
                timed(batch, Profile::STAGES, &all)?;
            }
        }
        copy(batch, &self.tables.bad_pixels, &lane.bad_pixels, lane.bad_pixels.size())?;
        timed(batch, "download", &|batch| {
            copy(batch, &self.buffers[self.steps.len() % 2], &lane.download, self.output_size)
        })
    }
}

/// One thread's mapped buffers. While one lane computes, the others read and write.
pub(super) struct GpuLane {
    engine: Arc<Engine>,
    upload: Buffer,
    download: Buffer,
    bad_pixels: Buffer,
}

impl GpuLane {
    /// `count` lanes on one device.
    pub(super) fn open(
        context: &Context,
        input: &Input<'_>,
        stages: &[Stage],
        shape: [usize; 3],
        count: usize,
    ) -> Result<Vec<Self>> {
        let (gpu, readable) = (&context.gpu, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let last = stages.iter().fold(shape, |shape, stage| stage.output_shape(shape));
        let [samples, results] = [shape, last].map(|shape| shape.iter().product::<usize>() as u64);
        let buffers = |_| {
            let bytes = samples * input.frames.sample().bytes() as u64;
            let upload = gpu.buffer(bytes, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)?;
            Ok([upload, gpu.buffer(4 * results, readable)?])
        };
        // Pinning this much memory takes as long as compiling.
        let (engine, buffers) = rayon::join(
            || Engine::new(context, input, stages, shape),
            || (0..count).into_par_iter().map(buffers).collect::<Result<Vec<_>>>(),
        );
        let engine = engine?;
        let lane = |[upload, download]: [Buffer; 2]| {
            let bad_pixels = gpu.buffer(engine.tables.bad_pixels.size(), readable)?;
            Ok(Self { engine: engine.clone(), upload, download, bad_pixels })
        };
        buffers?.into_iter().map(lane).collect()
    }

    fn fill(&self, loader: &Loader<'_>) -> Result<()> {
        let mut view = self.upload.get_mapped_range_mut(..).map_err(Error::gpu)?;
        let (mut rest, mut parts) = (view.slice(..), Vec::new());
        for _ in 0..loader.parts() {
            let bytes = rest.len().min(loader.angles_per_part() * loader.frame_bytes());
            let (part, later) = rest.split_at(bytes);
            parts.push(part);
            rest = later;
        }
        parts.into_par_iter().enumerate().try_for_each_init(Vec::new, |scratch, (part, mut out)| {
            loader.load(part, scratch, |at, bytes| {
                out.slice(at..at + bytes.len()).copy_from_slice(bytes)
            })
        })
    }

    /// Maps a buffer for the length of `work`.
    fn mapped<T>(
        &self,
        buffer: &Buffer,
        mode: MapMode,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let gpu = &self.engine.context.gpu;
        map(&gpu.device, buffer, mode)?;
        gpu.guard(|| {
            let result = work();
            buffer.unmap();
            result
        })
    }
}

impl Lane for GpuLane {
    fn process(
        &mut self,
        loader: &Loader<'_>,
        running: &Running<'_>,
        deliver: Deliver<'_>,
    ) -> Result<Vec<BadPixels>> {
        let Running { clock, pool, .. } = running;
        let (engine, gpu) = (&self.engine, &self.engine.context.gpu);
        self.mapped(&self.upload, MapMode::Write, || {
            clock.time("read", || pool.install(|| self.fill(loader)))
        })?;
        let (fields, places) = (loader.fields(), loader.places());
        gpu.run(|batch| {
            gpu.queue.write_buffer(&engine.tables.fields, 0, bytemuck::cast_slice(&fields));
            gpu.queue.write_buffer(&engine.tables.places, 0, bytemuck::cast_slice(&places));
            engine.compute(batch, self, running)
        })?;
        let view = |buffer: &Buffer| buffer.get_mapped_range(..).map_err(Error::gpu);
        self.mapped(&self.download, MapMode::Read, || {
            let view = view(&self.download)?;
            let values = bytemuck::try_cast_slice(&view).map_err(Error::gpu)?;
            clock.time("write", || pool.install(|| deliver(values)))
        })?;
        self.mapped(&self.bad_pixels, MapMode::Read, || {
            Ok(bytemuck::pod_collect_to_vec(&view(&self.bad_pixels)?))
        })
    }
}

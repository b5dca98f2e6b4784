//! Compares a GPU's steps with the CPU's, the first time that it meets each.

use super::device_cache::DeviceCache;
use super::engine::Engine;
use super::passes::{Extent, Pass};
use super::report::Tally;
use super::worker::{Assignment, Transfer};
use super::{Clock, Device, Resources};
use crate::frames::{Frames, InMemory, Sample};
use crate::kernels::Context;
use crate::kernels::check::agrees;
use crate::kernels::vectors::{Operation, Vectors};
use crate::steps::cases::{CASES, Case, SHAPE, name_of, values};
use crate::threads::{on_pool, planning};
use crate::{Error, Monitor, Result, threads};

/// Refuses a GPU on which a step of this pass is wrong. Kernels that have rows in the table are
/// checked as they are planned, but the filter has another shader for each width.
pub(super) fn check_steps(device: &Device, pass: &Pass) -> Result<()> {
    let steps = pass.steps.iter().chain(pass.tail.iter().flat_map(|tail| &tail.steps));
    let names = Vec::from_iter(steps.map(|step| name_of(&**step)));
    let mut cases = Vec::new();
    for &(name, sample, case) in CASES.iter().filter(|(name, ..)| names.contains(name)) {
        cases.push((name.to_owned(), of_case(case)?, sample));
    }
    for (step, columns) in pass.widths().filter(|(step, _)| step.name() == "filter") {
        let few_rows = Pass::new(vec![step.clone()], [4, 2, columns]);
        cases.push((format!("{columns}-column filter"), few_rows, Sample::F32));
    }
    let kernels = Vec::from_iter(cases.chunk_by(|one, other| one.0 == other.0));
    for context in device.gpus() {
        let at_once = if context.gpu.is_serial() { 1 } else { kernels.len() };
        threads::each(&kernels, at_once, |cases| {
            context.vouch(&cases[0].0, |context| {
                let compare = |(_, pass, sample): &(_, _, _)| compare(context, pass, *sample);
                Ok(!threads::each(cases, at_once, compare)?.contains(&false))
            })
        })?;
    }
    Ok(())
}

/// The same for the kernel that picks rows from frames which are kept on the GPU.
pub(super) fn check_cache(device: &Device) -> Result<()> {
    let compare = |context: &Context| {
        let (values, [frames, rows, _]) = (values(SHAPE), SHAPE);
        let cache =
            DeviceCache::new(&context.clone().into(), SHAPE, &Vec::from_iter(0..rows), usize::MAX);
        let (cache, block) = (cache.ok_or(Error::OutOfMemory)?, context.upload(&values)?);
        context.gpu.run(|batch| {
            cache.put(batch, &block, [0..frames, 0..rows], rows);
            Ok(())
        })?;
        let twin = InMemory::new("frames", &values, SHAPE)?.read_f32(1..20, 2..9)?;
        Ok(agrees(&cache.read_f32(1..20, 2..9)?, &twin))
    };
    device.gpus().iter().try_for_each(|context| context.vouch("gather", compare))
}

fn of_case(case: Case) -> Result<Pass> {
    Ok(Pass::new(Vec::from_iter(case()?), SHAPE))
}

/// A pass as one block, compiled.
fn plan(context: &Context, pass: &Pass, sample: Sample) -> Result<(Extent, Engine)> {
    let extent = pass.extent(0..pass.input()[0], 0..pass.height, None)?;
    let bytes = (sample.bytes() * extent.shapes[0].iter().product::<usize>()) as u64;
    let engine = planning(context.gpu.is_serial(), || {
        Engine::new(context, &pass.steps, &extent.shapes, sample, bytes)
    })?;
    Ok((extent, engine))
}

fn compare(context: &Context, pass: &Pass, sample: Sample) -> Result<bool> {
    let (extent, engine) = plan(context, pass, sample)?;
    let (mut values, tally) = (values(extent.shapes[0]), &Tally::new(pass.input()[1]));
    let (monitor, clock) = (&Monitor::default(), &Clock::default());
    let assignment = Assignment {
        frames: &InMemory::outline(pass.input()),
        extent: &extent,
        tally,
        keep: None,
        resources: Resources::unbounded(monitor, clock),
        deliver: &|_, _| Ok(()),
    };
    let input = match sample {
        Sample::F32 => context.upload(&values)?,
        Sample::U16 => {
            let counts = Vec::from_iter(values.iter().map(|value| (4e4 * value) as u16));
            values = Vec::from_iter(counts.iter().copied().map(f32::from));
            context.upload(&counts)?
        }
    };
    let lane = engine.lane()?;
    let load: Transfer<'_> = &|batch, block| {
        batch.copy(&input, block, input.size());
        Ok(())
    };
    engine.compute(&lane, [load, &|_, _| Ok(())], &assignment)?;
    let twin =
        on_pool(|| extent.at(0, tally, monitor, |block| pass.steps[0].apply(values, block)))?;
    Ok(agrees(&context.download(&lane.destination)?[..twin.len()], &twin))
}

/// Each case's verdict.
#[doc(hidden)]
pub fn check_small_cases(device: &Device) -> Vec<Result<()>> {
    let check = |&(.., case): &(_, _, Case)| check_steps(device, &of_case(case)?);
    CASES.iter().map(check).chain([check_cache(device)]).collect()
}

/// Compiles the shaders that have no rows in the table, and runs nothing.
#[doc(hidden)]
pub fn plan_small_cases(context: &Context) -> Result<()> {
    CASES
        .iter()
        .try_for_each(|&(_, sample, case)| plan(context, &of_case(case)?, sample).map(drop))?;
    let vectors = Vectors::new(&context.gpu);
    Operation::ALL.into_iter().try_for_each(|operation| vectors.compile(operation).map(drop))
}

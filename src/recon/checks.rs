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
use crate::{Error, Monitor, Result};

/// Refuses a GPU on which a step of this pass is wrong. Kernels that have rows in the table are
/// checked as they are planned.
pub(super) fn check_steps(device: &Device, pass: &Pass) -> Result<()> {
    let steps = pass.steps.iter().chain(pass.tail.iter().flat_map(|tail| &tail.steps));
    let names = Vec::from_iter(steps.map(|step| name_of(&**step)));
    for &(name, case) in CASES.iter().filter(|(name, _)| names.contains(name)) {
        device
            .gpus()
            .iter()
            .try_for_each(|context| context.vouch(name, |context| compare(context, case)))?;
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

/// A case as one block, compiled.
fn plan(context: &Context, case: Case) -> Result<(Pass, Extent, Engine)> {
    let pass = Pass::new(Vec::from_iter(case()?), SHAPE);
    let extent = pass.extent(0..SHAPE[0], 0..pass.height, None)?;
    let bytes = 4 * extent.shapes[0].iter().product::<usize>() as u64;
    let engine = planning(context.gpu.is_serial(), || {
        Engine::new(context, &pass.steps, &extent.shapes, Sample::F32, bytes)
    })?;
    Ok((pass, extent, engine))
}

fn compare(context: &Context, case: Case) -> Result<bool> {
    let (pass, extent, engine) = plan(context, case)?;
    let (values, tally) = (values(extent.shapes[0]), &Tally::new(SHAPE[1]));
    let (monitor, clock) = (&Monitor::default(), &Clock::default());
    let assignment = Assignment {
        frames: &InMemory::outline(SHAPE),
        extent: &extent,
        tally,
        keep: None,
        resources: Resources::unbounded(monitor, clock),
        deliver: &|_, _| Ok(()),
    };
    let (input, lane) = (context.upload(&values)?, engine.lane()?);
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
    let check =
        |(_, case): &(_, Case)| check_steps(device, &Pass::new(Vec::from_iter(case()?), SHAPE));
    CASES.iter().map(check).chain([check_cache(device)]).collect()
}

/// Compiles the shaders that have no rows in the table, and runs nothing.
#[doc(hidden)]
pub fn plan_small_cases(context: &Context) -> Result<()> {
    CASES.iter().try_for_each(|&(_, case)| plan(context, case).map(drop))?;
    let vectors = Vectors::new(&context.gpu);
    Operation::ALL.into_iter().try_for_each(|operation| vectors.compile(operation).map(drop))
}

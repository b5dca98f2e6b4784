//! A pass compiled for one GPU: its steps' programs, joined and bound to as few buffers as will do.

use rayon::prelude::*;
use wgpu::Buffer;

use super::worker::Assignment;
use super::{Profile, Resources};
use crate::frames::Sample;
use crate::gpu::{Batch, Dispatch};
use crate::kernels::Context;
use crate::steps::{Action, Needs, Program, Shape, Sizes, Steps};
use crate::{Error, Result};

/// One action, with the values that it reads and writes numbered through the whole pass.
struct Operation {
    step: usize,
    name: &'static str,
    action: Action,
    reads: usize,
    writes: Option<usize>,
    dispatches: Vec<Dispatch>,
}

pub(super) struct Destination {
    pub(super) buffer: Buffer,
    dispatches: Vec<Dispatch>,
}

/// The workers of a GPU use it in turn.
pub(super) struct Engine {
    pub(super) context: Context,
    operations: Vec<Operation>,
    /// The buffer of each value. The first is the pass's input, and the last its result.
    homes: Vec<Buffer>,
    /// Whether the last step adds to a result that each worker keeps for itself.
    pub(super) sums: bool,
    /// The steps that count bad pixels, with their counters.
    pub(super) counters: Vec<(usize, Buffer)>,
}

impl Engine {
    /// `input` is the bytes of a block of samples.
    pub(super) fn new(
        context: &Context,
        steps: &Steps,
        shapes: &[Shape],
        sample: Sample,
        input: u64,
    ) -> Result<Self> {
        let plan = |index: usize| {
            let sample = if index == 0 { sample } else { Sample::F32 };
            let sizes = Sizes { input: shapes[index], output: shapes[index + 1], sample };
            let absent = || Error::gpu(format!("{} has no GPU form", steps[index].name()));
            steps[index].gpu_form().ok_or_else(absent)?.plan(context, sizes)
        };
        // Compiling is most of a small job's time.
        let programs =
            (0..steps.len()).into_par_iter().map(plan).collect::<Result<Vec<Program>>>()?;

        let (mut operations, mut counters, mut sizes) = (Vec::new(), Vec::new(), vec![input]);
        for (step, program) in programs.into_iter().enumerate() {
            let first = sizes.len() - 1;
            counters.extend(program.counters.map(|buffer| (step, buffer)));
            for (name, value, action) in program.actions {
                let (reads, mut writes) = (first + value.0, None);
                if let Action::Kernel(plan) = &action {
                    log::debug!("{plan}");
                    sizes[reads] = plan.input_size().max(sizes[reads]);
                    writes = Some(sizes.len());
                    sizes.push(plan.output_size());
                }
                operations.push(Operation {
                    step,
                    name,
                    action,
                    reads,
                    writes,
                    dispatches: Vec::new(),
                });
            }
        }

        let sums = steps.last().is_some_and(|step| matches!(step.needs(), Needs::Sum(_)));
        let last = sizes.len() - 1;
        if sums {
            sizes[last] = 4;
        }
        let homes = share(&Vec::from_iter(operations.iter().map(|each| (each.reads, each.writes))));
        let buffer = |home: usize| {
            let held = homes.iter().zip(&sizes).filter(|(own, _)| **own == home);
            held.map(|(_, &bytes)| bytes).max().map(|bytes| context.gpu.storage(bytes))
        };
        let buffers = (0..).map_while(buffer).collect::<Result<Vec<_>>>()?;
        let homes: Vec<_> = homes.iter().map(|&home| buffers[home].clone()).collect();
        for Operation { action, reads, writes, dispatches, .. } in &mut operations {
            if let (Action::Kernel(plan), Some(writes)) =
                (action, writes.filter(|&value| value < last))
            {
                *dispatches = plan.bind(homes[*reads].slice(..), homes[writes].slice(..))?;
            }
        }
        Ok(Self { context: context.clone(), operations, homes, sums, counters })
    }

    /// Where a worker's results go, with the last kernel bound to that.
    pub(super) fn destination(&self) -> Result<Destination> {
        let Some(Operation { action: Action::Kernel(plan), reads, .. }) = self.operations.last()
        else {
            return Err(Error::gpu("a pass must end in a kernel"));
        };
        let buffer = if self.sums {
            self.context.gpu.storage(plan.output_size())?
        } else {
            self.homes[self.homes.len() - 1].clone()
        };
        Ok(Destination {
            dispatches: plan.bind(self.homes[*reads].slice(..), buffer.slice(..))?,
            buffer,
        })
    }

    /// Takes a block from `upload` to its destination, and on to `download` unless it is summed.
    pub(super) fn compute(
        &self,
        batch: &mut Batch<'_>,
        [upload, download]: [&Buffer; 2],
        destination: &Destination,
        assignment: &Assignment<'_>,
    ) -> Result<()> {
        let &Assignment {
            extent, tally, resources: Resources { monitor, clock, profile, .. }, ..
        } = assignment;
        let timed = |batch: &mut Batch<'_>, name, record: &dyn Fn(&mut Batch<'_>) -> Result<()>| {
            if profile == Profile::Off {
                record(batch)
            } else {
                clock.time(name, || record(batch).and_then(|()| batch.lap().map(drop)))
            }
        };
        let copy = |batch: &mut Batch<'_>, from: &Buffer, to: &Buffer, bytes: u64| {
            batch.encoder().copy_buffer_to_buffer(from, 0, to, 0, bytes);
            Ok(())
        };
        let run = |batch: &mut Batch<'_>, operation: &Operation| match &operation.action {
            Action::Kernel(_) if operation.writes == Some(self.homes.len() - 1) => {
                batch.dispatch(&destination.dispatches)
            }
            Action::Kernel(_) => batch.dispatch(&operation.dispatches),
            Action::Host(work) => extent.at(operation.step, tally, monitor, |block| {
                work(batch, &self.homes[operation.reads], block)
            }),
        };
        let (rounds, apart) = match profile {
            Profile::Resident(rounds) => {
                (rounds, self.operations.partition_point(|each| each.step == 0))
            }
            _ => (1, self.operations.len()),
        };
        let (apart, together) = self.operations.split_at(apart);
        batch.heed(monitor);
        for _ in 0..rounds {
            for (_, counters) in &self.counters {
                batch.encoder().clear_buffer(counters, 0, None);
            }
            timed(batch, "upload", &|batch| copy(batch, upload, &self.homes[0], upload.size()))?;
            for operation in apart {
                timed(batch, operation.name, &|batch| run(batch, operation))?;
            }
            if !together.is_empty() {
                timed(batch, Profile::STEPS, &|batch| {
                    together.iter().try_for_each(|each| run(batch, each))
                })?;
            }
        }
        if self.sums {
            return Ok(());
        }
        timed(batch, "download", &|batch| {
            copy(batch, &destination.buffer, download, download.size())
        })
    }
}

/// Gives each value the first buffer that holds nothing which is still to be read.
fn share(operations: &[(usize, Option<usize>)]) -> Vec<usize> {
    let mut homes = vec![0];
    for (index, _) in operations.iter().enumerate().filter(|(_, (_, writes))| writes.is_some()) {
        let is_busy = |home: usize| {
            operations[index..].iter().any(|&(reads, _)| homes.get(reads) == Some(&home))
        };
        homes.push((0..homes.len()).find(|&home| !is_busy(home)).unwrap_or(homes.len()));
    }
    homes
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn a_value_keeps_its_buffer_until_its_last_reader() {
        assert_eq!(share(&[(0, Some(1)), (1, Some(2)), (2, Some(3))]), [0, 1, 0, 1]);
        assert_eq!(share(&[(0, Some(1)), (1, None), (0, Some(2))]), [0, 1, 1]);
        assert_eq!(share(&[(0, Some(1)), (1, Some(2)), (2, None), (0, Some(3))]), [0, 1, 2, 1]);
    }
}

//! A pass compiled for one GPU: its steps' programs, joined and bound to as few buffers as will do.

use std::sync::Mutex;

use rayon::prelude::*;
use wgpu::{Buffer, BufferUsages};

use super::worker::{Assignment, Transfer};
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

/// What each worker has of its own on the device.
pub(super) struct Lane {
    /// Where its results go, with the last kernel bound to that.
    pub(super) destination: Buffer,
    dispatches: Vec<Dispatch>,
    /// The steps that count bad pixels, each with a copy of its counters that the host can read.
    pub(super) counters: Vec<(usize, Buffer)>,
    /// One for each time that the host is consulted.
    asides: Vec<Aside>,
}

struct Aside {
    /// A copy of the value that the host reads.
    question: Buffer,
    /// Copies of the values that are still needed afterwards.
    parked: Vec<(usize, Buffer)>,
}

pub(super) const READABLE: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// The workers of a GPU use it in turn.
pub(super) struct Engine {
    pub(super) context: Context,
    operations: Vec<Operation>,
    /// The buffer of each value. The first is the pass's input, and the last its result.
    homes: Vec<Buffer>,
    /// The bytes of each value.
    sizes: Vec<u64>,
    /// Whether the last step adds to a result that each worker keeps for itself.
    pub(super) sums: bool,
    /// The steps that count bad pixels, with their counters.
    counters: Vec<(usize, Buffer)>,
    /// Held by the worker that is filling its upload.
    pub(super) uploading: Mutex<()>,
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
        Ok(Self {
            context: context.clone(),
            operations,
            homes,
            sizes,
            sums,
            counters,
            uploading: Mutex::default(),
        })
    }

    pub(super) fn lane(&self) -> Result<Lane> {
        let (gpu, operations) = (&self.context.gpu, &self.operations);
        let Some(Operation { action: Action::Kernel(plan), reads, .. }) = operations.last() else {
            return Err(Error::gpu("a pass must end in a kernel"));
        };
        let destination = if self.sums {
            gpu.storage(plan.output_size())?
        } else {
            self.homes[self.homes.len() - 1].clone()
        };
        let aside = |index: usize| {
            let (done, later) = operations.split_at(index + 1);
            let newest = done.iter().filter_map(|each| each.writes).max().unwrap_or(0);
            let needed = (0..=newest).filter(|&value| later.iter().any(|each| each.reads == value));
            let parked = needed.map(|value| Ok((value, gpu.storage(self.sizes[value])?)));
            let question = gpu.buffer(self.sizes[done[index].reads], READABLE)?;
            Ok(Aside { question, parked: parked.collect::<Result<_>>()? })
        };
        let asides = (0..operations.len()).filter(|&index| operations[index].consults()).map(aside);
        let counter =
            |(step, own): &(usize, Buffer)| Ok((*step, gpu.buffer(own.size(), READABLE)?));
        Ok(Lane {
            dispatches: plan.bind(self.homes[*reads].slice(..), destination.slice(..))?,
            destination,
            counters: self.counters.iter().map(counter).collect::<Result<_>>()?,
            asides: asides.collect::<Result<_>>()?,
        })
    }

    /// Takes a block in by `load` and to its lane's destination, and then out by `unload` unless
    /// it is summed. It has the GPU for one turn, and for one more after each consultation.
    pub(super) fn compute(
        &self,
        lane: &Lane,
        [load, unload]: [Transfer<'_>; 2],
        assignment: &Assignment<'_>,
    ) -> Result<()> {
        let (gpu, Resources { monitor, clock, profile, .. }) =
            (&self.context.gpu, assignment.resources);
        let rounds = if let Profile::Resident(rounds) = profile { rounds } else { 1 };
        for round in 1..=rounds {
            let mut answer: Option<(&Aside, &Buffer, Vec<u8>)> = None;
            for (index, turn) in self.operations.split_inclusive(Operation::consults).enumerate() {
                let aside = lane.asides.get(index);
                gpu.run(|batch| {
                    batch.heed(monitor);
                    match answer.take() {
                        None => {
                            timed(batch, "upload", assignment, |batch| load(batch, &self.homes[0]))?
                        }
                        Some((Aside { parked, .. }, table, bytes)) => {
                            gpu.queue.write_buffer(table, 0, &bytes);
                            for (value, own) in parked {
                                batch.copy(own, &self.homes[*value], own.size());
                            }
                        }
                    }
                    self.record(batch, turn, (lane, aside), assignment)?;
                    if aside.is_some() || self.sums || round < rounds {
                        return Ok(());
                    }
                    timed(batch, "download", assignment, |batch| unload(batch, &lane.destination))
                })?;
                if let (
                    Some(aside),
                    Some(Operation { action: Action::Consult(work, table), name, .. }),
                ) = (aside, turn.last())
                {
                    let name =
                        if matches!(profile, Profile::Resident(_)) { Profile::STEPS } else { name };
                    let bytes = clock.time(name, || gpu.viewing(&aside.question, work))?;
                    answer = Some((aside, table, bytes));
                }
            }
        }
        Ok(())
    }

    /// Records one turn's operations.
    fn record(
        &self,
        batch: &mut Batch<'_>,
        turn: &[Operation],
        (lane, aside): (&Lane, Option<&Aside>),
        assignment: &Assignment<'_>,
    ) -> Result<()> {
        let &Assignment { extent, tally, resources: Resources { monitor, profile, .. }, .. } =
            assignment;
        let run = |batch: &mut Batch<'_>, operation: &Operation| match &operation.action {
            Action::Kernel(_) if operation.writes == Some(self.homes.len() - 1) => {
                batch.dispatch(&lane.dispatches)
            }
            Action::Kernel(_) => batch.dispatch(&operation.dispatches),
            Action::Host(work) => extent.at(operation.step, tally, monitor, |block| {
                work(batch, &self.homes[operation.reads], block)
            }),
            Action::Consult(..) => {
                if let Some(Aside { question, parked }) = aside {
                    batch.copy(&self.homes[operation.reads], question, question.size());
                    parked
                        .iter()
                        .for_each(|(value, own)| batch.copy(&self.homes[*value], own, own.size()));
                }
                Ok(())
            }
        };
        let counters = self.counters.iter().zip(&lane.counters);
        let counters = counters.filter(|((step, _), _)| turn.iter().any(|each| each.step == *step));
        counters.clone().for_each(|((_, own), _)| batch.encoder().clear_buffer(own, 0, None));
        let is_resident = matches!(profile, Profile::Resident(_));
        let (apart, together) =
            turn.split_at(turn.partition_point(|each| each.step == 0 || !is_resident));
        for operation in apart {
            timed(batch, operation.name, assignment, |batch| run(batch, operation))?;
        }
        if !together.is_empty() {
            timed(batch, Profile::STEPS, assignment, |batch| {
                together.iter().try_for_each(|each| run(batch, each))
            })?;
        }
        counters.for_each(|((_, own), (_, copy))| batch.copy(own, copy, copy.size()));
        Ok(())
    }
}

impl Operation {
    fn consults(&self) -> bool {
        matches!(self.action, Action::Consult(..))
    }
}

/// Records some work, and in a profile waits for it.
fn timed(
    batch: &mut Batch<'_>,
    name: &'static str,
    assignment: &Assignment<'_>,
    record: impl FnOnce(&mut Batch<'_>) -> Result<()>,
) -> Result<()> {
    match assignment.resources {
        Resources { profile: Profile::Off, .. } => record(batch),
        Resources { clock, .. } => {
            clock.time(name, || record(batch).and_then(|()| batch.lap().map(drop)))
        }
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

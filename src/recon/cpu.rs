//! Runs a block's steps on the CPU.

use rayon::prelude::*;

use super::Resources;
use super::passes::Pass;
use super::sizing::slices_at_a_time;
use super::worker::{Assignment, Worker};
use crate::Result;
use crate::frames::pieces;
use crate::memory::zeros;
use crate::steps::Needs;
use crate::threads::on_pool;

pub(super) struct CpuWorker {
    pub(super) pass: Pass,
    /// The slab so far, in a pass that sums.
    pub(super) sums: Vec<f32>,
}

impl CpuWorker {
    fn deliver_sums(&self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment { extent, resources: Resources { monitor, clock, .. }, deliver, .. } =
            assignment;
        let Some(tail) = &self.pass.tail else {
            return clock.time("write", || deliver(0, &self.sums));
        };
        let (slices, [_, height, width]) = (extent.result.clone(), tail.input());
        let count = slices_at_a_time(&self.pass, slices.len());
        for part in pieces(slices.clone(), count) {
            let needed = tail.slices_for(part.clone());
            let sums = &self.sums[(needed.start - extent.first_summed()) * height * width..];
            let values =
                tail.on_slices(part.clone(), &sums[..needed.len() * height * width], monitor)?;
            clock.time("write", || deliver(part.start - slices.start, &values))?;
        }
        Ok(())
    }
}

impl Worker for CpuWorker {
    fn process(&mut self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment {
            extent, tally, resources: Resources { monitor, clock, .. }, deliver, ..
        } = assignment;
        let (reader, [angles, rows, columns]) = (assignment.reader(), extent.shapes[0]);
        on_pool(|| {
            let mut values = zeros(angles * rows * columns)?;
            let parts =
                values.par_chunks_mut(reader.angles_per_part() * rows * columns).enumerate();
            clock.time("read", || {
                parts.try_for_each_init(Vec::new, |scratch, (part, values)| {
                    reader.load_f32(part, scratch, values)
                })
            })?;
            for (index, step) in self.pass.steps.iter().enumerate() {
                monitor.check()?;
                if let Needs::Sum(_) = step.needs() {
                    if extent.is_first {
                        self.sums.clear();
                        self.sums.resize(extent.shapes[index + 1].iter().product(), 0.0);
                    }
                    let add = || {
                        extent.at(index, tally, monitor, |block| {
                            step.add(values, block, &mut self.sums)
                        })
                    };
                    clock.time(step.name(), add)?;
                    return if extent.is_last { self.deliver_sums(assignment) } else { Ok(()) };
                }
                let apply = || extent.at(index, tally, monitor, |block| step.apply(values, block));
                values = clock.time(step.name(), apply)?;
            }
            clock.time("write", || deliver(0, &values))
        })
    }
}

//! Runs a block's steps on the CPU.

use rayon::prelude::*;

use super::Resources;
use super::worker::{Assignment, Worker};
use crate::Result;
use crate::memory::zeros;
use crate::steps::{Needs, Steps};
use crate::threads::on_pool;

pub(super) struct CpuWorker {
    pub(super) steps: Steps,
    /// The slab so far, in a pass that sums.
    pub(super) sums: Vec<f32>,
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
            for (index, step) in self.steps.iter().enumerate() {
                monitor.check()?;
                if let Needs::Sum(_) = step.needs() {
                    if extent.angles[0] == 0 {
                        self.sums.clear();
                        self.sums.resize(extent.shapes[index + 1].iter().product(), 0.0);
                    }
                    let add = || {
                        extent.at(index, tally, monitor, |block| {
                            step.add(values, block, &mut self.sums)
                        })
                    };
                    clock.time(step.name(), add)?;
                    return if assignment.is_last {
                        clock.time("write", || deliver(0, &self.sums))
                    } else {
                        Ok(())
                    };
                }
                let apply = || extent.at(index, tally, monitor, |block| step.apply(values, block));
                values = clock.time(step.name(), apply)?;
            }
            clock.time("write", || deliver(0, &values))
        })
    }
}

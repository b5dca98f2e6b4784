//! Runs a block's steps on the CPU.

use rayon::prelude::*;

use super::Resources;
use super::worker::{Assignment, Worker};
use crate::Result;
use crate::steps::Steps;
use crate::threads::on_pool;

pub(super) struct CpuWorker(pub(super) Steps);

impl Worker for CpuWorker {
    fn process(&mut self, assignment: &Assignment<'_>) -> Result<()> {
        let &Assignment {
            extent, tally, resources: Resources { monitor, clock, .. }, deliver, ..
        } = assignment;
        let (reader, [angles, rows, columns]) = (assignment.reader(), extent.shapes[0]);
        on_pool(|| {
            let mut values = vec![0.0; angles * rows * columns];
            let parts =
                values.par_chunks_mut(reader.angles_per_part() * rows * columns).enumerate();
            clock.time("read", || {
                parts.try_for_each_init(Vec::new, |scratch, (part, values)| {
                    reader.load_f32(part, scratch, values)
                })
            })?;
            for (index, step) in self.0.iter().enumerate() {
                monitor.check()?;
                let apply = || extent.at(index, tally, monitor, |block| step.apply(values, block));
                values = clock.time(step.name(), apply)?;
            }
            clock.time("write", || deliver(&values))
        })
    }
}

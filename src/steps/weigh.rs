//! Weighs each ray before it is filtered, for any views that go round an axis.

use std::sync::Arc;

use backray_math::feldkamp::RayWeights;
use backray_math::vector::{Vector, minus, scaled};
use backray_math::{Acquisition, Helix, Orbit, redundancy};
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::threads::on_pool;

/// The linear functions of a [`RayWeights`], in its order.
type Functions = [[f32; 3]; 6];

#[derive(Clone)]
pub(crate) struct Weigh {
    functions: Arc<[Functions]>,
    /// (angles, columns), or one line for all.
    shares: Arc<[f32]>,
    /// The column and the row that the functions count from.
    middle: [f32; 2],
}

impl Weigh {
    /// `offset` is for a half acquisition.
    pub(crate) fn new(
        orbit: &Orbit,
        acquisition: &Acquisition,
        offset: bool,
        scale: f64,
    ) -> Result<Self> {
        let shares = on_pool(|| Ok(redundancy::weights(orbit, offset)?))?;
        Ok(Self::with_shares(orbit, acquisition, &shares, scale, |_| ([0.0; 3], 1.0)))
    }

    /// The same for a helix, whose backprojection weighs the turns against each other.
    pub(crate) fn helical(
        helix: &Helix,
        acquisition: &Acquisition,
        offset: bool,
        scale: f64,
    ) -> Result<Self> {
        let (shares, steps) = (redundancy::blend(&helix.orbit, offset)?, helix.steps());
        Ok(Self::with_shares(&helix.orbit, acquisition, &shares, scale, |view| {
            (helix.lift(view), steps[view])
        }))
    }

    /// `own` says how far each view is from the orbit's, and what its gain is multiplied by.
    fn with_shares(
        orbit: &Orbit,
        acquisition: &Acquisition,
        shares: &[f32],
        scale: f64,
        own: impl Fn(usize) -> (Vector, f64),
    ) -> Self {
        let volume = acquisition.volume();
        let pivot = volume.point(acquisition.pivot());
        let functions = orbit.views.poses().iter().enumerate().map(|(view, pose)| {
            let (lift, factor) = own(view);
            let RayWeights { ray: [x, y, z], gain, column: [above, below] } =
                RayWeights::new(orbit, pose, minus(pivot, lift), volume.voxel);
            [x, y, z, scaled(factor, gain), above, below]
                .map(|function| function.map(|part| part as f32))
        });
        Self {
            functions: functions.collect(),
            shares: shares.iter().map(|share| share * scale as f32).collect(),
            middle: acquisition.detector().middle().map(|place| place as f32),
        }
    }

    fn shares(&self, view: usize, columns: usize) -> &[f32] {
        &self.shares[view * columns % self.shares.len()..][..columns]
    }
}

impl Step for Weigh {
    fn name(&self) -> &'static str {
        "weigh"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let [_, rows, columns] = block.input;
        values.par_chunks_mut(rows * columns).zip(block.angles).for_each(|(frame, &view)| {
            let shares = self.shares(view, columns);
            for (line, &row) in frame.chunks_mut(columns).zip(block.rows) {
                let down = row as f32 - self.middle[1];
                let along_row = self.functions[view]
                    .map(|[middle, across, step]| [middle + step * down, across]);
                for (column, value) in line.iter_mut().enumerate() {
                    let across = column as f32 - self.middle[0];
                    let [x, y, z, gain, above, below] =
                        along_row.map(|[middle, step]| middle + step * across);
                    let ideal = (above / below.max(1e-6)).clamp(0.0, (columns - 1) as f32);
                    let left = ideal as usize;
                    let rise = shares[(left + 1).min(columns - 1)] - shares[left];
                    *value *= (shares[left] + (ideal - left as f32) * rise) * gain
                        / (x * x + y * y + z * z).sqrt();
                }
            }
        });
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Weigh {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let [views, _, columns] = input;
        let table =
            context.gpu.storage((4 + views * (4 * columns + size_of::<Functions>())) as u64)?;
        let each = Each { from: input, to: input, framewise: false, cost: 8 };
        let plan =
            each.plan(context, Each::shader("weigh", &[]).file(wgsl!("weigh.wgsl")), &table)?;

        let (mut program, weigh, queue) =
            (Program::default(), self.clone(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let mut values = vec![block.rows[0] as f32 - weigh.middle[1]];
            for &view in block.angles {
                values.extend(weigh.functions[view].as_flattened());
                values.extend(weigh.shares(view, columns));
            }
            queue.write_buffer(&table, 0, bytemuck::cast_slice(&values));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

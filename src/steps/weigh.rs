//! Weighs each ray before it is filtered, for a cone or a tilted beam.

use std::sync::Arc;

use backray_math::{Acquisition, redundancy};
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::threads::on_pool;

#[derive(Clone)]
pub(crate) struct Weigh {
    acquisition: Acquisition,
    /// (angles, columns).
    shares: Arc<[f32]>,
}

impl Weigh {
    /// `offset` is for a half acquisition.
    pub(crate) fn new(acquisition: Acquisition, offset: bool, scale: f64) -> Result<Self> {
        let shares = on_pool(|| Ok(redundancy::weights(&acquisition, offset)?))?;
        Ok(Self {
            acquisition,
            shares: shares.into_iter().map(|share| share * scale as f32).collect(),
        })
    }

    /// Where a projection's central ray meets it, and the share of each of its columns.
    fn of(&self, angle: usize) -> ([f32; 2], &[f32]) {
        let columns = self.acquisition.geometry().width();
        (
            self.acquisition.view(angle).origin.map(|place| place as f32),
            &self.shares[angle * columns..][..columns],
        )
    }

    /// The tilt's sine and cosine, the axis's column, and the beam's curvature.
    fn constants(&self) -> [f32; 4] {
        let beam = self.acquisition.beam();
        [
            beam.tilt().sin(),
            beam.tilt().cos(),
            self.acquisition.geometry().center(),
            beam.curvature(),
        ]
        .map(|value| value as f32)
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
        let ([_, rows, columns], [sin, cos, center, curvature]) = (block.input, self.constants());
        values.par_chunks_mut(rows * columns).zip(block.angles).for_each(|(frame, &angle)| {
            let (origin, shares) = self.of(angle);
            for (line, &row) in frame.chunks_mut(columns).zip(block.rows) {
                let down = row as f32 - origin[1];
                for (column, value) in line.iter_mut().enumerate() {
                    let across = column as f32 - origin[0];
                    let level =
                        (across * cos - down * sin + center).clamp(0.0, (columns - 1) as f32);
                    let left = level as usize;
                    let share = shares[left]
                        + (level - left as f32)
                            * (shares[(left + 1).min(columns - 1)] - shares[left]);
                    *value *= share
                        / (1.0 + curvature * curvature * (across * across + down * down)).sqrt();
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
        let table = context.gpu.storage(4 * (1 + input[0] * (input[2] + 2)) as u64)?;
        let constants = ["SIN", "COS", "CENTER", "CURVATURE"].into_iter().zip(self.constants());
        let shader = constants
            .fold(Each::shader("weigh", &[]), |shader, (name, value)| shader.float(name, value));
        let each = Each { from: input, to: input, framewise: false, cost: 8 };
        let plan = each.plan(context, shader.file(wgsl!("weigh.wgsl")), &table)?;

        let (mut program, weigh, queue) =
            (Program::default(), self.clone(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let mut values = vec![block.rows[0] as f32];
            for (origin, shares) in block.angles.iter().map(|&angle| weigh.of(angle)) {
                values.extend(origin);
                values.extend_from_slice(shares);
            }
            queue.write_buffer(&table, 0, bytemuck::cast_slice(&values));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

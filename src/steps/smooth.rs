//! Takes out of the projections what coarse voxels would alias.
//!
//! A backprojection reads between pixels by a triangle that is one pixel wide each way. After this
//! step, that triangle is one voxel wide.

use backray_math::Acquisition;
use rayon::prelude::*;

use super::{Block, Footprint, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

/// A voxel of up to this many pixels is as fine as they are.
const AS_FINE: f64 = 1.01;

pub(crate) struct Smooth {
    across: Vec<f32>,
    down: Vec<f32>,
}

impl Smooth {
    /// The step, if the voxels are coarser than the pixels.
    pub(crate) fn needed(acquisition: &Acquisition) -> Option<Self> {
        let [across, down] = acquisition.pixels_per_voxel();
        let down = down.min(acquisition.detector().rows as f64);
        (across.max(down) > AS_FINE).then(|| Self::new([across, down]))
    }

    /// For voxels of so many pixels.
    pub(super) fn new([across, down]: [f64; 2]) -> Self {
        Self { across: triangle(across), down: triangle(down) }
    }
}

fn triangle(radius: f64) -> Vec<f32> {
    let reach = (radius / AS_FINE).ceil() as i32 - 1;
    let heights = (-reach..=reach).map(|offset| 1.0 - f64::from(offset.abs()) / radius);
    let total: f64 = heights.clone().sum();
    heights.map(|height| (height / total) as f32).collect()
}

impl Step for Smooth {
    fn name(&self) -> &'static str {
        "smooth"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: self.down.len() / 2 }
    }

    fn footprint(&self) -> Footprint {
        Footprint { gpu_blocks: 3, ..Footprint::PLAIN }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([_, held, columns], [_, rows, _], reach) =
            (block.input, block.output, self.across.len() / 2);
        let add = |sums: &mut [f32], weight: f32, line: &[f32]| {
            sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += weight * value);
        };
        let mut smooth = zeros(block.output.iter().product())?;
        smooth.par_chunks_mut(columns).enumerate().for_each_init(
            Vec::new,
            |padded, (index, line)| {
                padded.clear();
                padded.resize(columns + 2 * reach, 0.0);
                let above =
                    values[(index / rows * held + index % rows) * columns..].chunks(columns);
                self.down
                    .iter()
                    .zip(above)
                    .for_each(|(&weight, row)| add(&mut padded[reach..], weight, row));
                let [first, last] = [padded[reach], padded[reach + columns - 1]];
                padded[..reach].fill(first);
                padded[reach + columns..].fill(last);
                self.across
                    .iter()
                    .enumerate()
                    .for_each(|(tap, &weight)| add(line, weight, &padded[tap..]));
            },
        );
        Ok(smooth)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Smooth {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let pass = |from, weights: &[f32], down: bool| {
            let shader =
                Each::shader("smooth", &[]).count("TAPS", weights.len()).flag("DOWN", down);
            let each = Each { from, to: output, framewise: true, cost: 4 + 4 * weights.len() };
            each.plan(context, shader.file(wgsl!("smooth.wgsl")), &context.upload(weights)?)
        };
        let passes = [pass(input, &self.down, true)?, pass(output, &self.across, false)?];
        Ok(Program::chain(passes.map(|plan| (self.name(), plan))))
    }
}

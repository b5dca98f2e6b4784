//! Removes zingers from attenuation: single pixels that a stray photon has made far too bright.

use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::frames::mirrored;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

/// A zinger's attenuation is at least this far below its neighbours'.
const THRESHOLD: f64 = 0.1;

pub(crate) struct Zingers {
    /// The whole detector's rows.
    pub(crate) height: usize,
}

/// The (row, column) steps to a pixel's neighbours. A detector of one row has them all along it.
fn neighbours(height: usize) -> [[isize; 2]; 8] {
    std::array::from_fn(|k| {
        let place = (k + k / 4) as isize;
        if height == 1 { [0, place - 4] } else { [place / 3 - 1, place % 3 - 1] }
    })
}

/// The zingers in the middle one of three rows, each with its column and its neighbours' median.
pub(crate) fn find(rows: [&[f32]; 3], height: usize) -> impl Iterator<Item = (usize, f32)> {
    let (steps, columns) = (neighbours(height), rows[1].len());
    (0..columns).filter_map(move |column| {
        let near = |[down, across]: [isize; 2]| {
            f64::from(rows[(1 + down) as usize][mirrored(column as isize + across, columns)])
        };
        let value = near([0, 0]);
        // Nearly every pixel is cleared by two of its neighbours, with no sort.
        if value >= near(steps[3]).max(near(steps[4])) - THRESHOLD {
            return None;
        }
        let mut ranked = steps.map(near);
        ranked.sort_unstable_by(f64::total_cmp);
        // The second brightest spares lines and edges, and the spread spares noise.
        let [_, bright, _, lower, upper, _, dark, _] = ranked;
        let depth = bright - value;
        (depth > THRESHOLD && depth > 2.0 * (dark - bright))
            .then(|| (column, lower.midpoint(upper) as f32))
    })
}

impl Step for Zingers {
    fn name(&self) -> &'static str {
        "zingers"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 1 }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let [angles, rows, columns] = block.output;
        let mut clean = zeros(angles * rows * columns)?;
        clean.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
            let above = index / rows * block.input[1] + index % rows;
            let near = [0, 1, 2].map(|step| &values[(above + step) * columns..][..columns]);
            line.copy_from_slice(near[1]);
            find(near, self.height).for_each(|(column, median)| line[column] = median);
        });
        Ok(clean)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Zingers {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let steps =
            context.upload(&neighbours(self.height).map(|step| step.map(|step| step as i32)))?;
        let shader = Each::shader("zingers", &[])
            .count("NEIGHBOURS", 8)
            .count("PAIRS", 4)
            .float("THRESHOLD", THRESHOLD as f32)
            .file(wgsl!("zingers.wgsl"));
        let each = Each { from: input, to: output, framewise: true, cost: 32 };
        Ok(Program::chain([(self.name(), each.plan(context, shader, &steps)?)]))
    }
}

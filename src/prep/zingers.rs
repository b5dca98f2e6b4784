//! Removes zingers from attenuation. The input has one spare row above and one below.

use backray_reference::zingers::{THRESHOLD, cleaned, mirrored, neighbours};
use rayon::prelude::*;

use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::each::Each;
use crate::kernels::{Context, Plan};

/// `height` is the whole detector's.
pub(crate) fn plan(context: &Context, shape: [usize; 3], height: usize) -> Result<Plan> {
    let steps = neighbours(height).map(|step| step.map(|step| step as i32));
    let shader = Each::shader("zingers", &[])
        .count("NEIGHBOURS", 8)
        .count("PAIRS", 4)
        .float("THRESHOLD", THRESHOLD as f32);
    let each =
        Each { from: shape, to: [shape[0], shape[1] - 2, shape[2]], framewise: true, cost: 32 };
    each.plan(context, shader.file(wgsl!("zingers.wgsl")), &context.upload(&steps)?)
}

pub(crate) fn apply(
    projections: &[f32],
    [angles, rows, columns]: [usize; 3],
    height: usize,
) -> Vec<f32> {
    let mut clean = vec![0.0; angles * (rows - 2) * columns];
    let steps = neighbours(height);
    clean.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
        let row = index / (rows - 2) * rows + index % (rows - 2) + 1;
        for (column, out) in line.iter_mut().enumerate() {
            let near = |[down, across]: [isize; 2]| {
                f64::from(
                    projections[row.wrapping_add_signed(down) * columns
                        + mirrored(column as isize + across, columns)],
                )
            };
            let value = near([0, 0]);
            // Nearly every pixel is cleared by two of its neighbours, with no sort.
            let suspect = value < near(steps[3]).max(near(steps[4])) - THRESHOLD;
            *out = if suspect { cleaned(value, steps.map(near)) } else { value } as f32;
        }
    });
    clean
}

//! Widens the rows of a half acquisition.

use backray_reference::half_acquisition::Widening;
use rayon::prelude::*;

use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::each::Each;
use crate::kernels::{Context, Plan};

fn weights(widening: &Widening) -> Vec<f32> {
    widening.weights.iter().map(|&weight| weight as f32).collect()
}

pub(crate) fn plan(context: &Context, shape: [usize; 3], widening: &Widening) -> Result<Plan> {
    let shader =
        Each::shader("widen", &[]).count("FIRST", widening.first).file(wgsl!("widen.wgsl"));
    let each =
        Each { from: shape, to: [shape[0], shape[1], widening.width], framewise: true, cost: 8 };
    each.plan(context, shader, &context.upload(&weights(widening))?)
}

pub(crate) fn apply(projections: &[f32], widening: &Widening) -> Vec<f32> {
    let weights = weights(widening);
    let mut wide = vec![0.0; projections.len() / weights.len() * widening.width];
    wide.par_chunks_mut(widening.width).zip(projections.par_chunks(weights.len())).for_each(
        |(wide, row)| {
            for ((out, value), weight) in wide[widening.first..].iter_mut().zip(row).zip(&weights) {
                *out = value * weight;
            }
        },
    );
    wide
}

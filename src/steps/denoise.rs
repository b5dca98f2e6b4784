//! A bilateral filter (Tomasi and Manduchi, 1998): each voxel becomes the mean of those of the 27
//! about it that are like it. Voxels that are exactly 0 are masked, and stay out of it.

use pulp::Arch;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;
use crate::{Error, Result};

/// For each pass, the difference at which a neighbour counts for nothing, in standard deviations
/// of the noise. These gave the least error on a foam, at doses from 10³ to 10⁵ photons.
const REACHES: [f64; 2] = [4.0, 2.0];

#[derive(Clone, Copy)]
pub(crate) struct Denoise {
    /// One over that difference.
    gain: f32,
}

impl Denoise {
    /// Its passes, for voxels with this much `noise`.
    pub(crate) fn passes(strength: f64, noise: f64) -> Result<[Self; 2]> {
        if !(0.01..=100.0).contains(&strength) {
            return Err(Error::Parameter(format!(
                "`denoise` must be from 0.01 to 100, not {strength}"
            )));
        }
        Ok(REACHES
            .map(|reach| Self { gain: ((reach * strength * noise).recip() as f32).min(f32::MAX) }))
    }
}

/// Where the slice before each result, its own and the next are in the input.
fn sources(block: &Block<'_>) -> Vec<[u32; 3]> {
    let (first, last) = (block.rows[0], block.rows[block.rows.len() - 1]);
    let around = |&slice: &usize| {
        [slice.saturating_sub(1), slice, slice + 1]
            .map(|near| (near.clamp(first, last) - first) as u32)
    };
    block.results.iter().map(around).collect()
}

impl Step for Denoise {
    fn name(&self) -> &'static str {
        "denoise"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Slices { margin: 1 }
    }

    fn output(&self, [_, height, width]: Shape, slices: usize) -> Shape {
        [slices, height, width]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([_, height, width], sources) = (block.input, sources(block));
        let line =
            |slice: u32, row: usize| &values[(slice as usize * height + row) * width..][..width];
        let mut smooth = zeros(block.output.iter().product())?;
        let scratch = || [width + 2, width].map(|len| vec![0.0f32; len]);
        smooth.par_chunks_mut(width).enumerate().for_each_init(
            scratch,
            |[padded, totals], (index, sums)| {
                let (slices, row) = (sources[index / height], index % height);
                let own = line(slices[1], row);
                totals.fill(0.0);
                Arch::new().dispatch(
                    #[inline(always)]
                    || {
                        for slice in slices {
                            for row in [row.saturating_sub(1), row, (row + 1).min(height - 1)] {
                                padded[1..=width].copy_from_slice(line(slice, row));
                                (padded[0], padded[width + 1]) = (padded[1], padded[width]);
                                for near in padded.windows(width) {
                                    for (((sum, total), own), near) in
                                        sums.iter_mut().zip(&mut *totals).zip(own).zip(near)
                                    {
                                        let apart = (near - own) * self.gain;
                                        let likeness = if *near == 0.0 || apart.abs() >= 1.0 {
                                            0.0
                                        } else {
                                            1.0 - apart * apart
                                        };
                                        *sum += likeness * likeness * (near - own);
                                        *total += likeness * likeness;
                                    }
                                }
                            }
                        }
                        for ((sum, total), &own) in sums.iter_mut().zip(&*totals).zip(own) {
                            *sum = if own == 0.0 { 0.0 } else { own + *sum / total };
                        }
                    },
                );
            },
        );
        Ok(smooth)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Denoise {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let table = context.gpu.storage(12 * output[0] as u64)?;
        let shader = Each::shader("denoise", &[])
            .float("GAIN", self.gain)
            .count("NEIGHBOURS", 27)
            .file(wgsl!("denoise.wgsl"));
        let each = Each { from: input, to: output, framewise: false, cost: 112 };
        let plan = each.plan(context, shader, &table)?;
        let (mut program, queue) = (Program::default(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            queue.write_buffer(&table, 0, bytemuck::cast_slice(&sources(block)));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

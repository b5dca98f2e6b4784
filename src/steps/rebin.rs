//! Resamples frames onto another detector: an upright one, or one with a row for each slice.

use std::ops::Range;

use backray_math::Views;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

#[derive(Clone)]
pub(crate) struct Rebin {
    pub(crate) from: Views,
    pub(crate) to: Views,
    /// The result's rows that were measured. The others are zero.
    pub(crate) seen_rows: Range<usize>,
}

impl Step for Rebin {
    fn name(&self) -> &'static str {
        "rebin"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Frames
    }

    fn task(&self) -> &'static str {
        "turning the frames upright"
    }

    fn height(&self, _: usize) -> usize {
        self.to.detector().rows
    }

    fn output(&self, [angles, ..]: Shape, rows: usize) -> Shape {
        [angles, rows, self.to.detector().columns]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([_, rows, columns], [_, height, width]) = (block.input, block.output);
        let mut rebinned = zeros(block.output.iter().product())?;
        let lines = rebinned.par_chunks_mut(width).enumerate();
        lines.filter(|(index, _)| self.seen_rows.contains(&(index % height))).for_each(
            |(index, line)| {
                let frame =
                    Image { values: &values[index / height * rows * columns..], rows, columns };
                let [first, across, down] =
                    self.from.places_of(&self.to, block.angles[index / height]);
                for (column, value) in line.iter_mut().enumerate() {
                    let [x, y] = [0, 1].map(|k| {
                        first[k] + column as f64 * across[k] + (index % height) as f64 * down[k]
                    });
                    *value = frame.at(x, y);
                }
            },
        );
        Ok(rebinned)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Rebin {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let (rebin, places) = (self.clone(), context.gpu.storage(24 * input[0] as u64)?);
        let shader = Each::shader("rebin", &[])
            .count("FIRST_SEEN", self.seen_rows.start.min(output[1]))
            .count("SEEN_END", self.seen_rows.end.min(output[1]))
            .file(wgsl!("rebin.wgsl"));
        let each = Each { from: input, to: output, framewise: false, cost: 20 };
        let plan = each.plan(context, shader, &places)?;

        let (mut program, queue) = (Program::default(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let each = block.angles.iter().flat_map(|&view| rebin.from.places_of(&rebin.to, view));
            let table = Vec::from_iter(each.map(|place| place.map(|part| part as f32)));
            queue.write_buffer(&places, 0, bytemuck::cast_slice(&table));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

/// A frame that can be read between its pixels.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Image<'_> {
    /// Its edges are extended.
    pub(crate) fn at(&self, column: f64, row: f64) -> f32 {
        let [(left, right, across), (top, bottom, down)] =
            [(column, self.columns), (row, self.rows)].map(|(place, len)| {
                let place = place.clamp(0.0, (len - 1) as f64);
                (
                    place as usize,
                    (place as usize + 1).min(len - 1),
                    (place - place as usize as f64) as f32,
                )
            });
        let [upper, lower] = [top, bottom].map(|row| {
            let line = &self.values[row * self.columns..];
            line[left] + across * (line[right] - line[left])
        });
        upper + down * (lower - upper)
    }
}

//! Turns frames until their axis is upright, where it is too tilted to filter along their rows.

use backray_math::Acquisition;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

/// It takes out the acquisition's shifts too.
pub(crate) struct Upright(pub(crate) Acquisition);

impl Step for Upright {
    fn name(&self) -> &'static str {
        "upright"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Frames
    }

    fn task(&self) -> &'static str {
        "turning the frames upright"
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([_, rows, columns], (sin, cos)) = (block.input, self.0.beam().tilt().sin_cos());
        let mut turned = zeros(values.len())?;
        turned.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
            let frame = Image { values: &values[index / rows * rows * columns..], rows, columns };
            let ([x, y], b) = (
                self.0.view(block.angles[index / rows]).origin,
                (index % rows) as f64 - self.0.center_row(),
            );
            for (column, value) in line.iter_mut().enumerate() {
                let a = column as f64 - self.0.geometry().center();
                *value = frame.at(x + a * cos + b * sin, y + b * cos - a * sin);
            }
        });
        Ok(turned)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Upright {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let (acquisition, centers) = (self.0.clone(), context.gpu.storage(8 * input[0] as u64)?);
        let shader = Each::shader("upright", &[])
            .float("SIN", acquisition.beam().tilt().sin() as f32)
            .float("COS", acquisition.beam().tilt().cos() as f32)
            .float("CENTER", acquisition.geometry().center() as f32)
            .float("CENTER_ROW", acquisition.center_row() as f32)
            .file(wgsl!("upright.wgsl"));
        let plan = Each { from: input, to: input, framewise: false, cost: 20 }
            .plan(context, shader, &centers)?;

        let (mut program, queue) = (Program::default(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let own = block
                .angles
                .iter()
                .map(|&angle| acquisition.view(angle).origin.map(|place| place as f32));
            queue.write_buffer(&centers, 0, bytemuck::cast_slice(&Vec::from_iter(own)));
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

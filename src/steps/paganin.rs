//! Phase retrieval on whole projections, from attenuation to attenuation.

use backray_math::paganin::{LEAST_TRANSMISSION, Paganin};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::{Block, Footprint, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::each::Each;
use crate::kernels::{Context, Fft};

fn damping(paganin: &Paganin, len: usize) -> impl Iterator<Item = f32> {
    (0..len).map(move |index| paganin.damping(index, len) as f32)
}

impl Step for Paganin {
    fn name(&self) -> &'static str {
        "paganin"
    }

    fn task(&self) -> &'static str {
        "retrieving the phase"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Frames
    }

    fn footprint(&self) -> Footprint {
        Footprint { cpu_blocks: 5, ..Footprint::GRIDS }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        retrieve(&mut values, block.input, self);
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Paganin {
    fn plan(&self, context: &Context, Sizes { input: shape, .. }: Sizes) -> Result<Program> {
        let [frames, rows, columns] = shape;
        let [height, width] = [rows, columns].map(|len| self.padded_len(len));
        let table = context
            .upload(&damping(self, height).chain(damping(self, width)).collect::<Vec<_>>())?;
        let step = |step: usize, from, to| {
            let shader = Each::shader("paganin", &[])
                .count("STEP", step)
                .float("LEAST_TRANSMISSION", LEAST_TRANSMISSION as f32);
            Each { from, to, framewise: true, cost: 8 }.plan(
                context,
                shader.file(wgsl!("paganin.wgsl")),
                &table,
            )
        };
        let (padded, spectrum) = ([frames, height, width], [frames, height, 2 * (width / 2 + 1)]);
        let fft = Fft::new_2d(height, width).real(true).batch(frames);
        let plans = [
            step(0, shape, padded)?,
            fft.plan(context)?,
            step(1, spectrum, spectrum)?,
            fft.inverse(true).plan(context)?,
            step(2, padded, shape)?,
        ];
        Ok(Program::chain(plans.map(|plan| (self.name(), plan))))
    }
}

fn retrieve(projections: &mut [f32], [_, rows, columns]: Shape, paganin: &Paganin) {
    let [height, width] = [rows, columns].map(|len| paganin.padded_len(len));
    let mut planner = FftPlanner::new();
    let [along, down] =
        [width, height].map(|len| [planner.plan_fft_forward(len), planner.plan_fft_inverse(len)]);
    let (damping_down, damping_along): (Vec<_>, Vec<_>) =
        (damping(paganin, height).collect(), damping(paganin, width).collect());
    let (half, scale) = (width / 2 + 1, 1.0 / (height * width) as f32);

    projections.par_chunks_mut(rows * columns).for_each(|frame| {
        // Padded rows repeat real ones, so only those are transformed and kept.
        let mut line = vec![Complex32::ZERO; width];
        let mut spectra = Vec::with_capacity(rows * half);
        for row in frame.chunks(columns) {
            for (index, point) in line.iter_mut().enumerate() {
                *point = (-row[Paganin::source(index, columns, width)]).min(40.0).exp().into();
            }
            along[0].process(&mut line);
            spectra.extend_from_slice(&line[..half]);
        }
        let mut column = vec![Complex32::ZERO; height];
        for (u, damping_along) in damping_along[..half].iter().enumerate() {
            for (index, point) in column.iter_mut().enumerate() {
                *point = spectra[Paganin::source(index, rows, height) * half + u];
            }
            down[0].process(&mut column);
            column
                .iter_mut()
                .zip(&damping_down)
                .for_each(|(point, d)| *point *= scale / (1.0 + d + damping_along));
            down[1].process(&mut column);
            spectra[u..]
                .iter_mut()
                .step_by(half)
                .zip(&column)
                .for_each(|(kept, point)| *kept = *point);
        }
        for (row, spectrum) in frame.chunks_mut(columns).zip(spectra.chunks(half)) {
            for (u, point) in line.iter_mut().enumerate() {
                *point = if u < half { spectrum[u] } else { spectrum[width - u].conj() };
            }
            along[1].process(&mut line);
            row.iter_mut()
                .zip(&line)
                .for_each(|(value, point)| *value = -point.re.max(LEAST_TRANSMISSION as f32).ln());
        }
    });
}

//! Puts voxels on a scale that two points give.

use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::settings::Settings;
use crate::{Error, Result};

/// No attenuation overflows under a gain of this size, or under a shift.
const LARGEST: f64 = 1e15;

#[derive(Clone, Copy)]
pub(crate) struct Rescale {
    gain: f32,
    shift: f32,
}

impl Rescale {
    pub(crate) fn asked(settings: &Settings) -> Result<Option<Self>> {
        let Some([[a, b], [c, d]]) = settings.scale else { return Ok(None) };
        let gain = (d - b) / (c - a);
        let shift = b - gain * a;
        if !(LARGEST.recip()..=LARGEST).contains(&gain.abs()) || shift.abs() > LARGEST {
            return Err(Error::Parameter(format!(
                "`scale` would multiply by {gain:e} and add {shift:e}, which floats cannot hold"
            )));
        }
        Ok(Some(Self { gain: gain as f32, shift: shift as f32 }))
    }

    pub(crate) fn of(self, value: f32) -> f32 {
        value * self.gain + self.shift
    }
}

impl Step for Rescale {
    fn name(&self) -> &'static str {
        "scale"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Slices { margin: 0 }
    }

    fn output(&self, [_, height, width]: Shape, slices: usize) -> Shape {
        [slices, height, width]
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        values
            .par_chunks_mut(block.input[2])
            .for_each(|line| line.iter_mut().for_each(|value| *value = self.of(*value)));
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Rescale {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let shader = Each::shader("rescale", &[]).file(wgsl!("rescale.wgsl"));
        let each = Each { from: input, to: input, framewise: true, cost: 8 };
        let line = context.upload(&[self.gain, self.shift])?;
        Ok(Program::chain([(self.name(), each.plan(context, shader, &line)?)]))
    }
}

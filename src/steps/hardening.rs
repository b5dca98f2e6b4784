//! Undoes beam hardening: an attenuation p becomes p + C2·p² + C3·p³ and so on.

use rayon::prelude::*;

use super::calibration::LARGEST;
use super::{Block, GpuForm, Needs, Program, Sizes, Step};
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;

use crate::{Error, Result};

const MOST_TERMS: usize = 8;

/// The coefficients from the highest power down to the first.
pub(crate) struct Hardening(Vec<f32>);

impl Hardening {
    /// The step, if there are coefficients for it.
    pub(crate) fn asked(coefficients: Option<&[f64]>) -> Result<Option<Self>> {
        let coefficients = coefficients.unwrap_or_default();
        if coefficients.len() > MOST_TERMS || !coefficients.iter().all(|c| c.abs() <= 1e6) {
            return Err(Error::Parameter(format!(
                "`beam_hardening` takes at most {MOST_TERMS} numbers from -1e6 to 1e6"
            )));
        }
        let terms = coefficients.iter().rev().map(|&c| c as f32).chain([1.0]);
        Ok((!coefficients.is_empty()).then(|| Self(terms.collect())))
    }
}

impl Step for Hardening {
    fn name(&self) -> &'static str {
        "hardening"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        values.par_chunks_mut(block.input[2]).flatten_iter().for_each(|value| {
            // The limit keeps a corrupt value from overflowing.
            let term = |sum: f32, c: &f32| ((sum + c) * *value).clamp(-LARGEST, LARGEST);
            *value = self.0.iter().fold(0.0, term);
        });
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Hardening {
    fn plan(&self, context: &Context, Sizes { input, .. }: Sizes) -> Result<Program> {
        let shader = Each::shader("hardening", &[])
            .count("TERMS", self.0.len())
            .float("LARGEST", LARGEST)
            .file(wgsl!("hardening.wgsl"));
        let each = Each { from: input, to: input, framewise: true, cost: 8 };
        Ok(Program::chain([(self.name(), each.plan(context, shader, &context.upload(&self.0)?)?)]))
    }
}

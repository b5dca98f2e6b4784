//! Averages rectangles of pixels. What is left over at the ends is dropped.
//!
//! It has no GPU form, so that a block never has to hold the unbinned pixels.

use super::calibration::is_finite;
use super::{Block, GpuForm, Needs, Shape, Step};
use crate::Result;

/// Among pixels with this transmission, an unlit one is a fault. Among dimmer ones it is noise, and
/// leaving it out would bias the mean.
const BRIGHT: f32 = 0.25;

pub(crate) struct Bin {
    /// The rows and the columns of a bin.
    pub(crate) factors: [usize; 2],
    pub(crate) keep: Keep,
}

/// Which pixels count. A bin with none is NaN.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    All,
    Finite,
    /// Of transmission: the finite ones, and in a bright bin only those above zero.
    Lit,
}

impl Bin {
    /// Bins a band of rows into one, and returns how many pixels that left out.
    fn average(&self, band: &[f32], out: &mut [f32]) -> u32 {
        let [down, across] = self.factors;
        // For each column, the sum and the count of the lit pixels, then of the unlit.
        let mut totals = vec![[0.0f32; 4]; band.len() / down];
        for line in band.chunks(totals.len()) {
            for (total, &value) in totals.iter_mut().zip(line) {
                let part = match self.keep {
                    Keep::Finite | Keep::Lit if !is_finite(value) => continue,
                    Keep::Lit if value <= 0.0 => 2,
                    _ => 0,
                };
                total[part] += value;
                total[part + 1] += 1.0;
            }
        }
        let mut left_out = 0;
        for (out, totals) in out.iter_mut().zip(totals.chunks(across)) {
            let [mut sum, mut count, unlit_sum, unlit] =
                [0, 1, 2, 3].map(|k| totals.iter().map(|total| total[k]).sum::<f32>());
            if sum <= BRIGHT * count {
                (sum, count) = (sum + unlit_sum, count + unlit);
            }
            *out = sum / count;
            // An empty bin is filled later, which counts as one.
            left_out += (down * across).saturating_sub(count.max(1.0) as usize) as u32;
        }
        left_out
    }
}

impl Step for Bin {
    fn name(&self) -> &'static str {
        "bin"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Band(self.factors[0])
    }

    fn output(&self, [angles, _, columns]: Shape, rows: usize) -> Shape {
        [angles, rows, columns / self.factors[1]]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let [angles, rows, columns] = block.output;
        let (mut binned, mut counts) = (vec![0.0; angles * rows * columns], vec![[0; 2]; rows]);
        let bands = values.chunks(self.factors[0] * block.input[2]);
        for (index, (band, out)) in bands.zip(binned.chunks_mut(columns)).enumerate() {
            counts[index % rows][0] += self.average(band, out);
        }
        (block.count)(&counts);
        Ok(binned)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        None
    }
}

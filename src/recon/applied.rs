//! Frames that are worked out as they are read.

use std::ops::Range;
use std::sync::Arc;

use super::passes::{Pass, passes};
use super::reader::Reader;
use super::report::Tally;
use crate::frames::{Frames, Sample, Shared, pieces};
use crate::memory::zeros;
use crate::steps::Step;
use crate::{Monitor, Result};

/// Frames that have been through these steps' CPU forms when they are read.
pub(super) fn applied<'a>(
    frames: Shared<'a>,
    steps: &[Arc<dyn Step>],
    tally: &Arc<Tally>,
) -> Shared<'a> {
    let passes = passes(&steps.into(), frames.shape()).into_iter().filter(|_| !steps.is_empty());
    passes.fold(frames, |inner, pass| Arc::new(Applied { inner, pass, tally: tally.clone() }))
}

/// A pass's result, from the steps' CPU forms. None of them may need whole sinograms.
struct Applied<'a> {
    inner: Shared<'a>,
    pass: Pass,
    tally: Arc<Tally>,
}

impl Frames for Applied<'_> {
    fn shape(&self) -> [usize; 3] {
        self.pass.output()
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn granule(&self) -> [usize; 2] {
        let [frames, rows] = self.inner.granule();
        [frames, rows.div_ceil(self.pass.input()[1] / self.pass.height)]
    }

    fn whole_granule(&self) -> [usize; 2] {
        let [frames, rows] = self.inner.whole_granule();
        [frames, rows.div_ceil(self.pass.input()[1] / self.pass.height)]
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (factor, line) = (self.pass.input()[1] / self.pass.height, 4 * self.shape()[2]);
        let band = self.inner.rows_per_read().div_ceil(factor).min(rows.len());
        let (step, monitor, mut scratch) =
            (self.inner.frames_per_read(band * factor), Monitor::default(), Vec::new());
        for (frames, out) in pieces(frames, step).zip(out.chunks_mut(step * rows.len() * line)) {
            for own in pieces(rows.clone(), band) {
                let extent = self.pass.extent(frames.clone(), own.clone(), None)?;
                let mut values = zeros(extent.shapes[0].iter().product())?;
                let reader =
                    Reader { frames: &*self.inner, angles: &extent.angles, rows: &extent.rows[0] };
                for (part, values) in values
                    .chunks_mut(
                        reader.angles_per_part() * reader.rows.len() * self.inner.shape()[2],
                    )
                    .enumerate()
                {
                    reader.load_f32(part, &mut scratch, values)?;
                }
                for (index, step) in self.pass.steps.iter().enumerate() {
                    values = extent
                        .at(index, &self.tally, &monitor, |block| step.apply(values, block))?;
                }
                let bands = bytemuck::cast_slice::<_, u8>(&values).chunks(own.len() * line);
                for (out, band) in out.chunks_mut(rows.len() * line).zip(bands) {
                    out[(own.start - rows.start) * line..][..band.len()].copy_from_slice(band);
                }
            }
        }
        Ok(())
    }
}

/// Scattered rows of f32 frames, side by side.
pub(super) struct Picked<'a> {
    pub(super) inner: Shared<'a>,
    pub(super) rows: Vec<usize>,
}

impl Frames for Picked<'_> {
    fn shape(&self) -> [usize; 3] {
        let [frames, _, columns] = self.inner.shape();
        [frames, self.rows.len(), columns]
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let columns = self.shape()[2];
        for (place, &row) in self.rows[rows.clone()].iter().enumerate() {
            let lines = self.inner.read_f32(frames.clone(), row..row + 1)?;
            let outs = out.chunks_mut(4 * columns).skip(place).step_by(rows.len());
            outs.zip(lines.chunks(columns))
                .for_each(|(out, line)| out.copy_from_slice(bytemuck::cast_slice(line)));
        }
        Ok(())
    }
}

//! Refuses frames that were never written, which a file gives as its fill value.

use std::ops::Range;
use std::sync::Arc;

use crate::frames::{Frames, Sample, Shared};
use crate::{Error, Result};

struct Watched {
    frames: Shared<'static>,
    /// Such as "scan.h5: flats".
    name: String,
    /// Each frame's place in its file.
    numbers: Vec<usize>,
}

/// Checks the end of a stack now, since scans are aborted. With `lit`, no frame can truly be zero,
/// and the result checks every frame as it is read.
pub(super) fn checked(
    frames: Shared<'static>,
    name: String,
    numbers: Vec<usize>,
    lit: bool,
) -> Result<Shared<'static>> {
    let watched = Watched { frames, name, numbers };
    watched.check_end(lit)?;
    Ok(if lit { Arc::new(watched) } else { watched.frames })
}

impl Watched {
    /// The one value that a few of a frame's rows hold, if they do.
    fn fill(&self, frame: usize) -> Result<Option<f32>> {
        let (rows, mut bits) = (self.shape()[1], None);
        for row in [rows / 2, rows / 4, rows - 1] {
            let values = self.frames.read_f32(frame..frame + 1, row..row + 1)?;
            if values.iter().any(|value| value.to_bits() != *bits.get_or_insert(value.to_bits())) {
                return Ok(None);
            }
        }
        Ok(bits.map(f32::from_bits))
    }

    fn check_end(&self, lit: bool) -> Result<()> {
        let [count, _, columns] = self.shape();
        let Some(last) = self.fill(count - 1)? else { return Ok(()) };
        if !(lit && (last == 0.0 || last.is_nan())) && (columns < 8 || self.fill(0)?.is_some()) {
            return Ok(());
        }
        let mut unsure = 0..count - 1;
        while !unsure.is_empty() {
            let middle = unsure.start.midpoint(unsure.end);
            let is_filled =
                self.fill(middle)?.is_some_and(|value| value.to_bits() == last.to_bits());
            unsure = if is_filled { unsure.start..middle } else { middle + 1..unsure.end };
        }
        let (name, first, end) = (&self.name, self.numbers[unsure.start], self.numbers[count - 1]);
        Err(Error::Data(format!(
            "{name} {first} to {end} hold only the value {last}, so they were never written; was the scan aborted?"
        )))
    }
}

impl Frames for Watched {
    fn shape(&self) -> [usize; 3] {
        self.frames.shape()
    }

    fn sample(&self) -> Sample {
        self.frames.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.frames.granule()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.frames.read(frames.clone(), rows, out)?;
        for (frame, bytes) in frames.clone().zip(out.chunks(out.len() / frames.len())) {
            // A gap between a detector's chips is zero too, but only in some rows.
            if self.shape()[2] >= 8
                && bytes.iter().all(|&byte| byte == 0)
                && self.fill(frame)? == Some(0.0)
            {
                let (name, number) = (&self.name, self.numbers[frame]);
                let reason = format!(
                    "number {number} holds only zeros, so it was never written; leave it out, as `keys` can"
                );
                return Err(Error::Shape(format!("{name}: {reason}")));
            }
        }
        Ok(())
    }
}

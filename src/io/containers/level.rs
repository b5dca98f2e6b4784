use std::ops::Range;

use crate::Result;
use crate::frames::{Frames, Sample};

/// One frame that has one value everywhere.
pub(in crate::io) struct Level {
    pub(in crate::io) value: f32,
    pub(in crate::io) frame: [usize; 2],
}

impl Frames for Level {
    fn shape(&self) -> [usize; 3] {
        [1, self.frame[0], self.frame[1]]
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn read(&self, _: Range<usize>, _: Range<usize>, out: &mut [u8]) -> Result<()> {
        out.as_chunks_mut().0.fill(self.value.to_ne_bytes());
        Ok(())
    }
}

//! Refuses rows that were never written, wherever they are, as they are read.

use std::ops::Range;

use crate::frames::{Frames, Sample};
use crate::io::scan::set::Set;
use crate::{Error, Result};

/// Noisy attenuation. In counts a zero is a bad pixel, and is told of as one.
pub(super) struct Watched(pub(super) Set);

impl Watched {
    fn check(&self, frames: Range<usize>, rows: Range<usize>, read: &[u8]) -> Result<()> {
        let mut lines = read.chunks(self.shape()[2] * self.sample().bytes());
        let Some(line) = lines.position(|line| line.iter().all(|&byte| byte == 0)) else {
            return Ok(());
        };
        let frame = self.0.shots[frames.start + line / rows.len()].number;
        Err(Error::Data(format!(
            "row {} of frame {frame} holds only zeros among noisy values, so it was never written; leave it out with `rows` or `skip`",
            rows.start + line % rows.len()
        )))
    }
}

impl Frames for Watched {
    fn shape(&self) -> [usize; 3] {
        self.0.frames.shape()
    }

    fn sample(&self) -> Sample {
        self.0.frames.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.0.frames.granule()
    }

    fn decoding_bytes(&self) -> usize {
        self.0.frames.decoding_bytes()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.0.frames.read(frames.clone(), rows.clone(), out)?;
        self.check(frames, rows, out)
    }

    fn borrow(&self, frame: usize, rows: Range<usize>) -> Option<&[u8]> {
        let read = self.0.frames.borrow(frame, rows.clone())?;
        // The caller then reads them, and gets the error.
        self.check(frame..frame + 1, rows, read).ok().map(|()| read)
    }
}

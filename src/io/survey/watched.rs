//! Notices rows that were never written, wherever they are, as they are read.

use std::ops::Range;
use std::sync::Once;

use crate::frames::{Frames, Sample};
use crate::io::scan::set::Set;
use crate::{Monitor, Result};

/// Noisy attenuation. In counts a zero is a bad pixel, and is told of as one.
pub(super) struct Watched {
    set: Set,
    monitor: Monitor,
    told: Once,
}

impl Watched {
    pub(super) fn new(set: Set, monitor: &Monitor) -> Self {
        Self { set, monitor: monitor.clone(), told: Once::new() }
    }

    fn watch(&self, frames: Range<usize>, rows: Range<usize>, read: &[u8]) {
        let mut lines = read.chunks(self.shape()[2] * self.sample().bytes());
        let Some(line) = lines.position(|line| line.iter().all(|&byte| byte == 0)) else { return };
        let frame = self.set.shots[frames.start + line / rows.len()].number;
        self.told.call_once(|| {
            self.monitor.warn(format!(
                "row {} of frame {frame} holds only zeros, and others may too; if they were never written, their slices are wrong",
                rows.start + line % rows.len()
            ))
        });
    }
}

impl Frames for Watched {
    fn shape(&self) -> [usize; 3] {
        self.set.frames.shape()
    }

    fn sample(&self) -> Sample {
        self.set.frames.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.set.frames.granule()
    }

    fn decoding_bytes(&self) -> usize {
        self.set.frames.decoding_bytes()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.set.frames.read(frames.clone(), rows.clone(), out)?;
        self.watch(frames, rows, out);
        Ok(())
    }

    fn borrow(&self, frame: usize, rows: Range<usize>) -> Option<&[u8]> {
        let read = self.set.frames.borrow(frame, rows.clone())?;
        self.watch(frame..frame + 1, rows, read);
        Some(read)
    }
}

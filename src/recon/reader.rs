use crate::Result;
use crate::frames::Frames;

/// Reads one block's samples, in parts that threads can share out.
pub(super) struct Reader<'a> {
    pub(super) frames: &'a dyn Frames,
    pub(super) angles: &'a [usize],
    pub(super) rows: &'a [usize],
}

impl Reader<'_> {
    pub(super) fn frame_bytes(&self) -> usize {
        self.rows.len() * self.frames.shape()[2] * self.frames.sample().bytes()
    }

    pub(super) fn angles_per_part(&self) -> usize {
        self.frames.frames_per_read(self.rows.len()).min(self.angles.len())
    }

    pub(super) fn parts(&self) -> usize {
        self.angles.len().div_ceil(self.angles_per_part())
    }

    /// Reads one part of the angles, and gives `put` each run of rows with its offset in bytes.
    pub(super) fn load(
        &self,
        part: usize,
        scratch: &mut Vec<u8>,
        mut put: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let frames = self.frames;
        let angles = self.angles.chunks(self.angles_per_part()).nth(part).unwrap_or_default();
        let span = |indices: &[usize]| {
            indices.iter().fold(indices[0]..indices[0], |r, &k| r.start.min(k)..r.end.max(k + 1))
        };
        let (wanted, rows) = (span(angles), span(self.rows));
        let row_bytes = self.frame_bytes() / self.rows.len();
        let frame_bytes = rows.len() * row_bytes;
        if frames.borrow(wanted.start, rows.clone()).is_none() {
            scratch.resize(wanted.len() * frame_bytes, 0);
            frames.read(wanted.clone(), rows.clone(), scratch)?;
        }
        for (index, &angle) in angles.iter().enumerate() {
            let frame = frames
                .borrow(angle, rows.clone())
                .unwrap_or_else(|| &scratch[(angle - wanted.start) * frame_bytes..]);
            let mut at = index * self.frame_bytes();
            for run in self.rows.chunk_by(|a, b| a + 1 == *b) {
                put(at, &frame[(run[0] - rows.start) * row_bytes..][..run.len() * row_bytes]);
                at += run.len() * row_bytes;
            }
        }
        Ok(())
    }

    /// Reads one part into the start of `values`, as f32.
    pub(super) fn load_f32(
        &self,
        part: usize,
        scratch: &mut Vec<u8>,
        values: &mut [f32],
    ) -> Result<()> {
        let sample = self.frames.sample();
        self.load(part, scratch, |at, bytes| {
            sample
                .to_f32(bytes, &mut values[at / sample.bytes()..][..bytes.len() / sample.bytes()]);
        })
    }
}

//! What every format is told, and what it does.

use super::Record;
use crate::settings::DataType;
use crate::{Monitor, Result};

const _: () = assert!(cfg!(target_endian = "little"), "slices are written as they lie in memory");

/// What a volume is, apart from its values.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) shape: [usize; 3],
    pub(crate) dtype: DataType,
    /// The number of the first slice in the whole volume.
    pub(crate) first: usize,
    /// A voxel's side, in micrometres.
    pub(crate) voxel: Option<f64>,
    pub(crate) units: &'static str,
    /// Whether a TIFF stack has one directory, as ImageJ's own large ones do.
    pub(crate) imagej: bool,
    pub(crate) compress: bool,
    /// The name of the file that holds the slices, which a VGI's text gives.
    pub(crate) name: String,
    /// Only a trial slice has none.
    pub(crate) record: Option<Record>,
}

/// An integer type's level `k` stands for `zero + k · step`.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) zero: f64,
    pub(crate) step: f64,
}

impl Header {
    /// That of one slice of floats that belongs to no job.
    pub(crate) fn trial(
        [height, width]: [usize; 2],
        voxel: Option<f64>,
        units: &'static str,
    ) -> Self {
        Self {
            shape: [1, height, width],
            dtype: DataType::F32,
            first: 0,
            voxel,
            units,
            imagej: false,
            compress: false,
            name: String::new(),
            record: None,
        }
    }

    /// Volumes from before revision 3 have theirs only in the record.
    pub(super) fn scale(&self) -> Option<Scale> {
        let record = self.record.as_ref().filter(|record| record.revision >= 3)?;
        let [low, high] = record.range.filter(|_| self.dtype != DataType::F32)?;
        Some(Scale { zero: low, step: (high - low) / self.top() })
    }

    /// An integer type's last level.
    pub(super) fn top(&self) -> f64 {
        if self.dtype == DataType::U8 { 255.0 } else { 65_535.0 }
    }

    /// A voxel's side in mm, which is 1 if it is not known.
    pub(super) fn millimetres(&self) -> f64 {
        self.voxel.map_or(1.0, |micrometres| micrometres / 1e3)
    }

    /// How far a slice lies towards the head, in mm. Medical formats count towards the left, the back
    /// and the head, which are x, −y and −z here: a turn, and no mirror. Frames' first rows are on top.
    pub(super) fn height_of(&self, index: usize) -> f64 {
        0.0 - (self.first + index) as f64 * self.millimetres()
    }

    pub(super) fn slice_bytes(&self) -> usize {
        self.shape[1] * self.shape[2] * self.dtype.bytes()
    }

    pub(crate) fn record_text(&self) -> String {
        self.record.as_ref().map(Record::text).unwrap_or_default()
    }
}

/// Gives a slice's bytes a few at a time, so that they are made, summed and written while they are
/// in the cache.
pub(crate) trait Feed {
    /// The next `most` bytes, or all that are left. They must be whole values.
    fn next_bytes(&mut self, most: usize) -> &[u8];
}

impl Feed for &[u8] {
    fn next_bytes(&mut self, most: usize) -> &[u8] {
        self.split_off(..most.min(self.len())).unwrap_or_default()
    }
}

/// The bytes to take from a feed at a time.
pub(super) const PIECE: usize = 256 << 10;

/// Slices are little-endian bytes of the volume's type.
pub(crate) trait Sink: Send + Sync {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()>;

    fn read(&self, index: usize) -> Result<Vec<u8>>;

    /// Whether a slice's files are there at their full length, which is quicker to tell than whether
    /// they are right.
    fn holds(&self, index: usize) -> bool;

    /// Waits until all that was written is on the disk.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Does what needs every slice, with at most `at_once` of them in memory.
    fn finish(&self, _at_once: usize, _: &Monitor) -> Result<()> {
        Ok(())
    }
}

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
    /// The detector row of the first slice.
    pub(crate) first: usize,
    /// A voxel's side, in micrometres.
    pub(crate) voxel: Option<f64>,
    pub(crate) units: &'static str,
    /// Whether a TIFF stack has one directory, as ImageJ's own large ones do.
    pub(crate) imagej: bool,
    pub(crate) compress: bool,
    /// Only a trial slice has none.
    pub(crate) record: Option<Record>,
}

impl Header {
    pub(super) fn slice_bytes(&self) -> usize {
        self.shape[1] * self.shape[2] * self.dtype.bytes()
    }

    pub(crate) fn record_text(&self) -> String {
        self.record.as_ref().map(Record::text).unwrap_or_default()
    }
}

/// Slices are little-endian bytes of the volume's type.
pub(crate) trait Sink: Send + Sync {
    fn write(&self, index: usize, slice: &[u8]) -> Result<()>;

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

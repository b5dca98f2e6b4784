use crate::io::volumes::Record;
use crate::settings::Direction;

/// What may have to be found from the data before a scan can be reconstructed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pose {
    /// The axis's column, before any binning.
    pub(super) center: f64,
    /// In degrees.
    pub(super) tilt: f64,
    pub(super) direction: Direction,
}

impl Pose {
    pub(super) fn of(record: &Record) -> Self {
        Self { center: record.center, tilt: record.tilt, direction: record.direction }
    }
}

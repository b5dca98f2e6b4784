use crate::io::volumes::Record;
use crate::{Notice, Report};

/// What a [`Job`](crate::Job) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The whole volume's slices, height and width.
    pub shape: [usize; 3],
    /// The rotation axis's column.
    pub center: f64,
    /// The values that an integer type's ends stand for.
    pub range: Option<[f64; 2]>,
    /// The slices that this run computed.
    pub computed: usize,
    /// Whether the output has its final name. It has not while other shards are unfinished.
    pub complete: bool,
    /// The bad pixels that this run met.
    pub report: Report,
    /// What this run assumed, repaired and decided. [`Device::notices`](crate::Device::notices)
    /// has what concerns the device.
    pub notices: Vec<Notice>,
    /// The seconds during which each activity was going on. They overlap.
    pub times: Vec<(&'static str, f64)>,
}

impl Summary {
    /// What a record says was decided.
    pub(super) fn of(record: &Record) -> Self {
        Self { shape: record.shape, center: record.center, range: record.range, ..Self::default() }
    }
}

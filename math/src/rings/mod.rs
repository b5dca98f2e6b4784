//! Finds the stripes of a sinogram, which reconstruct as rings.
//!
//! Everything is decided from the median, within each of a few segments of angles, of the second
//! difference across columns. A sample's edges move with angle, so they barely show in it. A
//! stripe that is the same throughout is fitted as an offset; one that comes and goes, or a column
//! that does not respond, is detected by its shape and repaired from its neighbours.

mod bands;
mod diagnose;
mod repair;

pub use diagnose::diagnose;
pub use repair::{Defect, Repair};

/// A partial stripe is followed by a median over this many angles.
pub const FOLLOW: usize = 9;

/// Which angles each segment's medians take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Segments {
    /// The angles of the scan.
    pub angles: usize,
    /// The number of segments.
    pub count: usize,
    /// The angles taken from each, spread evenly.
    pub taken: usize,
}

impl Segments {
    /// At most 32 segments of at most 64 angles.
    pub fn new(angles: usize) -> Self {
        let count = (angles / 5).clamp(1, 32);
        Self { angles, count, taken: (angles / count).min(64) }
    }

    /// The angle that is number `index` of `segment`.
    pub fn angle(&self, segment: usize, index: usize) -> usize {
        (segment * self.taken + index) * self.angles / (self.count * self.taken)
    }
}

//! Finds the stripes of a sinogram, which reconstruct as rings.
//!
//! Everything is decided from two statistics of each of a few segments of angles. The first is the
//! median of the second difference across columns. A sample's edges move with angle, so they barely
//! show in it, while sharp stripes do, and so do those that come and go and columns that do not
//! respond. The second is the mean, to which all other stripes are fitted as offsets, from
//! the finest scale to the widest.
//!
//! Levels count in shares of the sinogram's range. The named numbers were found by a search for the
//! least error in the slice, on phantoms of discs, tubes and foams and on five real scans.
//! `benches/corrections.py` measures the result.

mod decide;
mod repair;
mod soft;
mod square;
mod steady;
mod walls;

use std::ops::Range;

pub use decide::decide;

pub use repair::{Defect, Repair};

/// A partial stripe is followed by a median over this many angles.
pub const FOLLOW: usize = 9;

/// The widest stripe that is removed by default, in columns.
pub const USUAL_SIZE: usize = 64;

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

    /// All the angles of a segment, which its mean takes.
    pub fn span(&self, segment: usize) -> Range<usize> {
        segment * self.angles / self.count..(segment + 1) * self.angles / self.count
    }

    /// The angle that is number `index` of `segment`.
    pub fn angle(&self, segment: usize, index: usize) -> usize {
        (segment * self.taken + index) * self.angles / (self.count * self.taken)
    }
}

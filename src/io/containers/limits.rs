//! What a file may hold, at most.

/// Frames in a file or a folder, flats and darks included.
pub(in crate::io) const MAX_FRAMES: usize = 2 * backray_math::MAX_ANGLES;
/// Bytes in a header.
pub(in crate::io) const MAX_HEADER: u64 = 1 << 20;
/// Links, or virtual datasets, within each other.
pub(super) const MAX_LINKS: usize = 16;

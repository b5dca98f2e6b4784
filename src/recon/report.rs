//! The count of bad pixels.

use std::sync::{Mutex, PoisonError};

use crate::steps::BadPixels;
use crate::{Monitor, Notice};

/// What a run met on its way.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Pixels of the projections that were dead, hot or not finite, and were filled from their row.
    pub filled_pixels: u64,
    /// Such pixels with no good one within 256 columns, which were taken for air.
    pub unfilled_pixels: u64,
}

impl Report {
    /// What the run warned of.
    pub fn notices(&self) -> Vec<Notice> {
        let counts = [
            (self.filled_pixels, "were filled from their neighbours"),
            (self.unfilled_pixels, "had no good neighbour, and were taken for air"),
        ];
        let met = counts.into_iter().filter(|(count, _)| *count > 0);
        met.map(|(count, what)| Notice::warning(format!("{count} bad pixels {what}"))).collect()
    }

    pub(crate) fn tell(&self, monitor: &Monitor) {
        self.notices().into_iter().for_each(|notice| monitor.tell(notice));
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        Self {
            filled_pixels: self.filled_pixels + other.filled_pixels,
            unfilled_pixels: self.unfilled_pixels + other.unfilled_pixels,
        }
    }
}

/// For each row, its two counts and the frames that they were counted in.
pub(super) struct Tally(Mutex<Vec<[u64; 3]>>);

impl Tally {
    pub(super) fn new(height: usize) -> Self {
        Self(Mutex::new(vec![[0; 3]; height]))
    }

    /// Takes counts over a block of `frames` frames, of which only `own` are not padding.
    pub(super) fn add(&self, rows: &[usize], counts: &[BadPixels], [own, frames]: [usize; 2]) {
        let mut tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (&row, counts) in rows.iter().zip(counts) {
            let [filled, lost] =
                counts.map(|n| (u64::from(n) * own as u64).div_ceil(frames as u64));
            let [a, b, seen] = tally[row];
            tally[row] = [a + filled, b + lost, seen + own as u64];
        }
    }

    /// The counts of these rows in a scan of `angles` frames, however often each row was read.
    pub(super) fn total(&self, rows: &[usize], angles: usize) -> Report {
        let tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let once =
            |row: usize, kind: usize| tally[row][kind] / (tally[row][2] / angles as u64).max(1);
        let [filled_pixels, unfilled_pixels] =
            [0, 1].map(|kind| rows.iter().map(|&row| once(row, kind)).sum());
        Report { filled_pixels, unfilled_pixels }
    }
}

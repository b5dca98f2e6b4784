//! A scan, whatever its format: projections, flats, darks and angles that agree with each other.

mod angles;
mod keys;
mod open;
mod read;
mod shifts;
mod written;

use std::ops::Range;
use std::path::PathBuf;

use backray_math::Angles;

use super::ScanInfo;
use crate::frames::Shared;
use crate::{Error, Result};

/// An open scan.
pub struct Scan {
    pub(crate) info: ScanInfo,
    angles: Option<Angles>,
    pub(crate) projections: Shared<'static>,
    pub(crate) flats: Vec<(usize, Shared<'static>)>,
    pub(crate) darks: Option<Shared<'static>>,
    /// Binned, unlike the frames and the air columns.
    pub(crate) rows: Range<usize>,
    pub(crate) air_columns: Option<Range<usize>>,
    /// How many rows and columns make a binned pixel.
    pub(crate) bin: [usize; 2],
    /// How far each projection's picture lies to the right of and below its place, in stored pixels.
    pub(crate) shifts: Option<Vec<[f64; 2]>>,
    pub(crate) files: Vec<PathBuf>,
}

impl Scan {
    /// What it holds.
    pub fn info(&self) -> &ScanInfo {
        &self.info
    }

    /// The projections' angles, if it has any.
    pub fn angles(&self) -> Option<&Angles> {
        self.angles.as_ref()
    }

    /// The angles, rows and columns that will be read, after the choice of rows and the binning.
    pub fn shape(&self) -> [usize; 3] {
        let [angles, _, columns] = self.projections.shape();
        [angles, self.rows.len(), columns / self.bin[1]]
    }

    /// The whole detector's rows, after the binning.
    pub(crate) fn height(&self) -> usize {
        self.info.shape[1] / self.bin[0]
    }

    /// Its angles, once it has all that a reconstruction needs.
    pub(crate) fn complete(&self) -> Result<&Angles> {
        self.angles()
            .filter(|_| self.info.missing.is_empty())
            .ok_or_else(|| Error::Data(self.info.missing.join("; and ")))
    }
}

impl std::fmt::Debug for Scan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").field("info", &self.info).finish_non_exhaustive()
    }
}

/// The binned pixels that a range of `len` detector pixels touches.
pub(crate) fn binned_range(
    setting: &str,
    range: Range<usize>,
    len: usize,
    factor: usize,
) -> Result<Range<usize>> {
    // An open end is given as the largest number.
    let (start, end) = (range.start, if range.end == usize::MAX { len } else { range.end });
    let binned = start / factor..end.div_ceil(factor).min(len / factor);
    if start >= end || end > len || binned.is_empty() {
        return Err(Error::Parameter(format!(
            "`{setting}={start}:{end}` is empty or outside 0:{}",
            len / factor * factor
        )));
    }
    Ok(binned)
}

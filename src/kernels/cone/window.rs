//! The size of the cache that holds a tile's shadow.

use backray_math::shadow::Shadow;
use backray_math::{Acquisition, Kind};

use super::params::ConeParams;

/// Views in one dispatch.
pub(crate) const MOST_VIEWS: usize = 128;

/// More values than this on their way to the cache would leave the registers.
const MOST_FILLS: usize = 24;

/// The cache of one view.
pub(super) struct Window {
    pub(super) columns: usize,
    /// Threads side by side as they fill it, and the rows that each fills.
    pub(super) lanes: usize,
    pub(super) fills: usize,
    /// From one column to the next.
    pub(super) pitch: usize,
    /// Voxels that share their rows, or 1.
    pub(super) group: usize,
    /// Rows that sharing reads beyond the shadow, on each side.
    pub(super) spare_rows: usize,
}

impl Window {
    /// For runs of `run` voxels. `None` if it does not fit `memory` bytes.
    pub(super) fn new(
        acquisition: &Acquisition,
        params: ConeParams,
        run: usize,
        memory: usize,
    ) -> Option<Self> {
        let [x, y] = params.tile();
        let shadow = Shadow::new(acquisition, acquisition.summed(), [x, y, run])?;
        let (span, sample) = acquisition.windows().map_or((run, 4), |windows| (windows.span, 8));
        let stays_near = |&group: &usize| {
            span.is_multiple_of(group) && (group - 1) as f64 * shadow.drift < 0.995
        };
        let mut groups = [8, 4, 2].into_iter().filter(|_| acquisition.kind() != Kind::General);
        let group = groups.find(stays_near).unwrap_or(1);
        let spare_rows = if group > 1 { 2 } else { 0 };
        let [columns, rows] = shadow.pixels();

        let lanes = columns.next_power_of_two();
        let row_step = Some(params.threads as usize / lanes).filter(|&step| step > 0)?;
        let fills = (rows + 2 * spare_rows).div_ceil(row_step);
        // With these, the few columns and rows that 32 threads read lie in different banks.
        let pitch =
            (fills * row_step..).find(|pitch| [3, 5, 7, 25, 27, 29].contains(&(pitch % 32)))?;
        let fits =
            fills <= MOST_FILLS && sample * columns * pitch + 16 * (MOST_VIEWS + 1) <= memory;
        fits.then_some(Self { columns, lanes, fills, pitch, group, spare_rows })
    }
}

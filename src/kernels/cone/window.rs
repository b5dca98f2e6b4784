//! How large a tile's shadow on the detector can be. The shader's reads of its cache rely on it.

use backray_math::Acquisition;

use super::params::ConeParams;

/// Views in one dispatch.
pub(crate) const MOST_VIEWS: usize = 128;
/// How far an f32 position may be out, in pixels.
pub(super) const SLACK: f64 = 0.05;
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
        let (geometry, beam, tile) = (acquisition.geometry(), acquisition.beam(), params.tile());
        let (flat, tall) = (((tile[0] - 1) as f64).hypot((tile[1] - 1) as f64), (run - 1) as f64);
        // Whole tiles are placed, also where they overhang the region or the mask.
        let (x, y) = geometry.roi();
        let [x, y] = [(x, tile[0]), (y, tile[1])].map(|(range, side)| {
            let last = range.start + range.len().next_multiple_of(side) - 1;
            geometry.offset(range.start).abs().max(geometry.offset(last).abs())
        });
        let mask =
            if geometry.is_masked() { geometry.size() as f64 / 2.0 + flat } else { f64::INFINITY };
        let (radius, row) = (x.hypot(y).min(mask), acquisition.center_row());
        let height =
            row.abs().max(((acquisition.height().next_multiple_of(run) - 1) as f64 - row).abs());

        let [[lean, upright], [sin, cos]] =
            [beam.lamino(), beam.tilt()].map(|angle| [angle.sin().abs(), angle.cos()]);
        let nearness = (radius * upright + height * lean) * beam.curvature();
        if nearness > 0.8 {
            return None;
        }
        let m = 1.0 / (1.0 - nearness);
        let [slant_a, slant_b] =
            [radius, height * upright + radius * lean].map(|far| far * m * beam.curvature());
        let a = m * (flat * slant_a.hypot(1.0) + slant_a * tall * lean);
        let b = m * (tall * upright + flat * lean + slant_b * (flat * upright + tall * lean));

        let stays_near =
            |&group: &usize| run.is_multiple_of(group) && (group - 1) as f64 * (m - 1.0) < 0.995;
        let group = [8, 4, 2]
            .into_iter()
            .filter(|_| lean == 0.0 && sin == 0.0)
            .find(stays_near)
            .unwrap_or(1);
        let spare_rows = if group > 1 { 2 } else { 0 };
        let [columns, rows] = [a * cos + b * sin, b * cos + a * sin]
            .map(|extent| (extent + 4.0 * SLACK) as usize + 3);

        let lanes = columns.next_power_of_two();
        let row_step = Some(params.threads as usize / lanes).filter(|&step| step > 0)?;
        let fills = (rows + 2 * spare_rows).div_ceil(row_step);
        // With these, the few columns and rows that 32 threads read lie in different banks.
        let pitch =
            (fills * row_step..).find(|pitch| [3, 5, 7, 25, 27, 29].contains(&(pitch % 32)))?;
        let fits = fills <= MOST_FILLS && 4 * columns * pitch + 16 * (MOST_VIEWS + 1) <= memory;
        fits.then_some(Self { columns, lanes, fills, pitch, group, spare_rows })
    }
}

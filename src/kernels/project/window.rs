//! How large a tile's shadow on the detector can be, in the transpose about an upright axis. The
//! shader's reads of its cache rely on it.

use backray_math::System;

use crate::gpu::{Shader, wgsl};

/// With more reads than this for each thread, the cache costs more than it saves.
const MOST_FILLS: usize = 32;

/// The cache of one view, which is centred on the shadow of the tile's middle.
pub(super) struct Window {
    columns: usize,
    /// Its rows.
    pitch: usize,
    /// The most columns whose rays touch one voxel.
    column_taps: usize,
    fills: usize,
}

impl Window {
    /// For a tile of these sides, whose voxels each read `taps` rows. `None` if it does not fit
    /// `memory` bytes.
    pub(super) fn new(
        system: &System,
        [x, y, run]: [usize; 3],
        taps: usize,
        memory: usize,
    ) -> Option<Self> {
        let (scan, curvature) = (&system.acquisition, system.acquisition.beam().curvature());
        // From the middle, which may be outside the mask, to any ray that touches the tile.
        let reach = ((x - 1) as f64).hypot((y - 1) as f64) / 2.0 + 1.5;
        let m = system.magnification(reach);
        let slant = (m * (scan.radius() + reach) * curvature).hypot(1.0);
        let ends = [system.slices.start, system.slices.end + run as isize];
        let [low, high] = ends.map(|slice| (slice as f64 - scan.center_row()).abs());
        let rise = m * (run - 1) as f64 / 2.0 + m * m * curvature * reach * low.max(high);

        // Its centre is rounded, and a voxel's middle row is within one of its own height.
        let columns = 2 * (m * slant * reach + 1.1) as usize + 1;
        let rows = 2 * ((rise + 2.0) as usize + taps / 2) + 1;
        // With these, the few columns and rows that 32 threads read lie in different banks.
        let pitch = (rows..).find(|pitch| [3, 5, 7, 13, 19, 25, 27, 29].contains(&(pitch % 32)))?;
        let (fills, column_taps) = (
            columns.div_ceil(Some(x * y / pitch).filter(|&at_once| at_once > 0)?),
            (2.0 * m * slant + 0.05) as usize + 1,
        );
        let fits = m < 4.0 && fills <= MOST_FILLS && 4 * columns * pitch <= memory;
        fits.then_some(Self { columns, pitch, column_taps, fills })
    }

    pub(super) fn shader(&self, shader: Shader) -> Shader {
        shader
            .count("WINDOW_COLUMNS", self.columns)
            .count("PITCH", self.pitch)
            .count("COLUMN_TAPS", self.column_taps)
            .count("FILLS", self.fills)
            .file(wgsl!("project/gather_cache.wgsl"))
    }
}

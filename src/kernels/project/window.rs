//! How large a tile's shadow on the detector can be, in the transpose about an upright axis. The
//! shader's reads of its cache rely on it.

use backray_math::{Circle, System};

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
        circle: &Circle,
        [x, y, run]: [usize; 3],
        taps: usize,
        memory: usize,
    ) -> Option<Self> {
        let inverse_distance = circle.inverse_distance;
        // From the middle, which may be outside the mask, to any ray that touches the tile.
        let reach = ((x - 1) as f64).hypot((y - 1) as f64) / 2.0 + 1.5;
        let m = magnification(circle, reach);
        let slant = (m * (radius(circle) + reach) * inverse_distance).hypot(1.0);
        let ends = [system.slices.start, system.slices.end + run as isize];
        let [low, high] = ends.map(|slice| (slice as f64 - system.acquisition.pivot()[2]).abs());
        let rise = m * (run - 1) as f64 / 2.0 + m * m * inverse_distance * reach * low.max(high);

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

/// How far from the axis the farthest voxel is.
fn radius(Circle { geometry, .. }: &Circle) -> f64 {
    geometry.reach().min(geometry.offset(0).abs() * 2f64.sqrt())
}

/// The most that a point within `margin` of a voxel is magnified.
pub(super) fn magnification(circle: &Circle, margin: f64) -> f64 {
    1.0 / (1.0 - (radius(circle) + margin) * circle.inverse_distance).max(0.02)
}

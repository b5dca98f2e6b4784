//! The backprojection's parameters, and the tile and cache that follow from them.

use backray_math::Interpolation;
use serde::{Deserialize, Serialize};

use crate::gpu::{Wgsl, wgsl};
use crate::kernels::tunable::{Tunable, Workgroup, combinations, one_of};
use crate::{Error, Result};

const THREADS: [u32; 4] = [64, 128, 256, 512];
const PIXELS: [u32; 8] = [1, 2, 4, 6, 8, 12, 16, 32];
const ANGLES: [u32; 5] = [2, 4, 8, 16, 32];
/// More sums than this leave the registers of any GPU.
const MOST_SUMS: u32 = 256;

/// Where a backprojection reads its sinograms from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BackprojectStrategy {
    /// Straight from the buffer.
    Direct,
    /// From a texture that the hardware interpolates, with weights of about 8 bits. On a device
    /// that cannot filter f32 textures of the size, this is `Direct`.
    Texture,
    /// From a cache in workgroup memory, pixel by pixel.
    Cache,
    /// From that cache, with four reads shared by each 2×2 block of pixels.
    Blocks,
}

/// Parameters of the backprojection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BackprojectParams {
    /// Where it reads from.
    pub strategy: BackprojectStrategy,
    /// Threads per workgroup: 64, 128, 256 or 512.
    pub threads: u32,
    /// Pixels per thread: 1, 2, 4, 6, 8, 12, 16 or 32; a multiple of 4 for `Blocks`.
    pub pixels: u32,
    /// Slices per pass, 1 to 16. Multiples of 4 are read as vectors.
    pub slices: u32,
    /// Angles cached at a time: 2, 4, 8, 16 or 32.
    pub angles: u32,
    /// Whether the next angles are read while the cached ones are summed.
    pub prefetch: bool,
}

impl Default for BackprojectParams {
    fn default() -> Self {
        let strategy = BackprojectStrategy::Blocks;
        Self { strategy, threads: 256, pixels: 4, slices: 8, angles: 8, prefetch: false }
    }
}

impl BackprojectParams {
    /// Views that a workgroup places at a time: any `angles` divides it, and it any `threads`.
    pub(crate) const CAST: u32 = 32;

    /// Bytes of workgroup memory. `Direct` and `Texture` use none. The others use
    /// `4 · angles · slices · entries + 1536`, where the entries are about the tile's diagonal
    /// plus 3, or four times that for `Cache` with `Oversample4`.
    pub fn workgroup_memory(&self, interpolation: Interpolation) -> Result<u32> {
        let pitch = self.tiling(interpolation)?.pitch as u32;
        let rays = 2 * Self::CAST * 24;
        Ok(if self.is_cached() { 4 * self.angles * self.slices * pitch + rays } else { 0 })
    }

    pub(crate) fn is_cached(&self) -> bool {
        matches!(self.strategy, BackprojectStrategy::Cache | BackprojectStrategy::Blocks)
    }

    /// How many entries of the cache each thread fills.
    pub(crate) fn fills(&self, tiling: &Tiling) -> usize {
        (tiling.entries * tiling.vectors).div_ceil((self.threads / self.angles) as usize)
    }

    pub(crate) fn tiling(&self, interpolation: Interpolation) -> Result<Tiling> {
        let cell_side = if self.strategy == BackprojectStrategy::Blocks { 2 } else { 1 };
        let pixels: Vec<_> =
            PIXELS.into_iter().filter(|n| n % (cell_side * cell_side) == 0).collect();
        one_of("threads", self.threads, &THREADS)?;
        one_of("pixels", self.pixels, &pixels)?;
        one_of("slices", self.slices, &Vec::from_iter(1..=16))?;
        one_of("angles", self.angles, &ANGLES)?;
        if self.pixels * self.slices > MOST_SUMS {
            return Err(Error::Parameter(format!(
                "pixels times slices must be at most {MOST_SUMS}"
            )));
        }

        let cell_side = cell_side as usize;
        let threads_y = 1 << (self.threads.ilog2() / 2);
        let threads = [self.threads as usize / threads_y, threads_y];
        let cells = self.pixels as usize / (cell_side * cell_side);
        let tile = |x: usize| [threads[0] * x * cell_side, threads[1] * (cells / x) * cell_side];
        // The squarest tile touches the fewest columns.
        let divisors = (1..=cells).filter(|x| cells.is_multiple_of(*x));
        let cells_x = divisors.min_by_key(|&x| tile(x)[0] + tile(x)[1]).unwrap_or(1);
        let tile = tile(cells_x);

        // The last cell starts at most this far past the first cached column.
        let farthest = 1.001 + ((tile[0] - cell_side) as f64).hypot((tile[1] - cell_side) as f64);
        let (per_column, entries) = match interpolation.steps() {
            _ if cell_side == 2 => (1, farthest as usize + 4),
            None => (1, farthest as usize + 2),
            Some(steps) => (steps as usize, (farthest * f64::from(steps) + 0.5) as usize + 1),
        };
        let lanes = 1 << self.slices.trailing_zeros().min(2);
        let vectors = self.slices as usize / lanes;
        // Eight threads that fill all vectors of a few columns then write to different banks.
        let pitch = match vectors {
            2 | 4 => (entries - 8 / vectors).next_multiple_of(8) + 8 / vectors,
            _ => entries,
        };
        Ok(Tiling {
            threads,
            cell_side,
            cells,
            cells_x,
            tile,
            per_column,
            entries,
            pitch,
            lanes,
            vectors,
        })
    }

    fn space(one_slice: bool) -> impl Iterator<Item = Self> {
        use BackprojectStrategy::{Blocks, Cache, Direct, Texture};
        let slices: &[u32] = if one_slice { &[1] } else { &[2, 4, 8, 16] };
        let all = combinations!(
            strategy: [Blocks, Cache, Direct, Texture],
            threads: THREADS,
            pixels: [1, 4, 6, 8, 16, 32],
            slices: slices,
            angles: ANGLES,
            prefetch: [false, true],
        );
        let plain = Self::default();
        all.into_iter().filter(move |p| {
            p.is_cached() || (p.angles, p.prefetch) == (plain.angles, plain.prefetch)
        })
    }
}

/// How a workgroup covers its tile. Pairs are (x, y).
pub(crate) struct Tiling {
    pub(crate) threads: [usize; 2],
    pub(crate) cell_side: usize,
    pub(crate) cells: usize,
    pub(crate) cells_x: usize,
    pub(crate) tile: [usize; 2],
    /// Cache entries per detector column, per view, and from one vector's to the next.
    pub(crate) per_column: usize,
    pub(crate) entries: usize,
    pub(crate) pitch: usize,
    /// The slices of a pass are `vectors` vectors of `lanes`.
    pub(crate) lanes: usize,
    pub(crate) vectors: usize,
}

/// Backprojection with one interpolation, of one slice or of several.
#[derive(Clone, Copy)]
pub(crate) struct BackprojectKernel {
    pub(crate) interpolation: Interpolation,
    pub(crate) one_slice: bool,
}

impl Tunable for BackprojectKernel {
    type Params = BackprojectParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("backproject.wgsl"),
        wgsl!("backproject/cache.wgsl"),
        wgsl!("backproject/direct.wgsl"),
        wgsl!("backproject/stage.wgsl"),
        wgsl!("backproject/views.wgsl"),
        wgsl!("common/fetch_buffer.wgsl"),
        wgsl!("common/fetch_texture.wgsl"),
    ];

    fn name(&self) -> String {
        let one = if self.one_slice { "-one" } else { "" };
        format!("backproject{one}/{:?}", self.interpolation).to_lowercase()
    }

    fn space(&self) -> Vec<BackprojectParams> {
        BackprojectParams::space(self.one_slice).collect()
    }

    fn workgroup(&self, params: BackprojectParams) -> Result<Workgroup> {
        Ok(Workgroup {
            threads: params.threads,
            bytes: params.workgroup_memory(self.interpolation)?,
        })
    }

    /// The sums and the fills are unrolled, so each is a copy of their code.
    fn is_short(&self, params: BackprojectParams) -> bool {
        let fills = |tiling: Tiling| if params.is_cached() { params.fills(&tiling) } else { 0 };
        params.pixels <= 8
            && params.pixels * params.slices <= 16
            && params.tiling(self.interpolation).map(fills).is_ok_and(|fills| fills <= 3)
    }

    fn place(params: BackprojectParams) -> (Vec<u32>, Vec<bool>) {
        use BackprojectStrategy::{Cache, Direct, Texture};
        let BackprojectParams { strategy, threads, pixels, slices, angles, prefetch } = params;
        let switches = vec![strategy == Cache, strategy == Direct, strategy == Texture, prefetch];
        // The cache's size is an axis, so that trading angles for slices is one step.
        (vec![threads, pixels, slices, slices * angles], switches)
    }

    fn is_low_precision(params: BackprojectParams) -> bool {
        params.strategy == BackprojectStrategy::Texture
    }
}

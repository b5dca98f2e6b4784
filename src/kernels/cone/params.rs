//! The parameters of backprojection along a cone or a tilted beam.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gpu::{Wgsl, wgsl};
use crate::kernels::tunable::{Tunable, Workgroup, combinations, one_of};

const THREADS: [u32; 4] = [64, 128, 256, 512];
const RUNS: [u32; 4] = [8, 16, 32, 64];

/// Parameters of backprojection along a cone or a tilted beam. The plan fits them to each geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ConeParams {
    /// Threads per workgroup: 64, 128, 256 or 512.
    pub threads: u32,
    /// Voxels along the axis for each thread: 8, 16, 32 or 64.
    pub run: u32,
    /// Whether a workgroup caches its part of each view. It does not where that would not fit.
    pub cache: bool,
}

impl Default for ConeParams {
    fn default() -> Self {
        Self { threads: 256, run: 16, cache: true }
    }
}

impl ConeParams {
    /// A tile's width and height.
    pub(super) fn tile(&self) -> [usize; 2] {
        let height = 1 << (self.threads.ilog2() / 2);
        [self.threads as usize / height, height]
    }

    fn space() -> Vec<Self> {
        combinations!(threads: THREADS, run: RUNS, cache: [true, false])
    }
}

/// The uses of the cone's shaders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConeKernel {
    /// The voxels along the axis share their column.
    Upright,
    /// A tilt or laminography, where they do not.
    Tilted,
    /// A helix, whose voxels weigh each view.
    Helix,
}

impl Tunable for ConeKernel {
    type Params = ConeParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("cone.wgsl"),
        wgsl!("cone/cache.wgsl"),
        wgsl!("cone/circle.wgsl"),
        wgsl!("cone/direct.wgsl"),
        wgsl!("cone/frames.wgsl"),
        wgsl!("cone/helix.wgsl"),
        wgsl!("cone/placement.wgsl"),
        wgsl!("cone/general.wgsl"),
        wgsl!("cone/upright.wgsl"),
    ];

    fn name(&self) -> String {
        ["cone", "cone-tilted", "helix"][*self as usize].into()
    }

    fn space(&self) -> Vec<ConeParams> {
        ConeParams::space()
    }

    /// A plan fits its cache to the memory that there is.
    fn workgroup(&self, params: ConeParams) -> Result<Workgroup> {
        one_of("threads", params.threads, &THREADS)?;
        one_of("run", params.run, &RUNS)?;
        Ok(Workgroup { threads: params.threads, bytes: 0 })
    }

    fn is_short(&self, params: ConeParams) -> bool {
        params.run <= 8
    }

    fn place(params: ConeParams) -> (Vec<u32>, Vec<bool>) {
        (vec![params.threads, params.run], vec![params.cache])
    }
}

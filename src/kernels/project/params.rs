//! The parameters of forward projection and its transpose.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gpu::{Wgsl, wgsl};
use crate::kernels::tunable::{Tunable, Workgroup, combinations, one_of};

const THREADS: [u32; 5] = [64, 128, 256, 512, 1024];
const RUNS: [u32; 6] = [1, 2, 4, 8, 16, 32];
const WIDTHS: [u32; 3] = [8, 16, 32];

/// Parameters of forward projection and its transpose. The plan narrows them for small work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ProjectParams {
    /// Threads per workgroup: 64, 128, 256, 512 or 1024.
    pub threads: u32,
    /// Rays or voxels for each thread: 1, 2, 4, 8, 16 or 32.
    pub run: u32,
    /// The columns that a workgroup reads side by side in a parallel beam, or else the rows or
    /// slices: 8, 16 or 32. It means nothing where the transpose caches its views.
    pub width: u32,
}

impl Default for ProjectParams {
    fn default() -> Self {
        Self { threads: 256, run: 4, width: 32 }
    }
}

impl ProjectParams {
    fn space() -> Vec<Self> {
        combinations!(threads: THREADS, run: RUNS, width: WIDTHS)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ProjectKernel {
    Parallel,
    Cone,
    ConeTransposed,
}

impl Tunable for ProjectKernel {
    type Params = ProjectParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("project.wgsl"),
        wgsl!("project/cone.wgsl"),
        wgsl!("project/cone_transposed.wgsl"),
        wgsl!("project/gather_cache.wgsl"),
        wgsl!("project/gather_direct.wgsl"),
        wgsl!("project/rays.wgsl"),
        wgsl!("project/stage.wgsl"),
    ];

    fn name(&self) -> String {
        ["project", "project-cone", "project-cone-transposed"][*self as usize].into()
    }

    fn space(&self) -> Vec<ProjectParams> {
        ProjectParams::space()
    }

    fn workgroup(&self, params: ProjectParams) -> Result<Workgroup> {
        one_of("threads", params.threads, &THREADS)?;
        one_of("run", params.run, &RUNS)?;
        one_of("width", params.width, &WIDTHS)?;
        Ok(Workgroup { threads: params.threads, bytes: 0 })
    }

    fn is_short(&self, params: ProjectParams) -> bool {
        params.run <= 4
    }

    fn place(params: ProjectParams) -> (Vec<u32>, Vec<bool>) {
        (vec![params.threads, params.run, params.width], Vec::new())
    }
}

const FACE_THREADS: [u32; 5] = [32, 64, 128, 256, 512];
const FACE_RUNS: [u32; 4] = [4, 8, 16, 32];
const COLUMNS: [u32; 3] = [1, 2, 4];

/// Parameters of projection along any views, and of its transpose. The plan narrows them for small work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FaceParams {
    /// Threads per workgroup: 32, 64, 128, 256 or 512.
    pub threads: u32,
    /// Neighbouring lines for each thread: 4, 8, 16 or 32.
    pub run: u32,
    /// How many of those runs it has side by side: 1, 2 or 4.
    pub columns: u32,
}

impl Default for FaceParams {
    fn default() -> Self {
        Self { threads: 256, run: 16, columns: 2 }
    }
}

impl FaceParams {
    fn space() -> Vec<Self> {
        combinations!(threads: FACE_THREADS, run: FACE_RUNS, columns: COLUMNS)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FaceKernel {
    pub(crate) transposed: bool,
}

impl Tunable for FaceKernel {
    type Params = FaceParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("project/faces.wgsl"),
        wgsl!("project/faces/clear.wgsl"),
        wgsl!("project/faces/mask.wgsl"),
        wgsl!("project/faces/resample.wgsl"),
        wgsl!("project/faces/stage.wgsl"),
        wgsl!("project/faces/unwarp.wgsl"),
        wgsl!("project/faces/warp.wgsl"),
    ];

    fn name(&self) -> String {
        if self.transposed { "project-views-transposed" } else { "project-views" }.into()
    }

    fn space(&self) -> Vec<FaceParams> {
        FaceParams::space()
    }

    fn workgroup(&self, params: FaceParams) -> Result<Workgroup> {
        one_of("threads", params.threads, &FACE_THREADS)?;
        one_of("run", params.run, &FACE_RUNS)?;
        one_of("columns", params.columns, &COLUMNS)?;
        Ok(Workgroup { threads: params.threads, bytes: 0 })
    }

    fn is_short(&self, params: FaceParams) -> bool {
        params.run * params.columns <= 4
    }

    fn place(params: FaceParams) -> (Vec<u32>, Vec<bool>) {
        (vec![params.threads, params.run, params.columns], Vec::new())
    }
}

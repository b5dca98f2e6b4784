//! The transposes' parameters, which are CLBlast's.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gpu::{Wgsl, wgsl};
use crate::kernels::Element;
use crate::kernels::tunable::{Tunable, Workgroup, combinations, one_of};

const TILES: [u32; 4] = [4, 8, 16, 32];
const WORK: [u32; 4] = [1, 2, 4, 8];

/// Parameters of the fast transpose. A workgroup moves a square of `tile · work_per_thread`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TransposeParams {
    /// The workgroup is `tile` by `tile` threads: 4, 8, 16 or 32.
    pub tile: u32,
    /// Each thread moves this many vectors of this many elements: 1, 2, 4 or 8.
    pub work_per_thread: u32,
    /// Whether each cached row has one extra vector, against bank conflicts.
    pub pad: bool,
    /// Whether workgroups are taken in diagonal order.
    pub shuffle: bool,
}

impl Default for TransposeParams {
    fn default() -> Self {
        Self { tile: 16, work_per_thread: 2, pad: true, shuffle: false }
    }
}

impl TransposeParams {
    /// Bytes of workgroup memory: `tile · work_per_thread² · (tile + pad)` elements.
    pub fn workgroup_memory(&self, element: Element) -> Result<u32> {
        one_of("tile", self.tile, &TILES)?;
        // A vector is at least one word.
        one_of(
            "work_per_thread",
            self.work_per_thread,
            &WORK[usize::from(element == Element::F16)..],
        )?;
        let vectors = self.tile * self.work_per_thread * (self.tile + u32::from(self.pad));
        Ok(vectors * self.work_per_thread * element.bytes() as u32)
    }

    fn space() -> impl Iterator<Item = Self> {
        combinations!(tile: TILES, work_per_thread: WORK, pad: [false, true], shuffle: [false, true])
            .into_iter()
    }
}

/// Parameters of the general transpose. A workgroup moves a square of `tile · work_per_thread`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PadTransposeParams {
    /// The workgroup is `tile` by `tile` threads: 4, 8, 16 or 32.
    pub tile: u32,
    /// Each thread moves the square of this many elements: 1, 2, 4 or 8.
    pub work_per_thread: u32,
    /// Whether each cached row has one extra element, against bank conflicts.
    pub pad: bool,
}

impl Default for PadTransposeParams {
    fn default() -> Self {
        Self { tile: 16, work_per_thread: 2, pad: true }
    }
}

impl PadTransposeParams {
    /// Bytes of workgroup memory: `side · (side + pad)` elements of at least a word, where the
    /// side is `tile · work_per_thread`. For unaligned rows a plan takes up to a quarter more, where
    /// the device has it.
    pub fn workgroup_memory(&self, element: Element) -> Result<u32> {
        one_of("tile", self.tile, &TILES)?;
        one_of("work_per_thread", self.work_per_thread, &WORK)?;
        let side = self.tile * self.work_per_thread;
        Ok(side * (side + u32::from(self.pad)) * element.bytes().max(4) as u32)
    }

    fn space() -> impl Iterator<Item = Self> {
        combinations!(tile: TILES, work_per_thread: WORK, pad: [false, true]).into_iter()
    }
}

/// The fast transpose of one type of element.
#[derive(Clone, Copy)]
pub(crate) struct TransposeKernel(pub(crate) Element);

impl Tunable for TransposeKernel {
    type Params = TransposeParams;

    const SHADERS: &[Wgsl] = &[wgsl!("transpose.wgsl"), wgsl!("transpose/tiles.wgsl")];

    fn name(&self) -> String {
        format!("transpose/{}", self.0)
    }

    fn space(&self) -> Vec<TransposeParams> {
        TransposeParams::space().collect()
    }

    fn workgroup(&self, params: TransposeParams) -> Result<Workgroup> {
        Ok(Workgroup { bytes: params.workgroup_memory(self.0)?, threads: params.tile.pow(2) })
    }

    fn is_short(&self, params: TransposeParams) -> bool {
        params.work_per_thread.pow(2) as usize * self.0.bytes() <= 64
    }

    fn place(params: TransposeParams) -> (Vec<u32>, Vec<bool>) {
        (vec![params.tile, params.work_per_thread], vec![params.pad, params.shuffle])
    }
}

/// The general transpose of one type of element.
#[derive(Clone, Copy)]
pub(crate) struct PadTransposeKernel(pub(crate) Element);

impl Tunable for PadTransposeKernel {
    type Params = PadTransposeParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("pad_transpose.wgsl"),
        wgsl!("transpose/tiles.wgsl"),
        wgsl!("transpose/convert_bits.wgsl"),
        wgsl!("transpose/convert_f64.wgsl"),
        wgsl!("transpose/halves.wgsl"),
        wgsl!("transpose/words.wgsl"),
        wgsl!("common/complex.wgsl"),
    ];

    fn name(&self) -> String {
        format!("pad-transpose/{}", self.0)
    }

    fn space(&self) -> Vec<PadTransposeParams> {
        PadTransposeParams::space().collect()
    }

    fn workgroup(&self, params: PadTransposeParams) -> Result<Workgroup> {
        Ok(Workgroup { bytes: params.workgroup_memory(self.0)?, threads: params.tile.pow(2) })
    }

    fn is_short(&self, params: PadTransposeParams) -> bool {
        params.work_per_thread <= 2
    }

    fn place(params: PadTransposeParams) -> (Vec<u32>, Vec<bool>) {
        (vec![params.tile, params.work_per_thread], vec![params.pad])
    }
}

//! The parameters of the FFT and of the filter.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::gpu::{Wgsl, wgsl};
use crate::kernels::tunable::{Tunable, Workgroup, combinations, one_of};

const RADICES: [u32; 4] = [4, 8, 16, 32];
const THREADS: [u32; 5] = [64, 128, 256, 512, 1024];
const LINES: [u32; 4] = [4, 8, 16, 32];

/// Which algorithm transforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FftStrategy {
    /// Large radices in registers, with as few passes over memory as fit.
    Stockham,
    /// Bit reversal, then one pass for each factor of two, with no workgroup memory. It takes
    /// complex transforms of a power of two; others fall to `Stockham`.
    Radix2,
}

/// Parameters of the FFT and of the filter. The plan fits them to each length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FftParams {
    /// The algorithm.
    pub strategy: FftStrategy,
    /// About how many points a thread holds: 4, 8, 16 or 32.
    pub radix: u32,
    /// The workgroup size to aim for, a power of two from 64 to 1024. A transform that needs more
    /// threads to stay in one pass gets them, if the device has them.
    pub threads: u32,
    /// How many neighbouring lines a workgroup takes where points are not adjacent: 4 to 32.
    pub lines: u32,
    /// Whether real and imaginary parts are exchanged in turn, in half the workgroup memory.
    /// They are anyway where only that fits.
    pub split: bool,
    /// Whether a long power of two may take the largest workgroups, and exchange half of a line at
    /// a time, where that saves a pass over memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wide: bool,
}

impl Default for FftParams {
    fn default() -> Self {
        Self {
            strategy: FftStrategy::Stockham,
            radix: 8,
            threads: 256,
            lines: 8,
            split: false,
            wide: false,
        }
    }
}

/// The two uses of the FFT's shaders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FftKernel {
    Plain,
    Filter,
}

impl Tunable for FftKernel {
    type Params = FftParams;

    const SHADERS: &[Wgsl] = &[
        wgsl!("fft.wgsl"),
        wgsl!("fft/radix2.wgsl"),
        wgsl!("fft/read_pairs.wgsl"),
        wgsl!("fft/read_plain.wgsl"),
        wgsl!("fft/stage.wgsl"),
        wgsl!("fft/write_pairs.wgsl"),
        wgsl!("fft/write_plain.wgsl"),
        wgsl!("bit_reversal.wgsl"),
        wgsl!("common/complex.wgsl"),
    ];

    fn name(&self) -> String {
        if *self == Self::Plain { "fft" } else { "filter" }.into()
    }

    fn space(&self) -> Vec<FftParams> {
        FftParams::space(*self == Self::Plain).collect()
    }

    /// A plan fits its passes to the memory that there is.
    fn workgroup(&self, params: FftParams) -> Result<Workgroup> {
        one_of("radix", params.radix, &RADICES)?;
        one_of("threads", params.threads, &THREADS)?;
        one_of("lines", params.lines, &LINES)?;
        Ok(Workgroup { threads: params.threads, bytes: 0 })
    }

    fn is_short(&self, params: FftParams) -> bool {
        params.radix <= 8 && !params.wide
    }

    fn place(params: FftParams) -> (Vec<u32>, Vec<bool>) {
        let FftParams { strategy, radix, threads, lines, split, wide } = params;
        (vec![radix, threads, lines], vec![strategy == FftStrategy::Radix2, split, wide])
    }
}

impl FftParams {
    /// The filter's rows are adjacent and real, so `lines`, `wide` and radix 2 are for the plain FFT
    /// alone. `wide` is for cards with many registers, which like radix 16 too.
    fn space(plain: bool) -> impl Iterator<Item = Self> {
        let lines = if plain { &LINES[..] } else { &[8] };
        let radix2 = Self { strategy: FftStrategy::Radix2, ..Self::default() };
        combinations!(radix: RADICES, threads: THREADS, lines: lines, split: [false, true], wide: [false, true])
            .into_iter()
            .filter(move |own| !own.wide || plain && own.split && own.radix == 16)
            .chain(plain.then_some(radix2))
    }
}

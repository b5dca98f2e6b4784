//! Turns slices into the levels of an integer type, so that they leave the device as such.

use pulp::Arch;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, product, split};
use crate::memory::zeros;
use crate::settings::DataType;

const THREADS: usize = 128;
const WORK: usize = 16;
/// The words of levels that one summary is for.
const GROUP: usize = THREADS * WORK;

shader_struct!(
    struct Args {
        source: u32,
        destination: u32,
        low: f32,
        gain: f32,
    }
);

/// The least and the greatest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extremes(pub(crate) [f32; 2]);

impl Extremes {
    pub(crate) const NONE: Self = Self([f32::MAX, f32::MIN]);

    pub(crate) fn of(values: &[f32]) -> Self {
        const LANES: usize = 16;
        let (whole, rest) = values.as_chunks::<LANES>();
        let lanes = Arch::new().dispatch(
            #[inline(always)]
            || {
                let (mut low, mut high) = ([f32::MAX; LANES], [f32::MIN; LANES]);
                for values in whole {
                    for (k, &value) in values.iter().enumerate() {
                        low[k] = if value < low[k] { value } else { low[k] };
                        high[k] = if value > high[k] { value } else { high[k] };
                    }
                }
                (0..LANES).fold(Self::NONE, |all, k| all.and(Self([low[k], high[k]])))
            },
        );
        rest.iter().fold(lanes, |all, &value| all.and(Self([value; 2])))
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self([self.0[0].min(other.0[0]), self.0[1].max(other.0[1])])
    }
}

/// Its result for a slice is that slice's levels, and then a summary of each group of them. They
/// travel as words of four bytes, which [`Quantize::read`] takes apart.
#[derive(Clone, Copy)]
pub(crate) struct Quantize {
    dtype: DataType,
    pixels: usize,
    pub(crate) low: f32,
    pub(crate) top: f32,
    /// Levels per unit of attenuation.
    pub(crate) gain: f32,
}

/// One slice as it is stored.
pub(crate) struct Quantized<'a> {
    pub(crate) bytes: &'a [u8],
    /// Those of the values that it was made from, and how many of them lay outside the range.
    pub(crate) extremes: Extremes,
    pub(crate) clipped: usize,
}

impl Quantize {
    /// The step for slices of this many pixels, if `dtype` is an integer type.
    pub(crate) fn asked(dtype: DataType, [low, high]: [f64; 2], pixels: usize) -> Option<Self> {
        let top = if dtype == DataType::U8 { 255.0 } else { 65_535.0 };
        let gain = (top / (high - low)) as f32;
        (dtype != DataType::F32).then_some(Self {
            dtype,
            pixels,
            low: low as f32,
            top: top as f32,
            gain,
        })
    }

    fn words(&self) -> usize {
        (self.pixels * self.dtype.bytes()).div_ceil(4)
    }

    fn groups(&self) -> usize {
        self.words().div_ceil(GROUP)
    }

    pub(crate) fn read<'a>(&self, result: &'a [f32]) -> Quantized<'a> {
        let (levels, summaries) = result.split_at(self.words());
        let summaries = summaries.as_chunks::<3>().0;
        Quantized {
            bytes: &bytemuck::cast_slice(levels)[..self.pixels * self.dtype.bytes()],
            extremes: summaries
                .iter()
                .fold(Extremes::NONE, |all, &[low, high, _]| all.and(Extremes([low, high]))),
            clipped: summaries.iter().map(|&[.., clipped]| clipped as usize).sum(),
        }
    }

    /// Writes each value's level as its `N` lowest bytes, and returns how many were clipped.
    fn quantize<const N: usize>(&self, values: &[f32], out: &mut [u8]) -> u32 {
        // With this added, a whole number is a float's low bits. A cast would not be vectorised.
        const SHIFT: f32 = (1 << 23) as f32;
        let &Self { low, gain, top, .. } = self;
        Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut clipped = 0u32;
                for (out, value) in out.as_chunks_mut::<N>().0.iter_mut().zip(values) {
                    let level = ((value - low) * gain + 0.5).floor();
                    clipped += u32::from((level < 0.0) | (level > top));
                    let bits = (level.max(0.0).min(top) + SHIFT).to_bits();
                    *out = std::array::from_fn(|byte| (bits >> (8 * byte)) as u8);
                }
                clipped
            },
        )
    }
}

impl Step for Quantize {
    fn name(&self) -> &'static str {
        "quantize"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Slices { margin: 0 }
    }

    fn output(&self, _: Shape, slices: usize) -> Shape {
        [slices, 1, self.words() + 3 * self.groups()]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let mut results = zeros(block.output.iter().product())?;
        results.par_chunks_mut(block.output[2]).zip(values.par_chunks(self.pixels)).for_each(
            |(result, slice)| {
                let (levels, summaries) = result.split_at_mut(self.words());
                let groups = levels
                    .par_chunks_mut(GROUP)
                    .zip(slice.par_chunks(4 * GROUP / self.dtype.bytes()));
                groups.zip(summaries.par_chunks_mut(3)).with_min_len(16).for_each(
                    |((levels, values), summary)| {
                        let clipped = match self.dtype {
                            DataType::U8 => {
                                self.quantize::<1>(values, bytemuck::cast_slice_mut(levels))
                            }
                            _ => self.quantize::<2>(values, bytemuck::cast_slice_mut(levels)),
                        };
                        let Extremes([low, high]) = Extremes::of(values);
                        summary.copy_from_slice(&[low, high, clipped as f32]);
                    },
                );
            },
        );
        Ok(results)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Quantize {
    fn plan(
        &self,
        context: &Context,
        Sizes { output: [slices, _, len], .. }: Sizes,
    ) -> Result<Program> {
        let gpu = &context.gpu;
        let arrays = [self.pixels, len].map(|len| Strided::items(slices, len, 4));
        let [input, output] = [arrays[0].size(gpu)?, arrays[1].size(gpu)?];
        let shader = Shader::new("quantize", &[Args::LAYOUT])
            .count("THREADS", THREADS)
            .count("HALVINGS", THREADS.ilog2() as usize)
            .count("WORK", WORK)
            .count("PIXELS", self.pixels)
            .count("PER_WORD", 4 / self.dtype.bytes())
            .count("WORDS", self.words())
            .count("GROUPS", self.groups())
            .float("TOP", self.top)
            .file(wgsl!("quantize.wgsl"))
            .rolled(gpu.has_fxc());
        let pipeline = gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write)])?;
        let mut builder = PlanBuilder::new(gpu);
        for region in split(gpu, [slices], [1], &arrays)? {
            let [read, written] = arrays.map(|array| array.window(gpu, &region));
            let args = Args {
                source: read.first,
                destination: written.first,
                low: self.low,
                gain: self.gain,
            };
            let bindings = vec![
                (3, Binding::Data(Operand::Input, read.bytes)),
                (4, Binding::Data(Operand::Output, written.bytes)),
            ];
            let count = region[0].len();
            builder.push(
                &pipeline,
                count * self.groups(),
                product([6, count, self.pixels]),
                &args,
                bindings,
            );
        }
        Ok(Program::chain([(
            self.name(),
            builder.finish(self.name().into(), Some(input), output)?,
        )]))
    }
}

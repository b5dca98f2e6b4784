use std::sync::Arc;

use backray_math::Acquisition;

use super::{Block, Program, Shape};
use crate::Result;
use crate::frames::Sample;
use crate::kernels::Context;

/// Steps in the order in which they run.
pub(crate) type Steps = Vec<Arc<dyn Step>>;

/// One thing that is done on the way from counts to stored slices. A value of its result must not
/// depend on the block that it is computed in, even in its last bit.
pub(crate) trait Step: Send + Sync {
    /// What its time is reported under.
    fn name(&self) -> &'static str;

    /// What progress is reported as, in a pass that this step ends.
    fn task(&self) -> &'static str {
        "correcting"
    }

    fn needs(&self) -> Needs<'_>;

    /// The rows or slices of its whole result, from those of its whole input.
    fn height(&self, input: usize) -> usize {
        match self.needs() {
            Needs::Band(rows) => input / rows,
            Needs::Views(acquisition) | Needs::Sum(acquisition) => acquisition.slices(),
            _ => input,
        }
    }

    /// The shape of `rows` rows of its result, or of as many slices.
    fn output(&self, [angles, _, columns]: Shape, rows: usize) -> Shape {
        [angles, rows, columns]
    }

    fn footprint(&self) -> Footprint {
        Footprint::PLAIN
    }

    /// Its CPU form.
    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>>;

    /// The CPU form of a step that needs a [`Needs::Sum`], which adds a block's share to `sums`.
    fn add(&self, values: Vec<f32>, block: &Block<'_>, sums: &mut [f32]) -> Result<()> {
        sums.iter_mut().zip(self.apply(values, block)?).for_each(|(sum, share)| *sum += share);
        Ok(())
    }

    /// A step with none runs as frames are read, a few at a time, and so do those before it.
    fn gpu_form(&self) -> Option<&dyn GpuForm>;
}

pub(crate) trait GpuForm {
    fn plan(&self, context: &Context, sizes: Sizes) -> Result<Program>;
}

/// What a step must see at once, to give some rows of its result. The first six map projections to
/// projections, the next two projections to slices, and the last slices to slices.
#[derive(Clone, Copy)]
pub(crate) enum Needs<'a> {
    /// The same rows of any frames, with this many more on each side. Those are mirrored at the
    /// detector's edges.
    Rows { margin: usize },
    /// The same rows, of frames that start at an even one.
    Pairs,
    /// This many rows of any frames for each one.
    Band(usize),
    /// For each row, those of any frames that are from `least` to `most` further on, as far as the
    /// detector has them.
    Moved { least: isize, most: isize },
    /// Whole frames.
    Frames,
    /// The same rows of every frame.
    Sinograms,
    /// For slices: of every frame, the rows that the acquisition names.
    Views(&'a Acquisition),
    /// The same, but of a few frames at a time, in order. Their results are added up.
    Sum(&'a Acquisition),
    /// The same slices, with this many more on each side, as far as the volume has them.
    Slices { margin: usize },
}

/// The blocks that a GPU form is planned for.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) input: Shape,
    pub(crate) output: Shape,
    /// The input's type. Only a scan's first step meets another than f32.
    pub(crate) sample: Sample,
}

/// The memory that a step takes besides its input and its output.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    /// Bytes on the CPU, however small the block is.
    pub(crate) cpu_bytes: usize,
    /// What the CPU holds at the most, counted in its inputs, if that is more than input and output.
    pub(crate) cpu_blocks: usize,
    /// The most rows or slices that its CPU form takes at once.
    pub(crate) cpu_rows: usize,
    /// What a GPU then holds in all, counted in blocks.
    pub(crate) gpu_blocks: usize,
    /// Whether each of a GPU's workers sets a block aside, while the host is consulted.
    pub(crate) consults: bool,
}

impl Footprint {
    pub(crate) const PLAIN: Self =
        Self { cpu_bytes: 0, cpu_blocks: 2, cpu_rows: usize::MAX, gpu_blocks: 2, consults: false };
    /// That of a step with padded 2-D transforms.
    pub(crate) const GRIDS: Self = Self { gpu_blocks: 12, ..Self::PLAIN };
}

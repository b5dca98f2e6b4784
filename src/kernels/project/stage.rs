//! Copies a block into the order, and between the zeros, that a projection reads fastest.

use std::ops::Range;
use std::sync::Arc;

use backray_math::Geometry;

use crate::frames::pieces;
use crate::gpu::{Gpu, Pipeline, Resource, Shader, Slot, shader_struct, wgsl};
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, product};
use crate::{Error, Result};

const THREADS: usize = 256;
/// Mesa's software adapter silently ends a shader's loops after 65,535 iterations in all.
pub(super) const MOST_TURNS: usize = 30_000;

shader_struct!(
    struct Args {
        extent: [u32; 4],
        held: [u32; 4],
        border: [u32; 4],
        source: [u32; 4],
        destination: [u32; 4],
    }
);

/// One end of a copy: the buffer, its first element, and the stride of each axis.
pub(super) type End = (Operand, usize, [usize; 3]);

/// The axes of a copy. The source is adjacent along the second, and the destination along the
/// third unless it is along the second too.
pub(super) struct Axes {
    pub(super) held: [usize; 3],
    /// The zeros before each.
    pub(super) border: [usize; 3],
    /// The destination's, with all of its zeros.
    pub(super) extent: [usize; 3],
}

impl Axes {
    pub(super) fn plain(held: [usize; 3]) -> Self {
        Self { held, border: [0; 3], extent: held }
    }
}

pub(super) struct Stage {
    pipeline: Arc<Pipeline>,
    table: Resource,
}

impl Stage {
    pub(super) fn plain(builder: &PlanBuilder) -> Result<Self> {
        Self::new(builder, false, None, &[])
    }

    /// For (y, x, slices), with a gain for each row and column.
    pub(super) fn masked(
        builder: &PlanBuilder,
        geometry: &Geometry,
        gain: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let entry = |row: usize| [gain(row) as f32, geometry.kept_columns(row).start as f32];
        Self::new(builder, true, None, &Vec::from_iter((0..geometry.size()).map(entry)))
    }

    /// For (views, columns, rows), times each ray's slant to the detector.
    pub(super) fn slanted(
        builder: &PlanBuilder,
        inverse_distance: f64,
        origins: &[[f32; 2]],
    ) -> Result<Self> {
        Self::new(builder, false, Some(inverse_distance), origins)
    }

    fn new(
        builder: &PlanBuilder,
        masked: bool,
        inverse_distance: Option<f64>,
        table: &[[f32; 2]],
    ) -> Result<Self> {
        let shader = Shader::new("project_stage", &[Args::LAYOUT])
            .count("THREADS", THREADS)
            .flag("MASKED", masked)
            .flag("SLANTED", inverse_distance.is_some())
            .float("INVERSE_DISTANCE", inverse_distance.unwrap_or(0.0) as f32)
            .file(wgsl!("project/stage.wgsl"));
        let slots = [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read)];
        Ok(Self { pipeline: builder.gpu.compile(shader, &slots)?, table: builder.table(table)? })
    }

    pub(super) fn push(
        &self,
        builder: &mut PlanBuilder,
        Axes { held, border, extent }: Axes,
        from: End,
        to: End,
    ) -> Result<()> {
        let gpu = builder.gpu.clone();
        let words = |[x, y, z]: [usize; 3], w: usize| [x, y, z, w].map(|word| word as u32);
        let bind = |(operand, offset, strides): End, extent: [usize; 3]| -> Result<_> {
            let array = Strided { offset, strides, extent, run: 1, element: 4 };
            array.size(&gpu)?;
            let window = array.window(&gpu, &extent.map(|len| 0..len));
            let bytes = window.bytes.end - window.bytes.start;
            Error::check_limit("bytes in one binding", bytes, gpu.max_binding())?;
            Ok((words(strides, window.first as usize), Binding::Data(operand, window.bytes)))
        };
        let ((source, read), (destination, written)) = (bind(from, held)?, bind(to, extent)?);
        let inner = if to.2[2] == 1 { extent[2].next_power_of_two().min(16) } else { 1 };
        let args = Args {
            extent: words(extent, inner),
            held: words(held, 0),
            border: words(border, 0),
            source,
            destination,
        };
        let groups = extent[0] * extent[1].div_ceil(THREADS / inner) * extent[2].div_ceil(inner);
        let bindings = vec![(3, read), (4, written), (5, Binding::Fixed(self.table.clone()))];
        builder.push(&self.pipeline, groups, product([16, product(extent)]), &args, bindings);
        Ok(())
    }
}

/// How many items of `len` floats are sure to fit a binding, wherever they start.
pub(super) fn fitting(gpu: &Gpu, len: usize) -> usize {
    // Scratch as large as a binding would leave too little of a small card.
    let room = gpu.max_binding().saturating_sub(gpu.alignment());
    let count = |bytes: u64| bytes as usize / 4 / len;
    count(room.min(1 << 30)).max(count(room).min(4))
}

/// The output's binding for some of its items of `len` floats, and their first element in it.
pub(super) fn output(gpu: &Gpu, items: Range<usize>, len: usize) -> (u32, (u32, Binding)) {
    let window = Strided::items(items.end, len, 4).window(gpu, &[items]);
    (window.first, (4, Binding::Data(Operand::Output, window.bytes)))
}

/// `count` in even pieces of at most `most`.
pub(super) fn even(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    pieces(0..count, count.div_ceil(count.div_ceil(most.max(1))))
}

//! Plans for the shaders that `common/each.wgsl` frames.

use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, product, split};
use super::{Context, Plan};
use crate::gpu::{Resource, Shader, Slot, StructLayout, shader_struct, wgsl};
use crate::{Error, Result};

const THREADS: usize = 128;

shader_struct!(
    struct Args {
        source: u32,
        destination: u32,
    }
);

/// A kernel that computes each f32 of (frames, rows, columns) by itself, with one table.
pub(crate) struct Each {
    pub(crate) from: [usize; 3],
    pub(crate) to: [usize; 3],
    /// Whether an output frame reads only the input frame of the same number.
    pub(crate) framewise: bool,
    /// The cost of one output value, in bytes moved.
    pub(crate) cost: usize,
}

impl Each {
    pub(crate) fn shader(name: &'static str, layouts: &[StructLayout]) -> Shader {
        Shader::new(name, &[&[Args::LAYOUT], layouts].concat())
    }

    pub(crate) fn plan(
        &self,
        context: &Context,
        shader: Shader,
        table: &wgpu::Buffer,
    ) -> Result<Plan> {
        // Cheap values come several to a thread, to keep enough reads in flight.
        let work = if self.cost <= 16 { 4 } else { 1 };
        let groups_per_row = self.to[2].div_ceil(THREADS * work);
        let shader = shader
            .count("WORK", work)
            .count("GROUPS_PER_ROW", groups_per_row)
            .file(wgsl!("common/each.wgsl"));
        self.dispatched(context, shader, table, groups_per_row)
    }

    /// For a shader with a `run` of its own, in which each workgroup has a row.
    pub(crate) fn plan_by_rows(
        &self,
        context: &Context,
        shader: Shader,
        table: &wgpu::Buffer,
    ) -> Result<Plan> {
        self.dispatched(context, shader, table, 1)
    }

    fn dispatched(
        &self,
        context: &Context,
        shader: Shader,
        table: &wgpu::Buffer,
        groups_per_row: usize,
    ) -> Result<Plan> {
        let gpu = &context.gpu;
        let [_, rows, columns] = self.to;
        let items = if self.framewise { self.to[0] } else { 1 };
        let arrays = [self.from, self.to]
            .map(|[a, b, c]| Strided::items(items, product([a / items, b, c]), 4));
        let sizes = [arrays[0].size(gpu)?, arrays[1].size(gpu)?];
        let regions = split(gpu, [items], [1], &arrays)?;
        Error::check_limit("bytes in one binding", table.size(), gpu.max_binding())?;

        let source = shader
            .count("THREADS", THREADS)
            .count("SOURCE_ROWS", self.from[1])
            .count("SOURCE_COLUMNS", self.from[2])
            .count("ROWS", rows)
            .count("COLUMNS", columns)
            .file(wgsl!("common/frames.wgsl"));
        let name = source.name();
        let pipeline =
            gpu.compile(source, &[(3, Slot::Read), (4, Slot::Write), (5, Slot::Read)])?;

        let mut builder = PlanBuilder::new(gpu);
        for region in regions {
            let [read, written] = arrays.map(|array| array.window(gpu, &region));
            let args = Args { source: read.first, destination: written.first };
            let bindings = vec![
                (3, Binding::Data(Operand::Input, read.bytes)),
                (4, Binding::Data(Operand::Output, written.bytes)),
                (5, Binding::Fixed(Resource::whole(table))),
            ];
            let lines = region[0].len() * arrays[1].run / columns;
            builder.push(
                &pipeline,
                lines * groups_per_row,
                product([self.cost, lines, columns]),
                &args,
                bindings,
            );
        }
        builder.finish(name.into(), Some(sizes[0]), sizes[1])
    }
}

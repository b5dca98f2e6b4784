//! Joseph's projection along a plain parallel beam.

use std::f64::consts::TAU;

use backray_math::Geometry;
use backray_math::rays::Crossing;

use super::params::{ProjectKernel, ProjectParams};
use super::stage::{Axes, Stage, fitting, output};
use crate::Result;
use crate::frames::pieces;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::product;
use crate::params::Values;

/// The slices of one pass, at most.
const PASS: usize = 16;

shader_struct!(
    struct Args {
        destination: u32,
        slices: u32,
        views: u32,
    }
);

shader_struct!(
    struct View {
        coarse: [f32; 4],
        fine: [u32; 4],
    }
);

/// Returns what it will run.
pub(super) fn push(
    builder: &mut PlanBuilder,
    context: &Context,
    geometry: &Geometry,
    slices: usize,
    given: Option<ProjectParams>,
) -> Result<String> {
    let (gpu, size, columns) = (&context.gpu, geometry.size(), geometry.width());
    let params = context.params(ProjectKernel::Parallel, given, false)?;
    let most = fitting(gpu, product([size, size + 3]).max(geometry.sinogram_len())).clamp(1, PASS);
    let pass = slices.next_power_of_two().min(1 << most.ilog2());
    let (lanes, threads) = (pass.min(4), params.threads as usize);
    let side_by_side = threads.min(4 * params.width as usize);
    let tile = [side_by_side * lanes / pass, threads / side_by_side * params.run as usize];
    let shader = Shader::new("project", &[Args::LAYOUT, View::LAYOUT])
        .count("THREADS", threads)
        .count("RUN", params.run as usize)
        .count("LANES", lanes)
        .count("VECTORS", pass / lanes)
        .count("TILE_COLUMNS", tile[0])
        .count("TILE_VIEWS", tile[1])
        .count("TILES", columns.div_ceil(tile[0]))
        .count("SIZE", size)
        .count("COLUMNS", columns)
        .count("SINOGRAM", geometry.sinogram_len())
        .vector("Stored", "f32", lanes)
        .file(wgsl!("project.wgsl"));
    let slots = [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read)];
    let (pipeline, stage) =
        (gpu.compile(shader, &slots)?, Stage::masked(builder, geometry, |_| 1.0)?);

    // Neighbours in angle cross the same pixels, whatever order they were taken in.
    let radians = geometry.angles().radians();
    let mut all = Vec::from_iter((0..radians.len()).map(|row| (row, Crossing::new(geometry, row))));
    all.sort_by(|a, b| radians[a.0].rem_euclid(TAU).total_cmp(&radians[b.0].rem_euclid(TAU)));
    for by_rows in [true, false] {
        let own = Vec::from_iter(all.iter().copied().filter(|(_, own)| own.by_rows == by_rows));
        let lines = Vec::from_iter(own.chunks(tile[1]).flat_map(|views| {
            pieces(0..columns, tile[0])
                .map(|tile| lines_met(views, [tile.start, tile.end - 1], size))
        }));
        let tables =
            [builder.table(&Vec::from_iter(own.iter().map(view)))?, builder.table(&lines)?];
        for part in pieces(0..slices, pass).filter(|_| !own.is_empty()) {
            let (line, held) = ((size + 3) * pass, [size, size, part.len()]);
            let (border, extent, strides) = match by_rows {
                true => ([0, 1, 0], [size, size + 3, pass], [line, pass, 1]),
                false => ([1, 0, 0], [size + 3, size, pass], [pass, line, 1]),
            };
            let from = (Operand::Input, part.start * size * size, [size, 1, size * size]);
            let to = (Operand::Scratch(0), 0, strides);
            stage.push(builder, Axes { held, border, extent }, from, to)?;

            let (destination, written) = output(gpu, part.clone(), geometry.sinogram_len());
            let args = Args { destination, slices: part.len() as u32, views: own.len() as u32 };
            let staged = (3, Binding::Data(Operand::Scratch(0), 0..4 * (size * line) as u64));
            let tables = (5..).zip(tables.clone().map(Binding::Fixed));
            let work = product([2, own.len(), columns, size, pass.max(4)]);
            let bindings = [staged, written].into_iter().chain(tables).collect();
            builder.push(&pipeline, lines.len(), work, &args, bindings);
        }
    }
    Ok(format!("project {} in passes of {pass}", Values::of(params)))
}

fn view(&(row, Crossing { start, per_column, per_line, .. }): &(usize, Crossing)) -> View {
    let fraction = |value: f64| (value * 2f64.powi(32)).round() as i64 as u32;
    View {
        coarse: [start, per_column, per_line, per_column.abs()].map(|value| value as f32),
        fine: [fraction(start), fraction(per_column), fraction(per_line), row as u32],
    }
}

/// The first line that the rays between two columns can meet, and the one after the last.
fn lines_met(views: &[(usize, Crossing)], columns: [usize; 2], size: usize) -> [u32; 2] {
    let (mut first, mut end) = (f64::INFINITY, 0f64);
    for (_, Crossing { start, per_column, per_line, .. }) in views {
        let [one, other] = columns.map(|column| start + column as f64 * per_column);
        let slope = per_line.abs().max(1e-12).copysign(*per_line);
        let [a, b] = [-1.0 - one.max(other), size as f64 - one.min(other)].map(|gap| gap / slope);
        (first, end) = (first.min(a.min(b)), end.max(a.max(b) + 1.0));
    }
    [first, end].map(|line| line.clamp(0.0, size as f64) as u32)
}

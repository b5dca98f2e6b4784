//! Backprojection in Fourier space: the plans from filtered rows to slices.

use std::ops::Range;

use backray_math::Geometry;
use backray_math::gridding::{Gridding, KERNEL_BETA, KERNEL_RADIUS};

use rayon::prelude::*;

use super::each::Each;
use super::fft::pass::narrow;
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, product, split};
use super::{Context, Element, Fft, Matrix, Plan, Transpose};
use crate::frames::pieces;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::{Error, Result};

const THREADS: usize = 128;
/// Cells this near the origin get a workgroup each.
const CORE: usize = 24;
/// Lines in one dispatch, so that no thread nears the 65,535 iterations that Mesa allows.
const MOST_LINES: usize = 4096;
/// Samples to a cell, for the same reason.
const MOST_DENSITY: usize = 512;
const SLOPE_STEPS: usize = 16_384;

shader_struct!(
    struct Line {
        step_x: f32,
        step_y: f32,
        weight: f32,
        row: u32,
    }
);

/// The plans to run in order, each on the last one's output, with a name for each. They take
/// (angles, slices, columns) and give (slices, y, x).
pub(crate) fn plans(
    context: &Context,
    geometry: &Geometry,
    slices: usize,
    scale: f64,
) -> Result<Vec<(&'static str, Plan)>> {
    let gridding = Gridding::new(geometry);
    let (angles, side, half) = (geometry.angles().len(), gridding.side, gridding.period / 2 + 1);
    let spectra = Fft::new(gridding.period)
        .real(true)
        .padded_from(geometry.width())
        .batch(product([angles, slices]));
    let interleaved = Matrix::new(half, slices.next_multiple_of(4));
    let interleave =
        Transpose::between(Matrix::new(slices, half), interleaved, Element::ComplexF32)
            .batch(angles);
    let images = Fft::new_2d(side, side).real(true).inverse(true).normalize(false).batch(slices);
    let plans: [(_, &(dyn Fn() -> Result<Plan> + Sync)); 5] = [
        ("row fft", &|| spectra.plan(context)),
        ("transpose", &|| interleave.plan(context)),
        ("gridding", &|| gather(context, geometry, &gridding, slices, scale)),
        ("2-D fft", &|| images.plan(context)),
        ("crop", &|| crop(context, geometry, &gridding, slices)),
    ];
    plans.into_par_iter().map(|(name, plan)| Ok((name, plan()?))).collect()
}

fn gather(
    context: &Context,
    geometry: &Geometry,
    gridding: &Gridding,
    slices: usize,
    scale: f64,
) -> Result<Plan> {
    shader_struct!(
        struct Args {
            source: u32,
            lines: u32,
            accumulate: u32,
        }
    );
    let gpu = &context.gpu;
    let &Gridding { period, side, .. } = gridding;
    let (angles, quads, core) = (geometry.angles().len(), slices.div_ceil(4), CORE.min(side / 2));
    // A weight is computed once for each thread's slices. The sums do not depend on their number.
    let lanes = if quads.is_multiple_of(2) { 8 } else { 4 };
    let parts = 4 * quads / lanes;
    let input = Strided::items(angles, product([period / 2 + 1, quads, 2]), 16);
    let output_size = Strided::items(slices, product([side, side / 2 + 1]), 8).size(gpu)?;
    let input_size = input.size(gpu)?;
    // A slice much smaller than the detector has many samples in each cell.
    let density = period.div_ceil(side);
    if density > MOST_DENSITY {
        return Err(Error::Parameter("this slice is too small for the Fourier method on such a wide detector; use the direct one".into()));
    }
    let most_lines = 4 * MOST_LINES / density.max(4);
    // Cutting the angles to fit would change the order of the sums with the number of slices.
    let least =
        if slices > 1 { input_size / angles as u64 * angles.min(most_lines) as u64 } else { 0 };
    Error::check_limit(
        "bytes in one binding",
        output_size.max(least + gpu.alignment()),
        gpu.max_binding(),
    )?;

    let shader = Shader::new("gridding", &[Args::LAYOUT, Line::LAYOUT])
        .count("THREADS", THREADS)
        .count("PERIOD", period)
        .count("SIDE", side)
        .count("SLICES", slices)
        .count("LANES", lanes)
        .count("VECTORS", lanes / 2)
        .count("CORE", core)
        .count("SLOPE_STEPS", SLOPE_STEPS)
        .float("RADIUS", KERNEL_RADIUS as f32)
        .float("BETA", KERNEL_BETA as f32)
        .file(wgsl!("gridding.wgsl"));
    let slots =
        [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read), (7, Slot::Read)];
    let compile = |central| gpu.compile(shader.clone().flag("CENTRAL", central), &slots);
    let patches = (side / 2 + 1).div_ceil(4) * side.div_ceil(THREADS / 4);
    let (central, outer) = rayon::join(|| compile(true), || compile(false));
    let launches = [(central?, 2 * core * core), (outer?, patches)];

    let mut builder = PlanBuilder::new(gpu);
    let factors = builder.table(&Vec::from_iter(gridding.factors(geometry).map(narrow)))?;
    for chunk in pieces(0..angles, most_lines) {
        let part = Strided { offset: chunk.start * input.run, extent: [chunk.len()], ..input };
        for region in split(gpu, part.extent, [1], &[part])? {
            let window = part.window(gpu, &region);
            let rows = chunk.start + region[0].start..chunk.start + region[0].end;
            let args = Args {
                source: window.first,
                lines: rows.len() as u32,
                accumulate: (rows.start > 0).into(),
            };
            let (lines, lines_before) = sorted_lines(geometry, gridding, rows, scale);
            let tables = [builder.table(&lines)?, builder.table(&lines_before)?, factors.clone()];
            for (pipeline, groups) in &launches {
                let data = [
                    (3, Binding::Data(Operand::Input, window.bytes.clone())),
                    (4, Binding::Data(Operand::Output, 0..output_size)),
                ];
                let bindings =
                    data.into_iter().chain((5..).zip(tables.clone().map(Binding::Fixed))).collect();
                let work = product([product([400, lines.len(), period, quads]) / patches, *groups]);
                builder.push(pipeline, groups * parts, work, &args, bindings);
            }
        }
    }
    builder.finish("gridding".into(), Some(input_size), output_size)
}

/// The lines of some angles in order of slope, and how many lie before each step of slope.
fn sorted_lines(
    geometry: &Geometry,
    gridding: &Gridding,
    rows: Range<usize>,
    scale: f64,
) -> (Vec<Line>, Vec<u32>) {
    let angles = geometry.angles();
    let spacing = gridding.side as f64 / gridding.period as f64;
    let line = |(row, angle): (usize, usize)| {
        let (sin, cos) = angles.radians()[angle].sin_cos();
        // The shader divides by each step.
        let [x, y] = [cos, -sin].map(|step| (step.abs().max(1e-12) * spacing).copysign(step));
        let slope = 1.0 - x * y.signum() / (x.abs() + y.abs());
        let weight = (angles.weights()[angle] * scale) as f32;
        (slope, Line { step_x: x as f32, step_y: y as f32, weight, row: row as u32 })
    };
    let mut lines: Vec<_> = rows.enumerate().map(line).collect();
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    let before = |step: usize| {
        lines.partition_point(|line| line.0 < 2.0 * step as f64 / SLOPE_STEPS as f64) as u32
    };
    let lines_before = (0..=SLOPE_STEPS).map(before).collect();
    (lines.into_iter().map(|(_, line)| line).collect(), lines_before)
}

fn crop(
    context: &Context,
    geometry: &Geometry,
    gridding: &Gridding,
    slices: usize,
) -> Result<Plan> {
    let (x, y) = geometry.roi();
    let entry = |(row, gain): (usize, f64)| [gain as f32, geometry.kept_columns(row).start as f32];
    let table: Vec<_> = gridding.untaper(geometry).into_iter().enumerate().map(entry).collect();
    let shader = Each::shader("gridding_crop", &[])
        .count("LEFT", x.start)
        .count("TOP", y.start)
        .count("SIZE", geometry.size());
    let each = Each {
        from: [slices, gridding.side, gridding.side],
        to: [slices, y.len(), x.len()],
        framewise: true,
        cost: 8,
    };
    each.plan(context, shader.file(wgsl!("gridding/crop.wgsl")), &context.upload(&table)?)
}

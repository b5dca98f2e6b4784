//! The Fourier pair: gridding, and each of its steps transposed.

use backray_math::Geometry;
use backray_math::gridding::{Gridding, KERNEL_BETA, KERNEL_RADIUS};

use super::stage::{Axes, Stage, fitting};
use crate::frames::pieces;
use crate::gpu::{Shader, Slot, shader_struct, wgsl};
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, product};
use crate::kernels::{Context, Element, Fft, Matrix, Plan, Transpose, gridding, narrow};
use crate::{Error, Result};

const THREADS: usize = 128;

/// Returns what it will run.
pub(super) fn push(
    builder: &mut PlanBuilder,
    context: &Context,
    geometry: &Geometry,
    slices: usize,
    transposed: bool,
) -> Result<String> {
    let gridding = Gridding::new(geometry);
    let (size, side, period) = (geometry.size(), gridding.side, gridding.period);
    let (angles, columns) = (geometry.angles().len(), geometry.width());
    let most = fitting(&context.gpu, product([side, side + 2]).max(product([angles, period + 2])));
    let pass = slices.next_power_of_two().min(1 << most.clamp(1, 16).ilog2());
    let (volume, sinograms) = ([size, 1, size * size], [columns, 1, angles * columns]);

    let (plain, plans) = (
        Stage::plain(builder)?,
        match transposed {
            true => {
                let plans = gridding::plans(context, &geometry.unweighted(), pass, 1.0)?;
                plans.into_iter().map(|(_, plan)| plan).collect()
            }
            false => forward(context, geometry, &gridding, pass)?,
        },
    );
    let untaper = gridding.untaper(geometry);
    let masked = Stage::masked(builder, geometry, |index| untaper[index])?;
    for part in pieces(0..slices, pass) {
        let (voxels, rays) = ([size, size, part.len()], [angles, columns, part.len()]);
        let at = |operand, strides: [usize; 3]| (operand, part.start * strides[2], strides);
        if transposed {
            let axes = Axes { extent: [angles, columns, pass], ..Axes::plain(rays) };
            let to = (Operand::Scratch(0), 0, [pass * columns, 1, columns]);
            plain.push(builder, axes, at(Operand::Input, sinograms), to)?;
        } else {
            let axes = Axes { extent: [side, side, pass], ..Axes::plain(voxels) };
            let to = (Operand::Scratch(0), 0, [side, 1, side * side]);
            masked.push(builder, axes, at(Operand::Input, volume), to)?;
        }
        for (index, plan) in plans.iter().enumerate() {
            builder.append(plan, [index % 2, 1 - index % 2]);
        }
        let (held, from, to) = match transposed {
            true => (voxels, volume, volume),
            false => (rays, [period, 1, angles * period], sinograms),
        };
        let from = (Operand::Scratch(plans.len() % 2), 0, from);
        plain.push(builder, Axes::plain(held), from, at(Operand::Output, to))?;
    }
    Ok(format!("the Fourier pair in passes of {pass}"))
}

/// The plans from padded slices to padded rows, (slices, angles, period).
fn forward(
    context: &Context,
    geometry: &Geometry,
    gridding: &Gridding,
    slices: usize,
) -> Result<Vec<Plan>> {
    let (side, rows) = (gridding.side, product([slices, geometry.angles().len()]));
    let cells = product([side, side / 2 + 1]);
    let interleaved = Matrix::new(cells, slices.next_multiple_of(4));
    Ok(vec![
        Fft::new_2d(side, side).real(true).batch(slices).plan(context)?,
        Transpose::between(Matrix::new(slices, cells), interleaved, Element::ComplexF32)
            .plan(context)?,
        interpolate(context, geometry, gridding, slices)?,
        Fft::new(gridding.period)
            .real(true)
            .inverse(true)
            .normalize(false)
            .batch(rows)
            .plan(context)?,
    ])
}

fn interpolate(
    context: &Context,
    geometry: &Geometry,
    gridding: &Gridding,
    slices: usize,
) -> Result<Plan> {
    shader_struct!(
        struct Args {
            angles: u32,
        }
    );
    let (gpu, &Gridding { period, side, .. }) = (&context.gpu, gridding);
    let (angles, frequencies, padded) = (geometry.angles().len(), period / 2 + 1, slices.max(4));
    let input = Strided::items(padded, product([side, side / 2 + 1]), 8).size(gpu)?;
    let output = Strided::items(slices, product([angles, frequencies]), 8).size(gpu)?;
    Error::check_limit("bytes in one binding", input.max(output), gpu.max_binding())?;

    let vectors = if padded > 4 && !gpu.has_fxc() { 4 } else { 2 };
    let parts = padded / 2 / vectors;
    let shader = Shader::new("gridding_transposed", &[Args::LAYOUT])
        .count("THREADS", THREADS)
        .count("PERIOD", period)
        .count("SIDE", side)
        .count("SLICES", slices)
        .count("VECTORS", vectors)
        .count("PARTS", parts)
        .count("TAPS", 2 * KERNEL_RADIUS as usize)
        .float("RADIUS", KERNEL_RADIUS as f32)
        .float("BETA", KERNEL_BETA as f32)
        .file(wgsl!("gridding/transposed.wgsl"));
    let slots = [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read)];

    let (mut builder, spacing) = (PlanBuilder::new(gpu), side as f64 / period as f64);
    let step = |angle: &f64| [angle.cos(), -angle.sin()].map(|step| (step * spacing) as f32);
    let steps = Vec::from_iter(geometry.angles().radians().iter().map(step));
    let bindings = vec![
        (3, Binding::Data(Operand::Input, 0..input)),
        (4, Binding::Data(Operand::Output, 0..output)),
        (5, Binding::Fixed(builder.table(&steps)?)),
        (
            6,
            Binding::Fixed(builder.table(&Vec::from_iter(gridding.factors(geometry).map(narrow)))?),
        ),
    ];
    let groups = frequencies.div_ceil(8) * angles.div_ceil(THREADS / parts / 8);
    let (args, work) = (Args { angles: angles as u32 }, product([100, angles, period, padded]));
    builder.push(&gpu.compile(shader, &slots)?, groups, work, &args, bindings);
    builder.finish("gridding, transposed".into(), Some(input), output)
}

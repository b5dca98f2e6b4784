//! Joseph's projection about a level circle, and its transpose.

use std::ops::Range;

use backray_math::rays::Rays;
use backray_math::{Circle, System};

use super::params::{ProjectKernel, ProjectParams};
use super::stage::{Axes, MOST_TURNS, Stage, even, fitting, output};
use super::window::{Window, magnification};
use crate::Result;

use crate::gpu::{Resource, Shader, Slot, shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::product;
use crate::kernels::tunable::Tunable;
use crate::params::Values;

/// Views that the transpose sums in one dispatch, which also keeps f32 rounding small.
const MOST_VIEWS: usize = 512;

shader_struct!(
    struct Args {
        destination: u32,
        accumulate: u32,
        first_view: u32,
        views: u32,
        first_row: i32,
        rows: u32,
        bottom: i32,
        slices: u32,
    }
);

shader_struct!(
    struct View {
        across: [f32; 4],
        along: [f32; 4],
        lean: [i32; 4],
    }
);

/// How a workgroup covers its work: a line of rows or slices, for each place in a tile.
struct Tiling {
    params: ProjectParams,
    tile: [usize; 2],
}

impl Tiling {
    /// For lines of `len`.
    fn new(mut params: ProjectParams, len: usize) -> Self {
        let len = len.next_power_of_two() as u32;
        params.width = params.width.min(len);
        params.run = params.run.min(len / params.width);
        let places = (params.threads / params.width) as usize;
        let height = 1 << (places.ilog2() / 2);
        Self { params, tile: [places / height, height] }
    }

    fn groups(&self, [x, y, len]: [usize; 3]) -> usize {
        let line = (self.params.width * self.params.run) as usize;
        x.div_ceil(self.tile[0]) * y.div_ceil(self.tile[1]) * len.div_ceil(line)
    }

    fn shader(&self, system: &System, circle: &Circle) -> Shader {
        let (geometry, level) = (&circle.geometry, system.acquisition.pivot()[2]);
        Shader::new("project_cone", &[Args::LAYOUT, View::LAYOUT])
            .count("THREADS", self.params.threads as usize)
            .count("RUN", self.params.run as usize)
            .count("WIDTH", self.params.width as usize)
            .count("TILE_X", self.tile[0])
            .count("TILE_Y", self.tile[1])
            .count("SIZE", geometry.size())
            .count("COLUMNS", geometry.width())
            .float("INVERSE_DISTANCE", circle.inverse_distance as f32)
            .float("SHIFT_ACROSS", geometry.offset(0).abs().fract() as f32)
            .float("SHIFT_DOWN", (level - level.floor()) as f32)
            .file(wgsl!("project/rays.wgsl"))
    }
}

fn views(builder: &PlanBuilder, system: &System, circle: &Circle) -> Result<Resource> {
    let view = |index: usize| {
        let Rays { view, along, lean, .. } = Rays::new(&system.acquisition, circle, index);
        let row = |[x, y, z]: [f64; 3], w: f64| [x, y, z, w].map(|part| part as f32);
        View {
            across: row(view.across, view.origin[0]),
            along: row(along, view.origin[1]),
            lean: bytemuck::cast(lean),
        }
    };
    builder.table(&Vec::from_iter((0..system.acquisition.views().len()).map(view)))
}

fn args(block: &System, views: Range<usize>, destination: u32, accumulate: bool) -> Args {
    Args {
        destination,
        accumulate: accumulate.into(),
        first_view: views.start as u32,
        views: views.len() as u32,
        first_row: block.rows.start as i32,
        rows: block.rows.len() as u32,
        bottom: block.slices.start as i32 - block.acquisition.pivot()[2].floor() as i32,
        slices: block.slices.len() as u32,
    }
}

/// Returns what it will run.
pub(super) fn forward(
    builder: &mut PlanBuilder,
    context: &Context,
    system: &System,
    circle: &Circle,
    accumulate: bool,
    given: Option<ProjectParams>,
) -> Result<String> {
    let (gpu, geometry, kernel) = (&context.gpu, &circle.geometry, ProjectKernel::Cone);
    let (size, angles, sinogram) =
        (geometry.size(), geometry.angles().len(), geometry.sinogram_len());
    let band = fitting(gpu, sinogram).min(system.rows.len());
    let tiling = Tiling::new(context.params(kernel, given, false)?, band);
    let shader = tiling.shader(system, circle).file(wgsl!("project/cone.wgsl"));
    let pipeline = gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write), (5, Slot::Read)])?;
    let (stage, views) =
        (Stage::masked(builder, geometry, |_| 1.0)?, views(builder, system, circle)?);

    let slab = fitting(gpu, product([size + 3; 2])).saturating_sub(3);
    for slices in even(system.slices.len(), slab) {
        let (held, pitch) = ([size, size, slices.len()], slices.len() + 3);
        let axes = Axes { held, border: [1; 3], extent: held.map(|len| len + 3) };
        let staged = 4 * product(axes.extent) as u64;
        let from = (Operand::Input, slices.start * size * size, [size, 1, size * size]);
        stage.push(
            builder,
            axes,
            from,
            (Operand::Scratch(0), 0, [(size + 3) * pitch, pitch, 1]),
        )?;
        for rows in even(system.rows.len(), band) {
            let (block, adds) =
                (system.block(rows.clone(), slices.clone()), accumulate || slices.start > 0);
            if adds && !block.is_coupled() {
                continue;
            }
            let (destination, written) = output(gpu, rows.clone(), sinogram);
            let staged = (3, Binding::Data(Operand::Scratch(0), 0..staged));
            builder.push(
                &pipeline,
                tiling.groups([geometry.width(), angles, rows.len()]),
                product([8, rows.len(), sinogram, size]),
                &args(&block, 0..angles, destination, adds),
                vec![staged, written, (5, Binding::Fixed(views.clone()))],
            );
        }
    }
    Ok(format!("{} {}", kernel.name(), Values::of(tiling.params)))
}

/// Returns what it will run.
pub(super) fn transposed(
    builder: &mut PlanBuilder,
    context: &Context,
    system: &System,
    circle: &Circle,
    accumulate: bool,
    given: Option<ProjectParams>,
) -> Result<String> {
    let (gpu, geometry, kernel) = (&context.gpu, &circle.geometry, ProjectKernel::ConeTransposed);
    let (size, columns, sinogram) = (geometry.size(), geometry.width(), geometry.sinogram_len());
    // The most rays, along one axis of the detector, that pass within a voxel of one.
    let across = (2.0 * magnification(circle, 1.5)).ceil() as usize;
    // They lie evenly about the nearest one.
    let taps = across | 1;
    let slab = fitting(gpu, geometry.slice_len()).min(system.slices.len());
    let mut params = context.params(kernel, given, false)?;
    params.run = params.run.min(1 << (128 / across).max(1).ilog2());
    let cached = |run: u32| {
        let tiling = Tiling::new(ProjectParams { run, width: 1, ..params }, slab);
        let ([x, y], memory) =
            (tiling.tile, gpu.limits.max_compute_workgroup_storage_size as usize);
        let window = Window::new(system, circle, [x, y, tiling.params.run as usize], taps, memory)?;
        Some((tiling, Some(window)))
    };
    // With few voxels to a thread, filling a cache would be most of the work.
    let mut runs =
        [params.run, params.run / 2].into_iter().filter(|&run| run.min(slab as u32) >= 8);
    let (tiling, window) =
        runs.find_map(cached).unwrap_or_else(|| (Tiling::new(params, slab), None));
    let shader = tiling.shader(system, circle).count("TAPS", taps);
    let shader = shader.file(wgsl!("project/cone_transposed.wgsl"));
    let shader = match window {
        Some(window) => window.shader(shader),
        None => shader.file(wgsl!("project/gather_direct.wgsl")),
    };
    let slots = [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read)];
    let pipeline = gpu.compile(shader, &slots)?;
    let mask = Vec::from_iter((0..size).map(|row| geometry.kept_columns(row).start as u32));
    let tables = [views(builder, system, circle)?, builder.table(&mask)?];

    let turns = 2 * across + 2;
    for rows in even(system.rows.len(), fitting(gpu, sinogram)) {
        let (pitch, top) = (rows.len() + 2 * taps, (system.rows.start + rows.start) as f64);
        let most = fitting(gpu, columns * pitch).min(MOST_TURNS / turns).min(MOST_VIEWS);
        for angles in even(geometry.angles().len(), most) {
            let origins = angles.clone().map(|index| system.acquisition.matrices()[index].origin);
            let origins = Vec::from_iter(origins.map(|[x, y]| [x as f32, (y - top) as f32]));
            let (held, extent) =
                ([angles.len(), columns, rows.len()], [angles.len(), columns, pitch]);
            Stage::slanted(builder, circle.inverse_distance, &origins)?.push(
                builder,
                Axes { held, border: [0, 0, taps], extent },
                (
                    Operand::Input,
                    rows.start * sinogram + angles.start * columns,
                    [columns, 1, sinogram],
                ),
                (Operand::Scratch(0), 0, [columns * pitch, pitch, 1]),
            )?;
            let adds = accumulate || rows.start > 0 || angles.start > 0;
            for slices in even(system.slices.len(), slab) {
                let block = system.block(rows.clone(), slices.clone());
                if adds && !block.is_coupled() {
                    continue;
                }
                let (destination, written) = output(gpu, slices.clone(), size * size);
                let staged = (3, Binding::Data(Operand::Scratch(0), 0..4 * product(extent) as u64));
                let tables = (5..).zip(tables.clone().map(Binding::Fixed));
                builder.push(
                    &pipeline,
                    tiling.groups([size, size, slices.len()]),
                    product([turns, slices.len(), size, size, angles.len()]),
                    &args(&block, angles.clone(), destination, adds),
                    [staged, written].into_iter().chain(tables).collect(),
                );
            }
        }
    }
    Ok(format!("{} {}", kernel.name(), Values::of(tiling.params)))
}

//! Backprojection along a cone or a tilted beam, which adds a few views at a time to a slab.

pub(crate) mod check;
pub(crate) mod params;
pub(crate) mod window;

use std::ops::Range;

use backray_math::Acquisition;
use wgpu::Buffer;

use self::params::{ConeKernel, ConeParams};
use self::window::{MOST_VIEWS, SLACK, Window};
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, split};
use super::tunable::Tunable;
use super::{Context, Plan};
use crate::gpu::{Resource, Shader, Slot, shader_struct, wgsl};
use crate::params::Values;
use crate::{Error, Result};

shader_struct!(
    struct Args {
        destination: u32,
        first: u32,
        slices: u32,
    }
);

shader_struct!(
    struct Placement {
        first_slice: u32,
        slices: u32,
        first_row: i32,
        rows: i32,
        views: u32,
        accumulate: u32,
    }
);

shader_struct!(
    struct View {
        across: [f32; 4],
        down: [f32; 4],
        depth: [f32; 4],
    }
);

/// Tells a plan where in the scan its next run is.
pub(crate) struct Locator {
    queue: wgpu::Queue,
    acquisition: Acquisition,
    views: Buffer,
    placement: Buffer,
}

impl Locator {
    /// These may be fewer than were planned for. The first angle starts the sums afresh.
    pub(crate) fn locate(&self, [angles, rows, slices]: [Range<usize>; 3]) {
        let view = |index: usize| {
            let view = self.acquisition.view(index);
            let row = |[x, y, z]: [f64; 3], w: f64| [x, y, z, w].map(|part| part as f32);
            View {
                across: row(view.across, view.origin[0]),
                down: row(view.down, view.origin[1]),
                depth: row(view.depth, 0.0),
            }
        };
        let placement = Placement {
            first_slice: slices.start as u32,
            slices: slices.len() as u32,
            first_row: rows.start as i32,
            rows: rows.len() as i32,
            views: angles.len() as u32,
            accumulate: (angles.start > 0).into(),
        };
        self.queue.write_buffer(
            &self.views,
            0,
            bytemuck::cast_slice(&Vec::from_iter(angles.map(view))),
        );
        self.queue.write_buffer(&self.placement, 0, bytemuck::bytes_of(&placement));
    }
}

/// The plan from filtered (angles, rows, columns) to this many slices.
pub(crate) fn plan(
    context: &Context,
    acquisition: &Acquisition,
    [angles, rows, columns]: [usize; 3],
    slices: usize,
    given: Option<ConeParams>,
) -> Result<(Plan, Locator)> {
    let (gpu, geometry, beam) = (&context.gpu, acquisition.geometry(), acquisition.beam());
    let input = Strided::items(angles, rows * columns, 4).size(gpu)?;
    Error::check_limit("bytes in one binding", input, gpu.max_binding())?;
    Error::check_limit("views at a time", angles as u64, MOST_VIEWS as u64)?;
    let output = Strided::items(slices, geometry.slice_len(), 4);
    let output_size = output.size(gpu)?;

    let kernel = if beam.tilt() == 0.0 && beam.lamino() == 0.0 {
        ConeKernel::Upright
    } else {
        ConeKernel::Tilted
    };
    let params = context.params(kernel, given, false)?;
    // Only the whole volume decides these, or a sum would depend on its slab.
    let longest = acquisition.height().next_power_of_two().min(params.run as usize);
    let memory = gpu.limits.max_compute_workgroup_storage_size as usize;
    let runs =
        [longest, longest / 2, longest / 4].into_iter().filter(|&run| params.cache && run > 0);
    let cached =
        runs.filter_map(|run| Some((run, Window::new(acquisition, params, run, memory)?))).next();
    let run = cached.as_ref().map_or(longest.min(16), |(run, _)| *run);

    let ((x, y), tile) = (geometry.roi(), params.tile());
    let tiles = [x.len().div_ceil(tile[0]), y.len().div_ceil(tile[1])];
    let shader = Shader::new("cone", &[Args::LAYOUT, Placement::LAYOUT, View::LAYOUT])
        .count("THREADS", params.threads as usize)
        .count("RUN", run)
        .count("TILE_X", tile[0])
        .count("TILE_Y", tile[1])
        .count("TILES_X", tiles[0])
        .count("TILES_Y", tiles[1])
        .count("LEFT", x.start)
        .count("TOP", y.start)
        .count("WIDTH", x.len())
        .count("HEIGHT", y.len())
        .count("SIZE", geometry.size())
        .count("ROWS", rows)
        .count("COLUMNS", columns)
        .float("MIDDLE", -geometry.offset(0) as f32)
        .float("CENTER_ROW", acquisition.center_row() as f32)
        .file(wgsl!("cone.wgsl"));
    let shader = match &cached {
        Some((_, window)) => {
            with_cache(shader.flag("LEANS", beam.lamino() * beam.curvature() != 0.0), window, run)
        }
        None => shader.file(wgsl!("cone/direct.wgsl")),
    };
    let slots =
        [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read), (7, Slot::Read)];
    let pipeline = gpu.compile(shader, &slots)?;

    let locator = Locator {
        queue: gpu.queue.clone(),
        acquisition: acquisition.clone(),
        views: gpu.storage((angles * size_of::<View>()) as u64)?,
        placement: gpu.storage(size_of::<Placement>() as u64)?,
    };
    let mut builder = PlanBuilder::new(gpu);
    let starts = (0..geometry.size()).map(|row| geometry.kept_columns(row).start as u32);
    let mask = builder.table(&Vec::from_iter(starts.chain(acquisition.seen_reaches())))?;
    for region in
        split(gpu, [slices], [run], &[output]).or_else(|_| split(gpu, [slices], [1], &[output]))?
    {
        let (written, [own]) = (output.window(gpu, &region), &region);
        let args =
            Args { destination: written.first, first: own.start as u32, slices: own.len() as u32 };
        let bindings = vec![
            (3, Binding::Data(Operand::Input, 0..input)),
            (4, Binding::Data(Operand::Output, written.bytes)),
            (5, Binding::Fixed(Resource::whole(&locator.views))),
            (6, Binding::Fixed(Resource::whole(&locator.placement))),
            (7, Binding::Fixed(mask.clone())),
        ];
        // A slab may start anywhere in a run.
        let groups = tiles[0] * tiles[1] * (own.len() + run - 1).div_ceil(run);
        builder.push(
            &pipeline,
            groups,
            (4 * groups * tile[0] * tile[1]).saturating_mul(run * angles),
            &args,
            bindings,
        );
    }
    let used = Values::of(ConeParams { run: run as u32, cache: cached.is_some(), ..params });
    let sharing = cached.map_or(1, |(_, window)| window.group);
    Ok((
        builder.finish(
            format!("{} {used} in groups of {sharing}", kernel.name()),
            Some(input),
            output_size,
        )?,
        locator,
    ))
}

fn with_cache(shader: Shader, window: &Window, run: usize) -> Shader {
    let shader = shader
        .count("MOST_VIEWS", MOST_VIEWS)
        .count("WINDOW_COLUMNS", window.columns)
        .count("LANES", window.lanes)
        .count("FILLS", window.fills)
        .count("PITCH", window.pitch)
        .count("SPARE_ROWS", window.spare_rows)
        .float("SLACK", SLACK as f32)
        .file(wgsl!("cone/cache.wgsl"));
    match window.group {
        1 => shader.file(wgsl!("cone/general.wgsl")),
        group => shader
            .count("GROUP", group)
            .count("GROUPS", run / group)
            .count("SHARED", group + 2)
            .file(wgsl!("cone/upright.wgsl")),
    }
}

//! Backprojection along any views, which adds a few views at a time to a slab.

pub(crate) mod check;
mod helix;
pub(crate) mod params;
pub(crate) mod window;

use std::ops::Range;

use backray_math::{Acquisition, Kind, Seen};
use rayon::prelude::*;
use wgpu::Buffer;

use self::params::{ConeKernel, ConeParams};
use self::window::{MOST_VIEWS, SLACK, Window};
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, split};
use super::tunable::Tunable;
use super::{Context, Plan};
use crate::gpu::{Resource, Shader, Slot, shader_struct, wgsl};
use crate::params::Values;
use crate::threads::on_pool;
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
        finish: u32,
    }
);

shader_struct!(
    struct View {
        across: [f32; 4],
        down: [f32; 4],
        depth: [f32; 4],
    }
);

/// The part of a sum that one run adds. It may be smaller than was planned for.
pub(crate) struct Part {
    pub(crate) views: Range<usize>,
    pub(crate) rows: Range<usize>,
    pub(crate) slices: Range<usize>,
    /// Whether it starts the sums afresh, and whether it ends them and so applies the mask.
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

/// Tells a plan where in the scan its next run is.
pub(crate) struct Locator {
    queue: wgpu::Queue,
    acquisition: Acquisition,
    seen: Seen,
    views: Buffer,
    placement: Buffer,
    mask: Buffer,
    /// What a helix's shader knows of the views.
    turns: Option<Buffer>,
}

impl Locator {
    pub(crate) fn locate(
        &self,
        Part { views, rows, slices, is_first, is_last }: Part,
    ) -> Result<()> {
        let narrow = |view: &backray_math::View| {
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
            views: views.len() as u32,
            accumulate: (!is_first).into(),
            finish: (is_last && self.acquisition.volume().is_masked).into(),
        };
        if let Some((turns, windows)) = self.turns.as_ref().zip(self.acquisition.windows()) {
            self.queue.write_buffer(
                turns,
                0,
                bytemuck::cast_slice(&helix::narrowed(&windows.views[views.clone()])),
            );
        }
        let matrices = Vec::from_iter(self.acquisition.matrices()[views].iter().map(narrow));
        self.queue.write_buffer(&self.views, 0, bytemuck::cast_slice(&matrices));
        self.queue.write_buffer(&self.placement, 0, bytemuck::bytes_of(&placement));
        if placement.finish > 0 {
            let each =
                slices.into_par_iter().flat_map_iter(|slice| spans(self.seen.columns(slice)));
            let table: Vec<_> = on_pool(|| Ok(each.collect()))?;
            let first = 8 * self.acquisition.volume().slice_shape()[0] as u64;
            self.queue.write_buffer(&self.mask, first, bytemuck::cast_slice(&table));
        }
        Ok(())
    }
}

/// Ranges of columns, as a shader reads them.
pub(super) fn spans(rows: Vec<Range<usize>>) -> impl Iterator<Item = [u32; 2]> {
    rows.into_iter().map(|columns| [columns.start as u32, columns.end as u32])
}

/// The plan from filtered (angles, rows, columns) to this many slices. In a helix, each value is
/// followed by its row's integral, so there are twice as many columns as the detector has.
pub(crate) fn plan(
    context: &Context,
    acquisition: &Acquisition,
    [angles, rows, columns]: [usize; 3],
    slices: usize,
    given: Option<ConeParams>,
) -> Result<(Plan, Locator)> {
    let (gpu, volume) = (&context.gpu, acquisition.volume());
    let input = Strided::items(angles, rows * columns, 4).size(gpu)?;
    Error::check_limit("bytes in one binding", input, gpu.max_binding())?;
    Error::check_limit("views at a time", angles as u64, MOST_VIEWS as u64)?;
    let output = Strided::items(slices, volume.slice_len(), 4);
    let output_size = output.size(gpu)?;

    let windows = acquisition.windows();
    let kernel = match acquisition.kind() {
        _ if windows.is_some() => ConeKernel::Helix,
        Kind::General => ConeKernel::Tilted,
        _ => ConeKernel::Upright,
    };
    let params = context.params(kernel, given, false)?;
    // Only the whole volume decides these, or a sum would depend on its slab.
    let [shortest, longest] =
        windows.map_or([1, usize::MAX], |windows| [windows.span, helix::MOST_SPANS * windows.span]);
    let longest =
        acquisition.slices().next_power_of_two().min(params.run as usize).clamp(shortest, longest);
    let memory = gpu.limits.max_compute_workgroup_storage_size as usize;
    let runs = [longest, longest / 2, longest / 4]
        .into_iter()
        .filter(|&run| params.cache && run >= shortest);
    let cached =
        runs.filter_map(|run| Some((run, Window::new(acquisition, params, run, memory)?))).next();
    let run = cached.as_ref().map_or(longest.min(16), |(run, _)| *run);

    let span = windows.map_or(run, |windows| windows.span);
    let ([x, y], tile, pivot) = (&volume.roi, params.tile(), acquisition.pivot());
    let tiles = [x.len().div_ceil(tile[0]), y.len().div_ceil(tile[1])];
    let shader = Shader::new("cone", &[Args::LAYOUT, Placement::LAYOUT, View::LAYOUT])
        .count("THREADS", params.threads as usize)
        .count("RUN", run)
        .count("TILE_X", tile[0])
        .count("TILE_Y", tile[1])
        .count("TILES_X", tiles[0])
        .count("TILES_Y", tiles[1])
        .count("WIDTH", x.len())
        .count("HEIGHT", y.len())
        .count("ROWS", rows)
        .count("COLUMNS", acquisition.detector().columns)
        .count("SPAN", span)
        .count("SPANS", run / span)
        .float("LEFT", (x.start as f64 - pivot[0]) as f32)
        .float("TOP", (y.start as f64 - pivot[1]) as f32)
        .float("BOTTOM", -pivot[2] as f32)
        .file(wgsl!("cone.wgsl"));
    let shader = match windows {
        Some(windows) => helix::with_windows(shader, acquisition, windows),
        None => shader.file(wgsl!("cone/circle.wgsl")),
    };
    let shader = match &cached {
        Some((_, window)) => {
            let leans = acquisition.matrices().iter().any(|view| view.depth[2].abs() > 1e-14);
            with_cache(shader.flag("LEANS", leans), window, run)
        }
        None => shader.file(wgsl!("cone/direct.wgsl")),
    };
    let tables = 5..if windows.is_some() { 10 } else { 8 };
    let slots = Vec::from_iter(
        [(3, Slot::Read), (4, Slot::Write)]
            .into_iter()
            .chain(tables.map(|binding| (binding, Slot::Read))),
    );
    let pipeline = gpu.compile(shader, &slots)?;

    let mask_bytes = 8 * (y.len() * (1 + slices * usize::from(volume.is_masked))) as u64;
    Error::check_limit("bytes in one binding", mask_bytes, gpu.max_binding())?;
    let locator = Locator {
        queue: gpu.queue.clone(),
        acquisition: acquisition.clone(),
        seen: acquisition.seen(),
        views: gpu.storage((angles * size_of::<View>()) as u64)?,
        placement: gpu.storage(size_of::<Placement>() as u64)?,
        mask: gpu.storage(mask_bytes)?,
        turns: windows.map(|_| gpu.storage(8 * angles as u64)).transpose()?,
    };
    let nodes = windows
        .map(|windows| context.upload(helix::narrowed(&windows.nodes).as_flattened()))
        .transpose()?;
    let field = Vec::from_iter(spans(acquisition.ever_in_field()));
    gpu.queue.write_buffer(&locator.mask, 0, bytemuck::cast_slice(&field));
    let mut builder = PlanBuilder::new(gpu);
    for region in
        split(gpu, [slices], [run], &[output]).or_else(|_| split(gpu, [slices], [1], &[output]))?
    {
        let (written, [part]) = (output.window(gpu, &region), &region);
        let args = Args {
            destination: written.first,
            first: part.start as u32,
            slices: part.len() as u32,
        };
        let data = [
            (3, Binding::Data(Operand::Input, 0..input)),
            (4, Binding::Data(Operand::Output, written.bytes)),
        ];
        let tables = [&locator.views, &locator.placement, &locator.mask]
            .into_iter()
            .chain(&locator.turns)
            .chain(&nodes);
        let tables = tables.map(|table| Binding::Fixed(Resource::whole(table)));
        let bindings = data.into_iter().chain((5..).zip(tables)).collect();
        // A slab may start anywhere in a run.
        let groups = tiles[0] * tiles[1] * (part.len() + run - 1).div_ceil(run);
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

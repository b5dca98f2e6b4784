//! Backprojection along any views, which adds a few views at a time to a slab.

pub(crate) mod check;
mod helix;
mod locator;
mod merge;
pub(crate) mod params;
pub(crate) mod window;

use backray_math::{Acquisition, Kind};

pub(super) use self::locator::spans;
use self::locator::{Args, located};
pub(crate) use self::locator::{Locator, Part};
use self::merge::Merge;
use self::params::{ConeKernel, ConeParams};
use self::window::{MOST_VIEWS, Window};
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, split};
use super::tunable::Tunable;
use super::{Context, Plan};
use crate::gpu::{Resource, Shader, Slot, wgsl};
use crate::params::Values;

use crate::{Error, Result};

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
    let merging = acquisition.merging();
    let summed = angles.div_ceil(merging.map_or(1, |merging| merging.group));
    Error::check_limit("views at a time", summed as u64, MOST_VIEWS as u64)?;
    let output = Strided::items(slices, volume.slice_len(), 4);
    let output_size = output.size(gpu)?;

    let windows = acquisition.windows();
    let kernel = match acquisition.kind() {
        _ if windows.is_some() => ConeKernel::Helix,
        Kind::General => ConeKernel::Tilted,
        _ => ConeKernel::Upright,
    };
    let mut params = context.params(kernel, given, false)?;
    if let Some(&[side, _, height]) = merging.map(|merging| &merging.tile) {
        // A workgroup reads one tile's patches.
        params.threads = params.threads.min((side * side) as u32);
        params.run = params.run.min(height as u32);
    }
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
    let ([x, y], tile) = (&volume.roi, params.tile());
    let locator = Locator::new(gpu, acquisition, angles, slices)?;
    let merge = Merge::new(gpu, acquisition, [angles, rows, columns], &locator)?;
    let tiles = [x.len().div_ceil(tile[0]), y.len().div_ceil(tile[1])];
    let shader = located("cone", acquisition, rows)
        .count("THREADS", params.threads as usize)
        .count("RUN", run)
        .count("TILE_X", tile[0])
        .count("TILE_Y", tile[1])
        .count("TILES_X", tiles[0])
        .count("TILES_Y", tiles[1])
        .count("WIDTH", x.len())
        .count("HEIGHT", y.len())
        .count("SPAN", span)
        .count("SPANS", run / span)
        .file(wgsl!("cone.wgsl"));
    let shader = match &merge {
        Some(merge) => merge.read_by(shader),
        None => shader.file(wgsl!("cone/frames.wgsl")),
    };
    let shader = match windows {
        Some(windows) => helix::with_windows(shader, acquisition, windows),
        None => shader.file(wgsl!("cone/circle.wgsl")),
    };
    let shader = match &cached {
        Some((_, window)) => {
            let leans = acquisition.matrices().iter().any(|view| view.depth[2].abs() > 1e-14);
            with_cache(shader.flag("LEANS", leans).count("MOST_VIEWS", summed), window, run)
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

    let nodes = windows
        .map(|windows| context.upload(helix::narrowed(&windows.nodes).as_flattened()))
        .transpose()?;
    let mut builder = PlanBuilder::new(gpu);
    for region in
        split(gpu, [slices], [run], &[output]).or_else(|_| split(gpu, [slices], [1], &[output]))?
    {
        let (written, [part]) = (output.window(gpu, &region), &region);
        let args = Args {
            destination: written.first,
            first: part.start as u32,
            slices: part.len() as u32,
            ..Args::default()
        };
        let push = |builder: &mut PlanBuilder, args: &Args, source: Binding, groups: usize| {
            let tables = [&locator.views, &locator.placement, &locator.mask]
                .into_iter()
                .chain(&locator.turns)
                .chain(&nodes);
            let tables = tables.map(|table| Binding::Fixed(Resource::whole(table)));
            let data = [source, Binding::Data(Operand::Output, written.bytes.clone())];
            let work = (4 * groups * tile[0] * tile[1]).saturating_mul(run * summed);
            builder.push(
                &pipeline,
                groups,
                work,
                args,
                (3..).zip(data.into_iter().chain(tables)).collect(),
            );
        };
        let Some((merge, merging)) = merge.as_ref().zip(merging) else {
            // A slab may start anywhere in a run.
            let groups = tiles[0] * tiles[1] * (part.len() + run - 1).div_ceil(run);
            push(&mut builder, &args, Binding::Data(Operand::Input, 0..input), groups);
            continue;
        };
        let groups = merging.tile.iter().product::<usize>() / (tile[0] * tile[1] * run);
        for batch in merge.batches(part.len()) {
            let args = Args { tile: batch.start as u32, ..args };
            let patches = merge.push(&mut builder, &args, batch.len());
            push(&mut builder, &args, patches, groups * batch.len());
        }
    }
    let used = Values::of(ConeParams { run: run as u32, cache: cached.is_some(), ..params });
    let merged = merging.map_or(String::new(), |merging| {
        format!(", of {} views merged for tiles of {:?}", merging.group, merging.tile)
    });
    let sharing = cached.map_or(1, |(_, window)| window.group);
    Ok((
        builder.finish(
            format!("{} {used} in groups of {sharing}{merged}", kernel.name()),
            Some(input),
            output_size,
        )?,
        locator,
    ))
}

fn with_cache(shader: Shader, window: &Window, run: usize) -> Shader {
    let shader = shader
        .count("WINDOW_COLUMNS", window.columns)
        .count("LANES", window.lanes)
        .count("FILLS", window.fills)
        .count("PITCH", window.pitch)
        .count("SPARE_ROWS", window.spare_rows)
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

//! The first level of hierarchical backprojection: from frames to each tile's patches.

use std::ops::Range;
use std::sync::Arc;

use backray_math::Acquisition;
use backray_math::merging::{Merging, RUN, SHARPNESS};

use super::locator::{Args, Locator, located};
use crate::frames::pieces;
use crate::gpu::{Gpu, Pipeline, Resource, Shader, Slot, wgsl};
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::{Error, Result};

const THREADS: usize = 128;

/// Makes the patches of a few tiles at a time, in the plan's scratch.
pub(super) struct Merge<'a> {
    merging: &'a Merging,
    /// The tiles of one layer, along x and y.
    tiles: [usize; 2],
    /// The patches of each tile.
    patches: usize,
    /// The tiles that the scratch holds.
    held: usize,
    input: u64,
    pipeline: Arc<Pipeline>,
    tables: Vec<Resource>,
}

impl<'a> Merge<'a> {
    /// For frames of this shape, if the acquisition's are merged. Its scratch is no larger than they
    /// are, or than one tile's.
    pub(super) fn new(
        gpu: &Gpu,
        acquisition: &'a Acquisition,
        [views, rows, columns]: [usize; 3],
        locator: &Locator,
    ) -> Result<Option<Self>> {
        let Some((merging, [frames, normals])) = acquisition.merging().zip(locator.merged.as_ref())
        else {
            return Ok(None);
        };
        let ([height, width], side) = (acquisition.volume().slice_shape(), merging.tile[0]);
        let tiles = [width.div_ceil(side), height.div_ceil(side)];
        let patches = views.div_ceil(merging.group);
        let (input, each) =
            (views * rows * columns, patches * stored(merging).iter().product::<usize>());
        Error::check_limit("bytes in one binding", 4 * each as u64, gpu.max_binding())?;

        let shader = with_layout(located("merge", acquisition, rows), merging, tiles, patches)
            .count("THREADS", THREADS)
            .count("GROUP", merging.group)
            .count("RUN", RUN)
            .count("READ", RUN + 3)
            .count("REPEATED", merging.repeated_rows)
            .flag("FINE", merging.is_fine)
            .float("SHARPNESS", SHARPNESS as f32)
            .file(wgsl!("merge.wgsl"))
            .rolled(gpu.has_fxc());
        let slot = |binding| (binding, if binding == 4 { Slot::Write } else { Slot::Read });
        let field = acquisition.ever_in_field();
        let in_field = field.chunks(side).flat_map(|lines| {
            pieces(0..width, side).map(move |tile| {
                u32::from(lines.iter().any(|kept| kept.start < tile.end && tile.start < kept.end))
            })
        });
        let in_field = gpu.upload(&Vec::from_iter(in_field))?;
        let tables = [&locator.views, &locator.placement, frames, normals, &in_field];
        Ok(Some(Self {
            merging,
            tiles,
            patches,
            held: (input / each).max(1),
            input: 4 * input as u64,
            pipeline: gpu.compile(shader, &Vec::from_iter((3..10).map(slot)))?,
            tables: tables.map(Resource::whole).into(),
        }))
    }

    /// The same shader, reading patches.
    pub(super) fn read_by(&self, shader: Shader) -> Shader {
        with_layout(shader, self.merging, self.tiles, self.patches).file(wgsl!("cone/patches.wgsl"))
    }

    /// The tiles of so many slices, as many at a time as the scratch holds.
    pub(super) fn batches(&self, slices: usize) -> impl Iterator<Item = Range<usize>> {
        // A slab may start anywhere in a layer.
        let layers = (slices + self.merging.tile[2] - 1).div_ceil(self.merging.tile[2]);
        let (layer, held) = (self.tiles[0] * self.tiles[1], self.held);
        let len = layer.div_ceil(layer.div_ceil(held));
        (0..layers).flat_map(move |index| pieces(index * layer..(index + 1) * layer, len))
    }

    /// Adds the dispatch for this many tiles, and returns where their patches are.
    pub(super) fn push(&self, builder: &mut PlanBuilder, args: &Args, tiles: usize) -> Binding {
        let ([columns, rows], group) = (stored(self.merging), self.merging.group);
        let values = tiles * self.patches * columns * rows;
        let patches = Binding::Data(Operand::Scratch(0), 0..4 * values as u64);
        let args = &Args { tiles: tiles as u32, ..*args };
        let data = [Binding::Data(Operand::Input, 0..self.input), patches.clone()];
        let bindings = data.into_iter().chain(self.tables.iter().cloned().map(Binding::Fixed));
        let work = values.saturating_mul(4 * group);
        builder.push(
            &self.pipeline,
            tiles * self.patches,
            work,
            args,
            (3..).zip(bindings).collect(),
        );
        patches
    }
}

/// A patch's columns and rows in the scratch, where they wrap around cheaply.
fn stored(merging: &Merging) -> [usize; 2] {
    merging.patch.map(usize::next_power_of_two)
}

fn with_layout(shader: Shader, merging: &Merging, tiles: [usize; 2], patches: usize) -> Shader {
    shader
        .count("SIDE", merging.tile[0])
        .count("TALL", merging.tile[2])
        .count("MERGED_X", tiles[0])
        .count("MERGED_Y", tiles[1])
        .count("PATCHES", patches)
        .count("PATCH_COLUMNS", stored(merging)[0])
        .count("PATCH_ROWS", stored(merging)[1])
        .file(wgsl!("merge/layout.wgsl"))
}

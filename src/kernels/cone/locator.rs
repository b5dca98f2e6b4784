//! The tables that tell the cone's shaders where in the scan they are.

use std::ops::Range;

use backray_math::shadow::SLACK;
use backray_math::{Acquisition, Seen};
use rayon::prelude::*;
use wgpu::Buffer;

use super::helix;
use crate::gpu::{Gpu, Shader, shader_struct, wgsl};
use crate::threads::on_pool;
use crate::{Error, Result};

shader_struct!(
    pub(super) struct Args {
        destination: u32,
        first: u32,
        slices: u32,
        tile: u32,
        tiles: u32,
    }
);

shader_struct!(
    struct Placement {
        first_slice: u32,
        slices: u32,
        first_row: i32,
        rows: i32,
        views: u32,
        frames: u32,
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
    pub(super) views: Buffer,
    pub(super) placement: Buffer,
    pub(super) mask: Buffer,
    /// What a helix's shader knows of the views.
    pub(super) turns: Option<Buffer>,
    /// The views that are merged, and each group's normal.
    pub(super) merged: Option<[Buffer; 2]>,
}

/// The start of a shader that reads a [`Locator`]'s tables, and frames of this many rows.
pub(super) fn located(name: &'static str, acquisition: &Acquisition, rows: usize) -> Shader {
    let ([x, y], pivot) = (&acquisition.volume().roi, acquisition.pivot());
    Shader::new(name, &[Args::LAYOUT, Placement::LAYOUT, View::LAYOUT])
        .count("ROWS", rows)
        .count("COLUMNS", acquisition.detector().columns)
        .float("LEFT", (x.start as f64 - pivot[0]) as f32)
        .float("TOP", (y.start as f64 - pivot[1]) as f32)
        .float("BOTTOM", -pivot[2] as f32)
        .float("SLACK", SLACK as f32)
        .file(wgsl!("cone/placement.wgsl"))
}

impl Locator {
    /// For parts of up to so many views and slices.
    pub(super) fn new(
        gpu: &Gpu,
        acquisition: &Acquisition,
        views: usize,
        slices: usize,
    ) -> Result<Self> {
        let volume = acquisition.volume();
        let mask_bytes =
            8 * (volume.slice_shape()[0] * (1 + slices * usize::from(volume.is_masked))) as u64;
        Error::check_limit("bytes in one binding", mask_bytes, gpu.max_binding())?;
        let table = |each: usize| gpu.storage((views * each) as u64);
        let mask = gpu.storage(mask_bytes)?;
        let field = Vec::from_iter(spans(acquisition.ever_in_field()));
        gpu.queue.write_buffer(&mask, 0, bytemuck::cast_slice(&field));
        Ok(Self {
            queue: gpu.queue.clone(),
            acquisition: acquisition.clone(),
            seen: acquisition.seen(),
            views: table(size_of::<View>())?,
            placement: gpu.storage(size_of::<Placement>() as u64)?,
            mask,
            turns: acquisition.windows().map(|_| table(8)).transpose()?,
            merged: match acquisition.merging() {
                Some(_) => Some([table(size_of::<View>())?, table(16)?]),
                None => None,
            },
        })
    }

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
        let merging = self.acquisition.merging();
        let summed = merging.map_or(views.clone(), |merging| merging.groups(&views));
        let placement = Placement {
            first_slice: slices.start as u32,
            slices: slices.len() as u32,
            first_row: rows.start as i32,
            rows: rows.len() as i32,
            views: summed.len() as u32,
            frames: views.len() as u32,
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
        if let Some(([frames, normals], merging)) = self.merged.as_ref().zip(merging) {
            let matrices = Vec::from_iter(self.acquisition.matrices()[views].iter().map(narrow));
            self.queue.write_buffer(frames, 0, bytemuck::cast_slice(&matrices));
            let padded = |&[x, y, z]: &[f64; 3]| [x, y, z, 0.0].map(|part| part as f32);
            let table = Vec::from_iter(merging.normals[summed.clone()].iter().map(padded));
            self.queue.write_buffer(normals, 0, bytemuck::cast_slice(&table));
        }
        let matrices = Vec::from_iter(self.acquisition.summed()[summed].iter().map(narrow));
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
pub(in crate::kernels) fn spans(rows: Vec<Range<usize>>) -> impl Iterator<Item = [u32; 2]> {
    rows.into_iter().map(|columns| [columns.start as u32, columns.end as u32])
}

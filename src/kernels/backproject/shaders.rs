//! Specialises the backprojection's shaders for a set of parameters.

use std::sync::Arc;

use backray_math::{Geometry, Interpolation};
use wgpu::{TextureFormat, TextureUsages};

use super::params::{BackprojectParams, BackprojectStrategy, Tiling};
use super::views::View;
use crate::Result;
use crate::gpu::{Gpu, Pipeline, Shader, Slot, shader_struct, wgsl};

/// Mesa's software adapter silently ends a shader's loops after 65,535 iterations in all. Short
/// sums also keep f32 rounding small, however many angles there are.
const MOST_VIEWS: usize = 2048;
const STAGING_THREADS: usize = 128;

shader_struct!(
    pub(super) struct Args {
        source: u32,
        slice_stride: u32,
        angle_stride: u32,
        column_stride: u32,
        columns: u32,
        slices: u32,
        first_view: u32,
        view_count: u32,
        destination: u32,
        slice_len: u32,
        left: u32,
        top: u32,
        width: u32,
        height: u32,
        size: u32,
        mirror_x: u32,
        mirror_y: u32,
        accumulate: u32,
        tiles_across: u32,
        tiles: u32,
    }
);

pub(super) struct Shaders {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) staging: Option<Staging>,
    /// The strategy as the device can run it.
    pub(super) strategy: BackprojectStrategy,
    pub(super) tile: [usize; 2],
    pub(super) slices: usize,
    /// Floats in one read of the input.
    pub(super) load_lanes: usize,
    /// A dispatch takes a multiple of the one number of views, and at most the other.
    pub(super) view_multiple: usize,
    pub(super) most_views: usize,
}

/// The texture, and the shader that fills it.
pub(super) struct Staging {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) texture: wgpu::TextureView,
    pub(super) sampler: wgpu::Sampler,
    pub(super) groups_per_view: usize,
}

impl Shaders {
    /// `interleaved` is the number of slices, if they are innermost in the input.
    pub(super) fn new(
        gpu: &Gpu,
        geometry: &Geometry,
        (interpolation, joseph): (Interpolation, bool),
        params: BackprojectParams,
        interleaved: Option<usize>,
    ) -> Result<Self> {
        let mut tiling = params.tiling(interpolation)?;
        let slices = params.slices as usize;
        // Powers of two make texture coordinates exact.
        let width = (geometry.width() + 2).next_power_of_two();
        let largest = 1 << gpu.limits.max_texture_dimension_2d.ilog2();
        let filters = gpu.device.features().contains(wgpu::Features::FLOAT32_FILTERABLE);
        let strategy = match params.strategy {
            BackprojectStrategy::Texture if !filters || width > largest => {
                BackprojectStrategy::Direct
            }
            strategy => strategy,
        };
        let textured = strategy == BackprojectStrategy::Texture;
        // OpenGL ES cannot write two-channel textures.
        if textured && tiling.lanes == 2 && gpu.info.backend == wgpu::Backend::Gl {
            (tiling.lanes, tiling.vectors) = (1, slices);
        }

        let adjacent = interleaved.is_some_and(|slices| slices.is_multiple_of(tiling.lanes));
        let load_lanes = if adjacent { tiling.lanes } else { 1 };
        let common = Shader::new("backproject", &[Args::LAYOUT, View::LAYOUT])
            .count("LANES", tiling.lanes)
            .count("VECTORS", tiling.vectors)
            .flag("VECTOR_LOADS", adjacent)
            .flag("JOSEPH", joseph)
            .vector("Stored", "f32", load_lanes)
            .file(wgsl!("backproject/views.wgsl"));

        let mut shader = tiled(gpu, common.clone(), interpolation, params, &tiling);
        let mut slots = vec![(3, Slot::Read), (4, Slot::Read), (5, Slot::Write)];
        let (mut staging, mut most_views) = (None, MOST_VIEWS);
        if textured {
            most_views = most_views.min(largest / tiling.vectors).min(geometry.angles().len());
            let size = [width, (most_views * tiling.vectors).next_power_of_two()];
            let sized = |shader: Shader| {
                shader.count("TEXTURE_WIDTH", size[0]).count("TEXTURE_HEIGHT", size[1])
            };
            staging = Some(Staging::new(gpu, sized(common), size, &tiling)?);
            shader = sized(shader).file(wgsl!("common/fetch_texture.wgsl"));
            slots.extend([(6, Slot::Texture), (7, Slot::Sampler)]);
        } else {
            shader = shader.file(wgsl!("common/fetch_buffer.wgsl"));
            slots.push((6, Slot::Read));
        }
        let pipeline = gpu.compile(shader, &slots)?;
        let view_multiple = if params.is_cached() { params.angles as usize } else { 1 };
        Ok(Self {
            pipeline,
            staging,
            strategy,
            tile: tiling.tile,
            slices,
            load_lanes,
            view_multiple,
            most_views,
        })
    }
}

fn tiled(
    gpu: &Gpu,
    shader: Shader,
    interpolation: Interpolation,
    params: BackprojectParams,
    tiling: &Tiling,
) -> Shader {
    let shader = shader
        .count("THREADS", params.threads as usize)
        .count("THREADS_X", tiling.threads[0])
        .count("THREADS_Y", tiling.threads[1])
        .count("TILE_X", tiling.tile[0])
        .count("TILE_Y", tiling.tile[1])
        .count("CELL_SIDE", tiling.cell_side)
        .count("CELLS", tiling.cells)
        .count("CELLS_X", tiling.cells_x)
        .count("PIXELS", params.pixels as usize)
        .count("SLICES", params.slices as usize)
        .count("STEPS", interpolation.steps().unwrap_or(0) as usize)
        .file(wgsl!("backproject.wgsl"));
    if !params.is_cached() {
        return shader.file(wgsl!("backproject/direct.wgsl"));
    }
    let overlapped = match params.pixels * params.slices {
        _ if gpu.has_fxc() => 1,
        ..=64 => 4,
        _ => 2,
    };
    shader
        .count("ANGLES", params.angles as usize)
        .count("CAST", BackprojectParams::CAST as usize)
        .count("OVERLAPPED", params.angles.min(overlapped) as usize)
        .count("ENTRIES", tiling.entries)
        .count("ENTRIES_PER_COLUMN", tiling.per_column)
        .count("PITCH", tiling.pitch)
        .count("FILLS", params.fills(tiling))
        .flag("PREFETCH", params.prefetch)
        .vector("Cached", "f32", tiling.lanes)
        .file(wgsl!("backproject/cache.wgsl"))
}

impl Staging {
    fn new(
        gpu: &Gpu,
        shader: Shader,
        [width, height]: [usize; 2],
        tiling: &Tiling,
    ) -> Result<Self> {
        let (format, name) = match tiling.lanes {
            1 => (TextureFormat::R32Float, "r32float"),
            2 => (TextureFormat::Rg32Float, "rg32float"),
            _ => (TextureFormat::Rgba32Float, "rgba32float"),
        };
        let shader = shader
            .count("THREADS", STAGING_THREADS)
            .file(wgsl!("common/fetch_buffer.wgsl"))
            .template(wgsl!("backproject/stage.wgsl"), "TEXTURE_FORMAT", name);
        let slots = [(3, Slot::Read), (5, Slot::WriteTexture(format)), (6, Slot::Read)];
        let pipeline = gpu.compile(shader, &slots)?;
        gpu.guard(|| {
            let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size: wgpu::Extent3d {
                    width: width as u32,
                    height: height as u32,
                    depth_or_array_layers: 1,
                },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format,
                usage: TextureUsages::TEXTURE_BINDING | TextureUsages::STORAGE_BINDING,
                view_formats: &[],
                texture_binding_view_dimension: None,
            });
            let sampler = gpu.device.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: wgpu::FilterMode::Linear,
                min_filter: wgpu::FilterMode::Linear,
                ..Default::default()
            });
            let groups_per_view = width.div_ceil(STAGING_THREADS) * tiling.vectors;
            Ok(Self {
                pipeline,
                texture: texture.create_view(&Default::default()),
                sampler,
                groups_per_view,
            })
        })
    }
}

pub(crate) mod check;
pub(crate) mod params;
mod shaders;
mod views;

use std::ops::Range;

use backray_math::{Geometry, Interpolation};

use self::params::{BackprojectKernel, BackprojectParams};
use self::shaders::{Args, Shaders};
use self::views::{ViewGroup, Views};
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, product, split};
use super::tunable::Tunable;
use super::{Context, Layout, Plan};
use crate::frames::pieces;
use crate::gpu::{Gpu, Resource};
use crate::params::Values;
use crate::{Error, Result};

/// Backprojects filtered f32 sinograms into slices, (slices, y, x), with each angle's weight.
///
/// The [`Geometry`] gives the axis, the region of interest and the mask. Every output value is
/// written. The same plan gives the same bits on every run.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{Backprojection, Context};
/// use backray::{Angles, Geometry};
///
/// let context = Context::open(&adapters()?[0])?;
/// let geometry = Geometry::new(9, Angles::half_turn(30)?)?;
/// let plan = Backprojection::new(&geometry).plan(&context)?;
/// let (sinogram, slice) = (context.upload(&[1f32; 30 * 9])?, context.upload(&[0f32; 81])?);
/// plan.run(sinogram.slice(..), slice.slice(..))?;
/// let middle = context.download::<f32>(&slice)?[40];
/// assert!((middle - std::f32::consts::PI).abs() < 1e-5); // the weights sum to π
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Backprojection {
    geometry: Geometry,
    slices: usize,
    layout: Layout,
    interpolation: Interpolation,
    scale: f64,
    low_precision: bool,
    /// Whether it is the transpose of Joseph's projection.
    joseph: bool,
    params: Option<BackprojectParams>,
}

impl Backprojection {
    /// One slice, with linear interpolation.
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            geometry: geometry.clone(),
            slices: 1,
            layout: Layout::default(),
            interpolation: Interpolation::default(),
            scale: 1.0,
            low_precision: false,
            joseph: false,
            params: None,
        }
    }

    /// The number of slices. Each costs less the more there are, up to 16.
    pub fn slices(self, slices: usize) -> Self {
        Self { slices, ..self }
    }

    /// The order of the input.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// How sinograms are read between columns.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// Multiplies the result.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Lets the table choose texture filtering, whose weights have about 8 bits.
    pub fn allow_low_precision(self, low_precision: bool) -> Self {
        Self { low_precision, ..self }
    }

    /// Overrides the table.
    pub fn params(self, params: BackprojectParams) -> Self {
        Self { params: Some(params), ..self }
    }

    /// The transpose of Joseph's projection. Its bits do not depend on the number of slices.
    pub(crate) fn joseph(context: &Context, geometry: &Geometry) -> Result<Self> {
        let kernel = BackprojectKernel { interpolation: Interpolation::Linear, one_slice: false };
        let params = Some(context.params(kernel, None, false)?);
        Ok(Self { joseph: true, params, ..Self::new(&geometry.unweighted()) })
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        let gpu = &context.gpu;
        let size = |shape| Strided::items(self.slices, product(shape), 4).size(gpu);
        let input_size = size([self.geometry.angles().len(), self.geometry.width()])?;
        let output_size = size(self.geometry.slice_shape())?;
        let kernel =
            BackprojectKernel { interpolation: self.interpolation, one_slice: self.slices == 1 };
        let params = context.params(kernel, self.params, self.low_precision)?;
        let params = self.narrowed(gpu, kernel, params);

        let mut builder = PlanBuilder::new(gpu);
        let interleaved = (self.layout == Layout::Interleaved).then_some(self.slices);
        let shaders = Shaders::new(
            gpu,
            &self.geometry,
            (self.interpolation, self.joseph),
            params,
            interleaved,
        )?;
        let [height, _] = self.geometry.slice_shape();
        let [_, output] = self.arrays();
        // Bands of whole tiles give the same bits as one piece.
        let regions =
            split(gpu, [self.slices, height], [params.slices as usize, shaders.tile[1]], &[output])
                .or_else(|_| {
                    split(gpu, [self.slices, height], [params.slices as usize, 1], &[output])
                })?;
        let views = Views::new(
            &self.geometry,
            self.scale,
            self.angles_per_binding(gpu, params),
            shaders.view_multiple,
            shaders.most_views,
        );
        let tables =
            Tables { views: views.upload(gpu)?, mask: builder.table(&self.mask(shaders.tile[1]))? };

        for [slices, rows] in regions {
            for slices in self.slice_groups(gpu, slices, &shaders, params) {
                for (index, group) in views.groups.iter().enumerate() {
                    let piece = Piece {
                        slices: slices.clone(),
                        rows: rows.clone(),
                        group,
                        accumulate: index > 0,
                    };
                    self.push(&mut builder, &shaders, &tables, &piece)?;
                }
            }
        }
        let params = BackprojectParams { strategy: shaders.strategy, ..params };
        builder.finish(
            format!("{} {}", kernel.name(), Values::of(params)),
            Some(input_size),
            output_size,
        )
    }

    /// The input along (slice, angle), and the output along (slice, row).
    fn arrays(&self) -> [Strided<2>; 2] {
        let (angles, columns) = (self.geometry.angles().len(), self.geometry.width());
        let [slice, angle, column] = self.layout.strides(self.slices, angles, columns);
        let [height, width] = self.geometry.slice_shape();
        let array = |strides, len, run| Strided {
            offset: 0,
            strides,
            extent: [self.slices, len],
            run,
            element: 4,
        };
        [
            array([slice, angle], angles, (columns - 1) * column + 1),
            array([height * width, width], height, width),
        ]
    }

    /// Takes no more slices per pass than there are, or than one binding holds.
    fn narrowed(
        &self,
        gpu: &Gpu,
        kernel: BackprojectKernel,
        params: BackprojectParams,
    ) -> BackprojectParams {
        let [input, output] = self.arrays();
        let slice_bytes = 4 * input.strides[0].max(output.strides[0]) as u64;
        let bound = (room(gpu) / slice_bytes).max(1) as usize;
        let wanted = if self.slices > 2 { self.slices.next_multiple_of(4) } else { self.slices };
        let most = match bound {
            _ if bound >= self.slices => wanted,
            4.. => bound / 4 * 4,
            _ => bound,
        };
        let valid = |narrow: &BackprojectParams| kernel.fits(*narrow, &gpu.limits).is_ok();
        let narrower = (1..=most.min(params.slices as usize) as u32).rev();
        narrower.map(|slices| BackprojectParams { slices, ..params }).find(valid).unwrap_or(params)
    }

    /// How many neighbouring angles of one pass's slices fit a binding.
    fn angles_per_binding(&self, gpu: &Gpu, params: BackprojectParams) -> usize {
        let [input, _] = self.arrays();
        let slices = if self.layout == Layout::Sinograms {
            self.slices.min(params.slices as usize)
        } else {
            self.slices
        };
        let first = (slices - 1) * input.strides[0] + input.run;
        (room(gpu) as usize / 4).saturating_sub(first) / input.strides[1] + 1
    }

    /// A dispatch takes many passes, unless they would not fit the texture or the input's binding.
    fn slice_groups(
        &self,
        gpu: &Gpu,
        slices: Range<usize>,
        shaders: &Shaders,
        params: BackprojectParams,
    ) -> Vec<Range<usize>> {
        let pass = params.slices as usize;
        let passes = match self.layout {
            _ if shaders.staging.is_some() => 1,
            Layout::Sinograms => {
                (room(gpu) as usize / 4 / self.geometry.sinogram_len() / pass).max(1)
            }
            _ => slices.len(),
        };
        pieces(slices, passes * pass).collect()
    }

    /// Each row's first kept column, with spare rows for tiles that overhang.
    fn mask(&self, spare: usize) -> Vec<u32> {
        let size = self.geometry.size();
        (0..size + spare)
            .map(|row| self.geometry.kept_columns(row.min(size - 1)).start as u32)
            .collect()
    }

    fn push(
        &self,
        builder: &mut PlanBuilder,
        shaders: &Shaders,
        tables: &Tables,
        piece: &Piece<'_>,
    ) -> Result<()> {
        let gpu = builder.gpu.clone();
        let Piece { slices, rows, group, accumulate } = piece;
        let [input, output] = self.arrays();
        let read = input.window(&gpu, &[slices.clone(), group.angles.clone()]);
        let written = output.window(&gpu, &[slices.clone(), rows.clone()]);
        Error::check_limit(
            "bytes in one binding",
            read.bytes.end - read.bytes.start,
            gpu.max_binding(),
        )?;
        let views = Strided::items(group.views.end, 1, Views::BYTES)
            .window(&gpu, std::array::from_ref(&group.views));

        let (x, y) = self.geometry.roi();
        let [_, _, column_stride] =
            self.layout.strides(self.slices, input.extent[1], self.geometry.width());
        let loads = |elements: usize| (elements / shaders.load_lanes) as u32;
        let tiles_across = x.len().div_ceil(shaders.tile[0]);
        let tiles = tiles_across * rows.len().div_ceil(shaders.tile[1]);
        let args = Args {
            source: loads(read.first as usize),
            slice_stride: input.strides[0] as u32,
            angle_stride: loads(input.strides[1]),
            column_stride: loads(column_stride),
            columns: self.geometry.width() as u32,
            slices: slices.len() as u32,
            first_view: views.first,
            view_count: group.views.len() as u32,
            destination: written.first,
            slice_len: output.strides[0] as u32,
            left: x.start as u32,
            top: (y.start + rows.start) as u32,
            width: x.len() as u32,
            height: rows.len() as u32,
            size: self.geometry.size() as u32,
            mirror_x: group.mirrored[0].into(),
            mirror_y: group.mirrored[1].into(),
            accumulate: (*accumulate).into(),
            tiles_across: tiles_across as u32,
            tiles: tiles as u32,
        };

        let views =
            || (3, Binding::Fixed(Resource::Buffer(tables.views.clone(), views.bytes.clone())));
        let source = (6, Binding::Data(Operand::Input, read.bytes));
        let mut bindings = vec![
            views(),
            (4, Binding::Fixed(tables.mask.clone())),
            (5, Binding::Data(Operand::Output, written.bytes)),
        ];
        if let Some(staging) = &shaders.staging {
            let texture = || Binding::Fixed(Resource::Texture(staging.texture.clone()));
            let groups = staging.groups_per_view * group.views.len();
            let work = product([8, self.geometry.width(), group.views.len(), shaders.slices]);
            builder.push(
                &staging.pipeline,
                groups,
                work,
                &args,
                vec![views(), (5, texture()), source],
            );
            bindings.extend([
                (6, texture()),
                (7, Binding::Fixed(Resource::Sampler(staging.sampler.clone()))),
            ]);
        } else {
            bindings.push(source);
        }
        let groups = tiles * slices.len().div_ceil(shaders.slices);
        let work =
            product([groups, shaders.tile[0], shaders.tile[1], shaders.slices, group.views.len()]);
        builder.push(&shaders.pipeline, groups, work, &args, bindings);
        Ok(())
    }
}

/// The bytes that are sure to fit a binding, wherever they start.
fn room(gpu: &Gpu) -> u64 {
    gpu.max_binding().saturating_sub(gpu.alignment())
}

struct Tables {
    views: wgpu::Buffer,
    mask: Resource,
}

/// The work of one dispatch.
struct Piece<'a> {
    slices: Range<usize>,
    rows: Range<usize>,
    group: &'a ViewGroup,
    accumulate: bool,
}

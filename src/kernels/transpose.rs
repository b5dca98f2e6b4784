mod check;
pub(crate) mod params;

use self::params::{PadTransposeKernel, PadTransposeParams, TransposeKernel, TransposeParams};
use super::plan::{Binding, Operand, PlanBuilder};
use super::regions::{Strided, product, split};
use super::tunable::Tunable;
use super::{Context, Element, Matrix, Plan};
use crate::gpu::{Gpu, Shader, Slot, shader_struct, wgsl};
use crate::params::Values;
use crate::{Error, Result};

/// The bytes that an NVIDIA card's memory takes at a time.
const SECTOR: usize = 32;

shader_struct!(
    struct Args {
        source: u32,
        source_leading: u32,
        source_stride: u32,
        destination: u32,
        destination_leading: u32,
        destination_stride: u32,
        rows: u32,
        columns: u32,
        covered_rows: u32,
        covered_columns: u32,
        tiles_down: u32,
        tiles_across: u32,
    }
);

/// Transposes a batch of row-major matrices of any shape, out of place.
///
/// Whole, aligned tiles with nothing else to do take the fast kernel, and the rest the general
/// one, pad-transpose. Elements are moved as bits unless they are scaled.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{Context, Element, Matrix, Transpose};
///
/// let context = Context::open(&adapters()?[0])?;
/// // Twice the transpose of a 1 × 2 matrix, padded with zeros to 2 × 2.
/// let plan = Transpose::between(Matrix::new(1, 2), Matrix::new(2, 2), Element::F32)
///     .scale(2.0, 0.0)
///     .plan(&context)?;
/// let (input, output) = (context.upload(&[1f32, 2.0])?, context.upload(&[9f32; 4])?);
/// plan.run(input.slice(..), output.slice(..))?;
/// assert_eq!(context.download::<f32>(&output)?, [2.0, 0.0, 4.0, 0.0]);
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Transpose {
    source: Matrix,
    destination: Matrix,
    element: Element,
    batch: usize,
    conjugate: bool,
    alpha: [f64; 2],
    fast: Option<TransposeParams>,
    general: Option<PadTransposeParams>,
}

impl Transpose {
    /// From `rows` by `columns` to `columns` by `rows`, with no gaps.
    pub fn new(rows: usize, columns: usize, element: Element) -> Self {
        Self::between(Matrix::new(rows, columns), Matrix::new(columns, rows), element)
    }

    /// Between any two layouts. Where the destination is larger than the source's transpose it is
    /// filled with zeros, and where it is smaller the source is cropped. Its gaps stay untouched.
    pub fn between(source: Matrix, destination: Matrix, element: Element) -> Self {
        let alpha = [1.0, 0.0];
        Self {
            source,
            destination,
            element,
            batch: 1,
            conjugate: false,
            alpha,
            fast: None,
            general: None,
        }
    }

    /// The number of matrices.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Conjugates complex elements. Real ones are their own conjugates.
    pub fn conjugate(self, conjugate: bool) -> Self {
        Self { conjugate: conjugate && self.element.is_complex(), ..self }
    }

    /// Multiplies by a number, after conjugating. For f64 elements this needs `SHADER_F64`.
    pub fn scale(self, real: f64, imaginary: f64) -> Self {
        Self { alpha: [real, imaginary], ..self }
    }

    /// Overrides the table for the fast kernel.
    pub fn params(self, params: TransposeParams) -> Self {
        Self { fast: Some(params), ..self }
    }

    /// Overrides the table for the general kernel. Without [`Transpose::params`] as well, that
    /// kernel then does all the work.
    pub fn pad_params(self, params: PadTransposeParams) -> Self {
        Self { general: Some(params), ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        self.validate(&context.gpu)?;
        let mut fast = context.params(TransposeKernel(self.element), self.fast, false)?;
        let mut general = context.params(PadTransposeKernel(self.element), self.general, false)?;
        // The table's tiles are for large matrices; on narrow ones they would be mostly empty.
        let narrow =
            self.destination.rows.min(self.destination.columns).next_power_of_two().min(256) as u32;
        if self.fast.is_none() {
            let least = if self.element == Element::F16 { 2 } else { 1 };
            fast.work_per_thread = fast.work_per_thread.min(narrow / fast.tile).max(least);
        }
        if self.general.is_none() {
            general.work_per_thread = general.work_per_thread.min(narrow / general.tile).max(1);
        }
        if self.suits(fast) && (self.fast.is_some() || self.general.is_none()) {
            match self.plan_fast(context, fast) {
                // A tile's rows may be too far apart for one binding.
                Err(Error::OverLimit { .. }) => {}
                planned => return planned,
            }
        }
        self.plan_general(context, general)
    }

    fn is_scaled(&self) -> bool {
        self.alpha != [1.0, 0.0]
    }

    fn is_double(&self) -> bool {
        matches!(self.element, Element::F64 | Element::ComplexF64)
    }

    /// Source and destination, both along the destination's axes: matrix, row, column.
    fn arrays(&self) -> [Strided<3>; 2] {
        let (from, to, element) = (self.source, self.destination, self.element.bytes());
        let array = |offset, strides, [rows, columns]: [usize; 2]| Strided {
            offset,
            strides,
            extent: [self.batch, rows, columns],
            run: 1,
            element,
        };
        [
            array(from.offset, [from.stride, 1, from.leading], [from.columns, from.rows]),
            array(to.offset, [to.stride, to.leading, 1], [to.rows, to.columns]),
        ]
    }

    fn validate(&self, gpu: &Gpu) -> Result<()> {
        for (array, matrix) in self.arrays().iter().zip([self.source, self.destination]) {
            array.size(gpu)?;
            if matrix.leading < matrix.columns {
                let Matrix { leading, columns, .. } = matrix;
                let reason =
                    format!("a leading dimension of {leading} is less than the {columns} columns");
                return Err(Error::Shape(reason));
            }
        }
        let to = self.destination;
        if self.batch > 1 && to.stride < (to.rows - 1) * to.leading + to.columns {
            let reason = format!("destination matrices {} elements apart would overlap", to.stride);
            return Err(Error::Shape(reason));
        }
        let finite =
            |part: f64| if self.is_double() { part.is_finite() } else { (part as f32).is_finite() };
        if !self.alpha.into_iter().all(finite)
            || (self.alpha[1] != 0.0 && !self.element.is_complex())
        {
            let [real, imaginary] = self.alpha;
            return Err(Error::Parameter(format!(
                "{} cannot be scaled by {real} + {imaginary}i",
                self.element
            )));
        }
        if self.is_scaled()
            && self.is_double()
            && !gpu.device.features().contains(wgpu::Features::SHADER_F64)
        {
            let reason =
                "scaling f64 needs a device with SHADER_F64; moving and conjugating do not";
            return Err(Error::MissingFeature(reason.into()));
        }
        Ok(())
    }

    fn suits(&self, params: TransposeParams) -> bool {
        let (from, to) = (self.source, self.destination);
        let (work, side) =
            (params.work_per_thread as usize, (params.tile * params.work_per_thread) as usize);
        let aligned =
            |m: Matrix| [m.offset, m.leading, m.stride].iter().all(|n| n.is_multiple_of(work));
        let tiled = from.rows.is_multiple_of(side) && from.columns.is_multiple_of(side);
        let plain = (from.rows, from.columns) == (to.columns, to.rows)
            && !self.conjugate
            && !self.is_scaled();
        plain && tiled && aligned(from) && aligned(to)
    }

    fn shader(&self, name: &'static str, tile: u32, work: u32, pad: bool) -> Shader {
        Shader::new(name, &[Args::LAYOUT])
            .count("TILE", tile as usize)
            .count("WORK", work as usize)
            .count("PAD", pad.into())
            .count("ELEMENT_BYTES", self.element.bytes())
            .file(wgsl!("transpose/tiles.wgsl"))
    }

    fn plan_fast(&self, context: &Context, params: TransposeParams) -> Result<Plan> {
        let TransposeParams { tile, work_per_thread, pad, shuffle } = params;
        let words = work_per_thread as usize * self.element.bytes() / 4;
        let chunk = words.min(4);
        let shader = self
            .shader("transpose", tile, work_per_thread, pad)
            .rolled(context.gpu.has_fxc() && !TransposeKernel(self.element).is_short(params))
            .flag("SHUFFLE", shuffle)
            .count("VECTOR_WORDS", words)
            .count("CHUNK_WORDS", chunk)
            .count("CHUNKS", words / chunk)
            .vector("Chunk", "u32", chunk)
            .file(wgsl!("transpose.wgsl"));
        let side = (tile * work_per_thread) as usize;
        let name = format!("{} {}", TransposeKernel(self.element).name(), Values::of(params));
        let tiles =
            Tiles { side, margin: 0, granule: side, unit: 4 * chunk / self.element.bytes() };
        self.schedule(context, shader, tiles, name)
    }

    /// The columns by which the general kernel may move a tile's rows, to write whole sectors.
    fn margin(&self, gpu: &Gpu, params: PadTransposeParams) -> Result<usize> {
        let (to, margin) = (self.destination, SECTOR / self.element.bytes());
        let side = (params.tile * params.work_per_thread) as usize;
        let stride = if self.batch > 1 { to.stride } else { 0 };
        let aligned = [to.offset, to.leading, stride].iter().all(|n| n.is_multiple_of(margin));
        let memory = params.workgroup_memory(self.element)? as usize
            + side * margin * self.element.bytes().max(4);
        // The margin is read twice, and may add a tile to each row.
        let pays = side >= 4 * margin && to.columns > 2 * side;
        let fits = memory <= gpu.limits.max_compute_workgroup_storage_size as usize;
        Ok(if !aligned && pays && fits { margin } else { 0 })
    }

    fn plan_general(&self, context: &Context, params: PadTransposeParams) -> Result<Plan> {
        let PadTransposeParams { tile, work_per_thread, pad } = params;
        let (side, margin) =
            ((tile * work_per_thread) as usize, self.margin(&context.gpu, params)?);
        let shader = self
            .shader("pad_transpose", tile, work_per_thread, pad)
            .rolled(context.gpu.has_fxc() && !PadTransposeKernel(self.element).is_short(params))
            .count("MOVES", (work_per_thread * work_per_thread) as usize)
            .count("READS", (side * (margin + side)).div_ceil((tile * tile) as usize))
            .count("MARGIN", margin)
            .flag("SHUFFLE", false)
            .flag("COMPLEX", self.element.is_complex())
            .flag("CONJUGATE", self.conjugate)
            .flag("SCALED", self.is_scaled());
        let [real, imaginary] = self.alpha;
        let shader = if self.is_double() && self.is_scaled() {
            shader
                .text(&format!("const ALPHA_RE = {real:e}lf;\nconst ALPHA_IM = {imaginary:e}lf;"))
                .enable("wgpu_f64")
                .vector("Element", "f64", self.element.bytes() / 8)
                .file(wgsl!("transpose/words.wgsl"))
                .file(wgsl!("transpose/convert_f64.wgsl"))
        } else {
            let shader = shader.float("ALPHA_RE", real as f32).float("ALPHA_IM", imaginary as f32);
            match self.element {
                Element::F16 => shader.file(wgsl!("transpose/halves.wgsl")),
                _ => shader
                    .vector("Element", "u32", self.element.bytes() / 4)
                    .file(wgsl!("common/complex.wgsl"))
                    .file(wgsl!("transpose/words.wgsl"))
                    .file(wgsl!("transpose/convert_bits.wgsl")),
            }
        };
        let name = format!("{} {}", PadTransposeKernel(self.element).name(), Values::of(params));
        let tiles = Tiles { side, margin, granule: 1, unit: 1 };
        self.schedule(context, shader.file(wgsl!("pad_transpose.wgsl")), tiles, name)
    }

    fn schedule(
        &self,
        context: &Context,
        shader: Shader,
        tiles: Tiles,
        name: String,
    ) -> Result<Plan> {
        let Tiles { side, margin, granule, unit } = tiles;
        let gpu = &context.gpu;
        let arrays = self.arrays();
        let [from, to] = &arrays;
        let regions = split(gpu, to.extent, [1, granule, granule], &arrays)?;
        let pipeline = gpu.compile(shader, &[(3, Slot::Read), (4, Slot::Write)])?;
        let mut builder = PlanBuilder::new(gpu);
        for region in regions {
            let (read, written) = (from.window(gpu, &region), to.window(gpu, &region));
            let ([batch, rows, columns], covered) = (to.held(&region), from.held(&region));
            let (down, across) =
                (rows.div_ceil(side), (columns + margin.saturating_sub(1)).div_ceil(side));
            let units = |elements: usize| (elements / unit) as u32;
            let args = Args {
                source: units(read.first as usize),
                source_leading: units(self.source.leading),
                source_stride: units(self.source.stride),
                destination: units(written.first as usize),
                destination_leading: units(self.destination.leading),
                destination_stride: units(self.destination.stride),
                rows: rows as u32,
                columns: columns as u32,
                covered_rows: covered[1] as u32,
                covered_columns: covered[2] as u32,
                tiles_down: down as u32,
                tiles_across: across as u32,
            };
            let groups = batch * down * across;
            let bindings = vec![
                (3, Binding::Data(Operand::Input, read.bytes)),
                (4, Binding::Data(Operand::Output, written.bytes)),
            ];
            builder.push(
                &pipeline,
                groups,
                product([groups, side, side, 2, to.element]),
                &args,
                bindings,
            );
        }
        builder.finish(name, Some(from.size(gpu)?), to.size(gpu)?)
    }
}

/// How a shader takes its work, in elements.
struct Tiles {
    side: usize,
    margin: usize,
    /// Regions are cut at multiples of this.
    granule: usize,
    /// Offsets count this many.
    unit: usize,
}

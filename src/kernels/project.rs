pub(crate) mod check;
mod cone;
mod fourier;
mod parallel;
pub(crate) mod params;
mod stage;
mod window;

use backray_math::{Acquisition, Beam, Geometry, MAX_WIDTH, Pair, System};
use wgpu::Buffer;

use self::params::ProjectParams;
use super::plan::PlanBuilder;
use super::regions::Strided;
use super::{Backprojection, Context, Plan};
use crate::{Error, Result};

/// Projects an f32 volume, (slices, y, x), into line integrals, (rows, angles, columns), or applies
/// the exact transpose of that. Lengths are in voxels, and there are as many rows as slices.
///
/// Voxels outside the [`Geometry`]'s mask count as zero, and the transpose writes zeros there. The
/// same plan gives the same bits on every run. One row's sinogram and a few slices must each fit a
/// storage binding.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{Context, Projection};
/// use backray::{Angles, Geometry};
///
/// let context = Context::open(&adapters()?[0])?;
/// let geometry = Geometry::new(9, Angles::half_turn(30)?)?.with_mask(false);
/// let forward = Projection::new(&geometry).plan(&context)?;
/// let back = Projection::new(&geometry).transposed(true).plan(&context)?;
/// let (slice, sinogram) = (context.upload(&[1f32; 81])?, context.upload(&[0f32; 30 * 9])?);
/// forward.run(slice.slice(..), sinogram.slice(..))?;
/// assert_eq!(context.download::<f32>(&sinogram)?[4], 9.0); // a ray across nine pixels
/// back.run(sinogram.slice(..), slice.slice(..))?;
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Projection {
    geometry: Geometry,
    slices: usize,
    beam: Beam,
    pub(crate) pair: Pair,
    transposed: bool,
    params: Option<ProjectParams>,
}

impl Projection {
    /// One slice along a parallel beam, by Joseph's method.
    pub fn new(geometry: &Geometry) -> Self {
        let (beam, pair) = Default::default();
        Self { geometry: geometry.clone(), slices: 1, beam, pair, transposed: false, params: None }
    }

    /// The number of slices, and of the detector's rows.
    pub fn slices(self, slices: usize) -> Self {
        Self { slices, ..self }
    }

    /// A cone beam, a tilt or laminography.
    pub fn beam(self, beam: Beam) -> Self {
        Self { beam, ..self }
    }

    /// Which pair it belongs to.
    pub fn pair(self, pair: Pair) -> Self {
        Self { pair, ..self }
    }

    /// Whether it goes from line integrals to the volume.
    pub fn transposed(self, transposed: bool) -> Self {
        Self { transposed, ..self }
    }

    /// Overrides the table. The Fourier pair and a parallel beam's transpose take none of these.
    pub fn params(self, params: ProjectParams) -> Self {
        Self { params: Some(params), ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        let &Self { pair, transposed, params, .. } = self;
        let work = Work { system: self.system()?, pair, transposed, accumulate: false, params };
        work.plan(context, &mut Vec::new())
    }

    pub(crate) fn system(&self) -> Result<System> {
        if !(1..=MAX_WIDTH).contains(&self.slices) {
            let slices = self.slices;
            return Err(Error::Shape(format!("there must be 1 to {MAX_WIDTH} rows, not {slices}")));
        }
        if self.geometry.slice_shape() != [self.geometry.size(); 2] {
            let reason = "rays cross the whole slice, so a projection cannot have a region";
            return Err(Error::Parameter(reason.into()));
        }
        if let (Pair::Fourier, Some(what)) = (self.pair, self.beam.peculiarity()) {
            let reason = format!("the Fourier pair cannot project {what}; use the direct one");
            return Err(Error::Parameter(reason));
        }
        Ok(System::whole(Acquisition::new(self.geometry.clone(), self.slices, self.beam.clone())?))
    }
}

/// One block of a projection, or of its transpose.
#[derive(Clone)]
pub(crate) struct Work {
    pub(crate) system: System,
    pub(crate) pair: Pair,
    pub(crate) transposed: bool,
    /// Whether it adds to its output. A plain parallel beam's blocks never need to.
    pub(crate) accumulate: bool,
    pub(crate) params: Option<ProjectParams>,
}

impl Work {
    /// `scratch` is shared with the other plans that were given it.
    pub(crate) fn plan(&self, context: &Context, scratch: &mut Vec<Buffer>) -> Result<Plan> {
        let (gpu, system, geometry) = (&context.gpu, &self.system, self.system.geometry());
        let volume = Strided::items(system.slices.len(), geometry.slice_len(), 4).size(gpu)?;
        let sinogram = geometry.angles().len().saturating_mul(geometry.width());
        let rays = Strided::items(system.rows.len(), sinogram, 4).size(gpu)?;
        let least = 4 * sinogram.max(geometry.slice_len()) as u64 + gpu.alignment();
        Error::check_limit("bytes in one binding", least, gpu.max_binding())?;

        let (mut builder, slices) = (PlanBuilder::new(gpu), system.slices.len());
        let description = match (system.acquisition.is_planar(), self.pair, self.transposed) {
            (false, _, transposed) => {
                let push = if transposed { cone::transposed } else { cone::forward };
                push(&mut builder, context, system, self.accumulate, self.params)?
            }
            (_, Pair::Fourier, transposed) => {
                fourier::push(&mut builder, context, geometry, slices, transposed)?
            }
            (_, _, false) => parallel::push(&mut builder, context, geometry, slices, self.params)?,
            _ => return Backprojection::joseph(context, geometry)?.slices(slices).plan(context),
        };
        let [input, output] = if self.transposed { [rays, volume] } else { [volume, rays] };
        builder.finish_sharing(scratch, description, Some(input), output)
    }
}

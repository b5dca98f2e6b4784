pub(crate) mod check;
mod cone;
mod faces;
mod fourier;
mod parallel;
pub(crate) mod params;
mod stage;
mod window;

use backray_math::{Beam, Geometry, Grid, MAX_WIDTH, Pair, System, Tracing, Trajectory, Views};
use serde::de::DeserializeOwned;
use wgpu::Buffer;

use self::params::ProjectParams;
use super::plan::PlanBuilder;
use super::regions::Strided;
use super::{Backprojection, Context, Plan};
use crate::params::Values;
use crate::{Error, Result};

/// Projects an f32 volume, (slices, y, x), into line integrals, (rows, angles, columns), or applies
/// the exact transpose of that. Lengths are in voxels. By default there are as many rows as slices.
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
    trajectory: Trajectory,
    rows: usize,
    grid: Grid,
    pub(crate) pair: Pair,
    transposed: bool,
    params: Option<ProjectParams>,
}

impl Projection {
    /// One slice along a parallel beam, by Joseph's method.
    pub fn new(geometry: &Geometry) -> Self {
        Self::along(Trajectory::Circle(geometry.clone(), Beam::parallel()))
    }

    /// Along any views. Its volume covers what they measure, unless it is given a [`Grid`].
    pub fn from_views(views: &Views) -> Self {
        Self::along(Trajectory::Table(views.clone()))
    }

    #[doc(hidden)]
    pub fn along(trajectory: Trajectory) -> Self {
        let (rows, grid) = (trajectory.rows().unwrap_or(1), Grid::default());
        Self { trajectory, rows, grid, pair: Pair::Direct, transposed: false, params: None }
    }

    /// The number of the detector's rows, and by default of slices.
    pub fn slices(self, slices: usize) -> Self {
        Self { rows: slices, ..self }
    }

    /// A cone beam, a tilt or laminography. [`Views`] have their own.
    pub fn beam(self, beam: Beam) -> Self {
        Self { trajectory: self.trajectory.with_beam(beam), ..self }
    }

    /// The volume's shape, its voxels' size and its rotation.
    pub fn grid(self, grid: Grid) -> Self {
        Self { grid, ..self }
    }

    /// Which pair it belongs to.
    pub fn pair(self, pair: Pair) -> Self {
        Self { pair, ..self }
    }

    /// Whether it goes from line integrals to the volume.
    pub fn transposed(self, transposed: bool) -> Self {
        Self { transposed, ..self }
    }

    /// Overrides the table, for an upright circular scan with its default voxels. The Fourier pair
    /// and a parallel beam's transpose take none of these.
    pub fn params(self, params: ProjectParams) -> Self {
        Self { params: Some(params), ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        let &Self { pair, transposed, params, .. } = self;
        let system = self.system()?;
        let params = params.filter(|_| !matches!(system.tracing(), Tracing::Faces)).map(Values::of);
        let work = Work { system, pair, transposed, accumulate: false, params };
        work.plan(context, &mut Vec::new())
    }

    pub(crate) fn system(&self) -> Result<System> {
        if !(1..=MAX_WIDTH).contains(&self.rows) {
            return Err(Error::Shape(format!(
                "there must be 1 to {MAX_WIDTH} rows, not {}",
                self.rows
            )));
        }
        let is_offset = self.trajectory.shows_offset();
        let acquisition = self.trajectory.acquisition(self.rows, &self.grid, is_offset)?;
        if acquisition.volume().slice_shape() != acquisition.volume().shape[1..] {
            let reason = "rays cross the whole slice, so a projection cannot have a region";
            return Err(Error::Parameter(reason.into()));
        }
        let system = System::whole(acquisition);
        if self.pair == Pair::Fourier && !system.is_planar() {
            let what = system.acquisition.departure();
            return Err(Error::Parameter(format!(
                "the Fourier pair cannot project {what}; use the direct one"
            )));
        }
        Ok(system)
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
    pub(crate) params: Option<Values>,
}

impl Work {
    fn given<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.params.as_ref().map(Values::typed).transpose()
    }

    /// `scratch` is shared with the other plans that were given it.
    pub(crate) fn plan(&self, context: &Context, scratch: &mut Vec<Buffer>) -> Result<Plan> {
        let (gpu, system, sinogram) = (&context.gpu, &self.system, self.system.sinogram_len());
        let volume = Strided::items(system.slices.len(), system.slice_len(), 4).size(gpu)?;
        let rays = Strided::items(system.rows.len(), sinogram, 4).size(gpu)?;
        let least = 4 * sinogram.max(system.slice_len()) as u64 + gpu.alignment();
        Error::check_limit("bytes in one binding", least, gpu.max_binding())?;

        let (mut builder, slices) = (PlanBuilder::new(gpu), system.slices.len());
        let description = match (system.tracing(), self.pair, self.transposed) {
            (Tracing::Faces, _, transposed) => faces::push(
                &mut builder,
                context,
                system,
                transposed,
                self.accumulate,
                self.given()?,
            )?,
            (Tracing::Columns(circle), _, transposed) => {
                let push = if transposed { cone::transposed } else { cone::forward };
                push(&mut builder, context, system, circle, self.accumulate, self.given()?)?
            }
            (Tracing::Planar(geometry), Pair::Fourier, transposed) => {
                fourier::push(&mut builder, context, geometry, slices, transposed)?
            }
            (Tracing::Planar(geometry), _, false) => {
                parallel::push(&mut builder, context, geometry, slices, self.given()?)?
            }
            (Tracing::Planar(geometry), ..) => {
                return Backprojection::joseph(context, geometry)?.slices(slices).plan(context);
            }
        };
        let [input, output] = if self.transposed { [rays, volume] } else { [volume, rays] };
        builder.finish_sharing(scratch, description, Some(input), output)
    }
}

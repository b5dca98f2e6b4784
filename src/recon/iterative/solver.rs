use std::ops::{ControlFlow, Range};

use backray_math::System;

use super::check::checked;
use super::measured::{Digest, Measured, sampled_rows};
use super::methods::Algorithm;
use super::projector::Projector;
use super::recipe::Recipe;
use super::run::{Guidance, Run};
use super::solve::{Ends, relative};
use super::space::{OnCard, Take};
use super::step::SolverStep;
use crate::frames::Lines;
use crate::memory::zeros;
use crate::recon::Device;
use crate::recon::{Clock, Resources};
use crate::threads::on_pool;
use crate::{Error, Monitor, Result};

/// Gets an iteration's number from 1, its relative residual and its volume.
type Callback<'a> = &'a mut dyn FnMut(usize, f64, &[f32]) -> ControlFlow<()>;

/// An iterative reconstruction, for scans with few views, a missing wedge or much noise.
///
/// Its vectors stay on the GPU from one iteration to the next, if they fit it.
///
/// ```
/// use backray::kernels::Projection;
/// use backray::{Angles, Device, Geometry, Projector, Solver};
///
/// let geometry = Geometry::new(32, Angles::half_turn(12)?)?;
/// let projector = Projector::new(&Projection::new(&geometry), &Device::open("auto")?)?;
/// // Twelve views of a disc of radius 10.
/// let chord = |column: usize| 2.0 * (100.0 - (column as f32 - 15.5).powi(2)).max(0.0).sqrt();
/// let projections: Vec<f32> = (0..12 * 32).map(|at| chord(at % 32)).collect();
/// let mut slice = vec![0.0; 32 * 32];
/// Solver::tv().iterations(50).run(&projector, &projections, &mut slice)?;
/// assert!((slice[16 * 32 + 16] - 1.0).abs() < 0.03);
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Solver {
    recipe: Recipe,
    warm_start: bool,
    extend: bool,
    monitor: Monitor,
}

/// The volume that a solver models, which may be larger than its projector's.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Model {
    pub shape: [usize; 3],
    /// Where the projector's volume starts in it.
    pub corner: [usize; 3],
    /// The columns that each row of that volume keeps, for one slice if all are alike.
    pub kept: Vec<Vec<Range<usize>>>,
}

impl Solver {
    /// The simultaneous iterative reconstruction technique, with 200 iterations.
    pub fn sirt() -> Self {
        Self::new(Algorithm::Sirt)
    }

    /// Least squares by conjugate gradients, with 20 iterations. More of them fit more of the noise.
    pub fn cgls() -> Self {
        Self::new(Algorithm::Cgls)
    }

    /// Least squares with a penalty on the total variation in 3-D, until it converges or for 300
    /// iterations.
    pub fn tv() -> Self {
        Self::new(Algorithm::Tv)
    }

    fn new(algorithm: Algorithm) -> Self {
        Self {
            recipe: Recipe::new(algorithm),
            warm_start: false,
            extend: true,
            monitor: Monitor::default(),
        }
    }

    /// The number of iterations. [`Solver::tv`] ends sooner if it has converged.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { recipe: Recipe { iterations, ..self.recipe }, ..self }
    }

    /// Keeps every voxel at zero or above. CGLS cannot.
    pub fn nonnegative(self, nonnegative: bool) -> Self {
        Self { recipe: Recipe { nonnegative, ..self.recipe }, ..self }
    }

    /// Multiplies the penalty that [`Solver::tv`] chooses from the data.
    pub fn tv_weight(self, tv_weight: f64) -> Self {
        Self { recipe: Recipe { tv_weight, ..self.recipe }, ..self }
    }

    /// Whether the projections are −ln(counts / flat). [`Solver::tv`] then trusts dark rays less.
    pub fn counts(self, counts: bool) -> Self {
        Self { recipe: Recipe { counts, ..self.recipe }, ..self }
    }

    /// Starts from what the volume holds, and not from zeros.
    pub fn warm_start(self, warm_start: bool) -> Self {
        Self { warm_start, ..self }
    }

    /// Whether a sample that goes on beyond the view is modelled in a larger volume, of which the
    /// projector's is then cut out. By default it is, since it would otherwise leave a bright rim.
    pub fn extend(self, extend: bool) -> Self {
        Self { extend, ..self }
    }

    /// Reports progress with the residual, and can stop the work.
    pub fn monitor(self, monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..self }
    }

    /// Reconstructs attenuation, (angles, rows, columns), into slices, (rows, y, x). Returns the
    /// residual's norm as a share of the projections'. Iterations that diverge are an error.
    pub fn run(
        &self,
        projector: &Projector,
        projections: &[f32],
        volume: &mut [f32],
    ) -> Result<f64> {
        self.solve(projector, projections, volume, None)
    }

    /// The same, with a call after each iteration that can end them. It gets the iteration's number
    /// from 1, its residual, and its volume, which is copied from the GPU for that.
    pub fn run_with(
        &self,
        projector: &Projector,
        projections: &[f32],
        volume: &mut [f32],
        mut callback: impl FnMut(usize, f64, &[f32]) -> ControlFlow<()>,
    ) -> Result<f64> {
        self.solve(projector, projections, volume, Some(&mut callback))
    }

    /// The system with room for all of the sample, and whether that is wider than the view.
    fn room(&self, system: &System, measured: &Measured<'_>) -> Result<(System, bool)> {
        let overhang = on_pool(|| Ok(self.extend.then(|| measured.overhang(system))))?;
        Ok(overhang.map_or((system.clone(), false), |overhang| {
            (overhang.room_in(system), overhang.is_wide)
        }))
    }

    /// A run that has chosen its weight, and its room.
    fn begin<'a>(
        &'a self,
        step: &'a SolverStep,
        (system, device): (&System, &'a Device),
        measured: &Measured<'_>,
        clock: &'a Clock,
    ) -> Result<(Run<'a>, System)> {
        let resources = Resources::unbounded(&self.monitor, clock);
        let (room, is_wide) = self.room(system, measured)?;
        let (mut run, rows) =
            (Run::new(step, device, resources, system.rows.len()), sampled_rows(system));
        run.character = on_pool(|| {
            Ok((self.recipe.algorithm == Algorithm::Tv).then(|| measured.character(&rows, &rows)))
        })?;
        if let Some(pilot) =
            run.character.map_or(Ok(None), |whole| step.pilot(whole.typical_row))?
        {
            let band = measured.in_views(pilot.views.clone()).part(pilot.system.rows.clone());
            run.choose_weight(&pilot, &band, is_wide, usize::MAX)?;
        }
        Ok((run, room))
    }

    /// What [`Solver::run_on_gpu`] will solve for.
    #[doc(hidden)]
    pub fn model(&self, projector: &Projector, digest: &Digest) -> Model {
        let (system, scan) = (&projector.system, &projector.system.acquisition);
        let room =
            if self.extend { digest.overhang(system).room_in(system) } else { system.clone() };
        let ([deep, high, wide], [slices, height, width]) =
            (room.acquisition.volume().shape, scan.volume().shape);
        let unlike = if scan.has_level_mask() { 1 } else { slices as isize };
        Model {
            shape: [room.slices.len(), high, wide],
            corner: [
                ((deep - slices) as isize / 2).abs_diff(room.slices.start),
                (high - height) / 2,
                (wide - width) / 2,
            ],
            kept: (0..unlike).map(|slice| scan.in_field(slice)).collect(),
        }
    }

    /// From sinograms, (rows, angles, columns), to the [`Model`], both in buffers of the first GPU.
    #[doc(hidden)]
    pub fn run_on_gpu(
        &self,
        projector: &Projector,
        [sinograms, volume]: [&wgpu::Buffer; 2],
        digest: &Digest,
    ) -> Result<f64> {
        let (system, clock) = (&projector.system, Clock::default());
        let step = SolverStep::of(self.recipe.checked()?, projector.pair, system.clone());
        let measured = Measured::of_buffer(sinograms, digest, projector.projections_shape());
        let device = &checked(&projector.device.insisting(), system, projector.pair)?;
        let (run, room) = self.begin(&step, (system, device), &measured, &clock)?;
        run.tell_of(system, &room);
        let volume = OnCard { buffer: volume, first: 0, stride: room.slice_len() };
        let ends = Ends::Card { volume, is_start: self.warm_start };
        run.within(room, usize::MAX, |solve| solve.run(device, &measured, ends)).map(relative)
    }

    fn solve(
        &self,
        projector: &Projector,
        projections: &[f32],
        volume: &mut [f32],
        callback: Option<Callback<'_>>,
    ) -> Result<f64> {
        let (system, clock) = (&projector.system, Clock::default());
        let step = SolverStep::of(self.recipe.checked()?, projector.pair, system.clone());
        projector.check(volume, projections)?;
        if self.warm_start && !volume.iter().all(|value| value.is_finite()) {
            return Err(Error::Data("the starting volume holds values that are not finite".into()));
        }
        let measured = Measured::new(projections, projector.projections_shape());
        let device = &projector.checked()?;
        let (run, room) = self.begin(&step, (system, device), &measured, &clock)?;

        let start = self.warm_start.then(|| volume.to_vec());
        let mut shown = zeros(if callback.is_some() { volume.len() } else { 0 })?;
        let mut watch = callback.map(|callback| {
            move |iteration, residual, read: &mut dyn FnMut(Take<'_>) -> Result<()>| {
                read(&into(&Lines::new(&mut shown, system.slice_len())))?;
                Ok(callback(iteration, residual, &shown).is_continue())
            }
        });
        let guidance =
            Guidance { start: start.as_deref(), watch: watch.as_mut().map(|watch| watch as _) };
        let out = Lines::new(volume, system.slice_len());
        run.solve(system, room, &measured, usize::MAX, guidance, &into(&out)).map(relative)
    }
}

fn into(volume: &Lines<'_>) -> impl Fn(usize, &[f32]) -> Result<()> + Sync {
    |slice, values| {
        volume.put(slice, 0, values);
        Ok(())
    }
}

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use backray_math::{Geometry, System};

use super::measured::Measured;
use super::methods::Algorithm;
use super::projector::Projector;
use super::solve::{Recipe, Solve, relative, task};
use super::space::{Fill, Take};
use crate::frames::Lines;
use crate::threads::on_pool;
use crate::{Error, Monitor, Notice, Result};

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
    pub(crate) recipe: Recipe,
    warm_start: bool,
    extend: bool,
    monitor: Monitor,
}

impl Solver {
    /// The simultaneous iterative reconstruction technique, with 200 iterations.
    pub fn sirt() -> Self {
        Self::new(Algorithm::Sirt, 200)
    }

    /// Least squares by conjugate gradients, with 20 iterations. More of them fit more of the noise.
    pub fn cgls() -> Self {
        Self::new(Algorithm::Cgls, 20)
    }

    /// Least squares with a penalty on the total variation in 3-D, with 300 iterations of FISTA.
    pub fn tv() -> Self {
        Self::new(Algorithm::Tv, 300)
    }

    fn new(algorithm: Algorithm, iterations: usize) -> Self {
        let recipe = Recipe { algorithm, iterations, nonnegative: false, tv_weight: 1.0 };
        Self { recipe, warm_start: false, extend: true, monitor: Monitor::default() }
    }

    /// The number of iterations.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { recipe: Recipe { iterations, ..self.recipe }, ..self }
    }

    /// Keeps every voxel at zero or above. CGLS cannot.
    pub fn nonnegative(self, nonnegative: bool) -> Self {
        Self { recipe: Recipe { nonnegative, ..self.recipe }, ..self }
    }

    /// Multiplies the penalty that [`Solver::tv`] chooses from the data's size and noise.
    pub fn tv_weight(self, tv_weight: f64) -> Self {
        Self { recipe: Recipe { tv_weight, ..self.recipe }, ..self }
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

    fn solve(
        &self,
        projector: &Projector,
        projections: &[f32],
        volume: &mut [f32],
        callback: Option<Callback<'_>>,
    ) -> Result<f64> {
        let (recipe, own, monitor) = (self.recipe.checked()?, &projector.system, &self.monitor);
        projector.check(volume, projections)?;
        if self.warm_start && !volume.iter().all(|value| value.is_finite()) {
            return Err(Error::Data("the starting volume holds values that are not finite".into()));
        }
        let measured = Measured::new(projections, projector.projections_shape());
        let system =
            on_pool(|| Ok(if self.extend { measured.room_for(own) } else { own.clone() }))?;
        extension(own, &system).into_iter().for_each(|notice| monitor.tell(notice));

        let (done, rows) = (AtomicUsize::new(0), own.rows.len());
        let progress = &|count: usize, residual: f64| {
            let done = done.fetch_add(count, Ordering::Relaxed) + count;
            monitor.report(&task(residual), done / rows, recipe.iterations);
        };
        let (geometry, wide, below) =
            (own.geometry(), system.geometry().size(), -system.slices.start as usize);
        let (size, len) = (geometry.size(), geometry.slice_len());
        let given = self.warm_start.then(|| volume.to_vec());
        let fill = given.as_ref().map(|given| {
            move |slice: usize, out: &mut [f32]| {
                let (margin, values) =
                    ((wide - size) / 2, &given[slice.saturating_sub(below).min(rows - 1) * len..]);
                out.fill(0.0);
                for (line, values) in
                    out.chunks_mut(wide).skip(margin).zip(values[..len].chunks(size))
                {
                    line[margin..][..size].copy_from_slice(values);
                }
            }
        });
        let start = fill.as_ref().map(|fill| fill as Fill<'_>);
        let into = |volume: &mut [f32], read: &mut dyn FnMut(Take<'_>) -> Result<()>| {
            let out = Lines::new(volume, len);
            read(&|slice, values| {
                if let Some(slice) = slice.checked_sub(below).filter(|&slice| slice < rows) {
                    out.put(slice, 0, &crop(values, wide, geometry, 1.0));
                }
                Ok(())
            })
        };

        let (Projector { pair, device, .. }, mut sums) = (projector, [0.0; 2]);
        let solve =
            Solve { recipe, system, pair: *pair, budget: [usize::MAX; 2], monitor, progress };
        if let Some(callback) = callback {
            let watch = &mut |iteration, residual, read: &mut dyn FnMut(Take<'_>) -> Result<()>| {
                into(volume, read).map(|()| callback(iteration, residual, volume).is_continue())
            };
            sums = solve.run_whole(
                device.gpus().first(),
                &measured,
                start,
                Some(watch),
                &|_, _| Ok(()),
            )?;
        } else {
            into(volume, &mut |take| {
                solve.run(device, &measured, start, take).map(|own| sums = own)
            })?;
        }
        Ok(relative(sums))
    }
}

/// What there is to say of a system that was made larger for the sample's sake.
pub(super) fn extension(own: &System, larger: &System) -> Option<Notice> {
    let sides = [larger.geometry().size(), larger.slices.len()];
    let wider = (sides[0] > own.geometry().size()).then(|| format!("{} pixels wide", sides[0]));
    let longer = (sides[1] > own.slices.len()).then(|| format!("{} slices long", sides[1]));
    let model = Vec::from_iter(wider.into_iter().chain(longer)).join(" and ");
    (!model.is_empty()).then(|| {
        Notice::remark(format!(
            "the rays cross more of the sample than was asked for, so a volume {model} is modelled"
        ))
    })
}

/// A geometry's region, masked and scaled, out of a slice that is `wide` pixels square.
pub(super) fn crop(slice: &[f32], wide: usize, geometry: &Geometry, scale: f32) -> Vec<f32> {
    let ((x, y), margin) = (geometry.roi(), (wide - geometry.size()) / 2);
    let line = |row: usize| {
        let (kept, values) = (geometry.kept_columns(row), &slice[(margin + row) * wide + margin..]);
        x.clone()
            .map(move |column| if kept.contains(&column) { scale * values[column] } else { 0.0 })
    };
    y.flat_map(line).collect()
}

use backray_math::{Beam, Filter, Geometry, Grid, Interpolation, Padding, Trajectory, Views};

use super::{Plan, Target};
use crate::Result;
use crate::settings::{Method, Settings};

/// The settings of a reconstruction, which is by default a filtered backprojection.
///
/// ```
/// use backray::{Angles, Device, Filter, Geometry, Reconstruction};
///
/// let geometry = Geometry::new(64, Angles::half_turn(90)?)?.with_center(31.5)?;
/// let mut reconstructor = Reconstruction::new(&geometry).filter(Filter::Hann).prepare(&Device::open("auto")?)?;
///
/// // Attenuation as (angles, rows, columns): two rows of a disc of radius 20.
/// let chord = |column: usize| 2.0 * (400.0 - (column as f32 - 31.5).powi(2)).max(0.0).sqrt();
/// let projections: Vec<f32> = (0..90 * 2 * 64).map(|at| chord(at % 64)).collect();
/// let mut slices = vec![0.0; 2 * 64 * 64];
/// reconstructor.run(&projections, &mut slices)?;
/// assert!((slices[32 * 64 + 32] - 1.0).abs() < 0.01);
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reconstruction {
    pub(super) trajectory: Trajectory,
    pub(super) grid: Grid,
    /// Those of its steps.
    pub(super) settings: Settings,
    pub(super) scale: f64,
    pub(super) slab_rows: usize,
}

impl Reconstruction {
    /// The direct method with the ramp filter, edge padding and linear interpolation.
    pub fn new(geometry: &Geometry) -> Self {
        Self::along(Trajectory::Circle(geometry.clone(), Beam::parallel()), Settings::default())
    }

    /// The same along any views. Unless they go round roughly in a circle, it needs an iterative method.
    pub fn from_views(views: &Views) -> Self {
        Self::along(Trajectory::Table(views.clone()), Settings::default())
    }

    /// With the options of steps that `settings` has.
    #[doc(hidden)]
    pub fn along(trajectory: Trajectory, settings: Settings) -> Self {
        Self { trajectory, grid: Grid::default(), settings, scale: 1.0, slab_rows: usize::MAX }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// A cone beam, a tilt or laminography. Projections must then hold all of the detector's rows,
    /// and the method must be the direct one with linear interpolation. [`Views`] have their own beam.
    pub fn beam(self, beam: Beam) -> Self {
        Self { trajectory: self.trajectory.with_beam(beam), ..self }
    }

    /// The volume's shape, its voxels' size and its rotation.
    pub fn grid(self, grid: Grid) -> Self {
        Self { grid, ..self }
    }

    /// The filter.
    pub fn filter(self, filter: Filter) -> Self {
        self.set(|settings| settings.filter = filter)
    }

    /// What rows are padded with for the filter.
    pub fn pad(self, padding: Padding) -> Self {
        self.set(|settings| settings.pad = padding)
    }

    /// How the direct method reads between columns.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        self.set(|settings| settings.interpolation = interpolation)
    }

    /// The method. An iterative one has its default settings here; [`Solver`](crate::Solver) has the others.
    pub fn method(self, method: Method) -> Self {
        self.set(|settings| settings.method = method)
    }

    /// Multiplies the slices, which are otherwise attenuation per voxel.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Removes rings, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        self.set(|settings| settings.rings = strength)
    }

    /// Removes bright spots and short tracks from the projections.
    pub fn zingers(self, zingers: bool) -> Self {
        self.set(|settings| settings.zingers = zingers)
    }

    /// The longest spot to remove, from 1 to 15 pixels. It is 5 by default, and turns `zingers` on.
    pub fn zinger_size(self, zinger_size: Option<usize>) -> Self {
        self.set(|settings| settings.zinger_size = zinger_size)
    }

    /// How far a spot's attenuation must be below its surroundings'. It is 0.1 by default, and turns
    /// `zingers` on.
    pub fn zinger_threshold(self, zinger_threshold: Option<f64>) -> Self {
        self.set(|settings| settings.zinger_threshold = zinger_threshold)
    }

    /// The widest stripe to remove, in columns. It is 64 by default, and turns `rings` on.
    pub fn ring_size(self, ring_size: Option<usize>) -> Self {
        self.set(|settings| settings.ring_size = ring_size)
    }

    /// Undoes beam hardening. With C2, C3 and so on, an attenuation p becomes p + C2·p² + C3·p³ + ….
    pub fn beam_hardening(self, coefficients: &[f64]) -> Self {
        self.set(|settings| settings.beam_hardening = Some(coefficients.into()))
    }

    /// Joins the two halves of a 360° scan whose axis is near one edge. Unless the geometry was
    /// given a size, the slices grow as by [`Geometry::widened`]. A region needs one of the two.
    /// [`Views`] show this by themselves.
    pub fn half_acquisition(self, half_acquisition: bool) -> Self {
        self.set(|settings| settings.half_acquisition = half_acquisition)
    }

    /// The most rows to process at a time. The slices are the same, bit for bit, whatever it is.
    pub fn slab_rows(self, slab_rows: usize) -> Self {
        Self { slab_rows, ..self }
    }

    /// Its plan for attenuation on a detector of `rows`.
    pub(crate) fn plan(&self, rows: usize) -> Result<Plan> {
        let Self { trajectory, settings, .. } = self;
        let is_offset = settings.half_acquisition || trajectory.shows_offset();
        let acquisition = trajectory.acquisition(rows, &self.grid, is_offset)?;
        let corrected = Plan::of_attenuation(acquisition.projections_shape())
            .correcting(settings, None, None)?;
        let slices = 0..acquisition.slices();
        corrected.reconstructing(
            settings,
            Target {
                acquisition,
                is_offset,
                scale: self.scale,
                slices,
                surroundings: None,
                seams: None,
            },
        )
    }
}

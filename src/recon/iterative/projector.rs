use std::fmt;
use std::sync::{Mutex, PoisonError};

use backray_math::{Pair, System};
use rayon::prelude::*;

use super::check::checked;
use super::host::HostPair;
use super::overhang::Edges;
use super::space::Side;
use crate::frames::check_len;
use crate::kernels::Projection;
use crate::memory::zeros;
use crate::recon::Device;
use crate::threads::on_pool;
use crate::{Error, Monitor, Result};

/// A [`Projection`] and its exact transpose, on arrays and on any device.
///
/// Volumes are (slices, y, x), and projections (angles, rows, columns). Each call copies its arrays
/// to the GPU and back, in parts if they are larger than it. A [`Solver`](crate::Solver) does not.
///
/// ```
/// use backray::kernels::Projection;
/// use backray::{Angles, Device, Geometry, Monitor, Projector};
///
/// let geometry = Geometry::new(9, Angles::half_turn(30)?)?.with_mask(false);
/// let projector = Projector::new(&Projection::new(&geometry), &Device::open("auto")?)?;
/// let mut sinogram = [0.0; 30 * 9];
/// projector.forward(&[1.0; 81], &mut sinogram, &Monitor::default())?;
/// assert_eq!(sinogram[4], 9.0);
/// # Ok::<(), backray::Error>(())
/// ```
pub struct Projector {
    pub(super) system: System,
    pub(super) pair: Pair,
    pub(super) device: Device,
    /// Made at the first call.
    compiled: Mutex<Option<HostPair>>,
}

impl Projector {
    /// Checks the geometry. Plans are compiled at the first call, and kept.
    pub fn new(projection: &Projection, device: &Device) -> Result<Self> {
        Ok(Self::of(projection.system()?, projection.pair, device))
    }

    pub(crate) fn of(system: System, pair: Pair, device: &Device) -> Self {
        Self { system, pair, device: device.clone(), compiled: Mutex::new(None) }
    }

    /// (slices, y, x).
    pub fn volume_shape(&self) -> [usize; 3] {
        self.system.acquisition.volume().shape
    }

    /// (angles, rows, columns).
    pub fn projections_shape(&self) -> [usize; 3] {
        self.system.acquisition.projections_shape()
    }

    /// Computes a volume's line integrals, with lengths in voxels.
    pub fn forward(
        &self,
        volume: &[f32],
        projections: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        self.check(volume, projections)?;
        let ([angles, rows, columns], mut sinograms) =
            (self.projections_shape(), zeros(projections.len())?);
        self.with_pair(|pair| pair.apply(Side::Voxels, volume, &mut sinograms, monitor))?;
        swap_outer_axes(&sinograms, [rows, angles, columns], projections)
    }

    /// Applies the transpose of [`Projector::forward`].
    pub fn transposed(
        &self,
        projections: &[f32],
        volume: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        self.check(volume, projections)?;
        let mut sinograms = zeros(projections.len())?;
        swap_outer_axes(projections, self.projections_shape(), &mut sinograms)?;
        self.with_pair(|pair| pair.apply(Side::Rays, &sinograms, volume, monitor))
    }

    /// Either direction, between buffers of its first GPU that each begin with `items` arrays.
    /// Projections are sinograms there: (rows, angles, columns).
    #[doc(hidden)]
    pub fn apply_on_gpu(
        &self,
        transposed: bool,
        buffers: [&wgpu::Buffer; 2],
        items: usize,
        monitor: &Monitor,
    ) -> Result<()> {
        self.with_pair(|pair| match pair {
            HostPair::Gpu(pair) => {
                pair.apply_on_gpu(Side::BOTH[usize::from(transposed)], buffers, items, monitor)
            }
            HostPair::Cpu(_) => Err(Error::Parameter("buffers need a GPU".into())),
        })
    }

    /// Whether each slice is seen by its own row alone, so that a batch is only more rows.
    #[doc(hidden)]
    pub fn is_planar(&self) -> bool {
        self.system.is_planar()
    }

    /// Where its volume's shadow ends.
    #[doc(hidden)]
    pub fn edges(&self) -> Edges {
        Edges::new(&self.system, self.system.rows.len())
    }

    pub(super) fn check(&self, volume: &[f32], projections: &[f32]) -> Result<()> {
        check_len("slices", volume.len(), self.volume_shape())?;
        check_len("projections", projections.len(), self.projections_shape())
    }

    /// Its device, or the CPU if that must stand in for it.
    pub(super) fn checked(&self) -> Result<Device> {
        checked(&self.device, &self.system, self.pair)
    }

    fn with_pair(&self, work: impl FnOnce(&mut HostPair) -> Result<()>) -> Result<()> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let pair = match compiled.take() {
            Some(pair) => pair,
            None => {
                HostPair::new(self.checked()?.gpus().first(), &self.system, self.pair, usize::MAX)?
            }
        };
        work(compiled.insert(pair))
    }
}

fn swap_outer_axes(
    input: &[f32],
    [outer, middle, len]: [usize; 3],
    output: &mut [f32],
) -> Result<()> {
    on_pool(|| {
        output.par_chunks_mut(len).enumerate().with_min_len(64).for_each(|(index, line)| {
            line.copy_from_slice(&input[(index % outer * middle + index / outer) * len..][..len]);
        });
        Ok(())
    })
}

impl fmt::Debug for Projector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (volume, projections) = (self.volume_shape(), self.projections_shape());
        write!(f, "Projector({volume:?} to {projections:?} on {})", self.device)
    }
}

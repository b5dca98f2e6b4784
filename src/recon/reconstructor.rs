use std::fmt;
use std::sync::{Mutex, PoisonError};

use backray_math::{Filter, Geometry, Interpolation, Padding};
use backray_reference::half_acquisition::Widening;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Block, Clock, Cut, Device, Input, Profile, Report, Running, Stage, Stream};
use crate::frames::{InMemory, Lines, check_len};
use crate::prep::Calibration;
use crate::{Error, Monitor, Result};

/// How filtered projections become slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Backprojection, pixel by pixel.
    #[default]
    Direct,
    /// Gridding in Fourier space: the linear `Direct` slice to about 1%, and faster on wide scans.
    Fourier,
}

/// The settings of a filtered backprojection.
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
    geometry: Geometry,
    filter: Filter,
    padding: Padding,
    interpolation: Interpolation,
    method: Method,
    scale: f64,
    rings: Option<f64>,
    zingers: bool,
    half_acquisition: bool,
    slab_rows: usize,
}

impl Reconstruction {
    /// The direct method with the ramp filter, edge padding and linear interpolation.
    pub fn new(geometry: &Geometry) -> Self {
        let (filter, padding, interpolation, method) = Default::default();
        Self {
            geometry: geometry.clone(),
            filter,
            padding,
            interpolation,
            method,
            scale: 1.0,
            rings: None,
            zingers: false,
            half_acquisition: false,
            slab_rows: usize::MAX,
        }
    }

    /// The filter.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// What rows are padded with for the filter.
    pub fn pad(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// How the direct method reads between columns.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// The method.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Multiplies the slices, which are otherwise attenuation per pixel.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Removes rings, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        Self { rings: strength, ..self }
    }

    /// Removes single bright pixels from the projections.
    pub fn zingers(self, zingers: bool) -> Self {
        Self { zingers, ..self }
    }

    /// Joins the two halves of a 360° scan whose axis is near one edge. Unless the geometry was
    /// given a size, the slices grow as by [`Geometry::widened`]. A region needs one of the two.
    pub fn half_acquisition(self, half_acquisition: bool) -> Self {
        Self { half_acquisition, ..self }
    }

    /// The most rows to process at a time. The slices are the same, bit for bit, whatever it is.
    pub fn slab_rows(self, slab_rows: usize) -> Self {
        Self { slab_rows, ..self }
    }

    /// Checks the settings. Plans are compiled at the first run, and kept while the number of rows
    /// stays the same.
    pub fn prepare(&self, device: &Device) -> Result<Reconstructor> {
        let reconstructor = self.bind(device)?;
        let (angles, center, last) =
            (self.geometry.angles(), self.geometry.center(), (self.geometry.width() - 1) as f64);
        if let Some(wedge) = angles.missing_wedge() {
            let wedge = wedge.to_degrees();
            log::warn!(
                "the angles leave out a wedge of {wedge:.1}°, so the slices will be smeared"
            );
        }
        let inside = center.min(last - center);
        if inside < -0.5 {
            log::warn!("the rotation axis is outside the detector");
        } else if !self.half_acquisition
            && inside < 0.45 * last
            && angles.len() > 8
            && angles.over_full_turn().missing_wedge().is_none()
        {
            log::warn!(
                "this is a full turn with the axis off the middle; --half-acquisition would give the wider slice"
            );
        }
        Ok(reconstructor)
    }

    /// [`Reconstruction::prepare`] without its warnings.
    pub(crate) fn bind(&self, device: &Device) -> Result<Reconstructor> {
        let (stages, slice_shape) = self.stages()?;
        let (settings, device, monitor) = (self.clone(), device.clone(), Monitor::default());
        Ok(Reconstructor {
            settings,
            device,
            stages,
            slice_shape,
            monitor,
            stream: Mutex::new(None),
        })
    }

    /// The stages after the zingers, and the slices' shape.
    pub(crate) fn stages(&self) -> Result<(Vec<Stage>, [usize; 2])> {
        if self.method == Method::Fourier && self.interpolation != Interpolation::Linear {
            return Err(Error::Parameter(
                "the Fourier method has only linear interpolation".into(),
            ));
        }
        if !(self.scale as f32).is_normal() {
            return Err(Error::Parameter(format!("slices cannot be scaled by {}", self.scale)));
        }
        let mut stages = Vec::from_iter(self.rings.map(rings_stage).transpose()?);
        let mut geometry = self.geometry.clone();
        if self.half_acquisition {
            let widening = widening(&geometry)?;
            let own = geometry.is_sized();
            if !own && geometry.slice_shape() != [geometry.size(); 2] {
                return Err(Error::Parameter(
                    "a half acquisition's region needs `widened` or `with_size` before it".into(),
                ));
            }
            let wide = Geometry::new(widening.width, geometry.angles().over_full_turn())?;
            let wide = wide
                .with_center(geometry.center() + widening.first as f64)?
                .with_mask(geometry.is_masked());
            let (x, y) = geometry.roi();
            geometry = if own { wide.with_size(geometry.size())?.with_roi(x, y)? } else { wide };
            stages.push(Stage::Widen(widening));
        }
        if self.filter != Filter::None {
            stages.push(Stage::Filter(self.filter, self.padding));
        }
        let slice_shape = geometry.slice_shape();
        stages.push(match self.method {
            Method::Direct => Stage::Direct(geometry, self.interpolation, self.scale),
            Method::Fourier => Stage::Fourier(geometry, self.scale),
        });
        Ok((stages, slice_shape))
    }
}

pub(crate) fn rings_stage(strength: f64) -> Result<Stage> {
    if (1e-3..=1e3).contains(&strength) {
        return Ok(Stage::Rings(strength));
    }
    Err(Error::Parameter(format!(
        "the strength of ring removal must be from 0.001 to 1000, not {strength}"
    )))
}

fn widening(geometry: &Geometry) -> Result<Widening> {
    if let Some(gap) = geometry.angles().over_full_turn().missing_wedge() {
        let gap = gap.to_degrees();
        return Err(Error::Data(format!(
            "a half acquisition needs a full turn, and the angles leave out {gap:.0}°"
        )));
    }
    Widening::new(geometry.width(), geometry.center()).ok_or_else(|| {
        let center = geometry.center();
        Error::Data(format!(
            "a half acquisition needs the axis two columns inside the detector, not at {center}"
        ))
    })
}

/// A [`Reconstruction`] bound to a device, which keeps its plans and buffers between runs.
pub struct Reconstructor {
    settings: Reconstruction,
    device: Device,
    stages: Vec<Stage>,
    slice_shape: [usize; 2],
    monitor: Monitor,
    /// The lock is never contended: it only makes the whole `Sync`.
    stream: Mutex<Option<Stream>>,
}

impl Reconstructor {
    /// The shape of each slice, (y, x).
    pub fn slice_shape(&self) -> [usize; 2] {
        self.slice_shape
    }

    /// Reports the progress of later runs, and can stop them.
    pub fn set_monitor(&mut self, monitor: &Monitor) {
        self.monitor = monitor.clone();
    }

    /// Reconstructs attenuation, (angles, rows, columns), into slices, (rows, y, x). Values that
    /// are not finite are filled from their neighbours, with a warning in the log.
    pub fn run(&mut self, projections: &[f32], slices: &mut [f32]) -> Result<Report> {
        let (angles, columns) =
            (self.settings.geometry.angles().len(), self.settings.geometry.width());
        if projections.is_empty() || !projections.len().is_multiple_of(angles * columns) {
            let len = projections.len();
            return Err(Error::Shape(format!(
                "{len} values are not whole rows of {angles} angles and {columns} columns"
            )));
        }
        let (rows, [height, width]) = (projections.len() / (angles * columns), self.slice_shape);
        check_len("slices", slices.len(), [rows, height, width])?;
        let frames = InMemory::new("projections", projections, [angles, rows, columns])?;
        let input = Input { frames: &frames, calibration: &Calibration::Attenuation };

        let slices = Lines::new(slices, height * width);
        let deliver = |block: Block<'_>| {
            block
                .range
                .into_par_iter()
                .zip(block.values.par_chunks(height * width))
                .for_each(|(row, values)| slices.put(row, 0, values));
            Ok(())
        };
        let kept = self.stream.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        let (stream, report) =
            Running::with(&self.monitor, &Clock::default(), Profile::Off, |running| {
                let mut stream = match kept.filter(|stream| stream.suits(input, rows)) {
                    Some(stream) => stream,
                    None => running.pool.install(|| self.stream(input, rows, usize::MAX))?,
                };
                let report = stream.run(
                    input,
                    std::slice::from_ref(&(0..rows)),
                    "reconstructing",
                    running,
                    &deliver,
                )?;
                Ok((stream, report))
            })?;
        self.stream = Mutex::new(Some(stream));
        report.warn();
        Ok(report)
    }

    /// Plans for `rows` rows of an input, within `memory` bytes.
    pub(crate) fn stream(&self, input: Input<'_>, rows: usize, memory: usize) -> Result<Stream> {
        let zingers = self.settings.zingers.then(|| Stage::Zingers(input.frames.shape()[1]));
        let stages: Vec<_> = zingers.into_iter().chain(self.stages.iter().cloned()).collect();
        Stream::new(&self.device, input, &stages, Cut::Rows, rows, self.settings.slab_rows, memory)
    }
}

impl fmt::Debug for Reconstructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconstructor")
            .field("settings", &self.settings)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}

use std::sync::Arc;

use backray_math::redundancy::shortfall;
use backray_math::{Acquisition, Beam, Filter, Geometry, Interpolation, Overlap, Padding, Paganin};
use serde::{Deserialize, Serialize};

use super::remedies::Remedies;
use crate::steps::Steps;
use crate::steps::backproject::Backproject;
use crate::steps::cone::Cone;
use crate::steps::filter::Ramp;
use crate::steps::fourier::Fourier;
use crate::steps::upright::Upright;
use crate::steps::weigh::Weigh;
use crate::steps::widen::Widen;
use crate::{Error, Notice, Result};

/// Up to this tilt, in degrees, filtering along the detector's rows is near enough.
const SLIGHT_TILT: f64 = 3.0;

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
    pub(super) geometry: Geometry,
    pub(super) beam: Beam,
    filter: Filter,
    padding: Padding,
    interpolation: Interpolation,
    method: Method,
    scale: f64,
    remedies: Remedies,
    half_acquisition: bool,
    pub(super) slab_rows: usize,
}

impl Reconstruction {
    /// The direct method with the ramp filter, edge padding and linear interpolation.
    pub fn new(geometry: &Geometry) -> Self {
        let (filter, padding, interpolation, method) = Default::default();
        Self {
            geometry: geometry.clone(),
            beam: Beam::parallel(),
            filter,
            padding,
            interpolation,
            method,
            scale: 1.0,
            remedies: Remedies::default(),
            half_acquisition: false,
            slab_rows: usize::MAX,
        }
    }

    /// A cone beam, a tilt or laminography. Projections must then hold all of the detector's rows,
    /// and the method must be the direct one with linear interpolation.
    pub fn beam(self, beam: Beam) -> Self {
        Self { beam, ..self }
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
        Self { remedies: Remedies { rings: strength, ..self.remedies }, ..self }
    }

    /// Removes single bright pixels from the projections.
    pub fn zingers(self, zingers: bool) -> Self {
        Self { remedies: Remedies { zingers, ..self.remedies }, ..self }
    }

    pub(crate) fn paganin(self, paganin: Option<Paganin>) -> Self {
        Self { remedies: Remedies { paganin, ..self.remedies }, ..self }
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

    /// What there is to warn of in the geometry.
    pub(crate) fn notices(&self) -> Vec<Notice> {
        let (angles, center, last) =
            (self.geometry.angles(), self.geometry.center(), (self.geometry.width() - 1) as f64);
        // Laminography sees no line twice.
        let wedge = if self.beam.lamino() == 0.0 {
            angles.missing_wedge()
        } else {
            angles.over_full_turn().missing_wedge()
        };
        let mut texts = Vec::from_iter(wedge.map(f64::to_degrees).map(|wedge| {
            format!("the angles leave out a wedge of {wedge:.1}°, so the slices will be smeared")
        }));
        let lacking = shortfall(&self.geometry, &self.beam).to_degrees();
        if wedge.is_none() && self.beam.source_to_axis().is_some() && lacking > 1.0 {
            texts.push(format!("the angles are {lacking:.0}° short of what this cone needs, which is 180° and the fan's angle, so the outer part of each slice will be distorted"));
        }
        let inside = center.min(last - center);
        if inside < -0.5 {
            texts.push("the rotation axis is outside the detector".into());
        } else if !self.half_acquisition
            && self.beam.lamino() == 0.0
            && inside < 0.45 * last
            && angles.len() > 8
            && angles.over_full_turn().missing_wedge().is_none()
        {
            texts.push("this is a full turn with the axis off the middle; `half_acquisition=true` would give the wider slice".into());
        }
        texts.into_iter().map(Notice::warning).collect()
    }

    /// The steps from attenuation to slices, on a detector of `height` rows.
    pub(crate) fn steps(&self, height: usize) -> Result<Steps> {
        if self.method == Method::Fourier && self.interpolation != Interpolation::Linear {
            return Err(Error::Parameter(
                "the Fourier method has only linear interpolation".into(),
            ));
        }
        if !(self.scale as f32).is_normal() {
            return Err(Error::Parameter(format!("slices cannot be scaled by {}", self.scale)));
        }
        match (self.beam.peculiarity(), self.method, self.interpolation) {
            (Some(what), Method::Fourier, _) => {
                return Err(Error::Parameter(format!(
                    "`method=fourier` cannot reconstruct {what}; use `method=direct`"
                )));
            }
            (Some(what), _, Interpolation::Nearest | Interpolation::Oversample4) => {
                return Err(Error::Parameter(format!("{what} needs `interpolation=linear`")));
            }
            _ => {}
        }
        let (mut steps, mut beam) = (self.remedies.steps(height)?, self.beam.clone());
        let on = |geometry: &Geometry, beam: &Beam| {
            Acquisition::new(geometry.clone(), height, beam.clone())
        };
        // Only the slices' own extent says whether the source is inside them.
        let detector = self.geometry.clone().with_size(1)?;
        if beam.tilt().abs() > SLIGHT_TILT.to_radians() {
            steps.push(Arc::new(Upright(on(&detector, &beam)?)));
            beam = beam.with_tilt(0.0).with_shifts(&[]);
        }
        let overlap = self.half_acquisition.then(|| overlap(&self.geometry)).transpose()?;
        let is_planar = beam.peculiarity().is_none();
        if !is_planar {
            steps.push(Arc::new(Weigh::new(
                on(&detector, &beam)?,
                self.half_acquisition,
                self.scale,
            )?));
        }
        let mut geometry = self.geometry.clone();
        if let Some(mut overlap) = overlap {
            let own = geometry.is_sized();
            if !own && geometry.slice_shape() != [geometry.size(); 2] {
                return Err(Error::Parameter(
                    "a half acquisition's region needs `widened` or `with_size` before it".into(),
                ));
            }
            let wide = Geometry::new(overlap.width, geometry.angles().over_full_turn())?;
            let wide = wide
                .with_center(geometry.center() + overlap.first as f64)?
                .with_mask(geometry.is_masked());
            let (x, y) = geometry.roi();
            geometry = if own { wide.with_size(geometry.size())?.with_roi(x, y)? } else { wide };
            if !is_planar {
                // The rays are blended already.
                overlap.weights.fill(1.0);
            }
            steps.push(Arc::new(Widen(overlap)));
        }
        if self.filter != Filter::None {
            steps.push(Arc::new(Ramp::new(self.filter, self.padding)));
        }
        let acquisition = on(&geometry, &beam)?;
        steps.push(match self.method {
            _ if !is_planar => Arc::new(Cone(acquisition)),
            Method::Direct => {
                Arc::new(Backproject::new(acquisition, self.interpolation, self.scale))
            }
            Method::Fourier => Arc::new(Fourier::new(acquisition, self.scale)),
        });
        Ok(steps)
    }
}

fn overlap(geometry: &Geometry) -> Result<Overlap> {
    if let Some(gap) = geometry.angles().over_full_turn().missing_wedge() {
        let gap = gap.to_degrees();
        return Err(Error::Data(format!(
            "a half acquisition needs a full turn, and the angles leave out {gap:.0}°"
        )));
    }
    Overlap::new(geometry.width(), geometry.center()).ok_or_else(|| {
        let center = geometry.center();
        Error::Data(format!(
            "a half acquisition needs the axis two columns inside the detector, not at {center}"
        ))
    })
}

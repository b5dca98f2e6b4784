use std::ops::Range;
use std::sync::Arc;

use backray_math::redundancy::shortfall;
use backray_math::{
    Acquisition, Beam, Filter, Geometry, Interpolation, Overlap, Padding, Paganin, Pair,
};
use serde::{Deserialize, Serialize};

use super::iterative::{Ending, Recipe, Solver};
use super::projections::Projections;
use super::remedies::Remedies;
use crate::kernels::Projection;
use crate::steps::Steps;
use crate::steps::backproject::Backproject;
use crate::steps::cone::Cone;
use crate::steps::filter::Ramp;
use crate::steps::fourier::Fourier;
use crate::steps::sinograms::Sinograms;
use crate::steps::upright::Upright;
use crate::steps::weigh::Weigh;
use crate::steps::widen::Widen;
use crate::{Error, Notice, Result};

/// Up to this tilt, in degrees, filtering along the detector's rows is near enough.
const SLIGHT_TILT: f64 = 3.0;

/// With fewer views than this for each column, the streaks of a backprojection hide detail.
const FEW_VIEWS: f64 = 0.2;
const BETTER: &str = "`method=tv` or `method=sirt` would do better";

/// How projections become slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Backprojection, pixel by pixel.
    #[default]
    Direct,
    /// Gridding in Fourier space: the linear `Direct` slice to about 1%, and faster on wide scans.
    Fourier,
    /// [`Solver::sirt`].
    Sirt,
    /// [`Solver::cgls`].
    Cgls,
    /// [`Solver::tv`].
    Tv,
}

impl Method {
    /// Its solver with the default settings, if it is iterative.
    pub(crate) fn solver(self) -> Option<Solver> {
        match self {
            Self::Direct | Self::Fourier => None,
            Self::Sirt => Some(Solver::sirt()),
            Self::Cgls => Some(Solver::cgls()),
            Self::Tv => Some(Solver::tv()),
        }
    }
}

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
    pub(super) geometry: Geometry,
    pub(super) beam: Beam,
    filter: Filter,
    padding: Padding,
    interpolation: Interpolation,
    method: Method,
    /// With its pair, for an iterative method.
    solver: Option<(Recipe, Pair)>,
    /// The memory in which it may also solve for the slices around those that are asked for.
    pub(crate) surroundings: Option<usize>,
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
            solver: None,
            surroundings: None,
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

    /// The method. An iterative one has its default settings here; [`Solver`] has the others.
    pub fn method(self, method: Method) -> Self {
        Self { method, solver: method.solver().map(|solver| (solver.recipe, Pair::Direct)), ..self }
    }

    pub(crate) fn solver(self, solver: Option<(Recipe, Pair)>) -> Self {
        Self { solver, ..self }
    }

    /// Multiplies the slices, which are otherwise attenuation per pixel.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Removes rings, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        Self { remedies: Remedies { rings: strength, ..self.remedies }, ..self }
    }

    /// Removes bright spots and short tracks from the projections.
    pub fn zingers(self, zingers: bool) -> Self {
        Self { remedies: Remedies { zingers, ..self.remedies }, ..self }
    }

    /// The longest spot to remove, from 1 to 15 pixels. It is 5 by default, and turns `zingers` on.
    pub fn zinger_size(self, zinger_size: Option<usize>) -> Self {
        Self { remedies: Remedies { zinger_size, ..self.remedies }, ..self }
    }

    /// How far a spot's attenuation must be below its surroundings'. It is 0.1 by default, and turns
    /// `zingers` on.
    pub fn zinger_threshold(self, zinger_threshold: Option<f64>) -> Self {
        Self { remedies: Remedies { zinger_threshold, ..self.remedies }, ..self }
    }

    /// The widest stripe to remove, in columns. It is 64 by default, and turns `rings` on.
    pub fn ring_size(self, ring_size: Option<usize>) -> Self {
        Self { remedies: Remedies { ring_size, ..self.remedies }, ..self }
    }

    /// Undoes beam hardening. With C2, C3 and so on, an attenuation p becomes p + C2·p² + C3·p³ + ….
    pub fn beam_hardening(self, coefficients: &[f64]) -> Self {
        Self { remedies: Remedies { beam_hardening: coefficients.into(), ..self.remedies }, ..self }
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
            format!("the angles leave out a wedge of {wedge:.1}°, so the slices will be smeared; {BETTER}")
        }));
        let lacking = shortfall(&self.geometry, &self.beam).to_degrees();
        if wedge.is_none() && self.beam.source_to_axis().is_some() && lacking > 1.0 {
            texts.push(format!("the angles are {lacking:.0}° short of what this cone needs, which is 180° and the fan's angle, so the outer part of each slice will be distorted"));
        }
        let (count, width) = (angles.len(), self.geometry.width());
        if wedge.is_none()
            && self.filter != Filter::None
            && width >= 64
            && (count as f64) < FEW_VIEWS * width as f64
        {
            texts.push(format!("{count} views are few for {width} columns, so the slices will be streaked; {BETTER}"));
        }
        if self.solver.is_some() {
            // A solver makes the best of whatever angles there are.
            texts.clear();
            if (self.filter, self.padding, self.interpolation) != Default::default() {
                texts.push(
                    "`filter`, `pad` and `interpolation` do nothing in an iterative method".into(),
                );
            }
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

    /// Adds all that it does to attenuation. A solver whose slices affect each other finds all of
    /// `slices`, whichever of them a run then asks for.
    pub(crate) fn after<'a>(
        &self,
        attenuation: &Projections<'a>,
        slices: Range<usize>,
    ) -> Result<Projections<'a>> {
        if !(self.scale as f32).is_normal() {
            return Err(Error::Parameter(format!("slices cannot be scaled by {}", self.scale)));
        }
        let height = attenuation.shape()[1];
        let Some((recipe, pair)) = self.solver else {
            return Ok(attenuation.then(self.steps(height)?));
        };
        let mut kept = self.geometry.clone();
        if self.half_acquisition {
            overlap(&kept)?;
            check_region(&kept)?;
            kept = if kept.is_sized() { kept } else { kept.widened()? };
        }
        if let (Pair::Fourier, Some(what)) = (pair, self.beam.peculiarity()) {
            return Err(Error::Parameter(format!(
                "`projector=fourier` cannot project {what}; use `projector=direct`"
            )));
        }
        let whole = Projection::new(&kept.clone().with_size(kept.size())?).slices(height);
        let whole = whole.beam(self.beam.clone()).system()?.acquisition;
        let mut steps = self.remedies.steps(height)?;
        steps.push(Arc::new(Sinograms));
        let mut projections = attenuation.then(steps);
        let ending = Ending::new(recipe.checked()?, pair, whole, kept, slices, self.scale);
        projections.ending =
            Some(self.surroundings.into_iter().fold(ending, Ending::with_surroundings));
        Ok(projections)
    }

    /// Its corrections, with a text that differs whenever they do, and all that follows them.
    #[cfg(feature = "view")]
    pub(crate) fn parted(self, height: usize) -> Result<(Steps, String, Self)> {
        let (steps, key) = (self.remedies.steps(height)?, format!("{:?}", self.remedies));
        Ok((steps, key, Self { remedies: Remedies::default(), surroundings: None, ..self }))
    }

    /// Whether the frames are moved back and turned before they are filtered.
    fn sets_upright(&self) -> bool {
        let can_follow =
            self.method != Method::Fourier && self.interpolation == Interpolation::Linear;
        self.beam.peculiarity().is_some() && !can_follow
            || self.beam.tilt().abs() > SLIGHT_TILT.to_radians()
    }

    /// The share of these slices' voxels that is not masked for leaving the detector's rows.
    pub(crate) fn seen_share(&self, height: usize, slices: Range<usize>) -> Result<f64> {
        let mut beam = self.beam.clone();
        if self.sets_upright() {
            beam = beam.with_tilt(0.0).with_shifts(&[]);
        }
        if self.solver.is_some() || beam.peculiarity().is_none() {
            return Ok(1.0);
        }
        let reaches = Acquisition::new(self.geometry.clone(), height, beam)?.seen_reaches();
        let (whole, count) = ((self.geometry.size() as f64).powi(2), slices.len() as f64);
        Ok(reaches[slices].iter().map(|&reach| (f64::from(reach) / whole).min(1.0) / count).sum())
    }

    /// A backprojection's steps from attenuation to slices, on a detector of `height` rows.
    pub(crate) fn steps(&self, height: usize) -> Result<Steps> {
        if self.method == Method::Fourier && self.interpolation != Interpolation::Linear {
            return Err(Error::Parameter(
                "the Fourier method has only linear interpolation".into(),
            ));
        }
        // A parallel beam's frames can be moved back and turned first, for the methods that cannot follow them.
        let peculiarity = self.beam.clone().with_shifts(&[]).with_tilt(0.0).peculiarity();
        match (peculiarity, self.method, self.interpolation) {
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
        if self.sets_upright() {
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
            check_region(&geometry)?;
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
            _ if !is_planar => Arc::new(Cone::new(acquisition)),
            Method::Fourier => Arc::new(Fourier::new(acquisition, self.scale)),
            _ => Arc::new(Backproject::new(acquisition, self.interpolation, self.scale)),
        });
        Ok(steps)
    }
}

fn check_region(geometry: &Geometry) -> Result<()> {
    if geometry.is_sized() || geometry.slice_shape() == [geometry.size(); 2] {
        return Ok(());
    }
    Err(Error::Parameter(
        "a half acquisition's region needs `widened` or `with_size` before it".into(),
    ))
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

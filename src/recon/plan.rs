//! What is done to a scan. This file alone says in which order.

use std::ops::Range;
use std::sync::Arc;

use backray_math::merging::Merging;
use backray_math::{
    Acquisition, Coverage, Detector, Filter, Helix, Interpolation, Kind, Orbit, Overlap, Paganin,
    Rebinned, Views,
};

use super::advice::advice;
use super::applied::applied;
use super::iterative::{Recipe, SolverStep};
use super::passes::{Pass, passes, rows_for};
use super::report::Tally;
use crate::frames::Shared;
use crate::settings::{Method, Settings};
use crate::steps::air::{Air, Levels};
use crate::steps::alternate::Alternate;
use crate::steps::backproject::Backproject;
use crate::steps::bin::{Bin, Keep};
use crate::steps::cone::Cone;
use crate::steps::crop::Crop;
use crate::steps::denoise::Denoise;
use crate::steps::filter::Ramp;
use crate::steps::fourier::Fourier;
use crate::steps::hardening::Hardening;
use crate::steps::integrate::Integrate;
use crate::steps::normalize::Normalize;
use crate::steps::quantize::Quantize;
use crate::steps::rebin::Rebin;
use crate::steps::rescale::Rescale;
use crate::steps::rings::{Decision, Rings};
use crate::steps::sinograms::Sinograms;
use crate::steps::smooth::Smooth;
use crate::steps::weigh::Weigh;
use crate::steps::widen::Widen;
use crate::steps::zingers::Zingers;
use crate::steps::{Calibration, Needs, Shape, Step, Steps};
use crate::threads::on_pool;
use crate::{Error, Monitor, Notice, Result};

/// Steps in their order. A plan grows in stages, each of which returns a longer one:
/// [`normalizing`](Plan::normalizing), [`correcting`](Plan::correcting),
/// [`reconstructing`](Plan::reconstructing), [`finishing`](Plan::finishing) and
/// [`storing`](Plan::storing).
#[derive(Clone)]
pub(crate) struct Plan {
    /// That of the frames.
    input: Shape,
    /// The rows and the columns of a bin.
    pub(super) bin: [usize; 2],
    /// Whether its attenuation comes from counts, whose noise then follows it.
    is_counted: bool,
    pub(super) steps: Steps,
    /// What takes the place of a backprojection, and the steps on its slices.
    pub(super) solver: Option<Arc<SolverStep>>,
    pub(super) after_solver: Steps,
    /// The views that are backprojected, if they may leave voxels unseen.
    pub(crate) masked: Option<Acquisition>,
    /// What there is to say of the geometry.
    pub(crate) notices: Vec<Notice>,
}

/// How frames become attenuation. Columns are counted as the frames have them.
pub(crate) struct Normalization {
    pub(crate) calibration: Calibration,
    pub(crate) air_region: Option<[Range<usize>; 2]>,
    pub(crate) air_columns: Option<Range<usize>>,
    /// The columns to keep, if some were read only for their air.
    pub(crate) kept: Option<Range<usize>>,
    pub(crate) bin: [usize; 2],
}

/// The volume that a plan ends in.
pub(crate) struct Target {
    pub(crate) acquisition: Acquisition,
    /// Whether the halves of a full turn are joined.
    pub(crate) is_offset: bool,
    /// What attenuation per voxel is multiplied by.
    pub(crate) scale: f64,
    /// The slices that the whole job is for, whichever of them a run computes.
    pub(crate) slices: Range<usize>,
    /// The memory in which a solver may also find the slices around those.
    pub(crate) surroundings: Option<usize>,
    /// What its seams need, if it is a part of a stack.
    pub(crate) seams: Option<Seams>,
}

/// A part of a stack is moved a little off its own grid, and must reach its neighbours.
#[derive(Clone, Copy)]
pub(crate) enum Seams {
    /// Unmoved, each of its slices would have a row to itself. Its frames are moved to keep that so.
    Planar,
    /// Its first and its last row must stand for so many more, or the rim of a seam would be unseen.
    Repeating([usize; 2]),
}

impl Plan {
    fn new(input: Shape) -> Self {
        let (steps, after_solver) = (Steps::new(), Steps::new());
        Self {
            input,
            bin: [1, 1],
            is_counted: false,
            steps,
            solver: None,
            after_solver,
            masked: None,
            notices: Vec::new(),
        }
    }

    fn push(&mut self, step: impl Step + 'static) {
        if self.solver.is_some() { &mut self.after_solver } else { &mut self.steps }
            .push(Arc::new(step));
    }

    fn offer(&mut self, step: Option<impl Step + 'static>) {
        step.into_iter().for_each(|step| self.push(step));
    }

    /// From frames of this shape to attenuation, with only their flats and darks.
    pub(crate) fn calibrating(input: Shape, calibration: Calibration) -> Self {
        let is_counted = !matches!(calibration, Calibration::Attenuation);
        let mut plan = Self { is_counted, ..Self::new(input) };
        plan.push(Normalize::new(calibration));
        plan
    }

    /// For frames that are attenuation, and only need their bad pixels filled.
    pub(crate) fn of_attenuation(input: Shape) -> Self {
        Self::calibrating(input, Calibration::Attenuation)
    }

    /// From a scan's frames to binned attenuation. A region of air is measured at once.
    pub(crate) fn normalizing(
        frames: &Shared<'_>,
        how: Normalization,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (Normalization { calibration, air_region, air_columns, kept, bin }, input) =
            (how, frames.shape());
        if air_columns.is_none() && air_region.is_none() && bin == [1, 1] {
            return Ok(Self::calibrating(input, calibration));
        }
        let is_attenuation = matches!(calibration, Calibration::Attenuation);
        let ([to_transmission, to_attenuation], mut plan) = (
            Normalize::halves(calibration),
            Self { bin, is_counted: !is_attenuation, ..Self::new(input) },
        );
        plan.push(to_transmission);
        if let Some(region) = air_region {
            let flat = applied(frames.clone(), &plan.steps, &Arc::new(Tally::new(input[1])));
            plan.push(Air {
                levels: on_pool(|| Levels::of_region(&*flat, region, monitor))?,
                is_attenuation,
            });
        }
        plan.offer(
            air_columns.map(|columns| Air { levels: Levels::Columns(columns), is_attenuation }),
        );
        plan.offer(kept.map(Crop));
        if bin != [1, 1] {
            // A bin would dilute a spot until it could not be found.
            plan.offer(
                Zingers::asked(settings, input[1])?
                    .map(|zingers| zingers.in_transmission(!is_attenuation)),
            );
            plan.push(Bin {
                factors: bin,
                keep: if is_attenuation { Keep::Finite } else { Keep::Lit },
            });
        }
        plan.push(to_attenuation);
        Ok(plan)
    }

    /// Adds the corrections of attenuation. A test may put its own `decision` in that of the rings.
    pub(crate) fn correcting(
        &self,
        settings: &Settings,
        paganin: Option<Paganin>,
        decision: Option<Decision>,
    ) -> Result<Self> {
        let mut plan = self.clone();
        plan.offer(Zingers::asked(settings, self.shape()[1])?.filter(|_| self.bin == [1, 1]));
        plan.offer(paganin);
        plan.offer(Rings::asked(settings, self.bin[1])?.map(|rings| rings.deciding(decision)));
        plan.linearizing(settings.beam_hardening.as_deref())
    }

    /// Undoes beam hardening, which is the last correction.
    pub(crate) fn linearizing(&self, coefficients: Option<&[f64]>) -> Result<Self> {
        let mut plan = self.clone();
        plan.offer(Hardening::asked(coefficients)?);
        Ok(plan)
    }

    /// Leaves only the noise in the slices that follow.
    pub(crate) fn alternating(&self) -> Self {
        let mut plan = self.clone();
        plan.push(Alternate);
        plan
    }

    /// Adds the way from projections to slices.
    pub(crate) fn reconstructing(&self, settings: &Settings, target: Target) -> Result<Self> {
        if !(target.scale as f32).is_normal() {
            return Err(Error::Parameter(format!("slices cannot be scaled by {}", target.scale)));
        }
        let mut plan = self.clone();
        plan.notices = advice(settings, &target.acquisition, target.is_offset);
        let Target { mut acquisition, is_offset, scale, slices, surroundings, seams } = target;
        let is_moved = matches!(seams, Some(Seams::Planar)) && acquisition.kind() != Kind::Planar;
        if let Some(ideal) = is_moved.then(|| Rebinned::new(&acquisition, f64::INFINITY)).flatten()
        {
            acquisition = plan.rebinning(&acquisition, ideal);
        }
        let Some(recipe) = Recipe::asked(settings)? else {
            return plan.backprojecting(settings, acquisition, is_offset, scale, seams);
        };
        if is_offset && acquisition.views().axis().is_some() {
            overlap(&Orbit::upright(acquisition.views())?)?;
        }
        let recipe = Recipe { counts: self.is_counted, ..recipe };
        let solver = SolverStep::new(recipe, settings.projector, acquisition, slices, scale)?;
        plan.push(Sinograms);
        plan.solver = Some(Arc::new(
            surroundings.into_iter().try_fold(solver, SolverStep::with_surroundings)?,
        ));
        Ok(plan)
    }

    fn backprojecting(
        mut self,
        settings: &Settings,
        mut acquisition: Acquisition,
        is_offset: bool,
        scale: f64,
        seams: Option<Seams>,
    ) -> Result<Self> {
        let &Settings { method, interpolation, filter, pad, .. } = settings;
        if method == Method::Fourier && interpolation != Interpolation::Linear {
            return Err(Error::Parameter(
                "the Fourier method has only linear interpolation".into(),
            ));
        }
        self.offer(Smooth::needed(&acquisition));
        if let Some(helix) = Helix::new(acquisition.views()) {
            return self.along_helix(settings, (&helix, &acquisition), is_offset, scale);
        }
        if let Some(ideal) = self.rebinned(settings, &acquisition, seams)? {
            acquisition = self.rebinning(&acquisition, ideal);
        }
        let (orbit, is_planar) =
            (Orbit::new(acquisition.views())?, acquisition.kind() == Kind::Planar);
        is_offset.then(|| overlap(&orbit)).transpose()?;
        if !is_planar {
            self.push(Weigh::new(&orbit, &acquisition, is_offset, scale)?);
        }
        if is_offset {
            acquisition = acquisition.with_views(self.widen(&orbit, is_planar)?)?;
        }
        self.offer((filter != Filter::None).then(|| Ramp::new(filter, pad)));
        let geometry = acquisition
            .planar()
            .map(|plain| if is_offset { plain.over_full_turn() } else { plain.clone() });
        match (geometry, method) {
            (Some(geometry), Method::Fourier) => {
                self.push(Fourier::new(acquisition, geometry, scale))
            }
            (Some(geometry), _) => {
                if method == Method::Hierarchical {
                    self.notices.push(Notice::remark("in a plain parallel beam `method=hierarchical` gains nothing, so the direct method is used; `method=fourier` is faster"));
                }
                self.push(Backproject::new(acquisition, geometry, interpolation, scale))
            }
            (None, _) => {
                if let Some(Seams::Repeating(rows)) = seams
                    && rows != [0, 0]
                {
                    let taller = acquisition.with_views(acquisition.views().heightened(rows))?;
                    self.push(Rebin::in_passing(acquisition.views(), taller.views()));
                    acquisition = taller;
                }
                return Ok(self.summing(method, acquisition));
            }
        }
        Ok(self)
    }

    fn along_helix(
        mut self,
        settings: &Settings,
        (helix, acquisition): (&Helix, &Acquisition),
        is_offset: bool,
        scale: f64,
    ) -> Result<Self> {
        if settings.method == Method::Fourier || settings.interpolation != Interpolation::Linear {
            return Err(Error::Parameter(
                "a helix needs `method=direct` and `interpolation=linear`, or a solver".into(),
            ));
        }
        let upright = helix.upright()?;
        let (coverage, mut helix) =
            (Coverage::new(&upright, is_offset)?, upright.along_tangents()?);
        let sheared = acquisition.with_views(helix.views())?;
        self.push(Rebin::in_passing(acquisition.views(), sheared.views()));
        self.push(Weigh::helical(&helix, &sheared, is_offset, scale)?);
        if is_offset {
            helix = helix.on(&self.widen(&helix.orbit, false)?)?;
        }
        self.offer(
            (settings.filter != Filter::None).then(|| Ramp::new(settings.filter, settings.pad)),
        );
        self.push(Integrate::new(helix.orbit.width()));
        let windows = on_pool(|| Ok(coverage.windows(acquisition.volume(), &helix)?))?;
        Ok(self
            .summing(settings.method, acquisition.with_views(helix.views())?.with_windows(windows)))
    }

    fn rebinning(
        &mut self,
        from: &Acquisition,
        Rebinned { acquisition, seen_rows }: Rebinned,
    ) -> Acquisition {
        self.push(Rebin::new(from.views(), acquisition.views(), seen_rows));
        acquisition
    }

    fn summing(mut self, method: Method, mut acquisition: Acquisition) -> Self {
        match (method == Method::Hierarchical).then(|| Merging::choose(&acquisition)) {
Some(Some(merging)) => acquisition = acquisition.with_merging(merging),
Some(None) => self.notices.push(Notice::remark("`method=hierarchical` needs a circle whose views follow each other closely, so the direct method is used")),
None => {}
}
        self.masked = Some(acquisition.clone());
        self.push(Cone::new(acquisition));
        self
    }

    /// Widens the rows of a half acquisition, and returns its views on those. It also `blends` the
    /// two halves, unless their rays have been weighed already.
    fn widen(&mut self, orbit: &Orbit, blends: bool) -> Result<Views> {
        let mut overlap = overlap(orbit)?;
        let wide = Detector { columns: overlap.width, ..orbit.views.detector() };
        let views = orbit.views.regridded(wide, -(overlap.first as f64), [1, 1]);
        if !blends {
            overlap.weights.fill(1.0);
        }
        self.push(Widen(overlap));
        Ok(views)
    }

    /// The detector that frames must be resampled on first, if any.
    fn rebinned(
        &mut self,
        settings: &Settings,
        acquisition: &Acquisition,
        seams: Option<Seams>,
    ) -> Result<Option<Rebinned>> {
        let (orbit, is_fourier) =
            (Orbit::new(acquisition.views())?, settings.method == Method::Fourier);
        if (is_fourier || settings.interpolation != Interpolation::Linear)
            && acquisition.kind() != Kind::Planar
        {
            let what = acquisition.departure();
            match Rebinned::new(acquisition, if seams.is_some() { f64::INFINITY } else { 1.0 }) {
                Some(planar) => return Ok(Some(planar)),
                None if !is_fourier => return Err(Error::Parameter(format!("{what} needs `interpolation=linear`"))),
                None if !orbit.views.is_parallel() || orbit.axis.is_laminography => {
                    let text = format!("`method=fourier` cannot reconstruct {what}; use `method=direct`");
                    return Err(Error::Parameter(text));
                }
                None => self.notices.push(Notice::remark(
                    "the Fourier method needs slices that are square to the axis and centred on it, so the direct one is used",
                )),
            }
        }
        let upright =
            orbit.turned_upright().map(|views| acquisition.with_views(views)).transpose()?;
        Ok(upright
            .map(|acquisition| Rebinned { seen_rows: 0..acquisition.detector().rows, acquisition }))
    }

    /// Adds the steps on slices whose voxels have this much `noise`.
    pub(crate) fn finishing(mut self, settings: &Settings, noise: f64) -> Result<Self> {
        if let Some(strength) = settings.denoise {
            Denoise::passes(strength, noise)?.into_iter().for_each(|pass| self.push(pass));
        }
        self.offer(Rescale::asked(settings)?);
        Ok(self)
    }

    /// Adds an integer type's levels, which come last.
    pub(crate) fn storing(&self, levels: Option<Quantize>) -> Self {
        let mut plan = self.clone();
        plan.offer(levels);
        plan
    }

    /// What [`storing`](Plan::storing) would make of one slice, on the CPU.
    #[cfg(feature = "io")]
    pub(crate) fn stored(levels: Quantize, values: &[f32], monitor: &Monitor) -> Result<Vec<f32>> {
        Pass::new(vec![Arc::new(levels)], [1, 1, values.len()]).on_slices(0..1, values, monitor)
    }

    /// The shape of its whole result.
    pub(crate) fn shape(&self) -> Shape {
        match &self.solver {
            Some(solver) => Pass::new(self.after_solver.clone(), solver.shape()).output(),
            None => passes(&self.steps, self.input).last().map_or(self.input, Pass::output),
        }
    }

    /// Whether it ends in slices.
    pub(crate) fn has_slices(&self) -> bool {
        self.solver.is_some()
            || self.steps.iter().any(|step| matches!(step.needs(), Needs::Views(_) | Needs::Sum(_)))
    }

    /// Whether a solver finds all of its slices together.
    pub(crate) fn is_coupled(&self) -> bool {
        self.solver.as_ref().is_some_and(|solver| !solver.separates())
    }

    /// The rows of a shorter plan's result that these slices need.
    pub(crate) fn rows_after(&self, start: &Self, slices: &[usize]) -> Vec<usize> {
        rows_for(
            &passes(&self.steps[start.steps.len()..].into(), start.shape()),
            &self.passed(slices),
        )
    }

    /// The last pass's rows or slices that these of the result need.
    pub(super) fn passed(&self, result: &[usize]) -> Vec<usize> {
        self.solver.as_ref().map_or_else(|| result.into(), |solver| solver.rows_for(result))
    }
}

fn overlap(orbit: &Orbit) -> Result<Overlap> {
    if let Some(gap) = orbit.angles.over_full_turn().missing_wedge().map(f64::to_degrees) {
        return Err(Error::Data(format!(
            "a half acquisition needs a full turn, and the angles leave out {gap:.0}°"
        )));
    }
    orbit.overlap().ok_or_else(|| {
        let center = orbit.center();
        Error::Data(format!(
            "the axis is at column {center:.1}; as a half acquisition, the scan needs it two columns inside the detector"
        ))
    })
}

//! From a scan and its settings to their plan.

use std::ops::Range;

use backray_math::{
    Acquisition, Geometry, Interpolation, Paganin, Trajectory, Views, Volume, median,
};

use super::memory::default_budget;
use super::pose::Pose;
use crate::io::scan::binned_range;
use crate::io::scan::set::{Set, Shot};
use crate::io::{Scan, ScanGeometry};
use crate::recon::{Normalization, Plan, Projections, Resources, Seams, Series, Target};
use crate::settings::{Axis, InputKind, Method, Settings, Units};
use crate::steps::zingers::Zingers;
use crate::steps::{Calibration, FlatField};
use crate::{Error, Monitor, Notice, Result};

/// Tells what was assumed of a scan, and refuses one that lacks something.
pub(super) fn admit(scan: &Scan, monitor: &Monitor) -> Result<()> {
    scan.info().assumptions.iter().for_each(|assumption| monitor.warn(assumption));
    scan.check_complete()
}

/// A scan's frames with the plan that makes them binned attenuation, and what its flats leave of the budget.
pub(super) fn attenuation<'a>(
    settings: &Settings,
    scan: &Scan,
    resources: Resources<'a>,
) -> Result<(Projections<'static>, Resources<'a>)> {
    let frames = scan.projections.frames.clone();
    let zingers = Zingers::asked(settings, frames.shape()[1])?;
    let (calibration, held) =
        resources.clock.time("flats", || calibration(scan, zingers, resources))?;
    let how = Normalization {
        calibration,
        air_region: scan.air_region.as_ref().map(|[x, y]| [scan.as_read(x), y.clone()]),
        air_columns: scan.air_columns.as_ref().map(|columns| scan.as_read(columns)),
        kept: (scan.span() != scan.columns).then(|| scan.as_read(&scan.columns)),
        bin: scan.bin,
    };
    let plan = Plan::normalizing(&frames, how, settings, resources.monitor)?;
    Ok((Projections { frames, plan }, resources.without(held)))
}

/// Also returns the bytes of the budget that it holds.
fn calibration(
    scan: &Scan,
    zingers: Option<Zingers>,
    resources: Resources<'_>,
) -> Result<(Calibration, usize)> {
    match scan.info().input_kind {
        InputKind::Attenuation => return Ok((Calibration::Attenuation, 0)),
        InputKind::Transmission => return Ok((Calibration::Transmission, 0)),
        InputKind::Counts => {}
    }
    let series = scan.flats.iter().map(|(_, Set { frames, shots })| {
        let doses = shots.iter().map(Shot::dose);
        let dose =
            if zingers.is_some() { median(doses) } else { doses.sum::<f64>() / shots.len() as f64 };
        Series { frames: &**frames, dose: dose as f32 }
    });
    let ([_, rows, columns], darks) =
        (scan.projections.frames.shape(), scan.darks.as_ref().map(|darks| &*darks.frames));
    let (flat_field, held) =
        FlatField::new([rows, columns], &Vec::from_iter(series), darks, zingers, resources)?;
    let exposure = |shot: &Shot| [scan.between_flats(shot), shot.dose() as f32];
    let exposures = scan.projections.shots.iter().map(exposure).collect();
    Ok((Calibration::Counts(FlatField { exposures, ..flat_field }), held))
}

/// A scan, with the settings that say what to make of it.
#[derive(Clone)]
pub(super) struct Setup<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    /// The volume's slices that the job is for.
    pub(super) slices: Range<usize>,
    /// A voxel's side in metres.
    pub(super) voxel: Option<f64>,
    /// How many of what `rows` counts make a slice.
    pub(super) rows_per_slice: usize,
    /// Whether a solver finds only those slices, though they would differ with more around them.
    pub(super) is_preview: bool,
}

impl<'a> Setup<'a> {
    /// Before its pose is known.
    pub(super) fn new(settings: &'a Settings, scan: &'a Scan) -> Result<Self> {
        Self::posed(settings, scan, None)
    }

    pub(super) fn posed(
        settings: &'a Settings,
        scan: &'a Scan,
        pose: Option<&Pose>,
    ) -> Result<Self> {
        let guess = Pose::provisional(settings, scan);
        let mut setup = Self {
            settings,
            scan,
            slices: 0..0,
            voxel: None,
            rows_per_slice: scan.bin[0],
            is_preview: false,
        };
        let (trajectory, mut rows) =
            (setup.trajectory(pose.unwrap_or(&guess))?, scan.info().shape[1]);
        setup.voxel = setup.unit();
        if settings.counts_voxels(&trajectory) {
            let whole = Settings { roi: None, ..settings.clone() };
            let grid = whole.grid(&trajectory, setup.unit(), 0, 1)?;
            let is_offset =
                pose.is_some_and(|pose| settings.half_acquisition || pose.found.is_offset);
            let volume = trajectory.volume(scan.height(), &grid, is_offset)?;
            setup.voxel = settings.voxel_size.or(setup.unit().map(|unit| unit * volume.voxel));
            (rows, setup.rows_per_slice) = (volume.shape[0], 1);
        }
        let asked = settings.scan.rows.clone().unwrap_or(0..rows);
        let within = |asked, rows| binned_range("rows", asked, rows, setup.rows_per_slice);
        let may_lie = pose.is_none()
            && settings.scan.axis == Axis::Auto
            && !settings.as_given
            && !scan.is_turned;
        let slices = match within(asked.clone(), rows) {
            // They may turn out to count the pictures' columns.
            Err(_) if may_lie && within(asked, scan.info().shape[2]).is_ok() => {
                within(0..rows, rows)
            }
            slices => slices,
        };
        Ok(Self { slices: slices?, ..setup })
    }

    /// What its trajectory's lengths count, in metres.
    fn unit(&self) -> Option<f64> {
        if self.scan.has_table() { Some(1.0) } else { self.pixel() }
    }

    /// A binned pixel's width at the axis, in metres.
    fn pixel(&self) -> Option<f64> {
        Some(self.scan.info().geometry.pixel_size? * self.scan.bin[1] as f64)
    }

    pub(super) fn trajectory(&self, pose: &Pose) -> Result<Trajectory> {
        let scan = self.scan;
        if let Some([all, _]) = scan.views() {
            return Ok(Trajectory::Table(all));
        }
        let geometry = Geometry::new(scan.shape()[2], pose.angles(scan)?)?
            .with_center(scan.binned_column(pose.center))?;
        Ok(Trajectory::Circle(geometry, pose.beam(self.settings, scan, scan.bin)?))
    }

    /// Also says whether the halves of a full turn are joined.
    pub(super) fn volume(&self, trajectory: &Trajectory, pose: &Pose) -> Result<(Volume, bool)> {
        let half_acquisition = self.settings.half_acquisition || pose.found.is_offset;
        let (scan, settings) = (self.scan, Settings { half_acquisition, ..self.settings.clone() });
        let grid = settings.grid(trajectory, self.unit(), scan.columns.len(), scan.bin[1])?;
        let is_offset = half_acquisition || trajectory.shows_offset();
        Ok((trajectory.volume(scan.height(), &grid, is_offset)?, is_offset))
    }

    /// That volume among the views.
    pub(super) fn acquisition(&self, pose: &Pose) -> Result<(Acquisition, bool)> {
        let trajectory = self.trajectory(pose)?;
        let (volume, is_offset) = self.volume(&trajectory, pose)?;
        let views = match (self.scan.views(), trajectory) {
            // The volume is that of all views, so that it is the same before the survey and after.
            (Some([_, left]), _) | (None, Trajectory::Table(left)) => left,
            (None, Trajectory::Circle(geometry, beam)) => {
                Views::circle(&geometry, self.scan.height(), &beam)?
            }
        };
        Ok((Acquisition::new(views, volume)?, is_offset))
    }

    /// The shape of its binned attenuation, with no values, to size work by.
    pub(super) fn outline(&self) -> Projections<'static> {
        let [angles, _, columns] = self.scan.shape();
        Projections::outline([angles, self.scan.height(), columns], self.scan.bin)
    }

    /// Adds the corrections to attenuation's plan, but for beam hardening, which may wait for the pose.
    pub(super) fn corrected(
        &self,
        attenuation: &Projections<'static>,
    ) -> Result<Projections<'static>> {
        Ok(attenuation.with(attenuation.plan.correcting(
            &Settings { beam_hardening: None, ..self.settings.clone() },
            self.phase_filter()?,
            None,
        )?))
    }

    /// Adds the way from there to slices.
    pub(super) fn reconstructed(
        &self,
        corrected: &Projections<'static>,
        pose: &Pose,
    ) -> Result<Projections<'static>> {
        self.reconstructed_in(corrected, pose, self.acquisition(pose)?, None)
    }

    /// The same into an acquisition's volume, with whether the halves of a full turn are joined.
    pub(super) fn reconstructed_in(
        &self,
        corrected: &Projections<'static>,
        pose: &Pose,
        volume: (Acquisition, bool),
        seams: Option<Seams>,
    ) -> Result<Projections<'static>> {
        let plan = self.sliced(&self.linearized(&corrected.plan, pose)?, pose, volume, seams)?;
        // A plan that only sizes the work is made before the noise is known.
        Ok(corrected.with(plan.finishing(self.settings, pose.found.noise.unwrap_or(1.0))?))
    }

    pub(super) fn linearized(&self, plan: &Plan, pose: &Pose) -> Result<Plan> {
        let found = pose
            .found
            .beam_hardening
            .as_deref()
            .filter(|_| self.settings.is_auto("beam_hardening"));
        plan.linearizing(found.or(self.settings.beam_hardening.as_deref()))
    }

    /// A plan of projections, with the way to plain slices.
    pub(super) fn sliced(
        &self,
        plan: &Plan,
        pose: &Pose,
        (acquisition, is_offset): (Acquisition, bool),
        seams: Option<Seams>,
    ) -> Result<Plan> {
        let scale = match (self.settings.units, self.voxel) {
            (Units::Pixel, _) => 1.0,
            (Units::Cm, Some(voxel)) => 0.01 / voxel,
            (Units::Cm, None) => {
                return Err(Error::Data(
                    "`units=cm` needs `pixel_size`, which the scan does not give".into(),
                ));
            }
        };

        let surroundings = (self.settings.method.is_iterative() && !self.is_preview)
            .then(|| self.settings.memory.unwrap_or_else(default_budget));
        let target = || Target {
            acquisition: acquisition.clone(),
            is_offset,
            scale,
            slices: self.slices.clone(),
            surroundings,
            seams,
        };
        match plan.reconstructing(self.settings, target()) {
            // Who chose the method did not know of the views that were found.
            Err(Error::Parameter(why))
                if pose.found.changes_views() && !self.settings.method.is_iterative() =>
            {
                let usual = Settings {
                    method: Method::Direct,
                    interpolation: Interpolation::Linear,
                    ..self.settings.clone()
                };
                let mut plan = plan.reconstructing(&usual, target())?;
                let why = why.split(';').next().unwrap_or_default();
                plan.notices.push(Notice::remark(format!(
                    "{why}, so the direct method is used, with linear interpolation"
                )));
                Ok(plan)
            }
            plan => plan,
        }
    }

    fn phase_filter(&self) -> Result<Option<Paganin>> {
        let &Self { settings, scan, .. } = self;
        let Some(delta_beta) = settings.paganin else {
            return Ok(None);
        };
        if scan.info().geometry.pixel_aspect.is_some() {
            return Err(Error::Data("`paganin` needs square pixels".into()));
        }
        let ScanGeometry { source_to_axis, source_to_detector, .. } = scan.info().geometry;
        let behind = source_to_detector.zip(source_to_axis).map(|(detector, axis)| detector - axis);
        // A cone's fringes are those of a parallel beam at a distance shorter by the magnification.
        let behind = behind.filter(|&behind| behind > 1e-9);
        let distance = settings.distance.or(behind).or(scan.info().distance);
        let distance = distance
            .map(|distance| distance / (1.0 + source_to_axis.map_or(0.0, |axis| distance / axis)));
        let known = [settings.energy.or(scan.info().energy), distance, self.pixel()];
        let [Some(energy), Some(distance), Some(pixel)] = known else {
            let lacking = ["`energy`", "`distance`", "`pixel_size`"]
                .into_iter()
                .zip(known)
                .filter(|(_, value)| value.is_none());
            let lacking: Vec<_> = lacking.map(|(name, _)| name).collect();
            return Err(Error::Data(format!(
                "`paganin` needs {}, which the scan does not give",
                lacking.join(" and ")
            )));
        };
        Ok(Some(Paganin::new(delta_beta, energy, distance, pixel)?))
    }
}

//! From settings to the steps that they ask for.

use std::sync::Arc;

use backray_math::{Geometry, Paganin, median};

use super::memory::default_budget;
use super::pose::Pose;
use crate::io::scan::binned_range;
use crate::io::scan::set::{Set, Shot};
use crate::io::{Scan, ScanGeometry};
use crate::recon::{Projections, Reconstruction, Resources, Series};
use crate::settings::{Direction, InputKind, Settings, Units};
use crate::steps::air::{Air, Levels};
use crate::steps::bin::{Bin, Keep};
use crate::steps::crop::Crop;
use crate::steps::normalize::Normalize;
use crate::steps::zingers::Zingers;
use crate::steps::{Calibration, FlatField, Steps};
use crate::threads::on_pool;
use crate::{Error, Monitor, Result, Solver};

impl Scan {
    /// Tells what was assumed, and refuses a scan that lacks something.
    pub(crate) fn admit(&self, monitor: &Monitor) -> Result<()> {
        self.info().assumptions.iter().for_each(|assumption| monitor.warn(assumption));
        self.complete().map(drop)
    }

    /// Also returns the bytes of the budget that it holds.
    fn calibration(
        &self,
        zingers: Option<Zingers>,
        resources: Resources<'_>,
    ) -> Result<(Calibration, usize)> {
        match self.info().input_kind {
            InputKind::Attenuation => return Ok((Calibration::Attenuation, 0)),
            InputKind::Transmission => return Ok((Calibration::Transmission, 0)),
            InputKind::Counts => {}
        }
        let series = self.flats.iter().map(|(_, Set { frames, shots })| {
            let doses = shots.iter().map(Shot::dose);
            let dose = if zingers.is_some() {
                median(doses)
            } else {
                doses.sum::<f64>() / shots.len() as f64
            };
            Series { frames: &**frames, dose: dose as f32 }
        });
        let ([_, rows, columns], darks) =
            (self.projections.frames.shape(), self.darks.as_ref().map(|darks| &*darks.frames));
        let (flat_field, held) =
            FlatField::new([rows, columns], &Vec::from_iter(series), darks, zingers, resources)?;
        let exposure = |shot: &Shot| [self.between_flats(shot), shot.dose() as f32];
        let exposures = self.projections.shots.iter().map(exposure).collect();
        Ok((Calibration::Counts(FlatField { exposures, ..flat_field }), held))
    }
}

impl Settings {
    /// A scan's projections as binned attenuation, and what its flats leave of the budget.
    pub(super) fn attenuation<'a>(
        &self,
        scan: &Scan,
        resources: Resources<'a>,
    ) -> Result<(Projections<'static>, Resources<'a>)> {
        let zingers = self.zingers_of(scan)?;
        let (calibration, held) =
            resources.clock.time("flats", || scan.calibration(zingers, resources))?;
        let (is_attenuation, frames) =
            (scan.info().input_kind == InputKind::Attenuation, scan.projections.frames.clone());
        if scan.air_columns.is_none() && scan.air_region.is_none() && scan.bin == [1, 1] {
            return Ok((
                Projections::new(frames, vec![Arc::new(Normalize::new(calibration))]),
                resources.without(held),
            ));
        }
        let [before, after] = Normalize::halves(calibration);
        let mut steps: Steps = vec![Arc::new(before)];
        if let Some([x, y]) = &scan.air_region {
            let region = [scan.as_read(x), y.clone()];
            let flat = Projections::new(frames.clone(), steps.clone()).frames;
            let levels = on_pool(|| Levels::of_region(&*flat, region, resources.monitor))?;
            steps.push(Arc::new(Air { levels, is_attenuation }));
        }
        if let Some(columns) = scan.air_columns.as_ref().map(|air| scan.as_read(air)) {
            steps.push(Arc::new(Air { levels: Levels::Columns(columns), is_attenuation }));
        }
        if scan.span() != scan.columns {
            steps.push(Arc::new(Crop(scan.as_read(&scan.columns))));
        }
        if scan.bin != [1, 1] {
            if let Some(mut zingers) = zingers {
                // A bin would dilute a spot until it could not be found.
                zingers.in_transmission = !is_attenuation;
                steps.push(Arc::new(zingers));
            }
            let keep = if is_attenuation { Keep::Finite } else { Keep::Lit };
            steps.push(Arc::new(Bin { factors: scan.bin, keep }));
        }
        steps.push(Arc::new(after));
        Ok((Projections::new(frames, steps), resources.without(held)))
    }

    pub(super) fn zingers_of(&self, scan: &Scan) -> Result<Option<Zingers>> {
        let height = scan.projections.frames.shape()[1];
        Zingers::asked(self.zingers, self.zinger_size, self.zinger_threshold, height)
    }

    /// A voxel's side in metres.
    pub(super) fn voxel(&self, scan: &Scan) -> Option<f64> {
        Some(scan.info().geometry.pixel_size? * scan.bin[1] as f64)
    }

    fn phase_filter(&self, scan: &Scan) -> Result<Option<Paganin>> {
        let Some(delta_beta) = self.paganin else {
            return Ok(None);
        };
        let ScanGeometry { source_to_axis, source_to_detector, .. } = scan.info().geometry;
        let behind = source_to_detector.zip(source_to_axis).map(|(detector, axis)| detector - axis);
        // A cone's fringes are those of a parallel beam at a distance shorter by the magnification.
        let distance = self.distance.or(behind).or(scan.info().distance);
        let distance = distance
            .map(|distance| distance / (1.0 + source_to_axis.map_or(0.0, |axis| distance / axis)));
        let known = [self.energy.or(scan.info().energy), distance, self.voxel(scan)];
        let [Some(energy), Some(distance), Some(voxel)] = known else {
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
        Ok(Some(Paganin::new(delta_beta, energy, distance, voxel)?))
    }

    /// All that follows normalisation.
    pub(super) fn reconstruction(&self, scan: &Scan, pose: Pose) -> Result<Reconstruction> {
        let (columns, factor) = (scan.shape()[2], scan.bin[1]);
        let center = (pose.center - scan.columns.start as f64 + 0.5) / factor as f64 - 0.5;
        let angles = scan.complete()?;
        let angles =
            if pose.direction == Direction::Reverse { angles.negated() } else { angles.clone() };
        let geometry = Geometry::new(columns, angles)?.with_center(center)?;
        let scale = match (self.units, self.voxel(scan)) {
            (Units::Pixel, _) => 1.0,
            (Units::Cm, Some(voxel)) => 0.01 / voxel,
            (Units::Cm, None) => {
                return Err(Error::Data(
                    "`units=cm` needs `pixel_size`, which the scan does not give".into(),
                ));
            }
        };
        let paganin = self.phase_filter(scan)?;
        let mut reconstruction = self.applied_to(geometry, scan.columns.len(), factor)?;
        if scan.bin != [1, 1] {
            // They have gone before binning.
            reconstruction = reconstruction.zingers(false).zinger_size(None).zinger_threshold(None);
        }
        if self.method.solver().is_some() && scan.rows.len() < scan.height() {
            reconstruction.surroundings = Some(self.memory.unwrap_or_else(default_budget));
        }
        Ok(reconstruction.scale(scale).paganin(paganin).beam(self.beam_of(scan, pose.tilt)?))
    }

    /// The settings that need no scan, for a detector of `columns` that was binned by `factor`.
    #[doc(hidden)]
    pub fn applied_to(
        &self,
        geometry: Geometry,
        columns: usize,
        factor: usize,
    ) -> Result<Reconstruction> {
        let mut geometry = geometry.with_mask(!self.no_mask);
        if let Some([x, y]) = self.roi.clone() {
            if self.half_acquisition && !geometry.is_sized() {
                geometry = geometry.widened()?;
            }
            let side = if geometry.is_sized() { geometry.size() * factor } else { columns };
            geometry = geometry.with_roi(
                binned_range("roi", x, side, factor)?,
                binned_range("roi", y, side, factor)?,
            )?;
        }
        let method =
            Reconstruction::new(&geometry).method(self.method).interpolation(self.interpolation);
        let solver = self.method.solver().map(|solver| {
            let solver =
                solver.nonnegative(self.nonnegative).tv_weight(self.tv_weight.unwrap_or(1.0));
            (self.iterations.into_iter().fold(solver, Solver::iterations).recipe, self.projector)
        });
        let method = method.solver(solver);
        let filtered =
            method.filter(self.filter).pad(self.pad).half_acquisition(self.half_acquisition);
        Ok(filtered
            .zingers(self.zingers)
            .zinger_size(self.zinger_size)
            .zinger_threshold(self.zinger_threshold)
            .rings(self.rings)
            .ring_size(self.ring_size.map(|size| size.div_ceil(factor)))
            .beam_hardening(self.beam_hardening.as_deref().unwrap_or_default()))
    }
}

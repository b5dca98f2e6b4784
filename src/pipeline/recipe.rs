//! From settings to the steps that they ask for.

use std::sync::Arc;

use backray_math::{Geometry, Paganin};

use super::pose::Pose;
use crate::io::scan::binned_range;
use crate::io::{Scan, ScanGeometry};
use crate::recon::{Projections, Reconstruction, Resources};
use crate::settings::{Direction, InputKind, Settings, Units};
use crate::steps::air::{Air, Levels};
use crate::steps::bin::{Bin, Keep};
use crate::steps::normalize::Normalize;
use crate::steps::{Calibration, FlatField, Series, Steps};
use crate::threads::on_pool;
use crate::{Error, Monitor, Result};

impl Scan {
    /// Tells what was assumed, and refuses a scan that lacks something.
    pub(crate) fn admit(&self, monitor: &Monitor) -> Result<()> {
        self.info().assumptions.iter().for_each(|assumption| monitor.warn(assumption));
        self.complete().map(drop)
    }

    fn calibration(&self, zingers: bool) -> Result<Calibration> {
        let [_, rows, columns] = self.projections.shape();
        let series =
            self.flats.iter().map(|(before, frames)| Series { frames: &**frames, before: *before });
        Ok(match self.info().input_kind {
            InputKind::Attenuation => Calibration::Attenuation,
            InputKind::Transmission => Calibration::Transmission,
            InputKind::Counts => Calibration::Counts(FlatField::new(
                [rows, columns],
                &Vec::from_iter(series),
                self.darks.as_deref(),
                zingers,
            )?),
        })
    }
}

impl Settings {
    /// A scan's projections as binned attenuation.
    pub(super) fn attenuation(
        &self,
        scan: &Scan,
        resources: Resources<'_>,
    ) -> Result<Projections<'static>> {
        let calibration =
            resources.clock.time("flats", || on_pool(|| scan.calibration(self.zingers)))?;
        let (is_attenuation, frames) =
            (scan.info().input_kind == InputKind::Attenuation, scan.projections.clone());
        if scan.air_columns.is_none() && self.scan.air_region.is_none() && scan.bin == [1, 1] {
            return Ok(Projections::new(frames, vec![Arc::new(Normalize::new(calibration))]));
        }
        let [before, after] = Normalize::halves(calibration);
        let mut steps: Steps = vec![Arc::new(before)];
        if let Some([x, y]) = self.scan.air_region.clone() {
            let [_, rows, columns] = frames.shape();
            let region = [
                binned_range("air_region", x, columns, 1)?,
                binned_range("air_region", y, rows, 1)?,
            ];
            let flat = Projections::new(frames.clone(), steps.clone()).frames;
            let levels = on_pool(|| Levels::of_region(&*flat, region, resources.monitor))?;
            steps.push(Arc::new(Air { levels, is_attenuation }));
        }
        if let Some(columns) = scan.air_columns.clone() {
            steps.push(Arc::new(Air { levels: Levels::Columns(columns), is_attenuation }));
        }
        if scan.bin != [1, 1] {
            let keep = if is_attenuation { Keep::Finite } else { Keep::Lit };
            steps.push(Arc::new(Bin { factors: scan.bin, keep }));
        }
        steps.push(Arc::new(after));
        Ok(Projections::new(frames, steps))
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
        let center = (pose.center + 0.5) / factor as f64 - 0.5;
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
        Ok(self
            .applied_to(geometry, scan.info().shape[2], factor)?
            .scale(scale)
            .paganin(paganin)
            .beam(self.beam_of(scan, pose.tilt)?))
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
        let filtered =
            method.filter(self.filter).pad(self.pad).half_acquisition(self.half_acquisition);
        Ok(filtered.zingers(self.zingers).rings(self.rings))
    }
}

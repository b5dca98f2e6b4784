//! From settings to the steps that they ask for.

use std::sync::Arc;

use backray_math::{Geometry, Paganin};

use crate::io::Scan;
use crate::io::scan::binned_range;
use crate::recon::{Projections, Reconstruction, Resources};
use crate::settings::{InputKind, Settings, Units};
use crate::steps::air::Air;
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

    /// Its projections as binned attenuation. `zingers` removes those of the flats.
    pub(super) fn attenuation(
        &self,
        zingers: bool,
        resources: Resources<'_>,
    ) -> Result<Projections<'static>> {
        let calibration =
            resources.clock.time("flats", || on_pool(|| self.calibration(zingers)))?;
        let is_attenuation = self.info().input_kind == InputKind::Attenuation;
        let mut steps = Steps::new();
        if let Some(columns) = self.air_columns.clone() {
            steps.push(Arc::new(Air { columns, is_attenuation }));
        }
        if self.bin != [1, 1] {
            let keep = if is_attenuation { Keep::Finite } else { Keep::Lit };
            steps.push(Arc::new(Bin { factors: self.bin, keep }));
        }
        if steps.is_empty() {
            steps.push(Arc::new(Normalize::new(calibration)));
        } else {
            let [before, after] = Normalize::halves(calibration);
            steps.insert(0, Arc::new(before));
            steps.push(Arc::new(after));
        }
        Ok(Projections::new(self.projections.clone(), steps))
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
    /// A voxel's side in metres.
    pub(super) fn voxel(&self, scan: &Scan) -> Option<f64> {
        Some(self.pixel_size.or(scan.info().pixel_size)? * scan.bin[1] as f64)
    }

    fn phase_filter(&self, scan: &Scan) -> Result<Option<Paganin>> {
        let Some(delta_beta) = self.paganin else {
            return Ok(None);
        };
        let known = [
            self.energy.or(scan.info().energy),
            self.distance.or(scan.info().distance),
            self.voxel(scan),
        ];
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

    /// All that follows normalisation, for an axis at a detector column.
    pub(super) fn reconstruction(&self, scan: &Scan, center: f64) -> Result<Reconstruction> {
        let (columns, factor) = (scan.shape()[2], scan.bin[1]);
        let center = (center + 0.5) / factor as f64 - 0.5;
        let geometry = Geometry::new(columns, scan.complete()?.clone())?.with_center(center)?;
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
        Ok(self.applied_to(geometry, scan.info().shape[2], factor)?.scale(scale).paganin(paganin))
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

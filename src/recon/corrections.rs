use std::sync::Arc;

use backray_math::Paganin;
use rayon::prelude::*;

use super::remedies::Remedies;
use super::{Clock, Device, Output, Projections, Report, Resources, Series};
use crate::frames::{Frames, InMemory, Lines, check_len};
use crate::steps::normalize::Normalize;
use crate::steps::rings::Decision;
use crate::steps::{Calibration, FlatField};
use crate::{Error, Monitor, Result};

/// Corrects projections without reconstructing them. The result is attenuation.
///
/// The steps that are asked for run in this order: flats and darks, bad pixels (always), zingers,
/// phase retrieval, rings, beam hardening.
///
/// ```
/// use backray::{Corrections, Device};
///
/// let (counts, flats, darks) = ([60.0, 0.0, 60.0], [110.0; 3], [10.0; 3]);
/// let mut attenuation = [0.0; 3];
/// let report = Corrections::new().flats(&flats).darks(&darks).run(&Device::cpu(), &counts, [1, 1, 3], &mut attenuation)?;
/// assert_eq!((attenuation, report.filled_pixels), ([2f32.ln(); 3], 1));
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Corrections<'a> {
    flats: Option<&'a [f32]>,
    darks: Option<&'a [f32]>,
    remedies: Remedies,
    monitor: Monitor,
}

impl<'a> Corrections<'a> {
    /// Only fills bad pixels, in projections that are attenuation already.
    pub fn new() -> Self {
        Self::default()
    }

    /// One or more flat frames. The projections are then counts.
    pub fn flats(self, flats: &'a [f32]) -> Self {
        Self { flats: Some(flats), ..self }
    }

    /// One or more dark frames.
    pub fn darks(self, darks: &'a [f32]) -> Self {
        Self { darks: Some(darks), ..self }
    }

    /// Removes bright spots and short tracks from the projections, the flats and the darks.
    pub fn zingers(self, zingers: bool) -> Self {
        Self { remedies: Remedies { zingers, ..self.remedies }, ..self }
    }

    /// Retrieves the phase.
    pub fn paganin(self, paganin: Option<Paganin>) -> Self {
        Self { remedies: Remedies { paganin, ..self.remedies }, ..self }
    }

    /// Removes stripes, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        Self { remedies: Remedies { rings: strength, ..self.remedies }, ..self }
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

    /// Replaces the diagnosis of stripes, so that the kernels around it can be tested alone.
    #[doc(hidden)]
    pub fn ring_decision(self, decision: Decision) -> Self {
        Self { remedies: Remedies { ring_decision: Some(decision), ..self.remedies }, ..self }
    }

    /// Reports progress, and can stop the work.
    pub fn monitor(self, monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..self }
    }

    /// Corrects `projections` into `out`. Both have `shape`, which is (angles, rows, columns).
    pub fn run(
        &self,
        device: &Device,
        projections: &[f32],
        shape: [usize; 3],
        out: &mut [f32],
    ) -> Result<Report> {
        let frames = InMemory::new("projections", projections, shape)?;
        check_len("results", out.len(), shape)?;
        let steps = self.remedies.steps(shape[1])?;
        let (clock, rows) = (Clock::default(), Vec::from_iter(0..shape[1]));
        let resources = Resources::unbounded(&self.monitor, &clock);
        let calibration = self.calibration([shape[1], shape[2]], resources)?;
        let counts =
            Projections::new(Arc::new(frames), vec![Arc::new(Normalize::new(calibration))]);

        let out = Lines::new(out, shape[1] * shape[2]);
        let deliver = |output: Output<'_>| {
            output
                .frames()
                .for_each(|(angle, rows)| out.put(angle, output.rows.start * shape[2], rows));
            Ok(())
        };
        let ready = counts.then(steps).ready_for(&rows, &|| Ok(device.clone()), resources)?;
        let report = ready.run(device, &rows, "correcting", resources, &deliver)?;
        report.tell(&self.monitor);
        Ok(report)
    }

    fn calibration(
        &self,
        [rows, columns]: [usize; 2],
        resources: Resources<'_>,
    ) -> Result<Calibration> {
        let stack = |what, values: &'a [f32]| {
            InMemory::new(what, values, [values.len() / (rows * columns), rows, columns])
        };
        let darks = self.darks.map(|darks| stack("darks", darks)).transpose()?;
        let Some(flats) = self.flats else {
            return darks.map_or(Ok(Calibration::Attenuation), |_| {
                Err(Error::Parameter("darks need flats too".into()))
            });
        };
        let series = [Series { frames: &stack("flats", flats)?, dose: 1.0 }];
        let darks = darks.as_ref().map(|darks| darks as &dyn Frames);
        let zingers = self.remedies.zingers(rows)?;
        Ok(Calibration::Counts(
            FlatField::new([rows, columns], &series, darks, zingers, resources)?.0,
        ))
    }
}

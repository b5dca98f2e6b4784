use std::sync::Arc;

use backray_math::Paganin;
use rayon::prelude::*;

use super::{Clock, Device, Executor, Output, Plan, Projections, Report, Resources, Series};
use crate::frames::{Frames, InMemory, Lines, check_len};
use crate::settings::Settings;
use crate::steps::rings::Decision;
use crate::steps::zingers::Zingers;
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
    /// Those of its steps.
    settings: Settings,
    paganin: Option<Paganin>,
    ring_decision: Option<Decision>,
    monitor: Monitor,
}

impl<'a> Corrections<'a> {
    /// Only fills bad pixels, in projections that are attenuation already.
    pub fn new() -> Self {
        Self::default()
    }

    /// With the options of steps that `settings` has.
    #[doc(hidden)]
    pub fn with_settings(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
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
        Self { settings: Settings { zingers, ..self.settings }, ..self }
    }

    /// Retrieves the phase.
    pub fn paganin(self, paganin: Option<Paganin>) -> Self {
        Self { paganin, ..self }
    }

    /// Removes stripes, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        Self { settings: Settings { rings: strength, ..self.settings }, ..self }
    }

    /// The longest spot to remove, from 1 to 15 pixels. It is 5 by default, and turns `zingers` on.
    pub fn zinger_size(self, zinger_size: Option<usize>) -> Self {
        Self { settings: Settings { zinger_size, ..self.settings }, ..self }
    }

    /// How far a spot's attenuation must be below its surroundings'. It is 0.1 by default, and turns
    /// `zingers` on.
    pub fn zinger_threshold(self, zinger_threshold: Option<f64>) -> Self {
        Self { settings: Settings { zinger_threshold, ..self.settings }, ..self }
    }

    /// The widest stripe to remove, in columns. It is 64 by default, and turns `rings` on.
    pub fn ring_size(self, ring_size: Option<usize>) -> Self {
        Self { settings: Settings { ring_size, ..self.settings }, ..self }
    }

    /// Undoes beam hardening. With C2, C3 and so on, an attenuation p becomes p + C2·p² + C3·p³ + ….
    pub fn beam_hardening(self, coefficients: &[f64]) -> Self {
        Self {
            settings: Settings { beam_hardening: Some(coefficients.into()), ..self.settings },
            ..self
        }
    }

    /// Replaces the diagnosis of stripes, so that the kernels around it can be tested alone.
    #[doc(hidden)]
    pub fn ring_decision(self, decision: Decision) -> Self {
        Self { ring_decision: Some(decision), ..self }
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

        let (clock, rows) = (Clock::default(), Vec::from_iter(0..shape[1]));
        let resources = Resources::unbounded(&self.monitor, &clock);
        let calibration = self.calibration([shape[1], shape[2]], resources)?;
        let plan = Plan::calibrating(shape, calibration).correcting(
            &self.settings,
            self.paganin,
            self.ring_decision,
        )?;
        let work = Projections { frames: Arc::new(frames), plan };

        let out = Lines::new(out, shape[1] * shape[2]);
        let deliver = |output: Output<'_>| {
            output
                .frames()
                .for_each(|(angle, rows)| out.put(angle, output.rows.start * shape[2], rows));
            Ok(())
        };
        let report =
            Executor::default().run(&work, &rows, "correcting", device, resources, &deliver)?;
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
        let zingers = Zingers::asked(&self.settings, rows)?;
        Ok(Calibration::Counts(
            FlatField::new([rows, columns], &series, darks, zingers, resources)?.0,
        ))
    }
}

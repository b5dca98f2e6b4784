use backray_math::paganin::Paganin;
use rayon::prelude::*;

use super::{
    Block, Clock, Cut, Device, Input, Profile, Report, Running, Stage, Stream, rings_stage,
};
use crate::frames::{Frames, InMemory, Lines, check_len};
use crate::prep::{Calibration, FlatField, Series};
use crate::{Error, Monitor, Result};

/// Corrects projections without reconstructing them. The result is attenuation.
///
/// The steps that are asked for run in this order: flats and darks, bad pixels (always), zingers,
/// phase retrieval, rings.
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
    zingers: bool,
    paganin: Option<Paganin>,
    rings: Option<f64>,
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

    /// Removes single bright pixels from the projections and the flats.
    pub fn zingers(self, zingers: bool) -> Self {
        Self { zingers, ..self }
    }

    /// Retrieves the phase.
    pub fn paganin(self, paganin: Option<Paganin>) -> Self {
        Self { paganin, ..self }
    }

    /// Removes stripes, with a strength of which 1 suits most scans.
    pub fn rings(self, strength: Option<f64>) -> Self {
        Self { rings: strength, ..self }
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
        let rings = self.rings.map(rings_stage).transpose()?;
        Running::with(&self.monitor, &Clock::default(), Profile::Off, |running| {
            let calibration = running.pool.install(|| self.calibration([shape[1], shape[2]]))?;
            let input = Input { frames: &frames, calibration: &calibration };
            let mut stages = Vec::from_iter(self.zingers.then_some(Stage::Zingers(shape[1])));
            // Phase retrieval needs whole projections, and rings whole sinograms.
            let Some(paganin) = self.paganin else {
                stages.extend(rings);
                return pass(device, input, &stages, Cut::Rows, running, out);
            };
            stages.push(Stage::Paganin(paganin));
            let report = pass(device, input, &stages, Cut::Angles, running, out)?;
            if let Some(rings) = rings {
                let retrieved = out.to_vec();
                let frames = InMemory::new("projections", &retrieved, shape)?;
                pass(
                    device,
                    Input { frames: &frames, calibration: &Calibration::Attenuation },
                    &[rings],
                    Cut::Rows,
                    running,
                    out,
                )?;
            }
            Ok(report)
        })
    }

    fn calibration(&self, [rows, columns]: [usize; 2]) -> Result<Calibration> {
        let stack = |what, values: &'a [f32]| {
            InMemory::new(what, values, [values.len() / (rows * columns), rows, columns])
        };
        let darks = self.darks.map(|darks| stack("darks", darks)).transpose()?;
        let Some(flats) = self.flats else {
            return darks.map_or(Ok(Calibration::Attenuation), |_| {
                Err(Error::Parameter("darks need flats too".into()))
            });
        };
        let series = [Series { frames: &stack("flats", flats)?, before: 0 }];
        let darks = darks.as_ref().map(|darks| darks as &dyn Frames);
        Ok(Calibration::Counts(FlatField::new([rows, columns], &series, darks, self.zingers)?))
    }
}

fn pass(
    device: &Device,
    input: Input<'_>,
    stages: &[Stage],
    cut: Cut,
    running: &Running<'_>,
    out: &mut [f32],
) -> Result<Report> {
    let [angles, rows, columns] = input.frames.shape();
    let count = if cut == Cut::Rows { rows } else { angles };
    let out = Lines::new(out, rows * columns);
    let deliver = |block: Block<'_>| {
        let (angles, rows) =
            if cut == Cut::Rows { (0..angles, block.range) } else { (block.range, 0..rows) };
        let frames = angles.into_par_iter().zip(block.values.par_chunks(block.shape[1] * columns));
        frames.for_each(|(angle, frame)| {
            out.put(angle, rows.start * columns, &frame[..rows.len() * columns])
        });
        Ok(())
    };
    let mut stream = running
        .pool
        .install(|| Stream::new(device, input, stages, cut, count, usize::MAX, usize::MAX))?;
    let report =
        stream.run(input, std::slice::from_ref(&(0..count)), "correcting", running, &deliver)?;
    report.warn();
    Ok(report)
}

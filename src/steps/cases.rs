//! A small case of each step whose shaders have no rows in the table, on which a GPU is checked.

use std::sync::Arc;

use backray_math::merging::Merging;
use backray_math::rings::{Defect, Repair};
use backray_math::{Acquisition, Angles, Beam, Geometry, Orbit, Overlap, Paganin};

use super::alternate::Alternate;
use super::cone::Cone;
use super::denoise::Denoise;
use super::fourier::Fourier;
use super::hardening::Hardening;
use super::integrate::Integrate;
use super::normalize::Normalize;
use super::quantize::Quantize;
use super::rebin::Rebin;
use super::rescale::Rescale;
use super::rings::Rings;
use super::sinograms::Sinograms;
use super::smooth::Smooth;
use super::weigh::Weigh;
use super::widen::Widen;
use super::zingers::Zingers;
use super::{Calibration, FlatField, Needs, Shape, Step};
use crate::Result;
use crate::frames::InMemory;
use crate::frames::Sample::{self, F32, U16};
use crate::kernels::check::noise;
use crate::settings::{DataType, Settings};

/// What every case takes: frames, or as many slices.
pub(crate) const SHAPE: Shape = [22, 11, 37];

/// Makes a case's step.
pub(crate) type Case = fn() -> Result<Option<Arc<dyn Step>>>;

/// By the name of their kernel, with the samples that they take.
pub(crate) const CASES: &[(&str, Sample, Case)] = &[
    ("normalize", F32, normalize),
    ("normalize", U16, normalize),
    ("zingers", F32, || {
        shared(Zingers::asked(&Settings { zingers: true, ..Settings::default() }, SHAPE[1])?)
    }),
    ("paganin", F32, || shared(Some(Paganin::new(10.0, 20.0, 0.01, 2e-6)?))),
    ("rings", F32, || shared(Some(Rings::USUAL.deciding(Some(repairs))))),
    ("hardening", F32, || shared(Hardening::asked(Some(&[0.5, 0.25]))?)),
    ("alternate", F32, || shared(Some(Alternate))),
    ("smooth", F32, || shared(Some(Smooth::new([2.5, 1.5])))),
    ("rebin", F32, || shared(Some(Rebin::in_passing(cone(0.05)?.views(), cone(0.0)?.views())))),
    ("weigh", F32, || {
        let scan = cone(0.0)?;
        shared(Some(Weigh::new(&Orbit::new(scan.views())?, &scan, false, 1.0)?))
    }),
    ("widen", F32, || shared(Overlap::new(SHAPE[2], 8.3).map(Widen))),
    ("integrate", F32, || shared(Some(Integrate::new(SHAPE[2])))),
    ("gridding", F32, || {
        let scan = Acquisition::circular(&turn()?, SHAPE[1], &Beam::parallel())?;
        shared(Some(Fourier::new(scan, turn()?, 1.0)))
    }),
    (MERGE, F32, || {
        let scan = cone(0.0)?;
        shared(Merging::new(&scan, 2, [8, 8, 16]).map(|how| Cone::new(scan.with_merging(how))))
    }),
    ("copy", F32, || shared(Some(Sinograms))),
    ("denoise", F32, || shared(Some(Denoise::passes(1.0, 0.1)?[0]))),
    ("scale", F32, || {
        let scale = Some([[0.0, -1.0], [1.0, 2.0]]);
        shared(Rescale::asked(&Settings { scale, ..Settings::default() })?)
    }),
    // With a gain that is a power of two, no driver can round a value to another level.
    ("quantize", F32, || {
        shared(Quantize::asked(DataType::U8, [0.0, 255.0 / 256.0], SHAPE[1] * SHAPE[2]))
    }),
    ("quantize", F32, || {
        shared(Quantize::asked(DataType::U16, [0.0, 65535.0 / 32768.0], SHAPE[1] * SHAPE[2]))
    }),
];

const MERGE: &str = "merge";

/// The name of a step's case, if it has one.
pub(crate) fn name_of(step: &dyn Step) -> &'static str {
    match step.needs() {
        Needs::Sum(acquisition) if acquisition.merging().is_some() => MERGE,
        _ => step.name(),
    }
}

/// Noise about 1, with some values far below it.
pub(crate) fn values(shape: Shape) -> Vec<f32> {
    let mut values = Vec::from_iter(noise(shape.iter().product()).iter().map(|v| 1.0 + 0.1 * v));
    values.iter_mut().step_by(97).for_each(|value| *value -= 0.8);
    values
}

fn shared(step: Option<impl Step + 'static>) -> Result<Option<Arc<dyn Step>>> {
    Ok(step.map(|step| Arc::new(step) as _))
}

fn normalize() -> Result<Option<Arc<dyn Step>>> {
    const PIXELS: usize = SHAPE[1] * SHAPE[2];
    static FIELDS: [f32; 2 * PIXELS] = {
        let mut fields = [0.01; 2 * PIXELS];
        let mut pixel = 0;
        while pixel < PIXELS {
            // One pixel in so many is dead.
            fields[PIXELS + pixel] = (pixel % 13) as f32;
            pixel += 1;
        }
        fields
    };
    let fields = Arc::new(InMemory::new("fields", &FIELDS, [2, SHAPE[1], SHAPE[2]])?);
    shared(Some(Normalize::new(Calibration::Counts(FlatField { fields, exposures: Vec::new() }))))
}

/// Every kind of repair, with offsets that all the statistics go into and no threshold.
fn repairs(statistics: &[f64], columns: usize, _: f64) -> Vec<Repair> {
    let repair = |column: usize| {
        let mut repair = Repair::default();
        repair.offset = statistics[column..].iter().step_by(columns).sum();
        repair.neighbours = [column.saturating_sub(1), (column + 1).min(columns - 1)];
        repair.defect = [Defect::None, Defect::Partial, Defect::None, Defect::Dead][column % 4];
        repair
    };
    (0..columns).map(repair).collect()
}

fn turn() -> Result<Geometry> {
    let degrees = Vec::from_iter((0..SHAPE[0]).map(|view| 360.0 * view as f64 / SHAPE[0] as f64));
    Ok(Geometry::new(SHAPE[2], Angles::from_degrees(&degrees)?)?.with_center(18.3)?)
}

fn cone(tilt: f64) -> Result<Acquisition> {
    Ok(Acquisition::circular(&turn()?, SHAPE[1], &Beam::cone(150.0).with_tilt(tilt))?)
}

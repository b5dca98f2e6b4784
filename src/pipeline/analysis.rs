//! What the corrections ask of the slices: how hard the beam became, and how much noise there is.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use backray_math::median;
use rayon::prelude::*;

use super::coarse::Coarse;
use super::pose::Pose;
use super::setup::Setup;
use super::work::spread;
use crate::estimate::cupping;
use crate::recon::{Executor, Output, Projections, Resources};
use crate::settings::Settings;
use crate::{Device, Notice, Result};

/// The slices that each is judged by.
const HARDENING_SLICES: usize = 16;
const NOISE_SLICES: usize = 3;
/// The noise is taken from about this many voxels of each.
const NOISE_VOXELS: usize = 1 << 16;
/// The median size of normal noise times this is its standard deviation.
const MEDIAN_TO_SIGMA: f64 = 1.4826;

/// Those of a job's slices that its noise is measured in, if it is.
pub(super) fn noise_slices(settings: &Settings, slices: &Range<usize>) -> Vec<usize> {
    spread(slices, if settings.denoise.is_some() { NOISE_SLICES } else { 0 })
}

/// The pose with what the settings ask for and it still lacks. `corrected` goes on from `attenuation`.
pub(super) fn analysed(
    setup: &Setup<'_>,
    [attenuation, corrected]: [&Projections<'static>; 2],
    mut pose: Pose,
    executor: &mut Executor,
    device: &dyn Fn() -> Result<Device>,
    resources: Resources<'_>,
) -> Result<Pose> {
    let Resources { clock, monitor, .. } = resources;
    if setup.settings.is_auto("beam_hardening") && pose.found.beam_hardening.is_none() {
        let device = device()?;
        let free = resources.without(executor.held());
        let found =
            clock.time("hardening fit", || hardening(setup, attenuation, &pose, &device, free))?;
        monitor.tell(match found {
            Some([square, cube]) => Notice::remark(format!(
                "the slices are flattest with `beam_hardening={square},{cube}`"
            )),
            None => Notice::remark(
                "no correction of beam hardening makes the slices plainly flatter, so none is made",
            ),
        });
        Arc::make_mut(&mut pose.found).beam_hardening = Some(found.into_iter().flatten().collect());
    }
    if setup.settings.denoise.is_some() && pose.found.noise.is_none() {
        let noise = clock
            .time("noise", || noise(setup, corrected, &pose, executor, &device()?, resources))?;
        monitor.tell(Notice::remark(format!(
            "the two halves of the views show noise of {noise:.2e} in a voxel"
        )));
        Arc::make_mut(&mut pose.found).noise = Some(noise);
    }
    Ok(pose)
}

fn hardening(
    setup: &Setup<'_>,
    attenuation: &Projections<'_>,
    pose: &Pose,
    device: &Device,
    resources: Resources<'_>,
) -> Result<Option<[f64; 2]>> {
    let coarse = Coarse::new(setup, attenuation, pose, cupping::SIDE, resources)?;
    let [count, height, width] = coarse.acquisition.volume().shape;
    let numbers = spread(&(0..count), HARDENING_SLICES);
    let [plain, squares, cubes] = [None, Some(&[1.0][..]), Some(&[0.0, 1.0][..])]
        .map(|terms| coarse.slices(&numbers, terms, device, resources));
    let (plain, squares, cubes) = (plain?, squares?, cubes?);
    let powers = |index: usize| {
        let own = index * height * width..(index + 1) * height * width;
        let alone = |sum: &[f32]| own.clone().map(|at| sum[at] - plain[at]).collect();
        [plain[own.clone()].into(), alone(&squares), alone(&cubes)]
    };
    let found = cupping::coefficients(&Vec::from_iter((0..numbers.len()).map(powers)), width);
    Ok(found.map(|found| found.map(rounded)))
}

fn noise(
    setup: &Setup<'_>,
    corrected: &Projections<'static>,
    pose: &Pose,
    executor: &mut Executor,
    device: &Device,
    resources: Resources<'_>,
) -> Result<f64> {
    let halves = setup.linearized(&corrected.plan, pose)?.alternating();
    let work = corrected.with(setup.sliced(&halves, pose, setup.acquisition(pose)?, None)?);
    let sizes = Mutex::new(Vec::new());
    let note = |output: Output<'_>| {
        output.slices().for_each(|(_, slice)| {
            let some = slice
                .iter()
                .step_by((slice.len() / NOISE_VOXELS) | 1)
                .filter(|&&value| value != 0.0);
            sizes
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(some.map(|value| f64::from(value.abs())));
        });
        Ok(())
    };
    let slices = noise_slices(setup.settings, &setup.slices);
    executor.sample(&work, &slices, "measuring the noise", device, resources, &note)?;
    Ok(rounded(
        MEDIAN_TO_SIGMA * median(sizes.into_inner().unwrap_or_else(PoisonError::into_inner)),
    ))
}

/// To three digits, which are what is told, and on which devices agree.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

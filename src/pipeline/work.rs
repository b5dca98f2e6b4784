//! What a run needs of whatever computes its slices.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::levels::{Levels, SPARE, range_of};
use super::pose::Pose;
use super::setup::Setup;
use crate::io::volumes::{Record, SOFTWARE};
use crate::recon::Resources;
use crate::settings::{DataType, Settings};
use crate::steps::quantize::Extremes;
use crate::{Device, Report, Result};

/// An integer type's range is taken from at most this many slices at first.
const RANGE_SLICES: usize = 16;

/// Takes each slice with its number, in any order and from several threads.
pub(super) type Store<'a> = &'a (dyn Fn(usize, &[f32]) -> Result<()> + Sync);

/// Slices are numbered as in the whole volume, whichever the job asks for.
pub(super) trait Work<'a> {
    fn resources(&self) -> Resources<'a>;

    /// Settles all that shards must agree on, on the way to computing this `share` of the job's slices.
    fn decide(
        &mut self,
        share: &dyn Fn(&Range<usize>) -> Range<usize>,
        stamp: &[String; 2],
    ) -> Result<Record>;

    /// Computes slices as a record has settled. `store` gets each as `levels` has made it.
    fn reconstruct(
        &mut self,
        slices: &[usize],
        record: &Record,
        levels: &Levels,
        store: Store<'_>,
    ) -> Result<Report>;

    /// Gives back the memory that it can.
    fn release(&mut self);

    /// That of its input as it is now.
    fn stamp(&self) -> Result<[String; 2]>;
}

/// Slices that are spread evenly over a job's, if its range is to be found.
pub(super) fn range_slices(settings: &Settings, slices: &Range<usize>) -> Vec<usize> {
    spread(slices, if settings.finds_range() { RANGE_SLICES } else { 0 })
}

/// At most `count` of them, evenly apart.
pub(super) fn spread(slices: &Range<usize>, count: usize) -> Vec<usize> {
    let count = count.min(slices.len());
    (0..count).map(|k| slices.start + (2 * k + 1) * slices.len() / (2 * count)).collect()
}

/// The range of the slices that `compute` gives, with room for the rest if they are only a sample.
pub(super) fn find_range(
    dtype: DataType,
    is_sample: bool,
    compute: impl FnOnce(Store<'_>) -> Result<()>,
) -> Result<[f64; 2]> {
    let extremes = Mutex::new(Extremes::NONE);
    compute(&|_, slice| {
        let found = Extremes::of(slice);
        let mut all = extremes.lock().unwrap_or_else(PoisonError::into_inner);
        *all = all.and(found);
        Ok(())
    })?;
    // Sixteen bits have levels to spare, which make it rare that an untried slice does not fit.
    let spare = if is_sample && dtype == DataType::U16 { 5.0 * SPARE } else { SPARE };
    Ok(range_of(extremes.into_inner().unwrap_or_else(PoisonError::into_inner), spare))
}

/// The record of a setup's slices, which are of this shape.
pub(super) fn record(
    setup: &Setup<'_>,
    pose: &Pose,
    [height, width]: [usize; 2],
    range: Option<[f64; 2]>,
    device: &Device,
    [fingerprint, digest]: &[String; 2],
) -> Record {
    Record {
        format: Record::FORMAT,
        software: SOFTWARE.into(),
        device: device.to_string(),
        shape: [setup.slices.len(), height, width],
        voxel_size_m: setup.voxel,
        units: setup.settings.units_name().into(),
        center: pose.center,
        tilt: pose.tilt,
        direction: pose.direction,
        found: (*pose.found).clone(),
        parts: Vec::new(),
        range,
        parameters: setup.settings.values(),
        scan: setup.scan.info().clone(),
        input_fingerprint: fingerprint.clone(),
        input_digest: Some(digest.clone()),
        revision: Record::REVISION,
    }
}

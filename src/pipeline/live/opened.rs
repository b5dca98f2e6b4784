//! What is kept of a scan from one slice to the next.

use std::ops::Range;

use serde_json::{Map, Value, json};

use crate::estimate::center::NOT_FOUND;
use crate::frames::Frames;
use crate::io::Scan;
use crate::io::volumes::Format;
use crate::memory::MallocTrimGuard;
use crate::pipeline::center::Finder;
use crate::pipeline::fingerprint::fingerprint;
use crate::pipeline::pose::Pose;
use crate::recon::{Projections, Resources};
use crate::settings::Settings;
use crate::steps::Steps;
use crate::{Device, Error, Notice, Result, threads};

/// The settings that change neither how a scan is read nor its attenuation.
const LATER: &str = "dtype range compress imagej center center_range half_acquisition roi no_mask \
    units tilt rings ring_size paganin energy distance method projector iterations nonnegative \
    tv_weight interpolation filter pad";
/// A solver that finds all slices together is shown on this many to each side.
const SLAB: usize = 2;
/// Phase retrieval reads whole frames, so this many rows to each side are kept of it, if they fit.
const BAND: usize = 128;

pub(super) struct Opened {
    key: Map<String, Value>,
    /// Whether a tilt was given, so that the scan has lost the one that its files state.
    has_given_tilt: bool,
    /// That of its files when they were opened.
    pub(super) fingerprint: String,
    /// Its `rows` are those about the slice in hand.
    pub(super) scan: Scan,
    /// The slices of the whole job.
    pub(super) slices: Range<usize>,
    pub(super) attenuation: Projections<'static>,
    /// The bytes of the budget that those hold.
    held: usize,
    notices: Vec<Notice>,
    found: Option<Found>,
    corrected: Option<Corrected>,
    _trim: MallocTrimGuard,
}

struct Found {
    key: Value,
    pose: Pose,
    /// Whether the search gave a centre. If not, the pose has the detector's middle.
    is_sure: bool,
    notices: Vec<Notice>,
}

struct Corrected {
    key: String,
    rows: Range<usize>,
    projections: Projections<'static>,
    notices: Vec<Notice>,
}

fn key(settings: &Settings) -> Map<String, Value> {
    let mut values = settings.values();
    values.retain(|name, _| !LATER.split_whitespace().any(|later| later == name));
    values
}

fn about(slice: usize, reach: usize, all: &Range<usize>) -> Range<usize> {
    slice.saturating_sub(reach).max(all.start)..(slice + reach + 1).min(all.end)
}

impl Opened {
    pub(super) fn new(
        settings: &Settings,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Self> {
        let ((scan, slices, attenuation, held, fingerprint, _trim), notices) =
            resources.monitor.collect(|monitor| {
                let mut scan = settings.describe_scan()?;
                scan.admit(monitor)?;
                let (slices, fingerprint) = (scan.rows.clone(), fingerprint(&scan)?);
                scan.rows = about(slices.start.midpoint(slices.end), SLAB, &slices);
                let (whole, _) = settings.budget(
                    &scan,
                    Format::Npy,
                    &|| Ok(device.clone()),
                    Resources { monitor, ..resources },
                )?;
                let trim = MallocTrimGuard::new(whole.memory, threads::count()?);
                let rows = Vec::from_iter(0..scan.height());
                let left = settings.load(&mut scan, &rows, whole)?;
                let (attenuation, left) = settings.attenuation(&scan, left)?;
                Ok((scan, slices, attenuation, whole.memory - left.memory, fingerprint, trim))
            })?;
        Ok(Self {
            key: key(settings),
            has_given_tilt: settings.tilt.is_some(),
            fingerprint,
            scan,
            slices,
            attenuation,
            held,
            notices,
            found: None,
            corrected: None,
            _trim,
        })
    }

    pub(super) fn serves(&self, settings: &Settings) -> bool {
        self.key == key(settings)
            && (settings.tilt.is_some() || !self.has_given_tilt)
            && fingerprint(&self.scan).is_ok_and(|now| now == self.fingerprint)
    }

    /// Turns to a slice, and returns what the budget leaves for it, if that is enough.
    pub(super) fn turn_to<'a>(
        &mut self,
        slice: usize,
        settings: &Settings,
        device: &Device,
        resources: Resources<'a>,
    ) -> Result<Option<Resources<'a>>> {
        self.scan.rows = about(slice, SLAB, &self.slices);
        let (whole, _) =
            settings.budget(&self.scan, Format::Npy, &|| Ok(device.clone()), resources)?;
        Ok((whole.memory >= self.held + whole.least).then(|| whole.without(self.held)))
    }

    /// The pose that a job would take, and the centre that the search gave.
    pub(super) fn pose(
        &mut self,
        settings: &Settings,
        resources: Resources<'_>,
    ) -> Result<(Pose, Option<f64>)> {
        let key = json!([settings.center_range, settings.tilt, settings.half_acquisition]);
        let is_given = settings.center.is_some()
            && settings.given_tilt(&self.scan).is_some()
            && !settings.needs_direction(&self.scan);
        let found = match self.found.take().filter(|found| found.key == key || is_given) {
            Some(found) => found,
            None => {
                self.corrected = None;
                self.search(settings, key, resources)?
            }
        };
        let Found { pose, is_sure, .. } = *self.found.insert(found);
        let (center, tilt) = (
            settings.center.unwrap_or(pose.center),
            settings.given_tilt(&self.scan).unwrap_or(pose.tilt),
        );
        Ok((Pose { center, tilt, ..pose }, is_sure.then_some(pose.center)))
    }

    fn search(&self, settings: &Settings, key: Value, resources: Resources<'_>) -> Result<Found> {
        let look = |center: Option<f64>| {
            let settings = &Settings { center, ..settings.clone() };
            resources.monitor.collect(|monitor| {
                let resources = Resources { monitor, ..resources };
                Finder { settings, scan: &self.scan, resources }.find(&self.attenuation, false)
            })
        };
        let (((pose, _), notices), is_sure) = match look(None) {
            Err(Error::Data(why)) if why.starts_with(NOT_FOUND) => {
                let columns = &self.scan.columns;
                let (pose, mut notices) =
                    look(Some((columns.start + columns.end - 1) as f64 / 2.0))?;
                notices.push(Notice::warning(why));
                ((pose, notices), false)
            }
            found => (found?, true),
        };
        Ok(Found { key, pose, is_sure, notices })
    }

    /// Attenuation after these corrections, with at least the rows that are needed.
    pub(super) fn corrected(
        &mut self,
        (steps, key): (Steps, String),
        needed: Range<usize>,
        is_costly: bool,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Projections<'static>> {
        let serves = |own: &Corrected| {
            own.key == key && own.rows.start <= needed.start && needed.end <= own.rows.end
        };
        let corrected = match self.corrected.take().filter(serves) {
            Some(corrected) => corrected,
            None => {
                let ([angles, _, columns], height) = (self.scan.shape(), self.scan.height());
                let fit = resources.room(0) / (16 * angles * columns);
                // The rows that a tilted axis needs move with the centre.
                let margin = if is_costly { fit.min(BAND) } else { usize::from(needed.len() > 1) };
                let rows = needed.start.saturating_sub(margin)..(needed.end + margin).min(height);
                let (projections, report) = self.attenuation.then(steps).finished(
                    rows.clone().collect(),
                    device,
                    resources,
                )?;
                Corrected { key, rows, projections, notices: report.notices() }
            }
        };
        Ok(self.corrected.insert(corrected).projections.clone())
    }

    /// Lets the corrected rows go, if they leave too little for the work.
    pub(super) fn make_room(&mut self, resources: Resources<'_>) {
        self.corrected.take_if(|own| own.projections.held + resources.least > resources.memory);
    }

    /// The corrected frames, if this row is among those that are kept.
    pub(super) fn holding(&self, row: usize) -> Option<&dyn Frames> {
        let corrected = self.corrected.as_ref().filter(|own| own.rows.contains(&row))?;
        Some(&*corrected.projections.frames)
    }

    /// Those of the search are left out once the settings have answered them.
    pub(super) fn notices(&self, settings: &Settings) -> impl Iterator<Item = &Notice> {
        let is_open = |notice: &&Notice| {
            let has_tilt = settings.tilt.is_some() && notice.text.contains("`tilt=auto`");
            settings.center.is_none() || !has_tilt && !notice.text.starts_with(NOT_FOUND)
        };
        let found = self.found.iter().flat_map(|own| &own.notices).filter(is_open);
        self.notices.iter().chain(found).chain(self.corrected.iter().flat_map(|own| &own.notices))
    }
}

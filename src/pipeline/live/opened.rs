//! What is kept of a scan from one slice to the next.

use std::ops::Range;

use serde_json::{Map, Value, json};

use crate::io::Scan;
use crate::io::volumes::Format;
use crate::memory::MallocTrimGuard;
use crate::notice::Topic;
use crate::pipeline::center::Finder;
use crate::pipeline::fingerprint::fingerprint;
use crate::pipeline::loading::load;
use crate::pipeline::pose::Pose;
use crate::pipeline::setup::{Setup, admit, attenuation};
use crate::recon::{Executor, Projections, Resources};
use crate::settings::{Settings, Stage};
use crate::{Device, Error, Notice, Result, threads};

/// A solver that finds all slices together is shown on this many to each side.
const SLAB: usize = 2;

pub(super) struct Opened {
    key: Map<String, Value>,
    /// Whether a tilt was given, so that the scan has lost the one that its files state.
    has_given_tilt: bool,
    /// That of its files when they were opened.
    pub(super) fingerprint: String,
    pub(super) scan: Scan,
    pub(super) attenuation: Projections<'static>,
    /// The bytes of the budget that those hold.
    held: usize,
    notices: Vec<Notice>,
    found: Option<Found>,
    /// With the settings that it is for. The executor keeps some of its rows.
    corrected: Option<(Map<String, Value>, Projections<'static>)>,
    pub(super) executor: Executor,
    /// The last slice, and the one of those rows that goes beside it.
    pub(super) shown: (usize, usize),
    _trim: MallocTrimGuard,
}

struct Found {
    key: Value,
    pose: Pose,
    /// Whether the search gave a centre. If not, the pose has the detector's middle.
    is_sure: bool,
    notices: Vec<Notice>,
}

/// One slice among those of a job.
pub(super) struct Place {
    pub(super) number: usize,
    pub(super) all: Range<usize>,
}

/// The slice at a place that `rows` would name, or else the middle one, and the setup for a few about it.
pub(super) fn about<'a>(
    settings: &'a Settings,
    scan: &'a Scan,
    row: Option<usize>,
) -> Result<(Place, Setup<'a>)> {
    let setup = Setup::new(settings, scan)?;
    let all = setup.slices.clone();
    let number = row
        .map_or(all.start.midpoint(all.end), |row| row / setup.rows_per_slice)
        .clamp(all.start, all.end - 1);
    let slices = number.saturating_sub(SLAB).max(all.start)..(number + SLAB + 1).min(all.end);
    Ok((Place { number, all }, Setup { slices, is_preview: true, ..setup }))
}

impl Opened {
    pub(super) fn new(
        settings: &Settings,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Self> {
        let ((scan, attenuation, held, fingerprint, _trim), notices) =
            resources.monitor.collect(|monitor| {
                let mut scan = settings.describe_job()?;
                admit(&scan, monitor)?;
                let (fingerprint, (_, setup)) =
                    (fingerprint(&scan)?, about(settings, &scan, None)?);
                let (whole, _) = setup.budget(
                    Format::Npy,
                    &|| Ok(device.clone()),
                    Resources { monitor, ..resources },
                )?;
                let trim = MallocTrimGuard::new(whole.memory, threads::count()?);
                let rows = Vec::from_iter(0..scan.height());
                let left = load(settings, &mut scan, &rows, whole)?;
                let (attenuation, left) = attenuation(settings, &scan, left)?;
                Ok((scan, attenuation, whole.memory - left.memory, fingerprint, trim))
            })?;
        Ok(Self {
            key: settings.values_up_to(Stage::Scan),
            has_given_tilt: settings.tilt.is_some(),
            fingerprint,
            scan,
            attenuation,
            held,
            notices,
            found: None,
            corrected: None,
            executor: Executor::default(),
            shown: (0, 0),
            _trim,
        })
    }

    pub(super) fn serves(&self, settings: &Settings) -> bool {
        self.key == settings.values_up_to(Stage::Scan)
            && (settings.tilt.is_some() || !self.has_given_tilt)
            && fingerprint(&self.scan).is_ok_and(|now| now == self.fingerprint)
    }

    /// What the budget leaves for a slice, if that is enough.
    pub(super) fn room<'a>(
        &mut self,
        settings: &Settings,
        row: Option<usize>,
        device: &Device,
        resources: Resources<'a>,
    ) -> Result<Option<Resources<'a>>> {
        let (_, setup) = about(settings, &self.scan, row)?;
        let (whole, _) = setup.budget(Format::Npy, &|| Ok(device.clone()), resources)?;
        if whole.memory < self.held + self.executor.held() + whole.least {
            self.executor.forget();
        }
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
                self.executor.forget();
                self.search(settings, key, resources)?
            }
        };
        let Found { pose, is_sure, .. } = *self.found.insert(found);
        let center = settings.center.unwrap_or(pose.center);
        let tilt = settings.given_tilt(&self.scan).unwrap_or(pose.tilt);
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
            Err(unsure @ Error::CenterNotFound(_)) => {
                let columns = &self.scan.columns;
                let (pose, mut notices) =
                    look(Some((columns.start + columns.end - 1) as f64 / 2.0))?;
                notices.push(Notice::warning(unsure.to_string()).about(Topic::Center));
                ((pose, notices), false)
            }
            found => (found?, true),
        };
        Ok(Found { key, pose, is_sure, notices })
    }

    /// Attenuation with the corrections that these settings ask for. Their steps stay the same ones
    /// while their settings do, so that the executor goes on from their result.
    pub(super) fn corrected(&mut self, settings: &Settings) -> Result<Projections<'static>> {
        let key = settings.values_up_to(Stage::Projections);
        let corrected = match self.corrected.take().filter(|(planned, _)| *planned == key) {
            Some((_, corrected)) => corrected,
            None => Setup::new(settings, &self.scan)?.corrected(&self.attenuation)?,
        };
        Ok(self.corrected.insert((key, corrected)).1.clone())
    }

    /// Those of the search are left out once the settings have answered them.
    pub(super) fn notices(&self, settings: &Settings) -> impl Iterator<Item = &Notice> {
        let is_open = |notice: &&Notice| match notice.topic {
            Topic::Center => settings.center.is_none(),
            Topic::Tilt => settings.center.is_none() || settings.tilt.is_none(),
            Topic::Other => true,
        };
        self.notices
            .iter()
            .chain(self.found.iter().flat_map(|found| &found.notices).filter(is_open))
    }
}

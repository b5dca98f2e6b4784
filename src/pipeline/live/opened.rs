//! What is kept of a scan from one slice to the next.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::io::Scan;
use crate::io::volumes::Format;
use crate::memory::MallocTrimGuard;
use crate::notice::Topic;
use crate::pipeline::adoption::Adopted;
use crate::pipeline::examination::Examination;
use crate::pipeline::finder::Finder;
use crate::pipeline::fingerprint::fingerprint;
use crate::pipeline::pose::Pose;
use crate::pipeline::setup::{Setup, admit};
use crate::recon::{Executor, Projections, Resources};
use crate::settings::{Settings, Stage, Tilt};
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
    found: Found,
    /// With the settings that it is for. The executor keeps some of its rows.
    corrected: Option<(Map<String, Value>, Projections<'static>)>,
    pub(super) executor: Executor,
    /// The last slice, and the one of those rows that goes beside it.
    pub(super) shown: (usize, usize),
    _trim: Option<MallocTrimGuard>,
}

struct Found {
    key: Value,
    pose: Pose,
    /// Whether the search gave a centre. If not, the pose has the detector's middle.
    is_sure: bool,
    notices: Vec<Notice>,
}

impl Found {
    /// What a search depends on besides the scan. It makes no use of a given centre.
    fn key(settings: &Settings) -> Value {
        json!([settings.center_range, settings.tilt, settings.half_acquisition])
    }

    fn new(settings: &Settings, Adopted { pose, mut notices, doubt, .. }: Adopted) -> Self {
        let unsure = doubt.map(|why| Error::CenterNotFound(why + "; give `center`").to_string());
        notices.extend(unsure.iter().map(|text| Notice::warning(text).about(Topic::Center)));
        Self { key: Self::key(settings), pose, is_sure: unsure.is_none(), notices }
    }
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
        let (settings, mut trim) = (&Settings { center: None, ..settings.clone() }, None);
        let ((scan, attenuation, held, fingerprint, adopted), notices) =
            resources.monitor.collect(|monitor| {
                let scan = settings.describe_job()?;
                admit(&scan, monitor)?;
                let fingerprint = fingerprint(&scan)?;
                let mut plan = |setup: &Setup<'_>, _: Option<&Pose>| {
                    let (_, few) = about(settings, setup.scan, None)?;
                    let (whole, _) = few.budget(
                        Format::TIFF_FOLDER,
                        None,
                        &|| Ok(device.clone()),
                        Resources { monitor, ..resources },
                    )?;
                    trim = None;
                    trim = Some(MallocTrimGuard::new(whole.memory, threads::count()?));
                    Ok((whole, Vec::from_iter(0..setup.scan.height())))
                };
                let (mut loaded, adopted) = Examination::new(settings, &scan, monitor, &mut plan)
                    .examine(scan, &|_, _, _| None)?;
                let (attenuation, left) = loaded.attenuation(settings)?;
                let held = loaded.held + loaded.resources.memory - left.memory;
                Ok((loaded.scan, attenuation, held, fingerprint, adopted))
            })?;
        Ok(Self {
            key: settings.values_up_to(Stage::Scan),
            has_given_tilt: settings.tilt.is_some(),
            fingerprint,
            scan,
            attenuation,
            held,
            notices,
            found: Found::new(settings, adopted),
            corrected: None,
            executor: Executor::default(),
            shown: (0, 0),
            _trim: trim,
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
        let (whole, _) = setup.budget(
            Format::TIFF_FOLDER,
            Some(&self.placed(settings)),
            &|| Ok(device.clone()),
            resources,
        )?;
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
        let is_given = settings.center.is_some() && matches!(settings.tilt, Some(Tilt::Degrees(_)));
        if self.found.key != Found::key(settings) && !is_given {
            self.executor.forget();
            let settings = &Settings { center: None, ..settings.clone() };
            let adopted =
                Finder { settings, scan: &self.scan, resources }.find_upright(&self.attenuation)?;
            self.found = Found::new(settings, adopted);
        }
        Ok((self.placed(settings), self.found.is_sure.then_some(self.found.pose.center)))
    }

    /// The pose that was found, with what the settings give.
    fn placed(&self, settings: &Settings) -> Pose {
        let mut pose = self.found.pose.clone();
        if let Some(center) = settings.center.filter(|_| !pose.found.shifts.is_empty()) {
            // As in a job, shifts that were found make up for it.
            Arc::make_mut(&mut pose.found)
                .shifts
                .iter_mut()
                .for_each(|[x, _]| *x += pose.center - center);
        }
        let tilt =
            if let Some(Tilt::Degrees(degrees)) = settings.tilt { degrees } else { pose.tilt };
        Pose { center: settings.center.unwrap_or(pose.center), tilt, ..pose }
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
            Topic::Given => false,
            Topic::Other => true,
        };
        self.notices.iter().chain(self.found.notices.iter().filter(is_open))
    }
}

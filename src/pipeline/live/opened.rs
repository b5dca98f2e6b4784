//! What is kept of a scan from one slice to the next.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::io::Scan;
use crate::io::volumes::Format;
use crate::memory::MallocTrimGuard;
use crate::notice::Topic;
use crate::pipeline::adoption::Adopted;
use crate::pipeline::analysis::analysed;
use crate::pipeline::examination::Examination;
use crate::pipeline::finder::Finder;
use crate::pipeline::fingerprint::fingerprint;
use crate::pipeline::pose::Pose;
use crate::pipeline::setup::{Setup, admit};
use crate::recon::{Executor, Projections, Resources};
use crate::settings::{Settings, Stage, Tilt};
use crate::{Device, Error, Notice, Result, threads};

/// The settings that a scan is opened with. All of its rows are, whichever the job wants.
pub(crate) fn scan_key(settings: &Settings) -> Map<String, Value> {
    let mut key = settings.values_up_to(Stage::Scan);
    key.remove("rows");
    key
}

/// The same settings for the volume before any crop.
pub(super) fn uncropped(settings: &Settings) -> Settings {
    let mut whole = Settings { roi: None, ..settings.clone() };
    whole.scan.rows = None;
    whole
}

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
    /// What slices have shown, each with the settings that it depends on.
    hardening: Option<(Value, Vec<f64>)>,
    noise: Option<(Value, f64)>,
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

/// The slice of this number, or else the middle one, and the setup for a few about it.
pub(super) fn about(setup: Setup<'_>, number: Option<usize>) -> (usize, Setup<'_>) {
    let all = setup.slices.clone();
    let number = number.unwrap_or(all.start.midpoint(all.end)).clamp(all.start, all.end - 1);
    let slices = number.saturating_sub(SLAB).max(all.start)..(number + SLAB + 1).min(all.end);
    (number, Setup { slices, is_preview: true, ..setup })
}

impl Opened {
    pub(super) fn new(
        settings: &Settings,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Self> {
        let (settings, mut trim) = (&Settings { center: None, ..uncropped(settings) }, None);
        let ((scan, attenuation, held, fingerprint, adopted), notices) =
            resources.monitor.collect(|monitor| {
                let scan = settings.describe_job()?;
                admit(&scan, monitor)?;
                let fingerprint = fingerprint(&scan)?;
                let mut plan = |setup: &Setup<'_>, _: Option<&Pose>| {
                    let (_, few) = about(setup.clone(), None);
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
            key: scan_key(settings),
            has_given_tilt: settings.tilt.is_some(),
            fingerprint,
            scan,
            attenuation,
            held,
            notices,
            found: Found::new(settings, adopted),
            corrected: None,
            executor: Executor::default(),
            hardening: None,
            noise: None,
            shown: (0, 0),
            _trim: trim,
        })
    }

    pub(super) fn serves(&self, settings: &Settings) -> bool {
        self.key == scan_key(settings)
            && (settings.tilt.is_some() || !self.has_given_tilt)
            && fingerprint(&self.scan).is_ok_and(|now| now == self.fingerprint)
    }

    /// What the budget leaves for a slice, if that is enough.
    pub(super) fn room<'a>(
        &mut self,
        settings: &Settings,
        device: &Device,
        resources: Resources<'a>,
    ) -> Result<Option<Resources<'a>>> {
        let (whole, pose) = (&uncropped(settings), &self.placed(settings));
        let (_, setup) = about(Setup::posed(whole, &self.scan, Some(pose))?, None);
        let (whole, _) =
            setup.budget(Format::TIFF_FOLDER, Some(pose), &|| Ok(device.clone()), resources)?;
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
            let settings = &Settings { center: None, ..uncropped(settings) };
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
        let settings = &uncropped(settings);
        let key = settings.values_up_to(Stage::Projections);
        let corrected = match self.corrected.take().filter(|(planned, _)| *planned == key) {
            Some((_, corrected)) => corrected,
            None => Setup::new(settings, &self.scan)?.corrected(&self.attenuation)?,
        };
        Ok(self.corrected.insert((key, corrected)).1.clone())
    }

    /// The pose with the beam hardening and the noise that the job would find. While a setting
    /// `is_changing`, the last ones stand in.
    pub(super) fn analysed(
        &mut self,
        settings: &Settings,
        mut pose: Pose,
        is_changing: bool,
        device: &Device,
        resources: Resources<'_>,
    ) -> Result<Pose> {
        if settings.denoise.is_none() && !settings.is_auto("beam_hardening") {
            return Ok(pose);
        }
        let without = |names: &[&str]| {
            let mut values = settings.values();
            values.retain(|name, _| !names.contains(&&**name));
            Value::from(values)
        };
        let for_noise = without(&["denoise", "scale", "dtype", "range"]);
        let for_hardening = json!([pose.center, pose.tilt, settings.half_acquisition]);
        let found = Arc::make_mut(&mut pose.found);
        let kept = self.hardening.clone().filter(|(key, _)| is_changing || *key == for_hardening);
        let is_kept = [
            kept.is_some(),
            self.noise.as_ref().is_some_and(|(key, _)| is_changing || *key == for_noise),
        ];
        found.beam_hardening = kept
            .map(|(_, coefficients)| coefficients)
            .filter(|_| settings.is_auto("beam_hardening"));
        found.noise = self
            .noise
            .as_ref()
            .map(|(_, noise)| *noise)
            .filter(|_| is_kept[1] && settings.denoise.is_some());

        let stages = [&self.attenuation.clone(), &self.corrected(settings)?];
        let setup = Setup::posed(settings, &self.scan, Some(&pose))?;
        let pose = analysed(
            &setup,
            stages,
            pose.clone(),
            &mut self.executor,
            &|| Ok(device.clone()),
            resources,
        )?;
        if let Some(coefficients) = pose.found.beam_hardening.clone().filter(|_| !is_kept[0]) {
            self.hardening = Some((for_hardening, coefficients));
        }
        if let Some(noise) = pose.found.noise.filter(|_| !is_kept[1]) {
            self.noise = Some((for_noise, noise));
        }
        Ok(pose)
    }

    /// What was found before any setting overruled it.
    pub(super) fn found(&self) -> &Pose {
        &self.found.pose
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

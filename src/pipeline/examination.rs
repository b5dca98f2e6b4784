//! Takes a scan from its description to its pose. What is found on the way may change how the
//! frames must be read, and the scan is then opened again.

use std::collections::HashSet;
use std::sync::Arc;

use super::adoption::Adopted;
use super::finder::Finder;
use super::loading::load;
use super::pose::Pose;
use super::setup::{Setup, attenuation};
use crate::estimate::air::{Air, find_air};
use crate::estimate::binned::Binned;
use crate::frames::Frames;
use crate::gpu::Keeping;
use crate::io::Scan;
use crate::io::scan::NO_FLATS;
use crate::io::volumes::Findings;
use crate::recon::{Projections, Resources};
use crate::settings::{Axis, InputKind, Settings};
use crate::{Error, Monitor, Notice, Result};

/// What a job may use, and the binned rows that it will read, once its pose is known or before.
pub(super) type Planner<'a, 'b> =
    &'b mut dyn FnMut(&Setup<'_>, Option<&Pose>) -> Result<(Resources<'a>, Vec<usize>)>;
/// What is done with a share of the memory while the geometry is found.
pub(super) type Meanwhile<'b> =
    &'b (dyn Fn(&Setup<'_>, &Projections<'static>, Resources<'_>) -> Option<Vec<Keeping>> + Sync);

/// A scan that has been surveyed.
pub(super) struct Loaded<'a> {
    pub(super) scan: Scan,
    /// What is left of the budget, the bytes of it that the scan holds, and the rows that it was loaded for.
    pub(super) resources: Resources<'a>,
    pub(super) held: usize,
    rows: Vec<usize>,
    /// If it has been made, with what its flats leave of the budget.
    pub(super) attenuation: Option<(Projections<'static>, Resources<'a>)>,
    /// What keeps the buffers that were pinned meanwhile.
    pub(super) keeping: Vec<Keeping>,
}

impl<'a> Loaded<'a> {
    pub(super) fn attenuation(
        &mut self,
        settings: &Settings,
    ) -> Result<(Projections<'static>, Resources<'a>)> {
        self.attenuation
            .take()
            .map_or_else(|| attenuation(settings, &self.scan, self.resources), Ok)
    }
}

pub(super) struct Examination<'a, 'b> {
    settings: &'b Settings,
    monitor: &'b Monitor,
    planner: Planner<'a, 'b>,
    /// A scan that is opened again has most of the same to say.
    told: HashSet<String>,
    /// What it is called, if it is one part of several.
    pub(super) part: Option<&'b str>,
}

impl<'a, 'b> Examination<'a, 'b> {
    /// For a scan whose assumptions have been told.
    pub(super) fn new(
        settings: &'b Settings,
        scan: &Scan,
        monitor: &'b Monitor,
        planner: Planner<'a, 'b>,
    ) -> Self {
        Self {
            settings,
            monitor,
            planner,
            part: None,
            told: scan.info().assumptions.iter().cloned().collect(),
        }
    }

    /// Loads a scan whose pose another run has found.
    pub(super) fn recall(&mut self, scan: Scan, pose: &Pose) -> Result<Loaded<'a>> {
        let scan = if pose.found.changes_reading() { self.reopen(&pose.found)? } else { scan };
        let loaded = self.load(scan, Some(pose))?;
        self.tell(&loaded.scan);
        Ok(loaded)
    }

    /// Loads a scan, with its open beam found if it needs that.
    pub(super) fn read(&mut self, mut scan: Scan, reading: &mut Findings) -> Result<Loaded<'a>> {
        let settings = self.settings;
        if scan.lacks_flats() {
            self.find_open_beam(&scan, reading)?;
            scan = self.reopen(reading)?;
        }
        let mut loaded = self.load(scan, None)?;
        let made = loaded.attenuation(settings)?;
        if loaded.scan.has_wrong_air && !settings.as_given && reading.air_region.is_none() {
            reading.air_region = self.air_to_level(&loaded.scan, &made.0)?;
            if reading.air_region.is_some() {
                drop((loaded, made));
                return self.read(self.reopen(reading)?, reading);
            }
        }
        self.tell(&loaded.scan);
        Ok(Loaded { attenuation: Some(made), ..loaded })
    }

    /// Loads a scan and finds its pose.
    pub(super) fn examine(
        &mut self,
        mut scan: Scan,
        meanwhile: Meanwhile<'_>,
    ) -> Result<(Loaded<'a>, Adopted)> {
        let (settings, mut reading) = (self.settings, Findings::default());
        loop {
            let mut loaded = self.read(scan, &mut reading)?;
            let (attenuation, resources) = loaded.attenuation(settings)?;

            // The driver pins memory on one thread, so it has a head start.
            let aside =
                Some(resources.memory / 4).filter(|&aside| aside > resources.least).unwrap_or(0);
            let finder =
                Finder { settings, scan: &loaded.scan, resources: resources.without(aside) };
            let (adopted, keeping) = std::thread::scope(|scope| {
                let pinning = scope.spawn(|| {
                    meanwhile(
                        &Setup::new(settings, &loaded.scan).ok()?,
                        &attenuation,
                        Resources { memory: aside, ..resources },
                    )
                });
                (finder.find(&attenuation, !reading.is_horizontal), pinning.join())
            });
            let keeping = keeping
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .unwrap_or_default();
            if let Some(mut adopted) = adopted? {
                let found = Arc::make_mut(&mut adopted.pose.found);
                (found.is_horizontal, found.air_region, found.is_attenuation) =
                    (reading.is_horizontal, reading.air_region, reading.is_attenuation);
                (loaded.attenuation, loaded.keeping) = (Some((attenuation, resources)), keeping);
                return Ok((loaded, adopted));
            }
            self.monitor
                .tell(Notice::remark("the frames show that the rotation axis lies horizontally"));
            reading.is_horizontal = true;
            drop((loaded, attenuation, keeping));
            scan = self.reopen(&reading)?;
        }
    }

    /// Plans again for the pose that was found, which may need more memory and other rows.
    pub(super) fn replan(&mut self, loaded: Loaded<'a>, pose: &Pose) -> Result<Loaded<'a>> {
        if !pose.found.changes_views() {
            return Ok(loaded);
        }
        let (budget, rows) =
            (self.planner)(&Setup::posed(self.settings, &loaded.scan, Some(pose))?, Some(pose))?;
        let has_rows = !loaded.scan.is_decoded
            || rows.iter().all(|row| loaded.rows.binary_search(row).is_ok());
        if has_rows && budget.room(0) >= loaded.held {
            return Ok(Loaded {
                resources: budget.without(loaded.held),
                attenuation: None,
                keeping: Vec::new(),
                ..loaded
            });
        }
        drop(loaded);
        self.load(self.reopen(&pose.found)?, Some(pose))
    }

    fn load(&mut self, mut scan: Scan, pose: Option<&Pose>) -> Result<Loaded<'a>> {
        let (budget, rows) = (self.planner)(&Setup::posed(self.settings, &scan, pose)?, pose)?;
        let resources = load(self.settings, &mut scan, &rows, budget)?;
        Ok(Loaded {
            scan,
            resources,
            held: budget.memory - resources.memory,
            rows,
            attenuation: None,
            keeping: Vec::new(),
        })
    }

    fn reopen(&self, found: &Findings) -> Result<Scan> {
        let mut settings = self.settings.clone();
        let options = &mut settings.scan;
        options.air_region = found.air_region.clone().or(options.air_region.take());
        options.axis = if found.is_horizontal { Axis::Horizontal } else { options.axis };
        options.input_kind =
            if found.is_attenuation { InputKind::Attenuation } else { options.input_kind };
        let mut scan = settings.describe_job()?;
        if let Some([x, y]) = &found.air_region {
            let signal = if found.is_attenuation {
                ", and the values grow with thickness as attenuation does"
            } else {
                ""
            };
            let text =
                format!("the frames show air at {x:?},{y:?}, by which each is levelled{signal}")
                    .replace("..", ":");
            scan.info.survey.mended.insert("air".into(), text);
        }
        scan.check_complete().map(|()| scan)
    }

    fn tell(&mut self, scan: &Scan) {
        let info = scan.info();
        let warnings = info.assumptions.iter().chain(&info.survey.warnings).map(Notice::warning);
        let notices = info.survey.mended.values().map(Notice::remark).chain(warnings);
        notices.filter(|notice| self.told.insert(notice.text.clone())).for_each(|notice| {
            self.monitor.tell(self.part.into_iter().fold(notice, Notice::of_part))
        });
    }

    /// The air in some frames of a scan, as the setting that gives it counts.
    fn air(&self, frames: &dyn Frames, is_turned: bool) -> Result<Option<Air>> {
        let order = Vec::from_iter(0..frames.shape()[0]);
        let memory = self.settings.memory.unwrap_or(usize::MAX);
        let mut air = crate::threads::on_pool(|| {
            find_air(&Binned { frames, order: &order, memory, monitor: self.monitor })
        })?;
        air.iter_mut().filter(|_| is_turned).for_each(|air| air.region.reverse());
        Ok(air)
    }

    fn find_open_beam(&self, scan: &Scan, reading: &mut Findings) -> Result<()> {
        // In dark-field electron microscopy the vacuum is dark. Elsewhere that may be a slit's shadow.
        let is_open = |air: &Air| {
            if air.is_bright {
                air.is_positive
            } else {
                scan.is_tilt_series() && scan.darks.is_none()
            }
        };
        let Some(air) = self.air(&*scan.projections.frames, scan.is_turned)?.filter(is_open) else {
            return Err(Error::Data(NO_FLATS.replace(
                "unless its frames show the open beam,",
                "its frames show no open beam, so",
            )));
        };
        (reading.air_region, reading.is_attenuation) = (Some(air.region), !air.is_bright);
        Ok(())
    }

    fn air_to_level(
        &self,
        scan: &Scan,
        attenuation: &Projections<'_>,
    ) -> Result<Option<[std::ops::Range<usize>; 2]>> {
        let air = self.air(&*attenuation.on_host(), false)?.filter(|air| !air.is_bright);
        Ok(air.map(|Air { region: [x, y], .. }| {
            let ([down, across], first) = (scan.bin, scan.columns.start);
            let mut region =
                [first + x.start * across..first + x.end * across, y.start * down..y.end * down];
            if scan.is_turned {
                region.reverse();
            }
            region
        }))
    }
}

impl Adopted {
    /// Tells what was found, and refuses to go on without a centre.
    pub(super) fn accept(self, settings: &Settings, monitor: &Monitor) -> Result<Pose> {
        self.notices.into_iter().for_each(|notice| monitor.tell(notice));
        match self.doubt.filter(|_| settings.center.is_none()) {
            Some(why) => Err(Error::CenterNotFound(why + "; give `center`")),
            None => Ok(self.pose),
        }
    }
}

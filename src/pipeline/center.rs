//! Finds what the settings leave open of a scan's axis.

use super::loading::load;
use super::pose::Pose;
use super::setup::{admit, attenuation};
use crate::estimate::axis::{Evidence, checked_range};
use crate::estimate::center::sampled_rows;
use crate::io::Scan;
use crate::recon::{Clock, Projections, Resources};
use crate::settings::{Direction, Settings};
use crate::threads::on_pool;
use crate::{Center, Error, Monitor, Notice, Result};

/// One look at a scan's attenuation.
pub(super) struct Finder<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    pub(super) resources: Resources<'a>,
}

impl Finder<'_> {
    /// The pose, and the details of its centre if that was searched for. With `tries_tilt`, and in
    /// a cone beam, whose search has no drift to show, whole frames are looked at for a tilt too.
    pub(super) fn find(
        &self,
        attenuation: &Projections<'_>,
        tries_tilt: bool,
    ) -> Result<(Pose, Option<Center>)> {
        let Resources { monitor, clock, .. } = self.resources;
        if let Some([views, _]) = self.scan.views() {
            let column = views.axis().map_or(views.detector().middle()[0], |axis| axis.seen_at[0]);
            return Ok((
                Pose {
                    center: self.unbinned_column(column),
                    tilt: 0.0,
                    direction: Direction::Forward,
                },
                None,
            ));
        }
        let rows = self.settings.searched_rows(self.scan)?;
        let range = self.settings.searched_columns(self.scan)?;
        if !rows.is_empty() {
            monitor.report("finding the centre", 0, 1);
        }
        let (decoded, held) = attenuation.sampled(rows, self.resources)?;
        let beam =
            self.settings.beam_of(self.scan, self.settings.given_tilt(self.scan).unwrap_or(0.0))?;
        let evidence = Evidence {
            frames: &*decoded,
            angles: self.scan.complete()?,
            // The searches count in pixels.
            beam: beam.clone().with_tilt((beam.aspect() * beam.tilt().tan()).atan()),
            direction: self.settings.direction,
            range,
            memory: self.resources.memory - held,
            monitor,
        };
        let search = || {
            let (pose, mut found) = self.look(evidence.clone())?;
            if let Some(found) = &mut found {
                if self.settings.tilt.is_none() && (tries_tilt || self.scan.is_cone()) {
                    let (whole, direction) = (attenuation.on_host(), pose.direction);
                    let frames = if self.scan.is_cone() { &decoded } else { &whole };
                    self.add_tilt(found, Evidence { frames: &**frames, direction, ..evidence })?;
                }
                found.notice().into_iter().for_each(|notice| monitor.tell(notice));
            }
            Ok((pose, found))
        };
        clock.time("centre", || on_pool(search))
    }

    fn add_tilt(&self, found: &mut Center, evidence: Evidence<'_>) -> Result<()> {
        let tilt = match evidence.tilt() {
            Err(Error::Data(_)) => return Ok(()),
            tilt => tilt?,
        };
        // What the file states has been applied.
        let left = tilt - evidence.beam.tilt();
        let drift = left.tan() * self.scan.info().shape[1] as f64;
        found.tilt = Some(degrees((tilt.tan() / evidence.beam.aspect()).atan()));
        found.drift =
            found.drift.or((drift.abs() > 1.5 && degrees(left).abs() > 0.1).then_some(drift));
        Ok(())
    }

    fn look(&self, mut evidence: Evidence<'_>) -> Result<(Pose, Option<Center>)> {
        let (settings, monitor) = (self.settings, self.resources.monitor);
        let tilt = match settings.given_tilt(self.scan) {
            Some(tilt) => tilt,
            None => {
                let aspect = evidence.beam.aspect();
                let tilt = degrees((evidence.tilt()?.tan() / aspect).atan());
                monitor.tell(Notice::remark(format!("the rotation axis is tilted by {tilt}°")));
                evidence.beam = evidence.beam.with_tilt((aspect * tilt.to_radians().tan()).atan());
                tilt
            }
        };
        let rows = sampled_rows(self.scan.height());
        if settings.may_hide_cone(self.scan)
            && let Some(widths) = evidence.hidden_source(rows[rows.len() / 2])?
        {
            monitor.warn(format!(
                "opposite projections fit a cone beam, with its source about {widths} detector widths away, much better than a parallel one; give `source_to_axis`"
            ));
        }
        let searched = (settings.center.is_none() || settings.needs_direction(self.scan))
            .then(|| evidence.center());
        let (center, found) = match (settings.center, searched.transpose()) {
            (Some(center), Err(Error::CenterNotFound(_))) => (center, None),
            (_, Err(Error::CenterNotFound(why))) => {
                return Err(Error::CenterNotFound(why + "; give `center`"));
            }
            (given, found) => {
                let found = found?.map(|found| self.unbinned(found));
                (given.or(found.as_ref().map(|found| found.center)).unwrap_or_default(), found)
            }
        };
        let direction = self.direction(found.as_ref().and_then(|found| found.direction));
        let found = found
            .filter(|_| settings.center.is_none())
            .map(|found| Center { tilt: settings.tilt.map(|_| tilt), ..found });
        Ok((Pose { center, tilt, direction }, found))
    }

    fn direction(&self, shown: Option<Direction>) -> Direction {
        let (monitor, stated) = (self.resources.monitor, self.scan.info().geometry.direction);
        let name = |direction: Direction| {
            if direction == Direction::Reverse { "reverse" } else { "forward" }
        };
        match (self.settings.direction, shown) {
            (Direction::Auto, _)
                if self.scan.is_laminography() && stated.is_some()
                    || !self.scan.is_cone() && !self.scan.is_laminography() =>
            {
                stated.unwrap_or(Direction::Forward)
            }
            (Direction::Auto, Some(shown)) => {
                monitor.tell(Notice::remark(format!(
                    "opposite rays show that the direction is {}",
                    name(shown)
                )));
                shown
            }
            (Direction::Auto, None) => {
                let (taken, why) = stated
                    .map_or((Direction::Forward, ""), |stated| (stated, ", as the file says"));
                let other = name(if taken == Direction::Forward {
                    Direction::Reverse
                } else {
                    Direction::Forward
                });
                monitor.warn(format!("the data does not show which way the sample turns, so it is taken to be {}{why}; if the slices are blurred, try `direction={other}`", name(taken)));
                taken
            }
            (given, _) => given,
        }
    }

    fn unbinned_column(&self, binned: f64) -> f64 {
        let column =
            self.scan.columns.start as f64 + (binned + 0.5) * self.scan.bin[1] as f64 - 0.5;
        (column * 100.0).round() / 100.0
    }

    /// In the detector's own pixels.
    fn unbinned(&self, found: Center) -> Center {
        let [down, across] = self.scan.bin;
        let column = |binned: f64| self.unbinned_column(binned);
        Center {
            center: column(found.center),
            cross_check: column(found.cross_check),
            rows: found
                .rows
                .iter()
                .map(|&(row, center)| (row * down + down / 2, column(center)))
                .collect(),
            drift: found.drift.map(|drift| drift * across as f64),
            ..found
        }
    }
}

impl Scan {
    /// Finds the rotation axis as [`find_center`](crate::find_center) does, in the detector's own
    /// columns, and in the beam that the scan's files describe.
    pub fn find_center(&self, monitor: &Monitor) -> Result<Center> {
        let (clock, folder) = (Clock::default(), std::env::temp_dir());
        self.check_complete()?;
        Settings::default()
            .search(self, false, Resources::usual(monitor, &clock, &folder))
            .map_err(Error::unsure_as_data)
    }
}

impl Settings {
    /// Whether a cone beam could be hiding in a scan that nothing says the beam of.
    fn may_hide_cone(&self, scan: &Scan) -> bool {
        let is_full =
            scan.angles().is_some_and(|angles| angles.over_full_turn().missing_wedge().is_none());
        is_full && !scan.is_cone() && self.beam.is_none() && !scan.is_laminography()
    }

    pub(super) fn needs_direction(&self, scan: &Scan) -> bool {
        scan.is_cone() && self.direction == Direction::Auto
    }

    /// `center_range`, in the binned columns that are kept.
    fn searched_columns(&self, scan: &Scan) -> Result<Option<[f64; 2]>> {
        let binned = |end: f64| (end - scan.columns.start as f64 + 0.5) / scan.bin[1] as f64 - 0.5;
        let range = self.center_range.map(|range| checked_range(range, scan.columns.clone()));
        Ok(range.transpose()?.map(|ends| ends.map(binned)))
    }

    /// The rows that the search reads. They do not depend on which slices are wanted, so that every part
    /// of a volume gets the same axis.
    pub(super) fn searched_rows(&self, scan: &Scan) -> Result<Vec<usize>> {
        let (height, tilt) = (scan.height(), self.given_tilt(scan));
        let looks = self.center.is_none() || self.may_hide_cone(scan) || self.needs_direction(scan);
        Ok(match tilt {
            Some(_) if !looks || scan.has_table() => Vec::new(),
            Some(tilt) if self.beam_of(scan, tilt)?.is_plain() => sampled_rows(height),
            _ => (0..height).collect(),
        })
    }

    /// Opens the scan and finds its axis. With `tries_tilt`, a tilt that the settings do not ask
    /// for is measured too, if it can be. It also says whether the cross-check is by another method.
    pub(crate) fn find_center(
        &self,
        tries_tilt: bool,
        monitor: &Monitor,
    ) -> Result<(Center, bool)> {
        let (clock, folder) = (Clock::default(), std::env::temp_dir());
        let (settings, mut scan) = (Self { center: None, ..self.clone() }, self.describe_scan()?);
        admit(&scan, monitor)?;
        let rows = settings.searched_rows(&scan)?;
        let resources =
            load(&settings, &mut scan, &rows, Resources::usual(monitor, &clock, &folder))?;
        let found = settings.search(&scan, tries_tilt, resources)?;
        Ok((found, !scan.is_cone() && !scan.is_laminography()))
    }

    fn search(&self, scan: &Scan, tries_tilt: bool, resources: Resources<'_>) -> Result<Center> {
        let (attenuation, resources) = attenuation(self, scan, resources)?;
        let (_, found) =
            Finder { settings: self, scan, resources }.find(&attenuation, tries_tilt)?;
        found.ok_or_else(|| {
            Error::Parameter("`geometry` places the axis, so there is none to search for".into())
        })
    }
}

fn degrees(radians: f64) -> f64 {
    (radians.to_degrees() * 1e3).round() / 1e3
}

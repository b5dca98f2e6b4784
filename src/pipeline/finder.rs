//! Asks a scan's frames for what the files and the settings leave open.

use backray_calibrate::{Each, Prior, Unknown};

use super::adoption::{Adopted, adopt};
use super::helix::adopt_helix;
use super::memory::default_budget;
use super::pose::Pose;
use crate::estimate::axis::checked_range;
use crate::estimate::center::sampled_rows;
use crate::estimate::circle::Circle;
use crate::estimate::geometry::{Inquiry, Solution, Wanted};
use crate::estimate::helix;
use crate::io::Scan;
use crate::recon::{Projections, Resources};
use crate::settings::{Axis, BeamKind, Direction, Settings};
use crate::threads::on_pool;
use crate::{Error, Notice, Result};

/// One look at a scan's attenuation. It does not depend on which slices are wanted, so that every
/// part of a volume gets the same geometry.
pub(super) struct Finder<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scan: &'a Scan,
    pub(super) resources: Resources<'a>,
}

enum Look {
    /// Nothing is left open.
    Needless(Pose),
    Lying,
    /// With where it started.
    Solved(Circle, Box<Solution>),
    Helix(helix::Answer),
}

impl Finder<'_> {
    /// `None` if the axis turns out to lie horizontally, which it may do only before it has been turned.
    pub(super) fn find(
        &self,
        attenuation: &Projections<'_>,
        may_lie: bool,
    ) -> Result<Option<Adopted>> {
        let (found, notice) = match self.look(attenuation, may_lie) {
            // The job itself may have no need of the rows that cannot be read.
            Err(error)
                if error.is_of_input()
                    && !self.settings.as_given
                    && self.scan.guessed_steps.is_none() =>
            {
                let settings = &Settings { as_given: true, ..self.settings.clone() };
                let notice =
                    Notice::warning(format!("the geometry is taken as given, since {error}"));
                (Finder { settings, ..*self }.look(attenuation, false)?, Some(notice))
            }
            found => (found?, None),
        };
        let mut adopted = match found {
            Look::Lying => return Ok(None),
            Look::Needless(pose) => {
                Adopted { pose, notices: Vec::new(), details: None, doubt: None }
            }
            Look::Helix(answer) => adopt_helix(self.settings, self.scan, answer),
            Look::Solved(start, solution) => adopt(self.settings, self.scan, &start, *solution)?,
        };
        adopted.notices.extend(notice);
        Ok(Some(adopted))
    }

    fn look(&self, attenuation: &Projections<'_>, may_lie: bool) -> Result<Look> {
        let &Self { settings, scan, resources } = self;
        let mut pose = Pose::provisional(settings, scan);
        if let Some([views, _]) = scan.views() {
            let column = views.axis().map_or(views.detector().middle()[0], |axis| axis.seen_at[0]);
            pose.center = (scan.unbinned_column(column) * 100.0).round() / 100.0;
            pose.direction = Direction::Forward;
        }
        let (rows, range) = (searched_rows(settings, scan)?, settings.center_range);
        let range = range.map(|range| checked_range(range, scan.columns.clone())).transpose()?;
        if rows.is_empty() {
            return Ok(Look::Needless(pose));
        }
        resources.monitor.report("finding the geometry", 0, 1);
        let (frames, held) = attenuation.sampled(rows, resources)?;
        if scan.is_helix() {
            let search = helix::Search {
                frames: &*frames,
                start: circle(settings, scan, &pose)?,
                direction: settings.direction,
                has_center: settings.center.is_some(),
                range: range.map(|ends| ends.map(|end| scan.binned_column(end))),
                memory: resources.memory - held,
                monitor: resources.monitor,
            };
            return resources.clock.time("geometry", || on_pool(|| search.run())).map(Look::Helix);
        }
        let inquiry = Inquiry {
            frames: &*frames,
            start: circle(settings, scan, &pose)?,
            direction: settings.direction,
            range: range.map(|ends| ends.map(|end| scan.binned_column(end))),
            wanted: self.wanted(may_lie),
            memory: resources.memory - held,
            // Decoded rows may hold the other half.
            budget: settings.memory.unwrap_or_else(default_budget) / 2,
            monitor: resources.monitor,
        };
        let solution = resources.clock.time("geometry", || on_pool(|| inquiry.solve()))?;
        Ok(solution.map_or(Look::Lying, |solution| Look::Solved(inquiry.start, Box::new(solution))))
    }

    /// The same of a scan whose axis is not to be turned.
    pub(super) fn find_upright(&self, attenuation: &Projections<'_>) -> Result<Adopted> {
        self.find(attenuation, false)?
            .ok_or_else(|| Error::CenterNotFound("it is not upright".into()))
    }

    /// What is given is looked for too: a wrong flag is then named, and misleads nothing else.
    fn wanted(&self, may_lie: bool) -> Wanted {
        let &Self { settings, scan, .. } = self;
        let (geometry, options) = (&scan.info().geometry, &settings.scan);
        let firm = |is_stated: bool| if is_stated { Prior::Stated } else { Prior::Usual };
        // An electron microscope's rays are parallel, and a tilt series is too short to show that.
        let is_parallel = scan.is_tilt_series() && !scan.is_cone() && !settings.seeks_cone();
        let priors = Each::new(|unknown| match unknown {
            Unknown::Stretch if scan.guessed_steps.is_some() => Prior::Missing,
            Unknown::Lean if settings.is_auto("lamino") => Prior::Missing,
            Unknown::Slant | Unknown::Convergence | Unknown::Lean if is_parallel => Prior::Held,
            Unknown::Center | Unknown::Stretch => Prior::Stated,
            Unknown::Tilt => firm(geometry.tilt.is_some()),
            Unknown::Slant => firm(settings.slant.is_some()),
            Unknown::Convergence => {
                firm(scan.is_cone() || settings.beam == Some(BeamKind::Parallel))
            }
            Unknown::Lean => firm(geometry.center_row.or(geometry.lamino).is_some()),
        });
        // Whatever counts rows or columns has been said of an upright axis.
        let is_upright = options.axis != Axis::Auto
            || scan.info().survey.mended.contains_key("axis")
            || ["source_to_axis", "tilt", "lamino"].iter().any(|name| geometry.is_stated(name))
            || settings.lamino.is_some()
            || settings.is_auto("lamino")
            || options.columns.is_some()
            || options.air_columns.is_some()
            || settings.center.or(settings.center_row).is_some()
            || settings.center_range.is_some();
        Wanted {
            priors,
            guessed_steps: scan.guessed_steps,
            has_center: settings.center.is_some(),
            wants_more: settings.finds_more(),
            may_shift: !settings.as_given || settings.is_auto("shifts"),
            expects_shifts: settings.is_auto("shifts"),
            may_turn: !settings.as_given,
            may_lie: may_lie && !is_upright && !settings.as_given,
        }
    }
}

/// A scan in a pose, on its binned columns that are kept.
pub(super) fn circle(settings: &Settings, scan: &Scan, pose: &Pose) -> Result<Circle> {
    Ok(Circle {
        shape: [scan.height(), scan.shape()[2]],
        center: scan.binned_column(pose.center),
        beam: pose.beam(settings, scan, scan.bin)?,
        angles: scan.complete()?.clone(),
        direction: pose.direction,
        is_laminography: scan.is_laminography() || settings.is_auto("lamino"),
    })
}

/// The rows that the search reads of every frame. There are none if nothing is looked for.
pub(super) fn searched_rows(settings: &Settings, scan: &Scan) -> Result<Vec<usize>> {
    let lacks_direction =
        settings.direction == Direction::Auto && (scan.is_cone() || scan.is_laminography());
    Ok(
        if scan.has_table()
            || !settings.finds_more()
                && settings.center.is_some()
                && !lacks_direction
                && !scan.states_climb()
        {
            Vec::new()
        } else if Pose::provisional(settings, scan).beam(settings, scan, scan.bin)?.is_plain() {
            sampled_rows(scan.height())
        } else {
            (0..scan.height()).collect()
        },
    )
}

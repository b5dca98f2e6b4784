//! Finds a scan's geometry, and makes no slices.

use std::fmt::Write;
use std::path::Path;

use backray_math::{Geometry, Views};

use super::adoption::Adopted;
use super::examination::Examination;
use super::finder::{Finder, searched_rows};
use super::guard::spare_inputs;
use super::pose::Pose;
use super::setup::{Setup, admit, attenuation};
use crate::io::Scan;
use crate::io::volumes::{Findings, write_file};
use crate::recon::{Clock, Resources};
use crate::settings::{Direction, Settings};
use crate::{Center, Error, Monitor, Result};

/// A scan with its geometry.
pub(crate) struct Calibration<'a> {
    settings: &'a Settings,
    pub(crate) scan: Scan,
    pose: Pose,
}

fn examine(settings: &Settings, monitor: &Monitor) -> Result<(Scan, Adopted)> {
    let (clock, folder, scan) = (Clock::default(), std::env::temp_dir(), settings.describe_job()?);
    admit(&scan, monitor)?;
    if scan.has_table() {
        return Err(Error::Parameter(
            "`geometry` places the axis, so there is none to search for".into(),
        ));
    }
    let mut plan = |setup: &Setup<'_>, _: Option<&Pose>| {
        Ok((Resources::usual(monitor, &clock, &folder), searched_rows(settings, setup.scan)?))
    };
    let (loaded, adopted) =
        Examination::new(settings, &scan, monitor, &mut plan).examine(scan, &|_, _, _| None)?;
    Ok((loaded.scan, adopted))
}

/// Tells the warnings, and returns the centre.
fn center(mut adopted: Adopted, monitor: &Monitor) -> Result<Center> {
    let details = adopted.details.take();
    adopted.notices.retain(|notice| notice.is_warning || adopted.pose.found.changes_views());
    adopted.accept(&Settings::default(), monitor)?;
    details.ok_or_else(|| {
        Error::Parameter("`geometry` places the axis, so there is none to search for".into())
    })
}

/// Opens a scan and finds its axis, whatever the settings say of that.
pub(crate) fn find_center(settings: &Settings, monitor: &Monitor) -> Result<Center> {
    center(examine(&Settings { center: None, ..settings.clone() }, monitor)?.1, monitor)
}

impl Scan {
    /// Finds the rotation axis as [`find_center`](crate::find_center) does, in the detector's own
    /// columns, and in the beam that the scan's files describe.
    pub fn find_center(&self, monitor: &Monitor) -> Result<Center> {
        let (clock, folder) = (Clock::default(), std::env::temp_dir());
        let settings = &Settings { as_given: true, ..Settings::default() };
        self.check_complete()?;
        let (attenuation, resources) =
            attenuation(settings, self, Resources::usual(monitor, &clock, &folder))?;
        let adopted = Finder { settings, scan: self, resources }.find_upright(&attenuation)?;
        center(adopted, monitor).map_err(Error::unsure_as_data)
    }
}

impl<'a> Calibration<'a> {
    pub(crate) fn new(settings: &'a Settings, monitor: &Monitor) -> Result<Self> {
        let (scan, mut adopted) = examine(settings, monitor)?;
        adopted.notices.retain(|notice| notice.is_warning);
        Ok(Self { settings, scan, pose: adopted.accept(settings, monitor)? })
    }

    pub(crate) fn found(&self) -> &Findings {
        &self.pose.found
    }

    pub(crate) fn direction(&self) -> Direction {
        self.pose.direction
    }

    /// Writes the table that `geometry` takes, and returns whether its rays are parallel. Pixels of
    /// unknown size are 1 mm wide.
    pub(crate) fn save(&self, path: &Path) -> Result<bool> {
        let Self { settings, scan, pose } = self;
        spare_inputs(&[path.into()], || scan.all_files())?;
        if path.exists() && !settings.overwrite {
            return Err(Error::exists(path));
        }
        let (info, [_, rows, columns]) = (scan.info(), scan.info().shape);
        let geometry = Geometry::new(columns, pose.angles(scan)?)?.with_center(pose.center)?;
        let views = Views::circle(&geometry, rows, &pose.beam(settings, scan, [1, 1])?)?;
        let (vectors, pixel) = (
            views.vectors(pose.found.is_horizontal),
            info.geometry.pixel_size.map_or(1.0, |metres| metres * 1e3),
        );
        // A frame that is left out needs a line too, and repeats its neighbour's.
        let kept = Vec::from_iter(scan.projections.shots.iter().map(|shot| shot.number));
        let mut frames = [&kept[..], &info.survey.left_out].concat();
        frames.sort_unstable();
        let mut text = String::from("sx sy sz dx dy dz ux uy uz vx vy vz\n");
        for frame in frames {
            let numbers =
                vectors[kept.partition_point(|&number| number < frame).min(kept.len() - 1)];
            let scaled = numbers.iter().enumerate().map(|(k, number)| {
                if k < 3 && views.is_parallel() { *number } else { number * pixel }
            });
            let _ = writeln!(
                text,
                "{}",
                Vec::from_iter(scaled.map(|number| format!("{number:.12e}"))).join(" ")
            );
        }
        write_file(path, &[text.as_bytes()]).map(|()| views.is_parallel())
    }
}

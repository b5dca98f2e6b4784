//! What is settled of a scan's views, beyond what its files and the settings say.

use std::sync::Arc;

use backray_math::{Angles, Beam};

use crate::Result;
use crate::estimate::Quantity;
use crate::estimate::circle::{stretched, whole_arc};
use crate::io::Scan;
use crate::io::volumes::{Findings, Record};
use crate::settings::{Direction, Settings};

#[derive(Clone, PartialEq)]
pub(super) struct Pose {
    /// The axis's column, before any binning.
    pub(super) center: f64,
    /// In degrees.
    pub(super) tilt: f64,
    pub(super) direction: Direction,
    pub(super) found: Arc<Findings>,
}

impl Pose {
    pub(super) fn of(record: &Record) -> Self {
        let &Record { center, tilt, direction, .. } = record;
        Self { center, tilt, direction, found: Arc::new(record.found.clone()) }
    }

    /// What stands for a pose that is still to be found: its axis is in the middle of the columns
    /// that are read.
    pub(super) fn provisional(settings: &Settings, scan: &Scan) -> Self {
        Self {
            center: settings
                .center
                .unwrap_or((scan.columns.start + scan.columns.end - 1) as f64 / 2.0),
            tilt: settings.given_tilt(scan),
            direction: scan.info().geometry.direction.unwrap_or(Direction::Forward),
            found: Arc::default(),
        }
    }

    /// Whether an earlier release, which found less, would have other slices in this pose.
    pub(super) fn corrects(&self, record: &Record) -> bool {
        let is_other =
            (self.center - record.center).abs() >= 0.25 || self.direction != record.direction;
        record.revision < Record::REVISION
            && (is_other || self.found.changes_views() || self.found.changes_reading())
    }

    /// The scan's angles, as the sample turned.
    pub(super) fn angles(&self, scan: &Scan) -> Result<Angles> {
        let stated = scan.complete()?;
        let stretch =
            self.found.get(Quantity::Arc).map_or(1.0, |arc| arc.to_radians() / whole_arc(stated));
        let angles = stretched(stated, stretch, &self.found.turns)?;
        Ok(if self.direction == Direction::Reverse { angles.negated() } else { angles })
    }

    /// The scan's beam, on pixels that are so many rows and columns of the detector's.
    pub(super) fn beam(&self, settings: &Settings, scan: &Scan, bin: [usize; 2]) -> Result<Beam> {
        let (found, [down, across]) = (&self.found, bin.map(|factor| factor as f64));
        let mut beam =
            settings.beam(&scan.info().geometry, self.tilt, Some(scan.info().shape[1]), bin)?;
        for (quantity, value) in
            Quantity::ALL.into_iter().filter_map(|quantity| Some((quantity, found.get(quantity)?)))
        {
            beam = match quantity {
                Quantity::Slant => beam.with_slant(value.to_radians()),
                Quantity::SourceToAxis => beam.with_source(Some(value / across)),
                Quantity::CenterRow => beam.with_center_row((value + 0.5) / down - 0.5),
                Quantity::Lamino => beam.with_lamino(value.to_radians()),
                Quantity::Arc | Quantity::Center | Quantity::Tilt => beam,
            };
        }
        if let Some((heights, pixel)) = scan.heights().zip(scan.info().geometry.pixel_size) {
            let unit = pixel * if found.climbs_back { -across } else { across };
            beam = beam.with_heights(&Vec::from_iter(heights.iter().map(|height| height / unit)));
        }
        let shifts = if found.shifts.is_empty() {
            scan.shifts().unwrap_or_default()
        } else {
            found.shifts.clone()
        };
        Ok(beam.with_shifts(&Vec::from_iter(shifts.iter().map(|[x, y]| [x / across, y / down]))))
    }
}

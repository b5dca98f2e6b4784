//! A scan, whatever its format: projections, flats, darks and angles that agree with each other.

mod angles;
mod doses;
mod fields;
mod keys;
mod open;
mod read;
mod region;
pub(crate) mod set;
mod shifts;
mod table;

use std::f64::consts::TAU;
use std::ops::Range;
use std::path::PathBuf;

use backray_math::{Angles, GeometryError, unwrapped};

use self::angles::NO_ANGLES;
pub(crate) use self::fields::NO_FLATS;
use self::set::Set;
use super::ScanInfo;
use super::containers::hdf5::Node;
use super::containers::masked::Runs;
use super::containers::signature::{Signature, format};
use super::scanners::{Motion, Readings};
use crate::{Error, Result};

/// An open scan.
pub struct Scan {
    pub(crate) info: ScanInfo,
    angles: Option<Angles>,
    pub(crate) projections: Set,
    /// Each series with the place of the projection that it precedes.
    pub(crate) flats: Vec<(usize, Set)>,
    pub(crate) darks: Option<Set>,
    /// Binned, unlike the frames and all other ranges.
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) air_columns: Option<Range<usize>>,
    /// Its columns and its rows.
    pub(crate) air_region: Option<[Range<usize>; 2]>,
    /// How many rows and columns make a binned pixel.
    pub(crate) bin: [usize; 2],
    /// What moves the pictures. Each has a value for every [`set::Shot::place`].
    pub(crate) motions: Vec<Motion>,
    pub(crate) readings: Readings,
    /// How far a helix has advanced towards later rows at each [`set::Shot::place`], in metres, if its files say.
    climb: Option<Vec<f64>>,
    /// How far towards later columns and later rows it looks, in metres from wherever its stage counts.
    pub(crate) place: [Option<f64>; 2],
    /// If each image holds two camera positions side by side, the columns that those share.
    pub(crate) shared_columns: Option<usize>,
    /// Its views, if they were given.
    table: Option<Table>,
    /// The files that tell this input from another, and any others that were read.
    pub(crate) files: Vec<PathBuf>,
    consulted: Vec<PathBuf>,
    pub(super) hints: Hints,
    /// If its angles only stand in for unknown ones: how many of their steps make a turn.
    pub(crate) guessed_steps: Option<usize>,
    /// Whether the survey saw air whose level is plainly wrong.
    pub(crate) has_wrong_air: bool,
    /// Whether its frames have been transposed, and whether some of their rows are kept decoded.
    pub(crate) is_turned: bool,
    pub(crate) is_decoded: bool,
}

/// What the files and the options tell the survey.
pub(super) struct Hints {
    pub(super) masks: Vec<(String, Runs)>,
    /// The largest count of the stored type.
    pub(super) largest: f32,
    pub(super) saturation: Option<f32>,
    /// The beam monitor that the frames' doses are from.
    pub(super) monitor: Option<String>,
    /// Whether it has counts, and nothing to divide them by.
    pub(super) lacks_flats: bool,
    /// Whether each frame will be scaled to make its air 1.
    pub(super) is_levelled: bool,
    /// Whether it is known when the flats were taken.
    pub(super) flats_are_keyed: bool,
    /// How many projections there were before any was left out.
    pub(super) projections: usize,
}

impl Scan {
    /// What it holds.
    pub fn info(&self) -> &ScanInfo {
        &self.info
    }

    /// The projections' angles, if it has any.
    pub fn angles(&self) -> Option<&Angles> {
        self.angles.as_ref()
    }

    /// The angles, rows and columns that will be read, after the choice of those and the binning.
    pub fn shape(&self) -> [usize; 3] {
        [self.projections.shots.len(), self.rows.len(), self.columns.len() / self.bin[1]]
    }

    /// The whole detector's rows, after the binning.
    pub(crate) fn height(&self) -> usize {
        self.info.shape[1] / self.bin[0]
    }

    /// How far each projection's picture lies to the right of and below its place, in stored pixels.
    pub(crate) fn shifts(&self) -> Option<Vec<[f64; 2]>> {
        let shift = |shot: &set::Shot| {
            let along = |axis: usize| {
                self.motions
                    .iter()
                    .map(move |motion| motion.effect[axis] * motion.pixels[shot.place])
            };
            [0, 1].map(|axis| along(axis).fold(0.0, |sum, part| sum + part))
        };
        let moves = self.motions.iter().any(|motion| motion.effect != [0.0; 2]);
        moves.then(|| self.projections.shots.iter().map(shift).collect())
    }

    pub(crate) fn is_helix(&self) -> bool {
        self.info.geometry.pitch.is_some()
    }

    /// Whether it is a helix whose files, and not a setting, say how it climbs.
    pub(crate) fn states_climb(&self) -> bool {
        self.climb.is_some()
    }

    /// How far a helix has advanced towards later rows at each projection, in metres.
    pub(crate) fn heights(&self) -> Option<Vec<f64>> {
        let (pitch, shots) = (self.info.geometry.pitch?, self.projections.shots.iter());
        Some(match &self.climb {
            Some(heights) => shots.map(|shot| heights[shot.place]).collect(),
            None => {
                unwrapped(self.angles()?.radians()).iter().map(|turn| pitch * turn / TAU).collect()
            }
        })
    }

    /// Makes it stand for itself and the scans beside it, which together are so many binned columns
    /// wide and share these projections. Its own frames are then of no more use.
    pub(crate) fn widen(&mut self, columns: usize, kept: &[usize]) -> Result<()> {
        self.info.shape[2] = columns * self.bin[1];
        self.columns = 0..self.info.shape[2];
        self.keep(kept).map(|()| self.recount())
    }

    pub(crate) fn is_cone(&self) -> bool {
        self.info.geometry.source_to_axis.is_some()
    }

    pub(crate) fn is_laminography(&self) -> bool {
        self.info.geometry.lamino.is_some_and(|degrees| degrees != 0.0)
    }

    /// Every file that it reads, or that one of its HDF5 files leads to.
    pub(crate) fn all_files(&self) -> Vec<PathBuf> {
        let mut all = [&self.files[..], &self.consulted].concat();
        let is_hdf5 = |path: &&PathBuf| format(path).is_ok_and(|format| format == Signature::Hdf5);
        let roots =
            Vec::from_iter(all.iter().filter(is_hdf5).filter_map(|path| Node::open(path).ok()));
        all.extend(roots.iter().flat_map(Node::linked_files));
        all
    }

    /// Leaves out all projections but those with these indices.
    pub(super) fn keep(&mut self, kept: &[usize]) -> Result<()> {
        self.projections = self.projections.only(kept);

        if let Some(angles) = &mut self.angles {
            let degrees: Vec<_> = kept.iter().map(|&k| angles.radians()[k].to_degrees()).collect();
            *angles = Angles::from_degrees(&degrees)?;
        }
        Ok(())
    }

    /// Brings what `info` says of the frames up to date.
    pub(super) fn recount(&mut self) {
        let (info, count) = (&mut self.info, self.projections.shots.len());
        info.shape[0] = count;
        info.flats = self.flats.iter().map(|(_, flats)| flats.shots.len()).collect();
        info.darks = self.darks.as_ref().map_or(0, |darks| darks.shots.len());
        let ends = |angles: &Angles| [0, count - 1].map(|k| angles.radians()[k].to_degrees());
        info.angle_range = self.angles.as_ref().filter(|_| self.guessed_steps.is_none()).map(ends);
    }

    /// Whether it lacks this, which from now on is not held against it.
    pub(crate) fn excuse(&mut self, lack: &str) -> bool {
        let before = self.info.missing.len();
        self.info.missing.retain(|missing| missing != lack);
        self.info.missing.len() < before
    }

    /// If it has no angles, lets even steps over a full turn stand in for them.
    pub(crate) fn guess_angles(&mut self) -> Result<()> {
        if !self.is_helix() && self.excuse(NO_ANGLES) {
            let steps = self.hints.projections;
            let degrees =
                self.projections.shots.iter().map(|shot| 360.0 * shot.place as f64 / steps as f64);
            (self.angles, self.guessed_steps) =
                (Some(Angles::from_degrees(&Vec::from_iter(degrees))?), Some(steps));
        }
        Ok(())
    }

    /// Whether it has counts, and nothing that says what the open beam's are.
    pub(crate) fn lacks_flats(&self) -> bool {
        self.hints.lacks_flats && !self.hints.is_levelled
    }

    /// Whether it is in the electron microscopes' format.
    pub(crate) fn is_tilt_series(&self) -> bool {
        self.info.format == "MRC"
    }

    /// A place among the binned columns that are kept, as a column of the detector.
    pub(crate) fn unbinned_column(&self, binned: f64) -> f64 {
        self.columns.start as f64 + (binned + 0.5) * self.bin[1] as f64 - 0.5
    }

    pub(crate) fn binned_column(&self, column: f64) -> f64 {
        (column - self.columns.start as f64 + 0.5) / self.bin[1] as f64 - 0.5
    }

    pub(crate) fn has_table(&self) -> bool {
        self.table.is_some()
    }

    /// Refuses it unless it has all that a reconstruction needs.
    pub(crate) fn check_complete(&self) -> Result<()> {
        if self.info.missing.is_empty() {
            Ok(())
        } else {
            Err(Error::Data(self.info.missing.join("; and ")))
        }
    }

    /// Its angles, once it has all that a reconstruction needs.
    pub(crate) fn complete(&self) -> Result<&Angles> {
        self.check_complete()?;
        Ok(self.angles().ok_or(GeometryError::NotCircular)?)
    }
}

impl std::fmt::Debug for Scan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").field("info", &self.info).finish_non_exhaustive()
    }
}

/// The binned pixels that a range of `len` detector pixels touches.
pub(crate) fn binned_range(
    setting: &str,
    range: Range<usize>,
    len: usize,
    factor: usize,
) -> Result<Range<usize>> {
    // An open end is given as the largest number.
    let (start, end) = (range.start, if range.end == usize::MAX { len } else { range.end });
    let binned = start / factor..end.div_ceil(factor).min(len / factor);
    if start >= end || end > len || binned.is_empty() {
        return Err(Error::Parameter(format!(
            "`{setting}={start}:{end}` is empty or outside 0:{}",
            len / factor * factor
        )));
    }
    Ok(binned)
}

/// A table of views, in metres, on the detector as it is stored.
struct Table {
    /// Those of the projections that were chosen, also any that the survey then leaves out.
    views: backray_math::Views,
    /// The [`place`](set::Shot::place) of each.
    places: Vec<usize>,
}

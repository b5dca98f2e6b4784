//! Finds the centre of rotation and the direction from opposite rays, in any beam.

use std::ops::Range;

use backray_math::redundancy::arc;
use backray_math::{Angles, Beam, Geometry, Views};
use rayon::prelude::*;

use super::Center;
use super::center::{ROW_BYTES, Within, counted_from, find_within, sampled_rows, search};
use super::opposites::{Fit, Opposites, best};
use super::reduced::Reduced;
use super::shade::Lit;
use crate::frames::{Frames, InMemory};
use crate::settings::Direction;
use crate::steps::rebin::Image;
use crate::{Error, Monitor, Result};

/// The width that frames are reduced to for a search, and a mean of them for the last digits.
const COARSE: usize = 160;
const FINE: usize = 1024;
/// One direction must match this many times worse, for the other to be taken.
pub(super) const CLEARLY: f64 = 1.25;
/// A scan of fewer degrees has too few opposite rays to tell its direction by.
const LEAST_ARC: f64 = 189.0;

/// Finds the axis as [`find_center`](super::find_center) does, in a cone beam, about a tilted axis or in laminography.
/// The projections must have all the detector's rows, and turn the way that the angles say.
pub fn find_center_in(
    beam: &Beam,
    projections: &[f32],
    columns: usize,
    angles: &Angles,
) -> Result<Center> {
    find(beam, projections, columns, angles, None)
}

impl Center {
    /// Finds the axis as [`find_center_in`] does, but only between two columns. The range may reach
    /// closer to the detector's edges than the usual search.
    pub fn find_within(
        range: [f64; 2],
        beam: &Beam,
        projections: &[f32],
        columns: usize,
        angles: &Angles,
    ) -> Result<Self> {
        find(beam, projections, columns, angles, Some(checked_range(range, 0..columns)?))
    }
}

/// Refuses a range that holds none of these columns.
pub(crate) fn checked_range([low, high]: [f64; 2], columns: Range<usize>) -> Result<[f64; 2]> {
    let [first, last] = [columns.start as f64, columns.end as f64 - 1.0];
    if low < high && low < last && high > first {
        return Ok([low, high]);
    }
    Err(Error::Parameter(format!(
        "`center_range` must rise, and hold some of columns {first} to {last}; it is {low}:{high}"
    )))
}

fn find(
    beam: &Beam,
    projections: &[f32],
    columns: usize,
    angles: &Angles,
    range: Within,
) -> Result<Center> {
    if beam.is_plain() {
        return find_within(projections, columns, angles, range).map_err(Error::unsure_as_data);
    }
    let rows = projections.len() / (angles.len() * columns).max(1);
    let frames = InMemory::new("projections", projections, [angles.len(), rows, columns])?;
    Views::circle(&Geometry::new(columns, angles.clone())?, rows, beam)?;
    if !projections.iter().all(|value| value.is_finite()) {
        return Err(Error::Data("some values are not finite; fill the bad pixels first".into()));
    }
    let (memory, monitor) = (size_of_val(projections), &Monitor::default());
    Evidence {
        frames: &frames,
        angles,
        beam: beam.clone(),
        direction: Direction::Forward,
        range,
        memory,
        monitor,
    }
    .center()
    .map_err(Error::unsure_as_data)
}

/// Attenuation, and what is known of how it was measured.
#[derive(Clone)]
pub(crate) struct Evidence<'a> {
    pub(crate) frames: &'a dyn Frames,
    /// As they are for the forward direction.
    pub(crate) angles: &'a Angles,
    pub(crate) beam: Beam,
    pub(crate) direction: Direction,
    pub(crate) range: Within,
    pub(crate) memory: usize,
    pub(crate) monitor: &'a Monitor,
}

impl Evidence<'_> {
    /// The bytes that a search needs in frames of this shape.
    pub(crate) fn least_memory(shape: [usize; 3], beam: &Beam) -> usize {
        let mean = if beam.lamino() == 0.0 { 0 } else { Reduced::bytes(shape, FINE) };
        mean.max(ROW_BYTES * shape[0] * shape[2])
    }

    /// The axis's column at the centre row, and in a cone beam the direction if that shows.
    pub(crate) fn center(&self) -> Result<Center> {
        let [_, height, columns] = self.frames.shape();
        if columns < 16 {
            return Err(Error::CenterNotFound("it takes at least 16 columns and 8 angles".into()));
        }
        if self.beam.lamino() != 0.0 {
            return self.center_of_mean();
        }
        if self.beam.source_to_axis().is_none() {
            return search(
                &sampled_rows(height),
                self.memory,
                &|row| self.line(row as f64),
                columns,
                self.angles,
                self.range,
            );
        }
        // Opposite rays match best in the central plane, but that may miss the sample.
        let center_row = self.beam.center_row(height);
        let mut rows = Vec::from_iter(
            sampled_rows(height)
                .into_iter()
                .map(|row| row as f64)
                .chain([center_row.clamp(0.0, (height - 1) as f64)]),
        );
        rows.sort_by(|a, b| (a - center_row).abs().total_cmp(&(b - center_row).abs()));
        rows.dedup();
        let mut why = "no ray has an opposite, or the scan is blank";
        // A sample that fills one edge of an offset detector looks like a shadow there.
        for (row, is_whole) in rows.into_iter().flat_map(|row| [(row, false), (row, true)]) {
            let line = self.line(row)?;
            let mut lit = Lit::new(&line, columns);
            if is_whole && (lit.is_deep || lit.columns.len() == columns) {
                continue;
            } else if is_whole {
                lit.columns = 0..columns;
            }
            let (line, first) = (lit.of(&line, columns), lit.columns.start);
            let range = counted_from(self.range, first);
            let [coarse, fine] =
                [COARSE, usize::MAX].map(|width| Reduced::sinogram(&line, self.angles, width));
            let rough = self.each_way(&coarse);
            why =
                if rough.is_empty() { why } else { "opposite rays do not match clearly anywhere" };
            let Some(rough) =
                best(rough.iter().filter_map(|(_, opposites)| opposites.search(0.0, range)))
            else {
                continue;
            };
            let start = Fit { center: coarse.on_detector(rough.center), ..rough };
            let refine = |(direction, opposites): (_, Opposites<'_>)| {
                (direction, opposites.refine(start, coarse.factor as f64))
            };
            let mut fits = Vec::from_iter(self.each_way(&fine).into_iter().map(refine));
            fits.sort_by(|a, b| a.1.mismatch.total_cmp(&b.1.mismatch));
            let Some(&(direction, found)) = fits.first() else { continue };
            let is_clear = arc(self.angles.radians()).1 > LEAST_ARC.to_radians()
                && fits.get(1).is_some_and(|(_, other)| other.mismatch > CLEARLY * found.mismatch);
            return Ok(Center {
                direction: is_clear.then_some(direction),
                rows: vec![(row as usize, found.center)],
                ..answer(found, start.center)
            }
            .moved(first));
        }
        Err(Error::CenterNotFound(why.to_string()))
    }

    fn center_of_mean(&self) -> Result<Center> {
        let unsure = |why: &str| Error::CenterNotFound(why.into());
        let mean = self.mean(FINE)?.ok_or_else(|| unsure("laminography needs a full turn"))?;
        let found = Opposites::new(&mean, 0.0)
            .and_then(|opposites| opposites.search(self.beam.tilt(), self.range));
        let found = found
            .ok_or_else(|| unsure("the mean of the projections is nowhere its own mirror image"))?;
        let center = mean.on_detector(found.center);
        Ok(answer(Fit { center, ..found }, center))
    }

    fn mean(&self, width: usize) -> Result<Option<Reduced>> {
        let is_full = self.angles.over_full_turn().missing_wedge().is_none();
        is_full
            .then(|| {
                Reduced::mean(
                    self.frames,
                    self.angles,
                    &self.beam,
                    [width, self.memory],
                    self.monitor,
                )
            })
            .transpose()
    }

    /// The opposite rays for each direction that may be the true one.
    fn each_way<'r>(&self, reduced: &'r Reduced) -> Vec<(Direction, Opposites<'r>)> {
        let matters = self.beam.inverse_distance() != 0.0 && self.beam.lamino() == 0.0;
        let ways = [(Direction::Forward, 1.0), (Direction::Reverse, -1.0)]
            .into_iter()
            .take(1 + usize::from(matters));
        let allowed =
            ways.filter(|(way, _)| !matters || [Direction::Auto, *way].contains(&self.direction));
        allowed
            .filter_map(|(way, sign)| {
                Some((way, Opposites::new(reduced, sign * self.beam.inverse_distance())?))
            })
            .collect()
    }

    /// The sinogram along a line square to the axis, which crosses the detector's middle at `row`.
    /// Whatever the row, the axis is at the column that it has in the centre row.
    fn line(&self, row: f64) -> Result<Vec<f32>> {
        let ([angles, height, columns], (sin, cos)) =
            (self.frames.shape(), self.beam.tilt().sin_cos());
        let (middle, below) = ((columns - 1) as f64 / 2.0, row - self.beam.center_row(height));
        // One column in the centre row is cos τ across the axis.
        let place = |column: f64| {
            let along = (column - middle) * cos;
            [middle + along * cos + below * sin / cos, row - along * sin]
        };
        let mut line = vec![0.0; angles * columns];
        let reach = middle * sin.abs() + self.beam.largest_shift()[1];
        let [first, last] =
            [(row - reach).floor(), (row + reach).ceil()].map(|row| (row as usize).min(height - 1));
        let rows = first..last + 1;
        let step = self.frames.frames_per_read(rows.len().max(8));
        let is_stored = first == last && sin == 0.0 && self.beam.shifts().is_empty();
        line.par_chunks_mut(step * columns).enumerate().try_for_each(|(part, out)| {
            self.monitor.check()?;
            let own = part * step..part * step + out.len() / columns;
            let bands = self.frames.read_f32(own.clone(), rows.clone())?;
            if is_stored {
                out.copy_from_slice(&bands);
                return Ok(());
            }
            for ((out, values), index) in
                out.chunks_mut(columns).zip(bands.chunks(rows.len() * columns)).zip(own)
            {
                let (image, [right, down]) =
                    (Image { values, rows: rows.len(), columns }, self.beam.shift(index));
                for (column, value) in out.iter_mut().enumerate() {
                    let [x, y] = place(column as f64);
                    *value = image.at(x + right, y + down - first as f64);
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(line)
    }
}

fn answer(found: Fit, cross_check: f64) -> Center {
    let center = (found.center * 100.0).round() / 100.0;
    Center {
        center,
        confidence: 1.0 - found.mismatch,
        cross_check,
        rows: Vec::new(),
        drift: None,
        tilt: None,
        direction: None,
    }
}

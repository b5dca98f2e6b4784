//! Flats and darks, reduced to what normalisation needs.

use std::ops::Range;

use backray_math::median;
use rayon::prelude::*;

use super::zingers;
use crate::frames::{Frames, mirrored, pieces};
use crate::{Error, Result};

/// Magnitudes beyond this, or counts below its inverse, are taken for corrupt: they would overflow
/// f32 later on.
pub(super) const LARGEST: f32 = 1e18;
/// A pixel whose flat is this many times its neighbours', or that small a part, is hot or dead.
const ABNORMAL: f32 = 4.0;
/// The widest cluster of dead pixels that is found.
const CLUSTER: usize = 32;
/// A median is taken over at most this many bytes of frames at a time.
const MEDIAN_BYTES: usize = 64 << 20;

/// What the samples are, and how they become attenuation.
pub(crate) enum Calibration {
    Attenuation,
    Transmission,
    Counts(FlatField),
}

/// Flats taken together, before the projection with this number.
pub(crate) struct Series<'a> {
    pub(crate) frames: &'a dyn Frames,
    pub(crate) before: usize,
}

pub(crate) struct FlatField {
    columns: usize,
    /// The dark, then each series' flat less the dark. A bad pixel's gain is zero.
    fields: Vec<Vec<f32>>,
    /// Where each series lies among the projections.
    positions: Vec<f32>,
}

impl FlatField {
    /// Reduces each series by its mean, or with `zingers` by its median.
    pub(crate) fn new(
        [rows, columns]: [usize; 2],
        flats: &[Series<'_>],
        darks: Option<&dyn Frames>,
        zingers: bool,
    ) -> Result<Self> {
        let reduce = |what: &str, frames: &dyn Frames| match frames.shape() {
            [_, r, c] if [r, c] != [rows, columns] => Err(Error::Shape(format!(
                "the {what} are {r} by {c} pixels, but the projections are {rows} by {columns}"
            ))),
            [count, _, _] if zingers && count >= 3 => median_frame(frames),
            _ => mean_frame(frames),
        };
        let dark =
            darks.map_or_else(|| Ok(vec![0.0; rows * columns]), |darks| reduce("darks", darks))?;
        let mut fields = vec![
            dark.par_iter().map(|&value| if is_finite(value) { value } else { 0.0 }).collect(),
        ];
        for series in flats {
            let mut gain = reduce("flats", series.frames)?;
            gain.par_iter_mut().zip(&dark).for_each(|(gain, &dark)| {
                *gain =
                    if is_finite(*gain) && is_finite(dark) { (*gain - dark).max(0.0) } else { 0.0 };
            });
            if zingers && series.frames.shape()[0] < 3 {
                remove_zingers(&mut gain, [rows, columns]);
            }
            gain.par_chunks_mut(columns).for_each(mark_abnormal);
            if gain.iter().all(|&gain| gain == 0.0) {
                return Err(Error::Data("the flats are nowhere brighter than the darks".into()));
            }
            fields.push(gain);
        }
        Ok(Self {
            columns,
            fields,
            positions: flats.iter().map(|series| series.before as f32 - 0.5).collect(),
        })
    }
}

impl Calibration {
    pub(super) fn field_count(&self) -> usize {
        if let Self::Counts(flat_field) = self { flat_field.fields.len() } else { 0 }
    }

    /// These rows of each field: (fields, rows, columns).
    pub(super) fn fields(&self, rows: &[usize]) -> Vec<f32> {
        let Self::Counts(FlatField { columns, fields, .. }) = self else { return Vec::new() };
        let rows = fields
            .iter()
            .flat_map(|field| rows.iter().map(|row| &field[row * columns..][..*columns]));
        rows.collect::<Vec<_>>().concat()
    }

    /// Where a projection lies among the series of flats: 0.25 is a quarter of the way from the
    /// first to the second.
    pub(super) fn between_flats(&self, angle: usize) -> f32 {
        let Self::Counts(FlatField { positions, .. }) = self else { return 0.0 };
        match positions.partition_point(|&position| position < angle as f32) {
            0 => 0.0,
            next if next == positions.len() => (next - 1) as f32,
            next => {
                (next - 1) as f32
                    + (angle as f32 - positions[next - 1]) / (positions[next] - positions[next - 1])
            }
        }
    }

    /// Turns one row of a projection into transmission, with NaN where there is none. Attenuation
    /// stays as it is.
    pub(super) fn flat_field(&self, line: &mut [f32], angle: usize, row: usize) {
        let signal = |counts: f32, dark: f32| match counts - dark {
            _ if !is_finite(counts) => f32::NAN,
            signal if signal < 1.0 / LARGEST => signal.min(0.0),
            signal => signal,
        };
        match self {
            Self::Attenuation => {}
            Self::Transmission => line.iter_mut().for_each(|value| *value = signal(*value, 0.0)),
            Self::Counts(FlatField { columns, fields, .. }) => {
                let field = |number: usize| &fields[number.min(fields.len() - 1)][row * columns..];
                let between = self.between_flats(angle);
                let (series, along) = (between as usize + 1, between.fract());
                let gains = field(series).iter().zip(field(series + 1));
                for ((value, &dark), (&before, &after)) in line.iter_mut().zip(field(0)).zip(gains)
                {
                    let gain = match fields.len() {
                        1 => 1.0,
                        _ if before.min(after) >= 1.0 / LARGEST => {
                            before + along * (after - before)
                        }
                        _ => f32::NAN,
                    };
                    *value = signal(*value, dark) / gain;
                }
            }
        }
    }
}

/// For flats too few to take a median of.
fn remove_zingers(gains: &mut [f32], [rows, columns]: [usize; 2]) {
    let depths: Vec<_> = gains.iter().map(|gain| -gain.max(f32::MIN_POSITIVE).ln()).collect();
    gains.par_chunks_mut(columns).enumerate().for_each(|(row, gains)| {
        let near = [-1, 0, 1]
            .map(|step| &depths[mirrored(row as isize + step, rows) * columns..][..columns]);
        for (column, depth) in zingers::find(near, rows) {
            if gains[column] > 0.0 {
                gains[column] = (-depth).exp();
            }
        }
    });
}

pub(super) fn is_finite(value: f32) -> bool {
    value.abs() <= LARGEST
}

fn mean_frame(frames: &dyn Frames) -> Result<Vec<f32>> {
    let [count, rows, columns] = frames.shape();
    let mut sums = vec![0.0; rows * columns];
    // A few reads at a time, added in order, so that the sum is the same on any machine.
    let reads: Vec<_> = pieces(0..count, frames.frames_per_read(rows)).collect();
    for reads in reads.chunks(8) {
        let read = |part: &Range<usize>| frames.read_f32(part.clone(), 0..rows);
        let parts = reads.par_iter().map(read).collect::<Result<Vec<_>>>()?;
        sums.par_chunks_mut(columns).enumerate().for_each(|(row, sums)| {
            for frame in parts.iter().flat_map(|part| part.chunks(rows * columns)) {
                sums.iter_mut()
                    .zip(&frame[row * columns..])
                    .for_each(|(sum, &value)| *sum += f64::from(value));
            }
        });
    }
    Ok(sums.par_iter().map(|sum: &f64| (sum / count as f64) as f32).collect())
}

fn median_frame(frames: &dyn Frames) -> Result<Vec<f32>> {
    let [count, rows, columns] = frames.shape();
    let mut result = Vec::with_capacity(rows * columns);
    for band in pieces(0..rows, (MEDIAN_BYTES / (4 * count * columns)).max(1)) {
        let read = |frame: usize| frames.read_f32(frame..frame + 1, band.clone());
        let stack = (0..count).into_par_iter().map(read).collect::<Result<Vec<_>>>()?;
        let middle = |pixel: usize| median(stack.iter().map(|frame| frame[pixel].into())) as f32;
        result.par_extend((0..band.len() * columns).into_par_iter().map(middle));
    }
    Ok(result)
}

/// Zeroes the gain of pixels that are far from the median of their row's seven nearest, and of
/// dark clusters: a beam's dim edge has brighter pixels on one side only, and a cluster on both.
fn mark_abnormal(row: &mut [f32]) {
    let gains = row.to_vec();
    let brightest = gains.iter().copied().fold(0.0, f32::max);
    for (column, gain) in row.iter_mut().enumerate() {
        let window = |reach: usize| {
            let first = column.saturating_sub(reach).min(gains.len().saturating_sub(2 * reach + 1));
            first..gains.len().min(first + 2 * reach + 1)
        };
        let brighter = |others: Range<usize>| {
            gains[others].iter().filter(|&&other| other > ABNORMAL * *gain).count()
        };
        let darker = gains[window(3)]
            .iter()
            .filter(|&&other| other > 0.0 && ABNORMAL * other < *gain)
            .count();
        let in_cluster = || {
            let Range { start, end } = window(CLUSTER);
            let [left, right] = [start..column, column..end].map(brighter);
            left.min(right) > 0 && left + right > CLUSTER
        };
        if brighter(window(3)) > 3 || darker > 3 || (brightest > ABNORMAL * *gain && in_cluster()) {
            *gain = 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn bad_ends_and_clusters_are_marked_and_a_dim_edge_is_not() {
        let mut row = [1000.0; 200];
        row[150..].fill(50.0);
        row[8..38].fill(3.0);
        (row[0], row[199]) = (9000.0, 2.0);
        super::mark_abnormal(&mut row);
        let marked: Vec<_> = (0..200).filter(|&column| row[column] == 0.0).collect();
        assert_eq!(marked, Vec::from_iter([0].into_iter().chain(8..38).chain([199])));
    }
}

//! Reduces flats and darks to what normalisation needs, a band of rows at a time.

use std::ops::Range;
use std::sync::Arc;

use backray_math::median;
use rayon::prelude::*;

use super::Resources;
use super::host_cache::HostCache;
use crate::frames::{Frames, Sample, mirrored, pieces};
use crate::memory::zeros;
use crate::steps::zingers::{Window, Zingers, depth};
use crate::steps::{FlatField, is_finite};
use crate::threads::{each, on_pool};
use crate::{Error, Monitor, Result};

/// A pixel whose flat is this many times its neighbours', or that small a part, is hot or dead.
const ABNORMAL: f32 = 4.0;
/// The widest cluster of dead pixels that is found.
const CLUSTER: usize = 32;
/// A band takes at most this many bytes.
const BAND_BYTES: usize = 512 << 20;

/// Flats that were taken together.
pub(crate) struct Series<'a> {
    pub(crate) frames: &'a dyn Frames,
    /// How much beam they had, as a share of what a projection with a dose of 1 had.
    pub(crate) dose: f32,
}

/// Takes the mean of each stack, or with `zingers` its median.
struct Reduction<'a> {
    zingers: bool,
    /// How many reads go on together.
    at_once: usize,
    monitor: &'a Monitor,
}

impl FlatField {
    /// Also returns the bytes of the budget that it holds.
    pub(crate) fn new(
        [rows, columns]: [usize; 2],
        flats: &[Series<'_>],
        darks: Option<&dyn Frames>,
        zingers: Option<Zingers>,
        resources: Resources<'_>,
    ) -> Result<(Self, usize)> {
        let shape = [1 + flats.len(), rows, columns];
        let store = HostCache::new(
            shape,
            Sample::F32,
            (0..rows).collect(),
            resources.room(0),
            resources.folder,
        )?;
        let (stacks, half) = (
            flats.iter().map(|series| series.frames).chain(darks),
            (resources.memory - store.memory()) / 2,
        );
        let decoding = stacks.clone().map(Frames::decoding_bytes).max().unwrap_or(0);
        let at_once = (half / (decoding + (4 << 20))).clamp(1, 8);
        // Stacks that are too few for a median are cleaned as projections are: the darks, and then
        // the flats less the darks.
        let spots = |frames: &dyn Frames| zingers.filter(|_| frames.shape()[0] < 3);
        let margin = stacks.clone().find_map(spots).map_or(0, |zingers| 2 * zingers.margin());
        let zingers = zingers.is_some();
        let held = |frames: &dyn Frames| {
            6 * at_once * frames.granule()[0] + if zingers { 4 * frames.shape()[0] } else { 0 }
        };
        let row_bytes = columns * (24 + stacks.map(held).max().unwrap_or(0));
        let (reduction, mut are_lit) =
            (Reduction { zingers, at_once, monitor: resources.monitor }, vec![false; flats.len()]);
        for band in pieces(0..rows, (half.min(BAND_BYTES) / row_bytes).max(1)) {
            let span = band.start.saturating_sub(margin)..rows.min(band.end + margin);
            let put = |field: usize, values: &[f32]| {
                store.put(
                    field,
                    band.clone(),
                    bytemuck::cast_slice(&values[(band.start - span.start) * columns..]),
                )
            };
            let mut dark = darks
                .map_or_else(|| zeros(span.len() * columns), |darks| reduction.of(darks, &span))?;
            for (index, Series { frames, dose }) in flats.iter().enumerate() {
                let mut gain = reduction.of(*frames, &span)?;
                on_pool(|| {
                    if let Some(zingers) = darks.and_then(spots).filter(|_| index == 0) {
                        clean_dark(&mut dark, &gain, zingers, &span);
                    }
                    gain.par_iter_mut().zip(&dark).for_each(|(gain, &dark)| {
                        let is_good = is_finite(*gain) && is_finite(dark);
                        *gain = if is_good { (*gain - dark).max(0.0) / dose } else { 0.0 };
                    });
                    if let Some(zingers) = spots(*frames) {
                        clean_gains(&mut gain, zingers, &span);
                    }
                    gain.par_chunks_mut(columns).for_each(mark_abnormal);
                    Ok(())
                })?;
                are_lit[index] |= gain.iter().any(|&gain| gain > 0.0);
                put(1 + index, &gain)?;
            }
            dark.iter_mut().filter(|value| !is_finite(**value)).for_each(|value| *value = 0.0);
            put(0, &dark)?;
        }
        if are_lit.contains(&false) {
            return Err(Error::Data("the flats are nowhere brighter than the darks".into()));
        }
        let held = store.memory();
        Ok((Self { fields: Arc::new(store), exposures: Vec::new() }, held))
    }
}

impl Reduction<'_> {
    fn of(&self, frames: &dyn Frames, rows: &Range<usize>) -> Result<Vec<f32>> {
        let ([count, _, columns], pixels) = (frames.shape(), rows.len() * frames.shape()[2]);
        let parts: Vec<_> = pieces(0..count, frames.frames_per_read(rows.len())).collect();
        let read = |parts: &[Range<usize>]| {
            each(parts, self.at_once, |part| {
                self.monitor.check().and_then(|()| frames.read_f32(part.clone(), rows.clone()))
            })
        };
        if self.zingers && count >= 3 {
            let parts = read(&parts)?;
            let stack: Vec<_> = parts.iter().flat_map(|part| part.chunks(pixels)).collect();
            let middle =
                |pixel: usize| median(stack.iter().map(|frame| frame[pixel].into())) as f32;
            let row = |row: &usize| {
                self.monitor
                    .check()
                    .map(|()| Vec::from_iter((row * columns..(row + 1) * columns).map(middle)))
            };
            return Ok(each(&Vec::from_iter(0..rows.len()), usize::MAX, row)?.concat());
        }
        let mut sums = zeros::<f64>(pixels)?;
        // A few reads at a time, added in order, so that the sum is the same on any machine.
        for parts in parts.chunks(self.at_once) {
            let parts = read(parts)?;
            let add = |(row, sums): (usize, &mut [f64])| {
                for frame in parts.iter().flat_map(|part| part.chunks(pixels)) {
                    sums.iter_mut()
                        .zip(&frame[row * columns..])
                        .for_each(|(sum, &value)| *sum += f64::from(value));
                }
                Ok(())
            };
            on_pool(|| sums.par_chunks_mut(columns).enumerate().try_for_each(add))?;
        }
        on_pool(|| Ok(sums.par_iter().map(|sum| (sum / count as f64) as f32).collect()))
    }
}

/// One row of an image that holds these rows of the detector.
fn window<'a>(
    zingers: &'a Zingers,
    image: &'a [f32],
    span: &Range<usize>,
    row: usize,
) -> Window<'a> {
    let (columns, margin) = (image.len() / span.len(), zingers.margin() as isize);
    let line = |step| &image[mirrored(row as isize + step, span.len()) * columns..][..columns];
    zingers.window((-margin..=margin).map(line).collect(), span.start + row)
}

fn clean_gains(gains: &mut [f32], zingers: Zingers, span: &Range<usize>) {
    let depths = Vec::from_iter(gains.iter().copied().map(depth));
    gains.par_chunks_mut(depths.len() / span.len()).enumerate().for_each(|(row, gains)| {
        for (column, depth) in window(&zingers, &depths, span, row).find() {
            gains[column] = (-depth).exp();
        }
    });
}

/// A spot that the flat has too is a hot pixel, which the projections need taken off.
fn clean_dark(dark: &mut [f32], flat: &[f32], mut zingers: Zingers, span: &Range<usize>) {
    // A dark has no scale but its noise.
    zingers.threshold = 0.0;
    let negated = |&value: &f32| if is_finite(value) { -value } else { f32::INFINITY };
    let images = [&*dark, flat].map(|image| Vec::from_iter(image.iter().map(negated)));
    let columns = flat.len() / span.len();
    dark.par_chunks_mut(columns).zip(flat.par_chunks(columns)).enumerate().for_each(
        |(row, (dark, flat))| {
            let [in_dark, in_flat] =
                images.each_ref().map(|image| window(&zingers, image, span, row));
            for (column, level) in in_dark.find() {
                if flat[column] + in_flat.background(column) < 0.5 * (dark[column] + level) {
                    dark[column] = -level;
                }
            }
        },
    );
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

//! What the survey keeps of each frame.

use std::ops::Range;

use backray_math::median;

use crate::frames::{Frames, pieces};
use crate::io::Scan;
use crate::io::scan::set::Set;
use crate::memory::zeros;
use crate::{Monitor, Result, threads};

/// The most parts that a row is averaged in.
const BINS: usize = 32;

pub(super) struct FrameStats {
    /// The mean of each bin of each row, or NaN.
    pub(super) profile: Vec<f32>,
    pub(super) pixels: usize,
    /// Its first pixel, and how many differ from that.
    pub(super) first: f32,
    pub(super) unlike: usize,
    /// Its largest pixel, and how many equal that.
    pub(super) top: f32,
    pub(super) at_top: usize,
    /// How many of the others are above or below both their neighbours, as noise makes them.
    pub(super) peaks: usize,
    pub(super) zeros: usize,
}

/// The share of pixels that are peaks. Pure noise makes two thirds, and a smooth picture next to none.
pub(super) fn roughness(frames: &[FrameStats]) -> f64 {
    let sum = |count: fn(&FrameStats) -> usize| frames.iter().map(count).sum::<usize>();
    sum(|own| own.peaks) as f64 / sum(|own| own.pixels - own.at_top).max(1) as f64
}

/// Whether frames are surely measured ones, whose pixels are equal only by chance.
pub(super) fn are_noisy(frames: &[FrameStats]) -> bool {
    roughness(frames) > 0.4
}

pub(super) struct Sampler<'a> {
    rows: Vec<usize>,
    /// For each of those, which columns are not masked.
    usable: Vec<Vec<bool>>,
    /// How many each row has.
    pub(super) bins: usize,
    saturation: f32,
    memory: usize,
    monitor: &'a Monitor,
}

impl<'a> Sampler<'a> {
    /// Takes from each third of the detector the row that shows most in the middle projection.
    pub(super) fn new(scan: &Scan, memory: usize, monitor: &'a Monitor) -> Result<Self> {
        let ([count, _, columns], offered) = (scan.projections.frames.shape(), scan.survey_rows());
        let lines = lines(&*scan.projections.frames, count / 2..count / 2 + 1, &offered)?.remove(0);
        let variation = |index: &usize| {
            let finite = || {
                lines[*index]
                    .iter()
                    .filter(|value| value.is_finite())
                    .map(|&value| f64::from(value))
            };
            let middle = median(finite());
            finite().map(|value| (value - middle).abs()).sum::<f64>()
        };
        let best = |third: Range<usize>| third.max_by(|a, b| variation(a).total_cmp(&variation(b)));
        let rows: Vec<_> = pieces(0..offered.len(), offered.len().div_ceil(3))
            .filter_map(best)
            .map(|index| offered[index])
            .collect();
        let usable = |&row: &usize| {
            let mut usable = vec![true; columns];
            let runs = scan.hints.masks.iter().flat_map(|(_, runs)| &runs[row]);
            runs.for_each(|run| usable[run.clone()].fill(false));
            usable
        };
        let (bins, saturation) =
            ((columns / 4).clamp(1, BINS), scan.hints.saturation.unwrap_or(f32::INFINITY));
        Ok(Self {
            usable: rows.iter().map(usable).collect(),
            rows,
            bins,
            saturation,
            memory,
            monitor,
        })
    }

    pub(super) fn stats(&self, Set { frames, shots }: &Set) -> Result<Vec<FrameStats>> {
        let step = frames.frames_per_read(frames.granule()[1].max(32));
        let parts: Vec<_> = pieces(0..shots.len(), step).collect();
        let look = |part: &Range<usize>| {
            self.monitor.check()?;
            self.monitor.report("surveying", part.start, shots.len());
            Ok(Vec::from_iter(
                lines(&**frames, part.clone(), &self.rows)?
                    .iter()
                    .map(|lines| self.frame_stats(lines)),
            ))
        };
        let at_once = self.memory / (2 * frames.decoding_bytes() + (4 << 20));
        Ok(threads::each(&parts, at_once, look)?.into_iter().flatten().collect())
    }

    fn frame_stats(&self, lines: &[Vec<f32>]) -> FrameStats {
        let pixels = || {
            lines
                .iter()
                .flatten()
                .zip(self.usable.iter().flatten())
                .filter(|own| *own.1)
                .map(|own| *own.0)
        };
        let first = pixels().next().unwrap_or(f32::NAN);
        let top = pixels().fold(f32::MIN, f32::max).min(self.saturation);
        let mut stats = FrameStats {
            profile: Vec::new(),
            pixels: 0,
            first,
            unlike: 0,
            top,
            at_top: 0,
            peaks: 0,
            zeros: 0,
        };
        for (line, usable) in lines.iter().zip(&self.usable) {
            let is_peak =
                |own: &&[f32]| own[1] < top && (own[1] - own[0]) * (own[1] - own[2]) > 0.0;
            stats.peaks += line.windows(3).filter(is_peak).count();
            for bin in 0..self.bins {
                let (own, mut sum, mut count) =
                    (bin * line.len() / self.bins..(bin + 1) * line.len() / self.bins, 0.0, 0);
                for (&value, _) in line[own.clone()].iter().zip(&usable[own]).filter(|own| *own.1) {
                    stats.pixels += 1;
                    stats.unlike += usize::from(value.to_bits() != first.to_bits());
                    stats.at_top += usize::from(value >= top);
                    stats.zeros += usize::from(value == 0.0);
                    if value.is_finite() {
                        (sum, count) = (sum + f64::from(value), count + 1);
                    }
                }
                stats.profile.push((sum / f64::from(count)) as f32);
            }
        }
        stats
    }
}

/// These rows of each of these frames. Rows that are decoded together are read together.
fn lines(frames: &dyn Frames, own: Range<usize>, rows: &[usize]) -> Result<Vec<Vec<Vec<f32>>>> {
    let (band, columns, sample) = (frames.granule()[1], frames.shape()[2], frames.sample());
    let mut lines = vec![Vec::new(); own.len()];
    for rows in rows.chunk_by(|a, b| a / band == b / band) {
        let (span, size) = (rows[0]..rows[rows.len() - 1] + 1, columns * sample.bytes());
        let mut read = zeros(own.len() * span.len() * size)?;
        frames.read(own.clone(), span.clone(), &mut read)?;
        for (lines, frame) in lines.iter_mut().zip(read.chunks(span.len() * size)) {
            for row in rows {
                let mut line = vec![0.0; columns];
                sample.to_f32(&frame[(row - span.start) * size..][..size], &mut line);
                lines.push(line);
            }
        }
    }
    Ok(lines)
}

/// The finite values, ascending.
pub(super) fn ranked(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// The value that this share of some ascending ones lie below, or NaN.
pub(super) fn quantile(ranked: &[f64], share: f64) -> f64 {
    ranked.get((share * (ranked.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(f64::NAN)
}

/// The mean without the highest tenth, which may hold zingers.
pub(super) fn level(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = ranked(values);
    let kept = &values[..values.len() - values.len() / 10];
    kept.iter().sum::<f64>() / kept.len() as f64
}

pub(super) fn wide(profile: &[f32]) -> impl Iterator<Item = f64> {
    profile.iter().map(|&value| value.into())
}

/// Each bin's median over some profiles.
pub(super) fn typical(profiles: &[&[f32]]) -> Vec<f32> {
    let bin =
        |bin: usize| quantile(&ranked(profiles.iter().map(|own| own[bin].into())), 0.5) as f32;
    (0..profiles.first().map_or(0, |own| own.len())).map(bin).collect()
}

/// Whether what stands out most in a profile is near the detector's side, so that the sample may
/// be out of view in the next frame.
pub(super) fn is_leaving(profile: &[f32], bins: usize) -> bool {
    let middle = quantile(&ranked(wide(profile)), 0.5);
    let height = |bin: &usize| (f64::from(profile[*bin]) - middle).abs();
    let highest = (0..profile.len())
        .filter(|bin| height(bin).is_finite())
        .max_by(|a, b| height(a).total_cmp(&height(b)));
    let Some(highest) = highest else { return false };
    let is_inner = |bin: &usize| (bins / 4..bins - bins / 4).contains(&(bin % bins));
    (0..profile.len()).filter(is_inner).all(|bin| height(&bin) < height(&highest) / 4.0)
}

//! Finds the pixels that never measure anything: those that the file masks, and the gaps between a
//! detector's modules, which hold its largest count.

use std::ops::Range;
use std::sync::Arc;

use crate::frames::{Frames, listed, pieces};
use crate::io::Scan;
use crate::io::containers::masked::{Mask, Masked, Runs, runs};
use crate::io::scan::set::Set;
use crate::memory::zeros;
use crate::settings::InputKind;
use crate::{Error, Monitor, Result};

/// A gap's neighbours are below this share of its count. Those of saturated pixels come near it.
const ABRUPT: f32 = 0.9;
/// The largest counts of 12 and 14 bits, which are kept in wider types.
const NARROW: [f32; 2] = [4095.0, 16_383.0];
/// Larger frames are not searched, since no detector has them and it would take long.
const MOST_PIXELS: usize = 1 << 29;

/// Pixels of one row that are stuck at a largest count.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Stuck {
    row: usize,
    columns: [usize; 2],
    /// Whether there are good pixels on both sides, or for a whole row above and below.
    is_inner: bool,
}

impl Scan {
    /// Makes those pixels bad ones in whatever is read from now on.
    pub(super) fn mask(&mut self, monitor: &Monitor) -> Result<()> {
        let [_, rows, columns] = self.info.shape;
        let (mut bad, mut causes) = (vec![Vec::new(); rows], Vec::new());
        for (name, marked) in std::mem::take(&mut self.hints.masks) {
            if marked.len() != rows || marked.iter().flatten().any(|run| run.end > columns) {
                self.info.missing.push(format!("{name} does not have the frames' shape"));
            } else if marked.iter().any(|runs| !runs.is_empty()) {
                bad.iter_mut().zip(marked).for_each(|(all, own)| all.extend(own));
                causes.push(format!("are masked by {name}"));
            }
        }
        let gaps = self.gaps(monitor)?;
        causes.extend((!gaps.is_empty()).then(|| "lie in gaps, at the largest count".into()));
        gaps.into_iter()
            .for_each(|Stuck { row, columns: [start, end], .. }| bad[row].push(start..end));
        if causes.is_empty() {
            return Ok(());
        }

        let bad: Runs = bad.into_iter().map(joined).collect();
        let survey = &mut self.info.survey;
        survey.masked_pixels = bad.iter().flatten().map(Range::len).sum();
        let text =
            format!("{} of the detector's pixels {}", survey.masked_pixels, causes.join(" or "));
        let mask =
            Arc::new(Mask::new(bad, columns).ok_or_else(|| Error::Data(format!("all {text}")))?);
        survey.mended.insert("mask".into(), format!("{text}, and are filled as bad pixels"));
        let dead: Vec<_> = (0..rows).filter(|&row| mask.sources[row] != row).collect();
        if !dead.is_empty() {
            survey.warnings.push(format!("rows {} have only bad pixels, and are filled from the nearest rows that have good ones", listed(&dead)));
        }
        let cover = |set: &mut Set, marks| {
            set.frames = Arc::new(Masked { inner: set.frames.clone(), mask: mask.clone(), marks });
        };
        cover(&mut self.projections, self.flats.is_empty());
        self.flats.iter_mut().for_each(|(_, flats)| cover(flats, true));
        self.darks.iter_mut().for_each(|darks| cover(darks, false));
        self.hints.masks =
            vec![(text, mask.sources.iter().map(|&row| mask.runs[row].clone()).collect())];
        Ok(())
    }

    fn gaps(&self, monitor: &Monitor) -> Result<Vec<Stuck>> {
        let [_, rows, columns] = self.info.shape;
        if rows * columns > MOST_PIXELS || self.info.input_kind == InputKind::Attenuation {
            return Ok(Vec::new());
        }
        let counts = [self.hints.largest, 65_535.0, u32::MAX as f32];
        let sets = [
            Some(&self.projections),
            self.flats.first().map(|(_, flats)| flats),
            self.darks.as_ref(),
        ];
        let always = |set: &Option<&Set>| {
            set.map_or(Ok(Vec::new()), |set| always_stuck(set, counts, monitor))
        };
        let [projections, flats, darks] = sets.each_ref().map(always);
        let (mut projections, mut flats) = (projections?, flats?);
        // Saturated air reaches the detector's side, and a saturated beam is wide.
        projections.retain(|own| own.is_inner || flats.binary_search(own).is_ok());
        let width = |own: &Stuck| own.columns[1] - own.columns[0];
        flats.retain(|own| 4 * width(own) < columns || own.is_inner && width(own) == columns);
        Ok([projections, flats, darks?].concat())
    }
}

/// What is stuck in the first, the middle and the last frame alike.
fn always_stuck(set: &Set, counts: [f32; 3], monitor: &Monitor) -> Result<Vec<Stuck>> {
    let last = set.shots.len() - 1;
    let mut common = stuck(&*set.frames, 0, counts, monitor)?;
    for frame in [last / 2, last] {
        if frame > 0 && !common.is_empty() {
            let own = stuck(&*set.frames, frame, counts, monitor)?;
            common.retain(|run| own.binary_search(run).is_ok());
        }
    }
    Ok(common)
}

fn stuck(
    frames: &dyn Frames,
    frame: usize,
    counts: [f32; 3],
    monitor: &Monitor,
) -> Result<Vec<Stuck>> {
    let ([_, rows, columns], sample) = (frames.shape(), frames.sample());
    let (mut found, mut widths, mut line) = (Vec::new(), Vec::new(), vec![0.0; columns]);
    for band in pieces(0..rows, frames.rows_per_read()) {
        monitor.check()?;
        let mut read = zeros(band.len() * columns * sample.bytes())?;
        frames.read(frame..frame + 1, band.clone(), &mut read)?;
        for (row, stored) in band.zip(read.chunks(columns * sample.bytes())) {
            sample.to_f32(stored, &mut line);
            let top = line.iter().fold(0.0, |top, &value| if value > top { value } else { top });
            let is_stuck =
                |value: &f32| counts.contains(value) || *value == top && NARROW.contains(value);
            let is_high = NARROW.contains(&top) || counts.iter().any(|&count| top >= count);
            let own = if is_high { runs(&line, is_stuck) } else { Vec::new() };
            widths.push(own.iter().map(Range::len).sum::<usize>());
            for Range { start, end } in own {
                let sides = [start.wrapping_sub(1), end].map(|column| line.get(column));
                if sides.iter().flatten().all(|&&side| side < ABRUPT * line[start])
                    && end - start < columns
                {
                    found.push(Stuck {
                        row,
                        columns: [start, end],
                        is_inner: !sides.contains(&None),
                    });
                }
            }
        }
    }
    for band in
        runs(&widths, |&width| width == columns).into_iter().filter(|band| band.len() < rows)
    {
        let sides = [band.start.wrapping_sub(1), band.end].map(|row| widths.get(row));
        if sides.iter().flatten().all(|&&width| 4 * width < columns) {
            found.extend(band.map(|row| Stuck {
                row,
                columns: [0, columns],
                is_inner: !sides.contains(&None),
            }));
        }
    }
    found.sort_unstable();
    Ok(found)
}

/// Runs in order, with none that touch.
fn joined(mut runs: Vec<Range<usize>>) -> Vec<Range<usize>> {
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    runs
}

//! Projections that are normalised as they are read, because what follows needs that first:
//! levelling by air columns, and binning, which must leave bad pixels out.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use backray_math::median;
use backray_reference::normalize::LARGEST;

use crate::Result;
use crate::frames::{Frames, Sample, pieces};
use crate::io::Scan;
use crate::io::views::Shared;
use crate::prep::Calibration;

/// Among pixels with this transmission, an unlit one is a fault. Among dimmer ones it is noise, and
/// leaving it out would bias the mean.
const BRIGHT: f32 = 0.25;

/// Binned transmission, or attenuation if the scan holds that. A bin with no good pixel is NaN.
pub(super) struct Normalized {
    frames: Shared,
    calibration: Calibration,
    air: Option<Range<usize>>,
    bin: [usize; 2],
    /// For each binned row, the bad pixels that were left out and the lines that were read.
    tally: Mutex<Vec<[u64; 2]>>,
}

impl Normalized {
    pub(super) fn new(scan: &Scan, calibration: Calibration) -> Self {
        Self {
            frames: scan.projections.clone(),
            calibration,
            air: scan.air_columns.clone(),
            bin: scan.bin,
            tally: Mutex::new(vec![[0; 2]; scan.height()]),
        }
    }

    /// What its own values are.
    pub(super) fn kind(&self) -> Calibration {
        match self.calibration {
            Calibration::Attenuation => Calibration::Attenuation,
            _ => Calibration::Transmission,
        }
    }

    /// The bad pixels that these rows' bins left out, however often the rows were read.
    pub(super) fn left_out(&self, rows: impl Iterator<Item = usize>) -> u64 {
        let (tally, angles) =
            (self.tally.lock().unwrap_or_else(PoisonError::into_inner), self.shape()[0] as u64);
        rows.map(|row| tally[row]).map(|[bad, lines]| bad / (lines / angles).max(1)).sum()
    }

    /// Normalises the line that is `row` of the `rows` in `fields`.
    fn normalize(&self, line: &mut [f32], fields: &[f32], [row, rows]: [usize; 2], place: f32) {
        let (columns, count) = (line.len(), self.calibration.field_count());
        let field = |number: usize| &fields[(number.min(count - 1) * rows + row) * columns..];
        if count > 0 {
            line.iter_mut().zip(field(0)).for_each(|(value, dark)| *value -= dark);
        }
        if count > 1 {
            let gains = field(place as usize + 1).iter().zip(field(place as usize + 2));
            let along = place.fract();
            for (value, (&before, &after)) in line.iter_mut().zip(gains) {
                let good = before > 0.0 && after > 0.0;
                *value /= if good { before + along * (after - before) } else { f32::NAN };
            }
        }
        let Some(air) = self.air.clone() else { return };
        let air = line[air].iter().filter(|value| value.is_finite()).map(|&value| value.into());
        let air = median(air) as f32;
        match self.calibration {
            Calibration::Attenuation => line.iter_mut().for_each(|value| *value -= air),
            _ => line.iter_mut().for_each(|value| *value /= air.max(0.0)),
        }
    }

    /// Bins a band of lines into one, and returns how many pixels that left out.
    fn average(&self, band: &[f32], out: &mut [u8]) -> u64 {
        let ([down, across], width) = (self.bin, self.frames.shape()[2]);
        let least = if let Calibration::Attenuation = self.calibration { f32::MIN } else { 0.0 };
        // For each column, the sum and the count of the lit pixels, then of the unlit.
        let mut totals = vec![[0.0f32; 4]; width];
        for line in band.chunks(width) {
            for (total, &value) in totals.iter_mut().zip(line) {
                if value.abs() <= LARGEST as f32 {
                    let part = if value > least { 0 } else { 2 };
                    total[part] += value;
                    total[part + 1] += 1.0;
                }
            }
        }
        let mut left_out = 0;
        for (out, totals) in out.as_chunks_mut().0.iter_mut().zip(totals.chunks(across)) {
            let [mut sum, mut count, unlit_sum, unlit] =
                [0, 1, 2, 3].map(|k| totals.iter().map(|total| total[k]).sum::<f32>());
            if sum <= BRIGHT * count {
                (sum, count) = (sum + unlit_sum, count + unlit);
            }
            *out = (sum / count).to_ne_bytes();
            // An empty bin is filled later, which counts as one.
            left_out += ((down * across) as u64).saturating_sub(count.max(1.0) as u64);
        }
        left_out
    }
}

impl Frames for Normalized {
    fn shape(&self) -> [usize; 3] {
        let [frames, rows, columns] = self.frames.shape();
        [frames, rows / self.bin[0], columns / self.bin[1]]
    }

    fn sample(&self) -> Sample {
        Sample::F32
    }

    fn granule(&self) -> [usize; 2] {
        let [frames, rows] = self.frames.granule();
        [frames, rows.div_ceil(self.bin[0])]
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (down, width) = (self.bin[0], self.frames.shape()[2]);
        let stored = down * rows.start..down * rows.end;
        let fields = self.calibration.fields(&Vec::from_iter(stored.clone()));
        let (mut lines, mut left_out) = (out.chunks_mut(4 * self.shape()[2]), vec![0; rows.len()]);
        for frames in pieces(frames.clone(), self.frames.frames_per_read(stored.len())) {
            let mut values = self.frames.read_f32(frames.clone(), stored.clone())?;
            let places = self.calibration.places(&Vec::from_iter(frames));
            for (frame, place) in values.chunks_mut(stored.len() * width).zip(places) {
                for (row, line) in frame.chunks_mut(width).enumerate() {
                    self.normalize(line, &fields, [row, stored.len()], place);
                }
                for (bad, (band, out)) in
                    left_out.iter_mut().zip(frame.chunks(down * width).zip(&mut lines))
                {
                    *bad += self.average(band, out);
                }
            }
        }
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        for ([total, lines], bad) in tally[rows].iter_mut().zip(left_out) {
            (*total, *lines) = (*total + bad, *lines + frames.len() as u64);
        }
        Ok(())
    }
}

//! What samples are, and how they become transmission.

use crate::Result;
use crate::frames::Shared;
use crate::memory::zeros;

/// Magnitudes beyond this, or counts below its inverse, are taken for corrupt: they would overflow
/// f32 later on.
pub(super) const LARGEST: f32 = 1e18;

pub(crate) enum Calibration {
    Attenuation,
    Transmission,
    Counts(FlatField),
}

pub(crate) struct FlatField {
    /// As f32: the dark, then each series' flat less the dark. A bad pixel's gain is zero.
    pub(crate) fields: Shared<'static>,
    /// For each projection: where it lies among the series, of which 0.25 is a quarter of the way
    /// from the first to the second, and its dose. One that has none is at the first, with 1.
    pub(crate) exposures: Vec<[f32; 2]>,
}

impl Calibration {
    pub(super) fn field_count(&self) -> usize {
        if let Self::Counts(flat_field) = self { flat_field.fields.shape()[0] } else { 0 }
    }

    /// These rows of each field: (fields, rows, columns).
    pub(super) fn fields(&self, rows: &[usize]) -> Result<Vec<f32>> {
        let Self::Counts(FlatField { fields, .. }) = self else { return Ok(Vec::new()) };
        let [count, _, columns] = fields.shape();
        let mut values = zeros(count * rows.len() * columns)?;
        for (index, line) in values.chunks_mut(columns).enumerate() {
            let (field, row) = (index / rows.len(), rows[index % rows.len()]);
            fields.read(field..field + 1, row..row + 1, bytemuck::cast_slice_mut(line))?;
        }
        Ok(values)
    }

    pub(super) fn exposure(&self, angle: usize) -> [f32; 2] {
        match self {
            Self::Counts(FlatField { exposures, .. }) if angle < exposures.len() => {
                exposures[angle]
            }
            _ => [0.0, 1.0],
        }
    }

    /// Turns one row of a projection into transmission, with NaN where there is none. Attenuation
    /// stays as it is.
    #[inline(always)]
    pub(super) fn flat_field(
        &self,
        line: &mut [f32],
        angle: usize,
        row: usize,
        scratch: &mut Vec<f32>,
    ) -> Result<()> {
        let signal = |counts: f32, dark: f32| match counts - dark {
            _ if !is_finite(counts) => f32::NAN,
            signal if signal < 1.0 / LARGEST => signal.min(0.0),
            signal => signal,
        };
        match self {
            Self::Attenuation => {}
            Self::Transmission => line.iter_mut().for_each(|value| *value = signal(*value, 0.0)),
            Self::Counts(FlatField { fields, .. }) => {
                let ([between, dose], last, columns) =
                    (self.exposure(angle), fields.shape()[0] - 1, line.len());
                let (series, along) = (between as usize + 1, between.fract());
                scratch.resize(3 * columns, 0.0);
                for (field, out) in [0, series, series + 1]
                    .map(|own| own.min(last))
                    .into_iter()
                    .zip(scratch.chunks_mut(columns))
                {
                    fields.read(field..field + 1, row..row + 1, bytemuck::cast_slice_mut(out))?;
                }
                let gains = scratch[columns..].iter().zip(&scratch[2 * columns..]);
                for ((value, &dark), (&before, &after)) in line.iter_mut().zip(&*scratch).zip(gains)
                {
                    let gain = match last {
                        0 => 1.0,
                        _ if before.min(after) >= 1.0 / LARGEST => {
                            (before + along * (after - before)) * dose
                        }
                        _ => f32::NAN,
                    };
                    *value = signal(*value, dark) / gain;
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn is_finite(value: f32) -> bool {
    value.abs() <= LARGEST
}

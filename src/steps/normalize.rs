//! From counts to attenuation, with bad pixels filled from their neighbours.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::calibration::{LARGEST, is_finite};
use super::{BadPixels, Block, Calibration, GpuForm, Needs, Program, Sizes, Step};
use crate::cpu::vectorised;
use crate::frames::Sample;
use crate::gpu::{Resource, Shader, Slot, shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, split};
use crate::{Error, Result};

/// How many columns to each side a bad pixel looks for a good one.
const FILL_REACH: usize = 256;
const THREADS: usize = 128;
const WORK: usize = 4;
const KEPT_FIELDS: usize = 3;

shader_struct!(
    struct Args {
        source: u32,
        destination: u32,
        first_angle: u32,
    }
);

pub(crate) struct Normalize {
    calibration: Arc<Calibration>,
    /// Whether it goes on to the logarithm and the bad pixels.
    finishes: bool,
}

impl Normalize {
    pub(crate) fn new(calibration: Calibration) -> Self {
        Self { calibration: calibration.into(), finishes: true }
    }

    /// Its two halves, for steps that work on transmission to go between.
    pub(crate) fn halves(calibration: Calibration) -> [Self; 2] {
        let between = match calibration {
            Calibration::Attenuation => Calibration::Attenuation,
            _ => Calibration::Transmission,
        };
        [Self { finishes: false, ..Self::new(calibration) }, Self::new(between)]
    }
}

impl Step for Normalize {
    fn name(&self) -> &'static str {
        "normalize"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: 0 }
    }

    fn apply(&self, mut values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let [_, rows, columns] = block.input;
        let logarithm = !matches!(*self.calibration, Calibration::Attenuation);
        let mend = |scratch: &mut Vec<f32>, (index, line): (usize, &mut [f32])| {
            let (angle, row) = (block.angles[index / rows], block.rows[index % rows]);
            let is_bad = vectorised(
                #[inline(always)]
                || -> Result<bool> {
                    self.calibration.flat_field(line, angle, row, scratch)?;
                    if self.finishes && logarithm {
                        for value in line.iter_mut() {
                            *value = attenuation(*value);
                        }
                    }
                    Ok(self.finishes
                        && line.iter().fold(false, |any, &value| any | !is_finite(value)))
                },
            )?;
            Ok(is_bad.then(|| (index % rows, fill(line))))
        };
        let mended =
            values.par_chunks_mut(columns).enumerate().with_min_len(64).map_init(Vec::new, mend);
        let mended: Vec<_> = mended.filter_map(Result::transpose).collect::<Result<_>>()?;
        if self.finishes {
            let mut counts = vec![[0; 2]; rows];
            for (row, [filled, lost]) in mended {
                counts[row] = [counts[row][0] + filled, counts[row][1] + lost];
            }
            (block.count)(&counts);
        }
        Ok(values)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        self.finishes.then_some(self)
    }
}

/// Minus the logarithm, to two units in the last place, or NaN where there is none. Unlike
/// `f32::ln` it is computed for a whole vector at once.
#[inline(always)]
fn attenuation(transmission: f32) -> f32 {
    // It is 2 to this power, times a number between √½ and √2.
    let power = (transmission.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let rest = f32::from_bits(transmission.to_bits().wrapping_sub((power << 23) as u32));
    let s = (1.0 - rest) / (1.0 + rest);
    let z = s * s;
    let series = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    let value = s * series + 2.0 * s - power as f32 * LN_2;
    if (f32::MIN_POSITIVE..=f32::MAX).contains(&transmission) { value } else { f32::NAN }
}

/// Bridges each gap in a row linearly, as far as its two sides reach.
fn fill(line: &mut [f32]) -> BadPixels {
    let (mut counts, mut next) = ([0; 2], 0);
    while let Some(start) = (next..line.len()).find(|&column| !is_finite(line[column])) {
        next = (start..line.len()).find(|&column| is_finite(line[column])).unwrap_or(line.len());
        let sides = [start.wrapping_sub(1), next].map(|side| Some((side, *line.get(side)?)));
        for (column, value) in (start..).zip(&mut line[start..next]) {
            let near =
                sides.iter().flatten().filter(|(side, _)| side.abs_diff(column) <= FILL_REACH);
            let (sum, weight) = near.fold((0.0, 0.0), |(sum, weight), &(side, level)| {
                let closeness = 1.0 / side.abs_diff(column) as f64;
                (sum + closeness * f64::from(level), weight + closeness)
            });
            *value = if weight > 0.0 { (sum / weight) as f32 } else { 0.0 };
            counts[usize::from(weight == 0.0)] += 1;
        }
    }
    counts
}

/// Which rows' flats and darks a GPU has.
#[derive(Default)]
struct HeldFields {
    /// Those that the shader reads.
    rows: Vec<usize>,
    /// Copies for the latest slabs, whose blocks take turns.
    kept: Vec<(Vec<usize>, wgpu::Buffer)>,
}

impl GpuForm for Normalize {
    fn plan(
        &self,
        context: &Context,
        Sizes { input: [angles, rows, columns], sample, .. }: Sizes,
    ) -> Result<Program> {
        let (gpu, calibration) = (&context.gpu, self.calibration.clone());
        let arrays = [sample.bytes(), 4].map(|bytes| Strided::items(angles, rows * columns, bytes));
        let [input, output] = [arrays[0].size(gpu)?, arrays[1].size(gpu)?];
        let [fields, exposures] =
            [calibration.field_count() * rows * columns, 2 * angles].map(|len| 4 * len as u64);
        Error::check_limit("bytes in one binding", fields.max(exposures), gpu.max_binding())?;
        let (fields, table, counters) =
            (gpu.storage(fields)?, gpu.storage(exposures)?, gpu.storage(8 * rows as u64)?);

        // Each pixel of a thread is a copy of the code that fills bad ones.
        let work = if gpu.has_fxc() { 1 } else { WORK };
        let groups_per_row = columns.div_ceil(THREADS * work);
        let shader = Shader::new("normalize", &[Args::LAYOUT])
            .count("THREADS", THREADS)
            .count("WORK", work)
            .count("ROWS", rows)
            .count("COLUMNS", columns)
            .count("GROUPS_PER_ROW", groups_per_row)
            .count("SERIES", calibration.field_count().saturating_sub(1))
            .count("REACH", FILL_REACH)
            .float("LARGEST", LARGEST)
            .flag("U16", sample == Sample::U16)
            .flag("LOGARITHM", !matches!(*calibration, Calibration::Attenuation))
            .file(wgsl!("normalize.wgsl"));
        let slots =
            [(3, Slot::Read), (4, Slot::Write), (5, Slot::Read), (6, Slot::Read), (7, Slot::Write)];
        let pipeline = gpu.compile(shader, &slots)?;

        let mut builder = PlanBuilder::new(gpu);
        for region in split(gpu, [angles], [1], &arrays)? {
            let [read, written] = arrays.map(|array| array.window(gpu, &region));
            let args = Args {
                source: read.first,
                destination: written.first,
                first_angle: region[0].start as u32,
            };
            let bindings = vec![
                (3, Binding::Data(Operand::Input, read.bytes)),
                (4, Binding::Data(Operand::Output, written.bytes)),
                (5, Binding::Fixed(Resource::whole(&fields))),
                (6, Binding::Fixed(Resource::whole(&table))),
                (7, Binding::Fixed(Resource::whole(&counters))),
            ];
            let lines = region[0].len() * rows;
            builder.push(&pipeline, lines * groups_per_row, 16 * lines * columns, &args, bindings);
        }

        let (mut program, gpu, held) =
            (Program::default(), gpu.clone(), Mutex::new(HeldFields::default()));
        program.host(self.name(), Program::INPUT, move |batch, _, block| {
            let exposures: Vec<_> = block.angles.iter().map(|&k| calibration.exposure(k)).collect();
            gpu.queue.write_buffer(&table, 0, bytemuck::cast_slice(&exposures));
            let HeldFields { rows, kept } =
                &mut *held.lock().unwrap_or_else(PoisonError::into_inner);
            // Blocks of whole frames all have the same rows.
            if rows == block.rows || calibration.field_count() == 0 {
                return Ok(());
            }
            if !block.is_first && !kept.iter().any(|(rows, _)| rows == block.rows) {
                kept.truncate(KEPT_FIELDS - 1);
                match gpu.upload(&calibration.fields(block.rows)?) {
                    // The copy only saves time.
                    Err(Error::OutOfMemory) => {}
                    copy => kept.insert(0, (block.rows.into(), copy?)),
                }
            }
            match kept.iter().find(|(rows, _)| rows == block.rows) {
                Some((_, copy)) => batch.copy(copy, &fields, copy.size()),
                None => gpu.queue.write_buffer(
                    &fields,
                    0,
                    bytemuck::cast_slice(&calibration.fields(block.rows)?),
                ),
            }
            *rows = block.rows.into();
            Ok(())
        });
        program.kernel(
            self.name(),
            builder.finish(self.name().into(), Some(input), output)?,
            Program::INPUT,
        );
        program.counters = Some(counters);
        Ok(program)
    }
}

#[cfg(test)]
mod tests {
    use super::attenuation;

    #[test]
    fn the_logarithm_is_the_librarys() {
        for value in (0x0080_0000..0x7f80_0000).step_by(9973).map(f32::from_bits).chain([1.0]) {
            let exact = -f64::from(value).ln();
            assert!((f64::from(attenuation(value)) - exact).abs() <= 3e-7 * exact.abs(), "{value}");
        }
        assert!(
            [0.0, -1.0, f32::INFINITY, f32::NAN]
                .map(attenuation)
                .iter()
                .all(|value| value.is_nan())
        );
    }
}

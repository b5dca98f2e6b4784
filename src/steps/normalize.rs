//! From counts to attenuation, with bad pixels filled from their neighbours.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::calibration::{LARGEST, is_finite};
use super::{BadPixels, Block, Calibration, GpuForm, Needs, Program, Sizes, Step};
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
            self.calibration.flat_field(
                line,
                block.angles[index / rows],
                block.rows[index % rows],
                scratch,
            )?;
            if self.finishes && logarithm {
                line.iter_mut().for_each(|value| *value = -value.ln());
            }
            let is_bad = self.finishes && !line.iter().all(|&value| is_finite(value));
            Ok(is_bad.then(|| (index % rows, fill(line))))
        };
        let mended = values.par_chunks_mut(columns).enumerate().map_init(Vec::new, mend);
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

        let (mut program, queue, uploaded) =
            (Program::default(), gpu.queue.clone(), Mutex::new(Vec::new()));
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let exposures: Vec<_> = block.angles.iter().map(|&k| calibration.exposure(k)).collect();
            queue.write_buffer(&table, 0, bytemuck::cast_slice(&exposures));
            // Blocks of whole frames all have the same rows.
            let mut uploaded = uploaded.lock().unwrap_or_else(PoisonError::into_inner);
            if *uploaded != block.rows {
                queue.write_buffer(
                    &fields,
                    0,
                    bytemuck::cast_slice(&calibration.fields(block.rows)?),
                );
                *uploaded = block.rows.into();
            }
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

//! From counts to attenuation, with bad pixels filled from their neighbours.

use backray_reference::normalize::{FILL_REACH, LARGEST, fill_row};
use rayon::prelude::*;
use wgpu::Buffer;

use super::Calibration;
use crate::frames::Sample;
use crate::gpu::{Resource, Shader, Slot, shader_struct, wgsl};
use crate::kernels::plan::{Binding, Operand, PlanBuilder};
use crate::kernels::regions::{Strided, split};
use crate::kernels::{Context, Plan};
use crate::{Error, Result};

const THREADS: usize = 128;
const WORK: usize = 4;

shader_struct!(
    struct Args {
        source: u32,
        destination: u32,
        first_angle: u32,
    }
);

/// For one row: the pixels filled from their neighbours, and those that had none.
pub(crate) type BadPixels = [u32; 2];

/// The buffers that change from slab to slab.
pub(crate) struct Tables {
    /// [`Calibration::fields`] of the slab's rows.
    pub(crate) fields: Buffer,
    /// [`Calibration::places`] of the slab's angles.
    pub(crate) places: Buffer,
    /// [`BadPixels`] of each row, which the kernel adds to.
    pub(crate) bad_pixels: Buffer,
}

/// The plan from samples to f32 attenuation, both (angles, rows, columns).
pub(crate) fn plan(
    context: &Context,
    shape: [usize; 3],
    sample: Sample,
    calibration: &Calibration,
) -> Result<(Plan, Tables)> {
    let gpu = &context.gpu;
    let [angles, rows, columns] = shape;
    let arrays = [sample.bytes(), 4].map(|bytes| Strided::items(angles, rows * columns, bytes));
    let [input, output] = [arrays[0].size(gpu)?, arrays[1].size(gpu)?];
    let [fields, places] =
        [calibration.field_count() * rows * columns, angles].map(|len| 4 * len as u64);
    Error::check_limit("bytes in one binding", fields.max(places), gpu.max_binding())?;
    let tables = Tables {
        fields: gpu.storage(fields)?,
        places: gpu.storage(places)?,
        bad_pixels: gpu.storage(8 * rows as u64)?,
    };

    let groups_per_row = columns.div_ceil(THREADS * WORK);
    let shader = Shader::new("normalize", &[Args::LAYOUT])
        .count("THREADS", THREADS)
        .count("WORK", WORK)
        .count("ROWS", rows)
        .count("COLUMNS", columns)
        .count("GROUPS_PER_ROW", groups_per_row)
        .count("SERIES", calibration.field_count().saturating_sub(1))
        .count("REACH", FILL_REACH)
        .float("LARGEST", LARGEST as f32)
        .flag("U16", sample == Sample::U16)
        .flag("LOGARITHM", !matches!(calibration, Calibration::Attenuation))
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
            (5, Binding::Fixed(Resource::whole(&tables.fields))),
            (6, Binding::Fixed(Resource::whole(&tables.places))),
            (7, Binding::Fixed(Resource::whole(&tables.bad_pixels))),
        ];
        let lines = region[0].len() * rows;
        builder.push(&pipeline, lines * groups_per_row, 16 * lines * columns, &args, bindings);
    }
    Ok((builder.finish("normalize".into(), Some(input), output)?, tables))
}

/// The same on the CPU, in place. `fields` and `places` are as in [`Tables`].
pub(crate) fn apply(
    projections: &mut [f32],
    [_, rows, columns]: [usize; 3],
    calibration: &Calibration,
    fields: &[f32],
    places: &[f32],
) -> Vec<BadPixels> {
    let largest = LARGEST as f32;
    let usable = |value: f32| (1.0 / largest..=largest).contains(&value);
    let logarithm =
        |signal: f32, gain: f32| if usable(signal) { -(signal / gain).ln() } else { f32::NAN };
    let bad = projections.par_chunks_mut(columns).enumerate().filter_map(|(index, line)| {
        let (place, row) = (places[index / rows], index % rows);
        let field = |number: usize| {
            &fields[(number.min(calibration.field_count() - 1) * rows + row) * columns..]
        };
        match calibration {
            Calibration::Attenuation => {}
            Calibration::Transmission => {
                line.iter_mut().for_each(|value| *value = logarithm(*value, 1.0))
            }
            Calibration::Counts(_) => {
                let gains = field(place as usize + 1).iter().zip(field(place as usize + 2));
                for ((value, dark), (&before, &after)) in line.iter_mut().zip(field(0)).zip(gains) {
                    let gain = before + place.fract() * (after - before);
                    *value = if usable(before.min(after)) {
                        logarithm(*value - dark, gain)
                    } else {
                        f32::NAN
                    };
                }
            }
        }
        (!line.iter().all(|value| value.abs() <= largest)).then(|| (row, fill(line)))
    });
    let add = |mut totals: Vec<BadPixels>, (row, [filled, lost]): (usize, BadPixels)| {
        totals[row] = [totals[row][0] + filled, totals[row][1] + lost];
        totals
    };
    bad.collect::<Vec<_>>().into_iter().fold(vec![[0; 2]; rows], add)
}

fn fill(line: &mut [f32]) -> BadPixels {
    let known: Vec<_> =
        line.iter().map(|&value| (value.abs() <= LARGEST as f32).then_some(value.into())).collect();
    let mut counts = [0; 2];
    for (column, (value, filled)) in line.iter_mut().zip(fill_row(&known)).enumerate() {
        if known[column].is_none() {
            let near =
                &known[column.saturating_sub(FILL_REACH)..known.len().min(column + FILL_REACH + 1)];
            counts[usize::from(near.iter().all(Option::is_none))] += 1;
            *value = filled as f32;
        }
    }
    counts
}

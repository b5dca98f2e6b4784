//! Removes stripes. The passes over the data run on the device; what to repair is decided on the
//! host, from a few statistics for each column.

use backray_reference::rings::{Defect, FOLLOW, Segments, diagnose, median, repaired};
use rayon::prelude::*;
use wgpu::{Buffer, BufferUsages};

use crate::gpu::{Batch, Dispatch, map, shader_struct, wgsl};
use crate::kernels::each::Each;
use crate::kernels::{Context, Plan};
use crate::{Error, Result};

shader_struct!(
    struct Repair {
        offset: f32,
        defect: u32,
        left: u32,
        right: u32,
    }
);

/// Each row's repairs, from medians laid out as (segments, rows, columns).
fn decide(
    medians: &[f32],
    [rows, columns]: [usize; 2],
    strength: f64,
) -> Vec<Vec<backray_reference::rings::Repair>> {
    let row = |row: usize| {
        let own: Vec<_> = medians
            .chunks(columns)
            .skip(row)
            .step_by(rows)
            .flatten()
            .map(|&v| f64::from(v))
            .collect();
        diagnose(&own, columns, strength)
    };
    (0..rows).into_par_iter().map(row).collect()
}

/// What must happen between the input being ready and the repair's plan running.
pub(crate) struct Survey {
    context: Context,
    frame: [usize; 2],
    strength: f64,
    measure: Plan,
    medians: Buffer,
    readable: Buffer,
    repairs: Buffer,
}

pub(crate) fn plan(context: &Context, shape: [usize; 3], strength: f64) -> Result<(Survey, Plan)> {
    let [angles, rows, columns] = shape;
    let segments = Segments::new(angles);
    let taken = (0..segments.count * segments.taken)
        .map(|k| segments.angle(k / segments.taken, k % segments.taken) as u32);
    let shader = Each::shader("rings_measure", &[])
        .count("TAKEN", segments.taken)
        .file(wgsl!("rings/measure.wgsl"));
    let each = Each {
        from: shape,
        to: [segments.count, rows, columns],
        framewise: false,
        cost: 64 * segments.taken,
    };
    let measure = each.plan(context, shader, &context.upload(&taken.collect::<Vec<_>>())?)?;

    let gpu = &context.gpu;
    let repairs = gpu.storage((rows * columns * size_of::<Repair>()) as u64)?;
    let shader = Each::shader("rings_repair", &[Repair::LAYOUT])
        .count("ANGLES", angles)
        .count("FOLLOW", FOLLOW);
    let each = Each { from: shape, to: shape, framewise: false, cost: 16 };
    let repair = each.plan(context, shader.file(wgsl!("rings/repair.wgsl")), &repairs)?;
    let survey = Survey {
        context: context.clone(),
        frame: [rows, columns],
        strength,
        medians: gpu.storage(measure.output_size())?,
        readable: gpu
            .buffer(measure.output_size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
        measure,
        repairs,
    };
    Ok((survey, repair))
}

impl Survey {
    pub(crate) fn bind(&self, input: &Buffer) -> Result<Vec<Dispatch>> {
        self.measure.bind(input.slice(..), self.medians.slice(..))
    }

    /// Measures with what [`Survey::bind`] gave, decides, and uploads the repairs.
    pub(crate) fn run(
        &self,
        batch: &mut Batch<'_>,
        measure: &[Dispatch],
        pool: &rayon::ThreadPool,
    ) -> Result<()> {
        batch.dispatch(measure)?;
        batch.encoder().copy_buffer_to_buffer(
            &self.medians,
            0,
            &self.readable,
            0,
            self.medians.size(),
        );
        batch.lap()?;
        map(self.context.device(), &self.readable, wgpu::MapMode::Read)?;
        let medians: Vec<f32> =
            bytemuck::pod_collect_to_vec(&self.readable.get_mapped_range(..).map_err(Error::gpu)?);
        self.readable.unmap();

        let pack = |repair: &backray_reference::rings::Repair| {
            let [left, right] = repair.neighbours.map(|column| column as u32);
            Repair { offset: repair.offset as f32, defect: repair.defect as u32, left, right }
        };
        let repairs: Vec<_> = pool
            .install(|| decide(&medians, self.frame, self.strength))
            .iter()
            .flatten()
            .map(pack)
            .collect();
        self.context.queue().write_buffer(&self.repairs, 0, bytemuck::cast_slice(&repairs));
        Ok(())
    }
}

pub(crate) fn apply(
    projections: &[f32],
    [angles, rows, columns]: [usize; 3],
    strength: f64,
) -> Vec<f32> {
    let segments = Segments::new(angles);
    let line = |angle: usize, row: usize| &projections[(angle * rows + row) * columns..][..columns];
    let mut medians = vec![0.0; segments.count * rows * columns];
    medians.par_chunks_mut(columns).enumerate().for_each(|(index, medians)| {
        let lines: Vec<_> = (0..segments.taken)
            .map(|k| line(segments.angle(index / rows, k), index % rows))
            .collect();
        for j in 1..columns - 1 {
            medians[j] =
                median(lines.iter().map(|line| (line[j - 1] + line[j + 1] - 2.0 * line[j]).into()))
                    as f32;
        }
    });
    let repairs = decide(&medians, [rows, columns], strength);

    let mut clean = projections.to_vec();
    clean.par_chunks_mut(columns).enumerate().for_each(|(index, values)| {
        let (angle, row) = (index / rows, index % rows);
        let read = |angle: usize, column: usize| line(angle, row)[column].into();
        for (column, (value, repair)) in values.iter_mut().zip(&repairs[row]).enumerate() {
            *value = match repair.defect {
                Defect::None => *value - repair.offset as f32,
                _ => repaired(read, angles, &repairs[row], angle, column) as f32,
            };
        }
    });
    clean
}

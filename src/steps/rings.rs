//! Removes stripes. The passes over the data run on the device; what to repair is decided on the
//! host, from a few statistics for each column.

use backray_math::MAX_WIDTH;
use backray_math::median;
use backray_math::rings::{Defect, FOLLOW, Repair, Segments, USUAL_SIZE, decide};
use rayon::prelude::*;

use super::{Block, Footprint, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::gpu::{shader_struct, wgsl};
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::settings::Settings;
use crate::threads::on_pool;
use crate::{Error, Result};

/// About this many angles are enough to find stripes by.
pub(crate) const STRIPE_ANGLES: usize = 160;

/// From one sinogram's statistics, its columns and the strength, to each column's repair.
pub(crate) type Decision = fn(&[f64], usize, f64) -> Vec<Repair>;

#[derive(Clone, Copy)]
pub(crate) struct Rings {
    strength: f64,
    /// The widest stripe, in columns.
    size: usize,
    /// What a test puts in the place of [`decide`].
    decision: Option<Decision>,
}

impl Rings {
    pub(crate) const USUAL: Self = Self { strength: 1.0, size: USUAL_SIZE, decision: None };
    /// For stripes that are so narrow that no sample could be taken for one.
    pub(crate) const NARROW: Self = Self { size: 6, ..Self::USUAL };

    /// The repairs of one sinogram, which need hold only some of its views.
    pub(crate) fn of_sinogram(&self, sinogram: &[f32], columns: usize) -> Vec<Repair> {
        let shape = [sinogram.len() / columns, 1, columns];
        self.decide(&measure(sinogram, shape), shape).swap_remove(0)
    }

    /// The step, if a strength or a size asks for it, on columns that are binned by `bin`.
    pub(crate) fn asked(settings: &Settings, bin: usize) -> Result<Option<Self>> {
        let (strength, size) = (settings.rings, settings.ring_size.map(|size| size.div_ceil(bin)));
        let is_on = strength.is_some() || size.is_some();
        let (strength, size) = (strength.unwrap_or(1.0), size.unwrap_or(USUAL_SIZE));
        if !(1e-3..=1e3).contains(&strength) {
            return Err(Error::Parameter(format!(
                "the strength of ring removal must be from 0.001 to 1000, not {strength}"
            )));
        }
        if !(1..=MAX_WIDTH).contains(&size) {
            return Err(Error::Parameter(format!("`ring_size` must be from 1 to {MAX_WIDTH}")));
        }
        Ok(is_on.then_some(Self { strength, size, decision: None }))
    }

    pub(crate) fn deciding(self, decision: Option<Decision>) -> Self {
        Self { decision, ..self }
    }

    /// Each row's repairs, from what [`measure`] gives.
    fn decide(&self, statistics: &[f32], [_, rows, columns]: Shape) -> Vec<Vec<Repair>> {
        let row = |row: usize| {
            let mut own = Vec::with_capacity(statistics.len() / rows);
            for line in statistics.chunks(columns).skip(row).step_by(rows) {
                own.extend(line.iter().map(|&value| f64::from(value)));
            }
            match self.decision {
                Some(decision) => decision(&own, columns, self.strength),
                None => decide(&own, columns, self.strength, self.size),
            }
        };
        (0..rows).into_par_iter().map(row).collect()
    }
}

impl Step for Rings {
    fn name(&self) -> &'static str {
        "rings"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Sinograms
    }

    fn footprint(&self) -> Footprint {
        Footprint { consults: true, ..Footprint::PLAIN }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let repairs = self.decide(&measure(&values, block.input), block.input);
        Ok(repair(&values, block.input, &repairs))
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

/// For each segment of angles the median second difference across columns, and then for each the
/// mean: (2, segments, rows, columns).
fn measure(projections: &[f32], [angles, rows, columns]: Shape) -> Vec<f32> {
    let segments = Segments::new(angles);
    let line = |angle: usize, row: usize| &projections[(angle * rows + row) * columns..][..columns];
    let mut statistics = vec![0.0; 2 * segments.count * rows * columns];
    let (medians, means) = statistics.split_at_mut(segments.count * rows * columns);
    means.par_chunks_mut(columns).enumerate().for_each(|(index, means)| {
        let span = segments.span(index / rows);
        for angle in span.clone() {
            means.iter_mut().zip(line(angle, index % rows)).for_each(|(sum, value)| *sum += value);
        }
        means.iter_mut().for_each(|sum| *sum /= span.len() as f32);
    });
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
    statistics
}

pub(crate) fn repair(
    projections: &[f32],
    [angles, rows, columns]: Shape,
    repairs: &[Vec<Repair>],
) -> Vec<f32> {
    let mut clean = projections.to_vec();
    clean.par_chunks_mut(columns).enumerate().for_each(|(index, values)| {
        let (angle, row) = (index / rows, index % rows);
        for (column, (value, repair)) in values.iter_mut().zip(&repairs[row]).enumerate() {
            let [left, right] = repair.neighbours;
            // How far the column stands above the line between its sound neighbours.
            let excess = |angle: usize| {
                let line = &projections[(angle * rows + row) * columns..];
                let [own, low, high] =
                    [column, left, right].map(|at| f64::from(line[at]) - repairs[row][at].offset);
                own - low - (high - low) * (column - left) as f64 / (right - left).max(1) as f64
            };
            let near = (angle..angle + FOLLOW)
                .map(|k| k.clamp(FOLLOW / 2, angles - 1 + FOLLOW / 2) - FOLLOW / 2);
            let removed = match repair.defect {
                Defect::None => None,
                Defect::Partial => Some(median(near.map(excess))),
                Defect::Dead => Some(excess(angle)),
            };
            // A dead column's own value may dwarf the result, so it is taken off in f64.
            *value = removed.map_or(*value - repair.offset as f32, |removed| {
                (f64::from(*value) - repair.offset - removed) as f32
            });
        }
    });
    clean
}

shader_struct!(
    struct Packed {
        offset: f32,
        defect: u32,
        left: u32,
        right: u32,
    }
);

impl GpuForm for Rings {
    fn plan(&self, context: &Context, Sizes { input: shape, .. }: Sizes) -> Result<Program> {
        let [angles, rows, columns] = shape;
        let segments = Segments::new(angles);
        let taken = (0..segments.count * segments.taken)
            .map(|k| segments.angle(k / segments.taken, k % segments.taken) as u32);
        let shader = Each::shader("rings_measure", &[])
            .count("TAKEN", segments.taken)
            .count("SEGMENTS", segments.count)
            .count("ANGLES", angles)
            .file(wgsl!("rings/measure.wgsl"));
        let each = Each {
            from: shape,
            to: [2 * segments.count, rows, columns],
            framewise: false,
            cost: 64 * segments.taken,
        };
        let measure = each.plan(context, shader, &context.upload(&taken.collect::<Vec<_>>())?)?;

        let gpu = &context.gpu;
        let repairs = gpu.storage((rows * columns * size_of::<Packed>()) as u64)?;
        let shader = Each::shader("rings_repair", &[Packed::LAYOUT])
            .count("ANGLES", angles)
            .count("FOLLOW", FOLLOW);
        let each = Each { from: shape, to: shape, framewise: false, cost: 16 };
        let repair = each.plan(context, shader.file(wgsl!("rings/repair.wgsl")), &repairs)?;

        let (mut program, rings) = (Program::default(), *self);
        let medians = program.kernel(self.name(), measure, Program::INPUT);
        program.consult("ring decisions", medians, repairs, move |medians| {
            let medians = bytemuck::try_cast_slice(medians).map_err(Error::gpu)?;
            let pack = |repair: &Repair| {
                let [left, right] = repair.neighbours.map(|column| column as u32);
                Packed { offset: repair.offset as f32, defect: repair.defect as u32, left, right }
            };
            let decided = on_pool(|| Ok(rings.decide(medians, shape)))?;
            let packed: Vec<_> = decided.iter().flatten().map(pack).collect();
            Ok(bytemuck::cast_slice(&packed).to_vec())
        });
        program.kernel(self.name(), repair, Program::INPUT);
        Ok(program)
    }
}

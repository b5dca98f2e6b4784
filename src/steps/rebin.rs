//! Resamples frames onto another detector: an upright one, one with a row for each slice, one
//! whose rows follow a helix, or a taller one.

use std::ops::Range;

use backray_math::Views;
use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Shape, Sizes, Step};
use crate::Result;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;

/// A row comes from so few others, at the most, that a block of rows can read them as its margin.
const FEW_ROWS: isize = 8;

#[derive(Clone)]
pub(crate) struct Rebin {
    from: Views,
    to: Views,
    /// The result's rows that were measured. The others are zero.
    seen_rows: Range<usize>,
    needs: Needs<'static>,
}

impl Rebin {
    /// It takes whole frames in a pass of its own, unless each row comes from a few.
    pub(crate) fn new(from: &Views, to: &Views, seen_rows: Range<usize>) -> Self {
        let rebin = Self { seen_rows, ..Self::in_passing(from, to) };
        match rebin.needs {
            Needs::Moved { least, most } if most - least < FEW_ROWS => rebin,
            _ => Self { needs: Needs::Frames, ..rebin },
        }
    }

    /// One that reads the rows that each block needs, however many they are.
    pub(crate) fn in_passing(from: &Views, to: &Views) -> Self {
        let [right, bottom] = to.detector().middle().map(|half| 2.0 * half);
        let moves = (0..to.len()).flat_map(|view| {
            let [first, across, down] = from.places_of(to, view).map(|[_, row]| row);
            [[0.0, 0.0], [right, 0.0], [0.0, bottom], [right, bottom]]
                .map(|[x, y]| first + x * across + y * (down - 1.0))
        });
        let [least, most] =
            moves.fold([f64::MAX, f64::MIN], |[least, most], by| [least.min(by), most.max(by)]);
        // A GPU's f32 place may be a little out.
        let needs = Needs::Moved {
            least: (least - 0.05).floor() as isize - 1,
            most: (most + 0.05).floor() as isize + 2,
        };
        Self { from: from.clone(), to: to.clone(), seen_rows: 0..to.detector().rows, needs }
    }

    /// One row of a view, from a frame whose first row is `top`.
    fn resample(&self, frame: Image<'_>, top: usize, [view, row]: [usize; 2], line: &mut [f32]) {
        let [first, across, down] = self.from.places_of(&self.to, view);
        let start = [0, 1].map(|k| first[k] + row as f64 * down[k]);
        let taps = |place: f64, len: usize| {
            let whole = place.floor();
            (
                [-1.0, 0.0, 1.0, 2.0].map(|tap| ((whole + tap) as usize).min(len - 1)),
                cubic((place - whole) as f32),
            )
        };
        let rows_at = |place: f64| {
            let (rows, weights) = taps(place, self.from.detector().rows);
            (
                rows.map(|row| {
                    &frame.values[row.saturating_sub(top).min(frame.rows - 1) * frame.columns..]
                        [..frame.columns]
                }),
                weights,
            )
        };
        let blend = |(rows, weights): ([&[f32]; 4], [f32; 4]), column: usize| {
            (0..4).map(|k| weights[k] * rows[k][column]).sum::<f32>()
        };
        // A frame that only slides has the same weights all along a row.
        if (across[0] - 1.0).abs().max(across[1].abs()) * (line.len() as f64) < 1e-6 {
            let (rows, left) = (rows_at(start[1]), start[0].floor() as isize - 1);
            let level = (left..left + line.len() as isize + 3)
                .map(|column| blend(rows, column.clamp(0, frame.columns as isize - 1) as usize));
            let weights = taps(start[0], 1).1;
            for (value, near) in line.iter_mut().zip(Vec::from_iter(level).windows(4)) {
                *value = (0..4).map(|k| weights[k] * near[k]).sum();
            }
            return;
        }
        for (column, value) in line.iter_mut().enumerate() {
            let [x, y] = [0, 1].map(|k| start[k] + column as f64 * across[k]);
            let (rows, (columns, weights)) = (rows_at(y), taps(x, frame.columns));
            *value = (0..4).map(|k| weights[k] * blend(rows, columns[k])).sum();
        }
    }
}

/// Keys's weights (1981) of four pixels, for a place that is this far from the second to the third.
pub(crate) fn cubic(way: f32) -> [f32; 4] {
    [[0.0, -0.5, 1.0, -0.5], [1.0, 0.0, -2.5, 1.5], [0.0, 0.5, 2.0, -1.5], [0.0, 0.0, -0.5, 0.5]]
        .map(|[constant, linear, square, cube]| {
            constant + way * (linear + way * (square + way * cube))
        })
}

impl Step for Rebin {
    fn name(&self) -> &'static str {
        "rebin"
    }

    fn needs(&self) -> Needs<'_> {
        self.needs
    }

    fn task(&self) -> &'static str {
        "turning the frames upright"
    }

    fn height(&self, _: usize) -> usize {
        self.to.detector().rows
    }

    fn output(&self, [angles, ..]: Shape, rows: usize) -> Shape {
        [angles, rows, self.to.detector().columns]
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([_, rows, columns], [_, height, width]) = (block.input, block.output);
        let mut rebinned = zeros(block.output.iter().product())?;
        rebinned.par_chunks_mut(width).enumerate().for_each(|(index, line)| {
            let (frame, row) = (index / height, block.results[index % height]);
            if self.seen_rows.contains(&row) {
                let image = Image { values: &values[frame * rows * columns..], rows, columns };
                self.resample(image, block.rows[0], [block.angles[frame], row], line);
            }
        });
        Ok(rebinned)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        Some(self)
    }
}

impl GpuForm for Rebin {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let (rebin, places) = (self.clone(), context.gpu.storage(8 + 24 * input[0] as u64)?);
        let height = self.to.detector().rows;
        let shader = Each::shader("rebin", &[])
            .count("FIRST_SEEN", self.seen_rows.start.min(height))
            .count("SEEN_END", self.seen_rows.end.min(height))
            .count("DETECTOR_ROWS", self.from.detector().rows)
            .file(wgsl!("rebin.wgsl"));
        let each = Each { from: input, to: output, framewise: false, cost: 20 };
        let plan = each.plan(context, shader, &places)?;

        let (mut program, queue) = (Program::default(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let each = block.angles.iter().flat_map(|&view| rebin.from.places_of(&rebin.to, view));
            let firsts = [block.rows[0], block.results[0]].map(|row| row as f64);
            let table = Vec::from_iter(
                [firsts].into_iter().chain(each).map(|place| place.map(|part| part as f32)),
            );
            queue.write_buffer(&places, 0, bytemuck::cast_slice(&table));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

/// A frame that can be read between its pixels.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Image<'_> {
    /// Its edges are extended.
    pub(crate) fn at(&self, column: f64, row: f64) -> f32 {
        let [(left, right, across), (top, bottom, down)] =
            [(column, self.columns), (row, self.rows)].map(|(place, len)| {
                let place = place.clamp(0.0, (len - 1) as f64);
                (
                    place as usize,
                    (place as usize + 1).min(len - 1),
                    (place - place as usize as f64) as f32,
                )
            });
        let [upper, lower] = [top, bottom].map(|row| {
            let line = &self.values[row * self.columns..];
            line[left] + across * (line[right] - line[left])
        });
        upper + down * (lower - upper)
    }
}

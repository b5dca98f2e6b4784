//! Removes zingers: the spots and short tracks that stray radiation makes far too bright.
//!
//! A pixel belongs to one if it stands sharply above the background and the noise, in a bright
//! patch that ends nearby. An edge, a crack or a fringe goes on, and so is kept.

use rayon::prelude::*;

use super::{Block, GpuForm, Needs, Program, Sizes, Step, is_finite};
use crate::frames::mirrored;
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::each::Each;
use crate::memory::zeros;
use crate::settings::Settings;
use crate::{Error, Result};

/// A row of the window must fit the bits of a u32.
const LARGEST_SIZE: usize = 15;
/// A patch takes the pixels that have this share of the depth of the one that is judged.
const OUTLINE: f32 = 0.4;
/// The least depth, in mean second differences. That is four standard deviations of white noise.
const NOISE: f32 = 2.1;

#[derive(Clone, Copy)]
pub(crate) struct Zingers {
    /// The longest spot, in pixels.
    size: usize,
    /// A zinger's attenuation is at least this far below the background.
    pub(crate) threshold: f32,
    /// The whole detector's rows.
    height: usize,
    /// Whether the step meets transmission and not attenuation, as it does before binning.
    in_transmission: bool,
}

impl Zingers {
    /// The step, if it is asked for. A size or a threshold asks for it too.
    pub(crate) fn asked(settings: &Settings, height: usize) -> Result<Option<Self>> {
        let &Settings { zingers: is_on, zinger_size: size, zinger_threshold: threshold, .. } =
            settings;
        let is_on = is_on || size.is_some() || threshold.is_some();
        // In a single row a crack looks like a spot, so only the smallest are taken.
        let size = size.unwrap_or(if height == 1 { 2 } else { 5 });
        let threshold = threshold.unwrap_or(0.1);
        if !(1..=LARGEST_SIZE).contains(&size) {
            let text = format!("`zinger_size` must be from 1 to {LARGEST_SIZE}, not {size}");
            return Err(Error::Parameter(text));
        }
        if !(threshold > 0.0 && is_finite(threshold as f32)) {
            let text = format!("`zinger_threshold` must be a positive number, not {threshold}");
            return Err(Error::Parameter(text));
        }
        Ok(is_on.then_some(Self {
            size,
            threshold: threshold as f32,
            height,
            in_transmission: false,
        }))
    }

    pub(crate) fn in_transmission(self, in_transmission: bool) -> Self {
        Self { in_transmission, ..self }
    }

    /// The rows to each side that a pixel is judged by.
    pub(crate) fn margin(&self) -> usize {
        if self.height == 1 { 0 } else { self.size }
    }

    /// The same of columns. They must be enough to measure the noise by.
    fn across(&self) -> usize {
        if self.height == 1 { LARGEST_SIZE } else { self.size.max(3) }
    }

    /// The (row, column) steps to the pixels that give the background.
    fn steps(&self) -> [[isize; 2]; 8] {
        let size = self.size as isize;
        std::array::from_fn(|k| match (self.height, (k + k / 4) as isize) {
            (1, place) => [0, place - 4 + (place - 4).signum() * (size - 1)],
            (_, place) => [(place / 3 - 1) * size, (place % 3 - 1) * size],
        })
    }

    /// Detector row `row`, with `lines` from [`Zingers::margin`] rows before it to as many after.
    /// Bright is low in them, and a bad pixel is infinite.
    pub(crate) fn window<'a>(&'a self, lines: Vec<&'a [f32]>, row: usize) -> Window<'a> {
        Window { zingers: self, lines, row }
    }
}

pub(crate) struct Window<'a> {
    zingers: &'a Zingers,
    lines: Vec<&'a [f32]>,
    row: usize,
}

impl Window<'_> {
    fn line(&self, down: isize) -> &[f32] {
        self.lines[(self.lines.len() / 2).wrapping_add_signed(down)]
    }

    fn near(&self, column: usize, [down, across]: [isize; 2]) -> f32 {
        let (line, at) = (self.line(down), column as isize + across);
        line.get(at as usize).copied().unwrap_or_else(|| line[mirrored(at, line.len())])
    }

    pub(crate) fn background(&self, column: usize) -> f32 {
        let mut around = self.zingers.steps().map(|step| self.near(column, step));
        around.sort_unstable_by(f32::total_cmp);
        0.5 * (around[3] + around[4])
    }

    /// The row's zingers, each with its column and the background there.
    pub(crate) fn find(&self) -> impl Iterator<Item = (usize, f32)> {
        // Nearly every pixel is cleared by a count, which needs no sort.
        let (own, steps, threshold) = (self.line(0), self.zingers.steps(), self.zingers.threshold);
        let (mut darker, reach) = (vec![8u32; own.len()], steps[7][1] as usize);
        if let Some(inner) = darker.get_mut(reach..own.len().saturating_sub(reach)) {
            inner.fill(0);
            for [down, across] in steps {
                let others = self.line(down).iter().skip(reach.wrapping_add_signed(across));
                for ((count, own), other) in inner.iter_mut().zip(&own[reach..]).zip(others) {
                    *count += u32::from(other - own > threshold);
                }
            }
        }
        (0..own.len()).filter(move |&column| darker[column] >= 4).filter_map(move |column| {
            let level = self.background(column);
            let depth = level - own[column];
            let across = self.zingers.size.div_ceil(2) as isize;
            let down = across.min(self.zingers.margin() as isize);
            // The top of a smooth hill, such as a pore's, falls away more slowly.
            let is_sharp = || {
                let sides = [[0, -across], [0, across], [-down, 0], [down, 0]];
                sides.iter().any(|&step| self.near(column, step) - own[column] > 0.5 * depth)
            };
            (depth > threshold
                && depth.is_finite()
                && is_sharp()
                && self.is_in_spot(column, level, depth))
            .then_some((column, level))
        })
    }

    fn is_in_spot(&self, column: usize, level: f32, depth: f32) -> bool {
        let Zingers { size, height, .. } = *self.zingers;
        let (down, across, cut) =
            (self.zingers.margin(), self.zingers.across(), level - OUTLINE * depth);
        let row_of = |k: usize| (self.row + k).wrapping_sub(down);
        // A bit for each pixel of the window, with a spare row at each end.
        let [mut bright, mut spot] = [[0u32; 2 * LARGEST_SIZE + 3]; 2];
        let (mut roughness, mut count) = (0.0, 0.0);
        for k in 0..=2 * down {
            let mut before = [f32::MIN; 2];
            for j in 0..=2 * across {
                let step = [k as isize - down as isize, j as isize - across as isize];
                let value = self.near(column, step);
                let is_real =
                    row_of(k) < height && (column + j).wrapping_sub(across) < self.lines[k].len();
                bright[k + 1] |= u32::from(value < cut && is_real) << j;
                let bend = (value + before[0] - 2.0 * before[1]).abs();
                if value.min(before[0]).min(before[1]) >= cut && bend.is_finite() {
                    (roughness, count) = (roughness + bend, count + 1.0);
                }
                before = [before[1], value];
            }
        }
        if depth * count < NOISE * roughness {
            return false;
        }

        spot[down + 1] = 1 << across;
        let (mut grows, mut ends) = (true, [false; 2]);
        while std::mem::take(&mut grows) {
            for k in 0..=2 * down {
                let beside = spot[k] | spot[k + 1] | spot[k + 2];
                let grown = (beside | beside << 1 | beside >> 1) & bright[k + 1];
                grows |= std::mem::replace(&mut spot[k + 1], grown) != grown;
                if grown & (1 << (across - size) | 1 << (across + size)) != 0 {
                    return false;
                }
                if down > 0 && grown != 0 {
                    // What crosses a detector of few rows may go on beyond it.
                    ends = [ends[0] || row_of(k) == 0, ends[1] || row_of(k) == height - 1];
                    if k == 0 || k == 2 * down || ends == [true; 2] {
                        return false;
                    }
                }
            }
        }
        true
    }
}

/// The attenuation of a transmission, as a [`Window`] takes it.
pub(crate) fn depth(transmission: f32) -> f32 {
    if transmission > 0.0 && is_finite(transmission) { -transmission.ln() } else { f32::INFINITY }
}

impl Step for Zingers {
    fn name(&self) -> &'static str {
        "zingers"
    }

    fn needs(&self) -> Needs<'_> {
        Needs::Rows { margin: self.margin() }
    }

    fn apply(&self, values: Vec<f32>, block: &Block<'_>) -> Result<Vec<f32>> {
        let ([angles, rows, columns], margin) = (block.output, self.margin());
        let mut copy = Vec::new();
        if self.in_transmission
            || !values.par_chunks(columns).all(|line| line.iter().all(|&v| is_finite(v)))
        {
            copy = zeros(values.len())?;
            copy.par_iter_mut().zip(&values).with_min_len(columns).for_each(|(copy, &value)| {
                *copy = match value {
                    _ if self.in_transmission => depth(value),
                    _ if is_finite(value) => value,
                    _ => f32::INFINITY,
                };
            });
        }
        let depths = if copy.is_empty() { &values } else { &copy };
        let mut clean = zeros(angles * rows * columns)?;
        clean.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
            let above = index / rows * block.input[1] + index % rows;
            line.copy_from_slice(&values[(above + margin) * columns..][..columns]);
            let lines = depths[above * columns..].chunks(columns).take(2 * margin + 1).collect();
            for (column, level) in self.window(lines, block.results[index % rows]).find() {
                line[column] = if self.in_transmission { (-level).exp() } else { level };
            }
        });
        Ok(clean)
    }

    fn gpu_form(&self) -> Option<&dyn GpuForm> {
        (!self.in_transmission).then_some(self)
    }
}

impl GpuForm for Zingers {
    fn plan(&self, context: &Context, Sizes { input, output, .. }: Sizes) -> Result<Program> {
        let shader = Each::shader("zingers", &[])
            .count("NEIGHBOURS", 8)
            .count("PAIRS", 4)
            .count("SIZE", self.size)
            .count("DOWN", self.margin())
            .count("ACROSS", self.across())
            .count("HEIGHT", self.height)
            .float("THRESHOLD", self.threshold)
            .float("OUTLINE", OUTLINE)
            .float("NOISE", NOISE)
            .file(wgsl!("zingers.wgsl"));
        let table = context.gpu.storage(4 * 17)?;
        let each = Each { from: input, to: output, framewise: true, cost: 64 };
        let plan = each.plan(context, shader, &table)?;

        let (mut program, steps, queue) =
            (Program::default(), self.steps(), context.queue().clone());
        program.host(self.name(), Program::INPUT, move |_, _, block| {
            let numbers = [&[block.results[0] as isize], steps.as_flattened()].concat();
            let numbers = Vec::from_iter(numbers.iter().map(|&number| number as i32));
            queue.write_buffer(&table, 0, bytemuck::cast_slice(&numbers));
            Ok(())
        });
        program.kernel(self.name(), plan, Program::INPUT);
        Ok(program)
    }
}

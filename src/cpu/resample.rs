//! Adds one image to another that is scaled and moved, with each value counting for its overlap.

use crate::cpu::vectorised;
use std::ops::Range;

/// Outputs that are summed as one vector.
const GROUP: usize = 8;

/// Along one axis, output k spans the inputs from `start` + k·`step` to one step further.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    pub(super) start: f64,
    pub(super) step: f64,
}

impl Scaling {
    fn edge(self, output: usize) -> f64 {
        self.start + output as i32 as f64 * self.step
    }

    /// Those of `outputs` that overlap any of `inputs`.
    fn overlapping(self, inputs: usize, outputs: usize) -> Range<usize> {
        let end = ((inputs as f64 - self.start) / self.step).ceil() as usize;
        (-self.start / self.step) as usize..end.min(outputs)
    }
}

/// Lines of values, each padded with zeros to whole groups.
pub(super) struct Image {
    pub(super) values: Vec<f32>,
    pub(super) lines: usize,
    pub(super) lanes: usize,
}

impl Image {
    pub(super) fn zeros(lines: usize, lanes: usize) -> Self {
        Self { values: vec![0.0; lines * lanes.next_multiple_of(GROUP)], lines, lanes }
    }

    pub(super) fn pitch(&self) -> usize {
        self.lanes.next_multiple_of(GROUP)
    }
}

/// Scratch for one thread.
#[derive(Default)]
pub(super) struct Resampler {
    /// One line between the two passes, with zeros on both sides.
    line: Vec<f32>,
    /// For each group: where its first tap starts in that line, and each tap's weights.
    starts: Vec<usize>,
    weights: Vec<[f32; GROUP]>,
}

impl Resampler {
    /// Adds `gain` times `input` to `output`.
    pub(super) fn add(
        &mut self,
        output: &mut Image,
        input: &Image,
        [down, across]: [Scaling; 2],
        gain: f32,
    ) {
        let (lines, lanes) = (
            down.overlapping(input.lines, output.lines),
            across.overlapping(input.lanes, output.lanes),
        );
        if lines.is_empty() || lanes.is_empty() {
            return;
        }
        let groups = lanes.start / GROUP..lanes.end.div_ceil(GROUP);
        let (pitch, out_pitch) = (input.pitch(), output.pitch());
        vectorised(
            #[inline(always)]
            || {
                let (taps, border) = self.weigh(across, groups.clone(), input.lanes);
                self.line.clear();
                self.line.resize(pitch + 2 * border + taps, 0.0);
                for k in lines {
                    let [low, high] =
                        [down.edge(k).max(0.0), down.edge(k + 1).min(input.lines as f64)];
                    let mixed = &mut self.line[border..][..pitch];
                    mixed.fill(0.0);
                    for j in low as usize..high.ceil() as usize {
                        let share = gain * (high.min(j as f64 + 1.0) - low.max(j as f64)) as f32;
                        mixed
                            .iter_mut()
                            .zip(&input.values[j * pitch..])
                            .for_each(|(sum, value)| *sum += share * value);
                    }
                    let sums = &mut output.values[k * out_pitch..].as_chunks_mut::<GROUP>().0
                        [groups.clone()];
                    match taps {
                        3 => self.gather(sums, 3),
                        4 => self.gather(sums, 4),
                        5 => self.gather(sums, 5),
                        taps => self.gather(sums, taps),
                    }
                }
            },
        );
    }

    /// A group's outputs read the line at offsets that differ by little from their own numbers, so
    /// each tap is one unaligned vector. Returns the taps, and the zeros needed before the line.
    #[inline(always)]
    fn weigh(&mut self, across: Scaling, groups: Range<usize>, inputs: usize) -> (usize, usize) {
        let drift = (GROUP - 1) as f64 * (across.step - 1.0);
        let taps = (drift.abs() + across.step).ceil() as usize + 1;
        let border = taps + GROUP;
        self.starts.clear();
        self.weights.clear();
        for group in groups {
            let edge = across.edge(group * GROUP);
            let first = (edge + drift.min(0.0)).floor().clamp(-(border as f64), inputs as f64);
            self.starts.push((first + border as f64) as usize);
            let (past, step) = ((edge - first) as f32, across.step as f32);
            let lows: [f32; GROUP] = std::array::from_fn(|k| past + k as f32 * (step - 1.0));
            self.weights.extend((0..taps).map(|tap| {
                lows.map(|low| {
                    (low + step - tap as f32).clamp(0.0, 1.0) - (low - tap as f32).clamp(0.0, 1.0)
                })
            }));
        }
        (taps, border)
    }

    #[inline(always)]
    fn gather(&self, sums: &mut [[f32; GROUP]], taps: usize) {
        for ((sums, &start), weights) in
            sums.iter_mut().zip(&self.starts).zip(self.weights.chunks_exact(taps))
        {
            let (mut group, line) = (*sums, &self.line[start..start + taps + GROUP]);
            for (tap, weights) in weights.iter().enumerate() {
                for k in 0..GROUP {
                    group[k] += weights[k] * line[tap + k];
                }
            }
            *sums = group;
        }
    }
}

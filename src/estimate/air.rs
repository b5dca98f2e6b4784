//! Finds a part of the detector that the sample never covers.
//!
//! Air is a plateau at the top of every frame's levels. A sample that fills the view has its
//! thinnest part there, which is not flat or does not stay.

use std::ops::Range;

use backray_calibrate::{Source, Stack, spread};

use super::binned::Binned;
use crate::Result;

/// The frames that are looked at, and the cells along each side of one.
const FRAMES: usize = 48;
const CELLS: usize = 64;
/// A patch has this many cells a side, and a region grows to at most this many pixels.
const PATCH: usize = 3;
const LARGEST: usize = 32;
/// As shares of the frames' contrast: how far below its frame's top a patch of air may ever be,
/// which allows for a vignette, and how far its cells may differ.
const STEADY: f32 = 0.15;
const FLAT: f32 = 0.03;

pub(crate) struct Air {
    /// Its columns and rows.
    pub(crate) region: [Range<usize>; 2],
    /// Whether it is brighter than the sample, as in counts, and not darker, as in attenuation.
    pub(crate) is_bright: bool,
    /// Whether the frames could be counts, of which none is below zero.
    pub(crate) is_positive: bool,
}

/// The larger of the bright and the dark plateau, if there is either.
pub(crate) fn find_air(frames: &Binned<'_>) -> Result<Option<Air>> {
    let [count, rows, columns] = frames.frames.shape();
    let bin = [rows, columns].map(|len| (len / CELLS).max(1));
    let stack = frames.read(&spread(count, FRAMES), bin)?;
    let [bright, dark] = [1.0, -1.0].map(|sign| Plateau::new(&stack, sign));
    let is_bright = bright.patches.len() >= dark.patches.len();
    let values = || stack.images.iter().flatten().copied();
    let is_positive = values().fold(f32::MAX, f32::min) > -FLAT * values().fold(0.0, f32::max);
    let region = if is_bright { bright } else { dark }.region(bin);
    Ok(region.map(|region| Air { region, is_bright, is_positive }))
}

struct Plateau {
    /// The first row and column of each patch, from the one that stays nearest the top.
    patches: Vec<[usize; 2]>,
    size: [usize; 2],
}

impl Plateau {
    fn new(stack: &Stack, sign: f32) -> Self {
        let [rows, columns] = stack.shape;
        let ends = |image: &Vec<f32>| {
            let mut values = Vec::from_iter(image.iter().map(|value| sign * value));
            values.sort_unstable_by(f32::total_cmp);
            [values[values.len() / 200], values[values.len() - 1 - values.len() / 50]]
        };
        let ends = Vec::from_iter(stack.images.iter().map(ends));
        let contrast = ends.iter().map(|[low, top]| top - low).sum::<f32>() / ends.len() as f32;
        let size = [rows.min(PATCH), columns.min(PATCH)];
        let depth =
            |frame: usize, at: usize| (ends[frame][1] - sign * stack.images[frame][at]) / contrast;
        let usual = |at: usize| {
            (0..ends.len()).map(|frame| depth(frame, at)).sum::<f32>() / ends.len() as f32
        };
        let usual = Vec::from_iter((0..rows * columns).map(usual));
        let judge = |[row, column]: [usize; 2]| {
            let cells = || {
                (0..size[0] * size[1]).map(|k| (row + k / size[1]) * columns + column + k % size[1])
            };
            let levels = || cells().map(|at| usual[at]);
            let unevenness = levels().fold(f32::MIN, f32::max) - levels().fold(f32::MAX, f32::min);
            let mean = |frame: usize| {
                cells().map(|at| depth(frame, at)).sum::<f32>() / (size[0] * size[1]) as f32
            };
            let deepest = (0..ends.len()).map(mean).fold(f32::MIN, f32::max);
            (contrast > 0.0 && unevenness < FLAT && deepest < STEADY)
                .then_some((deepest + unevenness, [row, column]))
        };
        let corners = (0..=rows - size[0])
            .flat_map(|row| (0..=columns - size[1]).map(move |column| [row, column]));
        let mut patches = Vec::from_iter(corners.filter_map(judge));
        patches.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { patches: patches.into_iter().map(|(_, corner)| corner).collect(), size }
    }

    /// The best patch with those around it, so that its median is less noisy.
    fn region(&self, bin: [usize; 2]) -> Option<[Range<usize>; 2]> {
        // The half that stays nearer the top is the less likely to be touched by the sample.
        let better = std::collections::HashSet::<_>::from_iter(
            &self.patches[..self.patches.len().div_ceil(2)],
        );
        let mut corners = self.patches.first()?.map(|first| first..first + 1);
        for (axis, is_later) in [(0, false), (0, true), (1, false), (1, true)].repeat(LARGEST) {
            let mut grown = corners.clone();
            if is_later {
                grown[axis].end += 1
            } else {
                grown[axis].start = grown[axis].start.saturating_sub(1)
            }
            let is_air = grown[0]
                .clone()
                .all(|row| grown[1].clone().all(|column| better.contains(&[row, column])));
            if is_air && (grown[axis].len() + self.size[axis] - 1) * bin[axis] <= LARGEST {
                corners = grown;
            }
        }
        Some(
            [1, 0].map(|k| corners[k].start * bin[k]..(corners[k].end + self.size[k] - 1) * bin[k]),
        )
    }
}

//! Three orthogonal slices, gathered while the volume is written.

use std::path::Path;
use std::sync::OnceLock;

use crate::Result;
use crate::io::picture::{Legend, Panel, Picture, contrast};
use crate::io::volumes::Header;

/// The longest side of a panel.
const SIDE: usize = 768;
const GAP: usize = 12;

pub(super) struct Preview {
    shape: [usize; 3],
    /// Voxels to a pixel.
    factor: usize,
    middle: OnceLock<Panel>,
    /// The middle row and the middle column of every `factor`th slice.
    lines: Vec<OnceLock<[Vec<f32>; 2]>>,
}

impl Preview {
    pub(super) fn new(shape: [usize; 3]) -> Self {
        let factor = shape[0].max(shape[1]).max(shape[2]).div_ceil(SIDE);
        Self {
            shape,
            factor,
            middle: OnceLock::new(),
            lines: vec![OnceLock::new(); shape[0].div_ceil(factor)],
        }
    }

    /// Reads the slices that it still needs.
    pub(super) fn fill(&self, read: impl Fn(usize) -> Result<Vec<f32>>) -> Result<()> {
        let mut wanted = (0..self.shape[0]).filter(|&index| self.wants(index));
        wanted.try_for_each(|index| read(index).map(|slice| self.add(index, &slice)))
    }

    pub(super) fn wants(&self, index: usize) -> bool {
        (index == self.shape[0] / 2 && self.middle.get().is_none())
            || (index.is_multiple_of(self.factor)
                && self.lines[index / self.factor].get().is_none())
    }

    pub(super) fn add(&self, index: usize, slice: &[f32]) {
        let [slices, height, width] = self.shape;
        if index == slices / 2 {
            self.middle.get_or_init(|| Panel::shrunk(slice, width, self.factor));
        }
        if index.is_multiple_of(self.factor) {
            let column: Vec<_> = slice[width / 2..].iter().step_by(width).copied().collect();
            let shrunk = |line: &[f32]| Panel::shrunk(line, line.len(), self.factor).values;
            self.lines[index / self.factor]
                .get_or_init(|| [shrunk(&slice[height / 2 * width..][..width]), shrunk(&column)]);
        }
    }

    /// Every slice that it wants must have been added.
    pub(super) fn save(&self, path: &Path, header: &Header) -> Result<()> {
        let [slices, height, width] = self.shape;
        let section = |axis: usize, len: usize| {
            let values = self
                .lines
                .iter()
                .filter_map(OnceLock::get)
                .flat_map(|lines| lines[axis].iter().copied());
            Panel { width: len.div_ceil(self.factor), values: values.collect() }
        };
        let (across, along) = (section(0, width), section(1, height));
        let middle = self.middle.get().unwrap_or(&across);
        let greys = contrast([middle, &across, &along].into_iter());
        let zoom = (SIDE / middle.width.max(middle.height()).max(across.height())).max(1);

        // The slice on the left, and the two sections above each other on its right.
        let title = Picture::LINE + 8;
        let left = (zoom * middle.width).max(Legend::WIDTH) + 2 * GAP;
        let second = GAP + title + zoom * across.height() + GAP;
        let bottom = (GAP + title + zoom * middle.height())
            .max(second + title + zoom * along.height())
            + GAP;
        let sections = slices > 1;
        let right = if sections {
            (zoom * across.width.max(along.width)).max(6 * Picture::LINE) + GAP
        } else {
            0
        };
        let mut picture = Picture::new(left + right, bottom + Legend::HEIGHT + GAP / 2);
        let panels = [
            ([GAP, GAP], middle, format!("z = {}", header.first + slices / 2)),
            ([left, GAP], &across, format!("y = {}", height / 2)),
            ([left, second], &along, format!("x = {}", width / 2)),
        ];
        for ([x, y], panel, label) in panels.into_iter().take(if sections { 3 } else { 1 }) {
            picture.label([x, y], &label);
            picture.draw([x, y + title - 4], panel, zoom, greys);
        }

        let note = header
            .record
            .as_ref()
            .map(|record| format!("centre of rotation at column {}", record.center));
        let (pixel, note) = (self.factor as f64 / zoom as f64, &note.unwrap_or_default());
        picture.legend(
            [GAP, bottom],
            &Legend { voxel: header.voxel, pixel, greys, units: header.units, note },
        );
        picture.save(path)
    }
}

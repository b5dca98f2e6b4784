//! Finds the columns that slits or a vignette leave in the light. A shadow on both edges of the
//! detector is its own mirror image, and would be taken for a sample.

use std::ops::Range;

use backray_math::median;

/// The columns to look at.
#[derive(Clone, Debug)]
pub(super) struct Lit {
    pub(super) columns: Range<usize>,
    /// Whether the shadow is deeper than the sample's, so that a search with it means nothing.
    pub(super) is_deep: bool,
}

impl Lit {
    pub(super) fn new(sinogram: &[f32], columns: usize) -> Self {
        let lines = Vec::from_iter(sinogram.chunks(columns));
        let pairs = Vec::from_iter(lines.windows(2).step_by(lines.len().div_ceil(48)));
        let each = |value: &dyn Fn(usize) -> f64| {
            let values = Vec::from_iter((0..columns).map(value));
            let near = |j: usize| &values[j.saturating_sub(2)..columns.min(j + 3)];
            Vec::from_iter((0..columns).map(|j| median(near(j).iter().copied())))
        };
        let down = |j: usize| pairs.iter().map(move |pair| f64::from(pair[0][j]));
        let mut level = each(&|j| down(j).sum::<f64>() / pairs.len().max(1) as f64);
        let mut noise = each(&|j| {
            let j = j.clamp(1, columns - 2);
            let bend = |line: &[f32]| f64::from(line[j - 1] - 2.0 * line[j] + line[j + 1]);
            median(pairs.iter().map(|pair| (bend(pair[0]) - bend(pair[1])).abs()))
        });
        let middle = 2 * columns / 5..3 * columns / 5;
        let highest = each(&|j| down(j).fold(f64::NEG_INFINITY, f64::max));
        let lowest = level.iter().copied().fold(f64::INFINITY, f64::min);
        let contrast = highest[middle.clone()].iter().fold(0.0, |most, v| (v - lowest).max(most));
        let usual = median(noise[middle].iter().copied());

        let (left, left_depth) = shaded(&level, &noise, contrast, usual);
        level.reverse();
        noise.reverse();
        let (right, right_depth) = shaded(&level, &noise, contrast, usual);
        let (lit, is_deep) = (left..columns - right, left_depth.min(right_depth) > contrast);
        if lit.len() < 16 {
            return Self { columns: 0..columns, is_deep: false };
        }
        Self { columns: lit, is_deep }
    }

    /// What most of several rows agree on.
    pub(super) fn usual(rows: &[Self]) -> Option<Self> {
        let middle =
            |of: fn(&Self) -> usize| median(rows.iter().map(|row| of(row) as f64)) as usize;
        (!rows.is_empty()).then(|| Self {
            columns: middle(|row| row.columns.start)..middle(|row| row.columns.end),
            is_deep: middle(|row| row.is_deep.into()) == 1,
        })
    }

    /// The lit part of a sinogram.
    pub(super) fn of(&self, sinogram: &[f32], columns: usize) -> Vec<f32> {
        sinogram.chunks(columns).flat_map(|line| &line[self.columns.clone()]).copied().collect()
    }
}

/// How many of the first columns are in shadow, and how deep it is. Without flats a shadow is
/// attenuation that falls inwards, where a sample's rises. With flats it is only noise.
fn shaded(level: &[f64], noise: &[f64], contrast: f64, usual: f64) -> (usize, f64) {
    let outer = &level[..9 * level.len() / 20];
    // The sample may show through a slit, and so rise before the slit's edge.
    let edge = outer.iter().position(|&level| level < outer[0] - contrast).unwrap_or(0);
    let mut floor = outer[edge];
    for &level in &outer[edge..] {
        if level > floor + 0.15 * contrast + noise[0] {
            break;
        }
        floor = floor.min(level);
    }
    let depth = outer[0] - floor;
    let foot = outer.iter().position(|&level| level <= floor + 0.03 * contrast);
    let by_level = foot.filter(|_| depth > 0.15 * contrast).unwrap_or(0);

    // Where there is no noise, the sample's moving edges would count as some.
    let is_loud = |&&noise: &&f64| usual > 0.0 && noise > (4.0 * usual).max(0.05 * contrast);
    let last = noise[..outer.len()].iter().rposition(|noise| is_loud(&noise)).map_or(0, |j| j + 1);
    let is_mostly_loud =
        is_loud(&&noise[0]) && 2 * noise[..last].iter().filter(is_loud).count() > last;
    let count = by_level.max(if is_mostly_loud { last } else { 0 });
    (if count > 0 { count + 1 } else { 0 }, depth)
}

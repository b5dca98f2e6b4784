//! What share of a view each voxel takes, for a group of them at a time.

use std::array::from_fn;

use backray_math::Windows;

/// Voxels along the axis that are summed as one vector. Groups start at its multiples in the whole
/// volume, so no sum depends on the slab that it is in.
pub(super) const GROUP: usize = 8;

pub(super) type Group = [f32; GROUP];

/// The weights of a sample's parts, for one view and one run of voxels.
pub(super) trait Shares<const PARTS: usize> {
    type Ray: Copy;

    /// What the weights need of the ray to a column.
    fn ray(&self, column: f32) -> Self::Ray;

    /// The same for voxels that each have their own column.
    fn rays(&self, columns: Group) -> [Self::Ray; GROUP];

    /// `None` if they are all zero.
    fn weights(&self, group: usize, rays: [Self::Ray; GROUP]) -> Option<[Group; PARTS]>;
}

/// In a circle, the rays have been weighted already.
pub(super) struct Whole;

impl Shares<1> for Whole {
    type Ray = ();

    fn ray(&self, _: f32) {}

    fn rays(&self, _: Group) -> [(); GROUP] {
        [(); GROUP]
    }

    #[inline(always)]
    fn weights(&self, _: usize, _: [(); GROUP]) -> Option<[Group; 1]> {
        Some([[1.0; GROUP]])
    }
}

/// The windows of a group of voxels.
pub(super) struct Blurs {
    middles: Group,
    /// One over half the width of each blur.
    steepness: Group,
    /// What they span together.
    ends: [f32; 2],
}

impl Blurs {
    /// From the lowest voxel's column, row and slice.
    pub(super) fn new(windows: &Windows, [column, row, slice]: [usize; 3]) -> Self {
        let mut all = [[0.0; 2]; GROUP];
        for (span, first) in all.chunks_mut(windows.span).zip((slice..).step_by(windows.span)) {
            span.fill(windows.at([
                column as f64,
                row as f64,
                first as f64 + (windows.span - 1) as f64 / 2.0,
            ]));
        }
        let ends =
            all.iter().fold(all[0], |[low, high], ends| [low.min(ends[0]), high.max(ends[1])]);
        Self {
            middles: all.map(|[low, high]| low.midpoint(high) as f32),
            steepness: all.map(|[low, high]| (2.0 / (high - low - windows.period)) as f32),
            ends: ends.map(|end| end as f32),
        }
    }
}

/// In a helix, a sample is a filtered value and its row's integral, as `shaders/cone/helix.wgsl` says.
pub(super) struct Windowed<'a> {
    windows: &'a Windows,
    /// The source's angle, and the axis's column.
    view: [f32; 2],
    blurs: &'a [Blurs],
}

impl<'a> Windowed<'a> {
    #[inline(always)]
    pub(super) fn new(windows: &'a Windows, view: usize, blurs: &'a [Blurs]) -> Self {
        Self { windows, view: windows.views[view].map(|number| number as f32), blurs }
    }
}

impl Shares<2> for Windowed<'_> {
    /// Its direction, and what the weight's slope is multiplied by.
    type Ray = [f32; 2];

    #[inline(always)]
    fn ray(&self, column: f32) -> [f32; 2] {
        let inverse_distance = self.windows.inverse_distance as f32;
        let slope = (column - self.view[1]) * inverse_distance;
        [self.view[0] - slope.atan(), inverse_distance / (1.0 + slope * slope)]
    }

    #[inline(always)]
    fn rays(&self, columns: Group) -> [[f32; 2]; GROUP] {
        let (mut rays, span) = ([[0.0; 2]; GROUP], self.windows.span);
        for (rays, columns) in rays.chunks_mut(span).zip(columns.chunks(span)) {
            rays.fill(self.ray(columns[(span - 1) / 2].midpoint(columns[span / 2])));
        }
        rays
    }

    #[inline(always)]
    fn weights(&self, group: usize, rays: [[f32; 2]; GROUP]) -> Option<[Group; 2]> {
        let Blurs { middles, steepness, ends: [low, high] } = &self.blurs[group];
        let [first, last] = [rays[0][0], rays[GROUP - 1][0]];
        (first.max(last) > *low && first.min(last) < *high).then_some(())?;
        // How far through their blur the box's two edges are.
        let edge = |side: f32| -> Group {
            from_fn(|k| {
                ((rays[k][0] - middles[k] + side * self.windows.period as f32) * steepness[k])
                    .clamp(-1.0, 1.0)
            })
        };
        let [rising, falling] = [edge(0.5), edge(-0.5)];
        let fourth = |way: f32| way * way * (way * way);
        Some([
            from_fn(|k| {
                0.125
                    * (rising[k] * (5.0 - fourth(rising[k]))
                        - falling[k] * (5.0 - fourth(falling[k])))
            }),
            from_fn(|k| {
                0.625 * (fourth(rising[k]) - fourth(falling[k])) * steepness[k] * rays[k][1]
            }),
        ])
    }
}

//! How large a tile's shadow on the detector can be. The kernels' reads of their caches rely on it.

use crate::{Acquisition, Hull, View};

/// How far an f32 position may be out, in pixels, as long as it is within `FARTHEST` of them.
pub const SLACK: f64 = 0.05;
const FARTHEST: f64 = 70_000.0;
/// Nearer to the source than this share of the pivot's distance, f32 cannot keep to the slack.
const NEAREST: f64 = 0.2;

/// The most that any tile covers in any view.
pub struct Shadow {
    columns: f64,
    rows: f64,
    /// How far the step from one slice to the next can be from a whole row.
    pub drift: f64,
}

impl Shadow {
    /// For tiles of these sides. `None` if one may lie too near a source, or be seen too far away.
    pub fn new(acquisition: &Acquisition, views: &[View], tile: [usize; 3]) -> Option<Self> {
        // Whole tiles are placed, also where they overhang the region or the mask.
        let mut hull = acquisition.hull(0..acquisition.slices() as isize);
        let [height, width] = acquisition.volume().slice_shape();
        for ((ends, len), side) in
            hull.bounds.iter_mut().zip([width, height, acquisition.slices()]).zip(tile)
        {
            ends[1] += (len.next_multiple_of(side) - len) as f64;
        }
        let sides = tile.map(|side| (side - 1) as f64);
        hull.radius += sides[0].hypot(sides[1]);
        // In a helix, a tile takes no view whose rows it misses.
        let rows = match acquisition.windows() {
            Some(_) => [-5.0, acquisition.detector().rows as f64 + 4.0],
            None => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let mut each = views.iter().map(|view| Self::in_view(view, &hull, sides, rows));
        each.try_fold(Self { columns: 0.0, rows: 0.0, drift: 0.0 }, |most, next| {
            let Self { columns, rows, drift } = next?;
            Some(Self {
                columns: most.columns.max(columns),
                rows: most.rows.max(rows),
                drift: most.drift.max(drift),
            })
        })
    }

    /// The most columns and rows that are interpolated between.
    pub fn pixels(&self) -> [usize; 2] {
        [self.columns, self.rows].map(|extent| (extent + 4.0 * SLACK) as usize + 3)
    }

    /// Two points are seen m(p)·(along − seen(q)·depth)·(p − q) apart, which is greatest at an end
    /// of the whole volume's shadow.
    fn in_view(view: &View, hull: &Hull, sides: [f64; 3], [first, last]: [f64; 2]) -> Option<Self> {
        let nearest = view.nearest(hull);
        let ends =
            [view.columns_seeing(hull), view.rows_seeing(hull).map(|row| row.clamp(first, last))];
        let is_near =
            ends.as_flattened().iter().chain(&view.origin).all(|place| place.abs() < FARTHEST);
        (nearest > NEAREST && is_near).then_some(())?;
        let [columns, rows] = [(0, view.across), (1, view.down)].map(|(axis, along)| {
            let extent = |end: f64| {
                let slope = |k: usize| along[k] - (end - view.origin[axis]) * view.depth[k];
                (0..3).map(|k| sides[k] * slope(k).abs()).sum::<f64>() / nearest
            };
            extent(ends[axis][0]).max(extent(ends[axis][1]))
        });
        let farthest = 1.0 - hull.least(view.depth.map(|part| -part));
        let [near, far] = [nearest, farthest].map(|depth| (view.down[2] / depth - 1.0).abs());
        Some(Self { columns, rows, drift: near.max(far) })
    }
}

#[cfg(test)]
mod tests {
    use crate::phantom::random_views;
    use crate::random::Random;
    use crate::{Grid, Trajectory};

    use super::*;

    /// The columns and the rows that the largest tile covers, from the poses.
    fn largest_shadow(scan: &Acquisition, tile: [usize; 3]) -> [f64; 2] {
        let [slices, height, width] = scan.volume().shape;
        let starts = |len: usize, axis: usize| (0..len).step_by(tile[axis]);
        let firsts = starts(width, 0).flat_map(|x| {
            starts(height, 1).flat_map(move |y| starts(slices, 2).map(move |z| [x, y, z]))
        });
        let mut most = [0f64; 2];
        for (first, pose) in
            firsts.flat_map(|first| scan.views().poses().iter().map(move |pose| (first, pose)))
        {
            let corner = |k: usize| {
                [0, 1, 2].map(|axis| (first[axis] + (k >> axis & 1) * (tile[axis] - 1)) as f64)
            };
            let seen = Vec::from_iter((0..8).map(|k| pose.sees(scan.volume().point(corner(k)))));
            for (a, b) in seen.iter().flat_map(|a| seen.iter().map(move |b| (a, b))) {
                most = [0, 1].map(|k| most[k].max(a[k] - b[k]));
            }
        }
        most
    }

    #[test]
    fn the_bound_on_a_tile_is_safe_and_tight_in_random_views() {
        for seed in 0..200 {
            let mut random = Random::new(seed);
            let distance = (seed % 5 > 0).then(|| 200.0 + 600.0 * random.uniform());
            let views = random_views([90, 120], 6, distance, &mut random);
            let grid = Grid::default()
                .with_shape([0; 3].map(|_| 33 + (50.0 * random.uniform()) as usize))
                .with_voxel_size(0.5 + random.uniform())
                .with_rotation([0; 3].map(|_| random.normal()))
                .with_mask(false);
            let scan = Trajectory::Table(views).acquisition(90, &grid, false).unwrap();
            let tile = [[8, 8, 8], [16, 8, 32], [16, 16, 16]][seed as usize % 3];
            let bound = Shadow::new(&scan, scan.matrices(), tile).unwrap();
            let looseness = if distance.is_some() { 1.4 } else { 1.0 + 1e-9 };
            for (bound, found) in
                [bound.columns, bound.rows].into_iter().zip(largest_shadow(&scan, tile))
            {
                assert!(
                    found <= bound + 1e-9 && bound <= looseness * found,
                    "{seed}: {bound} for {found}"
                );
            }
        }
    }
}

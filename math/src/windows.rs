//! Which views of a helix each voxel takes, and how much of each.
//!
//! A voxel stays on the detector while the rays through it turn from one direction to another: its
//! **window**. Its weight is a box of half a turn, blurred until it fills that window. Boxes tile
//! the angles, so each line through the voxel counts once, however often it was measured, and no
//! sum over the other turns is needed. Windows change slowly from voxel to voxel, so they are found
//! at the nodes of a coarse grid.
//!
//! Frames are filtered along the helix's tangent. A second term, in the weight's slope, makes the
//! result exact for a sample that does not change along the axis, so no bands show at the pitch's
//! period.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use rayon::prelude::*;

use crate::vector::{Vector, cross, dot, minus, norm, plus, scaled, square_to};
use crate::{Field, GeometryError, Helix, Source, View, Volume, median};

/// Cells of the grid across the field, and along a pitch or a detector's height.
const CELLS: f64 = 16.0;
const MOST_NODES: usize = 1 << 22;
/// A window's ends are looked for in steps of about this angle.
const STRIDE: f64 = TAU / 48.0;
/// The least angle over which a weight rises, unless the views are farther apart.
const LEAST_TAPER: f64 = 0.05;
/// Voxels along z share a window: at most this many, and this share of the detector's height.
const MOST_SPAN: usize = 8;
const SPAN_SHARE: f64 = 1.0 / 16.0;

/// What a helix's detector sees of any point.
pub struct Coverage {
    helix: Helix,
    /// Those of the orbit, for points that are counted from the axis's.
    matrices: Vec<View>,
    /// The views from one look to the next.
    stride: usize,
    /// After this angle, a line is measured again.
    period: f64,
    /// The narrowest window that will do.
    least: f64,
    /// That of the cylinder which the rays cross from every side.
    radius: f64,
    /// How much of the axis a detector sees.
    height: f64,
    /// The levels along the axis between which every point has a window.
    ends: [f64; 2],
}

impl Coverage {
    /// Refuses a pitch that leaves voxels unseen. An offset detector needs whole turns.
    pub fn new(helix: &Helix, is_offset: bool) -> Result<Self, GeometryError> {
        let (orbit, detector) = (&helix.orbit, helix.orbit.views.detector());
        let (axis, poses) = (orbit.axis, orbit.views.poses());
        let matrix = |index: usize| {
            View::of(&poses[index].mapped(axis.point, |vector| vector), detector)
                .ok_or(GeometryError::Behind(index))
        };
        let matrices = (0..poses.len()).map(matrix).collect::<Result<Vec<_>, _>>()?;
        let (step, period) = (median(helix.steps()), if is_offset { TAU } else { PI });
        let sides = [orbit.center() + 0.5, detector.columns as f64 - 0.5 - orbit.center()];
        let reach = if is_offset { sides[0].max(sides[1]) } else { detector.columns as f64 / 2.0 };
        let rows_per_unit =
            median(matrices.iter().map(|view| dot(view.down, axis.direction).abs()));
        let mut coverage = Self {
            helix: helix.clone(),
            matrices,
            stride: ((STRIDE / step) as usize).max(1),
            period,
            least: period + LEAST_TAPER.max(step),
            radius: orbit.pitch * reach / (reach * orbit.inverse_distance).hypot(1.0),
            height: detector.rows as f64 / rows_per_unit,
            ends: [0.0; 2],
        };
        let narrowest = coverage.narrowest(0.0);
        if narrowest < coverage.least {
            return Err(coverage.refusal(narrowest));
        }
        coverage.ends = [-1.0, 1.0].map(|side| {
            let [mut covered, mut beyond] = [0.0, side * (helix.travel() + coverage.height) / 2.0];
            for _ in 0..24 {
                let level = f64::midpoint(covered, beyond);
                *(if coverage.narrowest(level) < coverage.least {
                    &mut beyond
                } else {
                    &mut covered
                }) = level;
            }
            covered
        });
        Ok(coverage)
    }

    fn refusal(&self, narrowest: f64) -> GeometryError {
        GeometryError::Unseen {
            pitch: self.helix.pitch().abs() / self.height,
            seen: narrowest.max(0.0).to_degrees(),
            needed: self.least.to_degrees(),
        }
    }

    /// The sources' whole way, or more if more is seen from all sides.
    pub(crate) fn length(&self) -> f64 {
        self.helix.travel().max(2.0 * self.ends[1].min(-self.ends[0]))
    }

    /// The narrowest window round the rim at one level.
    fn narrowest(&self, level: f64) -> f64 {
        let axis = &self.helix.orbit.axis;
        let outward = axis.outward(&self.helix.orbit.views.poses()[0]);
        let width = |k: u32| {
            let (sin, cos) = (TAU * f64::from(k) / 64.0).sin_cos();
            let side = plus(scaled(cos, outward), sin, cross(axis.direction, outward));
            let [low, high] = self.window(plus(scaled(self.radius, side), level, axis.direction));
            high - low
        };
        (0..64).map(width).fold(f64::INFINITY, f64::min)
    }

    /// That of a point, which is counted from the axis's.
    fn window(&self, point: Vector) -> [f64; 2] {
        let (Helix { orbit, rises, turns }, last) = (&self.helix, self.matrices.len() - 1);
        let (axis, middle) = (&orbit.axis, orbit.views.detector().middle()[1]);
        // How many rows it lies inside the nearer edge.
        let inside = |index: usize| {
            let (view, point) = (&self.matrices[index], minus(point, self.helix.lift(index)));
            let row = view.origin[1] + dot(view.down, point) / (1.0 + dot(view.depth, point));
            middle + 0.5 - (row - middle).abs()
        };
        let direction = |index: usize| {
            let pose = &orbit.views.poses()[index];
            let Source::Point(source) = pose.source else { return turns[index] };
            let ray = minus(plus(axis.point, 1.0, point), source);
            turns[index] - dot(ray, axis.tangent(pose)).atan2(-dot(ray, axis.outward(pose)))
        };
        let (level, climb) = (dot(point, axis.direction), rises[last] - rises[0]);
        let start = rises.partition_point(|rise| (level - rise) * climb > 0.0).min(last);
        let end = |next: &dyn Fn(usize) -> usize| {
            let (mut here, mut depth) = (start, inside(start));
            while depth > 0.0 && next(here) != here {
                let deeper = inside(next(here));
                if deeper <= 0.0 {
                    let way = depth / (depth - deeper);
                    return direction(here) + way * (direction(next(here)) - direction(here));
                }
                (here, depth) = (next(here), deeper);
            }
            direction(here)
        };
        let [first, second] = [
            end(&|index| index.saturating_sub(self.stride)),
            end(&|index| last.min(index + self.stride)),
        ];
        [first.min(second), first.max(second)]
    }

    /// The window of the nearest point that has one.
    fn nearest_window(&self, point: Vector) -> [f64; 2] {
        let axis = &self.helix.orbit.axis;
        let point = minus(point, axis.point);
        let (level, side) = (dot(point, axis.direction), square_to(point, axis.direction));
        let side = scaled((self.radius / norm(side)).min(1.0), side);
        self.window(plus(side, level.clamp(self.ends[0], self.ends[1]), axis.direction))
    }

    /// The windows of a volume's voxels. `filtered` is the same helix on the detector that is backprojected.
    pub fn windows(&self, volume: &Volume, filtered: &Helix) -> Result<Windows, GeometryError> {
        let (axis, [slices, height, width]) = (self.helix.orbit.axis, volume.shape);
        let cell = [self.helix.pitch().abs().min(self.height), 2.0 * self.radius]
            .map(|len| len / CELLS / volume.voxel);
        let mut spacing = volume.axes.map(|along| {
            let cos = dot(along, axis.direction).abs().min(1.0);
            (cell[0] / cos).min(cell[1] / (1.0 - cos * cos).sqrt()).clamp(1.0, 1e5).floor()
        });
        let count = |spacing: Vector| {
            [0, 1, 2].map(|k| ([width, height, slices][k] as f64 / spacing[k]) as usize + 2)
        };
        while count(spacing).iter().product::<usize>() > MOST_NODES {
            spacing = spacing.map(|len| (1.2 * len).ceil());
        }
        let counts @ [across, down, layers] = count(spacing);
        let node = |at: usize| {
            let index = [at % across, at / across % down, at / across / down];
            self.nearest_window(volume.point([0, 1, 2].map(|k| index[k] as f64 * spacing[k])))
        };
        let mut nodes: Vec<_> = (0..across * down * layers).into_par_iter().map(node).collect();
        let narrowest = nodes.iter().map(|[low, high]| high - low).fold(f64::INFINITY, f64::min);
        if narrowest < self.period {
            return Err(self.refusal(narrowest));
        }
        for [low, high] in &mut nodes {
            let lacking = (self.least - (*high - *low)).max(0.0) / 2.0;
            (*low, *high) = (*low - lacking, *high + lacking);
        }

        let orbit = &filtered.orbit;
        let middle = orbit.views.detector().middle()[0];
        let view =
            |(pose, &turn): (&crate::Pose, _)| [turn, middle + pose.sees(orbit.axis.point)[0]];
        let views = Vec::from_iter(orbit.views.poses().iter().zip(&*filtered.turns).map(view));
        // Only a voxel's own column need be on the detector, and not that of its span's middle.
        let beside = MOST_SPAN as f64 * (2.0 * volume.voxel / orbit.pitch).max(1.0);
        let widest =
            views.iter().map(|[_, center]| middle + (center - middle).abs()).fold(0.0, f64::max);
        let span = (SPAN_SHARE * self.height / volume.voxel).clamp(1.0, MOST_SPAN as f64);
        let join = |[low, high]: [f64; 2], node: &[f64; 2]| [low.min(node[0]), high.max(node[1])];
        Ok(Windows {
            layers: nodes
                .chunks(across * down)
                .map(|layer| layer.iter().fold(layer[0], join))
                .collect(),
            nodes,
            counts,
            spacing,
            span: 1 << span.log2() as u32,
            period: self.period,
            views,
            inverse_distance: orbit.inverse_distance,
            fan: ((widest + beside) * orbit.inverse_distance).atan(),
            covered: Field {
                middle: plus(axis.point, self.ends[0].midpoint(self.ends[1]), axis.direction),
                direction: axis.direction,
                radius: self.radius,
                height: self.ends[1] - self.ends[0],
            },
        })
    }
}

/// The windows of a volume's voxels.
#[derive(Debug)]
pub struct Windows {
    /// The least and the greatest direction at each node, with the volume's columns innermost.
    pub nodes: Vec<[f64; 2]>,
    /// The nodes along the volume's columns, rows and slices, and the voxels from one to the next.
    pub counts: [usize; 3],
    #[allow(missing_docs)]
    pub spacing: Vector,
    /// This many voxels along z share the weights of their middle. They start at its multiples.
    pub span: usize,
    /// The width of the box.
    pub period: f64,
    /// For each view, its source's angle and the axis's column.
    pub views: Vec<[f64; 2]>,
    /// One over the source's distance, in columns.
    pub inverse_distance: f64,
    /// No ray is farther than this from its source's angle.
    pub fan: f64,
    /// Where every voxel has a window.
    pub covered: Field,
    /// What all the nodes at one height span.
    layers: Vec<[f64; 2]>,
}

impl Windows {
    /// That of a column, a row and a slice of the volume.
    pub fn at(&self, index: Vector) -> [f64; 2] {
        let places =
            [0, 1, 2].map(|k| (index[k] / self.spacing[k]).min(self.counts[k] as f64 - 1.001));
        (0..8).fold([0.0; 2], |[low, high], corner| {
            let node = [0, 1, 2].map(|k| places[k] as usize + (corner >> k & 1));
            let share: f64 = (0..3).map(|k| 1.0 - (places[k] - node[k] as f64).abs()).product();
            let ends = self.nodes[(node[2] * self.counts[1] + node[1]) * self.counts[0] + node[0]];
            [low + share * ends[0], high + share * ends[1]]
        })
    }

    /// From the first view that a slice takes to the last.
    pub(crate) fn views_of(&self, slice: usize) -> Range<usize> {
        let middle = (slice / self.span * self.span) as f64 + (self.span - 1) as f64 / 2.0;
        let layer = ((middle / self.spacing[2]) as usize).min(self.counts[2] - 2);
        let [below, above] = [self.layers[layer], self.layers[layer + 1]];
        // A kernel's f32 angles may be a little out.
        let reach = self.fan + 0.01;
        let ends = [below[0].min(above[0]) - reach, below[1].max(above[1]) + reach];
        let way = self.views[self.views.len() - 1][0] - self.views[0][0];
        let [first, second] =
            ends.map(|end| self.views.partition_point(|[turn, _]| (end - turn) * way > 0.0));
        first.min(second)..first.max(second)
    }
}

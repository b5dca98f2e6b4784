//! Reconstructs a level, and with it how the volume would follow each unknown.
//!
//! Lane 0 of every vector belongs to the frames, and lane k to the effect of unknown k. One
//! accelerated gradient descent (Beck and Teboulle, 2009) runs on all of them. What it leaves of a
//! lane is what no volume can explain, and the products of those remainders are the normal
//! equations of variable projection (Golub and Pereyra, 1973; Kaufman, 1975). A frame's own moves
//! are solved for and taken out in every iteration.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;

use crate::effects::effects;
use crate::level::{Grid, Image, Level};
use crate::metric::{STILL, differentiate, dots, smoothed, subtract, undifferentiate, vectorized};
use crate::model::{Each, Free, Model, Unknown, WAYS};
use crate::projector::{Cylinder, Projector};

/// For a sample that goes beyond it, the volume is this many times as wide as the view, as far as the source allows.
const WIDE: f64 = 2.0;
/// Single frames' angles would wander in so much room.
const WIDE_IF_TURNING: f64 = 1.3;

/// What a frame's moves would do to its slopes.
#[derive(Default)]
struct Freedom {
    /// For each way that it may move: the effect, and that smoothed.
    ways: Vec<(usize, [Vec<f32>; 2])>,
    inverse: Matrix3<f32>,
}

impl Freedom {
    /// Takes the moves that fit best out of `slopes`, and returns them. Side 1 is the transpose.
    #[inline(always)]
    fn explain<const L: usize>(&self, slopes: &mut [f32], side: usize) -> [[f32; L]; WAYS] {
        let mut products = [[0.0; L]; WAYS];
        for (way, effect) in &self.ways {
            products[*way] = dots::<L>(&effect[1 - side], slopes);
        }
        let solve = |way: usize, lane: usize| {
            (0..WAYS).map(|other| self.inverse[(way, other)] * products[other][lane]).sum()
        };
        let moves = std::array::from_fn(|way| std::array::from_fn(|lane| solve(way, lane)));
        for (way, effect) in &self.ways {
            subtract::<L>(slopes, moves[*way], &effect[side]);
        }
        moves
    }
}

/// One frame, with what the projection should be in each lane.
struct View {
    target: Vec<f32>,
    seen: Vec<f32>,
    freedom: Freedom,
}

/// What the volume leaves unexplained.
pub(crate) struct Remainder<const L: usize> {
    /// The products of its lanes, in which what all views share counts little.
    pub(crate) products: [[f64; L]; L],
    /// The moves that were taken out of each view and lane.
    pub(crate) moves: Vec<[[f32; L]; WAYS]>,
}

#[derive(Clone)]
pub(crate) struct Volume {
    cylinder: Cylinder,
    voxels: Vec<f32>,
}

pub(crate) struct Solver<'a, const L: usize> {
    level: &'a Level,
    cylinder: Cylinder,
    /// Whether voxels are kept at zero or above.
    clips: bool,
    projector: Projector,
    views: Vec<View>,
    /// Scratch for each view.
    images: Vec<Vec<f32>>,
    /// The last iterate, and the point beyond it from which the next step is taken.
    volume: Vec<f32>,
    ahead: Vec<f32>,
    gradient: Vec<f32>,
    /// The cost's curvature, whose inverse is the step's length.
    curvature: f32,
    /// Iterations since the momentum was dropped, and the last one's cost in each lane.
    run: u32,
    costs: [f64; L],
}

impl<'a> Solver<'a, 1> {
    pub(crate) fn cylinder(grid: &Grid, model: &Model, free: Free) -> Cylinder {
        let wide = if free.ways[2] { WIDE_IF_TURNING } else { WIDE };
        let widest = (0.8 / model.values[Unknown::Convergence].abs())
            .clamp(model.reach(), wide * model.reach());
        Cylinder::new(grid, model, if model.is_wide { widest } else { model.reach() })
    }

    /// Starts from an empty volume.
    pub(crate) fn new(level: &'a Level, model: &Model, free: Free) -> Self {
        let view =
            |Image { values, seen }| View { target: values, seen, freedom: Freedom::default() };
        let views = Vec::from_iter(level.images(model).into_iter().map(view));
        let cylinder = Self::cylinder(level, model, free);
        let half_turns = model.span() / std::f64::consts::PI;
        let density =
            views.len() as f64 / model.span().max(0.1) * (half_turns - 0.05).ceil().max(1.0);
        let zeros = vec![0.0; cylinder.voxels()];
        Self {
            level,
            cylinder,
            // What is out of view hides the level of the rest, so that zero is no floor.
            clips: !model.is_wide,
            projector: Projector::new(level, model, cylinder),
            images: vec![vec![0.0; level.rows * level.columns]; views.len()],
            views,
            volume: zeros.clone(),
            ahead: zeros.clone(),
            gradient: zeros,
            curvature: (11.0 * density).max(3.0 * cylinder.side as f64) as f32,
            run: 0,
            costs: [f64::INFINITY; _],
        }
    }

    /// One that only compares other frames with a finished volume.
    pub(crate) fn of(level: &'a Level, model: &Model, Volume { cylinder, voxels }: Volume) -> Self {
        Self {
            level,
            cylinder,
            clips: false,
            projector: Projector::new(level, model, cylinder),
            views: Vec::new(),
            images: Vec::new(),
            volume: voxels.clone(),
            ahead: voxels,
            gradient: Vec::new(),
            curvature: 0.0,
            run: 0,
            costs: [f64::INFINITY; _],
        }
    }

    /// The same volume, with more lanes.
    pub(crate) fn widened<const L: usize>(self) -> Solver<'a, L> {
        let widen = |values: &Vec<f32>| {
            let lanes = |&value: &f32| (0..L).map(move |lane| if lane == 0 { value } else { 0.0 });
            Vec::from_iter(values.iter().flat_map(lanes))
        };
        let Self { level, cylinder, clips, projector, curvature, .. } = self;
        Solver {
            level,
            cylinder,
            clips,
            projector,
            views: Vec::new(),
            images: Vec::new(),
            volume: widen(&self.volume),
            ahead: widen(&self.volume),
            gradient: vec![0.0; L * self.volume.len()],
            curvature,
            run: 0,
            costs: [f64::INFINITY; _],
        }
    }
}

impl<const L: usize> Solver<'_, L> {
    /// Places the frames as a model says, and works out the effects of `units` of each unknown and
    /// of a move in some `ways`. `stiffness` is the cost of a frame's move by one pixel.
    pub(crate) fn linearize(
        &mut self,
        model: &Model,
        units: Each<f64>,
        ways: [bool; WAYS],
        stiffness: f64,
    ) {
        let level = self.level;
        self.projector = Projector::new(level, model, self.cylinder);
        let volume = self.volume().voxels;
        let (projector, pixels) = (&self.projector, level.rows * level.columns);
        let view = |(index, Image { values, seen }): (usize, Image)| {
            let [mut projection, mut moment] = [(); 2].map(|()| vec![0.0; pixels]);
            projector.project::<1, false>(&volume, index, &mut projection);
            if L > 1 || ways[2] {
                projector.project::<1, true>(&volume, index, &mut moment);
            }
            let angle = model.angles[level.stack.frames[index]];
            let effects = effects(level, model, angle, &projection, &moment);
            let mut target = vec![0.0; pixels * L];
            for ((lanes, value), effect) in target.chunks_mut(L).zip(values).zip(&effects) {
                lanes[0] = value;
                for ((lane, effect), unit) in
                    lanes[1..].iter_mut().zip(effect.of_unknowns).zip(units.0)
                {
                    *lane = effect * unit as f32;
                }
            }
            let of_way = |way: usize| {
                let mut slopes = Vec::from_iter(effects.iter().map(|effect| effect.of_moves[way]));
                differentiate::<1>(&mut slopes, &seen, level.rows);
                let smooth = smoothed(&slopes, level.rows);
                (way, [slopes, smooth])
            };
            let ways = Vec::from_iter((0..WAYS).filter(|&way| ways[way]).map(of_way));
            // Along the axis a long sample shows little, and an unfinished volume would lead the frames astray.
            let along = if model.is_short() { 1.0 } else { 30.0 };
            let levers = Vector3::new(1.0, along, model.reach().powi(2) / 4.0);
            let mut normal = Matrix3::from_diagonal(&(levers * stiffness.max(1e-30)));
            for ((one, [effect, _]), (other, [_, smooth])) in
                ways.iter().flat_map(|one| ways.iter().map(move |other| (one, other)))
            {
                normal[(*one, *other)] += f64::from(dots::<1>(effect, smooth)[0]);
            }
            let inverse =
                normal.cholesky().map(|factor| factor.inverse().cast()).unwrap_or_default();
            View { target, seen, freedom: Freedom { ways, inverse } }
        };
        self.views.clear();
        self.views = level.images(model).into_par_iter().enumerate().map(view).collect();
        self.images.resize(self.views.len(), vec![0.0; pixels * L]);
        self.costs = [f64::INFINITY; L];
    }

    pub(crate) fn volume(&self) -> Volume {
        Volume { cylinder: self.cylinder, voxels: self.volume.iter().step_by(L).copied().collect() }
    }

    /// What the volume leaves of the frames. The images then hold the cost's gradient.
    pub(crate) fn compare(&mut self) -> Remainder<L> {
        let (rows, Self { projector, views, ahead, images, .. }) = (self.level.rows, self);
        let project = |(index, (image, view)): (usize, (&mut Vec<f32>, &View))| {
            projector.project::<L, false>(ahead, index, image);
            vectorized(
                #[inline(always)]
                || {
                    image.iter_mut().zip(&view.target).for_each(|(value, target)| *value -= target);
                    differentiate::<L>(image, &view.seen, rows);
                    view.freedom.explain::<L>(image, 0)
                },
            )
        };
        let moves = images.par_iter_mut().zip(&*views).enumerate().map(project).collect();
        let (mut shared, share) = (vec![0.0; images[0].len()], 1.0 / images.len() as f32);
        shared.par_chunks_mut(1024).enumerate().for_each(|(part, sums)| {
            for image in images.iter() {
                sums.iter_mut()
                    .zip(&image[part * 1024..])
                    .for_each(|(sum, value)| *sum += share * value);
            }
        });
        let shared = smoothed(&shared, rows * L);
        let weigh = |(image, view): (&mut Vec<f32>, &View)| {
            vectorized(
                #[inline(always)]
                || {
                    let mut smooth = smoothed(image, rows * L);
                    let mut products = [[0.0; L]; L];
                    let pixels = image.as_chunks::<L>().0.iter().zip(smooth.as_chunks::<L>().0);
                    for ((slopes, smooth), shared) in pixels.zip(shared.as_chunks::<L>().0) {
                        let weighed: [f32; L] =
                            std::array::from_fn(|lane| smooth[lane] - (1.0 - STILL) * shared[lane]);
                        for one in 0..L {
                            for other in 0..L {
                                products[one][other] += slopes[one] * weighed[other];
                            }
                        }
                    }
                    view.freedom.explain::<L>(&mut smooth, 1);
                    undifferentiate::<L>(&mut smooth, &view.seen, rows);
                    *image = smooth;
                    products
                },
            )
        };
        let each: Vec<_> = images.par_iter_mut().zip(&*views).map(weigh).collect();
        let sum =
            |one: usize, other: usize| each.iter().map(|view| f64::from(view[one][other])).sum();
        Remainder {
            products: std::array::from_fn(|one| std::array::from_fn(|other| sum(one, other))),
            moves,
        }
    }

    /// Takes a step, and returns what was unexplained before it.
    pub(crate) fn iterate(&mut self) -> Remainder<L> {
        let remainder = self.compare();
        let costs = std::array::from_fn(|lane| remainder.products[lane][lane]);
        if costs.iter().zip(self.costs).any(|(&now, before)| now > 1.1 * before) {
            // Without momentum, only too long a step can raise the cost.
            self.curvature *= if self.run <= 2 { 1.5 } else { 1.1 };
            self.run = 0;
        }

        self.projector.backproject::<L>(&self.images, &mut self.gradient);
        let momentum = self.run as f32 / (self.run as f32 + 3.0);
        let (step, clips) = (self.curvature.recip(), self.clips);
        let voxels = self.volume.as_chunks_mut::<L>().0.par_iter_mut();
        let voxels =
            voxels.zip(self.ahead.as_chunks_mut::<L>().0).zip(self.gradient.as_chunks::<L>().0);
        voxels.with_min_len(4096).for_each(|((last, ahead), gradient)| {
            let next: [f32; L] = std::array::from_fn(|lane| ahead[lane] - step * gradient[lane]);
            let next = if clips && next[0] < 0.0 { [0.0; L] } else { next };
            *ahead = std::array::from_fn(|lane| next[lane] + momentum * (next[lane] - last[lane]));
            *last = next;
        });
        (self.run, self.costs) = (self.run + 1, costs);
        remainder
    }

    /// Lets the volume follow a step of the unknowns, which is given for each lane but the first.
    pub(crate) fn follow(&mut self, step: [f32; L]) {
        for lanes in self.volume.chunks_mut(L).chain(self.ahead.chunks_mut(L)) {
            lanes[0] +=
                lanes.iter().zip(step).skip(1).map(|(change, step)| change * step).sum::<f32>();
        }
    }
}

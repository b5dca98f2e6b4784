//! Gauss-Newton steps on one level.

use nalgebra::{Matrix6, Vector6};

use crate::level::{Level, Scale};
use crate::metric::Detail;
use crate::model::{Each, Free, Model, Unknown};
use crate::question::Question;
use crate::solver::{Remainder, Solver, Volume};
use crate::verdict::{Bowl, lenient};

/// The frames, each unknown, and one to fill a SIMD register.
const LANES: usize = 8;
/// The solver's iterations between two steps.
const ITERATIONS: usize = 3;
/// The longest step, and one that is short enough to stop at, in the level's pixels.
const LONGEST: f64 = 1.5;
const SHORTEST: f64 = 0.01;
/// The most that a step is lengthened by.
const BOLDEST: f64 = 4.0;
/// The solver has settled once a round leaves this share of the cost.
const SETTLED: f64 = 0.9;
/// No fit is believed to be better than this, however much its volume can absorb.
pub(crate) const FLOOR: f64 = 3e-4;
/// The least arc that is searched, in radians.
const LEAST_SPAN: f64 = 2.85;

/// A geometry, with how well it fits a level's frames.
#[derive(Clone)]
pub(crate) struct Fit {
    pub(crate) model: Model,
    pub(crate) bowl: Bowl,
    /// The share of the frames' detail that it leaves unexplained.
    pub(crate) misfit: f64,
    /// The same as a share of the detail that changes from frame to frame.
    pub(crate) moving_misfit: f64,
    /// The share of the misfit that each frame's own moves would take away at once.
    pub(crate) unrest: f64,
    /// The width of its level's pixels, and how many a frame has.
    pub(crate) pitch: f64,
    pub(crate) pixels: usize,
    pub(crate) free: Free,

    /// Whether quite another arc fits about as sharply.
    pub(crate) has_rival: bool,
    volume: Volume,
    /// What a frame's move by one pixel is made to cost.
    stiffness: f64,
}

impl Fit {
    /// How quickly the misfit grows as the arc is changed, or else as the axis is moved.
    pub(crate) fn sharpness(&self) -> f64 {
        let unknown =
            if self.bowl.free[Unknown::Stretch] { Unknown::Stretch } else { Unknown::Center };
        self.bowl.curvature[(unknown as usize, unknown as usize)]
            / self.model.levers()[unknown].powi(2)
    }
}

/// How far from 0 an unknown may well be. It holds back one that the frames say nothing of.
fn spreads(model: &Model) -> Each<f64> {
    let width = model.shape[1] as f64;
    Each([width, 0.5, 0.03, 0.5 / width, 0.5, model.values[Unknown::Stretch]])
}

fn bounded(model: &mut Model, free: Each<bool>) {
    let (width, reach) = (model.shape[1] as f64, model.reach());
    let bounds = [
        [0.0, width - 1.0],
        [-1.0, 1.0],
        [-0.3, 0.3],
        [-0.6 / reach, 0.6 / reach],
        [-0.97, 0.97],
        [LEAST_SPAN / model.sweep(), f64::MAX],
    ];
    for unknown in Unknown::ALL.into_iter().filter(|&k| free[k]) {
        let [low, high] = Each(bounds)[unknown];
        model.values[unknown] = model.values[unknown].clamp(low, high);
    }
}

/// Improves a model in at most so many `rounds`. With a `question`, only what shows is changed.
pub(crate) fn fit(
    level: &Level,
    model: &Model,
    free: Free,
    rounds: usize,
    question: Option<&Question>,
) -> Fit {
    let mut solver = Solver::new(level, model, free);
    let signal = solver.iterate().products[0][0];
    let cost = (0..2 * ITERATIONS).fold(signal, |_, _| solver.iterate().products[0][0]);
    let descent = Descent { level, question, free, rounds, signal, cost };
    match free.unknowns.0.contains(&true) {
        true => descent.run(solver.widened::<LANES>(), model),
        false => descent.run(solver, model),
    }
}

/// About how many bytes a fit on a scale takes, with its frames.
pub(crate) fn bytes(scale: Scale, model: &Model, free: Free) -> usize {
    let (grid, views) = (scale.grid(model), scale.views.min(model.angles.len()));
    let (lanes, pixels) =
        (if free.unknowns.0.contains(&true) { LANES } else { 1 }, grid.rows * grid.columns);
    let binned: usize =
        model.shape.iter().zip(scale.bin(model.shape)).map(|(len, bin)| len / bin).product();
    4 * (Solver::cylinder(&grid, model, free).voxels() * (3 * lanes + 4)
        + views * (pixels * (2 * lanes + 10) + 2 * binned))
}

/// Moves a level's frames to where they match the volume of a fit on its scale.
pub(crate) fn place(level: &Level, model: &mut Model, fit: &Fit) {
    let mut solver = Solver::of(level, model, fit.volume.clone());
    for _ in 0..12 {
        solver.linearize(model, Each::default(), fit.free.ways, fit.stiffness);
        if nudge(level, model, &solver.compare(), [1.0]) < 3.0 * SHORTEST {
            break;
        }
    }
}

/// Makes the frames' moves for a mixture of a remainder's lanes. Returns three times their RMS, in the level's pixels.
fn nudge<const L: usize>(
    level: &Level,
    model: &mut Model,
    remainder: &Remainder<L>,
    shares: [f32; L],
) -> f64 {
    let (levers, mut squares) =
        ([1.0, 1.0, model.reach() / 2.0].map(|lever| lever / level.pitch), 0.0);
    for (&frame, moves) in level.stack.frames.iter().zip(&remainder.moves) {
        let moved = [0, 1, 2].map(|way| {
            let moved: f32 =
                moves[way].iter().zip(shares).map(|(moved, share)| moved * share).sum();
            if moved.is_finite() {
                (f64::from(moved) * levers[way]).clamp(-LONGEST, LONGEST)
            } else {
                0.0
            }
        });
        squares += moved.iter().map(|moved| moved * moved).sum::<f64>();
        model.nudge(frame, [0, 1, 2].map(|way| moved[way] / levers[way]));
    }
    3.0 * (squares / remainder.moves.len() as f64).sqrt()
}

struct Descent<'a> {
    level: &'a Level,
    question: Option<&'a Question>,
    free: Free,
    rounds: usize,
    signal: f64,
    cost: f64,
}

impl Descent<'_> {
    fn run<const L: usize>(mut self, mut solver: Solver<'_, L>, start: &Model) -> Fit {
        let (level, mut model) = (self.level, start.clone());
        let mut bowl =
            Bowl { bottom: start.values, curvature: Matrix6::zeros(), free: Each::default() };
        let (frames, pixel) = (&level.stack.frames, level.pitch.min(level.rise));
        let stiffness = |cost: f64| 0.3 * cost / frames.len() as f64 / (level.pitch * level.pitch);
        // Only the floor at zero fills a missing wedge, and the volume hides most of a smooth drift. Both take time.
        let is_slow = model.is_short() && self.rounds > 3 || L == 1 && self.free.ways[0];
        let iterations = if is_slow { 3 * ITERATIONS } else { ITERATIONS };
        let (mut last_change, mut gain) = (Vector6::zeros(), 1.0_f64);
        for round in 0..self.rounds {
            // A lane's unit moves the farthest voxel by a pixel.
            let levers = model.levers();
            let units = Each::new(|k| {
                if self.free.unknowns[k] && levers[k] > 1e-3 { pixel / levers[k] } else { 0.0 }
            });
            solver.linearize(&model, units, self.free.ways, stiffness(self.cost));
            for _ in 1..iterations * if round == 0 { 2 } else { 1 } {
                solver.iterate();
            }
            let (remainder, before) = (solver.iterate(), self.cost);
            self.cost = remainder.products[0][0].max(1e-9 * self.signal);
            let mut step = [0.0; L];
            if L > 1 {
                bowl = self.bowl(&remainder, &model, units);
                let mut change = self.step(&bowl, &model, units);
                // Unfinished lanes make a flat valley look steep, so steps that keep their way grow.
                let keeps_way = change.dot(&last_change) > 0.9 * change.norm() * last_change.norm();
                gain = if keeps_way && model.is_loose() { (1.5 * gain).min(BOLDEST) } else { 1.0 };
                last_change = change;
                change *= gain.min(LONGEST / change.amax()).max(1.0);
                for (lane, unknown) in Unknown::ALL.into_iter().enumerate() {
                    step[lane + 1] = change[lane] as f32;
                    model.values[unknown] += change[lane] * units[unknown];
                }
                bounded(&mut model, self.free.unknowns);
                solver.follow(step);
            }
            let longest = step.iter().fold(0.0, |most, step| f64::from(step.abs()).max(most));
            step[0] = 1.0;
            let longest = longest.max(nudge(level, &mut model, &remainder, step));
            if longest < SHORTEST / if model.is_short() { 3.0 } else { 1.0 }
                && self.cost > SETTLED * before
            {
                break;
            }
        }
        solver.linearize(&model, Each::default(), self.free.ways, stiffness(self.cost));
        let cost = solver.compare().products[0][0];
        solver.linearize(&model, Each::default(), [true, level.rows > 1, true], stiffness(cost));
        let unrest = 1.0 - solver.compare().products[0][0] / cost;
        let Detail { all, moving } = Detail::of(level.images(&model), level.rows);
        let [misfit, moving_misfit] = [all, moving].map(|detail| (cost / detail).min(1e3));
        Fit {
            model,
            misfit,
            moving_misfit,
            bowl,
            has_rival: false,

            unrest,
            pitch: level.pitch,
            pixels: level.rows * level.columns,
            free: self.free,
            volume: solver.volume(),
            stiffness: stiffness(cost),
        }
    }

    /// The misfit about a model, as the lanes predict it.
    fn bowl<const L: usize>(
        &self,
        remainder: &Remainder<L>,
        model: &Model,
        units: Each<f64>,
    ) -> Bowl {
        let products = &remainder.products;
        let product = |one: usize, other: usize| {
            products[one][other].midpoint(products[other][one]) / (self.cost + FLOOR * self.signal)
        };
        let mut normal = Matrix6::from_fn(|one, other| product(one + 1, other + 1));
        let (slope, spreads) = (Vector6::from_fn(|lane, _| product(0, lane + 1)), spreads(model));
        for (lane, (unit, spread)) in units.0.into_iter().zip(spreads.0).enumerate() {
            normal[(lane, lane)] += if unit > 0.0 { 0.01 * (unit / spread).powi(2) } else { 1.0 };
        }
        let step = normal.cholesky().map(|factor| -factor.solve(&slope)).unwrap_or_default();
        let scale = Vector6::from(units.0.map(|unit| if unit > 0.0 { unit.recip() } else { 0.0 }));
        Bowl {
            bottom: Each::new(|k| model.values[k] + step[k as usize] * units[k]),
            curvature: normal.component_mul(&(scale * scale.transpose())),
            free: Each::new(|k| units[k] > 0.0),
        }
    }

    /// The way downhill, in `units`. An unknown that the frames hardly show goes back to its start,
    /// so that it does not lead the others along a flat valley.
    fn step(&self, bowl: &Bowl, model: &Model, units: Each<f64>) -> Vector6<f64> {
        let aim =
            self.question.map_or(bowl.bottom, |question| lenient(question, model, self.free, bowl));
        let way = Vector6::from(
            Each::new(|k| if units[k] > 0.0 { (aim[k] - model.values[k]) / units[k] } else { 0.0 })
                .0,
        );
        let units = Vector6::from(units.0);
        let normal = bowl.curvature.component_mul(&(units * units.transpose()));
        // Damping shortens the step most where the frames say least.
        let damped = |damping: f64| {
            let factor = (normal + Matrix6::identity() * damping).cholesky()?;
            Some(factor.solve(&(normal * way))).filter(|step| step.amax() <= LONGEST)
        };
        let step = Some(way)
            .filter(|way| way.amax() <= LONGEST)
            .or_else(|| (0..40).find_map(|k| damped(0.01 * 2f64.powi(k))));
        step.filter(|step| step.iter().all(|part| part.is_finite())).unwrap_or_default()
    }
}

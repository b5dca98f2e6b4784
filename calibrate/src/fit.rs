//! Gauss-Newton steps on one level.

use nalgebra::{Matrix6, Vector6};

use crate::level::Level;
use crate::metric::Detail;
use crate::model::{Each, Model, Unknown, WAYS};
use crate::solver::{Remainder, Solver, Volume, knob};

/// The frames, each unknown, and one to fill a SIMD register.
const LANES: usize = 8;
/// The longest step, and one that is short enough to stop at, in the level's pixels.
const LONGEST: f64 = 1.5;
const SHORTEST: f64 = 0.01;
/// The least arc that is searched, in radians.
const LEAST_SPAN: f64 = 2.85;

/// What may change.
#[derive(Clone, Copy, Default)]
pub(crate) struct Free {
    pub(crate) unknowns: Each<bool>,
    pub(crate) ways: [bool; WAYS],
}

impl Free {
    pub(crate) fn moves(&self) -> bool {
        self.ways.contains(&true)
    }

    /// The unknowns that are only what the frames' own moves share.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = Unknown> + use<> {
        let ways = self.ways;
        [(0, Unknown::Center), (2, Unknown::Stretch)]
            .into_iter()
            .filter(move |(way, _)| ways[*way])
            .map(|(_, unknown)| unknown)
    }

    /// With frames that may move in these ways.
    pub(crate) fn moving(mut self, ways: [bool; WAYS]) -> Self {
        self.ways = ways;
        self.replaced().for_each(|unknown| self.unknowns[unknown] = false);
        self
    }
}

impl Fit {
    /// How quickly the misfit grows as the axis is moved.
    pub(crate) fn sharpness(&self) -> f64 {
        self.curvature[(0, 0)]
    }
}

/// A geometry, with how well it fits a level's frames.
#[derive(Clone)]
pub(crate) struct Fit {
    pub(crate) model: Model,
    /// The share of the frames' detail that it leaves unexplained.
    pub(crate) misfit: f64,
    /// The same as a share of the detail that changes from frame to frame.
    pub(crate) moving_misfit: f64,
    /// A change `d` of the unknowns multiplies that by 1 + dᵀ·curvature·d.
    pub(crate) curvature: Matrix6<f64>,
    /// The share of the misfit that each frame's own moves would take away at once.
    pub(crate) unrest: f64,
    pub(crate) pitch: f64,
    pub(crate) free: Free,
    volume: Volume,
    /// What a frame's move by one pixel is made to cost.
    stiffness: f64,
}

impl Fit {
    pub(crate) fn show(&self) -> String {
        let v = self.model.values.0;
        format!(
            "m {:.5} mm {:.4} dt {:.2} u {:.2} c {:.2} t {:.2} sl {:.1} D {:.0} s {:.3} arc {:.1}",
            self.misfit,
            self.moving_misfit,
            self.curvature[(0, 0)].recip().sqrt() / self.pitch,
            self.unrest,
            v[0],
            v[1].to_degrees(),
            v[2].to_degrees(),
            1.0 / v[3],
            v[4],
            self.model.span().to_degrees()
        )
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

/// Improves a model in at most so many `rounds`.
pub(crate) fn fit(level: &Level, model: &Model, free: Free, rounds: usize) -> Fit {
    let mut solver = Solver::new(level, model);
    let signal = solver.iterate().products[0][0];
    let cost =
        (0..knob("FIRST", 6.0) as usize).fold(signal, |_, _| solver.iterate().products[0][0]);
    let descent = Descent { level, free, rounds, signal, cost };
    match free.unknowns.0.contains(&true) {
        true => descent.run(solver.widened::<LANES>(), model),
        false => descent.run(solver, model),
    }
}

/// Moves a level's frames to where they match the volume of a fit on its scale.
pub(crate) fn place(level: &Level, model: &mut Model, fit: &Fit) {
    let mut solver = Solver::of(level, model, fit.volume.clone());
    for _ in 0..6 {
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
    free: Free,
    rounds: usize,
    signal: f64,
    cost: f64,
}

impl Descent<'_> {
    fn run<const L: usize>(mut self, mut solver: Solver<'_, L>, start: &Model) -> Fit {
        let (level, mut model, mut curvature) = (self.level, start.clone(), Matrix6::zeros());
        let (frames, pixel) = (&level.stack.frames, level.pitch.min(level.rise));
        let stiffness = |cost: f64| 0.3 * cost / frames.len() as f64 / (level.pitch * level.pitch);
        for round in 0..self.rounds {
            // A lane's unit moves the farthest voxel by a pixel.
            let levers = model.levers();
            let units = Each::new(|k| {
                if self.free.unknowns[k] && levers[k] > 1e-3 { pixel / levers[k] } else { 0.0 }
            });
            solver.linearize(&model, units, self.free.ways, stiffness(self.cost));
            for _ in 1..if round == 0 { knob("INNER0", 6.0) } else { knob("INNER", 3.0) } as usize {
                solver.iterate();
            }
            let remainder = solver.iterate();
            self.cost = remainder.products[0][0].max(1e-9 * self.signal);
            let mut step = [0.0; L];
            if L > 1 {
                let (normal, change) = self.solve(&remainder, &model, units);
                let scale =
                    Vector6::from(units.0.map(|unit| if unit > 0.0 { unit.recip() } else { 0.0 }));
                curvature = normal.component_mul(&(scale * scale.transpose()));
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
            if std::env::var("STEPS").is_ok() {
                eprintln!("    {:.5} {longest:.3} {:.4?}", self.cost / self.signal, model.values.0);
            }
            if longest < SHORTEST {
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
            curvature,
            unrest,
            pitch: level.pitch,
            free: self.free,
            volume: solver.volume(),
            stiffness: stiffness(cost),
        }
    }

    /// The normal matrix as a share of the cost, and the step, both in `units`.
    fn solve<const L: usize>(
        &self,
        remainder: &Remainder<L>,
        model: &Model,
        units: Each<f64>,
    ) -> (Matrix6<f64>, Vector6<f64>) {
        let product = |one: usize, other: usize| {
            remainder.products[one][other].midpoint(remainder.products[other][one]) / self.cost
        };
        let mut normal = Matrix6::from_fn(|one, other| product(one + 1, other + 1));
        let mut slope = Vector6::from_fn(|lane, _| product(0, lane + 1));
        let spreads = spreads(model);
        for (lane, unknown) in Unknown::ALL.into_iter().enumerate() {
            let hold = 0.01 * (units[unknown] / spreads[unknown]).powi(2);
            normal[(lane, lane)] += if units[unknown] > 0.0 { hold } else { 1.0 };
            if [Unknown::Slant, Unknown::Convergence].contains(&unknown) && units[unknown] > 0.0 {
                slope[lane] += hold * model.values[unknown] / units[unknown];
            }
        }
        // Damping shortens the step most where the frames say least.
        let step = |damping: f64| {
            let factor = (normal + Matrix6::identity() * damping).cholesky()?;
            Some(-factor.solve(&slope)).filter(|step| step.amax() <= LONGEST)
        };
        let found = (0..40).find_map(|k| step(0.01 * 2f64.powi(k)));
        (normal, found.filter(|step| step.iter().all(|part| part.is_finite())).unwrap_or_default())
    }
}

//! Finds the small move that lays one block of values on another.
//!
//! Gauss-Newton steps, with the slopes of one block against those of the other. Their noise is
//! independent, so it cannot pass for detail. Each plane may have a level of its own.

use nalgebra::{Matrix4, Vector4};
use rayon::prelude::*;

use crate::Cuboid;

/// The moves along the columns, the rows and the planes, and then the turn.
pub type Moves<T> = [T; 4];

/// A move is known if its error is less than this many values.
const KNOWN: f64 = 0.25;
/// And if the squares of its slopes are this share of those of all moves.
const FAINTEST: f64 = 1e-4;
/// A plane is cut into so many patches each way, whose errors are taken to be independent.
const PATCHES: usize = 6;
/// About this many values are compared.
const SAMPLES: usize = 400_000;
const MOST_STEPS: usize = 25;

/// Where the second block has a place of the first: turned about the planes' middle, and then moved.
pub struct Registration<'a> {
    blocks: [&'a Cuboid; 2],
    /// Those of each block along each axis that it may move along.
    slopes: [[Option<Cuboid>; 3]; 2],
    /// A turn is counted by how far it moves what is this far from the middle.
    arm: f64,
}

#[derive(Clone, Default)]
struct Sums {
    count: f64,
    own: Vector4<f64>,
    other: Vector4<f64>,
    difference: f64,
    normal: Matrix4<f64>,
    pull: Vector4<f64>,
}

impl Sums {
    fn and(mut self, more: &Self) -> Self {
        self.count += more.count;
        self.own += more.own;
        self.other += more.other;
        self.difference += more.difference;
        self.normal += more.normal;
        self.pull += more.pull;
        self
    }
}

/// The normal matrix, and each patch's pull.
struct System {
    normal: Matrix4<f64>,
    pulls: Vec<Vector4<f64>>,
}

impl<'a> Registration<'a> {
    /// The blocks should have been blurred. Planes that are frames have no slopes between them.
    pub fn new(blocks: [&'a Cuboid; 2], is_volume: bool) -> Self {
        let slopes = blocks.map(|block| {
            [0, 1, 2].map(|axis| {
                ((axis < 2 || is_volume) && block.sides[axis] > 2)
                    .then(|| block.filtered(axis, [-0.5, 0.0, 0.5]))
            })
        });
        Self { blocks, slopes, arm: 0.35 * blocks[0].sides[0] as f64 }
    }

    /// Those of the `free` moves that the blocks show, each with its error. The turn is in radians,
    /// from the columns towards the rows. The others keep their `start`.
    pub fn refine(&self, start: Moves<f64>, mut free: Moves<bool>) -> Moves<Option<[f64; 2]>> {
        let units = Vector4::new(1.0, 1.0, 1.0, self.arm);
        let start = Vector4::from(start).component_mul(&units);
        let normal = self.system(start).normal;
        (0..4).for_each(|k| free[k] &= normal[(k, k)] > FAINTEST * normal.diagonal().abs().sum());
        while free.contains(&true) {
            let (moves, errors) = self.descend(start, free);
            // A turn about a lone feature is a shift, so the turn goes first.
            let unknown = (0..4).filter(|&k| free[k] && (errors[k] >= KNOWN || errors[k].is_nan()));
            match unknown
                .max_by(|&a, &b| (a == 3).cmp(&(b == 3)).then(errors[a].total_cmp(&errors[b])))
            {
                Some(worst) => free[worst] = false,
                None => {
                    return [0, 1, 2, 3]
                        .map(|k| free[k].then(|| [moves[k] / units[k], errors[k] / units[k]]));
                }
            }
        }
        [None; 4]
    }

    /// The best moves and their errors, which are large for any that does not settle.
    fn descend(&self, mut moves: Vector4<f64>, free: Moves<bool>) -> (Vector4<f64>, Vector4<f64>) {
        let (mask, mut errors) =
            (Matrix4::from_diagonal(&free.map(f64::from).into()), Vector4::repeat(f64::INFINITY));
        for _ in 0..MOST_STEPS {
            let System { normal, pulls } = self.system(moves);
            let Some(inverse) = (mask * normal * mask + Matrix4::identity() - mask).try_inverse()
            else {
                break;
            };
            let steps = Vec::from_iter(pulls.iter().map(|pull| inverse * mask * pull));
            let step: Vector4<f64> = steps.iter().sum();
            errors = steps
                .iter()
                .fold(step.component_mul(&step), |sum, step| sum + step.component_mul(step))
                .map(f64::sqrt);
            // Slopes that oppose each other are those of different things.
            (0..4).filter(|&k| inverse[(k, k)] <= 0.0).for_each(|k| errors[k] = f64::INFINITY);
            moves += step / step.amax().max(1.0);
            if step.amax() < 0.003 || !step.amax().is_finite() {
                break;
            }
        }
        (moves, errors)
    }

    fn system(&self, moves: Vector4<f64>) -> System {
        let [columns, rows, planes] = self.blocks[0].sides;
        let stride = ((columns * rows * planes / SAMPLES) as f64).sqrt().max(1.0) as usize;
        let plane = |plane: usize| {
            let mut patches = vec![Sums::default(); PATCHES * PATCHES];
            for row in (plane % stride..rows).step_by(stride) {
                for column in ((plane / stride) % stride..columns).step_by(stride) {
                    let patch = row * PATCHES / rows * PATCHES + column * PATCHES / columns;
                    self.add([column, row, plane], moves, &mut patches[patch]);
                }
            }
            // Without the plane's own means.
            let all = patches.iter().fold(Sums::default(), Sums::and);
            let (own, level) = (all.own / all.count.max(1.0), all.difference / all.count.max(1.0));
            let pull = |patch: &Sums| {
                patch.pull - patch.own * level - own * (patch.difference - patch.count * level)
            };
            System {
                normal: all.normal - own * all.other.transpose(),
                pulls: patches.iter().map(pull).collect(),
            }
        };
        let planes: Vec<_> = (0..planes).into_par_iter().map(plane).collect();
        let patch = |patch: usize| planes.iter().map(|plane| plane.pulls[patch]).sum();
        System {
            normal: planes.iter().map(|plane| plane.normal).sum(),
            pulls: (0..PATCHES * PATCHES).map(patch).collect(),
        }
    }

    fn add(&self, index: [usize; 3], moves: Vector4<f64>, sums: &mut Sums) {
        let [first, second] = self.blocks;
        let at = (0..3).map(|k| index[k] * first.strides()[k]).sum::<usize>();
        if first.values[at].is_nan() {
            return;
        }
        let middle = [0, 1].map(|k| (first.sides[k] - 1) as f64 / 2.0);
        let ([x, y], (sin, cos)) =
            ([0, 1].map(|k| index[k] as f64 - middle[k]), (moves[3] / self.arm).sin_cos());
        let place = [
            middle[0] + cos * x - sin * y + moves[0],
            middle[1] + sin * x + cos * y + moves[1],
            index[2] as f64 + moves[2],
        ];
        let with_turn = |slopes: [f32; 3]| {
            let [across, down, up] = slopes.map(f64::from);
            Vector4::new(across, down, up, (x * down - y * across) / self.arm)
        };
        let own = with_turn(
            self.slopes[0]
                .each_ref()
                .map(|slope| slope.as_ref().map_or(0.0, |slope| slope.values[at])),
        );
        let other = with_turn(
            self.slopes[1]
                .each_ref()
                .map(|slope| slope.as_ref().map_or(0.0, |slope| slope.at(place))),
        );
        let difference = f64::from(first.values[at] - second.at(place));
        if (own.sum() + other.sum() + difference).is_finite() {
            sums.count += 1.0;
            sums.own += own;
            sums.other += other;
            sums.difference += difference;
            sums.normal += own * other.transpose();
            sums.pull += own * difference;
        }
    }
}

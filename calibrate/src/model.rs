//! The unknowns of a circular scan.

use std::ops::{Index, IndexMut};

use nalgebra::{Matrix4, Vector4};

/// A number that holds for the whole scan. Lengths are in pixels, and angles in radians.
///
/// The pixel that lies `a` across the axis and `b` along it, from the axis's place in the middle
/// row, sees the points at depth `w` that lie `a·(1 + κw)` across and `b + w·(κb + s)` along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// The axis's column in the middle row.
    Center,
    /// How far the axis is turned on the detector.
    Tilt,
    /// How far the detector is turned about the axis's direction.
    Slant,
    /// κ, one over the source's distance. It is negative if the sample turns the other way.
    Convergence,
    /// s, the slope of the middle row's rays. No frame tells a raised source from a leaning axis.
    Lean,
    /// What the angles are multiplied by.
    Stretch,
}

impl Unknown {
    /// Each of them.
    pub const ALL: [Self; 6] =
        [Self::Center, Self::Tilt, Self::Slant, Self::Convergence, Self::Lean, Self::Stretch];
}

/// Something for each [`Unknown`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Each<T>(pub [T; 6]);

impl<T> Each<T> {
    /// From a function of the unknown.
    pub fn new(value: impl FnMut(Unknown) -> T) -> Self {
        Self(Unknown::ALL.map(value))
    }
}

impl<T> Index<Unknown> for Each<T> {
    type Output = T;

    fn index(&self, unknown: Unknown) -> &T {
        &self.0[unknown as usize]
    }
}

impl<T> IndexMut<Unknown> for Each<T> {
    fn index_mut(&mut self, unknown: Unknown) -> &mut T {
        &mut self.0[unknown as usize]
    }
}

/// The ways in which one frame may move: across the axis, along it, and round it.
pub(crate) const WAYS: usize = 3;

/// A scan's geometry.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The detector's rows and columns.
    pub shape: [usize; 2],
    /// A pixel's height over its width.
    pub aspect: f64,
    /// In laminography, the row that is nearest to the source.
    pub nearest_row: Option<f64>,
    /// Whether the sample goes beyond the view. The search works that out.
    pub is_wide: bool,
    /// What holds for all frames.
    pub values: Each<f64>,
    /// Each frame's angle from the middle of the scan, before it is stretched.
    pub angles: Vec<f64>,
    /// How far each frame's picture lies to the right and down, and what is added to its angle.
    pub moves: Vec<[f64; WAYS]>,
}

impl Model {
    /// A frame's angle.
    pub fn angle(&self, frame: usize) -> f64 {
        self.values[Unknown::Stretch] * self.angles[frame] + self.moves[frame][2]
    }

    /// The range of the unstretched angles.
    pub fn sweep(&self) -> f64 {
        2.0 * self.angles.iter().fold(0.0, |most, angle| angle.abs().max(most))
    }

    /// The range of the angles.
    pub fn span(&self) -> f64 {
        self.sweep() * self.values[Unknown::Stretch].abs()
    }

    /// Whether it is too far short of half a turn for the frames to tell their angles.
    pub fn is_short(&self) -> bool {
        self.span() * self.angles.len() as f64 / (self.angles.len() - 1) as f64
            <= 175f64.to_radians()
    }

    /// Whether it measures too little twice to check its rays by. Beyond the view, a sample can
    /// make up for anything in about half a turn.
    pub(crate) fn is_loose(&self) -> bool {
        self.is_short() || self.is_wide && self.span() < 200f64.to_radians()
    }

    /// From the axis to the farther edge.
    pub(crate) fn reach(&self) -> f64 {
        let center = self.values[Unknown::Center];
        (center + 0.5).max(self.shape[1] as f64 - 0.5 - center)
    }

    /// How many pixels the farthest voxel's picture moves, for a unit of each unknown.
    pub fn levers(&self) -> Each<f64> {
        let (reach, height) = (self.reach(), self.shape[0] as f64 * self.aspect / 2.0);
        let [convergence, lean] = [Unknown::Convergence, Unknown::Lean].map(|k| self.values[k]);
        Each::new(|unknown| match unknown {
            Unknown::Center => 1.0,
            Unknown::Tilt => reach.hypot(height),
            Unknown::Slant => reach * (convergence.abs() * reach.max(height) + lean.abs()),
            Unknown::Convergence => reach * height.max(reach / 2.0),
            Unknown::Lean => reach,
            Unknown::Stretch => reach * self.sweep() / 2.0,
        })
    }

    /// Moves a frame's picture across and along the axis, and turns it.
    pub(crate) fn nudge(&mut self, frame: usize, [across, along, turn]: [f64; WAYS]) {
        let (sin, cos) = self.values[Unknown::Tilt].sin_cos();
        let [x, y, angle] = &mut self.moves[frame];
        *x += across * cos + along * sin;
        *y += (along * cos - across * sin) / self.aspect;
        *angle += turn;
    }

    /// How far a frame has moved from its place in another model, as [`Model::nudge`] counts.
    pub(crate) fn moved_from(&self, other: &Self, frame: usize) -> [f64; WAYS] {
        let (sin, cos) = self.values[Unknown::Tilt].sin_cos();
        let [x, y, turn] = [0, 1, 2].map(|k| self.moves[frame][k] - other.moves[frame][k]);
        [x * cos - y * self.aspect * sin, x * sin + y * self.aspect * cos, turn]
    }

    /// Of the frames' turns, takes out what a wrong step would explain.
    pub(crate) fn keep_arc(&mut self) {
        let moment = |value: &dyn Fn(usize) -> f64| {
            (0..self.angles.len()).map(|frame| self.angles[frame] * value(frame)).sum::<f64>()
        };
        let slope = moment(&|frame| self.moves[frame][2]) / moment(&|frame| self.angles[frame]);
        self.moves
            .iter_mut()
            .zip(&self.angles)
            .for_each(|(moved, angle)| moved[2] -= slope * angle);
    }

    /// Of these frames' moves since `start`, takes out what a move of the sample would explain,
    /// which no frame shows. What they share goes into the centre.
    pub(crate) fn anchor(&mut self, start: &Self, frames: &[usize]) {
        let lean = self.values[Unknown::Lean];
        let effects = |angle: f64| {
            let (sin, cos) = angle.sin_cos();
            [Vector4::new(cos, sin, 0.0, 1.0), Vector4::new(lean * sin, -lean * cos, 1.0, 0.0)]
        };
        let (mut normal, mut moment, mut turn) =
            (Matrix4::identity() * 1e-9, Vector4::zeros(), 0.0);
        for &frame in frames {
            let moved = self.moved_from(start, frame);
            for (effect, moved) in effects(self.angle(frame)).iter().zip(moved) {
                normal += effect * effect.transpose();
                moment += effect * moved;
            }
            turn += moved[2] / frames.len() as f64;
        }
        let Some(shared) = normal.cholesky().map(|factor| factor.solve(&moment)) else { return };
        for &frame in frames {
            let [across, along] = effects(self.angle(frame)).map(|effect| effect.dot(&shared));
            self.nudge(frame, [-across, -along, -turn]);
        }
        self.values[Unknown::Center] += shared[3] / self.values[Unknown::Tilt].cos();
        self.values[Unknown::Lean] -= self.values[Unknown::Convergence] * shared[2];
    }
}

/// What may change.
#[derive(Clone, Copy, Default)]
pub(crate) struct Free {
    pub(crate) unknowns: Each<bool>,
    pub(crate) ways: [bool; WAYS],
}

impl Free {
    pub(crate) const CENTER: Self =
        Self { unknowns: Each([true, false, false, false, false, false]), ways: [false; WAYS] };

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

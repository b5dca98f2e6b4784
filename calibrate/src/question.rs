//! What is asked of a scan's frames, and what they answer.

use crate::model::{Each, Model, WAYS};
use crate::stack::Stack;

/// What is known of an unknown beforehand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prior {
    /// It is not looked for.
    #[default]
    Held,
    /// Someone has stated it, so it takes much to change it.
    Stated,
    /// Its start is only the usual value.
    Usual,
    /// It has no value to stay at.
    Missing,
}

/// A scan's geometry as far as it is known.
#[derive(Clone, Debug)]
pub struct Question {
    /// Where the search starts, and what stays if the frames do not disagree.
    pub start: Model,
    /// Other values that would do as well, such as those for the other direction.
    pub others: Vec<Each<f64>>,
    /// How firm each start is.
    pub priors: Each<Prior>,
    /// The values that a missing stretch most likely has.
    pub round_stretches: Vec<f64>,
    /// Whether single frames may be shifted.
    pub may_shift: bool,
    /// Whether they are known to be, so that less proof is needed.
    pub expects_shifts: bool,
    /// Whether single frames may be turned.
    pub may_turn: bool,
    /// Whether the axis may lie along the frames' rows.
    pub may_lie: bool,
    /// The bytes that the search may take. Sharper levels that need more are left out.
    pub memory: usize,
}

/// A scan's frames, in the order of their angles.
pub trait Source: Sync {
    /// Why they could not be read, or why the work is to stop.
    type Error: Send;

    /// These frames, as the means of `bin` rows and columns.
    fn read(&self, frames: &[usize], bin: [usize; 2]) -> Result<Stack, Self::Error>;

    /// Is asked between pieces of work.
    fn check(&self) -> Result<(), Self::Error>;
}

/// What came of a question.
pub enum Outcome {
    /// The axis lies along the rows. Ask again, of the transposed frames.
    Lying,
    /// The geometry.
    Found(Box<Answer>),
}

/// The geometry that the frames show.
#[derive(Clone, Debug)]
pub struct Answer {
    /// With the start's values, or one of the others', wherever the frames do not plainly differ.
    pub model: Model,
    /// Which values are from the frames.
    pub found: Each<bool>,
    /// How far off each value may well be. It is infinite if the frames say nothing of it.
    pub uncertainty: Each<f64>,
    /// Whether single frames were moved across the axis, along it, and round it.
    pub moved: [bool; WAYS],
    /// The share of the blurred frames' detail that neither the geometry nor noise explains.
    pub misfit: f64,
    /// The side of the finest pixel that was looked at, in the detector's.
    pub pitch: f64,
    /// Whether the sample goes beyond the left edge, and beyond the right one.
    pub leaves_view: [bool; 2],
    /// The bytes of a sharper level that was called for, and did not fit.
    pub wanted_memory: Option<usize>,
}

impl Answer {
    /// Real scans leave under 0.01. A fit that leaves more than this is not believed.
    pub(crate) const BAD: f64 = 0.04;

    /// Whether no geometry that was tried explains the frames. Then nothing is found.
    pub fn fits_badly(&self) -> bool {
        self.misfit > Self::BAD
    }
}

//! The matched projector pair, and the solvers that are written over it.

mod bands;
mod blocks;
mod check;
mod host;
mod measured;
mod methods;
mod overhang;
mod projector;
mod radon;
mod recipe;
mod resident;
mod room;
mod run;
mod solve;
mod solver;
mod space;
mod step;
mod tv;
mod weight;

pub use measured::Digest;
pub use overhang::{Edges, Profiles};
pub use projector::Projector;
pub use radon::radon;
pub(crate) use recipe::{Recipe, too_large};
pub use solver::{Model, Solver};
pub(crate) use step::SolverStep;

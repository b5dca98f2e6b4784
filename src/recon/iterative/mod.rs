//! The matched projector pair, and the solvers that are written over it.

mod blocks;

mod host;
mod measured;
mod methods;
mod projector;
mod radon;
mod resident;
mod room;
mod solve;
mod solver;
mod space;
mod step;

pub use projector::Projector;
pub use radon::radon;
pub(crate) use solve::{Recipe, too_large};
pub use solver::Solver;
pub(crate) use step::SolverStep;

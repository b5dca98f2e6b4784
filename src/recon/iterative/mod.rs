//! The matched projector pair, and the solvers that are written over it.

mod blocks;
mod host;
mod measured;
mod methods;
mod projector;
mod radon;
mod resident;
mod solve;
mod solver;
mod space;

pub use projector::Projector;
pub use radon::radon;
pub use solver::Solver;

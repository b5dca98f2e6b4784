//! Finds a circular scan's geometry from its frames.
//!
//! One mechanism serves every unknown. Some binned frames are reconstructed and projected again,
//! and Gauss-Newton steps lessen the difference, first on a blurred level and then on sharper ones
//! (see Odstrčil and others, Optics Express 27, 36637, 2019). The curvature of that misfit says how
//! well each unknown is determined, and only what is plain is changed.
//!
//! It runs on the CPU, and its result does not depend on the number of threads.

mod chain;
mod cuboid;
mod edges;
mod effects;
mod fit;
mod level;
mod mass;
mod metric;
mod model;
mod overlaps;
mod projector;
mod question;
mod refine;
mod register;
mod search;
mod solver;
mod stack;
mod verdict;

pub use cuboid::Cuboid;
pub use model::{Each, Model, Unknown};
pub use overlaps::Overlaps;
pub use question::{Answer, Outcome, Prior, Question, Source};
pub use refine::{calibrate, can_judge, first_frames};
pub use register::{Moves, Registration};
pub use search::misfit;
pub use stack::{Stack, spread};

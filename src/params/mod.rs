//! Kernel parameters, and the table that chooses them for an adapter.
//!
//! Plans read the table by themselves. Pass parameters to a plan only to override it.

mod checks;
mod chips;
mod clblast;
mod identity;
mod row;
mod table;
pub(crate) mod tuned;
mod values;

pub(crate) use row::Row;
pub(crate) use table::Check;
pub use table::Table;
pub(crate) use values::Values;

// The table knows no kernel. Each declares its own parameters, which users find here.
pub use crate::kernels::backproject::params::{BackprojectParams, BackprojectStrategy};
pub use crate::kernels::catalogue::{Choice, Kernel, Params};
pub use crate::kernels::cone::params::ConeParams;
pub use crate::kernels::element::Element;
pub use crate::kernels::fft::params::{FftParams, FftStrategy};
pub use crate::kernels::project::params::{FaceParams, ProjectParams};
pub use crate::kernels::transpose::params::{PadTransposeParams, TransposeParams};

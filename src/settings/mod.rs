//! Every setting, declared once. The command's flags, Python's keywords and a volume's record all
//! come from these declarations, and are read through the same forms.

mod choices;
mod declare;
mod forms;
mod job;
pub(crate) mod names;
mod scan;
mod spelling;
mod switches;
#[cfg(feature = "view")]
mod typed;

pub use choices::{
    Axis, BeamKind, DataType, Direction, InputKind, InputLayout, Method, Tilt, Units,
};
pub use declare::{Setting, Stage, Syntax, Tag};
pub use job::Settings;
pub use scan::ScanOptions;
pub use spelling::spell;
pub use switches::drop_switched_off;
pub(crate) use switches::{is_off, switches};

/// The value of a setting that is to be found from the frames.
pub(crate) const AUTO: &str = "auto";

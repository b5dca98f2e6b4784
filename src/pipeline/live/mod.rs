//! One plane at a time, for settings that keep changing. The scan, its axis and its corrected rows
//! are kept, so that a change repeats only what follows it.

mod facts;
mod frames;
mod opened;
mod planes;

pub(crate) use opened::scan_key;
pub(crate) use planes::{Live, Place};

//! One slice at a time, for settings that keep changing. The scan, its axis and its corrected rows
//! are kept, so that a change repeats only what follows it.

mod opened;
mod slice;

pub(crate) use slice::Live;

//! Volumes on disk. Every format takes its slices in any order and from any thread.

mod files;
mod findings;
mod finished;
mod flat;
mod format;
mod hdf5;
mod mrc;
mod record;
mod single;
mod sink;
pub(crate) mod tiff;
mod zarr;

pub(crate) use files::{is_litter, make_folder_of, staged, write_file, write_whole};
pub(crate) use findings::{Entry, Findings};
pub(crate) use finished::{Condition, Finished, stored_values};
pub(crate) use flat::Flat;
pub(crate) use format::Format;
pub(crate) use hdf5::Tree;
pub(crate) use record::{Part, RECORD, Record, SOFTWARE};
pub(crate) use sink::{Feed, Header, Sink};

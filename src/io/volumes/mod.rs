//! Volumes on disk. Every format takes its slices in any order and from any thread.

mod dicom;
mod files;
mod findings;
mod finished;
mod flat;
mod format;
mod hdf5;
mod mrc;
mod packed;
mod plain;
mod png;
mod record;
mod single;
mod sink;
mod slices;
pub(crate) mod tiff;
mod zarr;

pub(crate) use files::{is_litter, make_folder_of, staged, write_file, write_whole};
pub(crate) use findings::{Entry, Findings};
pub(crate) use finished::{Condition, Finished, stored_values};
pub(crate) use flat::Flat;
pub(crate) use format::{Format, VGI_TEXT};
pub(crate) use hdf5::Tree;
pub(crate) use plain::Plain;
pub(crate) use record::{Part, RECORD, Record, SOFTWARE};
pub(crate) use sink::{Feed, Header, Scale, Sink};
pub(crate) use slices::Page;

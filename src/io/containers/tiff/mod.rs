//! Reads TIFF files.

pub(in crate::io) mod description;
mod directory;
mod strips;

pub(super) use directory::open;

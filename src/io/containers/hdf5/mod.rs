//! HDF5 files. Nothing outside this module names the HDF5 library.

mod file;
mod frames;
mod node;
mod sources;
mod tiled;
mod unwritten;
mod write;

pub(in crate::io) use file::superblock;
pub(in crate::io) use node::Node;
pub(crate) use write::{Content, Layout};

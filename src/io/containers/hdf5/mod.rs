//! HDF5 files. Nothing outside this module names the HDF5 library.

mod frames;
mod node;
mod write;

pub(in crate::io) use node::Node;
pub(crate) use write::{Content, create};

//! File formats that hold frames or numbers, whatever those mean.

pub(super) mod edf;
pub(super) mod folder;
pub(crate) mod hdf5;
pub(super) mod imagej;
pub(super) mod ini;
pub(super) mod level;
pub(super) mod limits;
pub(super) mod list;
pub(super) mod location;
mod npy;
mod number;
mod pages;
pub(super) mod series;
pub(super) mod stack;
pub(super) mod table;
mod text;
mod tiff;
pub(super) mod views;
pub(super) mod xradia;

//! File formats that hold frames or numbers, whatever those mean.

pub(super) mod dicom;
pub(super) mod edf;
pub(super) mod fits;
pub(super) mod folder;
mod group;
pub(crate) mod hdf5;
pub(super) mod imagej;
pub(super) mod ini;
pub(super) mod level;
pub(super) mod limits;
pub(super) mod mhd;
pub(super) mod zarr;

pub(super) mod location;
pub(super) mod logs;
pub(super) mod masked;
pub(super) mod mrc;
mod npy;
pub(super) mod number;
pub(super) mod numbered;
pub(super) mod orientation;
mod pages;
pub(super) mod pattern;
mod picture;
pub(super) mod rtk;
pub(super) mod series;
pub(super) mod signature;
pub(super) mod stack;
pub(super) mod table;
mod text;
pub(super) mod tiff;
pub(crate) mod views;
pub(super) mod xradia;

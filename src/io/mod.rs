//! Scans and volumes on disk.

mod edf;
mod folder;
pub(crate) mod hdf5;
mod imagej;
mod list;
mod npy;
mod number;
mod pages;
pub(crate) mod picture;
pub(crate) mod scan;
mod stack;
mod tiff;
pub(crate) mod units;
pub(crate) mod views;
pub(crate) mod volume;

#[cfg(feature = "cli")]
pub(crate) use list::decode as decode_text;
pub use scan::{InputKind, InputLayout, Scan, ScanInfo, ScanOptions};
pub use units::AngleUnit;
pub use volume::DataType;

/// The most frames in a file or a folder, flats and darks included.
const MAX_FRAMES: usize = 2 * backray_math::MAX_ANGLES;
const MAX_HEADER: u64 = 1 << 20;
const MAX_LINKS: usize = 16;

/// The parsers that are our own, for their property tests and fuzz targets.
#[doc(hidden)]
pub mod parsers {
    pub use super::edf::parse_header as edf_header;
    pub use super::imagej::images as imagej_images;
    pub use super::list::parse as list;
    pub use super::units::{angle_unit, bytes, kev, length_text, metres, quantity};
}

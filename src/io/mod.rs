//! Scans and volumes on disk.

pub(crate) mod containers;
mod info;
pub(crate) mod picture;
pub(crate) mod scan;
mod scanners;
mod survey;
pub(crate) mod volumes;

#[cfg(feature = "cli")]
pub(crate) use containers::pattern::scans_in;
pub use info::{ScanGeometry, ScanInfo, Survey};
pub use scan::Scan;
pub(crate) use scanners::{GivenBeam, stacked_parts};

/// An input's frames as they are stored, whatever else is wrong with its scan.
#[cfg(feature = "view")]
pub(crate) fn stored_frames(
    input: &std::path::Path,
) -> crate::Result<crate::frames::Shared<'static>> {
    use containers::{folder::Kind, location::Location};
    crate::threads::on_pool(|| Ok(Location::find(input, None)?.stack(Kind::Other)?.frames))
}

/// The parsers that are our own, for their property tests and fuzz targets.
#[doc(hidden)]
pub mod parsers {
    pub use super::containers::edf::parse_header as edf_header;
    pub use super::containers::fits::parse_header as fits_header;
    pub use super::containers::ini::Ini;

    pub use super::containers::logs::parse as log;
    pub use super::containers::mrc::parse_header as mrc_header;
    pub use super::containers::rtk::parse as rtk;
    pub use super::containers::table::{Column, angles, per_image, shifts, views};
    pub use super::containers::tiff::description::images as tiff_images;
    pub use super::containers::xradia::shape as xradia_shape;
    pub use crate::units::{angle_unit, bytes, kev, length_text, metres, quantity};
}

//! The formats that a volume is written in.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hdf5::Tree;
use super::mrc::Mrc;
use super::packed::Packed;
use super::sink::PIECE;
use super::slices::Slices;
use super::{
    Flat, Header, Page, Plain, RECORD, Record, Sink, dicom, plain, single, write_whole, zarr,
};
use crate::{Error, Result};

use crate::io::containers::hdf5::Node;

use crate::settings::DataType;

/// The extensions of formats that do not have two to four letters.
const LONG_EXTENSIONS: [&str; 7] = ["dicom", "nifti", "vtkhdf", "vgproj", "n5", "3mf", "7z"];
/// Where a VGI's text waits, beside the slices in the workspace.
pub(crate) const VGI_TEXT: &str = ".vgi";
/// No record is longer.
const MOST_RECORD: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Slices(Page),
    Stack,
    Hdf5(Tree),
    Mrc,
    Plain(Plain),
    PackedNifti,
    Zarr,
}

impl Format {
    pub(crate) const TIFF_FOLDER: Self = Self::Slices(Page::Tiff);

    pub(crate) fn of(path: &Path) -> Self {
        match &*extension(path) {
            "dcm" => Self::Slices(Page::Dicom),
            "png" => Self::Slices(Page::Png),
            "nii" | "gz" | "nrrd" | "mha" | "vgi" if ends_in_slash(path) || path.is_dir() => {
                Self::TIFF_FOLDER
            }
            "nii" => Self::Plain(Plain::Nifti),
            "gz" if extension(&path.with_extension("")) == "nii" => Self::PackedNifti,
            "nrrd" => Self::Plain(Plain::Nrrd),
            "mha" => Self::Plain(Plain::Mha),
            "vgi" => Self::Plain(Plain::Vgi),
            "h5" | "hdf5" | "hdf" => Self::Hdf5(Tree::Exchange),
            "nx" | "nxs" => Self::Hdf5(Tree::Nexus),
            "mrc" => Self::Mrc,
            "npy" => Self::Plain(Plain::Npy),
            "tif" | "tiff" => Self::Stack,
            "zarr" => Self::Zarr,
            _ => Self::TIFF_FOLDER,
        }
    }

    /// Whether a name promises a format that is not written. One that ends in a slash is a folder.
    pub(crate) fn is_foreign(path: &Path) -> bool {
        let end = extension(path);
        // Such as `stl` and `jp2`, but not `v2`, nor the `5um` of `0.5um`.
        let is_short = (2..=4).contains(&end.len())
            && end.bytes().take(2).all(|letter| letter.is_ascii_alphabetic())
            && end.bytes().all(|letter| letter.is_ascii_alphanumeric());
        !ends_in_slash(path)
            && Self::of(path) == Self::TIFF_FOLDER
            && (is_short || LONG_EXTENSIONS.contains(&&*end))
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::Slices(_) | Self::Zarr)
    }

    /// Whether it has no place for floats.
    pub(crate) fn needs_integers(self) -> bool {
        matches!(self, Self::Slices(Page::Dicom | Page::Png))
    }

    /// Refuses a volume that it cannot describe.
    pub(crate) fn check(self, shape: [usize; 3]) -> Result<()> {
        let (name, most, sides) = match self {
            Self::Plain(Plain::Nifti) | Self::PackedNifti => {
                ("NIfTI", plain::MOST_NIFTI, &shape[..])
            }
            Self::Slices(Page::Dicom) => ("DICOM", dicom::MOST_SIDE, &shape[1..]),
            _ => return Ok(()),
        };
        if sides.iter().all(|&side| side <= most) {
            return Ok(());
        }
        Err(Error::Parameter(format!(
            "{name} holds at most {most} voxels a side, and the volume is {shape:?}; write a .nrrd"
        )))
    }

    /// The file beside a volume that holds its record, where the format has no room for it.
    pub(crate) fn sidecar(self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::Slices(_) | Self::Zarr | Self::Hdf5(_) => None,
            // `path` may be the text's or the slices'.
            Self::Plain(Plain::Vgi) => Some(path.with_extension("vgi.json")),
            _ => Some(path.with_added_extension("json")),
        }
    }

    /// The record of a finished volume.
    pub(crate) fn record(self, path: &Path) -> Option<Record> {
        let json = |path: PathBuf| {
            path.metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_RECORD)?;
            serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok()
        };
        let record = match self {
            Self::Slices(_) => json(path.join(RECORD)),
            Self::Zarr => Some(json(path.join("zarr.json"))?["attributes"].get("backray")?.clone()),
            Self::Hdf5(tree) => match Node::open(path) {
                Ok(root) => serde_json::from_str(&root.any(&tree.paths()[1..])?.text()?).ok(),
                Err(_) => stranded_record(path),
            },
            _ => json(self.sidecar(path)?),
        };
        serde_json::from_value(record?).ok()
    }

    /// Whether backray would have put this name in such a folder.
    pub(crate) fn owns(self, name: &str) -> bool {
        match self {
            Self::Slices(page) => {
                name == RECORD
                    || name
                        .strip_prefix("slice_")
                        .and_then(|rest| rest.strip_suffix(page.extension()))
                        .is_some_and(|row| row.parse::<u32>().is_ok())
            }
            _ => name == "zarr.json" || name.parse::<u8>().is_ok(),
        }
    }

    /// The file in such a folder that holds its record.
    pub(crate) fn record_name(self) -> &'static str {
        if self == Self::Zarr { "zarr.json" } else { RECORD }
    }

    /// Opens a volume, and keeps whatever slices are in it already. All else of it is put right.
    pub(crate) fn open(self, path: &Path, header: &Header) -> Result<Box<dyn Sink>> {
        Ok(match self {
            Self::Slices(page) => Box::new(Slices::open(page, path, header)?),
            Self::Zarr => Box::new(zarr::Pyramid::open(path, header)?),
            Self::Stack => Box::new(single::open(path, header, single::stack)?),
            Self::Hdf5(tree) if !header.compress => Box::new(tree.open(path, header)?),
            Self::Hdf5(tree) => Box::new(Packed::open(Some(tree), path, header)?),
            Self::PackedNifti => Box::new(Packed::open(None, path, header)?),
            Self::Mrc => Box::new(Mrc::open(path, header)?),
            Self::Plain(format) => {
                if format == Plain::Vgi {
                    write_whole(&path.with_file_name(VGI_TEXT), plain::vgi(header))?;
                }
                Box::new(single::plain(format, path, header)?)
            }
        })
    }

    /// The bytes that it takes to write a slice, besides the slice as f32.
    pub(crate) fn writing_bytes(self, pixels: usize, dtype: DataType) -> usize {
        let stored = pixels * dtype.bytes();
        match self {
            Self::Slices(Page::Png) => 3 * stored,
            Self::Slices(_) => stored.min(PIECE),
            // A row of chunks, one of those compressed, and the next level.
            Self::Zarr => 3 * stored,
            _ => stored.min(2 * Flat::WINDOW),
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn ends_in_slash(path: &Path) -> bool {
    path.to_string_lossy().ends_with(std::path::is_separator)
}

/// The record near the start of an HDF5 file that no longer opens.
fn stranded_record(path: &Path) -> Option<Value> {
    let mut start = Vec::new();
    fs::File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut start)).ok()?;
    let at = start.windows(5).position(|five| five == b"{\n  \"")?;
    serde_json::Deserializer::from_slice(&start[at..]).into_iter().next()?.ok()
}

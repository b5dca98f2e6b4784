//! The formats that a volume is written in.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Flat, Header, RECORD, Record, Sink, tiff, write_file, write_whole, zarr};
use crate::Result;
use crate::error::InFile;
use crate::io::containers::hdf5::{self, Content, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Slices,
    Stack,
    Hdf5,
    Npy,
    Zarr,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Self {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "h5" | "hdf5" | "hdf" => Self::Hdf5,
            "npy" => Self::Npy,
            "tif" | "tiff" => Self::Stack,
            "zarr" => Self::Zarr,
            _ => Self::Slices,
        }
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::Slices | Self::Zarr)
    }

    /// The file beside a volume that holds its record, where the format has no room for it.
    pub(crate) fn sidecar(self, path: &Path) -> Option<PathBuf> {
        matches!(self, Self::Stack | Self::Npy).then(|| path.with_added_extension("json"))
    }

    /// The record of a finished volume.
    pub(crate) fn record(self, path: &Path) -> Option<Record> {
        let json =
            |path: PathBuf| serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok();
        let record = match self {
            Self::Slices => json(path.join(RECORD)),
            Self::Zarr => Some(json(path.join("zarr.json"))?["attributes"].get("backray")?.clone()),
            Self::Hdf5 => {
                serde_json::from_str(&Node::open(path).ok()?.any(&["process/backray"])?.text()?)
                    .ok()
            }
            Self::Stack | Self::Npy => json(self.sidecar(path)?),
        };
        serde_json::from_value(record?).ok()
    }

    /// Whether backray would have put this name in such a folder.
    pub(crate) fn owns(self, name: &str) -> bool {
        match self {
            Self::Zarr => name == "zarr.json" || name.parse::<u8>().is_ok(),
            _ => {
                name == RECORD
                    || name
                        .strip_prefix("slice_")
                        .and_then(|rest| rest.strip_suffix(".tif"))
                        .is_some_and(|row| row.parse::<u32>().is_ok())
            }
        }
    }

    /// Opens a volume, and keeps whatever slices are in it already.
    pub(crate) fn open(self, path: &Path, header: &Header) -> Result<Box<dyn Sink>> {
        match self {
            Self::Slices => Ok(Box::new(tiff::Slices::open(path, header)?)),
            Self::Zarr => Ok(Box::new(zarr::Pyramid::open(path, header)?)),
            _ => {
                // Noted beside it, since another release may lay the file out differently.
                let note = path.with_added_extension("start");
                let noted = fs::read_to_string(&note).ok().and_then(|text| text.parse().ok());
                let start = noted
                    .filter(|_| path.exists())
                    .map_or_else(|| lay_out(path, self, header), Ok)?;
                write_whole(&note, start.to_string())?;
                Ok(Box::new(Flat::open(path, start, header.slice_bytes())?))
            }
        }
    }
}

/// Writes all of a single file but its slices, and returns where they start.
fn lay_out(path: &Path, format: Format, header: &Header) -> Result<u64> {
    if format == Format::Hdf5 {
        let attributes = [("axes", "z:y:x"), ("units", header.units)];
        let record = [("process/backray", Content::Text(&header.record_text()), &[][..])];
        return hdf5::create(
            path,
            (header.shape, header.dtype, &attributes),
            header.voxel,
            &record,
        );
    }
    let start = match format {
        Format::Npy => npy_header(header),
        _ => tiff::directories(header, header.shape[0]).in_file(path)?,
    };
    write_file(path, &[&start]).map(|()| start.len() as u64)
}

fn npy_header(header: &Header) -> Vec<u8> {
    let (kind, [slices, height, width]) =
        (["<f4", "<u2", "|u1"][header.dtype as usize], header.shape);
    let text = format!(
        "{{'descr': '{kind}', 'fortran_order': False, 'shape': ({slices}, {height}, {width}), }}"
    );
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat()
}

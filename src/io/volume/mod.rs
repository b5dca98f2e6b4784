//! Volumes on disk. Every format takes its slices in any order and from any thread.

pub(crate) mod tiff;
mod zarr;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use positioned_io::{ReadAt, WriteAt};
use serde::{Deserialize, Serialize};

use super::hdf5::{self, Content, Node};
use crate::Result;
use crate::error::InFile;

const _: () = assert!(cfg!(target_endian = "little"), "slices are written as they lie in memory");

/// The name of the record in a folder of slices.
pub(crate) const RECORD: &str = "backray.json";

/// What a volume's voxels are stored as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DataType {
    /// The values themselves.
    #[default]
    F32,
    /// 65,536 levels over one range.
    U16,
    /// 256 levels over one range.
    U8,
}

impl DataType {
    pub(crate) fn bytes(self) -> usize {
        [4, 2, 1][self as usize]
    }
}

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
    pub(crate) fn record(self, path: &Path) -> Option<serde_json::Value> {
        let json =
            |path: PathBuf| serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok();
        match self {
            Self::Slices => json(path.join(RECORD)),
            Self::Zarr => Some(json(path.join("zarr.json"))?["attributes"].get("backray")?.clone()),
            Self::Hdf5 => {
                serde_json::from_str(&Node::open(path).ok()?.any(&["process/backray"])?.text()?)
                    .ok()
            }
            Self::Stack | Self::Npy => json(self.sidecar(path)?),
        }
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
}

/// What a volume is, apart from its values.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) shape: [usize; 3],
    pub(crate) dtype: DataType,
    /// The detector row of the first slice.
    pub(crate) first: usize,
    /// A voxel's side, in micrometres.
    pub(crate) voxel: Option<f64>,
    pub(crate) units: &'static str,
    pub(crate) record: serde_json::Value,
}

impl Header {
    fn slice_bytes(&self) -> usize {
        self.shape[1] * self.shape[2] * self.dtype.bytes()
    }

    pub(crate) fn record_text(&self) -> String {
        format!("{:#}\n", self.record)
    }
}

/// Slices are little-endian bytes of the volume's type.
pub(crate) trait Sink: Send + Sync {
    fn write(&self, index: usize, slice: &[u8]) -> Result<()>;

    fn read(&self, index: usize) -> Result<Vec<u8>>;

    /// Whether a slice's files are there, which is quicker to tell than whether they are right.
    fn holds(&self, _index: usize) -> bool {
        true
    }

    /// Waits until all that was written is on the disk.
    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

/// Opens a volume, and keeps whatever slices are in it already.
pub(crate) fn open(path: &Path, format: Format, header: &Header) -> Result<Box<dyn Sink>> {
    match format {
        Format::Slices => Ok(Box::new(tiff::Slices::open(path, header)?)),
        Format::Zarr => Ok(Box::new(zarr::Store::open(path, header)?)),
        _ => {
            // Noted beside it, since another release may lay the file out differently.
            let note = path.with_added_extension("start");
            let noted = fs::read_to_string(&note).ok().and_then(|text| text.parse().ok());
            let start = noted
                .filter(|_| path.exists())
                .map_or_else(|| lay_out(path, format, header), Ok)?;
            write_whole(&note, start.to_string())?;
            Ok(Box::new(Flat::open(path, start, header.slice_bytes())?))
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

/// Waits for the disk: a network file system may report that it is full only then.
pub(crate) fn write_file(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let mut file = File::create(path).in_file(path)?;
    parts
        .iter()
        .try_for_each(|part| file.write_all(part))
        .and_then(|()| file.sync_data())
        .in_file(path)
}

fn npy_header(header: &Header) -> Vec<u8> {
    let (kind, [slices, height, width]) =
        (["<f4", "<u2", "|u1"][header.dtype as usize], header.shape);
    let text = format!(
        "{{'descr': '{kind}', 'fortran_order': False, 'shape': ({slices}, {height}, {width}), }}"
    );
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat()
}

/// Writes a small file whole or not at all, even if another process is writing the same.
pub(crate) fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let staged = staged(path, content.as_ref())?;
    staged.persist(path).map(drop).in_file(path)
}

/// Makes the folder that a file goes in.
pub(crate) fn make_folder_of(path: &Path) -> Result<&Path> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder).in_file(folder).map(|()| folder)
}

/// A file with this content, ready to take `path` as its name.
pub(crate) fn staged(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    // Made as any other file is, since temporary ones are private to their owner.
    let create = |path: &Path| File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(make_folder_of(path)?, create).in_file(path)?;
    file.write_all(content).and_then(|()| file.as_file().sync_data()).in_file(path)?;
    Ok(file)
}

/// Slices that follow each other in one file.
pub(crate) struct Flat {
    path: PathBuf,
    file: File,
    start: u64,
    bytes: usize,
}

impl Flat {
    pub(crate) fn open(path: &Path, start: u64, bytes: usize) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path).in_file(path)?;
        Ok(Self { path: path.into(), file, start, bytes })
    }

    fn place(&self, index: usize) -> u64 {
        self.start + index as u64 * self.bytes as u64
    }
}

impl Sink for Flat {
    fn write(&self, index: usize, slice: &[u8]) -> Result<()> {
        self.file
            .try_clone()
            .and_then(|mut file| file.write_all_at(self.place(index), slice))
            .in_file(&self.path)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let mut slice = vec![0; self.bytes];
        self.file.read_exact_at(self.place(index), &mut slice).in_file(&self.path)?;
        Ok(slice)
    }

    fn flush(&self) -> Result<()> {
        self.file.sync_data().in_file(&self.path)
    }
}

//! Writes TIFF files as ImageJ likes them: directories first, then the pixels in one piece.

use std::fs::{self, File};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use super::files::{starts_as, write_shared};
use super::record::SOFTWARE;
use super::sink::PIECE;
use super::{Feed, Header, RECORD, Sink};
use crate::disk;
use crate::error::InFile;
use crate::frames::pieces;
use crate::io::containers::imagej;
use crate::settings::DataType;
use crate::{Error, Result};

/// All that comes before the pixels of a file of `pages` slices.
pub(crate) fn directories(header: &Header, pages: usize) -> TiffResult<Vec<u8>> {
    let encode =
        if is_big(header, pages) { encode::<TiffKindBig> } else { encode::<TiffKindStandard> };
    let start = encode(header, pages, 0)?.len().next_multiple_of(64);
    let mut bytes = encode(header, pages, start as u64)?;
    bytes.resize(start, 0);
    Ok(bytes)
}

/// Whether it takes BigTIFF, which plain ImageJ cannot open.
pub(crate) fn is_big(header: &Header, pages: usize) -> bool {
    let listed = if header.imagej { 1 } else { pages as u64 };
    listed * (header.slice_bytes() as u64 + 512) >= u64::from(u32::MAX) - 4096
}

fn encode<K: TiffKind>(header: &Header, pages: usize, start: u64) -> TiffResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let ([_, height, width], size) =
        (header.shape.map(|len| len as u32), header.slice_bytes() as u64);
    for page in 0..if header.imagej { 1 } else { pages as u64 } {
        let mut directory = encoder.image_directory()?;
        for (tag, value) in
            [(Tag::ImageWidth, width), (Tag::ImageLength, height), (Tag::RowsPerStrip, height)]
        {
            directory.write_tag(tag, value)?;
        }
        for (tag, value) in [
            (Tag::BitsPerSample, 8 * header.dtype.bytes() as u16),
            (Tag::SampleFormat, if header.dtype == DataType::F32 { 3 } else { 1 }),
            (Tag::Compression, 1),
            (Tag::PhotometricInterpretation, 1),
            (Tag::SamplesPerPixel, 1),
            (Tag::ResolutionUnit, 1),
        ] {
            directory.write_tag(tag, value)?;
        }
        directory.write_tag(Tag::StripOffsets, K::convert_offset(start + page * size)?)?;
        directory.write_tag(Tag::StripByteCounts, K::convert_offset(size)?)?;
        // Pixels per micrometre, as exactly as two 32-bit numbers can say it.
        let voxel = header.voxel.unwrap_or(1.0);
        let n = 10f64.powf((4e9 / voxel.max(1.0)).log10().floor());
        for tag in [Tag::XResolution, Tag::YResolution] {
            directory
                .write_tag(tag, Rational { n: n as u32, d: ((n * voxel).round() as u32).max(1) })?;
        }
        if page == 0 {
            directory
                .write_tag(Tag::ImageDescription, imagej::describe(pages, header.voxel).as_str())?;
            directory.write_tag(
                Tag::Software,
                header.record.as_ref().map_or(SOFTWARE, |record| &record.software),
            )?;
        }
        directory.finish()?;
    }
    Ok(bytes.into_inner())
}

/// A folder with one file for each slice, named by its detector row.
pub(super) struct Slices {
    folder: PathBuf,
    first: usize,
    directory: Vec<u8>,
    bytes: usize,
}

impl Slices {
    pub(super) fn open(folder: &Path, header: &Header) -> Result<Self> {
        write_shared(&folder.join(RECORD), header.record_text())?;
        Self::new(folder, header)
    }

    /// It writes nothing yet.
    pub(super) fn new(folder: &Path, header: &Header) -> Result<Self> {
        Ok(Self {
            folder: folder.into(),
            first: header.first,
            directory: directories(header, 1).in_file(folder)?,
            bytes: header.slice_bytes(),
        })
    }

    /// Whether each of `count` slices is missing or starts as it was written, and there is no other.
    pub(super) fn is_as_written(&self, count: usize) -> bool {
        let own =
            Vec::from_iter((0..count).map(|index| self.path(index)).filter(|path| path.exists()));
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let slices =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"slice_"));
        slices.count() == own.len() && own.iter().all(|path| starts_as(path, &self.directory))
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.join(format!("slice_{:05}.tif", self.first + index))
    }
}

impl Sink for Slices {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        let path = self.path(index);
        let fill = |file: &mut File| {
            file.write_all(&self.directory)?;
            pieces(0..self.bytes, PIECE)
                .try_for_each(|piece| file.write_all(slice.next_bytes(piece.len())))
        };
        disk::write_one_of_many(&path, fill).in_file(&path)
    }

    fn flush(&self) -> Result<()> {
        disk::sync_folder(&self.folder).in_file(&self.folder)
    }

    fn holds(&self, index: usize) -> bool {
        self.path(index)
            .metadata()
            .is_ok_and(|file| file.len() == (self.directory.len() + self.bytes) as u64)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let path = self.path(index);
        let mut bytes =
            if self.holds(index) { fs::read(&path).in_file(&path)? } else { Vec::new() };
        if !bytes.starts_with(&self.directory) {
            return Err(Error::file(&path, "it is missing or damaged"));
        }
        bytes.drain(..self.directory.len());
        Ok(bytes)
    }
}

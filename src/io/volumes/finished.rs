//! Looks at a volume that has its name, and changes nothing of it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::files::starts_as;
use super::packed::Unpacker;
use super::slices::Slices;
use super::{Format, Header, Page, Plain, Scale, Sink, mrc, plain, tiff, zarr};
use crate::error::InFile;
use crate::frames::Sample;
use crate::io::containers::folder::Kind;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::io::containers::number::Class;
use crate::io::containers::stack::Stack;
use crate::settings::DataType;
use crate::{Result, disk};

/// Files that are copied together may differ in their dates by this much.
const SAME_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Condition {
    /// Every slice is there at its full length, and nothing shows that it was touched.
    Whole,
    /// The same, but someone has saved it again or added to it.
    Edited,
    /// It has lost its end or some of its files, and what is left is as it was written.
    CutShort,
    /// It is something else now, such as a cropped copy.
    Changed,
}

/// A finished volume, by the header that its record gives.
pub(crate) struct Finished<'a> {
    pub(crate) path: &'a Path,
    pub(crate) format: Format,
    pub(crate) header: &'a Header,
}

/// Reads one slice, as the levels or the values that are stored.
pub(crate) type SliceReader = Box<dyn Fn(usize) -> Result<Vec<f32>> + Sync>;

impl Finished<'_> {
    fn stack(&self) -> Result<Stack> {
        match self.format {
            Format::Hdf5(tree) => Node::open(self.path)?.need(tree.paths()[0])?.stack(),
            _ => Location::File(self.path.into()).stack(Kind::Other),
        }
    }

    pub(crate) fn condition(&self) -> Condition {
        let Self { path, header, .. } = *self;
        let holds = |sink: &dyn Sink| (0..header.shape[0]).all(|index| sink.holds(index));
        let opens = || self.stack().is_ok_and(|stack| stack.frames.shape() == header.shape);
        let bytes = header.shape[0] as u64 * header.slice_bytes() as u64;
        let (is_whole, is_as_written) = match self.format {
            Format::Slices(page) => {
                let sink = Slices::new(page, path, header);
                (holds(&sink), sink.is_as_written())
            }
            Format::Zarr => zarr::Pyramid::new(path, header).map_or((false, false), |sink| {
                (sink.is_described() && holds(&sink), sink.is_as_written())
            }),
            // Its record has been found in it, so one that does not open has lost its end.
            Format::Hdf5(tree) => {
                (opens(), Node::open(path).map_or(true, |root| opens() && tree.is_all_of(&root)))
            }
            Format::Stack => (
                opens(),
                tiff::directories(header, header.shape[0])
                    .is_ok_and(|start| starts_as(path, &start)),
            ),
            Format::Plain(Plain::Npy) => (opens(), starts_as(path, &Plain::Npy.start(header))),
            Format::Plain(format) => {
                let start = format.start(header);
                let len = start.len() as u64 + bytes;
                let text = (format == Plain::Vgi)
                    .then(|| (path.with_extension("vgi"), plain::vgi(header)));
                let has =
                    |path: &Path, len: u64| path.metadata().is_ok_and(|file| file.len() >= len);
                let is_as_written = starts_as(path, &start)
                    && !has(path, len + 1)
                    && text
                        .iter()
                        .all(|(path, text)| !path.exists() || starts_as(path, text.as_bytes()));
                let is_whole =
                    has(path, len) && text.iter().all(|(path, text)| has(path, text.len() as u64));
                (is_whole && is_as_written, is_as_written)
            }
            // Only unpacking it all tells whether its end is there.
            Format::PackedNifti => {
                let (start, file) = (Plain::Nifti.start(header), Unpacker::new(path));
                let is_as_written = file.read(0, start.len()).is_ok_and(|own| own == start);
                (
                    is_as_written && file.len().is_ok_and(|len| len == start.len() as u64 + bytes),
                    is_as_written,
                )
            }
            Format::Mrc => (opens(), starts_as(path, &mrc::shape_and_mode(header))),
        };
        match (is_whole, is_as_written) {
            (true, true) if !self.is_newer_than_record() => Condition::Whole,
            (true, _) => Condition::Edited,
            (false, true) if !self.format.is_folder() || !self.is_newer_than_record() => {
                Condition::CutShort
            }
            (false, _) => Condition::Changed,
        }
    }

    /// A record that has a file of its own is written after the slices.
    fn is_newer_than_record(&self) -> bool {
        let Self { path, format, header } = *self;
        let is_dated = header.record.as_ref().is_some_and(|record| record.revision >= 3);
        let record = match format {
            Format::Slices(_) | Format::Zarr if is_dated => Some(path.join(format.record_name())),
            // Such a record came first, but the folder has the date of its last slice.
            Format::Slices(_) => Some(path.into()),
            _ => format.sidecar(path),
        };
        let Some(record) = record.and_then(|path| path.metadata().ok()?.modified().ok()) else {
            return false;
        };
        let is_own =
            |part: &Path| part.file_name().is_some_and(|name| format.owns(&name.to_string_lossy()));
        // A slice that has lost its end was not edited.
        let least = if matches!(format, Format::Slices(Page::Tiff | Page::Dicom)) {
            header.slice_bytes() as u64
        } else {
            1
        };
        let parts = if format.is_folder() { entries(path) } else { vec![path.into()] };
        let mut parts = parts.iter().filter(|part| !format.is_folder() || is_own(part));
        parts.any(|part| has_newer(part, record + SAME_TIME, least))
    }

    pub(crate) fn reader(&self) -> Result<SliceReader> {
        let (dtype, rows) = (self.header.dtype, self.header.shape[1]);
        let len = self.header.slice_bytes();
        let sink: Box<dyn Sink> = match self.format {
            Format::Slices(page) => Box::new(Slices::new(page, self.path, self.header)),
            Format::Plain(format) if format != Plain::Npy => {
                let path = self.path.to_owned();
                let start = format.start(self.header).len() as u64;
                return Ok(Box::new(move |index| {
                    let mut bytes = vec![0; len];
                    let at = start + index as u64 * len as u64;
                    File::open(&path)
                        .and_then(|file| disk::read_at(&file, at, &mut bytes))
                        .in_file(&path)?;
                    Ok(stored_values(dtype, &bytes))
                }));
            }
            Format::PackedNifti => {
                let (path, file) = (self.path.to_owned(), Unpacker::new(self.path));
                let start = Plain::Nifti.start(self.header).len() as u64;
                return Ok(Box::new(move |index| {
                    Ok(stored_values(
                        dtype,
                        &file.read(start + index as u64 * len as u64, len).in_file(&path)?,
                    ))
                }));
            }
            Format::Zarr => Box::new(zarr::Pyramid::new(self.path, self.header)?),
            _ => {
                let Stack { frames, number, .. } = self.stack()?;
                // The reader of scans gives what a TIFF's levels stand for.
                let applied = self.header.scale().filter(|_| number.class == Class::Float);
                return Ok(Box::new(move |index| {
                    let mut values = frames.read_f32(index..index + 1, 0..rows)?;
                    if let Some(Scale { zero, step }) = applied {
                        values.iter_mut().for_each(|value| {
                            *value = ((f64::from(*value) - zero) / step).round() as f32
                        });
                    }
                    Ok(values)
                }));
            }
        };
        Ok(Box::new(move |index| Ok(stored_values(dtype, &sink.read(index)?))))
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Whether it is, or holds, a file of at least `least` bytes that was written after `date`.
fn has_newer(path: &Path, date: SystemTime, least: u64) -> bool {
    path.symlink_metadata().is_ok_and(|file| match file.is_dir() {
        true => entries(path).iter().any(|part| has_newer(part, date, least)),
        false => file.len() >= least && file.modified().is_ok_and(|own| own > date),
    })
}

/// A slice's bytes as the numbers that they are.
pub(crate) fn stored_values(dtype: DataType, bytes: &[u8]) -> Vec<f32> {
    match dtype {
        DataType::F32 => bytemuck::pod_collect_to_vec(bytes),
        DataType::U8 => bytes.iter().map(|&byte| byte.into()).collect(),
        DataType::U16 => {
            let mut values = vec![0.0; bytes.len() / 2];
            Sample::U16.to_f32(bytes, &mut values);
            values
        }
    }
}

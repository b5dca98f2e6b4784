//! Finds what the user named, and opens it as frames or as a list of numbers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::ImageFormat;
use rayon::prelude::*;

use super::hdf5::Node;
use super::limits::MAX_FRAMES;
use super::pages::Pages;
use super::rtk;
use super::signature::{Signature, format};
use super::stack::Stack;
use super::table::{self, List};
use super::xradia::Xradia;
use super::{
    dicom, edf, fits, folder, logs, mhd, mrc, npy, numbered, pattern, picture, tiff, zarr,
};

use crate::settings::names::{escape, unescape};
use crate::units::AngleUnit;
use crate::{Error, Result};

impl Stack {
    /// Files of images, at least one.
    pub(in crate::io) fn of_images(files: Vec<PathBuf>) -> Result<Self> {
        let open = |path: &PathBuf| match format(path)? {
            Signature::Tiff => tiff::open(path),
            Signature::Edf => Ok((edf::open(path)?, None)),
            Signature::Fits => Ok((fits::open(path)?, None)),
            Signature::Mrc => Ok((mrc::open(path)?, None)),
            Signature::Dicom => Ok((dicom::open(path)?, None)),
            Signature::MetaImage => Ok((mhd::open(path)?, None)),
            Signature::Picture(format) => Ok((picture::open(path, format)?, None)),
            _ => Err(Error::file(
                path,
                "it is not an HDF5, TIFF, EDF, FITS, MRC, npy, DICOM, MetaImage, PNG, BMP or JPEG file",
            )),
        };
        let runs: Vec<_> = files.par_iter().map(open).collect();
        let (runs, doubts): (Vec<_>, Vec<_>) = runs.into_iter().collect::<Result<_>>()?;
        let runs = Vec::from_iter(runs.into_iter().flatten());
        // A header may name other files.
        let named = HashSet::<_>::from_iter(&files);
        let raw = Vec::from_iter(
            runs.iter().map(|run| run.path.clone()).filter(|path| !named.contains(path)),
        );
        let pages = Pages::new(runs)?;
        let name = match &files[..] {
            [first, .., last] => {
                format!("{} to {}", first.display(), last.file_name().unwrap_or_default().display())
            }
            _ => files[0].display().to_string(),
        };
        let number = pages.number();
        let orientation = pages.orientation();
        let frames = orientation.apply(Arc::new(pages));
        let format = match format(&files[0])? {
            Signature::Edf => "EDF",
            Signature::Fits => "FITS",
            Signature::Mrc => "MRC",
            Signature::Dicom => "DICOM",
            Signature::MetaImage => "MetaImage",
            Signature::Picture(ImageFormat::Png) => "PNG",
            Signature::Picture(ImageFormat::Bmp) => "BMP",
            Signature::Picture(_) => "JPEG",
            _ => "TIFF",
        };
        Ok(Self {
            is_flat: frames.shape()[0] == 1,
            frames,
            number,
            order: None,
            name,
            format,
            files: [files, raw].concat(),
            doubt: doubts.into_iter().flatten().next(),
            orientation,
            times: None,
        })
    }
}

/// What a name stands for.
pub(in crate::io) enum Location {
    /// A whole HDF5 file, or something in one.
    Hdf5(Node),
    File(PathBuf),
    /// An array, or a group of them.
    Zarr(PathBuf),
    /// The images of a folder or of a pattern.
    Images(PathBuf, Vec<PathBuf>),
}

impl Location {
    /// Finds a file, a folder, a pattern, `FILE::/path`, or `/path` in `within`.
    pub(in crate::io) fn find(name: &Path, within: Option<&Node>) -> Result<Self> {
        let text = escape(name.as_os_str());
        // The input's own tree comes first: `/data` is a folder on many machines.
        if let Some(node) = within
            .filter(|_| text.starts_with('/') || !name.exists())
            .map(|root| root.get(&text))
            .transpose()?
            .flatten()
        {
            return Ok(Self::Hdf5(node));
        }
        let listed = if zarr::is_store(name) {
            return Ok(Self::Zarr(name.into()));
        } else if name.is_dir() {
            folder::list(name)?
        } else if name.exists() {
            return Ok(if format(name)? == Signature::Hdf5 {
                Self::Hdf5(Node::open(name)?)
            } else {
                Self::File(name.into())
            });
        } else if let Some((file, inside)) = text.split_once("::") {
            return match Self::find(&unescape(file), None)? {
                Self::Hdf5(root) => Ok(Self::Hdf5(root.need(inside)?)),
                _ => Err(Error::file(file.as_ref(), "it is not an HDF5 file")),
            };
        } else if pattern::is_pattern(name.as_os_str()) {
            pattern::expand(name)?
        } else {
            let also =
                within.map(|root| format!(", and no such dataset in {}", root.file().display()));
            return Err(Error::file_of_kind(
                std::io::ErrorKind::NotFound,
                name,
                format!("there is no such file{}", also.unwrap_or_default()),
            ));
        };
        Ok(Self::Images(name.into(), folder::images(listed.into_iter())))
    }

    /// Its frames. Of a folder with several kinds, it takes the `wanted` one.
    pub(in crate::io) fn stack(self, wanted: folder::Kind) -> Result<Stack> {
        match self {
            Self::Hdf5(node) if node.is_group() => numbered::stack(&node, wanted),
            Self::Hdf5(node) => node.stack(),
            Self::Zarr(path) => sole_array(&path)?.stack(),
            Self::File(path) if format(&path)? == Signature::Npy => npy::open(&path),
            Self::File(path) if format(&path)? == Signature::Compound => {
                Xradia::open(&path)?.images()
            }
            Self::File(path) => Stack::of_images(vec![path]),
            Self::Images(root, files) if files.is_empty() => Err(no_images(&root)),
            Self::Images(_, files) => Stack::of_images(folder::in_order(files, wanted).concat()),
        }
    }

    /// Its flats, with each series apart.
    pub(in crate::io) fn series(self) -> Result<Vec<Stack>> {
        match self {
            Self::Images(_, files) if !files.is_empty() => {
                folder::in_order(files, folder::Kind::Flat)
                    .into_iter()
                    .map(Stack::of_images)
                    .collect()
            }
            location => Ok(vec![location.stack(folder::Kind::Flat)?]),
        }
    }

    /// Its rows of one or two numbers, with its file.
    pub(in crate::io) fn pairs(self) -> Result<(Vec<[f64; 2]>, PathBuf)> {
        match self {
            Self::File(path) if format(&path)? == Signature::Other => {
                Ok((table::read(&path, table::shifts)?, path))
            }
            location => {
                let stack = location.stack(folder::Kind::Other)?;
                let width = match stack.frames.shape() {
                    [1, 1, count] if count <= MAX_FRAMES => 1,
                    [1, count, width @ ..=2] if count <= MAX_FRAMES => width,
                    _ => {
                        return Err(Error::Shape(format!(
                            "{}: it is not one or two columns of numbers",
                            stack.name
                        )));
                    }
                };
                let values = stack.frames.read_f32(0..1, 0..stack.frames.shape()[1])?;
                let pair = |row: &[f32]| [0, 1].map(|k| row.get(k).map_or(0.0, |&own| own.into()));
                Ok((values.chunks(width).map(pair).collect(), stack.files[0].clone()))
            }
        }
    }

    /// Its views of twelve numbers, with their file. RTK's also say whether they are parallel.
    pub(in crate::io) fn views(self) -> Result<(Vec<[f64; 12]>, Option<bool>, PathBuf)> {
        let path = match self {
            Self::Hdf5(node) => {
                let Some([count @ 1..=1_000_000, 12]) =
                    node.shape().as_deref().map(<[u64; 2]>::try_from).and_then(Result::ok)
                else {
                    return Err(node.error("it is not a dataset of (views, 12)"));
                };
                return Ok((
                    node.values(&[0, 0], &[count, 12])?.as_chunks().0.into(),
                    None,
                    node.file().into(),
                ));
            }
            Self::Images(root, _) | Self::Zarr(root) => {
                return Err(Error::file(&root, "it is not a table of views"));
            }
            Self::File(path) => path,
        };
        let (views, is_parallel) = match format(&path)? {
            Signature::Npy => (npy::views(&path)?, None),
            _ => table::read(&path, |bytes| match rtk::is_xml(bytes) {
                true => rtk::parse(bytes).map(|rtk| (rtk.views, Some(rtk.is_parallel))),
                false => table::views(bytes).map(|views| (views, None)),
            })?,
        };
        Ok((views, is_parallel, path))
    }

    /// Its numbers, with their name and their file. `parse` takes them from a table.
    pub(in crate::io) fn list(
        self,
        parse: fn(&[u8]) -> Result<List, String>,
    ) -> Result<(List, String, PathBuf)> {
        let (path, list) = match self {
            Self::Hdf5(node) => return Ok((node.list()?, node.to_string(), node.file().into())),
            Self::Images(root, _) => return Err(Error::file(&root, "it is not a list of numbers")),
            Self::Zarr(path) => {
                let array = sole_array(&path)?;
                return Ok((
                    array.list()?,
                    path.display().to_string(),
                    array.stack()?.files.swap_remove(0),
                ));
            }
            Self::File(path) if format(&path)? == Signature::Npy => {
                (path.clone(), List { values: npy::numbers(&path)?, unit: None })
            }
            Self::File(path) => {
                let list = table::read(&path, |bytes| match logs::parse(bytes)? {
                    Some(log) => Ok(List { values: log.angles, unit: Some(AngleUnit::Degrees) }),
                    None => parse(bytes),
                })?;
                (path, list)
            }
        };
        Ok((list, path.display().to_string(), path))
    }
}

fn sole_array(path: &Path) -> Result<zarr::Array> {
    match &zarr::arrays(path)?[..] {
        [array] => zarr::Array::open(array),
        all => Err(Error::file(
            path,
            format!("it is a Zarr group of {} arrays; give one's folder", all.len()),
        )),
    }
}

pub(in crate::io) fn no_images(root: &Path) -> Error {
    Error::file(root, "no TIFF, EDF, FITS, DICOM, MetaImage, PNG, BMP or JPEG files are there")
}

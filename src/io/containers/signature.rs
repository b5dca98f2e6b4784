//! Tells a file's format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use image::ImageFormat;

use super::hdf5;
use crate::error::InFile;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Signature {
    Hdf5,
    Npy,
    Tiff,
    Edf,
    Fits,
    Mrc,
    Dicom,
    MetaImage,
    Picture(ImageFormat),
    Compound,
    Other,
}

/// By content, since extensions vary.
pub(in crate::io) fn format(path: &Path) -> Result<Signature> {
    if !path.metadata().in_file(path)?.is_file() {
        return Err(Error::file(path, "it is not a regular file"));
    }
    let mut start = Vec::new();
    let file = File::open(path).in_file(path)?;
    (&file).take(4096).read_to_end(&mut start).in_file(path)?;
    let ends_in = |all: &[&str]| {
        path.extension().is_some_and(|own| all.iter().any(|end| own.eq_ignore_ascii_case(end)))
    };
    Ok(match start.trim_ascii_start() {
        [] => return Err(Error::file(path, "it is empty")),
        // Its preamble may look like a TIFF file's start.
        _ if start.get(128..132) == Some(b"DICM") => Signature::Dicom,
        _ if ends_in(&["mhd", "mha"]) => Signature::MetaImage,
        _ if start.starts_with(b"SIMPLE  =") => Signature::Fits,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Signature::Npy,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Signature::Tiff,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Signature::Compound,
        [0x89, b'P', b'N', b'G', ..] => Signature::Picture(ImageFormat::Png),
        [0xff, 0xd8, 0xff, 0xc0..=0xff, ..] => Signature::Picture(ImageFormat::Jpeg),
        [b'B', b'M', _, _, _, _, _, _, _, _, _, _, _, 0, 12..=124, 0, 0, 0, ..] => {
            Signature::Picture(ImageFormat::Bmp)
        }
        [b'{', ..] if ends_in(&["edf"]) => Signature::Edf,
        // Old files lack the mark.
        _ if start.get(208..212) == Some(b"MAP ") && start[..16].contains(&0)
            || ends_in(&["mrc", "mrcs", "st", "ali"]) =>
        {
            Signature::Mrc
        }
        // MATLAB and others put a block of their own first, which may be JSON.
        _ if hdf5::superblock(&file).is_some() => Signature::Hdf5,
        [b'{', ..] => Signature::Edf,
        _ => Signature::Other,
    })
}

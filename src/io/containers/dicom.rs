//! Reads frames from DICOM files: as they are, or packed as RLE or JPEG.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use backray_math::MAX_WIDTH;
use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_encoding::{Endianness, TransferSyntaxIndex};
use dicom_object::{DefaultDicomObject, OpenFileOptions};
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::limits::MAX_FRAMES;
use super::number::{Class, Number, Scaling};
use super::pages::{Decode, Images, Storage};
use crate::error::InFile;
use crate::{Error, Result};

/// All of a file that comes before its pixels.
pub(in crate::io) struct Header {
    object: DefaultDicomObject,
    /// The byte at which they start.
    end: u64,
}

/// Gives one byte at a time, so that the library takes no more than it parses.
struct Counted(BufReader<File>, u64);

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // It looks for the mark after the preamble in one read.
        let len = out.len().min(if self.1 == 0 { 132 } else { 1 });
        self.0.read(&mut out[..len]).inspect(|&count| self.1 += count as u64)
    }
}

fn damaged(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is truncated or damaged DICOM: {error}"))
}

impl Header {
    pub(in crate::io) fn open(path: &Path) -> Result<Self> {
        let mut file = Counted(BufReader::new(File::open(path).in_file(path)?), 0);
        let object = OpenFileOptions::new().read_until(tags::PIXEL_DATA).from_reader(&mut file);
        Ok(Self { object: object.map_err(|error| damaged(path, error))?, end: file.1 })
    }

    /// The finite numbers of an element, which has none if it is absent.
    pub(in crate::io) fn numbers(&self, tag: Tag) -> Vec<f64> {
        let all = self.object.get(tag).and_then(|element| element.to_multi_float64().ok());
        all.filter(|all| all.iter().all(|number| number.is_finite())).unwrap_or_default()
    }

    pub(in crate::io) fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).first().copied()
    }

    pub(in crate::io) fn text(&self, tag: Tag) -> Option<String> {
        Some(self.object.get(tag)?.to_str().ok()?.into())
    }
}

pub(super) fn open(path: &Path) -> Result<Vec<Images>> {
    let header = Header::open(path)?;
    let count = |tag: Tag| header.number(tag).map(|number| number as usize);
    let [Some(rows @ 1..=MAX_WIDTH), Some(columns @ 1..=MAX_WIDTH), Some(bits)] =
        [tags::ROWS, tags::COLUMNS, tags::BITS_ALLOCATED].map(count)
    else {
        return Err(Error::file(path, "it is DICOM, but holds no image"));
    };
    let frames = count(tags::NUMBER_OF_FRAMES).unwrap_or(1);
    if !(1..=MAX_FRAMES).contains(&frames) {
        return Err(damaged(path, format!("it claims {frames} frames")));
    }
    if !header
        .text(tags::PHOTOMETRIC_INTERPRETATION)
        .is_none_or(|kind| kind.starts_with("MONOCHROME"))
    {
        return Err(Error::file(path, "it is a colour picture; save it as grey"));
    }
    let syntax = TransferSyntaxRegistry.get(header.object.meta().transfer_syntax());
    let syntax = syntax.ok_or_else(|| damaged(path, "its transfer syntax is unknown"))?;
    let class =
        if count(tags::PIXEL_REPRESENTATION) == Some(1) { Class::Signed } else { Class::Unsigned };
    let number = Number::new(class, bits / 8, syntax.endianness() == Endianness::Big)
        .ok_or_else(|| Error::file(path, format!("its pixels of {bits} bits are not supported")))?;
    let scaling = Scaling {
        scale: header.number(tags::RESCALE_SLOPE).unwrap_or(1.0),
        zero: header.number(tags::RESCALE_INTERCEPT).unwrap_or(0.0),
        blank: None,
    };
    let scaling = Some(scaling).filter(|own| own.scale != 1.0 || own.zero != 0.0);
    if syntax.is_codec_free() {
        let len = path.metadata().in_file(path)?.len();
        let images = Images::plain(path, len, header.end, [frames, rows, columns], number)?;
        return Ok(vec![Images { scaling, ..images }]);
    }
    if syntax.pixel_data_reader().is_none() {
        return Err(Error::file(
            path,
            format!(
                "it is packed as {}, which is not read; save it unpacked, or as RLE or JPEG",
                syntax.name()
            ),
        ));
    }
    let kept = (frames > 1).then(Arc::default);
    let frame = |index: usize| {
        let packed = Packed {
            path: path.into(),
            index,
            rows,
            row_bytes: columns * number.bytes,
            kept: kept.clone(),
        };
        Images {
            scaling,
            ..Images::new(path, [1, rows, columns], number, Storage::Coded(Arc::new(packed)))
        }
    };
    Ok((0..frames).map(frame).collect())
}

struct Packed {
    path: PathBuf,
    index: usize,
    rows: usize,
    row_bytes: usize,
    /// The library reads a file whole, so one of several frames stays in memory, packed.
    kept: Option<Arc<OnceLock<Result<DefaultDicomObject, String>>>>,
}

impl Decode for Packed {
    fn read(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (path, own) = (&self.path, OnceLock::new());
        let object = self.kept.as_deref().unwrap_or(&own);
        let object =
            object.get_or_init(|| dicom_object::open_file(path).map_err(|error| error.to_string()));
        let object = object.as_ref().map_err(|error| damaged(path, error))?;
        let codec = TransferSyntaxRegistry.get(object.meta().transfer_syntax());
        let mut frame = Vec::new();
        if let Some(codec) = codec.and_then(|syntax| syntax.pixel_data_reader()) {
            // Its decoders trust the offsets in a file.
            let decode = std::panic::AssertUnwindSafe(|| {
                codec.decode_frame(object, self.index as u32, &mut frame)
            });
            let decoded = std::panic::catch_unwind(decode)
                .map_err(|_| damaged(path, "a frame cannot be unpacked"))?;
            decoded.map_err(|error| damaged(path, error))?;
        }
        if frame.len() != self.rows * self.row_bytes {
            return Err(damaged(path, "a frame has another size than its header gives"));
        }
        out.copy_from_slice(&frame[rows.start * self.row_bytes..rows.end * self.row_bytes]);
        Ok(())
    }
}

//! Reads the ordinary formats of pictures: PNG, BMP and JPEG.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backray_math::MAX_WIDTH;
use image::{ColorType, ImageDecoder, ImageFormat, ImageReader};

use super::number::{Class, Number};
use super::orientation::Orientation;
use super::pages::{Decode, Images, Storage};
use crate::error::InFile;
use crate::memory::zeros;
use crate::{Error, Result};

/// None of these formats packs tighter, so a header that claims more is false.
const BEST_RATIO: u64 = 1 << 16;

struct Picture {
    path: PathBuf,
    format: ImageFormat,
    columns: usize,
    /// The bytes of a grey level, and those of the whole decoded picture.
    level_bytes: usize,
    bytes: u64,
    colour: ColorType,
}

fn decoder(path: &Path, format: ImageFormat) -> Result<impl ImageDecoder> {
    let mut reader =
        ImageReader::with_format(BufReader::new(File::open(path).in_file(path)?), format);
    reader.no_limits();
    reader.into_decoder().map_err(|error| damaged(path, error))
}

fn damaged(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::file(path, format!("it is truncated or damaged: {error}"))
}

/// A JPEG decoder fills what is missing with grey, so the file's end is looked for.
fn has_jpeg_end(path: &Path, len: u64) -> std::io::Result<bool> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(len.saturating_sub(1024)))?;
    file.read_to_end(&mut tail)?;
    Ok(tail.windows(2).any(|pair| pair == [0xff, 0xd9]))
}

pub(super) fn open(path: &Path, format: ImageFormat) -> Result<Vec<Images>> {
    let mut decoder = decoder(path, format)?;
    let (columns, rows) = decoder.dimensions();
    let shape = [1, rows as usize, columns as usize];
    let (len, bytes) = (path.metadata().in_file(path)?.len(), decoder.total_bytes());
    if shape.iter().any(|side| !(1..=MAX_WIDTH).contains(side)) || bytes / BEST_RATIO > len {
        return Err(damaged(path, format!("its {len} bytes claim {rows} by {columns} pixels")));
    }
    if format == ImageFormat::Jpeg && !has_jpeg_end(path, len).in_file(path)? {
        return Err(damaged(path, "it has no end mark"));
    }
    let colour = decoder.color_type();
    let level_bytes = usize::from(colour.bytes_per_pixel() / colour.channel_count());
    let number = Number::new(Class::Unsigned, level_bytes, false).map(Number::native);
    let number = number.ok_or_else(|| Error::file(path, "its samples are not supported"))?;
    let tag = decoder.orientation().map_or(1, |orientation| orientation.to_exif().into());
    let picture =
        Picture { path: path.into(), format, columns: shape[2], level_bytes, bytes, colour };
    let images = Images::new(path, shape, number, Storage::Coded(Arc::new(picture)));
    Ok(vec![Images { orientation: Orientation::of_tag(tag), ..images }])
}

impl Decode for Picture {
    /// A palette comes as colours, so those are taken if they are all grey.
    fn read(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (path, size) = (&self.path, self.level_bytes);
        let decoder = decoder(path, self.format)?;
        if (decoder.total_bytes(), decoder.color_type()) != (self.bytes, self.colour) {
            return Err(Error::file(path, "it was changed during the run"));
        }
        let mut decoded = zeros(self.bytes as usize)?;
        decoder.read_image(&mut decoded).map_err(|error| damaged(path, error))?;
        let pitch = usize::from(self.colour.bytes_per_pixel());
        let wanted = &decoded[rows.start * self.columns * pitch..rows.end * self.columns * pitch];
        if pitch == size {
            out.copy_from_slice(wanted);
            return Ok(());
        }
        let channels = if self.colour.has_color() { 3 } else { 1 };
        for (out, pixel) in out.chunks_mut(size).zip(wanted.chunks(pitch)) {
            out.copy_from_slice(&pixel[..size]);
            if pixel.chunks(size).take(channels).any(|channel| channel != out) {
                return Err(Error::file(path, "it is a colour picture; save it as grey"));
            }
        }
        Ok(())
    }
}

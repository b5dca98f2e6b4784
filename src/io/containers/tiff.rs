//! Reads TIFF files.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, Tag};

use super::imagej;
use super::limits::MAX_FRAMES;
use super::number::{Class, Number};
use super::pages::{Decode, Images, Storage};
use crate::error::InFile;
use crate::{Error, Result};

type Reader = Decoder<BufReader<File>>;

/// No codec of TIFF's packs tighter, so a header that claims more is false.
const BEST_RATIO: u128 = 4096;

fn reader(path: &Path) -> Result<Reader> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (64 << 20, usize::MAX);
    let file = BufReader::new(File::open(path).in_file(path)?);
    Ok(Decoder::new(file).map_err(explain).in_file(path)?.with_limits(limits))
}

fn explain(error: tiff::TiffError) -> String {
    match error {
        tiff::TiffError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            "it is truncated".into()
        }
        error => error.to_string(),
    }
}

/// Every page of a file, thumbnails apart.
pub(in crate::io) fn open(path: &Path) -> Result<Vec<Images>> {
    let (mut reader, len) = (reader(path)?, path.metadata().in_file(path)?.len());
    let description = reader.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let declared = imagej::images(&description).in_file(path)?;
    let decoders = Arc::new(Decoders { path: path.into(), idle: Mutex::default() });
    let mut runs = Vec::new();
    for index in 0..MAX_FRAMES {
        if !matches!(reader.find_tag_unsigned::<u32>(Tag::NewSubfileType), Ok(Some(kind)) if kind & 1 == 1 && index > 0)
        {
            let (shape, number, offset) = page(&mut reader, len).in_file(path)?;
            runs.push(match offset {
                Some(offset) => Images::plain(path, len, offset, shape, number)?,
                None => Images {
                    path: path.into(),
                    shape,
                    number,
                    storage: Storage::Coded(decoders.clone(), index),
                },
            });
        }
        if !reader.more_images() {
            return match (declared, &runs[..]) {
                // Past 4 GB, ImageJ writes one directory and lets the images follow each other.
                (Some(images), [Images { storage: Storage::Plain(offset), shape, number, .. }]) => {
                    Ok(vec![Images::plain(
                        path,
                        len,
                        *offset,
                        [images, shape[1], shape[2]],
                        *number,
                    )?])
                }
                (Some(images), _) if images > runs.len() => Err(Error::file(
                    path,
                    format!("it declares {images} images and holds {}", runs.len()),
                )),
                _ => Ok(runs),
            };
        }
        reader.next_image().map_err(explain).in_file(path)?;
    }
    Err(Error::file(path, format!("it has more than {MAX_FRAMES} pages")))
}

/// The present page's shape and type, and where it starts if it is stored as it is.
fn page(reader: &mut Reader, len: u64) -> Result<([usize; 3], Number, Option<u64>), String> {
    let (columns, rows) = reader.dimensions().map_err(explain)?;
    let big_endian = reader.byte_order() == ByteOrder::BigEndian;
    let mut list = |tag| {
        reader.find_tag_unsigned_vec::<u64>(tag).map(Option::unwrap_or_default).map_err(explain)
    };
    let mut one = |tag| list(tag).map(|values| values.first().copied().unwrap_or(1));
    let samples = one(Tag::SamplesPerPixel)?;
    if samples != 1 {
        return Err(format!(
            "it is an RGB or other colour image, of {samples} samples a pixel; save it as grey"
        ));
    }
    let (bits, format, compression) =
        (one(Tag::BitsPerSample)?, one(Tag::SampleFormat)?, one(Tag::Compression)?);
    let inverted = one(Tag::PhotometricInterpretation)? == 0;
    let class =
        [Class::Unsigned, Class::Signed, Class::Float].get((format as usize).wrapping_sub(1));
    let number = class
        .filter(|_| bits % 8 == 0)
        .and_then(|&class| Number::new(class, bits as usize / 8, big_endian));
    let number =
        number.ok_or(format!("its samples of {bits} bits in format {format} are not supported"))?;
    if ![1, 5, 8, 32773, 32946].contains(&compression) {
        return Err(format!(
            "its compression, number {compression}, is not supported; LZW, Deflate and PackBits are"
        ));
    }

    let (mut offsets, mut counts) = (list(Tag::StripOffsets)?, list(Tag::StripByteCounts)?);
    let adjoining = |k: usize| {
        counts.get(k - 1).map(|count| count.wrapping_add(offsets[k - 1])) == Some(offsets[k])
    };
    let shape = [1, rows as usize, columns as usize];
    if compression == 1 && !offsets.is_empty() && (1..offsets.len()).all(adjoining) {
        return Ok((shape, number, Some(offsets[0])));
    }
    if offsets.is_empty() {
        (offsets, counts) = (list(Tag::TileOffsets)?, list(Tag::TileByteCounts)?);
    }
    let bytes = u128::from(rows) * u128::from(columns) * number.bytes as u128;
    if offsets.iter().zip(&counts).any(|(offset, count)| offset.saturating_add(*count) > len)
        || bytes > BEST_RATIO * u128::from(len)
    {
        return Err(format!(
            "it is truncated: {len} bytes cannot hold its image of {rows} by {columns}"
        ));
    }
    if inverted && number.class != Class::Unsigned {
        return Err(
            "it is compressed with white as zero, which is supported only for unsigned integers"
                .into(),
        );
    }
    Ok((shape, number, None))
}

/// Decodes the pages of one file, on any number of threads.
struct Decoders {
    path: PathBuf,
    /// A reader remembers where the pages are, which saves walking through them each time.
    idle: Mutex<Vec<Reader>>,
}

impl Decode for Decoders {
    fn read(&self, page: usize, out: &mut [u8]) -> Result<()> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut reader = kept.map_or_else(|| reader(&self.path), Ok)?;
        reader
            .seek_to_image(page)
            .and_then(|()| reader.read_image_bytes(out))
            .map_err(explain)
            .in_file(&self.path)?;
        // The decoder inverts these for display, but they are counts.
        if matches!(reader.find_tag_unsigned(Tag::PhotometricInterpretation), Ok(Some(0u16))) {
            out.iter_mut().for_each(|byte| *byte = !*byte);
        }
        if page >= 64 {
            idle().push(reader);
        }
        Ok(())
    }
}

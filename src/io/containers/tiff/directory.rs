//! Finds a TIFF file's images, and how each is stored.

use std::path::Path;
use std::sync::Arc;

use tiff::tags::{ByteOrder, Tag};

use super::description;
use super::strips::{Codec, Reader, Strips, explain, reader};
use crate::error::InFile;
use crate::io::containers::imagej;
use crate::io::containers::limits::{MAX_FRAMES, MAX_HEADER};
use crate::io::containers::number::{Class, Number};
use crate::io::containers::orientation::Orientation;
use crate::io::containers::pages::{Images, Storage};
use crate::{Error, Result};

/// No codec of TIFF's packs tighter, so a header that claims more is false.
const BEST_RATIO: u128 = 4096;

/// Every page of a file, thumbnails apart, and why it may have lost some.
pub(in crate::io) fn open(path: &Path) -> Result<(Vec<Images>, Option<String>)> {
    let (mut reader, len) = (reader(path)?, path.metadata().in_file(path)?.len());
    let mut scaling = None;
    let (mut runs, mut declared, mut is_binding) = (Vec::new(), 0, false);
    for index in 0..MAX_FRAMES {
        if !matches!(reader.find_tag_unsigned::<u32>(Tag::NewSubfileType), Ok(Some(kind)) if kind & 1 == 1 && index > 0)
        {
            let (mut run, text) = (page(&mut reader, path, len)?, text(&mut reader));
            let [_, rows, columns] = run.shape;
            // A page that is cut from a stack, or is one file of a set, has the whole's description.
            let is_single = index == 0 && !reader.more_images();
            let (is_imagej, is_packed) =
                (text.starts_with("ImageJ"), text.contains("\"truncated\": true"));
            let is_part = is_single
                && !is_imagej
                && !is_packed
                && u128::from(len)
                    < 2 * (rows as u128 * columns as u128 * run.number.bytes as u128)
                        + 1024
                        + text.len() as u128;
            let described = if is_part { "" } else { &text };
            let count = description::images(described, [rows, columns]).in_file(path)?.unwrap_or(1);
            // Large stacks have one directory, and the images follow each other.
            let is_alone = is_single || is_packed;
            if let (Storage::Plain(offset), true) = (&run.storage, is_alone) {
                run = Images::plain(path, len, *offset, [count, rows, columns], run.number)?;
            }
            if index == 0 && (is_imagej || !is_single) {
                (declared, is_binding) = (count, is_imagej);
            }
            if index == 0 {
                // ImageJ gives true signed samples that calibration only once it has offset them.
                scaling = imagej::calibration(&text)
                    .in_file(path)?
                    .filter(|_| run.number.class == Class::Unsigned);
            }
            let tag = reader.find_tag_unsigned(Tag::Orientation).ok().flatten();
            let orientation = tag
                .map(Orientation::of_tag)
                .or(runs.first().map(|first: &Images| first.orientation));
            runs.push(Images { scaling, orientation: orientation.unwrap_or_default(), ..run });
        }
        if !reader.more_images() {
            return match runs.iter().map(|run| run.shape[0]).sum::<usize>() {
                held if held < declared => {
                    let error = Error::file(
                        path,
                        format!("it declares {declared} images and holds {held}"),
                    );
                    // A stack that was thinned keeps its description.
                    if is_binding {
                        Err(error)
                    } else {
                        Ok((runs, Some(format!("{error}, so it may have been cut short"))))
                    }
                }
                _ => Ok((runs, None)),
            };
        }
        reader.next_image().map_err(explain).in_file(path)?;
    }
    Err(Error::file(path, format!("it has more than {MAX_FRAMES} pages")))
}

/// The start of the present page's description. TIFF asks for ASCII, and OME writes UTF-8.
fn text(reader: &mut Reader) -> String {
    let mut directory = reader.image_ifd();
    let len = directory.find_entry(Tag::ImageDescription).map_or(0, |entry| entry.count());
    let mut bytes = vec![0; len.min(MAX_HEADER) as usize];
    let _ = directory.find_tag_bytes(Tag::ImageDescription, &mut bytes, 0);
    String::from_utf8_lossy(&bytes).into()
}

fn page(reader: &mut Reader, path: &Path, len: u64) -> Result<Images> {
    let strips = layout(reader, path).in_file(path)?;
    let (shape, number) = ([1, strips.image[0], strips.image[1]], strips.number);
    let places = strips.places(reader.image_ifd())?;
    let adjoin = places.windows(2).all(|pair| pair[0].end == pair[1].start);
    let stored: u128 = places.iter().map(|place| u128::from(place.end - place.start)).sum();
    let bytes =
        |[rows, columns]: [usize; 2]| rows as u128 * columns as u128 * strips.bits as u128 / 8;
    if strips.is_plain() && adjoin && stored >= bytes(strips.image) {
        return Images::plain(path, len, places[0].start, shape, number);
    }
    let most = if strips.codec == Codec::None { stored } else { BEST_RATIO * u128::from(len) };
    if places.iter().any(|place| place.end > len)
        || bytes(strips.image).max(bytes(strips.block)) > most
    {
        let [rows, columns] = strips.image;
        let reason = format!(
            "it is truncated: its {stored} bytes of pixels cannot hold an image of {rows} by {columns}"
        );
        return Err(Error::file(path, reason));
    }
    Ok(Images::new(path, shape, number, Storage::Coded(Arc::new(strips))))
}

fn layout(reader: &mut Reader, path: &Path) -> Result<Strips, String> {
    let (columns, rows) = reader.dimensions().map_err(explain)?;
    let (image, big_endian) =
        ([rows as usize, columns as usize], reader.byte_order() == ByteOrder::BigEndian);
    let directory = reader.ifd_pointer().ok_or("it has no image")?;
    let mut tag = |tag| {
        let values = reader.find_tag_unsigned_vec::<u32>(tag).map_err(explain)?;
        Ok::<_, String>(values.and_then(|values| Some(*values.first()? as usize)))
    };
    if let Some(samples @ 2..) = tag(Tag::SamplesPerPixel)? {
        return Err(format!(
            "it is an RGB or other colour image, of {samples} samples a pixel; save it as grey"
        ));
    }
    let (bits, format) =
        (tag(Tag::BitsPerSample)?.unwrap_or(1), tag(Tag::SampleFormat)?.unwrap_or(1));
    let class = [Class::Unsigned, Class::Signed, Class::Float].get(format.wrapping_sub(1));
    let number = match (class, bits) {
        (Some(Class::Unsigned), 9..16) => {
            Number::new(Class::Unsigned, 2, false).map(Number::native)
        }
        (Some(&class), _) if bits % 8 == 0 => Number::new(class, bits / 8, big_endian),
        _ => None,
    };
    let number =
        number.ok_or(format!("its samples of {bits} bits in format {format} are not supported"))?;
    let codec = match tag(Tag::Compression)?.unwrap_or(1) {
        1 => Codec::None,
        5 => Codec::Lzw,
        8 | 32946 => Codec::Deflate,
        32773 => Codec::PackBits,
        other => {
            return Err(format!(
                "its compression, number {other}, is not supported; LZW, Deflate and PackBits are"
            ));
        }
    };
    if tag(Tag::FillOrder)? == Some(2) {
        return Err("its FillOrder puts the lowest bit first, which is not supported".into());
    }
    let tile = tag(Tag::TileLength)?.zip(tag(Tag::TileWidth)?).map(<[usize; 2]>::from);
    let strip = [tag(Tag::RowsPerStrip)?.unwrap_or(usize::MAX).min(image[0]), image[1]];
    let predictor = tag(Tag::Predictor)?.filter(|_| codec != Codec::None).unwrap_or(1);
    let (block, is_tiled) = (tile.unwrap_or(strip), tile.is_some());
    if block.contains(&0) || image.contains(&0) {
        return Err("it is empty".into());
    }
    Ok(Strips {
        path: path.into(),
        directory,
        image,
        block,
        is_tiled,
        bits,
        number,
        codec,
        predictor,
    })
}

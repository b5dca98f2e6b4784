//! Reads FITS files: headers of 80-letter cards in blocks of 2880 bytes, and big-endian pixels.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::limits::{MAX_FRAMES, MAX_HEADER};
use super::number::{Class, Number, Scaling};
use super::pages::Images;
use super::stack::Stack;
use crate::error::InFile;
use crate::{Error, Result};

const BLOCK: usize = 2880;
const CARD: usize = 80;

/// What one header says of the image after it.
#[derive(Debug)]
pub struct Header {
    pub shape: [usize; 3],
    number: Number,
    scaling: Option<Scaling>,
}

/// A card's value without its comment. Only cards that are needed are looked at, since real
/// files have others that break the rules.
fn value<'a>(cards: &'a [u8], key: &str) -> Option<&'a str> {
    let is_own = |card: &&[u8]| card[..8].trim_ascii_end() == key.as_bytes() && card[8] == b'=';
    let field = cards.chunks_exact(CARD).find(is_own)?[9..].split(|&byte| byte == b'/').next()?;
    Some(str::from_utf8(field).ok()?.trim_matches([' ', '\'']))
}

/// `None` if the header has no image.
pub fn parse_header(cards: &[u8]) -> Result<Option<Header>, String> {
    let number = |key: &str| {
        let parsed = value(cards, key)
            .map(|text| text.replace('D', "E").parse().ok().filter(|own: &f64| own.is_finite()));
        parsed.map(|own| own.ok_or(format!("its FITS header has no number for {key}"))).transpose()
    };
    let whole = |key: &str| {
        value(cards, key)
            .and_then(|text| text.parse::<i64>().ok())
            .ok_or(format!("its FITS header has no whole number for {key}"))
    };
    match value(cards, "XTENSION") {
        None | Some("IMAGE") => {}
        Some(_) if value(cards, "ZIMAGE").is_some() => {
            return Err("it is a compressed FITS file; unpack it with funpack".into());
        }
        Some(_) => return Ok(None),
    }
    let lengths = (1..=whole("NAXIS")?.min(999))
        .map(|axis| whole(&format!("NAXIS{axis}")).map(|len| len.max(0) as u64));
    let mut lengths = lengths.collect::<Result<Vec<_>, _>>()?;
    if lengths.is_empty() || lengths.contains(&0) {
        return Ok(None);
    }
    while lengths.len() > 3 && lengths.pop_if(|len| *len == 1).is_some() {}
    lengths.reverse();
    let bits = whole("BITPIX")?;
    let class = match bits {
        8 => Class::Unsigned,
        16 | 32 | 64 => Class::Signed,
        -32 | -64 => Class::Float,
        _ => return Err(format!("its BITPIX, {bits}, is none of FITS's")),
    };
    let stored = Number::new(class, bits.unsigned_abs() as usize / 8, true)
        .ok_or("its BITPIX is not supported")?;
    let (scale, zero, blank) =
        (number("BSCALE")?.unwrap_or(1.0), number("BZERO")?.unwrap_or(0.0), number("BLANK")?);
    let scaling = Some(Scaling { scale, zero, blank: blank.filter(|_| bits > 0) });
    Ok(Some(Header { shape: Stack::three_axes(&lengths)?, number: stored, scaling }))
}

/// The bytes that follow a header, whatever they hold, without their padding.
fn data_bytes(cards: &[u8]) -> Option<u64> {
    let whole = |key: &str| Some(value(cards, key)?.parse::<i64>().ok()?.unsigned_abs());
    let axes = whole("NAXIS")?.min(999);
    let mut lengths = (1..=axes).map(|axis| whole(&format!("NAXIS{axis}")));
    let values = lengths.try_fold(axes.min(1), |all, len| all.checked_mul(len?))?;
    values.checked_add(whole("PCOUNT").unwrap_or(0))?.checked_mul(whole("BITPIX")? / 8)
}

/// The cards up to the next END.
fn read_cards(file: &mut impl Read) -> Option<Vec<u8>> {
    let (mut cards, mut block) = (Vec::new(), [0; BLOCK]);
    while (cards.len() as u64) < MAX_HEADER {
        file.read_exact(&mut block).ok()?;
        cards.extend(block);
        if block.chunks(CARD).any(|card| card.starts_with(b"END     ")) {
            return Some(cards);
        }
    }
    None
}

/// Each image of a file, with its extension's name less any number.
fn images(path: &Path) -> Result<Vec<(String, Images)>> {
    let mut file = BufReader::new(File::open(path).in_file(path)?);
    let len = path.metadata().in_file(path)?.len();
    let (mut images, mut start) = (Vec::new(), 0);
    while images.len() < MAX_FRAMES {
        // Whatever follows the last extension is padding.
        let mut mark = [0; 8];
        file.seek(SeekFrom::Start(start)).in_file(path)?;
        if start > 0 && (file.read_exact(&mut mark).is_err() || &mark != b"XTENSION") {
            break;
        }
        file.seek(SeekFrom::Start(start)).in_file(path)?;
        let cards = read_cards(&mut file).ok_or_else(|| {
            Error::file(path, "it is truncated, or has a FITS header of over 1 MiB")
        })?;
        start += cards.len() as u64;
        if let Some(Header { shape, number, scaling }) = parse_header(&cards).in_file(path)? {
            let name = value(&cards, "EXTNAME")
                .unwrap_or_default()
                .replace(|c: char| !c.is_alphabetic(), "");
            images.push((
                name,
                Images { scaling, ..Images::plain(path, len, start, shape, number)? },
            ));
        }
        let Some(bytes) = data_bytes(&cards).filter(|&bytes| bytes < len) else { break };
        start += bytes.next_multiple_of(BLOCK as u64);
    }
    Ok(images)
}

/// The extensions that are a series of frames, or else the first image. Those that go with a frame,
/// such as its errors and its mask, have other names.
pub(in crate::io) fn open(path: &Path) -> Result<Vec<Images>> {
    let mut images = images(path)?;
    let Some((name, first)) = images.first() else {
        return Err(Error::file(path, "it has no image"));
    };
    // A primary image has no name of its own, and may be the first of the extensions' series.
    let (name, shape) = (name.clone(), first.shape);
    let second = images.get(1).map(|(name, _)| name.clone()).filter(|_| name.is_empty());
    images.retain(|(other, _)| *other == name || Some(other) == second.as_ref());
    let is_pair =
        images.len() == 2 && (name.is_empty() && images[1].0 != name || images[1].1.shape != shape);
    images.truncate(if is_pair { 1 } else { usize::MAX });
    Ok(images.into_iter().map(|(_, images)| images).collect())
}

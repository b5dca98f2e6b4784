//! Reads FITS files: headers of 80-letter cards in blocks of 2880 bytes, and big-endian pixels.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::limits::MAX_HEADER;
use super::number::{Class, Number, Scaling};
use super::pages::{Images, Storage};
use super::stack::Stack;
use crate::error::InFile;
use crate::{Error, Result};

const BLOCK: usize = 2880;
const CARD: usize = 80;

/// What one header says of the image after it.
#[derive(Debug)]
pub struct Header {
    pub shape: [usize; 3],
    scaling: Scaling,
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
        Some(_) => return Err("it holds a table, and no image".into()),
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
    let scaling = Scaling { stored, scale, zero, blank: blank.filter(|_| bits > 0) };
    Ok(Some(Header { shape: Stack::three_axes(&lengths)?, scaling }))
}

/// The first image of a file.
pub(in crate::io) fn open(path: &Path) -> Result<Vec<Images>> {
    let (file, len) = (File::open(path).in_file(path)?, path.metadata().in_file(path)?.len());
    let (mut file, mut cards, mut start) = (BufReader::new(file).take(MAX_HEADER), Vec::new(), 0);
    loop {
        let mut block = [0; BLOCK];
        let ended = |_| {
            Error::file(path, "it has no image, is truncated, or has over 1 MiB of FITS headers")
        };
        file.read_exact(&mut block).map_err(ended)?;
        cards.extend(block);
        start += BLOCK as u64;
        if block.chunks(CARD).any(|card| card.starts_with(b"END     "))
            && let Some(Header { shape, scaling }) =
                parse_header(&std::mem::take(&mut cards)).in_file(path)?
        {
            let stored = Images::plain(path, len, start, shape, scaling.stored)?;
            return Ok(vec![Images {
                number: scaling.result(),
                storage: Storage::Scaled(start, scaling),
                ..stored
            }]);
        }
    }
}

//! Reads the ESRF data format: a text header in braces, then the pixels, any number of times.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

use super::limits::{MAX_FRAMES, MAX_HEADER};
use super::number::{Class, Number};
use super::pages::Images;
use crate::error::InFile;
use crate::{Error, Result};

/// What one header says.
#[derive(Debug, PartialEq)]
pub struct Header {
    pub shape: [usize; 3],
    /// The bytes that follow it, padding included.
    pub size: u64,
    pub(in crate::io) number: Number,
}

/// The value after `key =` among entries that end in semicolons or line breaks.
pub(in crate::io) fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let entries = text.split([';', '\n', '\r', '{', '}']).filter_map(|entry| entry.split_once('='));
    entries
        .map(|(k, v)| (k.trim(), v.trim()))
        .find(|(k, _)| k.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

/// Reads the text between the braces.
pub fn parse_header(text: &str) -> Result<Header, String> {
    let word = |key: &str| value(text, key).map(str::to_lowercase);
    let count = |key: &str, absent: Option<usize>| {
        value(text, key)
            .map_or(absent, |value| value.parse().ok())
            .ok_or(format!("its EDF header has no whole number for {key}"))
    };
    if let Some(how) = word("Compression").filter(|how| !how.starts_with("no")) {
        return Err(format!("it is compressed with {how}, which is not supported in EDF"));
    }
    let kind = word("DataType").ok_or("its EDF header has no DataType")?;
    // A long is 32 bits here, whatever the machine that wrote it.
    let (class, bytes) = match kind.as_str() {
        "float" | "floatvalue" | "floatieee32" | "float32" | "real" => (Class::Float, 4),
        "double" | "doublevalue" | "floatieee64" | "doubleieee64" => (Class::Float, 8),
        _ => {
            let class = if kind.starts_with("un") { Class::Unsigned } else { Class::Signed };
            let bytes = match kind.trim_start_matches("un").strip_prefix("signed") {
                Some("byte" | "char" | "8") => 1,
                Some("short" | "shortinteger" | "16") => 2,
                Some("integer" | "long" | "32") => 4,
                Some("64") => 8,
                _ => 0,
            };
            (class, bytes)
        }
    };
    let big_endian = match word("ByteOrder").as_deref() {
        Some("highbytefirst") => true,
        Some("lowbytefirst") => false,
        _ if bytes <= 1 => false,
        _ => return Err("its EDF header does not give the ByteOrder".into()),
    };
    let number = Number::new(class, bytes, big_endian)
        .ok_or(format!("its DataType, {kind}, is not supported"))?;
    let shape = [count("Dim_3", Some(1))?, count("Dim_2", Some(1))?, count("Dim_1", None)?];
    let needed = shape.iter().fold(bytes, |all, &n| all.saturating_mul(n));
    let size = count("Size", Some(needed))?;
    // Some writers count a long as this machine does.
    let number = match Number::new(class, 8, big_endian) {
        Some(wide)
            if kind.ends_with("long") && needed > 512 && needed.checked_mul(2) == Some(size) =>
        {
            wide
        }
        _ => number,
    };
    if size < needed {
        return Err(format!(
            "its EDF header gives a Size of {size} for pixels that need {needed} bytes"
        ));
    }
    Ok(Header { shape, size: size as u64, number })
}

pub(in crate::io) fn open(path: &Path) -> Result<Vec<Images>> {
    let mut file = BufReader::new(File::open(path).in_file(path)?);
    let (len, mut runs) = (path.metadata().in_file(path)?.len(), Vec::new());
    while runs.len() < MAX_FRAMES {
        let mut header = Vec::new();
        (&mut file).take(MAX_HEADER).read_until(b'}', &mut header).in_file(path)?;
        if !runs.is_empty() && header.iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0) {
            break;
        }
        // A brace inside a value is not the end: that one stands last on its line.
        while !header.ends_with(b"}\n") && !header.ends_with(b"}\r\n") {
            let room = MAX_HEADER - header.len() as u64;
            if (&mut file).take(room).read_until(b'\n', &mut header).in_file(path)? == 0 {
                return Err(Error::file(
                    path,
                    "it is truncated, or its EDF header is longer than 1 MiB",
                ));
            }
        }
        let Header { shape, size, number } =
            parse_header(&String::from_utf8_lossy(&header)).in_file(path)?;
        let start = file.stream_position().in_file(path)?;
        runs.push(Images::plain(path, len, start, shape, number)?);
        file.seek(std::io::SeekFrom::Start(start.saturating_add(size).min(len))).in_file(path)?;
    }
    Ok(runs)
}

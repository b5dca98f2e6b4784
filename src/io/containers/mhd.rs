//! Reads MetaImage: raw frames that a short text describes, in its own file or in theirs.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::limits::{MAX_FRAMES, MAX_HEADER};
use super::number::{Class, Number, Scaling};
use super::pages::Images;
use super::stack::Stack;
use super::text;
use crate::error::InFile;
use crate::{Error, Result};

const DATA: &str = "ElementDataFile";

pub(in crate::io) struct Header {
    path: PathBuf,
    fields: Vec<(String, String)>,
    /// The lines after the last key, and the byte at which they start.
    rest: Vec<String>,
    end: u64,
}

impl Header {
    pub(in crate::io) fn open(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_HEADER).read_to_end(&mut bytes))
            .in_file(path)?;
        let decoded = encoding_rs::UTF_8.decode(&bytes).0;
        let (mut lines, mut fields) = (text::lines(&decoded), Vec::new());
        for (key, value) in lines.by_ref().filter_map(|line| line.split_once('=')) {
            fields.push((key.trim().to_owned(), value.trim().to_owned()));
            if key.trim() == DATA {
                break;
            }
        }
        let last = bytes.windows(DATA.len()).position(|key| key == DATA.as_bytes()).unwrap_or(0);
        let end =
            last + bytes[last..].split(|&byte| byte == b'\n').next().map_or(0, <[u8]>::len) + 1;
        let rest = lines.filter(|line| !line.is_empty()).map(String::from).collect();
        Ok(Self { path: path.into(), fields, rest, end: end as u64 })
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(own, _)| own == key).map(|(_, value)| &**value)
    }

    fn need(&self, key: &str) -> Result<&str> {
        self.text(key)
            .ok_or_else(|| Error::file(&self.path, format!("its MetaImage header has no {key}")))
    }

    fn is_set(&self, key: &str) -> bool {
        self.text(key).is_some_and(|value| value.starts_with(['T', 't', '1']))
    }

    /// There are none for a key that is absent.
    pub(in crate::io) fn numbers(&self, key: &str) -> Result<Vec<f64>> {
        let value = self.text(key).unwrap_or_default();
        let all: Option<_> = value.split_whitespace().map(text::number).collect();
        all.ok_or_else(|| {
            Error::file(&self.path, format!("its {key} is {}, and no numbers", text::shown(value)))
        })
    }

    fn number(&self) -> Result<Number> {
        let name = self.need("ElementType")?;
        let kind = name.trim_start_matches("MET_");
        let (class, bytes) = match kind.trim_start_matches('U') {
            "CHAR" => (Class::Signed, 1),
            "SHORT" => (Class::Signed, 2),
            "INT" | "LONG" => (Class::Signed, 4),
            "LONG_LONG" => (Class::Signed, 8),
            "FLOAT" => (Class::Float, 4),
            "DOUBLE" => (Class::Float, 8),
            _ => (Class::Float, 0),
        };
        let class = if kind.starts_with('U') { Class::Unsigned } else { class };
        let is_big = self.is_set("BinaryDataByteOrderMSB") || self.is_set("ElementByteOrderMSB");
        Number::new(class, bytes, is_big).ok_or_else(|| {
            Error::file(
                &self.path,
                format!("its ElementType, {}, is not supported", text::shown(name)),
            )
        })
    }

    /// The files of its frames: one, a list, or a pattern such as `frame%03d.raw 1 360 1`.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let value = self.need(DATA)?;
        let words = Vec::from_iter(value.split_whitespace());
        let counter =
            Vec::from_iter(words.iter().skip(1).map_while(|word| word.parse::<usize>().ok()));
        let pattern = words.first().and_then(|word| word.split_once('%'));
        let pattern = pattern.and_then(|(start, rest)| Some((start, rest.split_once('d')?)));
        let names = match (pattern, &counter[..]) {
            _ if value.eq_ignore_ascii_case("LOCAL") => return Ok(vec![self.path.clone()]),
            _ if words.first() == Some(&"LIST") => self.rest.clone(),
            (Some((start, (digits, end))), &[first, last, step @ 1..=usize::MAX]) => {
                let width = digits.parse::<u8>().map_or(0, usize::from);
                let numbers = (first..=last).step_by(step).take(MAX_FRAMES);
                numbers.map(|number| format!("{start}{number:0width$}{end}")).collect()
            }
            _ => vec![value.into()],
        };
        Ok(names.iter().map(|name| self.path.with_file_name(name.replace('\\', "/"))).collect())
    }
}

pub(super) fn open(path: &Path) -> Result<Vec<Images>> {
    let header = Header::open(path)?;
    let wrong = |why: &str| Err(Error::file(path, why));
    let first = |key: &str| header.numbers(key).map(|all| all.first().copied());
    header.need("DimSize")?;
    let sides = Vec::from_iter(header.numbers("DimSize")?.iter().rev().map(|&side| side as u64));
    let [frames, rows, columns] = Stack::three_axes(&sides).in_file(path)?;
    let (number, files) = (header.number()?, header.files()?);
    if header.is_set("CompressedData")
        || header.text("BinaryData").is_some() && !header.is_set("BinaryData")
    {
        return wrong("its frames are compressed, or text; save them raw");
    } else if first("ElementNumberOfChannels")?.is_some_and(|channels| channels != 1.0) {
        return wrong("it has several channels; save one");
    } else if files.is_empty() || frames % files.len() > 0 {
        return wrong(&format!("it names {} files for {frames} frames", files.len()));
    }
    let scale = first("ElementToIntensityFunctionSlope")?;
    let zero = first("ElementToIntensityFunctionOffset")?;
    let scaling = scale.or(zero).map(|_| Scaling {
        scale: scale.unwrap_or(1.0),
        zero: zero.unwrap_or(0.0),
        blank: None,
    });
    let shape = [frames / files.len(), rows, columns];
    let bytes = shape.iter().fold(number.bytes as u64, |all, &len| all.saturating_mul(len as u64));
    let skipped = first("HeaderSize")?;
    let run = |file: &PathBuf| {
        let len = file.metadata().in_file(file)?.len();
        let offset = match skipped {
            Some(..0.0) => len.saturating_sub(bytes),
            Some(skipped @ 1.0..) => skipped as u64,
            _ if file == path => header.end,
            _ if len > bytes => {
                let reason = format!(
                    "it has {len} bytes, and {} describes {bytes}; check its DimSize, ElementType and HeaderSize",
                    path.display()
                );
                return Err(Error::file(file, reason));
            }
            _ => 0,
        };
        Ok(Images { scaling, ..Images::plain(file, len, offset, shape, number)? })
    };
    files.iter().map(run).collect()
}

//! What an array's JSON says, in the same terms for both versions.
//!
//! zarrs, which describes the volumes that are written, has Blosc and zstd only from C. HDF5's
//! filters are the same streams.

use std::path::Path;

use rust_hdf5::format::messages::filter::{
    FILTER_BLOSC, FILTER_BZIP2, FILTER_DEFLATE, FILTER_ZSTD,
};
use serde_json::Value;

use crate::Result;
use crate::error::InFile;
use crate::io::containers::limits::MAX_HEADER;
use crate::io::containers::number::{Class, Number, Scaling};
use crate::io::containers::text;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip,
    Filter(u16),
    /// Four bytes at the end.
    Checksum,
}

/// Chunks that share a file, which has a table of their places.
pub(super) struct Shards {
    pub(super) shape: Vec<u64>,
    pub(super) table_is_first: bool,
    pub(super) table_has_checksum: bool,
}

pub(super) struct Metadata {
    pub(super) shape: Vec<u64>,
    pub(super) chunk: Vec<u64>,
    pub(super) shards: Option<Shards>,
    /// The axes as a chunk stores them, with the slowest first.
    pub(super) order: Vec<usize>,
    pub(super) number: Number,
    pub(super) scaling: Option<Scaling>,
    /// In the order in which they were applied.
    pub(super) codecs: Vec<Codec>,
    /// What a chunk holds that has no file.
    pub(super) fill: f64,
    /// What a chunk's name starts with, and what parts its indices.
    pub(super) prefix: Option<&'static str>,
    pub(super) separator: String,
    pub(super) unit: Option<String>,
}

fn json(path: &Path) -> Result<Value> {
    // A group's may hold a volume's record.
    let bytes = text::read(path, 16 * MAX_HEADER)?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| format!("it is not JSON: {error}"))
        .in_file(path)
}

pub(super) fn is_array(folder: &Path) -> Result<bool> {
    let path = folder.join("zarr.json");
    Ok(if path.is_file() {
        json(&path)?["node_type"] == "array"
    } else {
        folder.join(".zarray").is_file()
    })
}

impl Metadata {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let [newer, older, attributes] =
            ["zarr.json", ".zarray", ".zattrs"].map(|name| folder.join(name));
        if newer.is_file() {
            return Self::of_version_3(&json(&newer)?).in_file(&newer);
        }
        let attributes = if attributes.is_file() { json(&attributes)? } else { Value::Null };
        Self::of_version_2(&json(&older)?, &attributes).in_file(&older)
    }

    /// With what both versions say alike.
    fn new(fields: &Value, attributes: &Value, number: Option<Number>) -> Result<Self, String> {
        let shape = lengths(&fields["shape"], None)?;
        let [scale, zero] = ["scale_factor", "add_offset"].map(|name| attributes[name].as_f64());
        Ok(Self {
            order: (0..shape.len()).collect(),
            shape,
            chunk: Vec::new(),
            shards: None,
            number: number.ok_or("its type is not a real number")?,
            scaling: scale.or(zero).map(|_| Scaling {
                scale: scale.unwrap_or(1.0),
                zero: zero.unwrap_or(0.0),
                blank: None,
            }),
            codecs: Vec::new(),
            fill: fields["fill_value"].as_f64().unwrap_or(f64::NAN),
            prefix: None,
            separator: ".".into(),
            unit: attributes["units"].as_str().map(String::from),
        })
    }

    fn of_version_2(fields: &Value, attributes: &Value) -> Result<Self, String> {
        let number = match fields["dtype"].as_str().unwrap_or_default().as_bytes() {
            &[order, letter, digit @ b'1'..=b'8'] => class(letter)
                .and_then(|class| Number::new(class, (digit - b'0').into(), order == b'>')),
            _ => None,
        };
        let mut array = Self::new(fields, attributes, number)?;
        array.chunk = lengths(&fields["chunks"], Some(array.shape.len()))?;
        if fields["order"] == "F" {
            array.order.reverse();
        }
        if fields["dimension_separator"] == "/" {
            array.separator = "/".into();
        }
        for stage in
            fields["filters"].as_array().into_iter().flatten().chain([&fields["compressor"]])
        {
            array.codecs.extend(stage["id"].as_str().map(codec).transpose()?);
        }
        Ok(array)
    }

    fn of_version_3(fields: &Value) -> Result<Self, String> {
        let kind = fields["data_type"].as_str().unwrap_or_default();
        let bits: usize = kind.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0);
        let number = |is_big| Number::new(class(kind.bytes().next()?)?, bits / 8, is_big);
        let mut array = Self::new(fields, &fields["attributes"], number(false))?;
        let axes = Some(array.shape.len());
        array.chunk = lengths(&fields["chunk_grid"]["configuration"]["chunk_shape"], axes)?;
        let names = &fields["chunk_key_encoding"];
        array.prefix = (names["name"] != "v2").then_some("c");
        let is_nested = names["configuration"]["separator"]
            .as_str()
            .map_or(array.prefix.is_some(), |own| own == "/");
        array.separator = if is_nested { "/" } else { "." }.into();

        let mut stages = &fields["codecs"];
        if stages[0]["name"] == "sharding_indexed" && stages[1].is_null() {
            let options = &stages[0]["configuration"];
            let shape =
                std::mem::replace(&mut array.chunk, lengths(&options["chunk_shape"], axes)?);
            if shape.iter().zip(&array.chunk).any(|(shard, chunk)| shard % chunk > 0) {
                return Err("its shards do not hold whole chunks".into());
            }
            array.shards = Some(Shards {
                shape,
                table_is_first: options["index_location"] == "start",
                table_has_checksum: options["index_codecs"][1]["name"] == "crc32c",
            });
            stages = &options["codecs"];
        }
        for stage in stages.as_array().into_iter().flatten() {
            let options = &stage["configuration"];
            match stage["name"].as_str().unwrap_or_default() {
                "bytes" => {
                    array.number = number(options["endian"] == "big").unwrap_or(array.number)
                }
                "transpose" => {
                    let order: Vec<usize> =
                        serde_json::from_value(options["order"].clone()).unwrap_or_default();
                    if order.len() != array.order.len()
                        || !array.order.iter().all(|axis| order.contains(axis))
                    {
                        return Err("its transposition is no order of its axes".into());
                    }
                    array.order = order.iter().map(|&place| array.order[place]).collect();
                }
                name => array.codecs.push(codec(name.trim_start_matches("numcodecs."))?),
            }
        }
        Ok(array)
    }
}

fn class(letter: u8) -> Option<Class> {
    let classes = [(b'u', Class::Unsigned), (b'i', Class::Signed), (b'f', Class::Float)];
    classes.into_iter().find(|(own, _)| *own == letter).map(|(_, class)| class)
}

fn lengths(value: &Value, axes: Option<usize>) -> Result<Vec<u64>, String> {
    let is_sound = |all: &Vec<u64>| !all.contains(&0) && axes.is_none_or(|axes| all.len() == axes);
    serde_json::from_value(value.clone()).ok().filter(is_sound).ok_or_else(|| {
        format!("{} is not a shape that it can have", text::shown(&value.to_string()))
    })
}

fn codec(name: &str) -> Result<Codec, String> {
    Ok(match name {
        "gzip" => Codec::Gzip,
        "zlib" => Codec::Filter(FILTER_DEFLATE),
        "zstd" => Codec::Filter(FILTER_ZSTD),
        "blosc" => Codec::Filter(FILTER_BLOSC),
        "bz2" => Codec::Filter(FILTER_BZIP2),
        "crc32c" => Codec::Checksum,
        _ => {
            return Err(format!(
                "its codec {} is not read; Blosc, zstd, gzip, zlib and bz2 are",
                text::shown(name)
            ));
        }
    })
}

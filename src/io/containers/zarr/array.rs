//! An array's chunks, as frames.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use rust_hdf5::format::messages::filter::{Filter, FilterPipeline, reverse_filters_masked_bounded};

use super::metadata::{Codec, Metadata};
use crate::error::InFile;
use crate::frames::{Frames, Sample};
use crate::io::containers::folder;
use crate::io::containers::limits::MAX_FRAMES;
use crate::io::containers::number::Number;
use crate::io::containers::stack::Stack;
use crate::io::containers::table::List;
use crate::memory::zeros;
use crate::{Error, Result, disk, units};

/// A chunk is decoded whole, so it may have at most this many bytes.
const MOST_CHUNK: u64 = 16 << 30;

pub(in crate::io) struct Array {
    folder: PathBuf,
    metadata: Metadata,
    /// Which of its axes the frames, rows and columns are along. Any other has one entry.
    axes: [Option<usize>; 3],
}

impl Array {
    pub(in crate::io) fn open(folder: &Path) -> Result<Self> {
        let metadata = Metadata::open(folder)?;
        let mut axes = Vec::from_iter(0..metadata.shape.len());
        // OME's images have five.
        while let (4.., Some(place)) =
            (axes.len(), axes.iter().position(|&axis| metadata.shape[axis] == 1))
        {
            axes.remove(place);
        }
        Stack::three_axes(&Vec::from_iter(axes.iter().map(|&axis| metadata.shape[axis])))
            .in_file(folder)?;
        let bytes = metadata
            .chunk
            .iter()
            .fold(metadata.number.bytes as u64, |all, &len| all.saturating_mul(len));
        if bytes > MOST_CHUNK {
            return Err(Error::file(folder, "its chunks are larger than 16 GiB"));
        }
        let axes = [3, 2, 1].map(|back| axes.len().checked_sub(back).map(|place| axes[place]));
        Ok(Self { folder: folder.into(), metadata, axes })
    }

    /// One of `values` for the frames, the rows and the columns.
    fn along(&self, values: &[u64]) -> [usize; 3] {
        self.axes.map(|axis| axis.map_or(1, |axis| values[axis] as usize))
    }

    pub(in crate::io) fn has_images(&self) -> bool {
        self.axes[1].is_some()
    }

    fn meant(&self) -> Number {
        let Metadata { number, scaling, .. } = self.metadata;
        scaling.map_or(number, |scaling| scaling.result(number))
    }

    pub(in crate::io) fn stack(self) -> Result<Stack> {
        let (mut files, mut pending) = (Vec::new(), vec![(self.folder.clone(), 0)]);
        while let Some((path, depth)) = pending.pop() {
            match path.is_dir() && depth <= self.metadata.shape.len() {
                true => {
                    pending.extend(folder::list(&path)?.into_iter().map(|inner| (inner, depth + 1)))
                }
                false => files.push(path),
            }
        }
        files.sort();
        Ok(Stack {
            number: self.meant(),
            is_flat: self.axes[0].is_none(),
            order: None,
            name: self.folder.display().to_string(),
            format: "Zarr",
            files,
            doubt: None,
            orientation: Default::default(),
            times: None,
            frames: Arc::new(self),
        })
    }

    pub(in crate::io) fn list(&self) -> Result<List> {
        let [1, 1, count @ ..=MAX_FRAMES] = self.shape() else {
            return Err(Error::file(
                &self.folder,
                format!("it is not a list of at most {MAX_FRAMES} numbers"),
            ));
        };
        let Metadata { number, scaling, fill, ref unit, .. } = self.metadata;
        let (len, mut values) = (self.along(&self.metadata.chunk)[2], Vec::new());
        for index in 0..count.div_ceil(len) {
            let raw = self.chunk([0, 0, index])?;
            values
                .extend(raw.map_or_else(|| vec![fill; len.min(count)], |raw| number.to_f64(&raw)));
        }
        values.truncate(count);
        if let Some(scaling) = scaling {
            values.iter_mut().for_each(|value| *value = scaling.zero + scaling.scale * *value);
        }
        Ok(List { values, unit: unit.as_deref().and_then(units::angle_unit) })
    }

    /// A chunk's stored numbers, unless it was never written.
    fn chunk(&self, place: [usize; 3]) -> Result<Option<Vec<u8>>> {
        let Metadata { chunk, shards, prefix, separator, number, codecs, .. } = &self.metadata;
        let index = |axis: usize| {
            self.axes.iter().position(|&own| own == Some(axis)).map_or(0, |k| place[k] as u64)
        };
        let (mut parts, mut entry, mut entries) =
            (Vec::from_iter(prefix.map(String::from)), 0u64, 1u64);
        for (axis, len) in chunk.iter().enumerate() {
            let count = shards.as_ref().map_or(1, |shards| shards.shape[axis] / len);
            parts.push((index(axis) / count).to_string());
            entry = entry.saturating_mul(count).saturating_add(index(axis) % count);
            entries = entries.saturating_mul(count);
        }
        let path = self.folder.join(parts.join(separator));
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.in_file(&path)?,
        };
        let damaged = |why: &dyn std::fmt::Display| {
            Error::file(&path, format!("it is truncated or damaged: {why}"))
        };
        let len = file.metadata().in_file(&path)?.len();
        let mut span = [0, len];
        if let Some(shards) = shards {
            let table =
                entries.saturating_mul(16).saturating_add(4 * u64::from(shards.table_has_checksum));
            let end =
                len.checked_sub(table).ok_or_else(|| damaged(&"it has no table of chunks"))?;
            let at = if shards.table_is_first { 0 } else { end } + 16 * entry;
            disk::read_at(&file, at, bytemuck::cast_slice_mut(&mut span)).in_file(&path)?;
            if span == [u64::MAX; 2] {
                return Ok(None);
            } else if span[0].saturating_add(span[1]) > len {
                return Err(damaged(&"a chunk lies past its end"));
            }
        }
        let mut bytes = zeros(span[1] as usize)?;
        disk::read_at(&file, span[0], &mut bytes).in_file(&path)?;
        let whole = chunk.iter().product::<u64>() as usize * number.bytes;
        for &codec in codecs.iter().rev() {
            bytes = decoded(codec, bytes, 2 * whole + 1024).map_err(|error| damaged(&error))?;
        }
        if bytes.len() != whole {
            return Err(damaged(&format!(
                "it holds {} bytes, and a chunk has {whole}",
                bytes.len()
            )));
        }
        Ok(Some(bytes))
    }
}

fn decoded(codec: Codec, mut bytes: Vec<u8>, most: usize) -> io::Result<Vec<u8>> {
    match codec {
        Codec::Gzip => {
            let mut plain = Vec::new();
            MultiGzDecoder::new(&bytes[..]).take(most as u64).read_to_end(&mut plain).map(|_| plain)
        }
        Codec::Filter(id) => {
            let filters = vec![Filter { id, flags: 0, cd_values: Vec::new(), name: None }];
            reverse_filters_masked_bounded(&FilterPipeline { filters }, &bytes, 0, most)
                .map_err(io::Error::other)
        }
        Codec::Checksum => {
            let stated = bytes.split_off(bytes.len().saturating_sub(4));
            let is_right = stated == crc32c::crc32c(&bytes).to_le_bytes();
            is_right.then_some(bytes).ok_or_else(|| io::Error::other("its checksum is wrong"))
        }
    }
}

impl Frames for Array {
    fn shape(&self) -> [usize; 3] {
        self.along(&self.metadata.shape)
    }

    fn sample(&self) -> Sample {
        self.meant().sample()
    }

    fn granule(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.along(&self.metadata.chunk)[axis].min(self.shape()[axis]))
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let Metadata { number, scaling, fill, ref order, ref chunk, .. } = self.metadata;
        let mut strides = vec![0; chunk.len()];
        order.iter().rev().fold(number.bytes as u64, |stride, &axis| {
            strides[axis] = stride;
            stride * chunk[axis]
        });
        let (sides, strides, sample) = (self.along(chunk), self.along(&strides), self.sample());
        let wanted = [frames, rows, 0..self.shape()[2]];
        let blank = match sample {
            Sample::U16 => (fill as u16).to_ne_bytes().to_vec(),
            Sample::F32 => (scaling.map_or(fill, |own| own.zero + own.scale * fill) as f32)
                .to_ne_bytes()
                .to_vec(),
        };
        let touched = |k: usize| wanted[k].start / sides[k]..wanted[k].end.div_ceil(sides[k]);
        let places = touched(0)
            .flat_map(|a| touched(1).flat_map(move |b| touched(2).map(move |c| [a, b, c])));
        for place in places {
            let stored = self.chunk(place)?;
            let [frames, rows, columns] = [0, 1, 2].map(|k| {
                wanted[k].start.max(place[k] * sides[k])
                    ..wanted[k].end.min((place[k] + 1) * sides[k])
            });
            for (frame, row) in frames.flat_map(|frame| rows.clone().map(move |row| (frame, row))) {
                let line = (frame - wanted[0].start) * wanted[1].len() + row - wanted[1].start;
                let out = &mut out[(line * wanted[2].end + columns.start) * sample.bytes()..]
                    [..columns.len() * sample.bytes()];
                let Some(stored) = &stored else {
                    out.chunks_mut(blank.len()).for_each(|out| out.copy_from_slice(&blank));
                    continue;
                };
                let start = &stored[frame % sides[0] * strides[0] + row % sides[1] * strides[1]..];
                let gathered: Vec<u8>;
                let raw = if strides[2] == number.bytes {
                    &start[..columns.len() * number.bytes]
                } else {
                    gathered = (0..columns.len())
                        .flat_map(|column| &start[column * strides[2]..][..number.bytes])
                        .copied()
                        .collect();
                    &gathered
                };
                match scaling {
                    Some(scaling) => scaling.convert(number, raw, sample, out),
                    None if number.is(sample) => out.copy_from_slice(raw),
                    None => number.convert(raw, sample, out),
                }
            }
        }
        Ok(())
    }
}

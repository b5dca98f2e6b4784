//! Writes OME-Zarr 0.5. No chunk spans two slices, so jobs never share a file, and each level of
//! the pyramid halves y and x.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::files::{write_file, write_shared};
use super::{Header, Sink};
use crate::disk;
use crate::error::InFile;
use crate::frames::pieces;
use crate::memory::zeros;
use crate::settings::DataType;
use crate::{Error, Result};

const MOST_CHUNK: usize = 1024;
/// Levels are added until a side is at most this.
const SMALLEST: usize = 128;

pub(super) struct Pyramid {
    folder: PathBuf,
    dtype: DataType,
    /// Each level's height and width.
    levels: Vec<[usize; 2]>,
}

/// Even chunks, since those at the edge are stored whole.
fn chunk(level: [usize; 2]) -> [usize; 2] {
    level.map(|len| len.div_ceil(len.div_ceil(MOST_CHUNK)))
}

impl Pyramid {
    /// It writes nothing yet.
    pub(super) fn new(folder: &Path, header: &Header) -> Self {
        let halve = |level: &[usize; 2]| {
            (level[0].max(level[1]) > SMALLEST).then(|| level.map(|len| len.div_ceil(2)))
        };
        let levels =
            std::iter::successors(Some([header.shape[1], header.shape[2]]), halve).collect();
        Self { folder: folder.into(), dtype: header.dtype, levels }
    }

    /// Whether each level says what it is.
    pub(super) fn is_described(&self) -> bool {
        let read = |level: usize| {
            fs::read(self.folder.join(format!("{level}/zarr.json"))).unwrap_or_default()
        };
        (0..self.levels.len()).all(|level| serde_json::from_slice::<Value>(&read(level)).is_ok())
    }

    pub(super) fn open(folder: &Path, header: &Header) -> Result<Self> {
        let Self { levels, .. } = Self::new(folder, header);
        let (voxel, mut datasets) = (header.voxel.unwrap_or(1.0), Vec::new());
        for (number, &[height, width]) in levels.iter().enumerate() {
            let ([rows, columns], path) = (chunk([height, width]), folder.join(number.to_string()));
            let array = json!({
                "zarr_format": 3,
                "node_type": "array",
                "shape": [header.shape[0], height, width],
                "data_type": (["float32", "uint16", "uint8"][header.dtype as usize]),
                "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, rows, columns]}},
                "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
                "fill_value": 0,
                "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
                "dimension_names": ["z", "y", "x"],
            });
            write_shared(&path.join("zarr.json"), format!("{array:#}\n"))?;
            let side = voxel * f64::from(1 << number);
            let shift = (side - voxel) / 2.0;
            datasets.push(json!({"path": number.to_string(), "coordinateTransformations": [
                {"type": "scale", "scale": [voxel, side, side]},
                {"type": "translation", "translation": [voxel * header.first as f64, shift, shift]},
            ]}));
        }
        let axes = ["z", "y", "x"].map(|name| match header.voxel {
            Some(_) => json!({"name": name, "type": "space", "unit": "micrometer"}),
            None => json!({"name": name, "type": "space"}),
        });
        let image = json!({"name": "backray", "axes": axes, "datasets": datasets, "type": "mean"});
        let attributes =
            json!({"ome": {"version": "0.5", "multiscales": [image]}, "backray": header.record});
        let group = json!({"zarr_format": 3, "node_type": "group", "attributes": attributes});
        write_shared(&folder.join("zarr.json"), format!("{group:#}\n"))?;
        Ok(Self { folder: folder.into(), dtype: header.dtype, levels })
    }

    /// Each chunk of one slice of a level: its file, its rows, and its bytes in a row.
    fn chunks(
        &self,
        level: usize,
        index: usize,
    ) -> impl Iterator<Item = (PathBuf, Range<usize>, Range<usize>)> {
        let ([height, width], [rows, columns], size) =
            (self.levels[level], chunk(self.levels[level]), self.dtype.bytes());
        pieces(0..height, rows).enumerate().flat_map(move |(y, rows)| {
            let file = move |x: usize| self.folder.join(format!("{level}/c/{index}/{y}/{x}"));
            pieces(0..width * size, columns * size)
                .enumerate()
                .map(move |(x, bytes)| (file(x), rows.clone(), bytes))
        })
    }

    fn write_level(&self, level: usize, index: usize, slice: &[u8]) -> Result<()> {
        let ([rows, columns], size) = (chunk(self.levels[level]), self.dtype.bytes());
        self.chunks(level, index).try_for_each(|(path, own, bytes)| {
            let mut stored = vec![0; rows * columns * size];
            for (to, from) in stored
                .chunks_mut(columns * size)
                .zip(slice.chunks(self.levels[level][1] * size).skip(own.start))
            {
                to[..bytes.len()].copy_from_slice(&from[bytes.clone()]);
            }
            fs::create_dir_all(path.with_file_name("")).in_file(&path)?;
            write_file(&path, &[&stored])
        })
    }

    fn chunk_bytes(&self, level: usize) -> usize {
        chunk(self.levels[level]).iter().product::<usize>() * self.dtype.bytes()
    }

    fn read_level(&self, level: usize, index: usize) -> Result<Vec<u8>> {
        let ([height, width], size) = (self.levels[level], self.dtype.bytes());
        let mut slice = zeros(height * width * size)?;
        for (path, own, bytes) in self.chunks(level, index) {
            let stored = fs::read(&path).in_file(&path)?;
            if stored.len() != self.chunk_bytes(level) {
                return Err(Error::file(&path, "it is truncated"));
            }
            let lines = slice.chunks_mut(width * size).skip(own.start);
            for (to, from) in lines.zip(stored.chunks(chunk(self.levels[level])[1] * size)) {
                to[bytes.clone()].copy_from_slice(&from[..bytes.len()]);
            }
        }
        Ok(slice)
    }

    fn halve(&self, slice: &[u8], level: [usize; 2]) -> Vec<u8> {
        match self.dtype {
            DataType::F32 => halve(slice, level, f32::from_le_bytes, f32::to_le_bytes),
            DataType::U16 => halve(
                slice,
                level,
                |bytes| u16::from_le_bytes(bytes).into(),
                |mean| ((mean + 0.5) as u16).to_le_bytes(),
            ),
            DataType::U8 => halve(slice, level, |[byte]| byte.into(), |mean| [(mean + 0.5) as u8]),
        }
    }
}

fn halve<const N: usize>(
    slice: &[u8],
    [height, width]: [usize; 2],
    read: impl Fn([u8; N]) -> f32,
    write: impl Fn(f32) -> [u8; N],
) -> Vec<u8> {
    let at = |y: usize, x: usize| {
        read(slice.as_chunks().0[y.min(height - 1) * width + x.min(width - 1)])
    };
    let mean =
        |y: usize, x: usize| (at(y, x) + at(y, x + 1) + at(y + 1, x) + at(y + 1, x + 1)) / 4.0;
    let places = (0..height).step_by(2).flat_map(|y| (0..width).step_by(2).map(move |x| (y, x)));
    places.map(|(y, x)| write(mean(y, x))).collect::<Vec<_>>().into_flattened()
}

impl Sink for Pyramid {
    fn write(&self, index: usize, slice: &[u8]) -> Result<()> {
        self.write_level(0, index, slice)?;
        let mut smaller = Vec::new();
        for level in 1..self.levels.len() {
            smaller = self.halve(if level == 1 { slice } else { &smaller }, self.levels[level - 1]);
            self.write_level(level, index, &smaller)?;
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        disk::sync_folder(&self.folder).in_file(&self.folder)
    }

    fn holds(&self, index: usize) -> bool {
        let is_whole = |level: usize, path: PathBuf| {
            path.metadata().is_ok_and(|file| file.len() == self.chunk_bytes(level) as u64)
        };
        (0..self.levels.len())
            .all(|level| self.chunks(level, index).all(|(path, ..)| is_whole(level, path)))
    }

    /// A slice is damaged too if its smaller levels are not what it gives.
    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let (slice, mut smaller) = (self.read_level(0, index)?, Vec::new());
        for level in 1..self.levels.len() {
            smaller =
                self.halve(if level == 1 { &slice } else { &smaller }, self.levels[level - 1]);
            if smaller != self.read_level(level, index)? {
                return Err(Error::file(
                    &self.folder,
                    format!("level {level} of slice {index} is damaged"),
                ));
            }
        }
        Ok(slice)
    }
}

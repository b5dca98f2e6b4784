//! Writes OME-Zarr 0.5. No chunk spans two slices, so jobs never share a file, and each level of
//! the pyramid halves y and x.
//!
//! zarrs describes the arrays, and names and encodes their chunks. The files are written here, as
//! every volume's are: its own store would flush the drive for each.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pulp::Arch;
use serde_json::{Value, json};
use zarrs::array::codec::{ArrayToBytesCodecTraits, CodecOptions, GzipCodec};
use zarrs::array::{self, Array, ArrayBuilder, ChunkRepresentation};
use zarrs::group::GroupBuilder;

use super::files::{write_file, write_shared};
use super::packed::EFFORT;
use super::sink::PIECE;
use super::{Feed, Header, Scale, Sink};
use crate::disk::OneOfMany;
use crate::error::InFile;
use crate::frames::pieces;
use crate::memory::zeros;
use crate::settings::DataType;
use crate::threads::on_pool;
use crate::{Error, Result, disk};

const MOST_CHUNK: usize = 1024;
/// The most chunks that a thread has open.
const MOST_OPEN: usize = 4;
/// Levels are added until a side is at most this.
const SMALLEST: usize = 128;

pub(super) struct Pyramid {
    folder: PathBuf,
    dtype: DataType,
    is_compressed: bool,
    levels: Vec<Level>,
    options: CodecOptions,
}

struct Level {
    array: Array<()>,
    /// The height and width of a slice, and of a chunk.
    sides: [usize; 2],
    chunk: [usize; 2],
    form: ChunkRepresentation,
}

impl Level {
    fn new(
        number: usize,
        sides: [usize; 2],
        header: &Header,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        // Even chunks, since those at the edge are stored whole.
        let chunk = sides.map(|len| len.div_ceil(len.div_ceil(MOST_CHUNK)));
        let [shape, grid] = [(header.shape[0], sides), (1, chunk)]
            .map(|(z, [y, x])| [z, y, x].map(|len| len as u64));
        let kind = match header.dtype {
            DataType::F32 => array::DataType::Float32,
            DataType::U16 => array::DataType::UInt16,
            DataType::U8 => array::DataType::UInt8,
        };
        let mut builder = ArrayBuilder::new(
            shape.to_vec(),
            grid,
            kind,
            array::FillValue::new(vec![0; header.dtype.bytes()]),
        );
        if header.compress {
            builder.bytes_to_bytes_codecs(vec![Arc::new(GzipCodec::new(EFFORT)?)]);
        }
        if let Some(Scale { zero, step }) = header.scale() {
            let named = [("scale_factor", step), ("add_offset", zero)];
            builder.attributes(
                named.map(|(name, value)| (name.into(), value.into())).into_iter().collect(),
            );
        }
        let array = builder
            .dimension_names(Some(["z", "y", "x"]))
            .build(Arc::new(()), &format!("/{number}"))?;
        Ok(Self { form: array.chunk_array_representation(&[0; 3])?, array, sides, chunk })
    }
}

impl Pyramid {
    /// It writes nothing yet.
    pub(super) fn new(folder: &Path, header: &Header) -> Result<Self> {
        let halve = |sides: &[usize; 2]| {
            (sides[0].max(sides[1]) > SMALLEST).then(|| sides.map(|len| len.div_ceil(2)))
        };
        let sides = std::iter::successors(Some([header.shape[1], header.shape[2]]), halve);
        let levels = sides
            .enumerate()
            .map(|(number, sides)| Level::new(number, sides, header).in_file(folder));
        // zarrs counts the threads, which outside our pool would start another.
        let (levels, options) =
            on_pool(|| Ok((levels.collect::<Result<_>>()?, CodecOptions::default())))?;
        Ok(Self {
            folder: folder.into(),
            dtype: header.dtype,
            is_compressed: header.compress,
            levels,
            options,
        })
    }

    /// Whether no level says that it is another array than was written.
    pub(super) fn is_as_written(&self) -> bool {
        self.levels.iter().enumerate().all(|(number, level)| {
            let text =
                fs::read(self.folder.join(format!("{number}/zarr.json"))).unwrap_or_default();
            let written = json!(level.array.metadata());
            let is_same = |found: Value| {
                ["shape", "data_type", "chunk_grid"].iter().all(|key| found[key] == written[key])
            };
            serde_json::from_slice(&text).map_or(true, is_same)
        })
    }

    /// Whether each level says what it is.
    pub(super) fn is_described(&self) -> bool {
        let read = |level: usize| {
            fs::read(self.folder.join(format!("{level}/zarr.json"))).unwrap_or_default()
        };
        (0..self.levels.len()).all(|level| serde_json::from_slice::<Value>(&read(level)).is_ok())
    }

    pub(super) fn open(folder: &Path, header: &Header) -> Result<Self> {
        let pyramid = Self::new(folder, header)?;
        let (voxel, mut datasets) = (header.voxel.unwrap_or(1.0), Vec::new());
        for (number, level) in pyramid.levels.iter().enumerate() {
            write_shared(
                &folder.join(format!("{number}/zarr.json")),
                format!("{:#}\n", json!(level.array.metadata())),
            )?;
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
        let attributes = [
            ("ome", json!({"version": "0.5", "multiscales": [image]})),
            ("backray", json!(header.record)),
        ];
        let attributes = attributes.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let group =
            GroupBuilder::new().attributes(attributes).build(Arc::new(()), "/").in_file(folder)?;
        write_shared(&folder.join("zarr.json"), format!("{:#}\n", json!(group.metadata())))?;
        Ok(pyramid)
    }

    /// Each chunk of one slice of a level: its file, its rows, and its bytes in a row.
    fn chunks(
        &self,
        level: &Level,
        index: usize,
    ) -> impl Iterator<Item = (PathBuf, Range<usize>, Range<usize>)> {
        let (Level { array, sides, chunk, .. }, size) = (level, self.dtype.bytes());
        (0..).zip(pieces(0..sides[0], chunk[0])).flat_map(move |(y, rows)| {
            let file =
                move |x: u64| self.folder.join(array.chunk_key(&[index as u64, y, x]).as_str());
            (0..)
                .zip(pieces(0..sides[1] * size, chunk[1] * size))
                .map(move |(x, bytes)| (file(x), rows.clone(), bytes))
        })
    }

    /// Writes one slice of a level, and returns that of the next.
    fn write_level(&self, level: &Level, index: usize, slice: &mut dyn Feed) -> Result<Vec<u8>> {
        let [line, pitch] = [level.sides[1], level.chunk[1]].map(|len| len * self.dtype.bytes());
        let (chunks, across) = (Vec::from_iter(self.chunks(level, index)), line.div_ceil(pitch));
        // A plain chunk is just its bytes, so those are written while they are in the cache.
        let is_streamed = !self.is_compressed && across <= MOST_OPEN;
        let tall = if is_streamed { PIECE / pitch } else { usize::MAX }.min(level.chunk[0]);
        let mut band = zeros(across * tall * pitch)?;
        let mut files = Vec::from_iter((0..across).map(|_| None));
        self.halved(level, slice, |row, values| {
            let within = row % level.chunk[0];
            let end = (within % tall + 1) * pitch;
            for (chunk, part) in band.chunks_mut(tall * pitch).zip(values.chunks(pitch)) {
                chunk[end - pitch..][..part.len()].copy_from_slice(part);
            }
            let own = &chunks[row / level.chunk[0] * across..][..across];
            let is_last = row + 1 == own[0].1.end;
            if end < tall * pitch && !is_last {
                return Ok(());
            }
            if within < tall {
                fs::create_dir_all(own[0].0.with_file_name("")).in_file(&own[0].0)?;
            }
            for ((plain, (path, ..)), open) in
                band.chunks_mut(tall * pitch).zip(own).zip(&mut files)
            {
                if !is_streamed {
                    plain[end..].fill(0);
                    let stored =
                        level.array.codecs().encode((&*plain).into(), &level.form, &self.options);
                    write_file(path, &[&stored.in_file(path)?])?;
                    continue;
                }
                let mut file =
                    open.take().map_or_else(|| OneOfMany::create(path), Ok).in_file(path)?;
                file.0.write_all(&plain[..end]).in_file(path)?;
                if is_last {
                    let padding = vec![0; (level.chunk[0] - 1 - within) * pitch];
                    file.0.write_all(&padding).and_then(|()| file.close()).in_file(path)?;
                } else {
                    *open = Some(file);
                }
            }
            Ok(())
        })
    }

    fn read_level(&self, level: &Level, index: usize) -> Result<Vec<u8>> {
        let [line, pitch] = [level.sides[1], level.chunk[1]].map(|len| len * self.dtype.bytes());
        let mut slice = zeros(level.sides[0] * line)?;
        for (path, own, bytes) in self.chunks(level, index) {
            if !self.is_whole(level, &path) {
                return Err(Error::file(&path, "it is missing or truncated"));
            }
            let stored = fs::read(&path).in_file(&path)?;
            let plain = level.array.codecs().decode(stored.into(), &level.form, &self.options);
            let plain = plain.and_then(|plain| plain.into_fixed()).in_file(&path)?;
            for (to, from) in slice.chunks_mut(line).skip(own.start).zip(plain.chunks(pitch)) {
                to[bytes.clone()].copy_from_slice(&from[..bytes.len()]);
            }
        }
        Ok(slice)
    }

    /// Whether a chunk's file has a chunk's length. gzip ends with the length of what it holds.
    fn is_whole(&self, level: &Level, path: &Path) -> bool {
        let held = |len: u64| {
            let mut end = [0; 4];
            disk::read_at(&File::open(path).ok()?, len.checked_sub(4)?, &mut end).ok()?;
            Some(u32::from_le_bytes(end).into())
        };
        let len = path.metadata().ok().map(|file| file.len());
        let len = if self.is_compressed { len.and_then(held) } else { len };
        len == Some((level.chunk[0] * level.chunk[1] * self.dtype.bytes()) as u64)
    }

    /// The means of a slice's squares of four. `see` gets each of its rows on the way.
    fn halved(
        &self,
        level: &Level,
        slice: &mut dyn Feed,
        mut see: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let ([height, width], size) = (level.sides, self.dtype.bytes());
        let (line, short) = (width * size, width.div_ceil(2) * size);
        let mut smaller = zeros(height.div_ceil(2) * short)?;
        for (out, first) in smaller.chunks_mut(short).zip((0..).step_by(2)) {
            let pair = slice.next_bytes(2 * line);
            pair.chunks(line).zip(first..).try_for_each(|(values, row)| see(row, values))?;
            let rows = [&pair[..line], &pair[pair.len() - line..]];
            Arch::new().dispatch(
                #[inline(always)]
                || match self.dtype {
                    DataType::F32 => halve(rows, out, |four| {
                        let [a, b, c, d] = four.map(f32::from_le_bytes);
                        ((a + b + c + d) / 4.0).to_le_bytes()
                    }),
                    DataType::U16 => halve(rows, out, |four| {
                        rounded_mean(four.map(u16::from_le_bytes)).to_le_bytes()
                    }),
                    DataType::U8 => {
                        halve(
                            rows,
                            out,
                            |four| [rounded_mean(four.map(|[byte]| byte.into())) as u8],
                        )
                    }
                },
            );
        }
        Ok(smaller)
    }
}

#[inline(always)]
fn rounded_mean(four: [u16; 4]) -> u16 {
    ((four.map(u32::from).iter().sum::<u32>() + 2) / 4) as u16
}

/// An odd row's last value counts twice.
#[inline(always)]
fn halve<const N: usize>(rows: [&[u8]; 2], out: &mut [u8], mean: impl Fn([[u8; N]; 4]) -> [u8; N]) {
    let [(upper, odd), (lower, below)] = rows.map(|row| row.as_chunks::<N>().0.as_chunks::<2>());
    let out = out.as_chunks_mut::<N>().0;
    for ((out, &[a, b]), &[c, d]) in out.iter_mut().zip(upper).zip(lower) {
        *out = mean([a, b, c, d]);
    }
    if let (&[a], &[c]) = (odd, below) {
        out[upper.len()] = mean([a, a, c, c]);
    }
}

impl Sink for Pyramid {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        let smaller = self.write_level(&self.levels[0], index, slice)?;
        let write = |slice: Vec<u8>, level| self.write_level(level, index, &mut &slice[..]);
        self.levels[1..].iter().try_fold(smaller, write).map(drop)
    }

    fn flush(&self) -> Result<()> {
        disk::sync_folder(&self.folder).in_file(&self.folder)
    }

    fn holds(&self, index: usize) -> bool {
        self.levels
            .iter()
            .all(|level| self.chunks(level, index).all(|(path, ..)| self.is_whole(level, &path)))
    }

    /// A slice is damaged too if its smaller levels are not what it gives.
    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let (slice, mut smaller) = (self.read_level(&self.levels[0], index)?, None);
        for pair in self.levels.windows(2) {
            let mut larger: &[u8] = smaller.as_deref().unwrap_or(&slice);
            let halved = self.halved(&pair[0], &mut larger, |_, _| Ok(()))?;
            if *smaller.insert(halved) != self.read_level(&pair[1], index)? {
                return Err(Error::file(
                    &self.folder,
                    format!("a level of slice {index} is damaged"),
                ));
            }
        }
        Ok(slice)
    }
}

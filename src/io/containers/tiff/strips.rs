//! Decodes a TIFF page's strips or tiles. The tiff crate stops short of a stream's checksum, and
//! has no packed samples, so it only reads the directories.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::{Decompress, FlushDecompress, Status};
use tiff::decoder::{Decoder, IfdDecoder, Limits};
use tiff::tags::{IfdPointer, Tag};

use crate::error::InFile;
use crate::io::containers::number::Number;
use crate::io::containers::pages::Decode;
use crate::memory::zeros;
use crate::{Error, Result, disk};

pub(super) type Reader = Decoder<BufReader<File>>;

pub(super) fn reader(path: &Path) -> Result<Reader> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = 64 << 20;
    let file = BufReader::new(File::open(path).in_file(path)?);
    Ok(Decoder::new(file).map_err(explain).in_file(path)?.with_limits(limits))
}

pub(super) fn explain(error: tiff::TiffError) -> String {
    match error {
        tiff::TiffError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            "it is truncated".into()
        }
        error => error.to_string(),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
}

/// How one page is stored. Where its blocks lie is looked up for each read, since a scan may have
/// millions of them.
pub(super) struct Strips {
    pub(super) path: PathBuf,
    pub(super) directory: IfdPointer,
    /// The rows and columns of the image, and of a strip or a tile.
    pub(super) image: [usize; 2],
    pub(super) block: [usize; 2],
    pub(super) is_tiled: bool,
    pub(super) bits: usize,
    pub(super) number: Number,
    pub(super) codec: Codec,
    /// 2 for differences along a row, and 3 for those between the bytes of floats.
    pub(super) predictor: usize,
}

impl Strips {
    /// Whether its strips hold the pixels as they are.
    pub(super) fn is_plain(&self) -> bool {
        self.codec == Codec::None && !self.is_tiled && self.bits == 8 * self.number.bytes
    }

    /// The bytes of each block in the file.
    pub(super) fn places(&self, mut directory: IfdDecoder<'_>) -> Result<Vec<Range<u64>>> {
        let tags = match self.is_tiled {
            true => [Tag::TileOffsets, Tag::TileByteCounts],
            false => [Tag::StripOffsets, Tag::StripByteCounts],
        };
        let [starts, lengths] =
            tags.map(|tag| directory.get_tag_u64_vec(tag).map_err(explain).in_file(&self.path));
        let place = |(start, len): (u64, u64)| start..start.saturating_add(len);
        let places: Vec<_> = starts?.into_iter().zip(lengths?).map(place).collect();
        let [down, across] = [0, 1].map(|axis| self.image[axis].div_ceil(self.block[axis]));
        let is_absent = |place: &Range<u64>| place.start == 0 || place.is_empty();
        if places.len() / across < down || places.iter().any(is_absent) {
            return Err(Error::file(&self.path, "a part of its image was never written"));
        }
        Ok(places)
    }

    /// Decodes a whole stream into `out`, and returns its length unless it is damaged.
    fn expand(&self, mut stored: &[u8], out: &mut [u8]) -> Option<usize> {
        let mut len = 0;
        match self.codec {
            Codec::None => {
                len = stored.len().min(out.len() - 1);
                out[..len].copy_from_slice(&stored[..len]);
            }
            Codec::Deflate => {
                let mut stream = Decompress::new(true);
                let status = stream.decompress(stored, out, FlushDecompress::Finish).ok()?;
                len = (status == Status::StreamEnd).then(|| stream.total_out() as usize)?;
            }
            Codec::Lzw => {
                let mut stream =
                    weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
                loop {
                    let step = stream.decode_bytes(stored, &mut out[len..]);
                    (stored, len) = (&stored[step.consumed_in..], len + step.consumed_out);
                    if !matches!(step.status.ok()?, weezl::LzwStatus::Ok) || len == out.len() {
                        break;
                    }
                }
            }
            Codec::PackBits => {
                while let [code, rest @ ..] = stored
                    && !rest.is_empty()
                {
                    let (count, taken) = match usize::from(*code) {
                        128 => (0, 0),
                        code @ ..128 => (code + 1, code + 1),
                        code => (257 - code, 1),
                    };
                    let run = rest.get(..taken)?.iter().cycle();
                    out.get_mut(len..len + count)?
                        .iter_mut()
                        .zip(run)
                        .for_each(|(to, from)| *to = *from);
                    (stored, len) = (&rest[taken..], len + count);
                }
            }
        }
        Some(len)
    }

    /// From one row of a block to samples in this machine's byte order.
    fn restore(&self, row: &mut [u8], out: &mut [u8]) {
        let size = self.number.bytes;
        if self.bits < 8 * size {
            for (index, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
                let byte = |k: usize| row.get(index * self.bits / 8 + k).copied().unwrap_or(0);
                let word =
                    u32::from_be_bytes([byte(0), byte(1), byte(2), 0]) << (index * self.bits % 8);
                *out = ((word >> (32 - self.bits)) as u16).to_ne_bytes();
            }
        } else if self.predictor == 3 {
            accumulate::<1>(row);
            for (rank, plane) in row.chunks(row.len() / size).rev().enumerate() {
                out[rank..].iter_mut().step_by(size).zip(plane).for_each(|(to, from)| *to = *from);
            }
        } else {
            out.copy_from_slice(&row[..out.len()]);
            if self.number != self.number.native() {
                out.chunks_mut(size).for_each(<[u8]>::reverse);
            }
            if self.predictor == 2 {
                [accumulate::<1>, accumulate::<2>, accumulate::<4>, accumulate::<8>]
                    [size.ilog2() as usize](out);
            }
        }
    }
}

/// Turns differences between little-endian integers of `N` bytes into the integers.
fn accumulate<const N: usize>(row: &mut [u8]) {
    let mut sum = 0u64;
    for sample in row.as_chunks_mut::<N>().0 {
        let wide = std::array::from_fn(|k| sample.get(k).copied().unwrap_or(0));
        sum = sum.wrapping_add(u64::from_le_bytes(wide));
        sample.copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}

impl Decode for Strips {
    fn read(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (Self { path, image, block, .. }, size) = (self, self.number.bytes);
        let mut reader = reader(path)?;
        let directory = reader.read_directory(self.directory).map_err(explain).in_file(path)?;
        let places = self.places(reader.read_directory_tags(&directory))?;
        let pitch = (block[1] * self.bits).div_ceil(8);
        // The byte to spare shows a stream that is too long.
        let (across, mut plain) = (image[1].div_ceil(block[1]), zeros(block[0] * pitch + 1)?);
        let [first, end] =
            [rows.start / block[0], rows.end.div_ceil(block[0])].map(|down| down * across);
        for (index, place) in places.iter().enumerate().take(end).skip(first) {
            let (top, left) = (index / across * block[0], index % across * block[1]);
            let mut stored = zeros((place.end - place.start) as usize)?;
            disk::read_at(reader.inner().get_ref(), place.start, &mut stored).in_file(path)?;
            let lengths = block[0].min(image[0] - top) * pitch..plain.len();
            if !self.expand(&stored, &mut plain).is_some_and(|len| lengths.contains(&len)) {
                let reason =
                    format!("it is damaged: the pixels from byte {} on do not decode", place.start);
                return Err(Error::file(path, reason));
            }
            for row in top.max(rows.start)..rows.end.min(top + block[0]) {
                let out = &mut out[((row - rows.start) * image[1] + left) * size..];
                let columns = block[1].min(image[1] - left);
                self.restore(
                    &mut plain[(row - top) * pitch..][..pitch],
                    &mut out[..columns * size],
                );
            }
        }
        Ok(())
    }
}

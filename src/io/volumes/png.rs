//! A slice as a grey PNG of 8 or 16 bits.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Write};
use std::path::Path;

use png::chunk::ChunkType;
use png::{BitDepth, ColorType, Compression, Decoder, Encoder, PixelDimensions, Unit, Writer};

use super::sink::PIECE;
use super::{Feed, Header, Scale};
use crate::disk;
use crate::settings::DataType;

/// The chunk that closes every file.
const END: &[u8; 12] = b"\0\0\0\0IEND\xae\x42\x60\x82";

fn begin<W: Write>(header: &Header, out: W) -> io::Result<Writer<W>> {
    let [_, height, width] = header.shape.map(|len| len as u32);
    let mut encoder = Encoder::new(out, width, height);
    encoder.set_color(ColorType::Grayscale);
    encoder.set_depth(if header.dtype == DataType::U8 {
        BitDepth::Eight
    } else {
        BitDepth::Sixteen
    });
    encoder.set_compression(Compression::Fast);
    let per_metre = header.voxel.map(|micrometres| (1e6 / micrometres).round() as u32);
    let per_metre = per_metre.filter(|&count| (1..=i32::MAX as u32).contains(&count));
    encoder.set_pixel_dims(per_metre.map(|count| PixelDimensions {
        xppu: count,
        yppu: count,
        unit: Unit::Meter,
    }));
    let mut writer = encoder.write_header()?;
    if let Some(Scale { zero, step }) = header.scale() {
        // Its name, the first and the last level, a straight line of two numbers, no unit, and the numbers.
        let top = (header.top() as u32).to_be_bytes();
        let line = format!("{zero:e}\0{:e}", step * header.top());
        let calibration = [b"value\0", &[0; 4][..], &top, &[0, 2, 0], line.as_bytes()].concat();
        writer.write_chunk(ChunkType(*b"pCAL"), &calibration)?;
    }
    Ok(writer)
}

/// All that comes before the pixels.
pub(super) fn start(header: &Header) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    drop(begin(header, &mut bytes)?);
    Ok(bytes.strip_suffix(END).unwrap_or(&bytes).into())
}

pub(super) fn write(header: &Header, slice: &mut dyn Feed, file: &mut File) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(PIECE, file);
    let mut writer = begin(header, &mut out)?;
    writer.write_image_data(&swapped(header, slice.next_bytes(header.slice_bytes()).into()))?;
    writer.finish()?;
    out.flush()
}

pub(super) fn read(header: &Header, file: &[u8]) -> io::Result<Vec<u8>> {
    let mut slice = vec![0; header.slice_bytes()];
    let limits = png::Limits { bytes: usize::MAX };
    Decoder::new_with_limits(Cursor::new(file), limits).read_info()?.next_frame(&mut slice)?;
    Ok(swapped(header, slice))
}

/// PNG has the high byte first.
fn swapped(header: &Header, mut bytes: Vec<u8>) -> Vec<u8> {
    if header.dtype == DataType::U16 {
        bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|pair| pair.reverse());
    }
    bytes
}

pub(super) fn has_end(path: &Path) -> bool {
    let mut last = [0; END.len()];
    let read = File::open(path).and_then(|file| {
        disk::read_at(&file, file.metadata()?.len().saturating_sub(END.len() as u64), &mut last)
    });
    read.is_ok() && last == *END
}

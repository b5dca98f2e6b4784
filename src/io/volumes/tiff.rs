//! Writes TIFF files as ImageJ likes them: directories first, then the pixels in one piece.

use std::io::Cursor;

use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use super::{Header, SOFTWARE, Scale};
use crate::io::containers::imagej;
use crate::settings::DataType;

/// All that comes before the pixels of a file of `pages` slices.
pub(crate) fn directories(header: &Header, pages: usize) -> TiffResult<Vec<u8>> {
    let encode =
        if is_big(header, pages) { encode::<TiffKindBig> } else { encode::<TiffKindStandard> };
    let start = encode(header, pages, 0)?.len().next_multiple_of(64);
    let mut bytes = encode(header, pages, start as u64)?;
    bytes.resize(start, 0);
    Ok(bytes)
}

/// Whether it takes BigTIFF, which plain ImageJ cannot open.
pub(crate) fn is_big(header: &Header, pages: usize) -> bool {
    let listed = if header.imagej { 1 } else { pages as u64 };
    listed * (header.slice_bytes() as u64 + 512) >= u64::from(u32::MAX) - 4096
}

fn encode<K: TiffKind>(header: &Header, pages: usize, start: u64) -> TiffResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let ([_, height, width], size) =
        (header.shape.map(|len| len as u32), header.slice_bytes() as u64);
    for page in 0..if header.imagej { 1 } else { pages as u64 } {
        let mut directory = encoder.image_directory()?;
        for (tag, value) in
            [(Tag::ImageWidth, width), (Tag::ImageLength, height), (Tag::RowsPerStrip, height)]
        {
            directory.write_tag(tag, value)?;
        }
        for (tag, value) in [
            (Tag::BitsPerSample, 8 * header.dtype.bytes() as u16),
            (Tag::SampleFormat, if header.dtype == DataType::F32 { 3 } else { 1 }),
            (Tag::Compression, 1),
            (Tag::PhotometricInterpretation, 1),
            (Tag::SamplesPerPixel, 1),
            (Tag::ResolutionUnit, 1),
        ] {
            directory.write_tag(tag, value)?;
        }
        directory.write_tag(Tag::StripOffsets, K::convert_offset(start + page * size)?)?;
        directory.write_tag(Tag::StripByteCounts, K::convert_offset(size)?)?;
        // Pixels per micrometre, as exactly as two 32-bit numbers can say it.
        let voxel = header.voxel.unwrap_or(1.0);
        let n = 10f64.powf((4e9 / voxel.max(1.0)).log10().floor());
        for tag in [Tag::XResolution, Tag::YResolution] {
            directory
                .write_tag(tag, Rational { n: n as u32, d: ((n * voxel).round() as u32).max(1) })?;
        }
        if page == 0 {
            let line = header.scale().map(|Scale { zero, step }| [zero, step]);
            let description = imagej::describe(pages, header.voxel, line);
            directory.write_tag(Tag::ImageDescription, description.as_str())?;
            directory.write_tag(
                Tag::Software,
                header.record.as_ref().map_or(SOFTWARE, |record| &record.software),
            )?;
        }
        directory.finish()?;
    }
    Ok(bytes.into_inner())
}

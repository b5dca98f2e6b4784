//! Reads MRC files, which electron microscopes write: a header of 1024 bytes, a record for each
//! image, and the images.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::logs;
use super::number::{Class, Number};
use super::orientation::Orientation;
use super::pages::Images;
use crate::Result;
use crate::error::InFile;

pub(crate) const HEADER: usize = 1024;
/// Records past this many bytes are not read.
const MOST_RECORDS: u64 = 16 << 20;
const IMOD: i32 = 1_146_047_817;

#[derive(Debug)]
pub struct Header {
    pub shape: [usize; 3],
    number: Number,
    /// Where the images start.
    start: u64,
    /// In metres.
    pub pixel_size: Option<f64>,
    /// Each image's, in degrees.
    pub tilts: Option<Vec<f64>>,
    /// The tilt axis's angle from the columns, in degrees, as IMOD counts it.
    pub axis_angle: Option<f64>,
    /// Whether a program has turned or moved the images since they were taken.
    pub is_transformed: bool,
    /// Whether IMOD would read the rows in reverse.
    is_inverted: bool,
}

/// What the microscope noted of one image.
#[derive(Clone, Copy, Default)]
struct Record {
    bytes: usize,
    tilt: f64,
    /// In metres, and before any binning. These two are zero if they were not noted.
    pixel: f64,
    axis_angle: f64,
}

/// A file's start, in its byte order.
struct Words<'a> {
    bytes: &'a [u8],
    is_big: bool,
}

impl Words<'_> {
    /// Little-endian, and zero past the end.
    fn at<const N: usize>(&self, at: usize) -> [u8; N] {
        let mut word =
            self.bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N]);
        if self.is_big {
            word.reverse();
        }
        word
    }

    fn whole(&self, at: usize) -> i32 {
        i32::from_le_bytes(self.at(at))
    }

    fn short(&self, at: usize) -> i16 {
        i16::from_le_bytes(self.at(at))
    }

    /// As the number that it prints as.
    fn real(&self, at: usize) -> f64 {
        f32::from_le_bytes(self.at(at)).to_string().parse().unwrap_or(f64::NAN)
    }

    fn is_fei(&self) -> bool {
        matches!(self.bytes.get(104..108), Some(b"FEI1" | b"FEI2"))
    }

    /// The header's ten titles, as lines.
    fn labels(&self) -> String {
        Vec::from_iter(self.bytes[224..HEADER].chunks(80).map(String::from_utf8_lossy)).join("\n")
    }

    fn record(&self, at: usize) -> Option<Record> {
        let [integers, reals] = [128, 130].map(|at| usize::try_from(self.short(at)).unwrap_or(0));
        // SerialEM's second count is instead a flag for each field, of these sizes.
        let sizes = [2, 6, 4, 2, 2, 4, 2, 4, 2, 4, 2].into_iter().enumerate();
        let flagged: usize =
            sizes.filter(|(bit, _)| reals >> bit & 1 == 1).map(|(_, size)| size).sum();
        match self.bytes.get(104..108)? {
            _ if self.is_fei() => {
                let [tilt, axis, pixel] =
                    [100, 140, 156].map(|field| f64::from_le_bytes(self.at(at + field)));
                let bytes = usize::try_from(self.whole(HEADER)).ok().filter(|&size| size >= 164)?;
                Some(Record { bytes, tilt, pixel, axis_angle: -axis })
            }
            kind if kind == b"SERI" || kind != b"AGAR" && flagged == integers => {
                let tilt = f64::from(self.short(at)) / 100.0;
                (reals & 1 == 1).then(|| Record { bytes: integers, tilt, ..Record::default() })
            }
            _ if reals == 0 => None,
            _ => {
                let real = |index: usize| self.real(at + 4 * (integers + index));
                let [axis, pixel] =
                    [10, 11].map(|index| if reals == 32 { real(index) } else { 0.0 });
                let sign = if self.bytes[224..].starts_with(b"Fei ") { -1.0 } else { 1.0 };
                Some(Record {
                    bytes: 4 * (integers + reals),
                    tilt: real(0),
                    pixel,
                    axis_angle: sign * axis,
                })
            }
        }
    }
}

/// Reads the header and the records, which are the start of a file.
pub fn parse_header(bytes: &[u8]) -> Result<Header, String> {
    if bytes.len() < HEADER {
        return Err("it is truncated: an MRC header has 1024 bytes".into());
    }
    // Old files have no machine stamp, but the numbers of the axes and the mode are small.
    let is_big = [12, 64].iter().any(|&at| bytes[at + 3] != 0) || bytes[212] == 0x11;
    let words = Words { bytes, is_big };
    let count = |at: usize| {
        usize::try_from(words.whole(at)).map_err(|_| "its MRC header has a negative size")
    };
    let (shape, records) = ([count(8)?, count(4)?, count(0)?], count(92)?);
    if ![[1, 2, 3], [1, -2, 3], [0; 3]].contains(&[64, 68, 72].map(|at| words.whole(at))) {
        return Err(
            "its MRC header gives its axes in another order than x, y, z, which no tilt series has"
                .into(),
        );
    }
    // IMOD says which bytes it writes. Otherwise they have been signed since 2014.
    let has_signed_bytes = if words.whole(152) == IMOD {
        words.whole(156) & 1 == 1
    } else {
        words.whole(108) >= 20_140 || words.real(76) < 0.0
    };
    let number = match words.whole(12) {
        0 => Number::new(if has_signed_bytes { Class::Signed } else { Class::Unsigned }, 1, is_big),
        1 => Number::new(Class::Signed, 2, is_big),
        2 => Number::new(Class::Float, 4, is_big),
        6 => Number::new(Class::Unsigned, 2, is_big),
        12 => Number::new(Class::Float, 2, is_big),
        _ => None,
    };
    let number = number.ok_or(format!(
        "its MRC mode, {}, is not supported; 0, 1, 2, 6 and 12 are",
        words.whole(12)
    ))?;

    let held = records.min(bytes.len() - HEADER);
    let first = words.record(HEADER);
    let first = first.filter(|first| first.bytes > 0 && held / first.bytes >= shape[0].max(1));
    let tilt = |at: usize| words.record(at).map_or(f64::NAN, |record| record.tilt);
    let tilts = first
        .map(|first| Vec::from_iter((0..shape[0]).map(|image| tilt(HEADER + image * first.bytes))));
    // Writers that know no size put 1 Å for each pixel, which binning multiplies.
    let cell = words.real(40) / f64::from(words.whole(28));
    let noted = first.map_or(0.0, |first| first.pixel);
    let is_binning = [1.0, 2.0, 3.0, 4.0].contains(&cell) && noted > 1.01 * cell * 1e-10;
    let binned = (is_binning && !words.is_fei()).then_some(noted * cell);
    let sizes = [binned, (cell != 1.0).then_some(cell * 1e-10), Some(noted)];
    let labels = words.labels().to_lowercase();
    let noted_axis =
        first.map(|first| first.axis_angle).filter(|angle| *angle != 0.0 && angle.abs() <= 360.0);
    let is_inverted = words.whole(68) == -2 || words.is_fei() && words.whole(108) == 20_140;
    Ok(Header {
        axis_angle: logs::titled_angle(&labels, "tilt axis angle").or(noted_axis),
        is_transformed: labels.contains("transformed"),
        is_inverted: is_inverted && words.whole(152) != IMOD,
        shape,
        number,
        start: (HEADER + records) as u64,
        pixel_size: sizes.into_iter().flatten().find(|size| (1e-13..0.1).contains(size)),
        tilts: tilts.filter(|all| {
            all.iter().all(|own| own.abs() <= 360.0) && all.iter().any(|&own| own != all[0])
        }),
    })
}

pub(in crate::io) fn header(path: &Path) -> Result<Header> {
    let mut bytes = Vec::new();
    let mut file = File::open(path).in_file(path)?.take(HEADER as u64);
    file.read_to_end(&mut bytes).in_file(path)?;
    file.set_limit(MOST_RECORDS.min(parse_header(&bytes).in_file(path)?.start - HEADER as u64));
    file.read_to_end(&mut bytes).in_file(path)?;
    parse_header(&bytes).in_file(path)
}

pub(in crate::io) fn open(path: &Path) -> Result<Vec<Images>> {
    let Header { shape, number, start, is_inverted, .. } = header(path)?;
    let images = Images::plain(path, path.metadata().in_file(path)?.len(), start, shape, number)?;
    let orientation = Orientation { flips: [false, is_inverted], is_transposed: false };
    Ok(vec![Images { orientation, ..images }])
}

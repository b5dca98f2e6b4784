//! A volume as MRC2014.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Feed, Flat, Header, Sink, single, write_file};
use crate::error::InFile;
use crate::frames::Sample;
use crate::io::containers::mrc::HEADER;
use crate::settings::DataType;
use crate::threads::each;
use crate::{Monitor, Result, disk};

pub(super) struct Mrc {
    slices: Flat,
    path: PathBuf,
    header: Header,
}

impl Mrc {
    pub(super) fn open(path: &Path, header: &Header) -> Result<Self> {
        // These are the format's way to say that the statistics are not known.
        let lay_out = |path: &Path, header: &Header| {
            write_file(path, &[&start(header, [0.0, -1.0, -2.0, -1.0])]).map(|()| HEADER as u64)
        };
        Ok(Self {
            slices: single::open(path, header, lay_out)?,
            path: path.into(),
            header: header.clone(),
        })
    }
}

/// The first bytes of its header.
pub(super) fn shape_and_mode(header: &Header) -> Vec<u8> {
    start(header, [0.0; 4])[..16].into()
}

/// The header, with the least, the greatest and the mean value, and the standard deviation.
fn start(header: &Header, [least, greatest, mean, deviation]: [f64; 4]) -> [u8; HEADER] {
    let mut bytes = [0; HEADER];
    let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
    let (real, angstroms) =
        (|value: f64| (value as f32).to_le_bytes(), header.voxel.unwrap_or(0.0) * 1e4);
    for (axis, len) in header.shape.into_iter().rev().enumerate() {
        let (at, count) = (4 * axis, (len as u32).to_le_bytes());
        [
            (0, count),
            (28, count),
            (40, real(len as f64 * angstroms)),
            (52, real(90.0)),
            (64, (axis as u32 + 1).to_le_bytes()),
        ]
        .into_iter()
        .for_each(|(field, value)| put(field + at, &value));
    }
    // The mode, the space group of a single volume, the format's version, and the count of labels.
    for (at, value) in [
        (12, if header.dtype == DataType::F32 { 2u32 } else { 6 }),
        (88, 1),
        (108, 20_140),
        (220, 1),
    ] {
        put(at, &value.to_le_bytes());
    }
    for (at, value) in [
        (76, least),
        (80, greatest),
        (84, mean),
        (204, header.first as f64 * angstroms),
        (216, deviation),
    ] {
        put(at, &real(value));
    }
    put(208, b"MAP DD");
    put(224, format!("{:80}", concat!("backray ", env!("CARGO_PKG_VERSION"))).as_bytes());
    bytes
}

impl Sink for Mrc {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        self.slices.write(index, slice)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.slices.read(index)
    }

    fn holds(&self, index: usize) -> bool {
        self.slices.holds(index)
    }

    /// Viewers take their contrast from the header's statistics.
    fn finish(&self, at_once: usize, monitor: &Monitor) -> Result<()> {
        const NONE: [f64; 4] = [f64::MAX, f64::MIN, 0.0, 0.0];
        let join =
            |a: [f64; 4], b: [f64; 4]| [a[0].min(b[0]), a[1].max(b[1]), a[2] + b[2], a[3] + b[3]];
        let (Self { path, header, .. }, [count, height, width]) = (self, self.header.shape);
        let sample = if header.dtype == DataType::F32 { Sample::F32 } else { Sample::U16 };
        let of_slice = |&index: &usize| {
            monitor.check()?;
            let (mut sums, mut line) = (NONE, vec![0.0; width]);
            for bytes in self.read(index)?.chunks(width * sample.bytes()) {
                sample.to_f32(bytes, &mut line);
                sums = line
                    .iter()
                    .map(|&value| f64::from(value))
                    .fold(sums, |sums, own| join(sums, [own, own, own, own * own]));
            }
            Ok(sums)
        };
        let [least, greatest, sum, squares] =
            each(&Vec::from_iter(0..count), at_once, of_slice)?.into_iter().fold(NONE, join);
        let [mean, square] =
            [sum, squares].map(|sum| sum / (count as f64 * (height * width) as f64));
        let start = start(header, [least, greatest, mean, (square - mean * mean).max(0.0).sqrt()]);
        File::options()
            .write(true)
            .open(path)
            .and_then(|file| disk::write_at(&file, 0, &start))
            .in_file(path)?;
        self.slices.flush()
    }
}

//! Frames that are images in one file or in many: TIFF, EDF, FITS, MRC, npy and pictures.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::number::{Number, Scaling};
use super::orientation::Orientation;
use crate::disk;
use crate::error::InFile;
use crate::frames::{Frames, Sample};
use crate::{Error, Result};

/// Decodes rows of one image, in native byte order.
pub(in crate::io) trait Decode: Send + Sync {
    fn read(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()>;
}

pub(in crate::io) enum Storage {
    /// As they are, from this byte on.
    Plain(u64),
    /// One image that is compressed or tiled.
    Coded(Arc<dyn Decode>),
}

/// Images of one shape that follow each other in a file.
pub(in crate::io) struct Images {
    pub(in crate::io) path: PathBuf,
    pub(in crate::io) shape: [usize; 3],
    /// As it is stored.
    pub(in crate::io) number: Number,
    pub(in crate::io) storage: Storage,
    /// What the stored numbers stand for, if not for themselves.
    pub(in crate::io) scaling: Option<Scaling>,
    pub(in crate::io) orientation: Orientation,
}

impl Images {
    pub(in crate::io) fn new(
        path: &Path,
        shape: [usize; 3],
        number: Number,
        storage: Storage,
    ) -> Self {
        Self {
            path: path.into(),
            shape,
            number,
            storage,
            scaling: None,
            orientation: Orientation::default(),
        }
    }

    /// The type of what it holds.
    fn meant(&self) -> Number {
        self.scaling.map_or(self.number, |scaling| scaling.result(self.number))
    }

    fn convert(&self, number: Number, raw: &[u8], sample: Sample, out: &mut [u8]) {
        match self.scaling {
            Some(scaling) => scaling.convert(number, raw, sample, out),
            None => number.convert(raw, sample, out),
        }
    }

    /// Checks that a file of `len` bytes holds all of it.
    pub(in crate::io) fn plain(
        path: &Path,
        len: u64,
        offset: u64,
        shape: [usize; 3],
        number: Number,
    ) -> Result<Self> {
        let bytes =
            shape.iter().fold(number.bytes as u128, |all, &n| all.saturating_mul(n as u128));
        let end = bytes.saturating_add(offset.into());
        if bytes == 0 {
            return Err(Error::file(path, format!("it is empty: its shape is {shape:?}")));
        }
        if end > len.into() {
            return Err(Error::file(
                path,
                format!("it is truncated: its header needs {end} bytes, and it has {len}"),
            ));
        }
        Ok(Self::new(path, shape, number, Storage::Plain(offset)))
    }
}

pub(in crate::io) struct Pages {
    /// Each with the number of its first frame.
    runs: Vec<(usize, Images)>,
    shape: [usize; 3],
    sample: Sample,
    coded: bool,
}

impl Pages {
    /// There must be at least one run.
    pub(in crate::io) fn new(runs: Vec<Images>) -> Result<Self> {
        let [_, rows, columns] = runs[0].shape;
        if let Some(odd) = runs.iter().find(|run| run.shape[1..] != [rows, columns]) {
            let ([_, r, c], first) = (odd.shape, runs[0].path.display());
            return Err(Error::file(
                &odd.path,
                format!(
                    "it has an image of {r} by {c} pixels, but {first} starts with one of {rows} by {columns}"
                ),
            ));
        }
        if let Some(odd) = runs.iter().find(|run| run.orientation != runs[0].orientation) {
            let first = runs[0].path.display();
            return Err(Error::file(
                &odd.path,
                format!("it is stored another way up than {first}"),
            ));
        }
        let narrow = runs.iter().all(|run| run.meant().sample() == Sample::U16);
        let coded = runs.iter().any(|run| matches!(run.storage, Storage::Coded(..)));
        let mut count = 0;
        let mut place = |run: Images| {
            count += run.shape[0];
            (count - run.shape[0], run)
        };
        let runs = runs.into_iter().map(&mut place).collect();
        let sample = if narrow { Sample::U16 } else { Sample::F32 };
        Ok(Self { runs, shape: [count, rows, columns], sample, coded })
    }

    pub(in crate::io) fn number(&self) -> Number {
        self.runs[0].1.meant()
    }

    pub(in crate::io) fn orientation(&self) -> Orientation {
        self.runs[0].1.orientation
    }
}

impl Frames for Pages {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.sample
    }

    fn granule(&self) -> [usize; 2] {
        [1, if self.coded { self.shape[1] } else { 1 }]
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let [_, height, columns] = self.shape;
        // A scan may have more files than a process may hold open.
        let (mut open, mut raw) = (None::<(usize, File)>, Vec::new());
        for (frame, out) in frames.zip(out.chunks_mut(rows.len() * columns * self.sample.bytes())) {
            let (first, run) =
                &self.runs[self.runs.partition_point(|(first, _)| *first <= frame) - 1];
            let row_bytes = columns * run.number.bytes;
            let is_ready = |number: Number| number.is(self.sample) && run.scaling.is_none();
            match &run.storage {
                Storage::Plain(offset) => {
                    let file = match open.take().filter(|(of, _)| of == first) {
                        Some((_, file)) => file,
                        None => File::open(&run.path).in_file(&run.path)?,
                    };
                    let at = offset + (((frame - first) * height + rows.start) * row_bytes) as u64;
                    if is_ready(run.number) {
                        disk::read_at(&file, at, out).in_file(&run.path)?;
                    } else {
                        raw.resize(rows.len() * row_bytes, 0);
                        disk::read_at(&file, at, &mut raw).in_file(&run.path)?;
                        run.convert(run.number, &raw, self.sample, out);
                    }
                    open = Some((*first, file));
                }
                Storage::Coded(image) if is_ready(run.number.native()) => {
                    image.read(rows.clone(), out)?
                }
                Storage::Coded(image) => {
                    raw.resize(rows.len() * row_bytes, 0);
                    image.read(rows.clone(), &mut raw)?;
                    run.convert(run.number.native(), &raw, self.sample, out);
                }
            }
        }
        Ok(())
    }
}

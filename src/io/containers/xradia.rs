//! Zeiss Xradia files: compound files with a stream for each image and for each property.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use backray_math::{MAX_ANGLES, MAX_WIDTH};
use cfb::CompoundFile;

use super::number::{Class, Number};
use super::stack::Stack;
use crate::error::InFile;
use crate::frames::{Frames, Sample};
use crate::{Error, Result};

trait Source: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> Source for T {}

#[derive(Clone)]
pub(in crate::io) struct Xradia {
    pub(in crate::io) path: PathBuf,
    len: u64,
    file: Arc<Mutex<CompoundFile<Box<dyn Source>>>>,
}

/// The shape of the images in a file's bytes, after reading the last row of each.
pub fn shape(bytes: &[u8]) -> Result<[usize; 3]> {
    let source = Box::new(Cursor::new(bytes.to_vec()));
    let frames = Xradia::new("bytes".as_ref(), bytes.len() as u64, source)?.images()?.frames;
    let [count, rows, _] = frames.shape();
    frames.read_f32(0..count, rows - 1..rows).map(|_| frames.shape())
}

impl Xradia {
    pub(in crate::io) fn open(path: &Path) -> Result<Self> {
        let len = path.metadata().in_file(path)?.len();
        Self::new(path, len, Box::new(File::open(path).in_file(path)?))
    }

    fn new(path: &Path, len: u64, source: Box<dyn Source>) -> Result<Self> {
        // With the library's own buffer, a few rows would cost a megabyte of reading.
        let file = cfb::OpenOptions::new().max_buffer_size(1 << 16).open_with(source);
        let file =
            file.map_err(|why| format!("it is truncated or damaged: {why}")).in_file(path)?;
        Ok(Self { path: path.into(), len, file: Arc::new(Mutex::new(file)) })
    }

    pub(in crate::io) fn error(&self, reason: impl ToString) -> Error {
        Error::file(&self.path, reason)
    }

    pub(in crate::io) fn lacks(&self, name: &str) -> Error {
        self.error(format!("it has no {name}"))
    }

    fn file(&self) -> MutexGuard<'_, CompoundFile<Box<dyn Source>>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A stream's bytes, if there is such a stream.
    pub(in crate::io) fn size(&self, name: &str) -> Option<u64> {
        self.file().entry(name).ok().filter(cfb::Entry::is_stream).map(|entry| entry.len())
    }

    fn read(&self, name: &str, start: u64, out: &mut [u8]) -> Result<()> {
        let mut read = || -> io::Result<()> {
            let mut file = self.file();
            let mut stream = file.open_stream(name)?;
            stream.seek(SeekFrom::Start(start))?;
            stream.read_exact(out)
        };
        read().map_err(|why| self.error(format!("its {name} is truncated or damaged: {why}")))
    }

    /// The first `count` values of a property. Some hold more than the scan has images.
    fn words(&self, name: &str, count: usize) -> Result<Option<Vec<[u8; 4]>>> {
        let Some(held) = self.size(name).map(|size| size / 4).filter(|&held| held > 0) else {
            return Ok(None);
        };
        if held < count as u64 {
            return Err(self.error(format!("its {name} has {held} values for {count} images")));
        }
        let mut words = vec![[0; 4]; count];
        self.read(name, 0, words.as_flattened_mut()).map(|()| Some(words))
    }

    pub(in crate::io) fn whole(&self, name: &str) -> Result<Option<usize>> {
        Ok(self.words(name, 1)?.map(|words| u32::from_le_bytes(words[0]) as usize))
    }

    pub(in crate::io) fn reals(&self, name: &str, count: usize) -> Result<Option<Vec<f64>>> {
        let real = |word| match f32::from_le_bytes(word) {
            value if value.is_finite() => Ok(value.into()),
            value => Err(self.error(format!("its {name} holds {value}"))),
        };
        self.words(name, count)?.map(|words| words.into_iter().map(real).collect()).transpose()
    }

    fn length(&self, name: &str, most: usize) -> Result<usize> {
        match self.whole(name)?.ok_or_else(|| self.lacks(name))? {
            length if (1..=most).contains(&length) => Ok(length),
            length => {
                Err(self.error(format!("its {name} is {length}, but must be from 1 to {most}")))
            }
        }
    }

    /// A scan that was stopped has taken fewer images than it planned.
    pub(in crate::io) fn count(&self) -> Result<usize> {
        let planned = self.length("ImageInfo/NoOfImages", MAX_ANGLES)?;
        let taken =
            self.whole("ImageInfo/ImagesTaken")?.filter(|taken| (1..planned).contains(taken));
        Ok(taken.unwrap_or(planned))
    }

    /// When each of `count` images was taken, as numbers from the year down to the second.
    pub(in crate::io) fn dates(&self, name: &str, count: usize) -> Option<Vec<Vec<u32>>> {
        const ENTRY: usize = 40;
        let mut bytes = vec![0; ENTRY * count];
        self.read(name, 0, &mut bytes).ok()?;
        let date = |entry: &[u8]| {
            let text = str::from_utf8(entry.split(|&byte| byte == 0).next()?).ok()?;
            let numbers = text.split(['/', ' ', ':', '.']).filter(|part| !part.is_empty());
            let mut numbers = numbers.map(|part| part.parse().ok()).collect::<Option<Vec<_>>>()?;
            // The month and the day come before the year.
            numbers.get_mut(..3)?.rotate_right(1);
            Some(numbers)
        };
        bytes.chunks(ENTRY).map(date).collect()
    }

    pub(in crate::io) fn rows(&self) -> Result<usize> {
        self.length("ImageInfo/ImageHeight", MAX_WIDTH)
    }

    pub(in crate::io) fn columns(&self) -> Result<usize> {
        self.length("ImageInfo/ImageWidth", MAX_WIDTH)
    }

    pub(in crate::io) fn images(&self) -> Result<Stack> {
        let name = |n: usize| format!("ImageData{}/Image{n}", n.div_ceil(100));
        self.stack((1..=self.count()?).map(name), "ImageInfo/DataType")
    }

    /// Streams of the images' size, at least one, of the type that the property `kind` gives.
    pub(in crate::io) fn stack(
        &self,
        names: impl Iterator<Item = String>,
        kind: &str,
    ) -> Result<Stack> {
        let number = match self.whole(kind)?.ok_or_else(|| self.lacks(kind))? {
            5 => Number::new(Class::Unsigned, 2, false),
            10 => Number::new(Class::Float, 4, false),
            _ => None,
        };
        let number = number
            .ok_or_else(|| self.error(format!("its {kind} is neither 5 (u16) nor 10 (f32)")))?;
        let (rows, columns) = (self.rows()?, self.columns()?);
        let (needed, mut streams) =
            (rows as u64 * columns as u64 * number.bytes as u64, Vec::new());
        for name in names {
            let size = self.size(&name).ok_or_else(|| self.lacks(&name))?;
            if size != needed {
                return Err(self.error(format!(
                    "its {name} has {size} bytes, but {rows} by {columns} pixels of {number} need {needed}"
                )));
            }
            streams.push(name);
            if streams.len() as u64 * needed > self.len {
                return Err(self.error("it is truncated: it is shorter than its images"));
            }
        }
        let group = kind.trim_end_matches("DataType").trim_end_matches("ImageInfo/");
        let names = ["ImageInfo/ExpTimes", "ImageInfo/ExpTime", "ExpTimes", "ExpTime"];
        let times = names.iter().find_map(|name| {
            let read = |count| self.reals(&format!("{group}{name}"), count).ok().flatten();
            read(streams.len()).or_else(|| Some(read(1)?.repeat(streams.len())))
        });
        let times = times.filter(|times| times.iter().any(|&time| time != 0.0));
        let shape = [streams.len(), rows, columns];
        Ok(Stack {
            frames: Arc::new(Streams { file: self.clone(), streams, shape, number }),
            number,
            is_flat: false,
            order: None,
            name: self.path.display().to_string(),
            format: "Zeiss",
            files: vec![self.path.clone()],
            doubt: None,
            times,
            orientation: Default::default(),
        })
    }
}

struct Streams {
    file: Xradia,
    streams: Vec<String>,
    shape: [usize; 3],
    number: Number,
}

impl Frames for Streams {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.number.sample()
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let row = self.shape[2] * self.number.bytes;
        for (name, out) in self.streams[frames].iter().zip(out.chunks_mut(rows.len() * row)) {
            self.file.read(name, rows.start as u64 * row as u64, out)?;
            if !self.number.is(self.sample()) {
                out.chunks_mut(self.number.bytes).for_each(<[u8]>::reverse);
            }
        }
        Ok(())
    }
}

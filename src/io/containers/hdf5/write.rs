//! Writes HDF5 files that hold one large array.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rust_hdf5::{FillTime, H5Dataset, H5File, H5Type, VarLenUnicode};

use crate::error::InFile;
use crate::frames::pieces;
use crate::settings::DataType;
use crate::threads::each;
use crate::{Error, Result};

/// Deflate's level. Higher ones gain little on measured values.
const LEVEL: u32 = 2;
/// A compressed chunk holds about this many bytes.
const CHUNK: usize = 4 << 20;

/// What a small dataset holds.
pub(crate) enum Content<'a> {
    Counts([usize; 3], &'a [u16]),
    Numbers(&'a [f64]),
    Text(&'a str),
}

type Attributes<'a> = &'a [(&'a str, &'a str)];

/// All of a file but the array's values.
pub(crate) struct Layout<'a> {
    /// The array's path.
    pub(crate) name: &'a str,
    pub(crate) shape: [usize; 3],
    pub(crate) kind: DataType,
    pub(crate) attributes: Attributes<'a>,
    /// In micrometres.
    pub(crate) voxel: Option<f64>,
    /// What a stored number is multiplied by, and what is then added.
    pub(crate) scale: Option<[f64; 2]>,
    pub(crate) others: &'a [(&'a str, Content<'a>, Attributes<'a>)],
    /// Groups that have attributes, by their paths. Commas part the items of a list.
    pub(crate) groups: &'a [(&'a str, Attributes<'a>)],
}

impl Layout<'_> {
    /// Creates a file with room for the array, which threads can then write in place, and returns
    /// the byte where that starts.
    pub(crate) fn reserve(&self, path: &Path) -> Result<u64> {
        fn reserve<T: H5Type>(
            layout: &Layout<'_>,
            file: &H5File,
            first: T,
        ) -> rust_hdf5::Result<H5Dataset> {
            let builder = file.new_dataset::<T>().shape(layout.shape.map(|len| len as u64));
            let data = builder.early_allocation().fill_time(FillTime::Never).create(layout.name)?;
            data.write_slice(&[0; 3], &[1; 3], &[first])?;
            Ok(data)
        }
        // The library does not tell where an array lies, so two files that differ in its first value do.
        let [marked, blank] = [1, 0].map(|first: u8| {
            let array = |file: &H5File| match self.kind {
                DataType::F32 => reserve(self, file, f32::from_bits(first.into())),
                DataType::U16 => reserve(self, file, u16::from(first)),
                DataType::U8 => reserve(self, file, first),
            };
            self.begin(path, array).and_then(|(file, _)| file.close_no_sync()).in_file(path)?;
            let mut start = Vec::new();
            File::open(path)
                .and_then(|file| file.take(16 << 20).read_to_end(&mut start))
                .in_file(path)?;
            Ok::<_, Error>(start)
        });
        let (marked, blank) = (marked?, blank?);
        match Vec::from_iter(
            (0..marked.len().min(blank.len())).filter(|&at| marked[at] != blank[at]),
        )[..]
        {
            [offset] => Ok(offset as u64),
            _ => Err(Error::file(path, "the location of its array cannot be found")),
        }
    }

    /// Writes the whole file, with the array shuffled and deflated, `at_once` slices at a time.
    pub(crate) fn compress(
        &self,
        path: &Path,
        at_once: usize,
        slice: impl Fn(usize) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        fn chunked<T: H5Type>(
            layout: &Layout<'_>,
            file: &H5File,
            chunk: &[u64],
        ) -> rust_hdf5::Result<H5Dataset> {
            let builder = file.new_dataset::<T>().shape(layout.shape.map(|len| len as u64));
            builder.chunk(chunk).shuffle_deflate(LEVEL).create(layout.name)
        }
        let ([count, height, width], size) = (self.shape, self.kind.bytes());
        let rows = height.div_ceil((height * width * size).div_ceil(CHUNK));
        let array = [chunked::<f32>, chunked::<u16>, chunked::<u8>][self.kind as usize];
        let (file, data) = self
            .begin(path, |file| array(self, file, &[1, rows as u64, width as u64]))
            .in_file(path)?;
        let pack = |&index: &usize| {
            let chunks = slice(index)?
                .chunks(rows * width * size)
                .map(|band| deflated(band, size, rows * width))
                .collect::<Result<Vec<_>, _>>();
            chunks.in_file(path)
        };
        for some in pieces(0..count, at_once.max(1)) {
            for (index, chunks) in some.clone().zip(each(&Vec::from_iter(some), at_once, pack)?) {
                let put = |(band, chunk): (u64, Vec<u8>)| {
                    data.write_chunk_raw_at(&[index as u64, band, 0], &chunk, 0)
                };
                (0..).zip(chunks).try_for_each(put).in_file(path)?;
            }
        }
        drop(data);
        file.close_no_sync().in_file(path)
    }

    fn begin(
        &self,
        path: &Path,
        array: impl Fn(&H5File) -> rust_hdf5::Result<H5Dataset>,
    ) -> rust_hdf5::Result<(H5File, H5Dataset)> {
        let file = H5File::options().no_locking().track_times(false).create(path)?;
        let names = self.others.iter().map(|other| other.0).chain([self.name]);
        let parents =
            names.flat_map(|name| name.match_indices('/').map(|(end, _)| (&name[..end], &[][..])));
        for (name, attributes) in BTreeMap::from_iter(parents.chain(self.groups.iter().copied())) {
            let group = if name.is_empty() {
                file.root_group()
            } else {
                file.root_group().create_group(name)?
            };
            for (name, text) in attributes {
                match &Vec::from_iter(text.split(','))[..] {
                    [text] => group.set_attr_string(name, text)?,
                    items => group.set_attr_string_array(name, items)?,
                }
            }
        }
        // Text goes before the array, so that a file that was cut short still has its record.
        let (texts, arrays): (Vec<_>, Vec<_>) =
            self.others.iter().partition(|(_, content, _)| matches!(content, Content::Text(_)));
        texts.into_iter().try_for_each(|other| add(&file, other))?;
        let data = array(&file)?;
        describe(&data, self.attributes)?;
        if let Some(voxel) = self.voxel {
            // The name that Fiji's and ilastik's readers look for.
            data.new_attr::<f64>()
                .shape([3])
                .create("element_size_um")?
                .write_array(&[voxel; 3])?;
        }
        // The names of the CF conventions, which xarray and netCDF's readers apply.
        for (name, value) in
            ["scale_factor", "add_offset"].into_iter().zip(self.scale.into_iter().flatten())
        {
            data.new_attr::<f64>().shape(()).create(name)?.write_numeric(&value)?;
        }
        arrays.into_iter().try_for_each(|other| add(&file, other))?;
        Ok((file, data))
    }
}

/// A chunk of `len` samples as HDF5's two filters leave it: each sample's first byte, then each
/// one's second, and so on, deflated.
fn deflated(band: &[u8], size: usize, len: usize) -> std::io::Result<Vec<u8>> {
    let mut stream = ZlibEncoder::new(Vec::new(), Compression::new(LEVEL));
    for byte in 0..size {
        let mut plane: Vec<_> = band[byte..].iter().step_by(size).copied().collect();
        plane.resize(len, 0);
        stream.write_all(&plane)?;
    }
    stream.finish()
}

fn add(
    file: &H5File,
    (name, content, attributes): &(&str, Content<'_>, Attributes<'_>),
) -> rust_hdf5::Result<()> {
    let dataset = match content {
        Content::Counts(shape, values) => filled(file, name, shape, values)?,
        Content::Numbers(values) => filled(file, name, &[values.len()], values)?,
        Content::Text(text) => file.write_vlen_strings_nd(name, &[text], &[])?,
    };
    describe(&dataset, attributes)
}

fn filled<T: H5Type>(
    file: &H5File,
    name: &str,
    shape: &[usize],
    values: &[T],
) -> rust_hdf5::Result<H5Dataset> {
    let dataset = file
        .new_dataset::<T>()
        .shape(shape.iter().map(|&len| len as u64).collect::<Vec<_>>())
        .create(name)?;
    dataset.write_raw(values)?;
    Ok(dataset)
}

fn describe(dataset: &H5Dataset, attributes: Attributes<'_>) -> rust_hdf5::Result<()> {
    attributes.iter().try_for_each(|(name, text)| {
        dataset.new_attr::<VarLenUnicode>().shape(()).create(name)?.write_string(text)
    })
}

//! Lays out HDF5 files, whose large arrays are then written in location, from many threads.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rust_hdf5::{FillTime, H5Dataset, H5File, H5Type, VarLenUnicode};

use crate::error::InFile;
use crate::settings::DataType;
use crate::{Error, Result};

/// What a dataset holds.
pub(crate) enum Content<'a> {
    Counts([usize; 3], &'a [u16]),
    Numbers(&'a [f64]),
    Text(&'a str),
}

type Attributes<'a> = &'a [(&'a str, &'a str)];

/// Creates a file with room for one array, `/exchange/data`, and returns the byte where it starts.
/// `voxel` is in micrometres.
pub(crate) fn create(
    path: &Path,
    (shape, kind, attributes): ([usize; 3], DataType, Attributes<'_>),
    voxel: Option<f64>,
    others: &[(&str, Content<'_>, Attributes<'_>)],
) -> Result<u64> {
    let write = |first: u8| -> rust_hdf5::Result<()> {
        let file = H5File::options().no_locking().track_times(false).create(path)?;
        let mut groups = std::collections::BTreeSet::from(["exchange"]);
        groups.extend(
            others
                .iter()
                .flat_map(|(name, ..)| name.match_indices('/').map(|(end, _)| &name[..end])),
        );
        for group in groups {
            file.root_group().create_group(group)?;
        }
        // Text goes before the array, so that a file that was cut short still has its record.
        let (texts, arrays): (Vec<_>, Vec<_>) =
            others.iter().partition(|(_, content, _)| matches!(content, Content::Text(_)));
        texts.into_iter().try_for_each(|other| add(&file, other))?;
        let data = match kind {
            DataType::F32 => reserve(&file, shape, f32::from_bits(first.into()))?,
            DataType::U16 => reserve(&file, shape, u16::from(first))?,
            DataType::U8 => reserve(&file, shape, first)?,
        };
        describe(&data, attributes)?;
        if let Some(voxel) = voxel {
            // The name that Fiji's and ilastik's readers look for.
            data.new_attr::<f64>()
                .shape([3])
                .create("element_size_um")?
                .write_array(&[voxel; 3])?;
        }
        arrays.into_iter().try_for_each(|other| add(&file, other))?;
        file.close_no_sync()
    };
    // The library does not tell where an array lies, so two files that differ in its first value do.
    let [marked, blank] = [1, 0].map(|first| {
        write(first).in_file(path)?;
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(16 << 20).read_to_end(&mut start))
            .in_file(path)?;
        Ok::<_, Error>(start)
    });
    let (marked, blank) = (marked?, blank?);
    match (0..marked.len().min(blank.len()))
        .filter(|&at| marked[at] != blank[at])
        .collect::<Vec<_>>()[..]
    {
        [offset] => Ok(offset as u64),
        _ => Err(Error::file(path, "the location of its array cannot be found")),
    }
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

fn reserve<T: H5Type>(file: &H5File, shape: [usize; 3], first: T) -> rust_hdf5::Result<H5Dataset> {
    let builder = file.new_dataset::<T>().shape(shape.map(|len| len as u64));
    let data = builder.early_allocation().fill_time(FillTime::Never).create("exchange/data")?;
    data.write_slice(&[0; 3], &[1; 3], &[first])?;
    Ok(data)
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

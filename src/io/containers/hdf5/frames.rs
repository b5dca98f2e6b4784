//! A dataset as frames.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rust_hdf5::{H5Dataset, H5Type, StorageLayout};

use super::Node;
use crate::Result;
use crate::frames::{Frames, Sample};
use crate::io::containers::limits::MAX_LINKS;
use crate::io::containers::number::Number;
use crate::io::containers::stack::Stack;

/// Deflate, shuffle, Fletcher32, szip, n-bit, scale-offset, bzip2, LZF, Blosc, LZ4, bitshuffle, zstd.
const FILTERS: [u16; 12] = [1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32008, 32015];

struct Dataset {
    node: Node,
    dataset: H5Dataset,
    number: Number,
    axes: usize,
    shape: [usize; 3],
    granule: [usize; 2],
}

impl Node {
    pub(in crate::io) fn stack(&self) -> Result<Stack> {
        let dataset = self.dataset()?;
        let (number, lengths) =
            (self.number(&dataset)?, dataset.shape().map_err(|error| self.error(error))?);
        let shape = Stack::three_axes(&lengths).map_err(|error| self.error(error))?;
        if shape.contains(&0) {
            return Err(self.error(format!("it is empty: its shape is {lengths:?}")));
        }
        let mut files = Vec::new();
        let granule = self.sources(&dataset, &mut files, 0)?;
        let granule = [0, 1].map(|axis| granule[axis].clamp(1, shape[axis]));
        let frames =
            Dataset { node: self.clone(), dataset, number, axes: lengths.len(), shape, granule };
        let order = self.attribute("axes").and_then(|axes| order(&axes));
        Ok(Stack {
            frames: Arc::new(frames),
            number,
            is_flat: lengths.len() < 3,
            order,
            name: self.to_string(),
            format: "HDF5",
            files,
        })
    }

    /// Checks that all that a dataset needs is there, since HDF5 reads what is missing as zeros.
    /// Collects its files, and returns how many frames and rows are decoded together.
    pub(in crate::io) fn sources(
        &self,
        dataset: &H5Dataset,
        files: &mut Vec<PathBuf>,
        depth: usize,
    ) -> Result<[usize; 2]> {
        let failed = |error| self.error(error);
        files.extend(self.files());
        let (filters, shape) =
            (dataset.filters().map_err(failed)?, dataset.shape().map_err(failed)?);
        if let Some(filter) = filters.iter().find(|filter| !FILTERS.contains(&filter.id)) {
            let known =
                [(32013, "ZFP"), (32017, "SZ"), (32024, "SZ3"), (32026, "Blosc2"), (32019, "JPEG")];
            let name =
                known.iter().find(|known| known.0 == filter.id).map_or("unknown", |known| known.1);
            return Err(self.error(format!(
                "it is compressed with filter {} ({name}), which is not supported",
                filter.id
            )));
        }
        match dataset.storage_layout().map_err(failed)? {
            StorageLayout::Virtual if depth >= MAX_LINKS => Err(self.error(format!(
                "its virtual sources form a cycle, or are more than {MAX_LINKS} deep"
            ))),
            StorageLayout::Virtual => self.virtual_sources(dataset, &shape, files, depth),
            StorageLayout::Chunked if !filters.is_empty() => {
                let chunk =
                    Stack::three_axes(&dataset.chunk_dims().unwrap_or_default()).unwrap_or([1; 3]);
                Ok([chunk[0], chunk[1]])
            }
            StorageLayout::Contiguous if dataset.external_files().map_err(failed)?.is_empty() => {
                let needed = shape
                    .iter()
                    .fold(dataset.element_size() as u64, |all, &n| all.saturating_mul(n));
                match self.file().metadata().map_or(0, |file| file.len()) {
                    len if len < needed => Err(self.error(format!("it was never written, or is truncated: it needs {needed} bytes, and the file has {len}"))),
                    _ => Ok([1, 1]),
                }
            }
            _ => Ok([1, 1]),
        }
    }

    fn virtual_sources(
        &self,
        dataset: &H5Dataset,
        shape: &[u64],
        files: &mut Vec<PathBuf>,
        depth: usize,
    ) -> Result<[usize; 2]> {
        let (mut granule, mut covered) = ([1, 1], Vec::new());
        let mut checked = std::collections::HashSet::new();
        for mapping in dataset.virtual_mappings().map_err(|error| self.error(error))? {
            let bounds = mapping
                .virtual_selection
                .bounds()
                .filter(|_| mapping.virtual_selection.unlim_dim().is_none());
            covered.push(
                bounds
                    .and_then(|(low, high)| Some((*low.first()?, high.first()?.saturating_add(1))))
                    .unwrap_or((0, u64::MAX)),
            );
            // A name with %b stands for a series, of which the first must be there.
            let names = [&mapping.source_file_name, &mapping.source_dset_name]
                .map(|name| name.replace("%b", "0").replace("%%", "%"));
            if checked.insert(names.clone()) {
                let source = self.open_beside(&names[0])?.need(&names[1])?;
                let own = source.sources(&source.dataset()?, files, depth + 1)?;
                granule = [0, 1].map(|axis| granule[axis].max(own[axis]));
            }
        }
        covered.sort_unstable();
        let (frames, mut reached) = (shape.first().copied().unwrap_or(0), 0);
        for (start, end) in covered.into_iter().chain([(frames, frames)]) {
            if start > reached {
                return Err(
                    self.error(format!("frames {reached} to {} have no virtual source", start - 1))
                );
            }
            reached = reached.max(end);
        }
        Ok(granule)
    }
}

/// Where angles, rows and columns are in a Data Exchange `axes`, such as "y:theta:x".
fn order(axes: &str) -> Option<[usize; 3]> {
    let names: Vec<_> = axes.split([':', ',']).map(|name| name.trim().to_lowercase()).collect();
    let location = |test: &dyn Fn(&str) -> bool| {
        names.iter().position(|name| test(name)).filter(|_| names.len() == 3)
    };
    Some([
        location(&|name| name.starts_with("theta"))?,
        location(&|name| name == "y")?,
        location(&|name| name == "x")?,
    ])
}

/// A box of a dataset, in this machine's byte order.
pub(in crate::io) fn read_raw(
    dataset: &H5Dataset,
    number: Number,
    starts: &[u64],
    counts: &[u64],
) -> rust_hdf5::Result<Vec<u8>> {
    fn read<T: H5Type + bytemuck::Pod>(
        dataset: &H5Dataset,
        starts: &[u64],
        counts: &[u64],
    ) -> rust_hdf5::Result<Vec<u8>> {
        let values: Vec<T> = if starts.is_empty() {
            dataset.read_raw()?
        } else {
            dataset.read_slice(starts, counts)?
        };
        Ok(bytemuck::cast_slice(&values).to_vec())
    }
    [read::<u8>, read::<u16>, read::<u32>, read::<u64>][number.bytes.ilog2() as usize](
        dataset, starts, counts,
    )
}

impl Dataset {
    fn read_box(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> rust_hdf5::Result<()> {
        let starts = &[frames.start as u64, rows.start as u64, 0][3 - self.axes..];
        let counts =
            &[frames.len(), rows.len(), self.shape[2]].map(|len| len as u64)[3 - self.axes..];
        if let (true, Ok(out)) =
            (self.number.is(Sample::U16), bytemuck::try_cast_slice_mut::<_, u16>(out))
        {
            return self.dataset.read_slice_into(out, starts, counts);
        }
        if let (true, Ok(out)) =
            (self.number.is(Sample::F32), bytemuck::try_cast_slice_mut::<_, f32>(out))
        {
            return self.dataset.read_slice_into(out, starts, counts);
        }
        self.number.convert(
            &read_raw(&self.dataset, self.number, starts, counts)?,
            self.sample(),
            out,
        );
        Ok(())
    }
}

impl Frames for Dataset {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn sample(&self) -> Sample {
        self.number.sample()
    }

    fn granule(&self) -> [usize; 2] {
        self.granule
    }

    fn read(&self, frames: Range<usize>, rows: Range<usize>, mut out: &mut [u8]) -> Result<()> {
        // The library holds every chunk of a read in memory at once.
        let step = if self.granule == [1, 1] { self.shape[0] } else { self.granule[0] };
        let (bytes, mut first) = (out.len() / frames.len(), frames.start);
        while first < frames.end {
            let (end, part) = (frames.end.min((first / step + 1) * step), std::mem::take(&mut out));
            let (part, rest) = part.split_at_mut((end - first) * bytes);
            self.read_box(first..end, rows.clone(), part).map_err(|error| {
                self.node.error(format!("frame {first} cannot be read: {error}"))
            })?;
            (first, out) = (end, rest);
        }
        Ok(())
    }
}

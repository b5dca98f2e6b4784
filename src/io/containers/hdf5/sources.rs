//! Checks that what a dataset is stored in is there.

use std::path::PathBuf;

use rust_hdf5::{H5Dataset, StorageLayout};

use super::Node;
use crate::Result;
use crate::io::containers::limits::MAX_LINKS;
use crate::io::containers::stack::Stack;

pub(super) const VDS_PREFIX: &str = "HDF5_VDS_PREFIX";
/// Deflate, shuffle, Fletcher32, szip, n-bit, scale-offset, bzip2, LZF, Blosc, LZ4, bitshuffle, zstd.
const FILTERS: [u16; 12] = [1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32008, 32015];

impl Node {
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
            StorageLayout::Contiguous => self.raw_files(dataset, files).map(|()| [1, 1]),
            _ => Ok([1, 1]),
        }
    }

    /// HDF5 reads zeros past the end of the plain files that a dataset may be kept in.
    fn raw_files(&self, dataset: &H5Dataset, files: &mut Vec<PathBuf>) -> Result<()> {
        let failed = |error| self.error(error);
        let mut left =
            dataset.total_elements().map_err(failed)?.saturating_mul(dataset.element_size() as u64);
        for segment in dataset.external_files().map_err(failed)? {
            let (path, own) = (PathBuf::from(&segment.name), left.min(segment.size));
            if path.metadata().is_ok_and(|file| file.len() < segment.offset.saturating_add(own)) {
                return Err(
                    self.error(format!("its data is in {}, which is truncated", path.display()))
                );
            }
            files.extend(path.exists().then_some(path));
            left -= own;
        }
        Ok(())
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
                let source = self.open_beside(&names[0], VDS_PREFIX)?.need(&names[1])?;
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

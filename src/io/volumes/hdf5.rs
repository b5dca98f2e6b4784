//! A volume as HDF5: in Data Exchange's place, or as NeXus that viewers plot at once.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Feed, Flat, Header, Sink, single};
use crate::error::InFile;
use crate::io::containers::hdf5::{Content, Layout, Node};
use crate::{Monitor, Result, disk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tree {
    Exchange,
    Nexus,
}

impl Tree {
    /// The paths of the slices and of the record.
    pub(super) fn paths(self) -> [&'static str; 2] {
        match self {
            Self::Exchange => ["exchange/data", "process/backray"],
            Self::Nexus => ["entry/data/data", "entry/backray/record/data"],
        }
    }

    /// Whether a file has no dataset that backray would not have written.
    pub(super) fn is_all_of(self, root: &Node) -> bool {
        let is_own = |name: &str| {
            let is_axis = name
                .strip_prefix("entry/data/")
                .is_some_and(|axis| ["x", "y", "z"].contains(&axis));
            self.paths().contains(&name) || is_axis || name.starts_with("entry/backray/")
        };
        root.walk(8).iter().all(|(name, node)| node.shape().is_none() || is_own(&name[1..]))
    }

    pub(super) fn open(self, path: &Path, header: &Header) -> Result<Box<dyn Sink>> {
        if !header.compress {
            let lay_out =
                |path: &Path, header: &Header| self.laid_out(header, |layout| layout.reserve(path));
            return Ok(Box::new(single::open(path, header, lay_out)?));
        }
        // The workspace has a volume for as long as it is not published.
        File::create(path).in_file(path)?;
        let plain = single::open(&path.with_file_name(".plain"), header, single::npy)?;
        Ok(Box::new(Packed { plain, tree: self, path: path.into(), header: header.clone() }))
    }

    fn laid_out<T>(self, header: &Header, work: impl FnOnce(&Layout<'_>) -> T) -> T {
        let (&Header { shape, dtype: kind, voxel, units, .. }, [name, record]) =
            (header, self.paths());
        let text = header.record_text();
        let layout = Layout {
            name,
            shape,
            kind,
            voxel,
            attributes: &[("axes", "z:y:x"), ("units", units)],
            others: &[],
            groups: &[],
        };
        if self == Self::Exchange {
            return work(&Layout { others: &[(record, Content::Text(&text), &[])], ..layout });
        }
        let (side, unit) =
            (voxel.unwrap_or(1.0), &[("units", if voxel.is_some() { "um" } else { "pixel" })]);
        let axis = |first: usize, len: usize| {
            Vec::from_iter((first..first + len).map(|index| side * index as f64))
        };
        let [z, y, x] = [axis(header.first, shape[0]), axis(0, shape[1]), axis(0, shape[2])];
        work(&Layout {
            attributes: &[
                ("interpretation", "image"),
                ("long_name", "attenuation"),
                ("units", units),
            ],
            others: &[
                (record, Content::Text(&text), &[]),
                ("entry/backray/record/type", Content::Text("application/json"), &[]),
                ("entry/backray/program", Content::Text("backray"), &[]),
                ("entry/backray/version", Content::Text(env!("CARGO_PKG_VERSION")), &[]),
                ("entry/data/z", Content::Numbers(&z), unit),
                ("entry/data/y", Content::Numbers(&y), unit),
                ("entry/data/x", Content::Numbers(&x), unit),
            ],
            groups: &[
                ("", &[("NX_class", "NXroot"), ("default", "entry")]),
                ("entry", &[("NX_class", "NXentry"), ("default", "data")]),
                ("entry/data", &[("NX_class", "NXdata"), ("signal", "data"), ("axes", "z,y,x")]),
                ("entry/backray", &[("NX_class", "NXprocess")]),
                ("entry/backray/record", &[("NX_class", "NXnote")]),
            ],
            ..layout
        })
    }
}

/// Compressed chunks have no place until all are known, so the slices wait in a plain file.
struct Packed {
    plain: Flat,
    tree: Tree,
    path: PathBuf,
    header: Header,
}

impl Sink for Packed {
    fn write(&self, index: usize, slice: &mut dyn Feed) -> Result<()> {
        self.plain.write(index, slice)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.plain.read(index)
    }

    fn holds(&self, index: usize) -> bool {
        self.plain.holds(index)
    }

    fn finish(&self, at_once: usize, monitor: &Monitor) -> Result<()> {
        let Self { tree, path, header, .. } = self;
        let slice = |index: usize| {
            monitor.report("compressing", index, header.shape[0]);
            monitor.check().and_then(|()| self.read(index))
        };
        tree.laid_out(header, |layout| layout.compress(path, at_once, slice))?;
        File::options().write(true).open(path).and_then(|file| disk::sync(&file)).in_file(path)
    }
}

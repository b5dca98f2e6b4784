//! A volume as HDF5: in Data Exchange's place, or as NeXus that viewers plot at once.

use std::path::Path;

use super::{Flat, Header, Scale, single};
use crate::Result;
use crate::io::containers::hdf5::{Content, Layout, Node};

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

    pub(super) fn open(self, path: &Path, header: &Header) -> Result<Flat> {
        single::open(path, header, |path, header| {
            self.laid_out(header, |layout| layout.reserve(path))
        })
    }

    pub(super) fn laid_out<T>(self, header: &Header, work: impl FnOnce(&Layout<'_>) -> T) -> T {
        let (&Header { shape, dtype: kind, voxel, units, .. }, [name, record]) =
            (header, self.paths());
        let text = header.record_text();
        let layout = Layout {
            name,
            shape,
            kind,
            voxel,
            scale: header.scale().map(|Scale { zero, step }| [step, zero]),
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

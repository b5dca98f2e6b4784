//! An HDF5 group that has a dataset for each frame.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::folder::{self, Kind};
use super::group::groups;
use super::hdf5::Node;
use super::stack::Stack;
use super::views::Joined;
use crate::Result;

/// Datasets of one image each, whose paths differ only in their numbers.
pub(in crate::io) struct Series {
    pub(in crate::io) kind: Kind,
    /// In the order of their numbers.
    pub(in crate::io) datasets: Vec<Node>,
    /// Why it is not whole, if a number is missing.
    pub(in crate::io) gap: Option<String>,
}

/// The series within a group, the longest first.
pub(in crate::io) fn series(group: &Node) -> Result<Vec<Series>> {
    let is_image =
        |node: &Node| matches!(node.shape().as_deref(), Some([1, _, _] | [_, 4..=u64::MAX]));
    let members = group.walk_whole(4)?.into_iter().filter(|(_, node)| is_image(node));
    // They are ordered as files are, whose extensions do not count.
    let mut nodes: HashMap<_, _> =
        members.map(|(name, node)| (PathBuf::from(name + ".image"), node)).collect();
    let groups = groups(nodes.keys().cloned().collect());
    let mut all = Vec::from_iter(groups.iter().map(|group| Series {
        kind: folder::kind(&group.words(Some("/".as_ref()))),
        datasets: group.files.iter().filter_map(|(_, path)| nodes.remove(path)).collect(),
        gap: group.gap(&[]).map(|(path, gap)| {
            format!("{gap} missing after {}", path.with_extension("").display())
        }),
    }));
    all.sort_by_key(|series| std::cmp::Reverse(series.datasets.len()));
    Ok(all)
}

/// The one series of this kind. Others may be single pictures, such as a mask.
pub(in crate::io) fn take(
    group: &Node,
    all: &mut Vec<Series>,
    kind: Kind,
) -> Result<Option<Series>> {
    let mut found = all.extract_if(.., |series| series.kind == kind);
    match (found.next(), found.next()) {
        (Some(first), Some(second)) if kind != Kind::Other || second.datasets.len() > 1 => {
            Err(group.error(format!(
                "it holds more than one series, such as {} and {}; name one group as FILE::/path",
                first.datasets[0], second.datasets[0]
            )))
        }
        (first, _) => Ok(first),
    }
}

impl Series {
    pub(in crate::io) fn stack(&self) -> Result<Stack> {
        let parts = self.datasets.iter().map(Node::stack).collect::<Result<Vec<_>>>()?;
        let (first, last) = (&parts[0], &parts[parts.len() - 1]);
        if let Some(odd) = parts.iter().position(|part| part.frames.shape() != first.frames.shape())
        {
            return Err(
                self.datasets[odd].error(format!("its shape is not that of {}", first.name))
            );
        }
        Ok(Stack {
            frames: Arc::new(Joined::new(parts.iter().map(|part| part.frames.clone()).collect())),
            is_flat: false,
            order: None,
            name: format!(
                "{} to {}",
                first.name,
                last.name.rsplit("::").next().unwrap_or_default()
            ),
            files: parts.iter().flat_map(|part| part.files.clone()).collect(),
            ..first.clone()
        })
    }
}

/// A group's frames. Of one with several kinds, it takes the `wanted` one.
pub(super) fn stack(group: &Node, wanted: Kind) -> Result<Stack> {
    let mut all = series(group)?;
    let kind = all.first().filter(|_| all.len() == 1).map_or(wanted, |only| only.kind);
    match take(group, &mut all, kind)? {
        Some(Series { gap: Some(gap), .. }) if wanted == Kind::Other => Err(group.error(gap)),
        Some(series) if series.datasets.len() > 1 => series.stack(),
        _ => group.stack(),
    }
}

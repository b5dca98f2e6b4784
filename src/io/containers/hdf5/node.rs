//! Objects in HDF5 files. Links are followed here, so that a broken one can be named.

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_hdf5::{DatatypeMessage, H5Attribute, H5Dataset, H5Group, LinkClass};

use super::file::Opened;
use crate::error::InFile;
use crate::io::containers::limits::{MAX_FRAMES, MAX_HEADER, MAX_LINKS};
use crate::io::containers::number::{Class, Number};
use crate::io::containers::table::List;
use crate::memory::zeros;
use crate::units;
use crate::{Error, Result};

/// A search of a file stops after this many objects.
const MOST_VISITED: usize = 20_000;

/// A group or a dataset, by its path of hard links.
#[derive(Clone)]
pub(in crate::io) struct Node {
    pub(super) opened: Arc<Opened>,
    path: String,
}

impl Node {
    /// A file's root.
    pub(in crate::io) fn open(path: &Path) -> Result<Self> {
        Self::open_via(path, Vec::new())
    }

    /// Its file, and those whose links led to it.
    pub(in crate::io) fn files(&self) -> Vec<PathBuf> {
        self.opened.via.iter().chain([&self.opened.path]).cloned().collect()
    }

    fn open_via(path: &Path, via: Vec<PathBuf>) -> Result<Self> {
        Ok(Self { opened: Arc::new(Opened::new(path, via)?), path: String::new() })
    }

    pub(in crate::io) fn file(&self) -> &Path {
        &self.opened.path
    }

    pub(in crate::io) fn root(&self) -> Self {
        Self { opened: self.opened.clone(), path: String::new() }
    }

    pub(in crate::io) fn error(&self, reason: impl fmt::Display) -> Error {
        let separator = if self.path.is_empty() { "" } else { ": " };
        Error::file(self.file(), format!("{}{separator}{reason}", self.path))
    }

    fn group(&self) -> Option<H5Group> {
        let root = self.opened.file.root_group();
        if self.path.is_empty() { Some(root) } else { root.group(&self.path[1..]).ok() }
    }

    pub(in crate::io) fn is_group(&self) -> bool {
        self.dataset().is_err() && self.group().is_some()
    }

    /// Every file that it leads to, by links or as virtual sources, as far as those open.
    pub(in crate::io) fn linked_files(&self) -> Vec<PathBuf> {
        let mut files = self.files();
        for (_, node) in self.walk(MAX_LINKS) {
            files.extend(node.files());
            if let Ok(dataset) = node.dataset() {
                // What was collected before a fault counts too.
                let _ = node.sources(&dataset, &mut files, 0);
            }
        }
        files.sort();
        files.dedup();
        files
    }

    pub(in crate::io) fn dataset(&self) -> Result<H5Dataset> {
        self.opened.file.dataset(&self.path).map_err(|error| match self.group() {
            Some(_) => self.error("it is a group, not a dataset; name one as FILE::/path"),
            None => self.error(error),
        })
    }

    /// What `path` leads to from here, or `None` if it has no such name. A broken link is an error.
    pub(in crate::io) fn get(&self, path: &str) -> Result<Option<Self>> {
        self.follow(path, &mut 0)
    }

    pub(in crate::io) fn need(&self, path: &str) -> Result<Self> {
        self.get(path)?.ok_or_else(|| self.error(format!("it has no {path}")))
    }

    /// The first of `paths` that leads somewhere.
    pub(in crate::io) fn any(&self, paths: &[&str]) -> Option<Self> {
        paths.iter().find_map(|path| self.get(path).ok()?)
    }

    pub(in crate::io) fn follow(&self, path: &str, links: &mut usize) -> Result<Option<Self>> {
        let mut node = if path.starts_with('/') { self.root() } else { self.clone() };
        for name in path.split('/').filter(|name| !["", "."].contains(name)) {
            let Some(link) = node.group().and_then(|group| group.link_class(name).ok()) else {
                return Ok(None);
            };
            let child = Self { opened: node.opened.clone(), path: format!("{}/{name}", node.path) };
            *links += usize::from(link != LinkClass::Hard);
            let (from, target) = match link {
                LinkClass::Hard => {
                    node = child;
                    continue;
                }
                _ if *links > MAX_LINKS => {
                    return Err(child.error(format!(
                        "its links form a cycle, or are more than {MAX_LINKS} deep"
                    )));
                }
                LinkClass::Soft { path } => (node, path),
                LinkClass::External { file, path } => {
                    (child.open_beside(&file, "HDF5_EXT_PREFIX")?, path)
                }
                LinkClass::UserDefined { .. } => {
                    return Err(child
                        .error("it is a link of an unknown kind, or to a name that is not UTF-8"));
                }
            };
            let broken = || {
                child.error(format!("it links to {target}, which {} lacks", from.file().display()))
            };
            node = from.follow(&target, links)?.ok_or_else(broken)?;
        }
        Ok(Some(node))
    }

    /// Opens a file that this one refers to, looking where HDF5 does: first in the folders that
    /// an environment `variable` lists.
    pub(in crate::io) fn open_beside(&self, name: &str, variable: &str) -> Result<Self> {
        if name == "." {
            return Ok(self.root());
        }
        let own = self.file().canonicalize().in_file(self.file())?;
        let (name, beside) = (Path::new(name), own.with_file_name(""));
        let last = name.file_name().filter(|_| name.is_absolute()).map_or(name, Path::new);
        let prefixes = std::env::var_os(variable).unwrap_or_default();
        let folders = std::env::split_paths(&prefixes).filter(|folder| folder != "");
        let folders = folders.map(|folder| {
            folder.strip_prefix("${ORIGIN}").map_or(folder.clone(), |rest| beside.join(rest))
        });
        let elsewhere = folders.chain([beside.clone()]).map(|folder| folder.join(last));
        let found = name
            .is_absolute()
            .then(|| name.into())
            .into_iter()
            .chain(elsewhere)
            .find(|path| path.is_file());
        let missing = || {
            let reason =
                format!("{}: its data is in {}, which is missing", self.path, name.display());
            Error::file_of_kind(
                std::io::ErrorKind::NotFound,
                self.file(),
                reason.trim_start_matches(": "),
            )
        };
        Self::open_via(&found.ok_or_else(missing)?, self.files())
    }

    /// Its members' names, if it is a group.
    pub(in crate::io) fn names(&self) -> Vec<String> {
        let Some(group) = self.group() else { return Vec::new() };
        // The library lists no group that has a name which is not UTF-8, but finds its other members.
        let usual = ["exchange", "entry", "entry0000", "entry1", "tomo_entry", "pixel_mask"];
        group.link_names().unwrap_or_else(|_| usual.map(String::from).into())
    }

    /// Every object within `depth` levels, nearest first, by its name from here. Broken links are
    /// passed over.
    pub(in crate::io) fn walk(&self, depth: usize) -> Vec<(String, Self)> {
        self.visit(depth, MOST_VISITED)
    }

    /// The same, where none may be left out.
    pub(in crate::io) fn walk_whole(&self, depth: usize) -> Result<Vec<(String, Self)>> {
        let found = self.visit(depth, MOST_VISITED + 1);
        let too_many = || {
            self.error(format!(
                "it holds more than {MOST_VISITED} objects; name one as FILE::/path"
            ))
        };
        (found.len() <= MOST_VISITED).then_some(found).ok_or_else(too_many)
    }

    fn visit(&self, depth: usize, most: usize) -> Vec<(String, Self)> {
        let (mut found, mut waiting) =
            (Vec::new(), VecDeque::from([(String::new(), self.clone(), 0)]));
        let mut seen = std::collections::HashSet::new();
        while let Some((path, node, level)) = waiting.pop_front() {
            let is_new = level < depth && seen.insert(node.to_string());
            for name in if is_new { node.names() } else { Vec::new() } {
                if found.len() < most
                    && let Ok(Some(child)) = node.get(&name)
                {
                    found.push((format!("{path}/{name}"), child.clone()));
                    waiting.push_back((format!("{path}/{name}"), child, level + 1));
                }
            }
        }
        found
    }

    /// Its shape, if it is a dataset of numbers.
    pub(in crate::io) fn shape(&self) -> Option<Vec<u64>> {
        let dataset = self.dataset().ok()?;
        self.number(&dataset).ok().and(dataset.shape().ok())
    }

    fn attr(&self, name: &str) -> Option<H5Attribute> {
        self.dataset()
            .map_or_else(|_| self.group()?.attr(name).ok(), |dataset| dataset.attr(name).ok())
    }

    pub(in crate::io) fn attribute(&self, name: &str) -> Option<String> {
        Some(self.attr(name)?.read_strings_lossy().ok()?.join(":"))
    }

    pub(in crate::io) fn attribute_numbers(&self, name: &str) -> Option<Vec<f64>> {
        let attribute = self.attr(name)?;
        let wholes = || {
            attribute.read_numeric_as::<i32>().map(|all| all.into_iter().map(f64::from).collect())
        };
        attribute.read_numeric_as().or_else(|_| wholes()).ok()
    }

    pub(in crate::io) fn unit(&self) -> Option<String> {
        ["units", "unit", "Units"]
            .iter()
            .find_map(|name| self.attribute(name))
            .filter(|unit| !unit.trim().is_empty())
    }

    pub(in crate::io) fn text(&self) -> Option<String> {
        let dataset = self.dataset().ok()?;
        let small =
            dataset.total_elements().ok()? == 1 && dataset.element_size() as u64 <= MAX_HEADER;
        Some(small.then(|| dataset.read_strings_lossy())?.ok()?.pop()?.trim().into())
    }

    /// Its first number and its unit. Some writers store both as text.
    pub(in crate::io) fn quantity(&self) -> Option<(f64, Option<String>)> {
        let Some(text) = self.text() else {
            return Some((*self.numbers().ok()?.first()?, self.unit()));
        };
        let (number, unit) = units::split(&text)?;
        Some((number, if unit.is_empty() { self.unit() } else { Some(unit.into()) }))
    }

    /// Its type, as the library delivers it.
    pub(in crate::io) fn number(&self, dataset: &H5Dataset) -> Result<Number> {
        let class = match dataset.datatype().map_err(|error| self.error(error))? {
            DatatypeMessage::FixedPoint { signed, .. } => {
                Some(if signed { Class::Signed } else { Class::Unsigned })
            }
            DatatypeMessage::FloatingPoint { .. } => Some(Class::Float),
            DatatypeMessage::Enum { .. } => Some(Class::Signed),
            _ => None,
        };
        let number = class.and_then(|class| Number::new(class, dataset.element_size(), false));
        number.map(Number::native).ok_or_else(|| self.error("it does not hold plain numbers"))
    }

    pub(in crate::io) fn numbers(&self) -> Result<Vec<f64>> {
        let dataset = self.dataset()?;
        let shape = dataset.shape().map_err(|error| self.error(error))?;
        let count = shape.iter().fold(1, |all: u64, &n| all.saturating_mul(n));
        if count > MAX_FRAMES as u64 || !(count == 1 || shape.contains(&count)) {
            return Err(self.error(format!(
                "its shape, {shape:?}, is not a list of at most {MAX_FRAMES} numbers"
            )));
        }
        self.sources(&dataset, &mut Vec::new(), 0)?;
        self.values(&vec![0; shape.len()], &shape)
    }

    /// A box of its numbers.
    pub(in crate::io) fn values(&self, starts: &[u64], counts: &[u64]) -> Result<Vec<f64>> {
        let dataset = self.dataset()?;
        let number = self.number(&dataset)?;
        let mut raw = zeros(counts.iter().product::<u64>() as usize * number.bytes)?;
        self.opened
            .read(&dataset, [starts, counts], &mut raw)
            .map_err(|error| self.error(error))?;
        Ok(number.to_f64(&raw))
    }

    pub(in crate::io) fn list(&self) -> Result<List> {
        Ok(List {
            values: self.numbers()?,
            unit: self.unit().and_then(|unit| units::angle_unit(&unit)),
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.file().display(), self.path)
    }
}

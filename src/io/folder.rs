//! Sorts a folder's images into projections, flats and darks, by their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::{Error, Result};

/// Files whose names differ only in their numbers, in numeric order.
struct Group {
    /// The path in lower case, with `#` for each number and no extension.
    pattern: String,
    files: Vec<(Vec<u128>, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flat,
    Dark,
    Other,
}

#[derive(Default)]
pub(super) struct Sorted {
    pub(super) projections: Vec<PathBuf>,
    /// Each series with the number of the projection that it precedes.
    pub(super) flats: Vec<(usize, Vec<PathBuf>)>,
    pub(super) darks: Vec<PathBuf>,
    pub(super) ignored: Vec<PathBuf>,
}

/// The TIFF and EDF files among `paths`, without those that macOS and editors hide.
pub(super) fn images(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let is_image = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && [".tif", ".tiff", ".edf"].iter().any(|end| name.ends_with(end))
    };
    paths.filter(is_image).collect()
}

pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().in_file(folder)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<Result<Vec<_>, _>>().in_file(folder)?;
    paths.sort();
    Ok(paths)
}

fn groups(files: Vec<PathBuf>) -> Vec<Group> {
    let mut groups = BTreeMap::<String, Vec<_>>::new();
    for path in files {
        let name = path.with_extension("").to_string_lossy().to_lowercase();
        let (mut pattern, mut numbers) = (String::new(), Vec::new());
        for part in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let part = String::from_utf8_lossy(part);
            let number = part.parse::<u128>().ok();
            pattern.push_str(if number.is_some() { "#" } else { &part });
            numbers.extend(number);
        }
        groups.entry(pattern).or_default().push((numbers, path));
    }
    groups.values_mut().for_each(|files| files.sort());
    groups.into_iter().map(|(pattern, files)| Group { pattern, files }).collect()
}

/// All the files, in numeric order within each kind of name.
pub(super) fn in_order(files: Vec<PathBuf>) -> Vec<PathBuf> {
    groups(files).iter().flat_map(Group::paths).collect()
}

impl Group {
    fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(_, path)| path.clone()).collect()
    }

    /// The words of the file's name, and before them those of its folder's if that is not `root`.
    fn words(&self, root: &Path) -> Vec<&str> {
        let depth = if self.files[0].1.parent() == Some(root) { 1 } else { 2 };
        let names = self.pattern.rsplit(['/', '\\']).take(depth);
        names.flat_map(|name| name.split(|c: char| !c.is_alphabetic())).collect()
    }

    fn kind(&self, root: &Path) -> Kind {
        let words = self.words(root);
        let has = |parts: &[&str], whole: &[&str]| {
            words
                .iter()
                .any(|word| whole.contains(word) || parts.iter().any(|part| word.contains(part)))
        };
        if has(&["dark"], &["df", "dk", "di", "dc"]) {
            Kind::Dark
        } else if has(
            &["flat", "white", "refhst", "openbeam"],
            &["ff", "ref", "refs", "ob", "io", "bright", "beam"],
        ) {
            Kind::Flat
        } else {
            Kind::Other
        }
    }

    fn bytes(&self) -> u64 {
        self.files.len() as u64 * self.files[0].1.metadata().map_or(0, |file| file.len())
    }

    /// Each file's number, if only one of the numbers in the names changes.
    fn counter(&self) -> Option<Vec<u128>> {
        let first = &self.files[0].0;
        let changes =
            |&k: &usize| self.files.iter().any(|(numbers, _)| numbers.get(k) != first.get(k));
        let [field] = (0..first.len()).filter(changes).collect::<Vec<_>>()[..] else { return None };
        self.files.iter().map(|(numbers, _)| numbers.get(field).copied()).collect()
    }

    /// Refuses a series with a file missing or doubled. Flats may fill a gap in the numbering.
    fn check_complete(&self, others: &[Group]) -> Result<()> {
        if let Some(pair) = self.files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::file(
                &pair[0].1,
                format!("it has the same number as {}", pair[1].1.display()),
            ));
        }
        let Some(numbers) = self.counter() else { return Ok(()) };
        let step = numbers.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
        let fills = |group: &Group, gap: &[u128]| {
            let own = group.files.iter().filter_map(|(numbers, _)| numbers.last().copied());
            let inside = own.filter(|number| gap[0] < *number && *number < gap[1]).count() as u128;
            inside > 1
                && inside == gap[1] - gap[0] - 1
                && group
                    .counter()
                    .is_some_and(|own| own.iter().all(|n| numbers.binary_search(n).is_err()))
        };
        let missing =
            |gap: &[u128]| gap[1] - gap[0] > step && !others.iter().any(|group| fills(group, gap));
        let Some(k) = numbers.windows(2).position(missing) else { return Ok(()) };
        let (first, last) = (numbers[k] + step, numbers[k + 1] - step);
        let gap = if first >= last {
            format!("number {first} is")
        } else {
            format!("numbers {first} to {last} are")
        };
        Err(Error::file(&self.files[k].1, format!("{gap} missing from the series after this file")))
    }

    /// Splits flats into series, and places them among the projections.
    fn series(&self, root: &Path, projections: &Group) -> Vec<(usize, Vec<PathBuf>)> {
        let words = self.words(root);
        let last = |file: &(Vec<u128>, PathBuf)| file.0.last().copied().unwrap_or(0);
        let paths = |run: &[(Vec<u128>, PathBuf)]| run.iter().map(|file| file.1.clone()).collect();
        let is_edf = self.files[0].1.extension().is_some_and(|end| end.eq_ignore_ascii_case("edf"));
        if is_edf && words.iter().any(|word| ["refhst", "ref"].contains(word)) {
            // The ESRF ends each name with the projection that the flat precedes.
            let mut files = self.files.clone();
            files.sort_by_key(last);
            return files
                .chunk_by(|a, b| last(a) == last(b))
                .map(|run| (last(&run[0]) as usize, paths(run)))
                .collect();
        }
        if words.iter().any(|word| ["after", "post", "end"].iter().any(|part| word.contains(part)))
        {
            return vec![(usize::MAX, self.paths())];
        }
        // One count may run through flats and projections alike.
        let numbers = projections.counter().unwrap_or_default();
        let shared = self.files.iter().all(|file| numbers.binary_search(&last(file)).is_err());
        let place = |file: &(Vec<u128>, PathBuf)| {
            if shared { numbers.partition_point(|&n| n < last(file)) } else { 0 }
        };
        self.files
            .chunk_by(|a, b| place(a) == place(b))
            .map(|run| (place(&run[0]), paths(run)))
            .collect()
    }
}

/// `root` is the folder or pattern that gave the files, of which there is at least one.
pub(super) fn sort(root: &Path, files: Vec<PathBuf>) -> Result<Sorted> {
    let folder =
        if root.is_dir() { root.into() } else { files[0].parent().unwrap_or(root).to_owned() };
    let mut groups = groups(files);
    // A sample may be called "white_rock", so size decides and the name only breaks near ties.
    let weight =
        |group: &Group| group.bytes() * if group.kind(&folder) == Kind::Other { 8 } else { 1 };
    let projections =
        groups.remove((0..groups.len()).max_by_key(|&k| weight(&groups[k])).unwrap_or(0));
    projections.check_complete(&groups)?;

    let mut sorted = Sorted { projections: projections.paths(), ..Sorted::default() };
    // The ESRF keeps its raw flats and its summed dark beside the reduced ones.
    let reduced = groups.iter().any(|group| group.words(&folder).contains(&"refhst"));
    for group in &groups {
        let words = group.words(&folder);
        match group.kind(&folder) {
            _ if words.contains(&"darkend") || (reduced && words.contains(&"ref")) => {
                sorted.ignored.extend(group.paths())
            }
            Kind::Dark => sorted.darks.extend(group.paths()),
            Kind::Flat => sorted.flats.extend(group.series(&folder, &projections)),
            Kind::Other if group.files.len() == 1 && 8 * group.bytes() < projections.bytes() => {
                sorted.ignored.extend(group.paths())
            }
            Kind::Other => {
                let [a, b] = [&projections, group].map(|group| group.files[0].1.display());
                return Err(Error::file(
                    root,
                    format!(
                        "it holds more than one series, such as {a} and {b}; choose with a pattern, as in 'name_*.tif', and with --flats and --darks"
                    ),
                ));
            }
        }
    }
    sorted.flats.sort();
    sorted.flats.dedup_by(|later, earlier| {
        let same = later.0 == earlier.0;
        if same {
            earlier.1.append(&mut later.1);
        }
        same
    });
    Ok(sorted)
}

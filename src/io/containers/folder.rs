//! Sorts a folder's images into projections, flats and darks, by their names.

use std::path::{Path, PathBuf};

use super::group::{Group, Numbered, groups};
use super::signature::{Signature, format};
use crate::error::InFile;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Kind {
    Flat,
    Dark,
    Other,
}

#[derive(Default)]
pub(in crate::io) struct Sorted {
    pub(in crate::io) projections: Vec<PathBuf>,
    /// Each series with the number of the projection that it precedes.
    pub(in crate::io) flats: Vec<(usize, Vec<PathBuf>)>,
    pub(in crate::io) darks: Vec<PathBuf>,
    pub(in crate::io) ignored: Vec<PathBuf>,
    /// Whether no one number counts the projections, so that a gap would not show.
    pub(in crate::io) uncounted: bool,
    /// Whether the number that counts them is not the one that their names would be sorted by.
    pub(in crate::io) is_reordered: bool,
    /// Whether two numbers count them, in different orders.
    pub(in crate::io) is_ambiguous: bool,
    /// The error for a number that is missing, unless the numbers are not meant to be even.
    pub(in crate::io) gap: Option<Error>,
}

/// Fewer files than this are no scan.
const LEAST_SERIES: usize = 8;

fn ends_in(path: &Path, ends: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.') && ends.iter().any(|end| name.ends_with(end))
}

fn is_picture(path: &Path) -> bool {
    ends_in(path, &[".png", ".bmp", ".jpg", ".jpeg"])
}

/// The images among `paths`, without those that macOS and editors hide. FITS files beside a series
/// of TIFF or EDF files are copies of it.
pub(in crate::io) fn images(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let (mut images, others): (Vec<_>, Vec<_>) =
        paths.partition(|path| ends_in(path, &[".tif", ".tiff", ".edf"]));
    let takes_fits = images.len() < LEAST_SERIES;
    let is_image = |path: &PathBuf| {
        is_picture(path) || takes_fits && ends_in(path, &[".fits", ".fit", ".fts"])
    };
    let (named, others): (Vec<_>, Vec<_>) = others.into_iter().partition(is_image);
    images.extend(named);
    // These also hold volumes, which may lie beside the frames. DICOM files often have no extension.
    if images.len() < LEAST_SERIES {
        let is_listing = |path: &PathBuf| !ends_in(path, &[""]) || ends_in(path, &["dicomdir"]);
        let is_medical = |path: &PathBuf| {
            ends_in(path, &[".dcm"])
                || format(path)
                    .is_ok_and(|own| matches!(own, Signature::Dicom | Signature::MetaImage))
        };
        let is_volume =
            |path: &PathBuf| path.with_added_extension("json").exists() && ends_in(path, &[".mha"]);
        let is_frame = |path: &PathBuf| {
            path.is_file() && !is_listing(path) && !is_volume(path) && is_medical(path)
        };
        let medical = Vec::from_iter(others.into_iter().filter(is_frame));
        if images.is_empty() || medical.len() >= LEAST_SERIES {
            images.extend(medical);
        }
    }
    drop_snapshots(&mut images);
    images
}

/// PNG, BMP and JPEG files beside a detector's own formats are previews, unless only they are a series.
pub(in crate::io) fn drop_snapshots(images: &mut Vec<PathBuf>) {
    let pictures = images.iter().filter(|path| is_picture(path)).count();
    let others = images.len() - pictures;
    if others >= LEAST_SERIES || others > 0 && pictures < LEAST_SERIES {
        images.retain(|path| !is_picture(path));
    }
}

pub(in crate::io) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().in_file(folder)?.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = entries.collect::<Result<Vec<_>, _>>().in_file(folder)?;
    paths.sort();
    Ok(paths)
}

/// The files in numeric order, in series. If the names of some show that they are the `wanted`
/// kind, only those.
pub(in crate::io) fn in_order(files: Vec<PathBuf>, wanted: Kind) -> Vec<Vec<PathBuf>> {
    let mut groups = groups(files);
    let all: Vec<_> = groups.iter().map(|group| group.words(None)).collect();
    let common: Vec<_> =
        all[0].iter().filter(|word| all.iter().all(|own| own.contains(word))).cloned().collect();
    let is_wanted = |group: &Group| kind(&without(group.words(None), &common)) == wanted;
    if groups.iter().any(is_wanted) {
        groups.retain(is_wanted);
    }
    let mut series = [Vec::new(), Vec::new()];
    for group in &groups {
        let is_after = wanted == Kind::Flat && untimed(&group.words(Some(Path::new("")))).1;
        let runs = if groups.len() == 1 { group.runs() } else { vec![group.paths()] };
        match &mut series[usize::from(is_after)][..] {
            [.., earlier] => Vec::extend(earlier, runs.concat()),
            [] => series[usize::from(is_after)] = runs,
        }
    }
    series.concat()
}

/// Whether a folder's own files can be its projections, or those must be in a subfolder.
pub(in crate::io) fn holds_projections(files: &[PathBuf]) -> bool {
    groups(files.into())
        .iter()
        .any(|group| group.files.len() >= LEAST_SERIES && kind(&group.words(None)) == Kind::Other)
}

fn without(mut words: Vec<String>, others: &[String]) -> Vec<String> {
    words.retain(|word| !others.contains(word));
    words
}

pub(in crate::io) fn kind(words: &[String]) -> Kind {
    let has = |parts: &[&str], whole: &[&str]| {
        words
            .iter()
            .any(|word| whole.contains(&&**word) || parts.iter().any(|part| word.contains(part)))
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

/// The words without those that tell when a series was taken, and whether that was after the scan.
pub(in crate::io) fn untimed(words: &[String]) -> (String, bool) {
    let text = words.concat();
    let cut = |times: &[&str]| {
        let timed = |time: &&str| {
            words.iter().any(|word| {
                word == time
                    || (kind(std::slice::from_ref(word)) != Kind::Other
                        && (word.ends_with(time) || word.starts_with(time)))
            })
        };
        times.iter().copied().find(timed).map(|time| text.replace(time, ""))
    };
    let after = cut(&["after", "post", "end", "final"]);
    (
        after
            .clone()
            .or_else(|| cut(&["before", "pre", "start", "begin", "initial"]))
            .unwrap_or(text.clone()),
        after.is_some(),
    )
}

impl Group {
    /// Splits flats into series, and places them among the projections.
    fn series(&self, words: &[String], projections: &Group) -> Vec<(usize, Vec<PathBuf>)> {
        let last = |file: &Numbered| file.0.last().copied().unwrap_or(0);
        let paths = |run: &[Numbered]| run.iter().map(|file| file.1.clone()).collect();
        let is_edf = self.files[0].1.extension().is_some_and(|end| end.eq_ignore_ascii_case("edf"));
        if is_edf && words.iter().any(|word| word == "refhst" || word == "ref") {
            // The ESRF ends each name with the projection that the flat precedes.
            let mut files = self.files.clone();
            files.sort_by_key(last);
            return files
                .chunk_by(|a, b| last(a) == last(b))
                .map(|run| (last(&run[0]) as usize, paths(run)))
                .collect();
        }
        if untimed(words).1 {
            return vec![(usize::MAX, self.paths())];
        }
        // One count may run through flats and projections alike.
        let numbers = projections.counter().unwrap_or_default();
        let shared = self.files.iter().all(|file| numbers.binary_search(&last(file)).is_err());
        let place = |file: &Numbered| {
            if shared { numbers.partition_point(|&n| n < last(file)) } else { 0 }
        };
        let placed: Vec<_> = self.files.chunk_by(|a, b| place(a) == place(b)).collect();
        match self.runs() {
            runs if placed.len() == 1 && runs.len() > 1 => (0..)
                .map(|k| spread(k, runs.len(), projections.files.len()))
                .zip(runs.clone())
                .collect(),
            _ => placed.into_iter().map(|run| (place(&run[0]), paths(run))).collect(),
        }
    }
}

/// The projection that one of some series precedes, if they are evenly spread from before the
/// scan to after it.
pub(in crate::io) fn spread(index: usize, series: usize, projections: usize) -> usize {
    match index {
        0 => 0,
        _ if index + 1 >= series => usize::MAX,
        _ => (index * projections + (series - 1) / 2) / (series - 1),
    }
}

/// `root` is the folder or pattern that gave the files, of which there is at least one. `named`
/// are its other files, which the options have given a use.
pub(in crate::io) fn sort(root: &Path, files: Vec<PathBuf>, named: Vec<PathBuf>) -> Result<Sorted> {
    let folder =
        if root.is_dir() { root.into() } else { files[0].parent().unwrap_or(root).to_owned() };
    let (mut groups, named, folder) = (groups(files), groups(named), Some(&*folder));
    // A sample may be called "white_rock", so size decides and the name only breaks near ties.
    let weight = |group: &Group| {
        group.bytes() * if kind(&group.words(folder)) == Kind::Other { 8 } else { 1 }
    };
    let projections =
        groups.remove((0..groups.len()).max_by_key(|&k| weight(&groups[k])).unwrap_or(0));
    projections.check_distinct()?;
    let gap = projections.gap(&Vec::from_iter(groups.iter().chain(&named)));
    let gap = gap.map(|(path, gap)| {
        Error::file(path, format!("{gap} missing from the series after this file"))
    });
    let several = |a: &Path, b: &Path| {
        let (a, b) = (a.display(), b.display());
        Err(Error::file(
            root,
            format!(
                "it holds more than one series, such as {a} and {b}; choose with a pattern, as in 'name_*.tif', and with `flats` and `darks`"
            ),
        ))
    };
    let mut sorted = Sorted {
        projections: projections.paths(),
        is_reordered: projections.is_reordered,
        is_ambiguous: projections.is_ambiguous,
        gap,
        ..Sorted::default()
    };
    if let ([first, .., last], None) = (&sorted.projections[..], projections.counter()) {
        if root.is_dir() && !projections.is_measured {
            return several(first, last);
        }
        sorted.uncounted = true;
    }

    // What the projections' name says too is the sample's name, and tells nothing.
    let sample = projections.words(folder);
    let words = |group: &Group| without(group.words(folder), &sample);
    let has = |group: &Group, word: &str| words(group).iter().any(|own| own == word);
    // The ESRF keeps its raw flats and its summed dark beside the reduced ones.
    let reduced = groups.iter().any(|group| has(group, "refhst"));
    let mut first_of_kind = [None, None];
    for group in &groups {
        let (own, name) = (words(group), &group.files[0].1);
        let kind = kind(&own);
        let is_stray = kind == Kind::Other
            && group.files.len() == 1
            && 8 * group.bytes() < projections.bytes();
        if is_stray || has(group, "darkend") || (reduced && has(group, "ref")) {
            sorted.ignored.extend(group.paths());
            continue;
        }
        // Corrected copies of the projections are often called flat something.
        if kind == Kind::Other
            || own.iter().any(|word| word.contains("corr") || word.starts_with("norm"))
        {
            return several(&projections.files[0].1, name);
        }
        match first_of_kind[kind as usize].get_or_insert((untimed(&own).0, name)) {
            (stem, other) if *stem != untimed(&own).0 => return several(other, name),
            _ if kind == Kind::Dark => sorted.darks.extend(group.paths()),
            _ => sorted.flats.extend(group.series(&own, &projections)),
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

//! A scan that is a folder of images.

use std::path::{Path, PathBuf};

use super::found::{AngleSource, Found};
use super::medical::dicom_series;
use crate::Result;
use crate::io::containers::folder::{self, Kind, Sorted};
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::{Location, no_images};
use crate::io::containers::signature::{Signature, format};
use crate::io::containers::stack::Stack;
use crate::io::containers::table::List;
use crate::io::containers::{edf, numbered};
use crate::io::volumes::Format;
use crate::settings::{InputKind, ScanOptions};
use crate::units::AngleUnit;

impl Found {
    /// Takes the projections from a location, and from a folder all else that is there.
    pub(super) fn take(&mut self, location: Location, options: &ScanOptions) -> Result<()> {
        if let Location::File(path) = &location
            && format(path)? == Signature::Mrc
        {
            self.read_tilt_series(path, options)?;
        }
        let (root, mut files) = match location {
            Location::Images(root, files) => (root, files),
            Location::Zarr(root) => return self.take_store(&root),
            location => {
                self.data = Some(location.stack(Kind::Other)?);
                return self.read_medical(options);
            }
        };
        // The projections, or each kind, may have a folder of their own.
        if root.is_dir() && !folder::holds_projections(&files) {
            for inner in
                folder::list(&root)?.into_iter().filter(|path| path.is_dir() && !is_aside(path))
            {
                files.extend(folder::images(folder::list(&inner)?.into_iter()));
            }
            folder::drop_snapshots(&mut files);
        }
        // IMAT's flats and darks are beside the folder of projections.
        let needs_flats = options.flats.is_none()
            && options.input_kind == InputKind::Counts
            && options.air_columns.is_none()
            && options.air_region.is_none();
        if needs_flats && root.is_dir() && ["tomo", "grtomo"].contains(&&*lower_name(&root)) {
            let is_field = |path: &PathBuf| {
                ["flat", "dark"].iter().any(|kind| lower_name(path).starts_with(kind))
                    && path.is_dir()
            };
            for beside in folder::list(&Path::new(".").join(root.with_file_name("")))?
                .into_iter()
                .filter(is_field)
            {
                files.extend(folder::images(folder::list(&beside)?.into_iter()));
            }
        }
        let named = self
            .flats
            .iter()
            .map(|(_, flats)| flats)
            .chain(&self.darks)
            .chain(&self.later_darks)
            .flat_map(|stack| &stack.files);
        let named: std::collections::HashSet<_> =
            named.filter_map(|path| path.canonicalize().ok()).collect();
        let is_named = |path: &PathBuf| {
            !named.is_empty() && path.canonicalize().is_ok_and(|path| named.contains(&path))
        };
        let (named, mut files): (Vec<_>, Vec<_>) = files.into_iter().partition(is_named);
        files.retain(|path| Format::Stack.record(path).is_none());
        if files.is_empty() {
            return Err(no_images(&root));
        }
        let mut sorted = match folder::sort(&root, files.clone(), named) {
            Ok(sorted) => match dicom_series(&sorted.projections) {
                Some(series) => Sorted {
                    flats: sorted.flats,
                    darks: sorted.darks,
                    ignored: sorted.ignored,
                    ..series
                },
                None => sorted,
            },
            Err(error) => dicom_series(&files).ok_or(error)?,
        };
        if sorted.uncounted {
            self.assume("no one number counts the files, so they are taken in numeric order with no check for gaps");
        }
        if sorted.is_ambiguous {
            let [first, second] = [0, 1].map(|k| sorted.projections[k].display().to_string());
            self.assume(format!("two numbers count the files, in different orders; they are taken in the order that starts {first}, {second}, and the angles must follow it"));
        }
        if sorted.is_reordered {
            self.mend("order", "the files are ordered by the number that counts them, which is not the first in their names");
        }
        if let [first, rest @ ..] = &sorted.ignored[..] {
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            self.assume(format!("{}{more}: not used", first.display()));
        }
        if self.flats.is_empty() {
            let open = |(before, files)| Ok((before, Stack::of_images(files)?));
            self.flats = sorted.flats.into_iter().map(open).collect::<Result<_>>()?;
        }
        if self.darks.is_none() && !sorted.darks.is_empty() {
            self.darks = Some(Stack::of_images(sorted.darks)?);
        }
        let beside = folder::list(&if root.is_dir() {
            root
        } else {
            sorted.projections[0].with_file_name(".")
        })?;
        let called = |test: &dyn Fn(&str) -> bool| {
            beside.iter().find(|path| {
                path.file_name().is_some_and(|name| test(&name.to_string_lossy().to_lowercase()))
            })
        };
        if let (None, Some(file)) = (
            &self.angles,
            called(&|name| ["angles.txt", "theta.txt", "angles.csv"].contains(&name)),
        ) {
            self.set_angles(Location::File(file.clone()))?;
        }
        if let Some(file) = called(&|name| name.ends_with(".info") && !name.starts_with('.')) {
            self.read_esrf_info(file, &mut sorted.projections);
        }
        self.read_imat_logs(&sorted.projections[0])?;
        // Files may be numbered by uneven angles, and none is lost if each has its own in a list.
        let is_listed = self.lists_angles(sorted.projections.len());
        if let Some(gap) = sorted.gap.filter(|_| !is_listed) {
            return Err(gap);
        }
        self.data = Some(Stack::of_images(sorted.projections)?);
        self.read_medical(options)
    }

    /// Takes a group's series of datasets, if it has one that can be the projections.
    pub(super) fn take_numbered(&mut self, group: &Node) -> Result<bool> {
        let mut all = numbered::series(group).unwrap_or_default();
        let longest = all.iter().find(|series| series.kind == Kind::Other);
        if longest.is_none_or(|series| series.datasets.len() < 8) {
            return Ok(false);
        }
        let mut take = |kind| numbered::take(group, &mut all, kind);
        let Some(projections) = take(Kind::Other)? else { return Ok(false) };
        // Flats and darks may also be one stack each.
        let members = group.walk(4);
        let stacked = |words: &[&str], axes: usize| {
            let is_called =
                |name: &str| words.iter().any(|word| name.to_lowercase().contains(word));
            let mut found = members.iter().filter(|(name, node)| {
                is_called(name) && node.shape().is_some_and(|shape| shape.len() == axes)
            });
            found.next().filter(|_| found.next().is_none()).map(|(_, node)| node.clone())
        };
        let mut field = |kind, words| match take(kind)? {
            Some(series) => series.stack().map(Some),
            None => stacked(words, 3).map(|node| node.stack()).transpose(),
        };
        if self.flats.is_empty() {
            self.flats.extend(field(Kind::Flat, &["flat", "white"])?.map(|flats| (0, flats)));
        }
        if self.darks.is_none() {
            self.darks = field(Kind::Dark, &["dark"])?;
        }
        if let (None, Some(angles)) = (&self.angles, stacked(&["theta", "angle"], 1)) {
            self.set_angles(Location::Hdf5(angles))?;
        }
        let is_listed = self.lists_angles(projections.datasets.len());
        if let Some(gap) = projections.gap.as_ref().filter(|_| !is_listed) {
            return Err(group.error(gap));
        }
        self.data = Some(projections.stack()?);
        Ok(true)
    }

    /// Whether a list gives exactly this many angles.
    fn lists_angles(&self, count: usize) -> bool {
        matches!(&self.angles, Some(AngleSource::List(list, _)) if list.values.len() == count)
    }

    /// The text file that the ESRF's software leaves beside a scan.
    fn read_esrf_info(&mut self, file: &Path, projections: &mut Vec<PathBuf>) {
        let small = file
            .metadata()
            .is_ok_and(|file| file.len() <= crate::io::containers::limits::MAX_HEADER);
        let text = small.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let number =
            |key| edf::value(&text, key)?.parse().ok().filter(|value: &f64| value.is_normal());
        self.files.push(file.into());
        self.info.pixel_size = number("PixelSize").map(|micrometres| micrometres * 1e-6);
        self.info.distance = number("Distance").map(|millimetres| millimetres * 1e-3);
        self.info.energy = number("Energy");
        let Some(count) = number("TOMO_N").map(|count| (count as usize).max(1)) else { return };
        let listed = self.lists_angles(projections.len());
        if projections.len() > count && !listed {
            self.assume(format!(
                "the {} frames after the {count} projections are for alignment, and are not used",
                projections.len() - count
            ));
            projections.truncate(count);
        }
        if let (None, Some(range)) = (&self.angles, number("ScanRange")) {
            let values = (0..count.min(crate::io::containers::limits::MAX_FRAMES))
                .map(|k| range * k as f64 / count as f64)
                .collect();
            self.angles = Some(AngleSource::List(
                List { values, unit: Some(AngleUnit::Degrees) },
                file.display().to_string(),
            ));
        }
    }
}

fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a folder is hidden, or holds backray's own slices or IMAT's picture for finding the axis.
fn is_aside(folder: &Path) -> bool {
    let name = lower_name(folder);
    name.starts_with('.')
        || name == "180deg"
        || name.ends_with(".partial")
        || folder.join(crate::io::volumes::RECORD).exists()
}

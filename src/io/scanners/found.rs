//! The parts of a scan, as each convention arranges them.

use std::path::{Path, PathBuf};

use crate::io::ScanInfo;
use crate::io::containers::folder::Kind;
use crate::io::containers::hdf5::Node;
use crate::io::containers::list::List;
use crate::io::containers::location::{Location, no_images};
use crate::io::containers::stack::Stack;
use crate::io::containers::{edf, folder};
use crate::io::volumes::Format;
use crate::settings::ScanOptions;
use crate::units::{self, AngleUnit};
use crate::{Error, Result};

pub(in crate::io) enum AngleSource {
    List(List, String),
    /// From the first angle by a step, in degrees.
    Steps(f64, f64, String),
    /// From the first angle to the last, with or without it.
    Span {
        range: [f64; 2],
        endpoint: bool,
        unit: Option<AngleUnit>,
        name: String,
    },
}

#[derive(Default)]
pub(in crate::io) struct Found {
    pub(in crate::io) data: Option<Stack>,
    /// Each series with the number of the projection that it precedes.
    pub(in crate::io) flats: Vec<(usize, Stack)>,
    pub(in crate::io) darks: Option<Stack>,
    /// The open beam's value in images that are flat-fielded already. Any flats come first.
    pub(in crate::io) white_level: Option<f32>,
    /// What to tell if that level is used.
    pub(in crate::io) doubt_of_level: Option<String>,
    /// What to tell if flats turn out to be needed.
    pub(in crate::io) why_no_flats: Option<String>,
    /// Whether the scanner has taken the dark off its images.
    pub(in crate::io) needs_no_darks: bool,
    /// One for each frame, as in `Scan`.
    pub(in crate::io) shifts: Option<Vec<[f64; 2]>>,
    pub(in crate::io) keys: Option<Vec<f64>>,
    pub(in crate::io) angles: Option<AngleSource>,
    unit_given: bool,
    pub(in crate::io) files: Vec<PathBuf>,
    pub(in crate::io) info: ScanInfo,
}

impl Found {
    /// What the options name, and then what the input holds besides.
    pub(in crate::io) fn new(options: &ScanOptions) -> Result<Self> {
        let (mut found, input) = (Self::default(), Location::find(&options.input, None)?);
        found.unit_given = options.angle_unit.is_some();
        let root = if let Location::Hdf5(node) = &input { Some(node.root()) } else { None };
        found.files.extend(root.iter().map(|root| root.file().into()));
        let find = |name: &Option<String>| {
            name.as_ref().map(|name| Location::find(name.as_ref(), root.as_ref())).transpose()
        };

        found.flats.extend(
            find(&options.flats)?
                .map(|location| location.stack(Kind::Flat))
                .transpose()?
                .map(|flats| (0, flats)),
        );
        found.darks =
            find(&options.darks)?.map(|location| location.stack(Kind::Dark)).transpose()?;
        found.keys = find(&options.keys)?
            .map(|keys| found.list(keys))
            .transpose()?
            .map(|(keys, _)| keys.values);
        let ends = options.angles.as_ref().and_then(|text| text.split_once(':'));
        if let Some((Ok(start), Ok(stop))) = ends.map(|(a, b)| (a.trim().parse(), b.trim().parse()))
        {
            // Records of format 1 keep this label, so it is the one place that spells a flag.
            let name = format!("--angles {start}:{stop}");
            found.angles = Some(AngleSource::Span {
                range: [start, stop],
                endpoint: options.endpoint,
                unit: None,
                name,
            });
        } else if options.endpoint {
            return Err(Error::Parameter("`endpoint` needs `angles=START:STOP`".into()));
        } else if let Some(location) = find(&options.angles)? {
            found.set_angles(location)?;
        }
        if let Some(data) = find(&options.data)? {
            found.take(data)?;
        }
        match input {
            Location::Hdf5(node) if node.shape().is_none() => found.explore(&node, options)?,
            _ if options.entry.is_some() => {
                return Err(Error::Parameter("`entry` is for HDF5 files".into()));
            }
            input => {
                if !found.read_scanner(&input, options)? && found.data.is_none() {
                    found.take(input)?;
                }
            }
        }
        Ok(found)
    }

    pub(in crate::io) fn assume(&mut self, assumption: impl Into<String>) {
        self.info.assumptions.push(assumption.into());
    }

    fn list(&mut self, location: Location) -> Result<(List, String)> {
        let (list, name, file) = location.list()?;
        self.files.push(file);
        Ok((list, name))
    }

    pub(in crate::io) fn set_angles(&mut self, location: Location) -> Result<()> {
        if let (Location::Hdf5(node), false) = (&location, self.unit_given)
            && let Some(unit) = node.unit().filter(|unit| units::angle_unit(unit).is_none())
        {
            return Err(node.error(format!("its unit, '{unit}', is not degrees or radians; give `angle_unit` if it is one of them")));
        }
        self.angles = Some(self.list(location).map(|(list, name)| AngleSource::List(list, name))?);
        Ok(())
    }

    /// Takes the projections from a location, and from a folder all else that is there.
    fn take(&mut self, location: Location) -> Result<()> {
        let Location::Images(root, mut files) = location else {
            return location.stack(Kind::Other).map(|data| self.data = Some(data));
        };
        // The projections, or each kind, may have a folder of their own.
        if root.is_dir() && !folder::holds_projections(&files) {
            for inner in
                folder::list(&root)?.into_iter().filter(|path| path.is_dir() && !is_ours(path))
            {
                files.extend(folder::images(folder::list(&inner)?.into_iter()));
            }
        }
        let named = self
            .flats
            .iter()
            .map(|(_, flats)| flats)
            .chain(&self.darks)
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
        let mut sorted = folder::sort(&root, files, named)?;
        if sorted.uncounted {
            self.assume("no one number counts the files, so they are taken in numeric order with no check for gaps");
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
        self.data = Some(Stack::of_images(sorted.projections)?);
        Ok(())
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
        let listed = matches!(&self.angles, Some(AngleSource::List(list, _)) if list.values.len() == projections.len());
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

    /// A length in metres, or with `units::kev` an energy, from the first of some datasets.
    pub(in crate::io) fn measure(
        &mut self,
        entry: &Node,
        paths: &[&str],
        unit: fn(&str) -> Option<f64>,
    ) -> Option<f64> {
        let usable = |path: &&str| {
            let node = entry.get(path).ok()??;
            let (value, name) = node.quantity().filter(|(value, _)| value.is_normal())?;
            Some((node, value.abs(), name))
        };
        let (node, value, name) = paths.iter().find_map(usable)?;
        let scale = name.as_deref().and_then(unit);
        if scale.is_none()
            && name.is_none()
            && unit("keV") == units::kev("keV")
            && (1.0..500.0).contains(&value)
        {
            self.assume(format!("{node} has no unit, and is taken for keV"));
            return Some(value);
        }
        if scale.is_none() {
            self.assume(format!("{node} is {value} in no known unit, and is not used"));
        }
        Some(value * scale?)
    }
}

/// Whether a folder is hidden, or holds backray's own slices.
fn is_ours(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || name.ends_with(".partial")
        || folder.join(crate::io::volumes::RECORD).exists()
}

//! The parts of a scan, as each convention arranges them.

use std::ops::Range;
use std::path::PathBuf;

use crate::io::ScanInfo;
use crate::io::containers::folder::Kind;
use crate::io::containers::hdf5::Node;
use crate::io::containers::location::Location;
use crate::io::containers::masked::Runs;
use crate::io::containers::stack::Stack;
use crate::io::containers::table::{self, List};
use crate::settings::names::unescape;
use crate::settings::{AUTO, Axis, BeamKind, ScanOptions};
use crate::units::{self, AngleUnit};
use crate::{Error, Result};

/// The energies that are taken for keV if they have no unit.
pub(super) const KEV: (&str, Range<f64>) = ("keV", 1.0..500.0);

/// One list of positions. Writers differ on its direction and its sign, so the frames are asked too.
#[derive(Clone)]
pub(crate) struct Motion {
    pub(crate) name: String,
    /// For each frame, in stored pixels.
    pub(crate) pixels: Vec<f64>,
    /// How far one of those moves the picture to the right and down.
    pub(crate) effect: [f64; 2],
}

pub(super) const RIGHT: [f64; 2] = [1.0, 0.0];
pub(super) const LEFT: [f64; 2] = [-1.0, 0.0];
pub(super) const DOWN: [f64; 2] = [0.0, 1.0];
pub(super) const UP: [f64; 2] = [0.0, -1.0];
pub(super) const ALONG_BEAM: [f64; 2] = [0.0; 2];

/// What a beam monitor read for each frame.
pub(in crate::io) struct Monitored {
    pub(in crate::io) counts: Vec<f64>,
    /// The same for flats that are not among those frames, if it is known.
    pub(in crate::io) flats: Vec<f64>,
    /// Whether it is known to be a rate, and not a sum over the exposure.
    pub(in crate::io) is_rate: bool,
    pub(in crate::io) name: String,
}

pub(in crate::io) enum AngleSource {
    /// They are to be found, whatever the files say.
    Unknown,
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

/// What the settings say of the beam, which stands in for what a scanner's file lacks. In metres.
#[derive(Clone, Copy, Default)]
pub(crate) struct GivenBeam {
    pub(crate) kind: Option<BeamKind>,
    pub(crate) source_to_axis: Option<f64>,
    pub(crate) source_to_detector: Option<f64>,
    pub(crate) pixel_size: Option<f64>,
    pub(crate) detector_pixel_size: Option<f64>,
    pub(crate) pitch: Option<f64>,
}

/// A table of views, in mm.
pub(in crate::io) struct GivenViews {
    pub(in crate::io) numbers: Vec<[f64; 12]>,
    /// If it is RTK's, which says so itself.
    pub(in crate::io) rtk_is_parallel: Option<bool>,
    /// Whether the frames have said where RTK's origin is on them.
    pub(in crate::io) has_origin: bool,
    pub(in crate::io) name: String,
}

/// What each value of a file may mean, where its sign or its origin is unconfirmed. The first holds
/// unless the frames plainly fit another.
#[derive(Clone, Default)]
pub(crate) struct Readings {
    /// In degrees.
    pub(crate) tilt: Vec<f64>,
    pub(crate) lamino: Vec<f64>,
    pub(crate) center_row: Vec<f64>,
}

#[derive(Default)]
pub(in crate::io) struct Found {
    pub(super) given: GivenBeam,
    pub(in crate::io) data: Option<Stack>,
    /// Each series with the number of the projection that it precedes.
    pub(in crate::io) flats: Vec<(usize, Stack)>,
    /// Whether the series are instead spread evenly over the scan.
    pub(in crate::io) spreads_flats: bool,
    /// The angle in degrees at which each flat of a single stack was taken.
    pub(in crate::io) flat_angles: Option<Vec<f64>>,
    pub(in crate::io) darks: Option<Stack>,
    pub(in crate::io) later_darks: Vec<Stack>,
    /// What stands for the darks, if there are none.
    pub(in crate::io) dark_level: Option<f32>,
    /// The seconds of exposure for all frames or for each, and where they are from.
    pub(in crate::io) times: Option<(Vec<f64>, String)>,
    /// Those of flats that are stacks of their own: one for all, or one for each.
    pub(in crate::io) flat_times: Vec<f64>,
    pub(in crate::io) monitor: Option<Monitored>,
    /// The pixels that the file marks as bad, and where.
    pub(in crate::io) masks: Vec<(String, Runs)>,
    /// The count from which the detector is saturated.
    pub(in crate::io) saturation: Option<f32>,
    /// An HDF5 file in which no scan was recognised.
    pub(in crate::io) unknown: Option<Node>,
    /// The open beam's value in images that are flat-fielded already. Any flats come first.
    pub(in crate::io) white_level: Option<f32>,
    /// What to tell if that level is used.
    pub(in crate::io) doubt_of_level: Option<String>,
    /// What to tell if flats turn out to be needed.
    pub(in crate::io) why_no_flats: Option<String>,
    /// Whether the scanner has taken the dark off its images.
    pub(in crate::io) needs_no_darks: bool,
    /// The open beam's value that the options give, in place of any flats.
    pub(in crate::io) given_level: Option<f32>,
    /// Those that the options give, or else those that the files state.
    pub(in crate::io) motions: Vec<Motion>,
    pub(super) has_given_shifts: bool,
    /// How far a helix has advanced towards later rows at each frame, in metres, and what says so.
    pub(in crate::io) climb: Option<(Vec<f64>, String)>,
    /// How far towards later columns and later rows it looks, in metres from wherever its stage counts.
    pub(in crate::io) place: [Option<f64>; 2],
    /// If each image holds two camera positions side by side, the columns that those share.
    pub(in crate::io) shared_columns: Option<usize>,
    /// Whether it may be one part of a stack.
    pub(super) may_be_part: bool,
    /// Whether the detector stores its columns, and its rows, in reverse.
    pub(in crate::io) flips: [bool; 2],
    /// How the axis lies in the pictures.
    pub(in crate::io) axis: Axis,
    pub(in crate::io) readings: Readings,
    /// Whether pixels that are not square have been met.
    pub(super) is_oblong: bool,
    pub(in crate::io) views: Option<GivenViews>,
    pub(in crate::io) keys: Option<Vec<f64>>,
    pub(in crate::io) angles: Option<AngleSource>,
    unit_given: bool,
    /// Those that tell this input from another.
    pub(in crate::io) files: Vec<PathBuf>,
    /// Any others that were read.
    pub(in crate::io) consulted: Vec<PathBuf>,
    pub(in crate::io) info: ScanInfo,
}

impl Found {
    /// What the options name, and then what the input holds besides.
    pub(in crate::io) fn new(options: &ScanOptions, given: GivenBeam) -> Result<Self> {
        let (mut found, input) = (Self::default(), Location::find(&options.input, None)?);
        found.unit_given = options.angle_unit.is_some();
        found.has_given_shifts = options.shifts.is_some() || options.geometry.is_some();
        found.axis = options.axis;
        found.given = given;
        found.may_be_part = options.is_part || options.data.is_some();
        let root = if let Location::Hdf5(node) = &input { Some(node.root()) } else { None };
        found.files.extend(root.iter().map(|root| root.file().into()));
        let locate = |name: &String| Location::find(&unescape(name), root.as_ref());
        let find = |name: &Option<String>| name.as_ref().map(locate).transpose();

        let mut series = Vec::new();
        found.given_level = open_beam(options)?;
        for name in
            options.flats.iter().chain(&options.later_flats).filter(|_| found.given_level.is_none())
        {
            series.extend(locate(name)?.series()?);
        }
        found.spreads_flats = series.len() > 1;
        found.flats.extend(series.into_iter().map(|flats| (0, flats)));
        let darks = options.darks.iter().chain(&options.later_darks);
        let mut darks = darks.map(|name| locate(name)?.stack(Kind::Dark));
        found.darks = darks.next().transpose()?;
        found.later_darks = darks.collect::<Result<_>>()?;
        found.keys = find(&options.keys)?
            .map(|keys| found.list(keys, table::keys))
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
        } else if options.angles.as_deref() == Some(AUTO) {
            found.angles = Some(AngleSource::Unknown);
        } else if let Some(location) = find(&options.angles)? {
            found.set_angles(location)?;
        }
        if let Some((name, location)) = options.geometry.clone().zip(find(&options.geometry)?) {
            let (numbers, rtk_is_parallel, file) = location.views()?;
            found.views = Some(GivenViews { numbers, rtk_is_parallel, has_origin: false, name });
            found.files.push(file);
        }
        if let Some(data) = find(&options.data)? {
            found.take(data, options)?;
        }
        match input {
            Location::Hdf5(node) if node.shape().is_none() => found.explore(&node, options)?,
            _ if options.entry.is_some() => {
                return Err(Error::Parameter("`entry` is for HDF5 files".into()));
            }
            input => {
                if !found.read_scanner(&input, options)? && found.data.is_none() {
                    found.take(input, options)?;
                }
            }
        }
        if let Some(name) =
            options.shifts.as_ref().filter(|name| !["none", AUTO].contains(&&***name))
        {
            let (shifts, file) = locate(name)?.pairs()?;
            found.motions = Vec::from_iter([0, 1].map(|axis| Motion {
                name: name.clone(),
                pixels: shifts.iter().map(|shift| shift[axis]).collect(),
                effect: [RIGHT, DOWN][axis],
            }));
            found.files.push(file);
        }
        Ok(found)
    }

    pub(in crate::io) fn assume(&mut self, assumption: impl Into<String>) {
        self.info.assumptions.push(assumption.into());
    }

    /// Leaves the scan open to be looked at, but not to be reconstructed.
    pub(in crate::io) fn refuse(&mut self, reason: impl Into<String>) {
        self.info.missing.push(reason.into());
    }

    pub(in crate::io) fn is_helix(&self) -> bool {
        self.climb.is_some() || self.given.pitch.is_some_and(|pitch| pitch != 0.0)
    }

    /// A pixel's size at the sample, as given or as stated.
    pub(super) fn pixel_size(&self) -> Option<f64> {
        self.given.pixel_size.or(self.info.pixel_size).or(self.given.detector_pixel_size)
    }

    pub(in crate::io) fn mend(&mut self, name: &str, text: impl Into<String>) {
        self.info.survey.mended.insert(name.into(), text.into());
    }

    pub(super) fn list(
        &mut self,
        location: Location,
        parse: fn(&[u8]) -> Result<List, String>,
    ) -> Result<(List, String)> {
        let (list, name, file) = location.list(parse)?;
        self.files.push(file);
        Ok((list, name))
    }

    pub(in crate::io) fn set_angles(&mut self, location: Location) -> Result<()> {
        if let (Location::Hdf5(node), false) = (&location, self.unit_given)
            && let Some(unit) = node.unit().filter(|unit| units::angle_unit(unit).is_none())
        {
            return Err(node.error(format!("its unit, '{unit}', is not degrees or radians; give `angle_unit` if it is one of them")));
        }
        self.angles = Some(
            self.list(location, table::angles).map(|(list, name)| AngleSource::List(list, name))?,
        );
        Ok(())
    }

    /// A length in metres, or with `units::kev` an energy, from the first of some datasets. One
    /// with no unit is taken to be in the first of the `usual` ones whose range it is in.
    pub(in crate::io) fn measure(
        &mut self,
        entry: &Node,
        paths: &[&str],
        unit: fn(&str) -> Option<f64>,
        usual: &[(&str, Range<f64>)],
    ) -> Option<f64> {
        let usable = |path: &&str| {
            let node = entry.get(path).ok()??;
            let (value, name) = node.quantity().filter(|(value, _)| value.is_normal())?;
            Some((node, value.abs(), name))
        };
        let (node, value, name) = paths.iter().find_map(usable)?;
        let name = name.or_else(|| {
            let (name, _) = usual.iter().find(|(_, range)| range.contains(&value))?;
            self.assume(format!("{node} has no unit, and is taken for {name}"));
            Some(name.to_string())
        });
        let scale = name.as_deref().and_then(unit);
        if scale.is_none() {
            self.assume(format!("{node} is {value} in no known unit, and is not used"));
        }
        Some(value * scale?)
    }
}

/// The number that `flats` is, unless a file has that name.
fn open_beam(options: &ScanOptions) -> Result<Option<f32>> {
    let name = options.flats.as_ref().filter(|name| !unescape(name).exists());
    match name.and_then(|name| name.trim().parse::<f32>().ok()) {
        Some(level) if !level.is_normal() || level < 0.0 || !options.later_flats.is_empty() => {
            Err(Error::Parameter("as a number, `flats` must be one positive level".into()))
        }
        level => Ok(level),
    }
}

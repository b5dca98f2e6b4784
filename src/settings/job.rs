use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use backray_math::{Filter, Interpolation, MAX_WIDTH, Padding, Pair};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::declare::settings;
use super::{
    AUTO, BeamKind, DataType, Direction, Method, ScanOptions, Setting, Stage, Tag, Tilt, Units,
    forms,
};
use crate::{Error, Result};

settings! {
    /// A reconstruction from files to files. The fields are the options of `backray recon`.
    /// Positions count the detector's own pixels, before any binning. Lengths are in metres,
    /// energies in keV and sizes in bytes.
    ///
    /// ```no_run
    /// use backray::{Device, Job, Monitor, ScanOptions};
    ///
    /// let mut job = Job::new(ScanOptions::new("scan.h5"), "volume.zarr");
    /// job.rings = Some(1.0);
    /// let summary = job.run(&Device::open("auto")?, &Monitor::default())?;
    /// println!("the axis is at column {}", summary.center);
    /// # Ok::<(), backray::Error>(())
    /// ```
    #[derive(Clone, Debug, Default, Serialize)]
    #[non_exhaustive]
    pub struct Settings {
        [
            /// The scan.
            #[serde(flatten)]
            pub scan: ScanOptions,
            /// The volume: `.h5`, `.nx`, `.mrc`, `.npy`, `.tif`, `.zarr`, `.nii`, `.nii.gz`, `.nrrd`, `.mha` or `.vgi`.
            /// `.dcm` and `.png` name a folder of such slices, and any other name one of TIFFs.
            #[serde(skip)]
            pub output: PathBuf,
            /// With `stitch`, the parts that follow the scan's own input.
            #[serde(skip)]
            pub later_inputs: Vec<PathBuf>,
            /// Times each GPU kernel, at a small cost.
            #[serde(skip)]
            pub profile: bool,
            /// Only settles the centre and the range, for shards that are started afterwards.
            #[serde(skip)]
            #[doc(hidden)]
            pub decide_only: bool,
            /// Files that the run reads besides this scan's: its settings, and other scans' frames.
            #[serde(skip)]
            #[doc(hidden)]
            pub also_read: Arc<[PathBuf]>,
            /// Those of `source_to_axis`, `center_row`, `slant`, `lamino` and `beam_hardening` that are
            /// `auto`: found from the frames, whatever the file says.
            #[serde(skip)]
            pub auto: Vec<String>,
        ]
        /// What the voxels are stored as.
        pub dtype: DataType => Output, Storing, forms::choice::<DataType>(), Label("Stored as");
        /// The values that an integer type's ends stand for. By default they hold every voxel.
        pub range: Option<[f64; 2]> => Output, Storing, forms::ENDS, Serves("dtype"), Only("dtype=u16|u8");
        /// Compress a Zarr, HDF5 or NeXus volume, with no loss.
        pub compress: bool => Output, Storing, forms::SWITCH, OfOneFormat;
        /// Write a .tif stack as ImageJ does, with one directory, so that it opens there from 4 GB on.
        pub imagej: bool => Output, Storing, forms::SWITCH, OfOneFormat;
        /// Also draw three orthogonal slices, in this PNG file.
        #[serde(skip)]
        pub preview: Option<PathBuf> => Output, Running, forms::path("FILE.png"), File;

        /// The centre of rotation: the axis's detector column, from 0 at the first pixel's centre.
        /// By default it is searched for.
        pub center: Option<f64> => Geometry, Slices, forms::automatic("C|auto"), Circle, Label("Centre"), Common;
        /// Search for the centre only between these columns.
        pub center_range: Option<[f64; 2]> => Geometry, Slices, forms::SPAN, Circle, Label("Centre's range");
        /// Join the halves of a 360° scan whose axis is near an edge.
        pub half_acquisition: bool => Geometry, Slices, forms::SWITCH;
        /// Join several inputs into one volume. They lie above each other, or side by side, or both.
        pub stitch: bool => Geometry, Slices, forms::SWITCH;
        /// A voxel's side, such as 2.5um. By default it is a pixel's at the axis.
        pub voxel_size: Option<f64> => Geometry, Slices, forms::LENGTH;
        /// The volume's slices, rows and columns. By default it covers what was measured.
        pub volume_shape: Option<[usize; 3]> => Geometry, Slices, forms::SHAPE;
        /// Turn the sample within the volume, in degrees: anticlockwise about z, then about x, then about y.
        pub rotate: Option<[f64; 3]> => Geometry, Slices, forms::TURNS, Label("Turn (°)"), Common;
        /// Keep only these columns and rows of each slice.
        pub roi: Option<[Range<usize>; 2]> => Geometry, Slices, forms::REGION, Label("Region"), Common;
        /// Keep the corners outside the inscribed circle.
        pub no_mask: bool => Geometry, Slices, forms::SWITCH, Label("Keep the corners");
        /// What attenuation is counted per.
        pub units: Units => Geometry, Slices, forms::choice::<Units>();

        /// Take the geometry as the files and the options give it, and find only the centre, the direction and what is `auto`.
        pub as_given: bool => Beam, Scan, forms::SWITCH;
        /// The beam's shape, whatever the file says. Giving a distance to the source makes it a cone.
        pub beam: Option<BeamKind> => Beam, Scan, forms::choice::<BeamKind>();
        /// From a cone beam's source to the rotation axis, such as 30mm, or auto.
        pub source_to_axis: Option<f64> => Beam, Scan, forms::LENGTH, Circle, Findable;
        /// From that source to the detector, such as 120mm.
        pub source_to_detector: Option<f64> => Beam, Scan, forms::LENGTH, Circle;
        /// A pixel's size on the detector itself, such as 0.2mm.
        pub detector_pixel_size: Option<f64> => Beam, Scan, forms::LENGTH, Label("Pixel on the detector");
        /// A detector pixel's size as seen at the axis, such as 1.3um, whatever the file says.
        pub pixel_size: Option<f64> => Beam, Scan, forms::LENGTH, Label("Pixel at the axis");
        /// The detector row that is level with the source, or auto.
        pub center_row: Option<f64> => Beam, Scan, forms::ROW, Circle, Findable, Label("Source's row");
        /// How far the axis is turned on the detector: to higher columns in later rows, if positive.
        pub tilt: Option<Tilt> => Beam, Slices, forms::TILT, Circle, Label("Tilt (°)"), Common, Slider("-3:3:0.01");
        /// How far the detector is turned about the axis's picture: its higher columns away from the source, if positive.
        pub slant: Option<f64> => Beam, Scan, forms::DEGREES, Circle, Findable, Label("Slant (°)");
        /// How far the axis leans along the beam, for laminography. It is looked for only with auto.
        pub lamino: Option<f64> => Beam, Scan, forms::DEGREES, Circle, Findable, Label("Laminography (°)");
        /// For a helix: how far the source and the detector advance towards later rows while the angle grows by 360°, such as 2mm or -2mm.
        pub pitch: Option<f64> => Beam, Scan, forms::SIGNED_LENGTH, Circle;
        /// Which way the sample turns. Reverse negates the angles. A cone beam and laminography show which it is.
        pub direction: Direction => Beam, Scan, forms::choice::<Direction>(), Circle;

        /// Remove rings. A strength of 1 suits most scans.
        pub rings: Option<f64> => Correction, Projections, forms::STRENGTH, Label("Remove rings"), Common, Ticked("1"), Slider("0.2:4:0.1");
        /// The widest ring to remove.
        pub ring_size: Option<usize> => Correction, Projections, forms::PIXELS, DetailOf("rings"), Label("Widest ring");
        /// Remove bright spots and short tracks from the projections, the flats and the darks.
        pub zingers: bool => Correction, Scan, forms::SWITCH, Label("Remove spots"), Common;
        /// The longest spot or track to remove.
        pub zinger_size: Option<usize> => Correction, Scan, forms::PIXELS, DetailOf("zingers"), Label("Longest spot");
        /// How far a spot must stand out. A lower number removes more.
        pub zinger_threshold: Option<f64> => Correction, Scan, forms::number("X"), DetailOf("zingers"), Label("Spot threshold");
        /// Undo beam hardening: an attenuation p becomes p + C2·p² + C3·p³ and so on. With auto they
        /// are chosen so that each material is flat.
        pub beam_hardening: Option<Vec<f64>> => Correction, Slices, forms::COEFFICIENTS, Findable, Label("Flatten cupping"), Common, Ticked("auto"), Slider("0:1:0.01");
        /// Smooth the noise in three dimensions, and keep the edges. A strength of 1 suits most scans.
        pub denoise: Option<f64> => Correction, Slices, forms::OPTIONAL_STRENGTH, Common, Ticked("1"), Slider("0.2:3:0.1"), Only("method=direct|fourier|hierarchical");
        /// Put the values on a scale: what measures A becomes B, and C becomes D.
        pub scale: Option<[[f64; 2]; 2]> => Correction, Slices, forms::POINTS;
        /// Retrieve the phase, for a material with this δ/β.
        pub paganin: Option<f64> => Correction, Projections, forms::number("DELTA_BETA"), Label("Retrieve phase"), Ticked("100"), Slider("1:10000");
        /// The beam's energy, whatever the file says.
        pub energy: Option<f64> => Correction, Projections, forms::ENERGY, Label("Energy (keV)"), Only("paganin");
        /// From the sample to the detector, such as 0.1m, whatever the file says.
        pub distance: Option<f64> => Correction, Projections, forms::LENGTH, Only("paganin");

        /// The Fourier method gives the same slice to about 1%, and is faster on wide parallel scans.
        /// The hierarchical one does so in a cone beam. SIRT, CGLS and total variation are iterative,
        /// for few views, a missing wedge or a low dose.
        pub method: Method => Method, Slices, forms::choice::<Method>();
        /// How an iterative method projects. Fourier is faster on wide parallel scans with many angles.
        pub projector: Pair => Method, Slices, forms::choice::<Pair>(), Serves("method"), Only("method=sirt|cgls|tv");
        /// By default 200 for SIRT, 20 for CGLS, and up to 300 for total variation, which stops when
        /// it has converged.
        pub iterations: Option<usize> => Method, Slices, forms::COUNT, Serves("method"), Only("method=sirt|cgls|tv");
        /// Keep every voxel at zero or above, in SIRT or total variation.
        pub nonnegative: bool => Method, Slices, forms::SWITCH, Serves("method"), Only("method=sirt|tv");
        /// How hard total variation flattens, beside the weight that it chooses. The default is 1.
        pub tv_weight: Option<f64> => Method, Slices, forms::number("X"), Serves("method"), Label("TV weight"), Slider("0.1:10"), Only("method=tv");
        /// How the direct method reads between columns.
        pub interpolation: Interpolation => Method, Slices, forms::choice::<Interpolation>(), Only("method=direct");
        /// The filter, from sharpest to smoothest. The plain ramp is Ram-Lak.
        pub filter: Filter => Method, Slices, forms::choice::<Filter>(), Only("method=direct|fourier|hierarchical");
        /// What rows are padded with for the filter.
        pub pad: Padding => Method, Slices, forms::choice::<Padding>(), Label("Padding"), Only("method=direct|fourier|hierarchical");

        /// The most to use, such as 2GiB. By default a quarter of what there is.
        #[serde(skip)]
        pub memory: Option<usize> => Running, Running, forms::BYTES;
        /// Do only part I of N, counted from 0, of a folder of slices or a Zarr store.
        #[serde(skip)]
        pub shard: Option<(usize, usize)> => Running, Running, forms::SHARD;
        /// Do only what a stopped run left undone.
        #[serde(skip)]
        pub resume: bool => Running, Running, forms::SWITCH;
        /// Replace an earlier output, once the new one is complete.
        #[serde(skip)]
        pub overwrite: bool => Running, Running, forms::SWITCH;
    }
}

/// Another name for `rings`, since a flag cannot be both a switch and a number.
const RING_STRENGTH: Setting = Setting {
    name: "ring_strength",
    help: "Remove rings this hard: 1 is the usual strength.",
    group: "Correction",
    syntax: forms::number("STRENGTH").syntax,
    stage: Stage::Projections,
    tags: &[Tag::DetailOf("rings")],
};

impl Settings {
    /// The defaults of `backray recon`.
    pub fn new(scan: ScanOptions, output: impl Into<PathBuf>) -> Self {
        Self { scan, output: output.into(), ..Self::default() }
    }

    /// Every setting that has a name. Those of the scan are in the group "Input".
    #[doc(hidden)]
    pub fn declared() -> impl Iterator<Item = &'static Setting> {
        ScanOptions::DECLARED.iter().chain(Self::DECLARED).chain([&RING_STRENGTH])
    }

    /// The defaults, with these values in their place. Null and false leave a default as it is.
    #[doc(hidden)]
    pub fn from_values(values: &Map<String, Value>) -> Result<Self> {
        let mut settings = Self::default();
        let mut given: Vec<_> =
            values.iter().filter(|(_, value)| !value.is_null() && **value != false).collect();
        given.sort_by_key(|(name, _)| *name == RING_STRENGTH.name);
        for (name, value) in given {
            let is_auto = value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(AUTO));
            let assigned = match &**name {
                name if is_auto && Self::tagged(Tag::Findable).any(|findable| findable == name) => {
                    settings.auto.push(name.into());
                    Some(Ok(()))
                }
                "input" => {
                    Some((forms::path("").read)(value).map(|path| settings.scan.input = path))
                }
                "ring_strength" => {
                    Some((forms::number("").read)(value).map(|how| settings.rings = Some(how)))
                }
                _ => settings.scan.assign(name, value).or_else(|| settings.assign(name, value)),
            };
            let unknown = || Self::unknown(name);
            let wrong =
                |expected| Error::Parameter(format!("`{name}` cannot be {value}: {expected}"));
            assigned.ok_or_else(unknown)?.map_err(wrong)?;
        }
        let later = |name: &str| {
            let wrong = |why| Error::Parameter(format!("`{name}` cannot be that list: {why}"));
            forms::later_sources(values.get(name)).map_err(wrong)
        };
        (settings.scan.later_flats, settings.scan.later_darks) = (later("flats")?, later("darks")?);
        Ok(settings)
    }

    /// The error for a name that is no setting's, with the nearest that is.
    pub(crate) fn unknown(name: &str) -> Error {
        let likeness =
            |own: &&str| strsim::normalized_damerau_levenshtein(own, &name.to_lowercase());
        let names = Self::declared().map(|setting| setting.name).chain(["device"]);
        let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
        Error::Parameter(format!("there is no setting named {name:?}; the nearest is {nearest:?}"))
    }

    /// Those that affect a volume's values, as its record keeps them.
    #[doc(hidden)]
    pub fn values(&self) -> Map<String, Value> {
        let mut values = serde_json::json!(self).as_object().cloned().unwrap_or_default();
        let ScanOptions { flats, later_flats, darks, later_darks, .. } = &self.scan;
        for (name, first, later) in [("flats", flats, later_flats), ("darks", darks, later_darks)] {
            if !later.is_empty() {
                values[name] = first.iter().chain(later).cloned().collect();
            }
        }
        values.extend(self.auto.iter().map(|name| (name.clone(), AUTO.into())));
        values
    }

    /// Whether a setting is `auto`, so that it is found whatever the file says.
    pub(crate) fn is_auto(&self, name: &str) -> bool {
        match name {
            "angles" => self.scan.angles.as_deref() == Some(AUTO),
            "shifts" => self.scan.shifts.as_deref() == Some(AUTO),
            "tilt" => self.tilt == Some(Tilt::Auto),
            _ => self.auto.iter().any(|auto| auto == name),
        }
    }

    /// The same of only those that change a job's stages up to this one.
    pub(crate) fn values_up_to(&self, stage: Stage) -> Map<String, Value> {
        let mut values = self.values();
        values.retain(|name, _| {
            !Self::declared().any(|setting| setting.name == name && setting.stage > stage)
        });
        values
    }

    /// The names of those that have a tag.
    pub(crate) fn tagged(tag: Tag) -> impl Iterator<Item = &'static str> + Clone {
        let all = ScanOptions::DECLARED.iter().chain(Self::DECLARED).chain([&RING_STRENGTH]);
        all.filter(move |setting| setting.is(tag)).map(|setting| setting.name)
    }

    /// Refuses what would contradict a table of views, which the message calls `table`.
    #[doc(hidden)]
    pub fn check_beside_views(&self, table: &str) -> Result<()> {
        let (values, defaults) = (self.values(), Self::default().values());
        let is_given =
            |name: &&str| values.get(*name) != defaults.get(*name) && values[*name] != "none";
        Self::tagged(Tag::Circle).find(is_given).map_or(Ok(()), |name| {
            Err(Error::Parameter(format!("`{name}` cannot be given with {table}, which places the source and the detector by itself")))
        })
    }

    /// Whether an integer type's range is to be found.
    pub(crate) fn finds_range(&self) -> bool {
        self.dtype != DataType::F32 && self.range.is_none()
    }

    /// What its values are counted in.
    pub(crate) fn units_name(&self) -> &'static str {
        if self.scale.is_some() { "scaled" } else { self.units.name() }
    }

    /// Whether the output is named as a format that has no floats.
    pub(crate) fn names_integers(&self) -> bool {
        self.output
            .extension()
            .is_some_and(|end| ["dcm", "png"].iter().any(|own| end.eq_ignore_ascii_case(own)))
    }

    /// Refuses what is wrong whatever the scan is.
    pub(crate) fn check(&self) -> Result<()> {
        let wrong = |text: &str| Err(Error::Parameter(text.into()));
        let numbers = [
            ("pixel_size", self.pixel_size),
            ("voxel_size", self.voxel_size),
            ("source_to_axis", self.source_to_axis),
            ("source_to_detector", self.source_to_detector),
            ("detector_pixel_size", self.detector_pixel_size),
            ("paganin", self.paganin),
            ("energy", self.energy),
            ("distance", self.distance),
        ];
        if let Some((name, _)) = numbers
            .iter()
            .find(|(_, value)| value.is_some_and(|value| !value.is_normal() || value < 0.0))
        {
            return wrong(&format!("`{name}` must be a positive number"));
        }
        if let Some(name) = self
            .auto
            .iter()
            .find(|name| Self::tagged(Tag::Findable).all(|findable| findable != *name))
        {
            return wrong(&format!("{name:?} is not among the settings that `auto` may list"));
        }
        if !self.stitch && !self.later_inputs.is_empty() {
            return wrong("several inputs need `stitch=true`");
        }
        if self.scan.geometry.is_some() {
            self.check_beside_views("`geometry`")?;
        }
        let iterative = [
            ("projector", self.projector != Pair::Direct),
            ("iterations", self.iterations.is_some()),
            ("nonnegative", self.nonnegative),
        ];
        if let Some((name, _)) =
            iterative.iter().find(|(_, given)| *given && !self.method.is_iterative())
        {
            return wrong(&format!("`{name}` needs `method=sirt`, cgls or tv"));
        }
        if self.denoise.is_some() && self.method.is_iterative() {
            return wrong(
                "`denoise` is for the direct methods; among the solvers, `method=tv` smooths noise",
            );
        }
        if self.method != Method::Tv && self.tv_weight.is_some_and(|weight| weight != 1.0) {
            return wrong("`tv_weight` needs `method=tv`");
        }
        match (self.range, self.shard) {
            (Some(_), _) if self.dtype == DataType::F32 && !self.names_integers() => {
                wrong("`range` needs `dtype=u16` or u8")
            }
            (Some([low, high]), _) if !((high - low) as f32).is_normal() || high < low => {
                wrong("`range` must rise from LOW to HIGH")
            }
            (_, Some((_, count))) if count > MAX_WIDTH => {
                wrong("`shard=I/N` cannot have more shards than a scan has rows")
            }
            (_, Some((index, count))) if index >= count => {
                wrong("`shard=I/N` counts I from 0, so I must be less than N")
            }
            _ => Ok(()),
        }
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_values(&Map::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_and_numbers_give_the_same_settings_and_a_record_gives_them_back() {
        let text = json!({"rows": "2:", "roi": "1:5,:9", "pixel_size": "2 mm", "ring_strength": "0.5", "filter": "hann"});
        let numbers = json!({"rows": [2, null], "roi": [[1, 5], [0, 9]], "pixel_size": 0.002, "rings": 0.5, "filter": "hann"});
        let [text, numbers] = [text, numbers].map(|values| Settings::deserialize(values).unwrap());
        assert_eq!(
            (text.scan.rows.clone(), text.roi.clone()),
            (Some(2..usize::MAX), Some([1..5, 0..9]))
        );
        assert_eq!(
            (text.pixel_size, text.rings, text.filter),
            (Some(0.002), Some(0.5), Filter::Hann)
        );
        assert_eq!(numbers.values(), text.values());
        assert_eq!(Settings::from_values(&text.values()).unwrap().values(), text.values());
        assert!(
            Settings::deserialize(json!({"colour": 1})).unwrap_err().to_string().contains("colour")
        );
    }
}

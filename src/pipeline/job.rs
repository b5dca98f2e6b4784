use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::io::scan::binned_range;
use crate::io::{DataType, Scan, ScanOptions};
use crate::{
    Error, Filter, Geometry, Interpolation, Method, Padding, Paganin, Reconstruction, Report,
    Result,
};

/// What the slices' attenuation is counted per.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Units {
    /// One voxel of the result, which binning makes larger.
    #[default]
    Pixel,
    /// One centimetre, which needs the pixel size.
    Cm,
}

/// A reconstruction from files to files. The fields are the options of `backray recon`, and
/// positions count the detector's own pixels, before any binning.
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
pub struct Job {
    /// The scan.
    #[serde(flatten)]
    pub scan: ScanOptions,
    /// The volume: `.h5`, `.npy`, `.tif` or `.zarr`, else a folder of one TIFF per slice.
    #[serde(skip)]
    pub output: PathBuf,
    /// The rotation axis's column. It is searched for if not given.
    pub center: Option<f64>,
    /// Joins the two halves of a 360° scan whose axis is near one edge.
    pub half_acquisition: bool,
    /// The columns and the rows of each slice to keep.
    pub roi: Option<[Range<usize>; 2]>,
    /// Keeps the corners outside the inscribed circle.
    pub no_mask: bool,
    /// A detector pixel's size in metres, whatever the file says.
    pub pixel_size: Option<f64>,
    /// What attenuation is counted per.
    pub units: Units,
    /// Removes rings, with a strength of which 1 suits most scans.
    pub rings: Option<f64>,
    /// Removes single bright pixels from the projections and the flats.
    pub zingers: bool,
    /// Retrieves the phase, with this δ/β.
    pub paganin: Option<f64>,
    /// In keV, whatever the file says.
    pub energy: Option<f64>,
    /// From the sample to the detector in metres, whatever the file says.
    pub distance: Option<f64>,
    /// The method.
    pub method: Method,
    /// How the direct method reads between columns.
    pub interpolation: Interpolation,
    /// The filter.
    pub filter: Filter,
    /// What rows are padded with for the filter.
    pub pad: Padding,
    /// What the voxels are stored as.
    pub dtype: DataType,
    /// The values that an integer type's ends stand for. By default, some slices are tried first.
    pub range: Option<[f64; 2]>,
    /// The most bytes to use. By default a quarter of what there is, and at most 8 GiB.
    #[serde(skip)]
    pub memory: Option<usize>,
    /// Does only part `.0` of `.1`, counted from 0, of a TIFF folder or a Zarr store.
    #[serde(skip)]
    pub shard: Option<(usize, usize)>,
    /// Does only what a stopped run left undone.
    #[serde(skip)]
    pub resume: bool,
    /// Replaces an earlier output, once the new one is complete.
    #[serde(skip)]
    pub overwrite: bool,
    /// A PNG file to show three slices in.
    #[serde(skip)]
    pub preview: Option<PathBuf>,
    /// Times each GPU kernel, at a small cost.
    #[serde(skip)]
    pub profile: bool,
    /// Only settles the centre and the range, for shards that are started afterwards.
    #[serde(skip)]
    #[doc(hidden)]
    pub decide_only: bool,
}

/// What a [`Job`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The whole volume's slices, height and width.
    pub shape: [usize; 3],
    /// The rotation axis's column.
    pub center: f64,
    /// The values that an integer type's ends stand for.
    pub range: Option<[f64; 2]>,
    /// The slices that this run computed.
    pub computed: usize,
    /// Whether the output has its final name. It has not while other shards are unfinished.
    pub complete: bool,
    /// The bad pixels that this run met.
    pub report: Report,
    /// The seconds during which each activity was going on. They overlap.
    pub times: Vec<(&'static str, f64)>,
}

impl Job {
    /// The defaults of `backray recon`.
    pub fn new(scan: ScanOptions, output: impl Into<PathBuf>) -> Self {
        Self { scan, output: output.into(), ..Self::default() }
    }

    /// Refuses what is wrong whatever the scan is.
    pub(super) fn check(&self) -> Result<()> {
        let wrong = |text: &str| Err(Error::Parameter(text.into()));
        let numbers = [
            ("--pixel-size", self.pixel_size),
            ("--paganin", self.paganin),
            ("--energy", self.energy),
            ("--distance", self.distance),
        ];
        if let Some((name, _)) = numbers
            .iter()
            .find(|(_, value)| value.is_some_and(|value| !value.is_normal() || value < 0.0))
        {
            return wrong(&format!("{name} must be a positive number"));
        }
        match (self.range, self.shard) {
            (Some(_), _) if self.dtype == DataType::F32 => wrong("--range needs --dtype u16 or u8"),
            (Some([low, high]), _) if !((high - low) as f32).is_normal() || high < low => {
                wrong("--range must rise from LOW to HIGH")
            }
            (_, Some((_, count))) if count > backray_math::MAX_WIDTH => {
                wrong("--shard I/N cannot have more shards than a scan has rows")
            }
            (_, Some((index, count))) if index >= count => {
                wrong("--shard I/N counts I from 0, so I must be less than N")
            }
            _ => Ok(()),
        }
    }

    /// A voxel's side in metres.
    pub(super) fn voxel(&self, scan: &Scan) -> Option<f64> {
        Some(self.pixel_size.or(scan.info().pixel_size)? * scan.bin[1] as f64)
    }

    pub(super) fn phase_filter(&self, scan: &Scan) -> Result<Option<Paganin>> {
        let Some(delta_beta) = self.paganin else {
            if self.energy.or(self.distance).is_some() {
                log::warn!("--energy and --distance do nothing without --paganin");
            }
            return Ok(None);
        };
        let known = [
            self.energy.or(scan.info().energy),
            self.distance.or(scan.info().distance),
            self.voxel(scan),
        ];
        let [Some(energy), Some(distance), Some(voxel)] = known else {
            let lacking = ["--energy", "--distance", "--pixel-size"]
                .into_iter()
                .zip(known)
                .filter(|(_, value)| value.is_none());
            let lacking: Vec<_> = lacking.map(|(name, _)| name).collect();
            return Err(Error::Data(format!(
                "--paganin needs {}, which the scan does not give",
                lacking.join(" and ")
            )));
        };
        Ok(Some(Paganin::new(delta_beta, energy, distance, voxel)?))
    }

    /// The settings for an axis at a detector column.
    pub(super) fn reconstruction(&self, scan: &Scan, center: f64) -> Result<Reconstruction> {
        let (columns, factor) = (scan.shape()[2], scan.bin[1]);
        let center = (center + 0.5) / factor as f64 - 0.5;
        let mut geometry = Geometry::new(columns, scan.complete()?.clone())?
            .with_center(center)?
            .with_mask(!self.no_mask);
        if let Some([x, y]) = self.roi.clone() {
            let mut full = scan.info().shape[2];
            if self.half_acquisition {
                geometry = geometry.widened()?;
                full = geometry.size() * factor;
            }
            geometry = geometry.with_roi(
                binned_range("--roi", x, full, factor)?,
                binned_range("--roi", y, full, factor)?,
            )?;
        }
        let scale = match (self.units, self.voxel(scan)) {
            (Units::Pixel, _) => 1.0,
            (Units::Cm, Some(voxel)) => 0.01 / voxel,
            (Units::Cm, None) => {
                return Err(Error::Data(
                    "--units cm needs --pixel-size, which the scan does not give".into(),
                ));
            }
        };
        let settings = Reconstruction::new(&geometry)
            .filter(self.filter)
            .pad(self.pad)
            .interpolation(self.interpolation);
        Ok(settings
            .method(self.method)
            .scale(scale)
            .rings(self.rings)
            .half_acquisition(self.half_acquisition))
    }
}

impl Units {
    pub(super) fn name(self) -> &'static str {
        ["1/pixel", "1/cm"][self as usize]
    }
}

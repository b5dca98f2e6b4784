//! The commands and their options.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::values::{self, Axis, Trials, one_of};
use crate::{
    AngleUnit, DataType, Filter, InputKind, InputLayout, Interpolation, Job, Method, Padding,
    ScanOptions, Units,
};

/// Reconstructs parallel-beam tomography scans on any GPU.
#[derive(Parser)]
#[command(name = "backray", bin_name = "backray", version, args_override_self = true)]
pub(super) struct Line {
    #[command(subcommand)]
    pub(super) command: Command,
    /// Print only warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = "Messages")]
    pub(super) quiet: bool,
    /// Print the plans, and where the time went
    #[arg(short, long, global = true, help_heading = "Messages")]
    pub(super) verbose: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Simulate a scan, reconstruct it, and compare it with the truth
    Demo {
        /// Where to put the scan, the slices and the picture
        #[arg(default_value = "demo")]
        dir: PathBuf,
        #[command(flatten)]
        device: DeviceArg,
        /// Replace files there that an earlier demo did not make
        #[arg(long)]
        overwrite: bool,
    },
    /// Reconstruct a scan
    Recon(Box<Recon>),
    /// Show what a scan holds and how it will be read
    Info {
        #[command(flatten)]
        input: Input,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Find the rotation axis, or try some positions for it
    Center(Box<Center>),
    /// Write the scan of an analytic phantom, as u16 counts in Data Exchange
    Simulate(Simulate),
    /// List the GPUs, their limits and their kernel parameters
    Adapters {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Find and save the fastest kernel parameters for a GPU
    Tune {
        #[arg(
            long,
            default_value = "gpu",
            help = "gpu, all, or a number or name from `backray adapters`"
        )]
        device: String,
        /// Take about 20 seconds, and tune only what a reconstruction uses
        #[arg(long)]
        quick: bool,
        /// Tune only this kernel, as `backray adapters` names it; may be repeated
        #[arg(long = "kernel", value_name = "NAME")]
        kernels: Vec<crate::params::Kernel>,
        /// Start from the defaults for any device, not from this adapter's rows
        #[arg(long)]
        from_defaults: bool,
    },
    /// Time every kernel and the whole job, and check each against the reference
    Bench(Bench),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(super) struct DeviceArg {
    /// auto, gpu, cpu, all, or a number or name from `backray adapters`
    #[arg(long, default_value = "auto", help_heading = "Running")]
    pub(super) device: String,
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(super) struct Input {
    /// The scan: an HDF5, TIFF, EDF or npy file, a folder, a pattern, or FILE::/path
    input: PathBuf,
    /// The projections: a file, a folder, a pattern, /path in INPUT, or FILE::/path
    #[arg(long, value_name = "SOURCE")]
    data: Option<String>,
    /// The flats
    #[arg(long, value_name = "SOURCE")]
    flats: Option<String>,
    /// The darks
    #[arg(long, value_name = "SOURCE")]
    darks: Option<String>,
    /// A key for each frame: 0 projection, 1 flat, 2 dark, 3 or -1 to skip
    #[arg(long, value_name = "SOURCE")]
    keys: Option<String>,
    /// Which scan to take from a file of several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// A dataset, a text or npy file, or START:STOP for even steps that leave STOP out
    #[arg(long, value_name = "SOURCE", allow_hyphen_values = true)]
    angles: Option<String>,
    /// Make STOP the last angle
    #[arg(long)]
    endpoint: bool,
    /// The angles' unit, whatever their file says
    #[arg(long, value_name = "UNIT", ignore_case = true, value_parser = one_of::<AngleUnit>(&["deg", "rad"]))]
    angle_unit: Option<AngleUnit>,
    /// What the values are
    #[arg(long, value_name = "KIND", default_value = "counts", value_parser = one_of::<InputKind>(&["counts", "transmission", "attenuation"]))]
    input_kind: InputKind,
    /// Columns that the sample never covers, to normalise by
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    air_columns: Option<Range<usize>>,
    /// What each image of the input is
    #[arg(long, value_parser = one_of::<InputLayout>(&["projections", "sinograms"]))]
    layout: Option<InputLayout>,
    /// Detector rows from A up to, but without, B
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    rows: Option<Range<usize>>,
    /// Average squares of N pixels a side; other options still count unbinned pixels
    #[arg(long, value_name = "N")]
    bin: Option<usize>,
}

impl Input {
    pub(super) fn options(self) -> ScanOptions {
        let Self {
            input,
            data,
            flats,
            darks,
            keys,
            entry,
            angles,
            endpoint,
            angle_unit,
            input_kind,
            air_columns,
            layout,
            rows,
            bin,
        } = self;
        ScanOptions {
            input,
            data,
            flats,
            darks,
            keys,
            entry,
            angles,
            endpoint,
            angle_unit,
            input_kind,
            air_columns,
            layout,
            rows,
            bin,
        }
    }
}

#[derive(Args)]
pub(super) struct Recon {
    /// NAME.h5, .npy, .tif (a stack) or .zarr; any other name is a folder of one TIFF per slice
    #[arg(short, long, help_heading = "Output")]
    output: PathBuf,
    /// What the voxels are stored as
    #[arg(long, default_value = "f32", value_parser = one_of::<DataType>(&["f32", "u16", "u8"]), help_heading = "Output")]
    dtype: DataType,
    /// The values that an integer type's ends stand for [default: from some of the slices]
    #[arg(long, value_name = "LOW:HIGH", value_parser = values::ends, allow_hyphen_values = true, help_heading = "Output")]
    range: Option<[f64; 2]>,
    /// Also draw three orthogonal slices
    #[arg(long, value_name = "FILE.png", help_heading = "Output")]
    preview: Option<PathBuf>,
    #[command(flatten)]
    input: Input,

    /// The rotation axis's detector column, from 0 at the first pixel's centre
    #[arg(long, value_name = "C|auto", default_value = "auto", value_parser = values::axis, allow_hyphen_values = true, help_heading = "Geometry")]
    center: Axis,
    /// Join the halves of a 360° scan whose axis is near an edge
    #[arg(long, help_heading = "Geometry")]
    half_acquisition: bool,
    /// Keep only this part of each slice
    #[arg(long, value_name = "X0:X1,Y0:Y1", value_parser = values::roi, help_heading = "Geometry")]
    roi: Option<[Range<usize>; 2]>,
    /// Keep the corners outside the inscribed circle
    #[arg(long, help_heading = "Geometry")]
    no_mask: bool,
    /// A detector pixel's size at the sample, such as 1.3um
    #[arg(long, value_name = "LENGTH", value_parser = values::length, help_heading = "Geometry")]
    pixel_size: Option<f64>,
    /// What attenuation is counted per
    #[arg(long, default_value = "pixel", value_parser = one_of::<Units>(&["pixel", "cm"]), help_heading = "Geometry")]
    units: Units,

    /// Remove rings
    #[arg(long, help_heading = "Correction")]
    rings: bool,
    /// Remove rings this hard: 1 is what --rings does
    #[arg(long, value_name = "STRENGTH", help_heading = "Correction")]
    ring_strength: Option<f64>,
    /// Remove single bright pixels from the projections and the flats
    #[arg(long, help_heading = "Correction")]
    zingers: bool,
    /// Retrieve the phase, for a material with this δ/β
    #[arg(long, value_name = "DELTA_BETA", help_heading = "Correction")]
    paganin: Option<f64>,
    /// The beam's energy
    #[arg(long, value_name = "KEV", value_parser = values::energy, help_heading = "Correction")]
    energy: Option<f64>,
    /// From the sample to the detector, such as 0.1m
    #[arg(long, value_name = "LENGTH", value_parser = values::length, help_heading = "Correction")]
    distance: Option<f64>,

    /// fourier gives the same slice to about 1%, and is faster on wide scans
    #[arg(long, default_value = "direct", value_parser = one_of::<Method>(&["direct", "fourier"]), help_heading = "Method")]
    method: Method,
    /// How the direct method reads between columns
    #[arg(long, default_value = "linear", value_parser = one_of::<Interpolation>(&["linear", "nearest", "oversample4"]), help_heading = "Method")]
    interpolation: Interpolation,
    /// From sharpest to smoothest
    #[arg(long, default_value = "ramp", value_parser = one_of::<Filter>(&["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen", "none"]), help_heading = "Method")]
    filter: Filter,
    /// What rows are padded with for the filter
    #[arg(long, default_value = "edge", value_parser = one_of::<Padding>(&["edge", "zero"]), help_heading = "Method")]
    pad: Padding,

    #[command(flatten)]
    device: DeviceArg,
    /// The most to use, such as 2GiB [default: a quarter of what there is, at most 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, help_heading = "Running")]
    memory: Option<usize>,
    /// Do part I of N, counted from 0, of a TIFF folder or a Zarr store
    #[arg(long, value_name = "I/N", value_parser = values::shard, help_heading = "Running")]
    shard: Option<(usize, usize)>,
    /// Do only what a stopped run left undone
    #[arg(long, help_heading = "Running")]
    resume: bool,
    /// Replace an earlier output, once the new one is complete
    #[arg(long, help_heading = "Running")]
    overwrite: bool,
}

impl Recon {
    /// The job, and the name of its device.
    pub(super) fn job(self) -> (Job, String) {
        let job = Job {
            scan: self.input.options(),
            output: self.output,
            center: self.center.0,
            half_acquisition: self.half_acquisition,
            roi: self.roi,
            no_mask: self.no_mask,
            pixel_size: self.pixel_size,
            units: self.units,
            rings: self.ring_strength.or(self.rings.then_some(1.0)),
            zingers: self.zingers,
            paganin: self.paganin,
            energy: self.energy,
            distance: self.distance,
            method: self.method,
            interpolation: self.interpolation,
            filter: self.filter,
            pad: self.pad,
            dtype: self.dtype,
            range: self.range,
            memory: self.memory,
            shard: self.shard,
            resume: self.resume,
            overwrite: self.overwrite,
            preview: self.preview,
            ..Job::default()
        };
        (job, self.device.device)
    }
}

#[derive(Args)]
pub(super) struct Center {
    /// Print JSON
    #[arg(long, conflicts_with = "trials")]
    pub(super) json: bool,
    /// Reconstruct the middle row about each centre from LO up to, but without, HI
    #[arg(long = "try", value_name = "LO:HI:STEP", value_parser = values::trials, requires = "output", allow_hyphen_values = true)]
    pub(super) trials: Option<Trials>,
    /// The folder for the trials and their contact sheet
    #[arg(short, long, value_name = "DIR", requires = "trials")]
    pub(super) output: Option<PathBuf>,
    /// Join the trials' halves, as `recon` does
    #[arg(long)]
    pub(super) half_acquisition: bool,
    /// Remove the trials' rings
    #[arg(long)]
    pub(super) rings: bool,
    /// Write into a folder that is not empty
    #[arg(long)]
    pub(super) overwrite: bool,
    #[command(flatten)]
    pub(super) input: Input,
    #[command(flatten)]
    pub(super) device: DeviceArg,
}

#[derive(Args)]
pub(super) struct Simulate {
    /// The scan to write
    #[arg(short, long, value_name = "FILE.h5")]
    pub(super) output: PathBuf,
    /// Detector columns
    #[arg(long, value_name = "N", default_value_t = 512)]
    pub(super) width: usize,
    /// Detector rows
    #[arg(long, value_name = "R", default_value_t = 16)]
    pub(super) rows: usize,
    /// Projections
    #[arg(long, value_name = "A", default_value_t = 720)]
    pub(super) angles: usize,
    /// The rotation axis's column [default: the middle]
    #[arg(long, value_name = "C", allow_hyphen_values = true)]
    pub(super) center: Option<f64>,
    /// Turn by 360°, with a sample as wide as that sees
    #[arg(long)]
    pub(super) full_turn: bool,
    /// Photon noise, as a share of the open beam
    #[arg(long, value_name = "SHARE", num_args = 0..=1, default_missing_value = "0.01")]
    pub(super) noise: Option<f64>,
    /// Give one column in twenty a gain that is off by about this share
    #[arg(long, value_name = "SHARE", num_args = 0..=1, default_missing_value = "0.03")]
    pub(super) stripes: Option<f64>,
    /// Make this share of the pixels far too bright
    #[arg(long, value_name = "SHARE", num_args = 0..=1, default_missing_value = "0.0005")]
    pub(super) zingers: Option<f64>,
    /// Add the phase fringes of a material with this δ/β
    #[arg(long, value_name = "DELTA_BETA", num_args = 0..=1, default_missing_value = "100")]
    pub(super) fringes: Option<f64>,
    /// The same seed gives the same scan
    #[arg(long, default_value_t = 0)]
    pub(super) seed: u64,
    /// Replace the file
    #[arg(long)]
    pub(super) overwrite: bool,
}

#[derive(Args)]
pub(super) struct Bench {
    /// One device, as `recon` names it [default: each GPU and the CPU]
    #[arg(long)]
    pub(super) device: Option<String>,
    /// A slice's side [default: 2048 with a real GPU, else 256]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(32..=8192))]
    pub(super) size: Option<u16>,
    /// Only the work with this in its name; may be repeated
    #[arg(long, value_name = "TEXT")]
    pub(super) only: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Set the JSON of earlier runs side by side
    #[arg(long, value_name = "FILE", num_args = 2.., conflicts_with_all = ["device", "size", "only", "json"])]
    pub(super) compare: Vec<PathBuf>,
}

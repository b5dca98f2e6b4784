//! The commands and their options.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::flags::{ALL, BEAM, CALIBRATE, Flags, SCAN, SEARCH};
use super::trials::{Trials, trials};

/// Reconstructs tomography scans on any GPU.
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
    /// See a slice change in a browser as you change its settings
    #[cfg(feature = "view")]
    View(Box<View>),
    /// Show what a scan holds and how it will be read
    Info {
        #[command(flatten)]
        input: Flags<SCAN>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Find a scan's geometry from its frames, and show where each value is from
    Calibrate(Box<Calibrate>),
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
    /// auto, gpu, cpu, all, or a number or name from `backray adapters` [default: auto]
    #[arg(long, help_heading = "Running")]
    device: Option<String>,
}

impl DeviceArg {
    /// The flag, or else what stored settings name.
    pub(super) fn choice(self, stored: Option<String>) -> String {
        self.device.or(stored).unwrap_or("auto".into())
    }
}

#[derive(Args)]
pub(super) struct Recon {
    /// NAME.h5, .nx, .mrc, .npy, .tif (a stack), .zarr, .nii, .nii.gz, .nrrd, .mha or .vgi; NAME.dcm or NAME.png for a folder of those; or else a folder of TIFFs. {name} stands for the scan's name
    #[arg(short, long, help_heading = "Output")]
    pub(super) output: PathBuf,
    #[command(flatten)]
    pub(super) flags: Flags<ALL>,
    #[command(flatten)]
    pub(super) device: DeviceArg,
}

#[cfg(feature = "view")]
#[derive(Args)]
pub(super) struct View {
    /// The volume that the page offers to write, as `recon` names it
    #[arg(short, long, help_heading = "Output")]
    pub(super) output: Option<PathBuf>,
    /// Only print the page's address
    #[arg(long)]
    pub(super) no_open: bool,
    /// The port to listen on, such as one that SSH forwards [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub(super) port: u16,
    #[command(flatten)]
    pub(super) flags: Flags<{ super::flags::VIEW }>,
    #[command(flatten)]
    pub(super) device: DeviceArg,
}

#[derive(Args)]
pub(super) struct Calibrate {
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Also save the views, as the table that --geometry takes
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Replace that file
    #[arg(long, requires = "output")]
    pub(super) overwrite: bool,
    #[command(flatten)]
    pub(super) input: Flags<CALIBRATE>,
}

#[derive(Args)]
pub(super) struct Center {
    /// Print JSON
    #[arg(long, conflicts_with = "trials")]
    pub(super) json: bool,
    /// Reconstruct the middle row about each centre from LO up to, but without, HI
    #[arg(long = "try", value_name = "LO:HI:STEP", value_parser = trials, requires = "output", allow_hyphen_values = true)]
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
    pub(super) input: Flags<SEARCH>,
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
    /// With --pitch, the turns of the helix, over which all projections are spread [default: 3]
    #[arg(long, value_name = "N", requires = "pitch")]
    pub(super) turns: Option<f64>,
    /// Make so many scans above each other, as FILE_0.h5 and on
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) stack: usize,
    /// Make so many side by side, likewise
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) tiles: usize,
    /// The share of their rows or columns that those have in common
    #[arg(long, value_name = "SHARE", default_value_t = 0.25)]
    pub(super) overlap: f64,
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
    #[command(flatten)]
    pub(super) beam: Flags<BEAM>,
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

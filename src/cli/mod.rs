//! The command line: it parses, calls and prints. Only the binary and the Python package use it.

mod adapters;
mod args;
mod batch;
mod bench;
mod calibrate;
mod demo;
mod flags;
mod recon;
mod report;
mod simulate;
mod terminal;
mod trials;
#[cfg(feature = "view")]
mod view;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use serde_json::json;

pub use self::adapters::describe as describe_adapters;
use self::args::{Command, Line};
use self::recon::recon;
use self::terminal::print;
use crate::params::Table;
use crate::pipeline::calibration::find_center;
use crate::settings::Settings;
use crate::tune::Tuner;
use crate::{Device, Error, Monitor, Result};

/// Runs a command line, and returns its exit status: 0 done, 1 failed, 2 wrong usage.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    crate::memory::claim_process();
    let result = match Line::try_parse_from(arguments) {
        Ok(line) => run(line.command, line.verbose, &terminal::start(line.quiet, line.verbose)),
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            let _ = error.print();
            return error.exit_code() as u8;
        }
        Err(error) => Err(usage(&error)),
    };
    result.map_or_else(
        |error| {
            terminal::fail(&error);
            if matches!(error, Error::Parameter(_)) { 2 } else { 1 }
        },
        |()| 0,
    )
}

/// clap's message, on one line.
fn usage(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).skip(1).collect();
    Error::Parameter(words.join(" ").replace(" tip:", ";"))
}

fn run(command: Command, verbose: bool, monitor: &Monitor) -> Result<()> {
    match command {
        Command::Demo { dir, device, overwrite } => {
            demo::run(&dir, &device.choice(None), overwrite, verbose, monitor)?
        }
        Command::Recon(arguments) => {
            let args::Recon { output, flags, device } = *arguments;
            let (values, stored) = flags.values()?;
            let (device, job) =
                (device.choice(stored), Settings { output, profile: verbose, ..flags.settings()? });
            if !job.stitch && (flags.inputs.len() > 1 || batch::has_name(&job.output)) {
                batch::run(&flags.inputs, &values, &job, &device, monitor)?;
            } else {
                let first = batch::job(job.scan.input.clone(), &values, &job)?;
                recon(
                    &Settings { later_inputs: flags.inputs[1..].into(), ..first },
                    &device,
                    monitor,
                )?;
            }
        }
        #[cfg(feature = "view")]
        Command::View(arguments) => view::run(*arguments, monitor)?,
        Command::Info { input, json } => {
            let scan = input.settings()?.open_first_part(monitor)?;
            print(if json {
                format!("{:#}", json!(scan.info().spelt(flags::spell)))
            } else {
                report::info(&scan)
            });
        }
        Command::Center(center) => {
            let args::Center {
                json,
                trials,
                output,
                half_acquisition,
                rings,
                overwrite,
                input,
                device,
            } = *center;
            if let (Some(trials), Some(output)) = (trials, output) {
                let job = Settings {
                    half_acquisition,
                    rings: rings.then_some(1.0),
                    overwrite,
                    output,
                    ..input.settings()?
                };
                job.try_centers(
                    &trials.0,
                    &Device::open(&device.choice(input.values()?.1))?,
                    monitor,
                )?;
                print(job.output.join("contact_sheet.png").display());
            } else {
                let found = find_center(&input.settings()?, monitor)?;
                let check = (found.cross_check != found.center)
                    .then(|| format!("; a second method gives {}", found.cross_check));
                let rows = found.rows.len().max(1);
                log::info!(
                    "confidence {:.2}, from {rows} rows{}",
                    found.confidence,
                    check.unwrap_or_default()
                );
                print(if json { format!("{:#}", json!(found)) } else { found.center.to_string() });
            }
        }
        Command::Calibrate(arguments) => calibrate::run(*arguments, monitor)?,
        Command::Simulate(asked) => simulate::run(asked, monitor)?,
        Command::Adapters { json } => {
            let adapters = describe_adapters(monitor)?;
            print(if json { format!("{adapters:#}") } else { adapters::text(&adapters) });
        }
        Command::Tune { device, quick, kernels, from_defaults } => {
            let (device, tuner) =
                (Device::open(&device)?, Tuner::new().quick(quick).monitor(monitor));
            let tuner = if kernels.is_empty() { tuner } else { tuner.kernels(&kernels) };
            if device.gpus().is_empty() {
                return Err(Error::NoAdapter(
                    "the CPU path has nothing to tune; choose a GPU with --device".into(),
                ));
            }
            for gpu in device.gpus() {
                let defaults =
                    || gpu.clone().with_table(Table::global_defaults(&gpu.device().adapter_info()));
                let tuned = tuner.run(&if from_defaults { defaults() } else { gpu.clone() })?;
                print(format!("{}\n{}", Device::from(gpu.clone()), report::tuned(&tuned)));
            }
            log::info!("saved in {}", Tuner::default_file()?.display());
        }
        Command::Bench(arguments) => bench::run(&arguments, monitor)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Line::command(), "backray", &mut script);
            print(String::from_utf8_lossy(&script));
        }
    }
    Ok(())
}

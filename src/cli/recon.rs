//! `backray recon`, which opens its device while the job starts.

use std::sync::OnceLock;
use std::time::Instant;

use super::report;
use super::terminal::print;
use crate::settings::Settings;
use crate::{Device, Error, Monitor, Result};

pub(super) fn interrupted(error: Error) -> Error {
    match error {
        Error::Interrupted => {
            Error::Data("interrupted; the same command with --resume goes on from here".into())
        }
        error => error,
    }
}

pub(super) fn recon(job: &Settings, choice: &str, monitor: &Monitor) -> Result<()> {
    let start = Instant::now();
    // A mistyped name needs no driver, nor a word about it.
    if !job.scan.input.exists() {
        job.describe_job()?;
    }
    let (opened, started) = (OnceLock::new(), OnceLock::new());
    let device = || {
        let opened = opened.get_or_init(|| Device::open(choice).map_err(|error| error.to_string()));
        started.get_or_init(|| start.elapsed().as_secs_f64());
        opened.clone().map_err(Error::NoAdapter)
    };
    let summary = std::thread::scope(|scope| {
        scope.spawn(device);
        job.run_on(&device, monitor)
    });
    let summary = summary.map_err(interrupted)?;
    let seconds = start.elapsed().as_secs_f64();
    if job.profile {
        log::info!("{}", report::times(&summary, *started.get_or_init(|| 0.0), seconds));
    }
    if log::max_level() >= log::Level::Info {
        print(report::outcome(job, &summary, &device()?, seconds));
    }
    Ok(())
}

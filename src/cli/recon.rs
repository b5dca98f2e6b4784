//! `backray recon`, which opens its device while the job starts.

use std::sync::OnceLock;
use std::time::Instant;

use super::report;
use super::terminal::print;
use crate::settings::Settings;
use crate::{Device, Error, Monitor, Result};

pub(super) fn open(choice: &str) -> Result<Device> {
    let device = Device::open(choice);
    #[cfg(debug_assertions)]
    let device = device.map(broken);
    device
}

/// In a debug build, `BACKRAY_FAULT` lets the tests break the GPU on purpose.
#[cfg(debug_assertions)]
fn broken(device: Device) -> Device {
    use crate::gpu::Fault;

    let fault =
        std::env::var("BACKRAY_FAULT").ok().and_then(|text| match text.split_once(':')? {
            ("drop", number) => number.parse().ok().map(Fault::DropDispatch),
            ("lose", number) => number.parse().ok().map(Fault::LoseDevice),
            _ => None,
        });
    fault.map_or(device.clone(), |fault| {
        Device::from_gpus(device.gpus().iter().map(|gpu| gpu.clone().with_fault(fault)))
    })
}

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
        let opened = opened.get_or_init(|| open(choice).map_err(|error| error.to_string()));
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

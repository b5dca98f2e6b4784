//! `backray bench`: the same work on each device, timed and checked.

mod cpu;
mod iterations;
mod jobs;
mod kernels;
mod row;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::row::{Row, Task};
use super::args::Bench;
use super::terminal::{print, table};
use crate::error::InFile;
use crate::gpu::{Adapter, adapters};
use crate::kernels::Context;
use crate::{Device, Error, Monitor, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Report {
    format: u32,
    software: String,
    /// A slice's side, and the number of angles.
    size: usize,
    devices: Vec<Measured>,
}

#[derive(Serialize, Deserialize)]
struct Measured {
    name: String,
    driver: String,
    results: Vec<Row>,
}

fn devices(choice: Option<&str>) -> Result<Vec<Device>> {
    if let Some(choice) = choice {
        let device = Device::open(choice)?;
        return Ok(if device.gpus().len() > 1 {
            device.gpus().iter().cloned().map(Device::from).collect()
        } else {
            vec![device]
        });
    }
    let mut adapters = adapters()?;
    // Beside a real GPU's work, a software adapter would take an hour.
    if adapters.iter().any(Adapter::is_hardware) {
        adapters.retain(Adapter::is_hardware);
    }
    let open = |adapter| {
        Context::open(adapter)
            .inspect_err(|error| log::warn!("passing over an adapter: {error}"))
            .ok()
    };
    Ok(adapters.iter().filter_map(open).map(Device::from).chain([Device::cpu()]).collect())
}

fn measure(device: &Device, size: usize, only: &[String], monitor: &Monitor) -> Result<Measured> {
    let mut tasks: Vec<Task<'_>> = [kernels::tasks, jobs::tasks, iterations::tasks]
        .iter()
        .flat_map(|tasks| tasks(device, size))
        .collect();
    tasks.retain(|(name, _)| {
        name == "copy" || only.is_empty() || only.iter().any(|part| name.contains(part))
    });
    if tasks.len() == 1
        && !device.gpus().is_empty()
        && !only.iter().any(|part| "copy".contains(part))
    {
        return Err(Error::Parameter(format!("no work has {} in its name", only.join(" or "))));
    }
    let mut results: Vec<Row> = Vec::new();
    let count = tasks.len();
    for (index, (name, task)) in tasks.into_iter().enumerate() {
        monitor.check()?;
        monitor.report(&format!("timing {device}"), index, count);
        match task() {
            Err(error @ (Error::OutOfMemory | Error::OverLimit { .. })) => {
                log::warn!("{name} does not fit {device}: {error}; try a smaller --size")
            }
            row => {
                let (row, copy) = (
                    row?,
                    results
                        .first()
                        .filter(|row| row.name == "copy")
                        .and_then(|copy| copy.gigabytes_per_second),
                );
                let share_of_copy = row.gigabytes_per_second.map(|own| own / copy.unwrap_or(own));
                log::debug!("{name}: {:.4} ms", row.seconds * 1e3);
                // JSON has no infinity.
                results.push(Row {
                    name: name.clone(),
                    share_of_copy,
                    error: row.error.min(f64::MAX),
                    ..row
                });
            }
        }
    }
    let driver = match device.gpus() {
        [gpu, ..] => format!("{} {}", gpu.gpu.info.driver, gpu.gpu.info.driver_info),
        [] => format!("{} threads, {}", rayon::current_num_threads(), std::env::consts::ARCH),
    };
    Ok(Measured { name: device.to_string(), driver: driver.trim().into(), results })
}

fn text(report: &Report) -> String {
    let section = |device: &Measured| {
        let row = |row: &Row| {
            let share =
                row.share_of_copy.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default();
            vec![
                format!("  {}", row.name),
                format!("{:.4}", row.seconds * 1e3),
                row.rate(),
                share,
                format!("{:.1e}", row.error),
            ]
        };
        let head = ["  work", "ms", "rate", "of copy", "error"].map(String::from).to_vec();
        let rows: Vec<_> = [head].into_iter().chain(device.results.iter().map(row)).collect();
        format!("{} ({}), size {}\n{}", device.name, device.driver, report.size, table(&rows, 1))
    };
    report.devices.iter().map(section).collect::<Vec<_>>().join("\n\n")
}

fn compare(files: &[PathBuf]) -> Result<String> {
    let read = |path: &PathBuf| {
        // PowerShell's redirection writes UTF-16.
        let bytes = std::fs::read(path).in_file(path)?;
        let report = serde_json::from_str::<Report>(&encoding_rs::UTF_8.decode(&bytes).0);
        report
            .map_err(|error| format!("it is not the JSON of `backray bench`: {error}"))
            .and_then(|report| match report.format {
                ..=FORMAT => Ok(report),
                later => Err(format!("it has format {later}, which needs a later backray")),
            })
            .in_file(path)
    };
    let reports = files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let columns: Vec<_> = reports
        .iter()
        .zip(files)
        .flat_map(|(report, file)| {
            report.devices.iter().map(move |device| (device, report.size, file))
        })
        .collect();
    let mut rows = vec![
        [String::new()]
            .into_iter()
            .chain((1..=columns.len()).map(|number| format!("[{number}]")))
            .collect::<Vec<_>>(),
    ];
    for name in columns.iter().flat_map(|(device, ..)| &device.results).map(|row| &row.name) {
        let cell = |(device, ..): &(&Measured, _, _)| {
            device.results.iter().find(|row| row.name == *name).map(Row::rate).unwrap_or_default()
        };
        if rows.iter().all(|row| row[0] != *name) {
            rows.push([name.clone()].into_iter().chain(columns.iter().map(cell)).collect());
        }
    }
    let key = columns.iter().zip(1..).map(|((device, size, file), number)| {
        format!(
            "[{number}] {} ({}), size {size}, from {}\n",
            device.name,
            device.driver,
            file.display()
        )
    });
    Ok(format!("{}\n{}", key.collect::<String>(), table(&rows, 1)))
}

pub(super) fn run(arguments: &Bench, monitor: &Monitor) -> Result<()> {
    if !arguments.compare.is_empty() {
        return compare(&arguments.compare).map(print);
    }
    let devices = devices(arguments.device.as_deref())?;
    let real = devices
        .iter()
        .flat_map(Device::gpus)
        .any(|gpu| gpu.gpu.info.device_type != wgpu::DeviceType::Cpu);
    let size = arguments.size.map_or(if real { 2048 } else { 256 }, usize::from);
    let devices = devices
        .iter()
        .map(|device| measure(device, size, &arguments.only, monitor))
        .collect::<Result<_>>()?;
    let report = Report {
        format: FORMAT,
        software: concat!("backray ", env!("CARGO_PKG_VERSION")).into(),
        size,
        devices,
    };
    print(if arguments.json { format!("{:#}", serde_json::json!(report)) } else { text(&report) });
    let wrong = |device: &Measured| {
        Some(format!(
            "{} on {}",
            device.results.iter().find(|row| row.error > row.tolerance)?.name,
            device.name
        ))
    };
    report
        .devices
        .iter()
        .find_map(wrong)
        .map_or(Ok(()), |wrong| Err(Error::Data(format!("{wrong} disagrees with the reference"))))
}

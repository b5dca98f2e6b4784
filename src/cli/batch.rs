//! `backray recon` on several scans, one after another on one device.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Map, Value};

use super::recon::interrupted;
use super::report;
use super::terminal::{self, print, table};
use crate::io::scans_in;
use crate::pipeline::guard_batch;
use crate::settings::Settings;
use crate::settings::names::{NAME, escape, name, unescape};
use crate::{Device, Error, Monitor, Result};

pub(super) fn has_name(path: &Path) -> bool {
    path.to_string_lossy().contains(NAME)
}

fn named(value: &Value, name: &str) -> Value {
    match value {
        Value::String(text) => text.replace(NAME, name).into(),
        Value::Array(parts) => parts.iter().map(|part| named(part, name)).collect(),
        other => other.clone(),
    }
}

/// The job of one input, which is `common` with its name filled in. The parts of a stitched job
/// each fill in their own.
pub(super) fn job(
    input: PathBuf,
    values: &Map<String, Value>,
    common: &Settings,
) -> Result<Settings> {
    let name = name(&input);
    let values = values.iter().map(|(key, value)| {
        (
            key.clone(),
            if common.stitch && key != "preview" { value.clone() } else { named(value, &name) },
        )
    });
    let mut job = Settings::from_values(&values.collect())?;
    job.output = unescape(&escape(common.output.as_os_str()).replace(NAME, &name));
    job.scan.input = input;
    job.profile = common.profile;
    job.also_read = common.also_read.clone();
    Ok(job)
}

fn jobs(
    inputs: &[PathBuf],
    values: &Map<String, Value>,
    common: &Settings,
) -> Result<Vec<Settings>> {
    if !has_name(&common.output)
        || common.preview.as_ref().is_some_and(|preview| !has_name(preview)) && inputs.len() > 1
    {
        return Err(Error::Parameter(format!(
            "{} inputs need {NAME} in the output and in any preview, as in -o 'out/{NAME}.zarr'; if they are parts of one volume, give --stitch; if they are one scan's images, quote their pattern",
            inputs.len()
        )));
    }
    common.check()?;
    let scans = inputs.iter().flat_map(|input| scans_in(input));
    let mut jobs = scans.map(|input| job(input, values, common)).collect::<Result<Vec<_>>>()?;
    guard_batch(&mut jobs)?;
    Ok(jobs)
}

/// Goes on after a scan that fails, and ends with a table of them all.
pub(super) fn run(
    inputs: &[PathBuf],
    values: &Map<String, Value>,
    common: &Settings,
    choice: &str,
    monitor: &Monitor,
) -> Result<()> {
    let (jobs, device) = (jobs(inputs, values, common)?, Device::open(choice)?);
    let mut rows = vec![
        ["scan", "output", "centre", "warnings", "seconds", "result"].map(String::from).to_vec(),
    ];
    let mut failed = 0;
    for (index, job) in jobs.iter().enumerate() {
        let cells = match monitor.check() {
            Ok(()) => {
                log::info!("scan {} of {}: {}", index + 1, jobs.len(), job.scan.input.display());
                one(job, &device, monitor).unwrap_or_else(|text| {
                    failed += 1;
                    ["", "", "", &format!("failed: {text}")].map(String::from)
                })
            }
            Err(_) => ["", "", "", "not started"].map(String::from),
        };
        rows.push(
            [&job.scan.input, &job.output]
                .map(|path| path.display().to_string())
                .into_iter()
                .chain(cells)
                .collect(),
        );
    }
    print(table(&rows, 6));
    monitor.check().map_err(interrupted)?;
    if failed > 0 {
        Err(Error::Data(format!("{failed} of {} scans failed", jobs.len())))
    } else {
        Ok(())
    }
}

/// A scan's cells in the table, or why it failed.
fn one(job: &Settings, device: &Device, monitor: &Monitor) -> Result<[String; 4], String> {
    let start = Instant::now();
    let summary = job.run(device, monitor).map_err(|error| terminal::explained(&error));
    let summary =
        summary.inspect_err(|text| log::warn!("{} failed: {text}", job.scan.input.display()))?;
    let seconds = start.elapsed().as_secs_f64();
    if job.profile {
        log::info!("{}", report::times(&summary, 0.0, seconds));
    }
    let result = match (summary.complete, summary.computed) {
        (true, 0) => "done already",
        (true, _) => "done",
        (false, _) => "waits for other shards",
    };
    let warnings = summary.notices.iter().filter(|notice| notice.is_warning).count();
    Ok([summary.center.to_string(), warnings.to_string(), format!("{seconds:.1}"), result.into()])
}

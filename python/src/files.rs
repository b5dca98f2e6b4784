//! Scans and volumes on disk.

use std::path::PathBuf;

use backray::settings::{Settings, Tag, drop_switched_off};
use backray::threads::on_pool;
use backray::{Angles, Error, Monitor, Notice, Scan, ScanInfo};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

use crate::device::Device;
use crate::running::{run, spell};

/// Settings from the JSON that the Python layer makes of keyword arguments.
pub fn settings(json: &str) -> backray::Result<Settings> {
    Settings::from_values(&values(json)?)
}

fn values(json: &str) -> backray::Result<Map<String, Value>> {
    serde_json::from_str(json)
        .map_err(|why| Error::Parameter(format!("an option is not valid text: {why}")))
}

/// The same for a job on files, over any that are stored.
fn settings_for(json: &str, inputs: &[PathBuf]) -> backray::Result<Settings> {
    let mut given = values(json)?;
    // A record has every keyword, and there `zingers` is false if only a size turned them on.
    let is_record = ["zinger_size", "zinger_threshold", "input_kind", "pad"]
        .iter()
        .all(|name| given.contains_key(*name));
    given.retain(|name, value| {
        !(value.is_null() || is_record && name == "zingers" && *value == false)
    });
    let Some(file) = given.remove("settings") else {
        drop_switched_off(&mut given);
        return Settings::from_values(&given);
    };
    let file = Settings::from_values(&Map::from_iter([("input".into(), file)]))?.scan.input;
    let mut settings = Settings::from_values(&Settings::stored(&file, given, inputs)?.0)?;
    settings.also_read =
        [file].into_iter().filter(|file| Settings::is_hand_written(file)).collect();
    Ok(settings)
}

/// The same with its inputs.
fn job_for(json: &str, inputs: Vec<PathBuf>) -> backray::Result<Settings> {
    let (mut job, mut inputs) = (settings_for(json, &inputs)?, inputs.into_iter());
    job.scan.input = inputs.next().ok_or(Error::Parameter("there is no input".into()))?;
    job.later_inputs = inputs.collect();
    Ok(job)
}

/// The name of each setting, and whether it describes a scan, names a file and takes a list.
#[pyfunction]
pub fn declared() -> Vec<(&'static str, bool, bool, bool)> {
    Settings::declared()
        .map(|setting| {
            (setting.name, setting.describes_scan(), setting.is(Tag::File), setting.takes_list())
        })
        .collect()
}

/// How many slices a job is for.
#[pyfunction]
pub fn count_slices(
    inputs: Vec<PathBuf>,
    options: &str,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<usize> {
    run(watcher, |_| job_for(options, inputs)?.count_slices())
}

/// Runs a job, and returns its summary as JSON. Paths come apart, since they need not be UTF-8.
#[pyfunction]
pub fn recon(
    device: &Device,
    paths: (Vec<PathBuf>, PathBuf, Option<PathBuf>),
    options: &str,
    decide_only: bool,
    default_memory: Option<usize>,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let open = device.get()?;
    run(watcher, |monitor| {
        let mut job = job_for(options, paths.0)?;
        (job.output, job.preview) = (paths.1, paths.2.or(job.preview));
        job.decide_only = decide_only;
        job.memory = job.memory.or(default_memory);
        let backray::Summary { shape, center, range, computed, complete, report, .. } =
            open.using(monitor, |device| job.run(device, monitor))?;
        let fields = json!({
            "shape": shape,
            "center": center,
            "range": range,
            "computed": computed,
            "complete": complete,
            "filled_pixels": report.filled_pixels,
            "unfilled_pixels": report.unfilled_pixels,
        });
        Ok(fields.to_string())
    })
}

/// What someone who takes a scan's arrays should hear.
fn warnings(ScanInfo { assumptions, survey, .. }: &ScanInfo) -> impl Iterator<Item = String> {
    assumptions.iter().chain(&survey.warnings).cloned()
}

/// What a scan holds as JSON, and with `pixels` its projections, flats and darks.
#[pyfunction]
pub fn read<'py>(
    input: PathBuf,
    options: &str,
    pixels: bool,
    watcher: &Bound<'py, PyAny>,
) -> PyResult<(String, Vec<Bound<'py, PyArray1<f32>>>)> {
    let read = |monitor: &Monitor| {
        let mut settings = settings_for(options, std::slice::from_ref(&input))?;
        settings.scan.input = input;
        let scan =
            if pixels { settings.open_scan(monitor) } else { settings.open_first_part(monitor) }?;
        if pixels {
            warnings(scan.info()).for_each(|text| monitor.relay(&Notice::warning(text)));
        }
        let theta = scan.angles().map(Angles::radians);
        let text = json!({"info": scan.info().spelt(spell), "shape": scan.shape(), "theta": theta, "doses": scan.doses()});
        let reads = [Scan::read_projections, Scan::read_flats, Scan::read_darks]
            .into_iter()
            .filter(|_| pixels);
        Ok((
            text.to_string(),
            reads.map(|read| read(&scan, monitor)).collect::<Result<Vec<_>, _>>()?,
        ))
    };
    let (text, arrays) = run(watcher, |monitor| on_pool(|| read(monitor)))?;
    Ok((text, arrays.into_iter().map(|array| array.into_pyarray(watcher.py())).collect()))
}

//! Scans and volumes on disk.

use std::path::PathBuf;

use backray::settings::Settings;
use backray::threads::on_pool;
use backray::{Angles, Error, Monitor, Notice, Scan, ScanInfo};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

use crate::device::Device;
use crate::running::{run, spell};

/// Settings from the JSON that the Python layer makes of keyword arguments.
pub fn settings(json: &str) -> backray::Result<Settings> {
    settings_for(json, &[])
}

fn settings_for(json: &str, inputs: &[PathBuf]) -> backray::Result<Settings> {
    let mut given: Map<String, Value> = serde_json::from_str(json)
        .map_err(|why| Error::Parameter(format!("an option is not valid text: {why}")))?;
    given.retain(|_, value| !value.is_null());
    let Some(file) = given.remove("settings") else { return Settings::from_values(&given) };
    let named = Settings::from_values(&Map::from_iter([("input".into(), file)]))?;
    Settings::from_values(&Settings::stored(&named.scan.input, given, inputs)?.0)
}

/// The name of each setting, and whether it describes a scan.
#[pyfunction]
pub fn declared() -> Vec<(&'static str, bool)> {
    Settings::declared().map(|setting| (setting.name, setting.describes_scan())).collect()
}

/// Runs a job, and returns its summary as JSON. Paths come apart, since they need not be UTF-8.
#[pyfunction]
pub fn recon(
    device: &Device,
    paths: (PathBuf, PathBuf, Option<PathBuf>),
    options: &str,
    decide_only: bool,
    watcher: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let open = device.get()?;
    run(watcher, |monitor| {
        let mut job = settings_for(options, std::slice::from_ref(&paths.0))?;
        (job.scan.input, job.output, job.preview) = (paths.0, paths.1, paths.2.or(job.preview));
        job.decide_only = decide_only;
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
    let doses = ["exposure", "monitor"].into_iter().filter_map(|name| survey.mended.get(name));
    let doses = doses.map(|text| format!("these arrays are as stored, and only in recon {text}"));
    assumptions.iter().chain(&survey.warnings).cloned().chain(doses)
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
        let scan = settings.open_scan(monitor)?;
        if pixels {
            warnings(scan.info()).for_each(|text| monitor.relay(&Notice::warning(text)));
        }
        let theta = scan.angles().map(Angles::radians);
        let text = json!({"info": scan.info().spelt(spell), "shape": scan.shape(), "theta": theta});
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

//! The whole job on a simulated scan, checked against the truth.

use std::path::Path;

use backray_reference::compare::relative_l2;

use super::terminal::print;
use crate::error::InFile;
use crate::pipeline::simulate::Simulation;
use crate::settings::Settings;
use crate::{Angles, Error, Geometry, InputKind, InputLayout, Monitor, Result, Scan, ScanOptions};

const CENTER: f64 = 188.3;
/// The phantom's sharp edges and its noise leave about a third of this.
const MOST_ERROR: f64 = 0.15;

pub(super) fn run(
    folder: &Path,
    device: &str,
    overwrite: bool,
    verbose: bool,
    monitor: &Monitor,
) -> Result<()> {
    let simulation = Simulation {
        width: 384,
        rows: 160,
        angles: 480,
        center: Some(CENTER),
        noise: 0.0005,
        ..Simulation::default()
    };
    let [scan, slices, preview, mark] =
        ["scan.h5", "slices", "preview.png", ".backray-demo"].map(|name| folder.join(name));
    let overwrite = overwrite || mark.exists();
    if let Some(path) =
        [&scan, &slices, &preview].into_iter().find(|path| !overwrite && path.exists())
    {
        return Err(Error::exists(path));
    }
    log::info!("simulating {} with the axis at column {CENTER}", scan.display());
    simulation.write(&scan, overwrite, monitor)?;
    std::fs::write(&mark, "").in_file(&mark)?;
    let job = Settings {
        preview: Some(preview.clone()),
        overwrite,
        profile: verbose,
        ..Settings::new(ScanOptions::new(scan), &slices)
    };
    super::recon::recon(&job, device, monitor)?;

    let row = simulation.rows / 2;
    let written = ScanOptions::new(slices.join(format!("slice_{row:05}.tif")));
    let written = ScanOptions {
        input_kind: InputKind::Attenuation,
        layout: Some(InputLayout::Projections),
        ..written
    };
    let truth = simulation
        .phantom()
        .slice(&Geometry::new(simulation.width, Angles::half_turn(1)?)?, simulation.height(row));
    let error = relative_l2(&Scan::open(&written)?.read_projections(monitor)?, &truth);
    print(format!(
        "error against the truth: {:.1}% (relative L2, slice {row})\npicture: {}",
        100.0 * error,
        preview.display()
    ));
    if error <= MOST_ERROR {
        Ok(())
    } else {
        Err(Error::Data(
            "the slice is far from the truth; try --device cpu, and report this".into(),
        ))
    }
}

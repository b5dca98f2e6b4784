//! One iteration of each solver, with its vectors on the device.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use backray_reference::transpose::transpose;

use super::row::{Row, Task};

use crate::kernels::check::{Problem, noise};
use crate::kernels::project::Work;
use crate::kernels::project::params::{FaceKernel, ProjectKernel};
use crate::tune::timing::median;
use crate::{Device, Monitor, Pair, Projector, Result, Solver};

pub(super) fn tasks(device: &Device, size: usize) -> Vec<Task<'_>> {
    // At full size, these would take the CPU many minutes.
    let size = if device.gpus().is_empty() { size.min(512) } else { size };
    let [parallel, cone] =
        [ProjectKernel::Parallel, ProjectKernel::Cone].map(|own| own.standard(size));
    let fourier = Work { pair: Pair::Fourier, ..parallel.clone() };
    let [tilted, lamino] = FaceKernel { transposed: false }.standard(size, 1);
    let all = [
        ("sirt/direct", Solver::sirt(), parallel.clone()),
        ("sirt/fourier", Solver::sirt(), fourier),
        ("sirt/cone", Solver::sirt(), cone),
        ("sirt/tilted", Solver::sirt(), tilted),
        ("sirt/lamino", Solver::sirt(), lamino),
        ("cgls/direct", Solver::cgls(), parallel.clone()),
        ("tv/direct", Solver::tv(), parallel),
    ];
    let task = |(name, solver, work): (&str, _, _)| -> Task<'_> {
        (format!("{name} iteration"), Box::new(move || iteration(device, solver, &work)))
    };
    all.into_iter().map(task).collect()
}

/// The time is the median between reports of progress. The error is that of the projection of the
/// result, or infinite unless that is nearer to the data than at the start.
fn iteration(device: &Device, solver: Solver, work: &Work) -> Result<Row> {
    let projector = Projector::of(work.system.clone(), work.pair, device);
    let reports = Arc::new(Mutex::new(Vec::new()));
    let noted = reports.clone();
    let monitor = Monitor::default().on_progress(move |_, _, _| {
        noted.lock().unwrap_or_else(PoisonError::into_inner).push(Instant::now())
    });
    let is_real = device.gpus().iter().any(|gpu| gpu.gpu.info.device_type != wgpu::DeviceType::Cpu);
    // Total variation would try weights before more than these.
    let iterations = if is_real { 16 } else { 3 };
    let solver = solver.iterations(iterations).extend(false).monitor(&monitor);
    let (mut data, mut volume) = (noise(work.words()[1]), vec![f32::NAN; work.words()[0]]);
    let residual = solver.run(&projector, &data, &mut volume)?;

    let reports = reports.lock().unwrap_or_else(PoisonError::into_inner);
    let seconds =
        median(reports.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect());
    // A small device takes the slices in several slabs.
    let slabs = reports.len().div_ceil(iterations);
    projector.forward(&volume, &mut data, &Monitor::default())?;
    let [angles, rows, columns] = projector.projections_shape();
    let lines = transpose(&Vec::from_iter(data.chunks(columns)), angles, rows);
    let error = if residual < 1.0 { work.error(&volume, &lines.concat())? } else { f64::INFINITY };
    Ok(Row { error, ..Row::timed(work, seconds * slabs as f64) })
}

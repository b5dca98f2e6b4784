//! The kernels that the CPU path has of its own, on the work that the GPUs get.

use std::time::Instant;

use backray_reference::transpose::transpose;

use super::row::{Row, Task};
use crate::cpu::{self, Backprojector, RowFilter};
use crate::kernels::backproject::check::{Sinograms, geometry};
use crate::kernels::catalogue::Kernel;
use crate::kernels::check::{Problem, noise};
use crate::kernels::cone::Part;
use crate::kernels::cone::check::Slab;
use crate::kernels::cone::params::ConeKernel;
use crate::kernels::fft::check::Rows;
use crate::kernels::project::Work;
use crate::kernels::project::params::{FaceKernel, ProjectKernel};
use crate::tune::timing::median;
use crate::{Filter, Interpolation, Monitor, Padding, Result};

pub(super) fn tasks(size: usize) -> Vec<Task<'static>> {
    let several = Interpolation::ALL.iter().map(|&how| (Kernel::Backproject(how), how, 16));
    let one = (Kernel::BackprojectOne(Interpolation::Linear), Interpolation::Linear, 1);
    let task = |(kernel, interpolation, slices): (Kernel, _, _)| -> Task<'static> {
        let problem = Sinograms { size, angles: size, slices, interpolation };
        (kernel.to_string(), Box::new(move || backproject(problem)))
    };
    let mut tasks: Vec<_> = several.chain([one]).map(task).collect();
    tasks.push((Kernel::Filter.to_string(), Box::new(move || filter(Rows::standard(size)))));
    for (kernel, own) in
        [(Kernel::Cone, ConeKernel::Upright), (Kernel::ConeTilted, ConeKernel::Tilted)]
    {
        tasks.push((kernel.to_string(), Box::new(move || cone(&own.standard(size)))));
    }
    for (kernel, own) in [
        (Kernel::Project, ProjectKernel::Parallel),
        (Kernel::ProjectCone, ProjectKernel::Cone),
        (Kernel::ProjectConeTransposed, ProjectKernel::ConeTransposed),
    ] {
        // At full size, a cube would take the CPU many minutes.
        let size = if own == ProjectKernel::Parallel { size } else { size.min(512) };
        for work in own.variants(size) {
            tasks.push((kernel.name_of(&work), Box::new(move || project(&work))));
        }
    }
    for (kernel, transposed) in
        [(Kernel::ProjectViews, false), (Kernel::ProjectViewsTransposed, true)]
    {
        for work in (FaceKernel { transposed }).standard(size.min(512), 1) {
            tasks.push((kernel.name_of(&work), Box::new(move || project(&work))));
        }
    }
    tasks
}

fn project(work: &Work) -> Result<Row> {
    let (input, mut output) = (noise(work.words()[0]), vec![f32::NAN; work.words()[1]]);
    let kernel = cpu::project::Projector::new(&work.system, work.pair);
    let seconds = repeat(|| {
        let start = Instant::now();
        kernel.apply(work.transposed, &input, &mut output, &Monitor::default())?;
        Ok(start.elapsed().as_secs_f64())
    })?;
    Ok(Row { error: work.error(&input, &output)?, ..Row::timed(work, seconds) })
}

fn cone(problem: &Slab) -> Result<Row> {
    let (input, mut output) = (noise(problem.words()[0]), vec![0.0; problem.words()[1]]);
    let [angles, rows, _] = problem.input();
    let kernel = cpu::cone::Backprojector::new(&problem.acquisition);
    let seconds = repeat(|| {
        output.fill(0.0);
        let (views, slices) = (0..angles, problem.slices.clone());
        let part = Part { views, rows: problem.rows(), slices, is_first: true, is_last: true };
        let start = Instant::now();
        kernel.add(&input, rows, part, &mut output, &Monitor::default())?;
        Ok(start.elapsed().as_secs_f64())
    })?;
    Ok(Row { error: problem.error(&input, &output)?, ..Row::timed(problem, seconds) })
}

fn backproject(problem: Sinograms) -> Result<Row> {
    let Sinograms { size, angles, slices, interpolation } = problem;
    let (input, mut output) = (noise(problem.words()[0]), vec![f32::NAN; problem.words()[1]]);
    let kernel = Backprojector::new(&geometry(size, angles)?, interpolation, 1.0);
    let projections = transpose(&input, size, slices);
    let seconds = repeat(|| {
        let start = Instant::now();
        kernel.apply(&projections, &mut output, &Monitor::default())?;
        Ok(start.elapsed().as_secs_f64())
    })?;
    Ok(Row { error: problem.error(&input, &output)?, ..Row::timed(&problem, seconds) })
}

fn filter(problem: Rows) -> Result<Row> {
    let (input, mut output) = (noise(problem.words()[0]), Vec::new());
    let kernel = RowFilter::new(problem.columns, Filter::Ramp, Padding::Edge);
    let seconds = repeat(|| {
        output.clone_from(&input);
        let start = Instant::now();
        kernel.apply(&mut output, problem.items());
        Ok(start.elapsed().as_secs_f64())
    })?;
    Ok(Row { error: problem.error(&input, &output)?, ..Row::timed(&problem, seconds) })
}

/// Slow work is timed once.
fn repeat(mut once: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = vec![once()?];
    while times.len() < 5 && times[0] < 0.5 {
        times.push(once()?);
    }
    Ok(median(times))
}

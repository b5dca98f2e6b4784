//! The kernels that the CPU path has of its own, on the work that the GPUs get.

use std::time::Instant;

use backray_reference::transpose::transpose;

use crate::cpu::{Backprojector, RowFilter};
use crate::tune::Work;
use crate::tune::timing::median;
use crate::tune::work::{geometry, noise};
use crate::{Error, Filter, Monitor, Padding, Result};

pub(super) fn has(work: Work) -> bool {
    matches!(work, Work::Backproject { .. } | Work::Filter { .. })
}

/// The median seconds, and the error against the reference.
pub(super) fn measure(work: Work) -> Result<(f64, f64)> {
    let [input, output] = work.words();
    let (input, mut output) = (noise(input), vec![f32::NAN; output]);
    let seconds = match work {
        Work::Backproject { size, angles, slices, interpolation } => {
            let kernel = Backprojector::new(&geometry(size, angles)?, interpolation, 1.0);
            let projections = transpose(&input, size, slices);
            repeat(|| {
                let start = Instant::now();
                kernel.apply(&projections, &mut output, &Monitor::default())?;
                Ok(start.elapsed().as_secs_f64())
            })?
        }
        Work::Filter { columns, slices, .. } => {
            let kernel = RowFilter::new(columns, Filter::Ramp, Padding::Edge);
            repeat(|| {
                output.copy_from_slice(&input);
                let start = Instant::now();
                kernel.apply(&mut output, slices);
                Ok(start.elapsed().as_secs_f64())
            })?
        }
        _ => return Err(Error::Parameter(format!("the CPU path has no {work}"))),
    };
    Ok((seconds, work.error(&input, &output)?))
}

/// Slow work is timed once.
fn repeat(mut once: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = vec![once()?];
    while times.len() < 5 && times[0] < 0.5 {
        times.push(once()?);
    }
    Ok(median(times))
}

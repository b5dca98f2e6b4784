//! The projection that scikit-image's `radon` defines, which is not Joseph's.

use rayon::prelude::*;

use crate::frames::{check_len, pieces};
use crate::gpu::wgsl;
use crate::kernels::Context;
use crate::kernels::check::{agrees, noise};
use crate::kernels::each::Each;
use crate::recon::Device;
use crate::threads::on_pool;
use crate::{Monitor, Result};

/// Turns a square image about pixel (size / 2, size / 2) and sums its columns, into (angles, size).
#[doc(hidden)]
pub fn radon(
    device: &Device,
    (image, size): (&[f32], usize),
    radians: &[f64],
    out: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    check_len("pixels", image.len(), [1, size, size])?;
    check_len("projections", out.len(), [1, radians.len(), size])?;
    let compare = |context: &Context| {
        let (image, radians, mut sums) = (noise(9 * 9), [0.3, 2.0], [[0.0; 2 * 9]; 2]);
        project(Some(context), (&image, 9), &radians, &mut sums[0], monitor)?;
        project(None, (&image, 9), &radians, &mut sums[1], monitor)?;
        Ok(agrees(&sums[0], &sums[1]))
    };
    device.or_cpu(|device| {
        let gpu = device.gpus().first();
        gpu.map_or(Ok(()), |context| context.vouch("radon", compare))?;
        project(gpu, (image, size), radians, out, monitor)
    })
}

fn project(
    gpu: Option<&Context>,
    (image, size): (&[f32], usize),
    radians: &[f64],
    out: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let Some(context) = gpu else {
        return on_pool(|| {
            out.par_chunks_mut(size).zip(radians).try_for_each(|(sums, angle)| {
                turn_and_sum(image, *angle, sums);
                monitor.check()
            })
        });
    };
    let source = context.upload(image)?;
    for angles in pieces(0..radians.len(), (1 << 20) / size) {
        let turns =
            radians[angles.clone()].iter().map(|angle| [angle.cos() as f32, angle.sin() as f32]);
        let each = Each {
            from: [1, size, size],
            to: [1, angles.len(), size],
            framewise: true,
            cost: 17 * size,
        };
        let shader = Each::shader("radon", &[]).file(wgsl!("radon.wgsl"));
        let plan = each.plan(context, shader, &context.upload(&Vec::from_iter(turns))?)?;
        let sums = context.gpu.storage(plan.output_size())?;
        let dispatches = plan.bind(source.slice(..), sums.slice(..))?;
        context.gpu.run(|batch| {
            batch.heed(monitor);
            batch.dispatch(&dispatches)
        })?;
        out[angles.start * size..angles.end * size].copy_from_slice(&context.download(&sums)?);
    }
    Ok(())
}

fn turn_and_sum(image: &[f32], angle: f64, sums: &mut [f32]) {
    let (size, (sin, cos)) = (sums.len(), angle.sin_cos());
    let middle = (size / 2) as f64;
    // Counted from two pixels before the image, so that a cast rounds down wherever it matters.
    let pixel = |x: usize, y: usize| match [x, y].map(|place| place.wrapping_sub(2)) {
        [x, y] if x < size && y < size => f64::from(image[y * size + x]),
        _ => 0.0,
    };
    for (column, sum) in sums.iter_mut().enumerate() {
        let sample = |row: usize| {
            let [a, b] = [column as f64 - middle, row as f64 - middle];
            let place =
                [a * cos + b * sin, b * cos - a * sin].map(|far| (far + middle + 2.0).max(0.0));
            let ([x, y], [right, down]) =
                (place.map(|v| v as usize), place.map(|v| v - v as usize as f64));
            let [upper, lower] =
                [y, y + 1].map(|y| pixel(x, y) + right * (pixel(x + 1, y) - pixel(x, y)));
            upper + down * (lower - upper)
        };
        *sum = (0..size).map(sample).sum::<f64>() as f32;
    }
}

//! The solvers' arithmetic on stacks of planes, as `shaders/vectors` has it.

use rayon::prelude::*;

use crate::kernels::vectors::Weighing;

/// Values that one task takes.
const PIECE: usize = 1 << 14;

/// As a comparison, which keeps a NaN.
fn at_least(value: f32, floor: f32) -> f32 {
    if value < floor { floor } else { value }
}

/// A weighted sum of the two, with a pair of weights for each plane.
pub(crate) fn mix(result: &mut [f32], operand: &[f32], weights: &[[f32; 2]], floor: f32) {
    let len = result.len() / weights.len();
    result.par_chunks_mut(len).zip(operand.par_chunks(len)).zip(weights).for_each(
        |((result, operand), [a, b])| {
            result.par_chunks_mut(PIECE).zip(operand.par_chunks(PIECE)).for_each(
                |(result, operand)| {
                    result
                        .iter_mut()
                        .zip(operand)
                        .for_each(|(u, v)| *u = at_least(a * *u + b * v, floor));
                },
            );
        },
    );
}

/// Divides by the operand, or by 1 where that is less.
pub(crate) fn divide(result: &mut [f32], operand: &[f32]) {
    result.par_chunks_mut(PIECE).zip(operand.par_chunks(PIECE)).for_each(|(result, operand)| {
        result.iter_mut().zip(operand).for_each(|(u, v)| *u /= v.max(1.0));
    });
}

/// Weighs sinograms of so many views and columns by their attenuation.
pub(crate) fn weigh(
    result: &mut [f32],
    attenuation: &[f32],
    [views, columns]: [usize; 2],
    weighing: Weighing,
) {
    let lines = result.par_chunks_mut(columns).zip(attenuation.par_chunks(columns));
    lines.enumerate().with_min_len(16).for_each(|(index, (result, attenuation))| {
        if ((index % views) as u32).checked_rem(weighing.period) == Some(weighing.period / 2) {
            result.fill(0.0);
        } else if weighing.least < 1.0 {
            result.iter_mut().zip(attenuation).for_each(|(value, &at)| *value *= weighing.at(at));
        }
    });
}

/// The inner product of each plane of `len`.
pub(crate) fn dot(one: &[f32], other: &[f32], len: usize) -> Vec<f64> {
    let piece =
        |(a, b): (&[f32], &[f32])| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let plane = |(a, b): (&[f32], &[f32])| {
        let shares: Vec<_> = a.par_chunks(PIECE).zip(b.par_chunks(PIECE)).map(piece).collect();
        shares.iter().sum()
    };
    one.par_chunks(len).zip(other.par_chunks(len)).map(plane).collect()
}

/// Adds `step` times a volume's gradient to a field, and shortens its vectors to `limit`.
pub(crate) fn ascend(
    field: [&mut [f32]; 3],
    volume: &[f32],
    [height, width]: [usize; 2],
    [step, limit]: [f32; 2],
) {
    let [xs, ys, zs] = field.map(|part| part.par_chunks_mut(width));
    xs.zip(ys).zip(zs).enumerate().with_min_len(16).for_each(|(index, ((xs, ys), zs))| {
        let line = |index: usize| &volume[index * width..][..width];
        let below = line(index + usize::from(index % height + 1 < height));
        let behind =
            line(if (index + height) * width < volume.len() { index + height } else { index });
        let own = line(index);
        xs.iter_mut().zip(own.windows(2)).for_each(|(x, pair)| *x += step * (pair[1] - pair[0]));
        for k in 0..width {
            let [x, y, z] =
                [xs[k], ys[k] + step * (below[k] - own[k]), zs[k] + step * (behind[k] - own[k])];
            let shrink = limit / (x * x + y * y + z * z).sqrt().max(limit);
            [xs[k], ys[k], zs[k]] = [x * shrink, y * shrink, z * shrink];
        }
    });
}

/// A volume plus a field's divergence.
pub(crate) fn diverge(
    result: &mut [f32],
    volume: &[f32],
    field: [&[f32]; 3],
    [height, width]: [usize; 2],
    floor: f32,
) {
    let zeros = vec![0.0; width];
    result.par_chunks_mut(width).enumerate().with_min_len(16).for_each(|(index, result)| {
        let [xs, ys, zs] = field.map(|part| &part[index * width..][..width]);
        let above =
            if index % height > 0 { &field[1][(index - 1) * width..][..width] } else { &zeros };
        let before =
            if index >= height { &field[2][(index - height) * width..][..width] } else { &zeros };
        result[0] = 0.0;
        result[1..].copy_from_slice(&xs[..width - 1]);
        for (k, value) in volume[index * width..][..width].iter().enumerate() {
            let change = (xs[k] - result[k]) + (ys[k] - above[k]) + (zs[k] - before[k]);
            result[k] = at_least(value + change, floor);
        }
    });
}

//! Joseph's pair along a plain parallel beam, with slices across the lanes.

use backray_math::Geometry;
use backray_math::rays::Crossing;
use rayon::prelude::*;

use crate::cpu::vectorised;
use crate::{Monitor, Result};

/// A thread keeps this many lines of its result in the cache, while the input's pass by.
const BAND: usize = 8;
/// Positions are whole numbers of this fraction of a pixel.
const UNIT: f64 = (1u64 << 32) as f64;

/// For at most [`LANES`](crate::cpu::LANES) slices. Their number changes none of the bits.
pub(super) fn apply(
    geometry: &Geometry,
    transposed: bool,
    input: &[f32],
    output: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let count = if transposed { output.len() } else { input.len() } / geometry.slice_len();
    let apply = match (transposed, count) {
        (false, 1) => forward::<1>,
        (false, ..=4) => forward::<4>,
        (false, ..=8) => forward::<8>,
        (false, _) => forward::<16>,
        (true, 1) => back::<1>,
        (true, ..=4) => back::<4>,
        (true, ..=8) => back::<8>,
        (true, _) => back::<16>,
    };
    if transposed {
        output.fill(0.0);
    }
    for by_rows in [true, false] {
        let all = (0..geometry.angles().len()).map(|angle| (angle, Crossing::new(geometry, angle)));
        let views = Vec::from_iter(all.filter(|(_, view)| view.by_rows == by_rows));
        if !views.is_empty() {
            apply(geometry, &views, input, output, monitor)?;
        }
    }
    Ok(())
}

/// Calls `visit` with each column whose ray meets a line, the first of its two pixels, and the
/// second one's share. Pixels are counted from a zero before the line.
#[inline(always)]
fn walk(
    geometry: &Geometry,
    view: &Crossing,
    line: usize,
    mut visit: impl FnMut(usize, usize, f32),
) {
    let (size, start) = (geometry.size(), view.start + line as f64 * view.per_line + 1.0);
    let kept = geometry.kept_columns(line);
    let [a, b] = [kept.start, kept.end + 1].map(|edge| (edge as f64 - start) / view.per_column);
    let columns = a.min(b).ceil() as usize..((a.max(b) + 1.0) as usize).min(geometry.width());
    let step = (view.per_column * UNIT).round() as i64;
    let mut place = ((start + columns.start as f64 * view.per_column) * UNIT).round() as i64;
    for column in columns {
        let pixel = ((place >> 32) as usize).min(size + 1);
        visit(column, pixel, (place as u32 >> 8) as f32 / (1 << 24) as f32);
        place += step;
    }
}

/// Where a line's pixel is in a slice.
#[inline(always)]
fn at(by_rows: bool, size: usize, line: usize, pixel: usize) -> usize {
    if by_rows { line * size + pixel } else { pixel * size + line }
}

fn forward<const L: usize>(
    geometry: &Geometry,
    views: &[(usize, Crossing)],
    slices: &[f32],
    sinograms: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (size, columns, by_rows) = (geometry.size(), geometry.width(), views[0].1.by_rows);
    let mut lines = vec![[0.0; L]; size * (size + 3)];
    lines.par_chunks_mut(size + 3).enumerate().for_each(|(line, pixels)| {
        for (lane, slice) in slices.chunks(size * size).enumerate() {
            for pixel in geometry.kept_columns(line) {
                pixels[pixel + 1][lane] = slice[at(by_rows, size, line, pixel)];
            }
        }
    });
    let mut sums = vec![[0.0; L]; views.len() * columns];
    sums.par_chunks_mut(BAND * columns).zip(views.par_chunks(BAND)).try_for_each(
        |(sums, views)| {
            vectorised(
                #[inline(always)]
                || {
                    for (line, pixels) in lines.chunks(size + 3).enumerate() {
                        for (sums, (_, view)) in sums.chunks_mut(columns).zip(views) {
                            walk(
                                geometry,
                                view,
                                line,
                                #[inline(always)]
                                |column, pixel, way| {
                                    let (left, right, sum) =
                                        (pixels[pixel], pixels[pixel + 1], sums[column]);
                                    sums[column] = std::array::from_fn(|k| {
                                        sum[k] + (left[k] + way * (right[k] - left[k]))
                                    });
                                },
                            );
                        }
                    }
                },
            );
            monitor.check()
        },
    )?;
    sinograms.par_chunks_mut(geometry.sinogram_len()).enumerate().for_each(|(lane, sinogram)| {
        for (sums, (angle, view)) in sums.chunks(columns).zip(views) {
            let (row, length) = (&mut sinogram[angle * columns..], view.per_column.abs() as f32);
            row.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum[lane] * length);
        }
    });
    Ok(())
}

fn back<const L: usize>(
    geometry: &Geometry,
    views: &[(usize, Crossing)],
    sinograms: &[f32],
    slices: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (size, columns, by_rows) = (geometry.size(), geometry.width(), views[0].1.by_rows);
    let mut rows = vec![[0.0; L]; views.len() * columns];
    rows.par_chunks_mut(columns).zip(views).for_each(|(row, (angle, view))| {
        for (lane, sinogram) in sinograms.chunks(geometry.sinogram_len()).enumerate() {
            let (values, length) = (&sinogram[angle * columns..], view.per_column.abs() as f32);
            row.iter_mut().zip(values).for_each(|(out, value)| out[lane] = value * length);
        }
    });
    let mut lines = vec![[0.0; L]; size * (size + 3)];
    lines.par_chunks_mut(BAND * (size + 3)).enumerate().try_for_each(|(band, lines)| {
        vectorised(
            #[inline(always)]
            || {
                for (row, (_, view)) in rows.chunks(columns).zip(views) {
                    for (pixels, line) in lines.chunks_mut(size + 3).zip(band * BAND..) {
                        walk(
                            geometry,
                            view,
                            line,
                            #[inline(always)]
                            |column, pixel, way| {
                                let (left, right, value) =
                                    (pixels[pixel], pixels[pixel + 1], row[column]);
                                pixels[pixel] =
                                    std::array::from_fn(|k| left[k] + (1.0 - way) * value[k]);
                                pixels[pixel + 1] =
                                    std::array::from_fn(|k| right[k] + way * value[k]);
                            },
                        );
                    }
                }
            },
        );
        monitor.check()
    })?;
    slices.par_chunks_mut(size * size).enumerate().for_each(|(lane, slice)| {
        for (line, pixels) in lines.chunks(size + 3).enumerate() {
            for pixel in geometry.kept_columns(line) {
                slice[at(by_rows, size, line, pixel)] += pixels[pixel + 1][lane];
            }
        }
    });
    Ok(())
}

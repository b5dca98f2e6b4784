//! The pair along any views, through faces.

use backray_math::System;
use backray_math::faces::{LEAST_CELL, Lattice, ORDERS, Patch, cubic};
use rayon::prelude::*;

use crate::cpu::resample::{Image, Resampler, Scaling};
use crate::{Monitor, Result};

/// Faces or planes that a thread sums together, so that each input is read from its cache.
const TOGETHER: usize = 4;

/// Faces that are held at a time.
fn at_once() -> usize {
    2 * TOGETHER * rayon::current_num_threads()
}

pub(super) fn scratch_size(system: &System) -> usize {
    let [_, height, width] = system.acquisition.volume().shape;
    let volume = (height + 7) * (width + 7) * system.slices.len();
    let faces = system.patches().map(|patch| patch.rays[0].len() * (patch.rays[1].len() + 7));
    let frame = system.rows.len() * system.acquisition.detector().columns;
    4 * (volume
        + 2 * TOGETHER * crate::threads::count().unwrap_or(1) * (faces.max().unwrap_or(0) + frame))
}

/// The planes across one axis, as zeros, and the patches that cross them.
fn stacks(system: &System) -> impl Iterator<Item = ([usize; 3], Vec<Image>, Vec<Patch<'_>>)> {
    ORDERS.into_iter().filter_map(|order| {
        let patches = Vec::from_iter(system.patches().filter(|patch| patch.face.axis == order[0]));
        let [planes, lines, lanes] = order.map(|axis| system.voxels()[axis].len());
        (!patches.is_empty())
            .then(|| (order, (0..planes).map(|_| Image::zeros(lines, lanes)).collect(), patches))
    })
}

/// A voxel's plane, line and lane, from its column, row and slice.
fn sorted(order: [usize; 3], voxel: [usize; 3]) -> [usize; 3] {
    order.map(|axis| voxel[axis])
}

/// How a plane lies on a face, unless it is behind the source.
fn scalings(lattices: &[Lattice; 2], plane: usize) -> Option<[Scaling; 2]> {
    let each = lattices.map(|lattice| Scaling {
        start: lattice.edge(0.0, plane as f64),
        step: lattice.cell(plane as f64),
    });
    each.iter().all(|scaling| scaling.step > LEAST_CELL).then_some(each)
}

/// Calls `visit` with each pixel's column and row, and then with each ray that it is interpolated
/// from: that ray's place in `image`, and its weight.
#[inline(always)]
fn taps(
    patch: &Patch<'_>,
    image: (usize, usize, usize),
    mut visit: impl FnMut([usize; 2], usize, f32),
) {
    let (lines, lanes, pitch) = image;
    for (row, column) in patch
        .rows
        .clone()
        .flat_map(|row| patch.face.pixels[0].clone().map(move |column| (row, column)))
    {
        let place = patch.face.place([column, row]);
        let stride = patch.face.stride(place) as f32;
        let [(line, down), (lane, across)] = [0, 1].map(|k| {
            let whole = place[k].floor();
            ((whole as isize - 1 - patch.rays[k].start) as usize, cubic((place[k] - whole) as f32))
        });
        for (line, down) in
            (0..4).map(|k| line.wrapping_add(k)).zip(down).filter(|(line, _)| *line < lines)
        {
            for (lane, across) in
                (0..4).map(|k| lane.wrapping_add(k)).zip(across).filter(|(lane, _)| *lane < lanes)
            {
                visit([column, row], line * pitch + lane, stride * down * across);
            }
        }
    }
}

fn blank(patch: &Patch<'_>) -> Image {
    Image::zeros(patch.rays[0].len(), patch.rays[1].len())
}

pub(super) fn forward(
    system: &System,
    volume: &[f32],
    integrals: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (scan, voxels) = (&system.acquisition, system.voxels());
    let ([_, height, width], columns) = (scan.volume().shape, scan.detector().columns);
    let kept = Vec::from_iter(system.slices.clone().map(|slice| scan.in_field(slice)));
    integrals.fill(0.0);
    for (order, mut planes, patches) in stacks(system) {
        planes.par_iter_mut().enumerate().for_each(|(plane, image)| {
            let (pitch, lanes) = (image.pitch(), image.lanes);
            for (line, values) in image.values.chunks_mut(pitch).enumerate() {
                for (lane, value) in values[..lanes].iter_mut().enumerate() {
                    let mut voxel = [0; 3];
                    [voxel[order[0]], voxel[order[1]], voxel[order[2]]] = [plane, line, lane];
                    let [x, y, z] = voxel;
                    *value = if kept[z][y].contains(&x) {
                        volume[(z * height + y) * width + x]
                    } else {
                        0.0
                    };
                }
            }
        });
        let project = |patches: &[Patch<'_>]| {
            let (mut faces, mut resampler) =
                (Vec::from_iter(patches.iter().map(blank)), Resampler::default());
            let lattices = Vec::from_iter(patches.iter().map(|patch| patch.lattices(&voxels)));
            for (index, plane) in planes.iter().enumerate() {
                monitor.check()?;
                for (face, lattices) in faces.iter_mut().zip(&lattices) {
                    if let Some([down, across]) = scalings(lattices, index) {
                        resampler.add(
                            face,
                            plane,
                            [down, across],
                            (down.step * across.step).recip() as f32,
                        );
                    }
                }
            }
            let frame = |(patch, face): (&Patch<'_>, Image)| {
                let mut frame = vec![0.0; patch.rows.len() * columns];
                taps(patch, (face.lines, face.lanes, face.pitch()), |[column, row], at, weight| {
                    frame[(row - patch.rows.start) * columns + column] += weight * face.values[at];
                });
                frame
            };
            Ok(Vec::from_iter(patches.iter().zip(faces).map(frame)))
        };
        for patches in patches.chunks(at_once()) {
            let frames = patches.par_chunks(TOGETHER).map(project).collect::<Result<Vec<_>>>()?;
            for (patch, frame) in patches.iter().zip(frames.iter().flatten()) {
                for (row, line) in patch.rows.clone().zip(frame.chunks(columns)) {
                    let start = (row - system.rows.start) * system.sinogram_len()
                        + patch.face.view * columns;
                    integrals[start..].iter_mut().zip(line).for_each(|(sum, value)| *sum += value);
                }
            }
        }
    }
    Ok(())
}

pub(super) fn transposed(
    system: &System,
    integrals: &[f32],
    volume: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (scan, voxels) = (&system.acquisition, system.voxels());
    let ([_, height, width], columns, sinogram) =
        (scan.volume().shape, scan.detector().columns, system.sinogram_len());
    volume.fill(0.0);
    for (order, mut planes, patches) in stacks(system) {
        let unwarp = |patch: &Patch<'_>| {
            let mut face = blank(patch);
            taps(patch, (face.lines, face.lanes, face.pitch()), |[column, row], at, weight| {
                let ray = (row - system.rows.start) * sinogram + patch.face.view * columns + column;
                face.values[at] += weight * integrals[ray];
            });
            (face, patch.lattices(&voxels))
        };
        for patches in patches.chunks(at_once()) {
            let faces: Vec<_> = patches.par_iter().map(unwarp).collect();
            planes.par_chunks_mut(TOGETHER).enumerate().try_for_each(|(index, planes)| {
                let mut resampler = Resampler::default();
                for (face, lattices) in &faces {
                    for (plane, image) in (index * TOGETHER..).zip(planes.iter_mut()) {
                        let inverse = |Scaling { start, step }| Scaling {
                            start: -start / step,
                            step: step.recip(),
                        };
                        if let Some(scalings) = scalings(lattices, plane) {
                            resampler.add(image, face, scalings.map(inverse), 1.0);
                        }
                    }
                }
                monitor.check()
            })?;
        }
        volume.par_chunks_mut(height * width).enumerate().for_each(|(z, slice)| {
            let kept = scan.in_field(system.slices.start + z as isize);
            for (y, (values, kept)) in slice.chunks_mut(width).zip(kept).enumerate() {
                for x in kept {
                    let [plane, line, lane] = sorted(order, [x, y, z]);
                    values[x] += planes[plane].values[line * planes[plane].pitch() + lane];
                }
            }
        });
    }
    Ok(())
}

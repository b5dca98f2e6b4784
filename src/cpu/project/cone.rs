//! Joseph's pair about a level circle, with rows across the lanes.
//!
//! The volume is taken a few planes at a time, across x and then across y. Each plane has one zero
//! before each of its own axes and two after, and z is innermost.

use std::ops::Range;

use backray_math::rays::Rays;
use backray_math::{Circle, System};
use rayon::prelude::*;

use crate::cpu::vectorised;
use crate::frames::pieces;
use crate::{Monitor, Result};

/// Planes that a ray is followed through at a time.
const PLANES: usize = 16;
/// The axis of a stack's planes, that of their lines, and the innermost.
const ORDERS: [[usize; 3]; 2] = [[0, 1, 2], [1, 0, 2]];

pub(super) fn scratch_size(system: &System, circle: &Circle) -> usize {
    let (geometry, slices) = (&circle.geometry, system.slices.len());
    let volume = (geometry.size() + 3).pow(2) * (slices + 3);
    4 * (volume + system.rows.len() * geometry.sinogram_len())
}

/// Whether the rays of a column are followed together. A fan beam has too few for that to pay.
fn by_columns(system: &System) -> bool {
    system.rows.len() > 2
}

/// The volume as planes across one axis.
struct Stack<'a> {
    system: &'a System,
    order: [usize; 3],
    /// In that order: the voxels, and where the zero before the first one lies.
    extent: [usize; 3],
    corner: [f64; 3],
}

/// A ray in a stack's indices: where it crosses plane 0, and its step to the next.
struct Path {
    start: [f64; 2],
    step: [f64; 2],
}

impl<'a> Stack<'a> {
    /// Those that any ray may be sampled in.
    fn all(system: &'a System, circle: &Circle) -> impl Iterator<Item = Self> {
        let (geometry, scan) = (&circle.geometry, &system.acquisition);
        let extent = [geometry.size(), geometry.size(), system.slices.len()];
        let bottom = system.slices.start as f64 - scan.pivot()[2];
        let corner = [geometry.offset(0), geometry.offset(0), bottom];
        ORDERS.into_iter().map(move |order| Self {
            system,
            order,
            extent: order.map(|axis| extent[axis]),
            corner: order.map(|axis| corner[axis] - f64::from(axis != order[0])),
        })
    }

    fn pitch(&self) -> usize {
        self.extent[2] + 3
    }

    fn plane_len(&self) -> usize {
        (self.extent[1] + 3) * self.pitch()
    }

    /// Where a voxel is in it.
    fn at(&self, voxel: [usize; 3]) -> usize {
        let [plane, line, inner] = self.order.map(|axis| voxel[axis]);
        plane * self.plane_len() + (line + 1) * self.pitch() + inner + 1
    }

    #[inline(always)]
    fn path(&self, rays: &Rays, column: usize, row: usize) -> Path {
        let [point, way] =
            rays.ray(column, self.system.rows.start + row).map(|v| self.order.map(|axis| v[axis]));
        let step = [way[1] / way[0], way[2] / way[0]];
        let start = [0, 1]
            .map(|k| point[k + 1] - self.corner[k + 1] + (self.corner[0] - point[0]) * step[k]);
        Path { start, step }
    }

    /// Calls `visit` for each ray of a view that is sampled in these planes. With [`by_columns`],
    /// a ray stands for its whole column.
    #[inline(always)]
    fn rays(&self, rays: &Rays, mut visit: impl FnMut(usize, usize)) {
        let rows = if by_columns(self.system) { 1 } else { self.system.rows.len() };
        for column in 0..self.system.acquisition.detector().columns {
            for row in 0..rows {
                if rays.axis(column) == self.order[0] {
                    visit(column, row);
                }
            }
        }
    }

    /// A position's first voxel along the lines or the innermost axis, and the next one's share.
    #[inline(always)]
    fn split(&self, axis: usize, place: f64) -> (usize, f32) {
        let place = place.max(0.0).min((self.extent[axis] + 1) as f64);
        (place as u32 as usize, (place - f64::from(place as u32)) as f32)
    }

    /// Calls `visit` with a ray's first voxel in each of these planes, and the shares of the next.
    #[inline(always)]
    fn follow(&self, path: &Path, planes: Range<usize>, mut visit: impl FnMut(usize, f32, f32)) {
        for (index, plane) in planes.enumerate() {
            let [(line, right), (inner, up)] =
                [0, 1].map(|k| self.split(k + 1, path.start[k] + plane as f64 * path.step[k]));
            visit(index * self.plane_len() + line * self.pitch() + inner, right, up);
        }
    }

    /// The same for a column: the first of its two lines, the second one's share,
    /// and the first row's height with the step to the next.
    #[inline(always)]
    fn follow_column(
        &self,
        (rays, column): (&Rays, usize),
        planes: Range<usize>,
        mut visit: impl FnMut(usize, f32, [f64; 2]),
    ) {
        let [first, next] = [0, 1].map(|row| self.path(rays, column, row));
        for (index, plane) in planes.enumerate() {
            let place = |path: &Path, k: usize| path.start[k] + plane as f64 * path.step[k];
            if (0.0..(self.extent[1] + 1) as f64).contains(&place(&first, 0)) {
                let (line, right) = self.split(1, place(&first, 0));
                let heights = [place(&first, 1), place(&next, 1) - place(&first, 1)];
                visit(index * self.plane_len() + line * self.pitch(), right, heights);
            }
        }
    }
}

fn views(system: &System, circle: &Circle) -> Vec<Rays> {
    (0..system.acquisition.views().len())
        .map(|angle| Rays::new(&system.acquisition, circle, angle))
        .collect()
}

/// Each ray's length in one plane of its own axis.
fn length(system: &System, rays: &Rays, column: usize, row: usize) -> f32 {
    let ([_, way], axis) = (rays.ray(column, system.rows.start + row), rays.axis(column));
    (way.iter().map(|part| part * part).sum::<f64>().sqrt() / way[axis].abs()) as f32
}

pub(super) fn forward(
    system: &System,
    circle: &Circle,
    volume: &[f32],
    integrals: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (geometry, rows, views) = (&circle.geometry, system.rows.len(), views(system, circle));
    let (size, columns) = (geometry.size(), geometry.width());
    let kept = Vec::from_iter((0..size).map(|y| geometry.kept_columns(y)));
    // (angles, columns, rows).
    let mut sums = vec![0.0; integrals.len()];
    for stack in Stack::all(system, circle) {
        let (mut staged, pitch) = (vec![0.0; stack.extent[0] * stack.plane_len()], stack.pitch());
        staged.par_chunks_mut(stack.plane_len()).enumerate().for_each(|(plane, values)| {
            for (line, inner) in (0..stack.extent[1])
                .flat_map(|line| (0..stack.extent[2]).map(move |inner| (line, inner)))
            {
                // Each order is its own inverse.
                let [x, y, z] = stack.order.map(|axis| [plane, line, inner][axis]);
                if kept[y].contains(&x) {
                    values[(line + 1) * pitch + inner + 1] = volume[(z * size + y) * size + x];
                }
            }
        });
        for (planes, staged) in
            pieces(0..stack.extent[0], PLANES).zip(staged.chunks(PLANES * stack.plane_len()))
        {
            sums.par_chunks_mut(columns * rows).zip(&views).try_for_each(|(sums, rays)| {
                let mut line = vec![0.0; pitch];
                vectorised(
                    #[inline(always)]
                    || {
                        stack.rays(
                            rays,
                            #[inline(always)]
                            |column, row| {
                                let sums = &mut sums[column * rows..][..rows];
                                if !by_columns(system) {
                                    return stack.follow(
                                        &stack.path(rays, column, row),
                                        planes.clone(),
                                        |at, right, up| {
                                            let [lower, upper] = [at, at + 1].map(|at| {
                                                staged[at]
                                                    + right * (staged[at + pitch] - staged[at])
                                            });
                                            sums[row] += lower + up * (upper - lower);
                                        },
                                    );
                                }
                                stack.follow_column(
                                    (rays, column),
                                    planes.clone(),
                                    #[inline(always)]
                                    |at, right, [first, step]| {
                                        let pairs = staged[at..].iter().zip(&staged[at + pitch..]);
                                        line.iter_mut()
                                            .zip(pairs)
                                            .for_each(|(out, (a, b))| *out = a + right * (b - a));
                                        for (row, sum) in sums.iter_mut().enumerate() {
                                            let (z, up) =
                                                stack.split(2, first + row as i32 as f64 * step);
                                            *sum += line[z] + up * (line[z + 1] - line[z]);
                                        }
                                    },
                                );
                            },
                        )
                    },
                );
                monitor.check()
            })?;
        }
    }
    integrals.par_chunks_mut(columns).enumerate().for_each(|(index, line)| {
        let (row, angle) = (index / views.len(), index % views.len());
        for (column, out) in line.iter_mut().enumerate() {
            *out = sums[(angle * columns + column) * rows + row]
                * length(system, &views[angle], column, row);
        }
    });
    Ok(())
}

pub(super) fn transposed(
    system: &System,
    circle: &Circle,
    integrals: &[f32],
    volume: &mut [f32],
    monitor: &Monitor,
) -> Result<()> {
    let (geometry, rows, views) = (&circle.geometry, system.rows.len(), views(system, circle));
    let (size, columns) = (geometry.size(), geometry.width());
    let mut weighted = vec![0.0; integrals.len()];
    weighted.par_chunks_mut(rows).enumerate().for_each(|(index, line)| {
        for (row, out) in line.iter_mut().enumerate() {
            let length = length(system, &views[index / columns], index % columns, row);
            *out = integrals[row * geometry.sinogram_len() + index] * length;
        }
    });
    volume.fill(0.0);
    for stack in Stack::all(system, circle) {
        let (mut staged, pitch) = (vec![0.0; stack.extent[0] * stack.plane_len()], stack.pitch());
        let each = stack.extent[0].div_ceil(rayon::current_num_threads()).min(PLANES);
        staged.par_chunks_mut(each * stack.plane_len()).enumerate().try_for_each(
            |(index, staged)| {
                let planes = index * each..index * each + staged.len() / stack.plane_len();
                let mut line = vec![0.0; pitch];
                weighted.chunks(columns * rows).zip(&views).try_for_each(|(values, rays)| {
                    vectorised(
                        #[inline(always)]
                        || {
                            stack.rays(
                                rays,
                                #[inline(always)]
                                |column, row| {
                                    let values = &values[column * rows..][..rows];
                                    if !by_columns(system) {
                                        return stack.follow(
                                            &stack.path(rays, column, row),
                                            planes.clone(),
                                            |at, right, up| {
                                                for (at, share) in [(at, 1.0 - up), (at + 1, up)] {
                                                    staged[at] +=
                                                        (1.0 - right) * share * values[row];
                                                    staged[at + pitch] +=
                                                        right * share * values[row];
                                                }
                                            },
                                        );
                                    }
                                    stack.follow_column(
                                        (rays, column),
                                        planes.clone(),
                                        #[inline(always)]
                                        |at, right, [first, step]| {
                                            line.fill(0.0);
                                            for (row, value) in values.iter().enumerate() {
                                                let (z, up) = stack
                                                    .split(2, first + row as i32 as f64 * step);
                                                line[z] += (1.0 - up) * value;
                                                line[z + 1] += up * value;
                                            }
                                            for (at, share) in
                                                [(at, 1.0 - right), (at + pitch, right)]
                                            {
                                                staged[at..]
                                                    .iter_mut()
                                                    .zip(&line)
                                                    .for_each(|(sum, value)| *sum += share * value);
                                            }
                                        },
                                    );
                                },
                            )
                        },
                    );
                    monitor.check()
                })
            },
        )?;
        volume.par_chunks_mut(size).enumerate().for_each(|(index, line)| {
            let (z, y) = (index / size, index % size);
            geometry.kept_columns(y).for_each(|x| line[x] += staged[stack.at([x, y, z])]);
        });
    }
    Ok(())
}

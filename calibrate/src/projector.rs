//! Joseph's projector and its transpose, for several small volumes at once.
//!
//! A volume is (y, x, z, lanes) and an image (columns, rows, lanes). The rays of a column share
//! their way through x and y, so each step adds whole pillars of voxels. Only a few times along the
//! way, once for each layer of depth, is that sum read at the rays' own heights.

use std::ops::Range;

use rayon::prelude::*;

use crate::level::{Grid, Level};
use crate::metric::vectorized;
use crate::model::{Model, Unknown};

/// Within a layer, a ray climbs by at most this many voxels.
const CLIMB: f64 = 0.5;
const LEAST_LAYERS: usize = 6;
/// Pillars are added this many values at a time.
const RUN: usize = 8;

/// A cylinder of voxels about the axis. A voxel is as wide and as high as a level's pixel.
#[derive(Clone, Copy)]
pub(crate) struct Cylinder {
    pub(crate) side: usize,
    pub(crate) slices: usize,
}

impl Cylinder {
    /// With a radius in the detector's pixels, and all the slices that a level's rays meet.
    pub(crate) fn new(level: &Grid, model: &Model, radius: f64) -> Self {
        let climb = radius * steepest(level, model) / level.rise;
        let margin = if level.rows == 1 { 0 } else { (climb.ceil() as usize).min(level.rows) };
        Self {
            side: 2 * (radius / level.pitch).ceil() as usize + 3,
            slices: (level.rows + 2 * margin).next_multiple_of(RUN),
        }
    }

    pub(crate) fn voxels(&self) -> usize {
        self.side * self.side * self.slices
    }

    /// Rays end far enough inside for both of their voxels to be there.
    fn radius(&self) -> f32 {
        (self.side - 1) as f32 / 2.0 - 0.01
    }
}

fn steepest(level: &Grid, model: &Model) -> f64 {
    (model.values[Unknown::Convergence] * level.along(0)).abs() + model.values[Unknown::Lean].abs()
}

pub(crate) struct Projector {
    cylinder: Cylinder,
    rows: usize,
    /// Each column's distance from the axis, and κ, in voxels.
    across: Vec<f32>,
    convergence: f32,
    /// Each view's sine and cosine.
    turns: Vec<(f32, f32)>,
    layers: usize,
    /// For each layer and row, three slices and the weights of a quadratic B-spline.
    taps: Vec<([usize; 3], [f32; 3])>,
}

/// A column's way through x and y, one plane of voxels at a time.
struct Ray {
    planes: Range<usize>,
    /// Whether those planes are the volume's rows.
    crosses_rows: bool,
    /// Its place in plane 0 and its depth there, each with its step.
    place: [f32; 2],
    depth: [f32; 2],
}

impl Projector {
    pub(crate) fn new(level: &Level, model: &Model, cylinder: Cylinder) -> Self {
        let [convergence, lean] = [Unknown::Convergence, Unknown::Lean].map(|k| model.values[k]);
        let length = 2.0 * f64::from(cylinder.radius()) * level.pitch;
        let climb =
            if level.rows == 1 { 0.0 } else { length * steepest(level, model) / level.rise };
        let layers = match climb {
            0.0 => 1,
            _ => ((climb / CLIMB).ceil() as usize).clamp(LEAST_LAYERS, 2 * cylinder.side),
        };
        let last = (cylinder.slices - 1) as f64;
        let tap = |at: usize| {
            let depth = ((at / level.rows) as f64 + 0.5) * length / layers as f64 - length / 2.0;
            let along = level.along(at % level.rows);
            let z = (along + depth * (convergence * along + lean)) / level.rise + last / 2.0;
            let t = (z - z.round()) as f32;
            (
                [-1.0, 0.0, 1.0].map(|step| (z.round() + step).clamp(0.0, last) as usize),
                [0.5 * (0.5 - t).powi(2), 0.75 - t * t, 0.5 * (0.5 + t).powi(2)],
            )
        };
        let across = |column: usize| (level.across(model, column as f64) / level.pitch) as f32;
        let turn = |&frame: &usize| {
            let (sin, cos) = model.angle(frame).sin_cos();
            (sin as f32, cos as f32)
        };
        Self {
            cylinder,
            rows: level.rows,
            across: (0..level.columns).map(across).collect(),
            convergence: (convergence * level.pitch) as f32,
            turns: level.stack.frames.iter().map(turn).collect(),
            layers,
            taps: (0..layers * level.rows).map(tap).collect(),
        }
    }

    /// The part of a ray that lies within the cylinder and near these of its rows.
    #[inline(always)]
    fn ray(&self, (sin, cos): (f32, f32), across: f32, rows: &Range<usize>) -> Option<Ray> {
        let (fan, radius) = (self.convergence * across, self.cylinder.radius());
        let (start, way) = ([across * cos, across * sin], [fan * cos - sin, fan * sin + cos]);
        let squared = 1.0 + fan * fan;
        let half = (radius * radius * squared - across * across).sqrt() / squared;
        let (mut near, mut far) = (-across * fan / squared - half, -across * fan / squared + half);
        let (major, middle) = (usize::from(way[1].abs() > way[0].abs()), radius + 0.01);
        if major == 0 && way[1] != 0.0 {
            let [first, last] = [rows.start as f32 - 1.5, rows.end as f32 + 0.5]
                .map(|row| (row - middle - start[1]) / way[1]);
            (near, far) = (near.max(first.min(last)), far.min(first.max(last)));
        }
        if half.is_nan() || near >= far {
            return None;
        }
        let [from, to] = [near, far].map(|depth| middle + start[major] + depth * way[major]);
        let mut planes = from.min(to) as usize + 1..from.max(to) as usize + 1;
        if major == 1 {
            planes = planes.start.max(rows.start)..planes.end.min(rows.end);
        }
        let depth = [(-middle - start[major]) / way[major], way[major].recip()];
        let place =
            [middle + start[1 - major] + depth[0] * way[1 - major], depth[1] * way[1 - major]];
        Some(Ray { planes, crosses_rows: major == 1, place, depth })
    }

    /// At one plane: the ray's depth and layer, and its two pillars with their weights.
    #[inline(always)]
    fn meet(&self, ray: &Ray, plane: usize) -> (f32, usize, [(usize, f32); 2]) {
        let (side, radius) = (self.cylinder.side, self.cylinder.radius());
        let [place, depth] =
            [ray.place, ray.depth].map(|[first, step]| first + step * plane as f32);
        let whole = (place as i32).clamp(0, side as i32 - 2);
        let (share, length) = (place - whole as f32, ray.depth[1].abs());
        let whole = whole as usize;
        let (first, next) =
            if ray.crosses_rows { (plane * side + whole, 1) } else { (whole * side + plane, side) };
        let layer = ((depth + radius) * (self.layers as f32 / (2.0 * radius))) as u32 as usize;
        let pillars = [(first, (1.0 - share) * length), (first + next, share * length)];
        (depth, layer.min(self.layers - 1), pillars)
    }

    /// One view of `L` volumes. With `MOMENT`, a voxel counts by its depth times its magnification.
    pub(crate) fn project<const L: usize, const MOMENT: bool>(
        &self,
        volume: &[f32],
        view: usize,
        image: &mut [f32],
    ) {
        let pillar = self.cylinder.slices * L;
        let mut sums = vec![0.0; pillar];
        image.fill(0.0);
        vectorized(
            #[inline(always)]
            || {
                for (line, &across) in image.chunks_mut(self.rows * L).zip(&self.across) {
                    let all = 0..self.cylinder.side;
                    let Some(ray) = self.ray(self.turns[view], across, &all) else { continue };
                    let mut open = self.meet(&ray, ray.planes.start).1;
                    for plane in ray.planes.clone() {
                        let (depth, layer, [(first, a), (second, b)]) = self.meet(&ray, plane);
                        if layer != open {
                            self.collect::<L>(open, &mut sums, line);
                            open = layer;
                        }
                        let gain = if MOMENT {
                            depth / (1.0 + self.convergence * depth).max(0.1)
                        } else {
                            1.0
                        };
                        let (a, b) = (a * gain, b * gain);
                        let [first, second] = [first, second]
                            .map(|at| volume[at * pillar..][..pillar].as_chunks::<RUN>().0);
                        for ((sums, first), second) in
                            sums.as_chunks_mut::<RUN>().0.iter_mut().zip(first).zip(second)
                        {
                            *sums = added(added(*sums, a, *first), b, *second);
                        }
                    }
                    self.collect::<L>(open, &mut sums, line);
                }
            },
        );
    }

    /// Adds a layer's sums to a column's pixels, and clears them.
    #[inline(always)]
    fn collect<const L: usize>(&self, layer: usize, sums: &mut [f32], line: &mut [f32]) {
        let slices = sums.as_chunks::<L>().0;
        let pixels = line.as_chunks_mut::<L>().0.iter_mut();
        for (pixel, (at, [a, b, c])) in pixels.zip(&self.taps[layer * self.rows..]) {
            *pixel = added(
                added(added(*pixel, *a, slices[at[0]]), *b, slices[at[1]]),
                *c,
                slices[at[2]],
            );
        }
        sums.fill(0.0);
    }

    /// The transpose of that.
    #[inline(always)]
    fn spread<const L: usize>(&self, layer: usize, line: &[f32], sums: &mut [f32]) {
        sums.fill(0.0);
        let slices = sums.as_chunks_mut::<L>().0;
        // Neighbouring rows share slices, so each tap has a pass of its own, and waits for no other.
        for tap in 0..3 {
            let pixels = line.as_chunks::<L>().0.iter();
            for (&pixel, (at, weights)) in pixels.zip(&self.taps[layer * self.rows..]) {
                slices[at[tap]] = added(slices[at[tap]], weights[tap], pixel);
            }
        }
    }

    /// The transpose of all views. A voxel's sum has the same order however the work is shared.
    pub(crate) fn backproject<const L: usize>(&self, images: &[Vec<f32>], volume: &mut [f32]) {
        let (side, pillar) = (self.cylinder.side, self.cylinder.slices * L);
        let height = side.div_ceil(2 * rayon::current_num_threads()).max(3);
        volume.par_chunks_mut(height * side * pillar).enumerate().for_each(|(band, voxels)| {
            let (rows, mut sums) =
                (band * height..side.min((band + 1) * height), vec![0.0; pillar]);
            voxels.fill(0.0);
            vectorized(
                #[inline(always)]
                || {
                    for (image, &turn) in images.iter().zip(&self.turns) {
                        for (line, &across) in image.chunks(self.rows * L).zip(&self.across) {
                            let Some(ray) = self.ray(turn, across, &rows) else { continue };
                            let mut open = usize::MAX;
                            for plane in ray.planes.clone() {
                                let (_, layer, pillars) = self.meet(&ray, plane);
                                if layer != open {
                                    self.spread::<L>(layer, line, &mut sums);
                                    open = layer;
                                }
                                for (at, weight) in pillars {
                                    if (rows.start * side..rows.end * side).contains(&at) {
                                        let own = &mut voxels[(at - rows.start * side) * pillar..]
                                            [..pillar];
                                        for (voxels, sums) in own
                                            .as_chunks_mut::<RUN>()
                                            .0
                                            .iter_mut()
                                            .zip(sums.as_chunks().0)
                                        {
                                            *voxels = added(*voxels, weight, *sums);
                                        }
                                    }
                                }
                            }
                        }
                    }
                },
            );
        });
    }
}

#[inline(always)]
fn added<const N: usize>(mut sums: [f32; N], weight: f32, values: [f32; N]) -> [f32; N] {
    for k in 0..N {
        sums[k] += weight * values[k];
    }
    sums
}

use backray_math::{Geometry, Interpolation};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::LANES;
use crate::{Monitor, Result};

/// A tile's side. Its sums and the columns that it reads stay in the first-level cache.
const TILE: usize = 16;
/// More columns than a tile's diagonal, and a power of two, so that a mask replaces bounds checks.
const WINDOW: usize = 32;
/// Angles summed in registers between visits to the tile's sums.
const ANGLES: usize = 16;
/// Pixels whose sums are in registers at once.
const RUN: usize = 8;
/// Zeros on each side of a row, so that a window off the detector needs no test.
const BORDER: usize = WINDOW + 1;

/// One value of each slice.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Lanes([f32; LANES]);

pub(crate) struct Backprojector {
    geometry: Geometry,
    /// How far detector position moves with each column, and with each row.
    steps: Vec<[f64; 2]>,
    weights: Vec<f32>,
    /// Into how many steps per column positions are rounded, or 0.
    rounding: f32,
}

impl Backprojector {
    pub(crate) fn new(geometry: &Geometry, interpolation: Interpolation, scale: f64) -> Self {
        let angles = geometry.angles();
        Self {
            geometry: geometry.clone(),
            steps: angles.radians().iter().map(|angle| [angle.cos(), -angle.sin()]).collect(),
            weights: angles.weights().iter().map(|weight| (weight * scale) as f32).collect(),
            rounding: interpolation.steps().unwrap_or(0) as f32,
        }
    }

    /// Bytes of working memory.
    pub(crate) fn scratch_size(geometry: &Geometry) -> usize {
        geometry.angles().len() * (geometry.width() + 2 * BORDER) * size_of::<Lanes>()
    }

    /// From (angles, slices, columns) to (slices, y, x), for at most [`LANES`] slices.
    pub(crate) fn apply(
        &self,
        projections: &[f32],
        slices: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (columns, count) = (self.geometry.width(), slices.len() / self.geometry.slice_len());
        let mut sinograms = vec![Lanes::default(); self.weights.len() * (columns + 2 * BORDER)];
        let rows = sinograms
            .par_chunks_mut(columns + 2 * BORDER)
            .zip(projections.par_chunks(count * columns));
        rows.zip(&self.weights).for_each(|((interleaved, projection), weight)| {
            for (slice, row) in projection.chunks(columns).enumerate() {
                for (lanes, value) in interleaved[BORDER..].iter_mut().zip(row) {
                    lanes.0[slice] = weight * value;
                }
            }
        });

        let (x, y) = self.geometry.roi();
        let mut bands: Vec<Vec<&mut [f32]>> =
            (0..y.len().div_ceil(TILE)).map(|_| Vec::new()).collect();
        for slice in slices.chunks_mut(self.geometry.slice_len()) {
            bands
                .iter_mut()
                .zip(slice.chunks_mut(TILE * x.len()))
                .for_each(|(band, part)| band.push(part));
        }
        bands.into_par_iter().with_max_len(1).enumerate().try_for_each(|(index, mut band)| {
            monitor.check()?;
            let top = y.start + index * TILE;
            let kept: Vec<_> =
                (top..y.end.min(top + TILE)).map(|row| self.geometry.kept_columns(row)).collect();
            for left in x.clone().step_by(TILE) {
                let mut sums = [[Lanes::default(); TILE]; TILE];
                if kept.iter().any(|kept| kept.start < left + TILE && left < kept.end) {
                    let corner = [left, top].map(|index| self.geometry.offset(index));
                    Arch::new().dispatch(Tile {
                        parent: self,
                        sinograms: &sinograms,
                        corner,
                        count,
                        sums: &mut sums,
                    });
                }
                for (slice, part) in band.iter_mut().enumerate() {
                    for ((line, sums), kept) in part.chunks_mut(x.len()).zip(&sums).zip(&kept) {
                        for ((pixel, sum), column) in
                            line[left - x.start..].iter_mut().zip(sums).zip(left..)
                        {
                            *pixel = if kept.contains(&column) { sum.0[slice] } else { 0.0 };
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

struct Tile<'a> {
    parent: &'a Backprojector,
    sinograms: &'a [Lanes],
    /// Its first pixel, from the axis.
    corner: [f64; 2],
    count: usize,
    sums: &'a mut [[Lanes; TILE]; TILE],
}

/// One angle as a tile sees it.
#[derive(Clone, Copy)]
struct Ray<'a> {
    window: &'a [Lanes; WINDOW + 1],
    /// The first pixel's position in the window.
    start: f32,
    step: [f32; 2],
}

impl<'a> Tile<'a> {
    fn ray(&self, angle: usize) -> Option<Ray<'a>> {
        let geometry = &self.parent.geometry;
        let step = self.parent.steps[angle];
        let start = geometry.center() + self.corner[0] * step[0] + self.corner[1] * step[1];
        // One column early, so that rounding cannot take a position below zero.
        let first =
            (start + (TILE - 1) as f64 * (step[0].min(0.0) + step[1].min(0.0))).floor() - 1.0;
        let pitch = geometry.width() + 2 * BORDER;
        let row = &self.sinograms[angle * pitch..][..pitch];
        let window =
            row.get(usize::try_from((first + BORDER as f64) as isize).ok()?..)?.first_chunk()?;
        Some(Ray { window, start: (start - first) as f32, step: step.map(|step| step as f32) })
    }
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = size_of::<S::f32s>() / 4;
        let rounding = self.parent.rounding;
        let mut rays = Vec::with_capacity(ANGLES);
        let (mut columns, mut fractions) = ([[0u32; TILE]; ANGLES], [[0f32; TILE]; ANGLES]);
        for first in (0..self.parent.steps.len()).step_by(ANGLES) {
            rays.clear();
            rays.extend(
                (first..self.parent.steps.len().min(first + ANGLES))
                    .filter_map(|angle| self.ray(angle)),
            );
            for (y, sums) in self.sums.iter_mut().enumerate() {
                for ((ray, columns), fractions) in rays.iter().zip(&mut columns).zip(&mut fractions)
                {
                    locate(
                        ray.start + y as f32 * ray.step[1],
                        ray.step[0],
                        rounding,
                        columns,
                        fractions,
                    );
                }
                for vector in 0..self.count.div_ceil(width).min(LANES / width) {
                    let read =
                        |lanes: &Lanes| -> S::f32s { bytemuck::cast_slice(&lanes.0)[vector] };
                    for run in 0..TILE / RUN {
                        let mut partial = [simd.splat_f32s(0.0); RUN];
                        for ((ray, columns), fractions) in rays.iter().zip(&columns).zip(&fractions)
                        {
                            for (pixel, sum) in partial.iter_mut().enumerate() {
                                let column = columns[run * RUN + pixel] as usize % WINDOW;
                                let (left, right) =
                                    (read(&ray.window[column]), read(&ray.window[column + 1]));
                                let fraction = simd.splat_f32s(fractions[run * RUN + pixel]);
                                let value =
                                    simd.mul_add_e_f32s(fraction, simd.sub_f32s(right, left), left);
                                *sum = simd.add_f32s(*sum, value);
                            }
                        }
                        for (sum, partial) in sums[run * RUN..].iter_mut().zip(partial) {
                            let sum: &mut S::f32s =
                                &mut bytemuck::cast_slice_mut(&mut sum.0)[vector];
                            *sum = simd.add_f32s(*sum, partial);
                        }
                    }
                }
            }
        }
    }
}

/// Each pixel's column in the window, and its way to the next, for one row of the tile.
#[inline(always)]
fn locate(
    start: f32,
    step: f32,
    rounding: f32,
    columns: &mut [u32; TILE],
    fractions: &mut [f32; TILE],
) {
    let mut positions: [f32; TILE] = std::array::from_fn(|x| start + x as f32 * step);
    if rounding > 0.0 {
        for position in &mut positions {
            *position = (*position * rounding + 0.5).floor() / rounding;
        }
    }
    for x in 0..TILE {
        let whole = positions[x].floor();
        // The low bits of this sum are the whole number, with none of a cast's range checks.
        columns[x] = (whole + 8_388_608.0).to_bits();
        fractions[x] = positions[x] - whole;
    }
}

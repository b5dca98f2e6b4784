mod forward;

use std::sync::Arc;

use backray_math::Geometry;
use backray_math::gridding::{Gridding, KERNEL_RADIUS, kernel};
use num_complex::Complex32;
use pulp::Arch;
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

use super::LANES;
use crate::kernels::narrow;
use crate::{Monitor, Result};

const TAPS: usize = 2 * KERNEL_RADIUS as usize;
/// The kernel is tabled at this many offsets per cell.
const OFFSETS: usize = 4096;

/// One complex value of each slice: the real parts, then the imaginary ones.
type Lanes = [[f32; LANES]; 2];
const ZERO: Lanes = [[0.0; LANES]; 2];

/// Backprojection in Fourier space. Each thread owns rows of the grid, and spreads into them the
/// samples that come near.
pub(crate) struct Gridder {
    geometry: Geometry,
    gridding: Gridding,
    /// From one sample of a projection's spectrum to the next, in cells.
    steps: Vec<[f64; 2]>,
    weights: Vec<f32>,
    taps: Vec<[f32; TAPS]>,
    /// For each sum of a cell's coordinates, from −3 sides on.
    shifts: Vec<Complex32>,
    untaper: Vec<f32>,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Gridder {
    pub(crate) fn new(geometry: &Geometry, scale: f64) -> Self {
        let gridding = Gridding::new(geometry);
        let (angles, side) = (geometry.angles(), gridding.side as isize);
        let spacing = gridding.side as f64 / gridding.period as f64;
        let taps = |offset: usize| {
            let first = 1.0 - KERNEL_RADIUS - offset as f64 / OFFSETS as f64;
            std::array::from_fn(|tap| kernel(first + tap as f64) as f32)
        };
        let mut planner = FftPlanner::new();
        Self {
            geometry: geometry.clone(),
            steps: angles
                .radians()
                .iter()
                .map(|angle| [angle.cos() * spacing, -angle.sin() * spacing])
                .collect(),
            weights: angles.weights().iter().map(|weight| (weight * scale) as f32).collect(),
            taps: (0..=OFFSETS).map(taps).collect(),
            shifts: (-3 * side..=3 * side)
                .map(|sum| narrow(gridding.shift(geometry, sum)))
                .collect(),
            untaper: gridding.untaper(geometry).iter().map(|&gain| gain as f32).collect(),
            forward: planner.plan_fft_forward(gridding.period),
            inverse: planner.plan_fft_inverse(gridding.side),
            gridding,
        }
    }

    /// Bytes of working memory.
    pub(crate) fn scratch_size(geometry: &Geometry) -> usize {
        let Gridding { period, side, .. } = Gridding::new(geometry);
        (geometry.angles().len() * period + (side / 2 + 1) * geometry.slice_shape()[1])
            * size_of::<Lanes>()
    }

    /// From (angles, slices, columns) to (slices, y, x), for at most [`LANES`] slices.
    pub(crate) fn apply(
        &self,
        projections: &[f32],
        slices: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let count = slices.len() / self.geometry.slice_len();
        let spectra = self.spectra(projections, count);
        let (side, (x, y)) = (self.gridding.side, self.geometry.roi());

        // The other half of the rows are the conjugates of these. Each is transformed at once.
        let mut rows = vec![Complex32::ZERO; (side / 2 + 1) * count * x.len()];
        rows.par_chunks_mut(count * x.len()).enumerate().try_for_each(
            |(row, out)| -> Result<()> {
                monitor.check()?;
                let cells = Arch::new().dispatch(
                    #[inline(always)]
                    || self.gather(&spectra, row as isize),
                );
                for (slice, out) in out.chunks_mut(x.len()).enumerate() {
                    let mut line: Vec<_> =
                        cells.iter().map(|[re, im]| Complex32::new(re[slice], im[slice])).collect();
                    self.inverse.process(&mut line);
                    out.copy_from_slice(&line[x.clone()]);
                }
                Ok(())
            },
        )?;

        let kept: Vec<_> = y.clone().map(|row| self.geometry.kept_columns(row)).collect();
        slices.par_chunks_mut(self.geometry.slice_len()).enumerate().for_each(|(slice, pixels)| {
            // Eight columns share each cache line that is read.
            let mut lines = vec![Complex32::ZERO; 8 * side];
            for first in (0..x.len()).step_by(8) {
                let width = 8.min(x.len() - first);
                for (row, values) in rows.chunks(count * x.len()).enumerate() {
                    for (line, value) in
                        lines.chunks_mut(side).zip(&values[slice * x.len() + first..][..width])
                    {
                        (line[(side - row) % side], line[row]) = (value.conj(), *value);
                    }
                }
                self.inverse.process(&mut lines[..width * side]);
                for ((pixels, row), kept) in pixels.chunks_mut(x.len()).zip(y.clone()).zip(&kept) {
                    for ((pixel, line), column) in
                        pixels[first..].iter_mut().zip(lines.chunks(side)).zip(x.start + first..)
                    {
                        let gain = self.untaper[row] * self.untaper[column];
                        *pixel = if kept.contains(&column) { line[row].re * gain } else { 0.0 };
                    }
                }
            }
        });
        Ok(())
    }

    /// Each projection's weighted spectrum: (angles, period).
    fn spectra(&self, projections: &[f32], count: usize) -> Vec<Lanes> {
        let (columns, period) = (self.geometry.width(), self.gridding.period);
        let mut spectra = vec![ZERO; self.weights.len() * period];
        let angles = spectra.par_chunks_mut(period).zip(projections.par_chunks(count * columns));
        angles.zip(&self.weights).for_each(|((spectrum, projection), weight)| {
            for (slice, row) in projection.chunks(columns).enumerate() {
                let mut line: Vec<_> =
                    row.iter().map(|value| Complex32::from(value * weight)).collect();
                line.resize(period, Complex32::ZERO);
                self.forward.process(&mut line);
                for (([re, im], value), gain) in
                    spectrum.iter_mut().zip(line).zip(&self.gridding.gains)
                {
                    Complex32 { re: re[slice], im: im[slice] } = value * narrow(*gain);
                }
            }
        });
        spectra
    }

    /// One row of the grid. The spectra reach twice as far as the grid, so they wrap around it.
    #[inline(always)]
    fn gather(&self, spectra: &[Lanes], row: isize) -> Vec<Lanes> {
        let (period, side) = (self.gridding.period, self.gridding.side as isize);
        let (limit, margin) = ((period - 1) as f64, side + TAPS as isize);
        let mut cells = vec![ZERO; side as usize];
        for v in [row - side, row, row + side].into_iter().filter(|v| v.abs() < margin) {
            let mut unwrapped = vec![ZERO; 2 * margin as usize];
            for (&[step_x, step_y], spectrum) in self.steps.iter().zip(spectra.chunks(period)) {
                let step_y = step_y.abs().max(1e-12).copysign(step_y);
                let [a, b] = [-KERNEL_RADIUS, KERNEL_RADIUS].map(|edge| (v as f64 + edge) / step_y);
                for sample in
                    a.min(b).max(-limit).ceil() as isize..=a.max(b).min(limit).floor() as isize
                {
                    let (first_row, down) = self.taps_at(sample as f64 * step_y);
                    let Some(weight) = down.get((v - first_row) as usize) else { continue };
                    let (first, across) = self.taps_at(sample as f64 * step_x);
                    let [re, im] = &spectrum[sample.unsigned_abs()];
                    let conjugating = if sample < 0 { -1.0 } else { 1.0 };
                    for (cell, tap) in
                        unwrapped[(first + margin) as usize..][..TAPS].iter_mut().zip(across)
                    {
                        for lane in 0..LANES {
                            cell[0][lane] += weight * tap * re[lane];
                            cell[1][lane] += weight * tap * conjugating * im[lane];
                        }
                    }
                }
            }
            for (u, [re, im]) in (-margin..).zip(&unwrapped) {
                let shift = self.shifts[(u + v + 3 * side) as usize];
                let cell = &mut cells[u.rem_euclid(side) as usize];
                for lane in 0..LANES {
                    cell[0][lane] += re[lane] * shift.re - im[lane] * shift.im;
                    cell[1][lane] += re[lane] * shift.im + im[lane] * shift.re;
                }
            }
        }
        cells
    }

    /// The first cell that a sample reaches along one axis, and its weight on each.
    #[inline(always)]
    fn taps_at(&self, position: f64) -> (isize, &[f32; TAPS]) {
        let whole = position.floor();
        let offset = ((position - whole) * OFFSETS as f64 + 0.5) as usize;
        (whole as isize + 1 - TAPS as isize / 2, &self.taps[offset])
    }
}

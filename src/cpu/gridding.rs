mod forward;
mod lines;

use std::array::from_fn;
use std::mem::replace;
use std::ops::Range;
use std::sync::Arc;

use backray_math::Geometry;
use backray_math::gridding::{Gridding, KERNEL_RADIUS, kernel};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

use self::lines::{Lanes, Lines, ZERO};
use super::{LANES, vectorised};
use crate::kernels::narrow;
use crate::memory::huge_zeros;
use crate::{Monitor, Result};

const TAPS: usize = 2 * KERNEL_RADIUS as usize;
/// The kernel is tabled at this many offsets per cell.
const OFFSETS: usize = 4096;
/// Rows of the grid that a thread fills at once.
const BAND: usize = 8;

/// A cell of the grid, on whole cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Cell(Lanes);

/// Backprojection in Fourier space. Each thread owns rows of the grid, and spreads into them the
/// samples that come near.
pub(crate) struct Gridder {
    geometry: Geometry,
    gridding: Gridding,
    /// From one sample of a projection's spectrum to the next, in cells.
    steps: Vec<[f64; 2]>,
    weights: Vec<f32>,
    taps: Vec<[f32; TAPS]>,
    /// For each sum of a cell's coordinates, from −3 sides on. At whole sides it is ±1.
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
            from_fn(|tap| kernel(first + tap as f64) as f32)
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

    /// Bytes of working memory for [`Gridder::apply`].
    pub(crate) fn scratch_size(geometry: &Geometry) -> usize {
        let Gridding { period, side, .. } = Gridding::new(geometry);
        let spectra = geometry.angles().len() * (period / 2 + 1);
        let band = rayon::current_num_threads().min(side / BAND) * (BAND + 1) * side;
        (spectra + (side / 2 + 1) * geometry.slice_shape()[1] + band) * size_of::<Lanes>()
    }

    /// From (angles, slices, columns) to (slices, y, x), for at most [`LANES`] slices.
    pub(crate) fn apply(
        &self,
        projections: &[f32],
        slices: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let count = slices.len() / self.geometry.slice_len();
        let rows = self.rows(&self.spectra(projections, count)?, count, monitor)?;
        let by_slice = slices.par_chunks_mut(self.geometry.slice_len()).enumerate();
        by_slice.for_each(|(slice, pixels)| self.columns(&rows, [slice, count], pixels));
        Ok(())
    }

    /// The first half of each projection's weighted spectrum: (angles, period / 2 + 1). Two angles
    /// of a slice share a complex transform, so that no slice depends on another.
    fn spectra(&self, projections: &[f32], count: usize) -> Result<Vec<Lanes>> {
        let (columns, period) = (self.geometry.width(), self.gridding.period);
        let half = period / 2 + 1;
        let mut spectra = huge_zeros::<Lanes>(self.weights.len() * half)?;
        let pairs = (spectra.par_chunks_mut(2 * half))
            .zip(projections.par_chunks(2 * count * columns))
            .zip(self.weights.par_chunks(2));
        let lines = || Lines::new(&self.forward);
        pairs.for_each_init(lines, |lines, ((spectra, frames), weights)| {
            let (even, odd) =
                (&frames[..count * columns], &frames[frames.len() - count * columns..]);
            let [first, second] = [0, 1].map(|k| weights.get(k).map_or(0.0, |weight| weight / 2.0));
            for (slice, (even, odd)) in even.chunks(columns).zip(odd.chunks(columns)).enumerate() {
                let line = lines.line(slice);
                for ((point, even), odd) in line.iter_mut().zip(even).zip(odd) {
                    *point = Complex32::new(even * first, odd * second);
                }
                line[columns..].fill(Complex32::ZERO);
            }
            lines.transform(count);
            let (even, odd) = spectra.split_at_mut(half);
            for (m, even) in even.iter_mut().enumerate() {
                let ([a, b], [c, d]) = (lines.at(m), lines.at(if m == 0 { 0 } else { period - m }));
                *even = [from_fn(|k| a[k] + c[k]), from_fn(|k| b[k] - d[k])];
                if let Some(odd) = odd.get_mut(m) {
                    *odd = [from_fn(|k| b[k] + d[k]), from_fn(|k| c[k] - a[k])];
                }
            }
        });
        Ok(spectra)
    }

    /// The columns that are computed. They go in pairs, which a region must not change.
    fn paired_columns(&self) -> Range<usize> {
        let (x, _) = self.geometry.roi();
        x.start / 2 * 2..x.end.next_multiple_of(2)
    }

    /// The grid's rows, each transformed: (side / 2 + 1, slices, paired columns). The other half are
    /// the conjugates of these.
    fn rows(&self, spectra: &[Lanes], count: usize, monitor: &Monitor) -> Result<Vec<Complex32>> {
        let (side, x) = (self.gridding.side, self.paired_columns());
        let mut rows = huge_zeros((side / 2 + 1) * count * x.len())?;
        let buffers = || (vec![Cell(ZERO); BAND * (side + TAPS)], Lines::new(&self.inverse));
        let bands = rows.par_chunks_mut(BAND * count * x.len()).enumerate();
        bands.try_for_each_init(buffers, |(cells, lines), (band, out)| -> Result<()> {
            monitor.check()?;
            let (top, out) = (band * BAND, out.chunks_mut(count * x.len()));
            vectorised(
                #[inline(always)]
                || self.spread(spectra, top as isize..(top + out.len()) as isize, cells),
            );
            for ((row, out), cells) in (top..).zip(out).zip(cells.chunks_mut(side + TAPS)) {
                vectorised(
                    #[inline(always)]
                    || self.take_row(row, cells, lines),
                );
                lines.transform(count);
                for (slice, out) in out.chunks_mut(x.len()).enumerate() {
                    out.copy_from_slice(&lines.line(slice)[x.clone()]);
                }
            }
            Ok(())
        })?;
        Ok(rows)
    }

    /// Adds the samples that come near to a band of rows, each [`TAPS`] longer than the grid's. The
    /// spectra reach twice as far as the grid, so they wrap around it.
    #[inline(always)]
    fn spread(&self, spectra: &[Lanes], band: Range<isize>, cells: &mut [Cell]) {
        let (period, side) = (self.gridding.period, self.gridding.side as isize);
        let limit = (period - 1) as f64;
        // Neighbouring angles reach nearly the same cells, which are then in the cache.
        for wrap in [-side, 0, side] {
            let (top, end) = (band.start + wrap, band.end + wrap);
            for (&[step_x, step_y], spectrum) in
                self.steps.iter().zip(spectra.chunks(period / 2 + 1))
            {
                let step_y = step_y.abs().max(1e-12).copysign(step_y);
                let [a, b] = [top as f64 - KERNEL_RADIUS, (end - 1) as f64 + KERNEL_RADIUS]
                    .map(|v| v / step_y);
                for sample in
                    a.min(b).max(-limit).ceil() as isize..a.max(b).min(limit).floor() as isize + 1
                {
                    let (first_row, down) = self.taps_at(sample as f64 * step_y);
                    let (first, across) = self.taps_at(sample as f64 * step_x);
                    let back = side * (isize::from(first < 0) + isize::from(first < -side));
                    let phase = self.shifts[(wrap - back + 3 * side) as usize].re;
                    let [re, im] = self.sample(spectrum, sample, phase);
                    for v in first_row.max(top)..end.min(first_row + TAPS as isize) {
                        let (weight, at) = (
                            down[(v - first_row) as usize],
                            (v - top) * (side + TAPS as isize) + first + back,
                        );
                        for (Cell(cell), tap) in cells[at as usize..][..TAPS].iter_mut().zip(across)
                        {
                            let weight = weight * tap;
                            *cell = [
                                from_fn(|k| cell[0][k] + weight * re[k]),
                                from_fn(|k| cell[1][k] + weight * im[k]),
                            ];
                        }
                    }
                }
            }
        }
    }

    /// A spectrum at any frequency within a period of zero, with its gain and times `sign`.
    #[inline(always)]
    fn sample(&self, half: &[Lanes], frequency: isize, sign: f32) -> Lanes {
        let (m, period) = (frequency.unsigned_abs(), self.gridding.period);
        let ([re, im], gain) = (&half[m.min(period - m)], narrow(self.gridding.gains[m]) * sign);
        let gain = if frequency < 0 { gain.conj() } else { gain };
        let turned = if (frequency < 0) == (2 * m > period) { gain } else { -gain };
        [
            from_fn(|k| re[k] * gain.re - im[k] * turned.im),
            from_fn(|k| re[k] * gain.im + im[k] * turned.re),
        ]
    }

    /// Moves a row of cells into one line for each slice, with the phases that centre the slice.
    #[inline(always)]
    fn take_row(&self, row: usize, cells: &mut [Cell], lines: &mut Lines) {
        let side = self.gridding.side;
        let (cells, beyond) = cells.split_at_mut(side);
        let sign = self.shifts[4 * side].re;
        for (Cell(cell), far) in cells.iter_mut().zip(beyond) {
            let Cell(far) = replace(far, Cell(ZERO));
            *cell = from_fn(|part| from_fn(|k| cell[part][k] + sign * far[part][k]));
        }
        for (u, (cell, shift)) in cells.iter_mut().zip(&self.shifts[3 * side + row..]).enumerate() {
            let Cell([re, im]) = replace(cell, Cell(ZERO));
            lines.set(
                u,
                [
                    from_fn(|k| re[k] * shift.re - im[k] * shift.im),
                    from_fn(|k| re[k] * shift.im + im[k] * shift.re),
                ],
            );
        }
    }

    /// Transforms one of `count` slices along its columns. They are real, so two share a transform.
    fn columns(&self, rows: &[Complex32], [slice, count]: [usize; 2], pixels: &mut [f32]) {
        let (side, paired, (x, y)) =
            (self.gridding.side, self.paired_columns(), self.geometry.roi());
        let kept = Vec::from_iter(y.clone().map(|row| self.geometry.kept_columns(row)));
        let mut lines = Lines::new(&self.inverse);
        for first in paired.clone().step_by(2 * LANES) {
            let width = (2 * LANES).min(paired.end - first);
            for (row, values) in rows.chunks(count * paired.len()).enumerate() {
                let mut run = [Complex32::ZERO; 2 * LANES];
                run[..width].copy_from_slice(
                    &values[slice * paired.len() + first - paired.start..][..width],
                );
                if row == 0 || 2 * row == side {
                    lines.set(row, from_fn(|part| from_fn(|k| run[2 * k + part].re)));
                    continue;
                }
                for (at, sign) in [(row, 1.0), (side - row, -1.0)] {
                    lines.set(
                        at,
                        [
                            from_fn(|k| run[2 * k].re - sign * run[2 * k + 1].im),
                            from_fn(|k| run[2 * k + 1].re + sign * run[2 * k].im),
                        ],
                    );
                }
            }
            lines.transform(width / 2);
            let wanted = first.max(x.start)..x.end.min(first + width);
            for ((pixels, row), kept) in pixels.chunks_mut(x.len()).zip(y.clone()).zip(&kept) {
                let values = lines.at(row);
                for column in wanted.clone() {
                    let value = values[column % 2][(column - first) / 2]
                        * (self.untaper[row] * self.untaper[column]);
                    pixels[column - x.start] = if kept.contains(&column) { value } else { 0.0 };
                }
            }
        }
    }

    /// The first cell that a sample reaches along one axis, and its weight on each.
    #[inline(always)]
    fn taps_at(&self, position: f64) -> (isize, &[f32; TAPS]) {
        let whole = position.floor();
        let offset = ((position - whole) * OFFSETS as f64 + 0.5) as usize;
        (whole as isize + 1 - TAPS as isize / 2, &self.taps[offset])
    }
}

//! The transpose of gridding, which projects.

use num_complex::Complex32;
use rayon::prelude::*;

use super::{Gridder, LANES, Lanes, ZERO, narrow};
use crate::cpu::vectorised;
use crate::{Monitor, Result};

impl Gridder {
    /// From (slices, y, x) to (slices, angles, columns), for at most [`LANES`] slices.
    pub(crate) fn project(
        &self,
        slices: &[f32],
        sinograms: &mut [f32],
        monitor: &Monitor,
    ) -> Result<()> {
        let (grid, columns) = (self.grid(slices, monitor)?, self.geometry.width());
        let (period, gains) = (self.gridding.period, &self.gridding.gains);
        let mut rows: Vec<Vec<&mut [f32]>> = self.steps.iter().map(|_| Vec::new()).collect();
        for sinogram in sinograms.chunks_mut(self.geometry.sinogram_len()) {
            rows.iter_mut().zip(sinogram.chunks_mut(columns)).for_each(|(all, row)| all.push(row));
        }
        rows.into_par_iter().zip(&self.steps).zip(&self.weights).try_for_each(
            |((rows, step), weight)| {
                monitor.check()?;
                let mut spectrum = vec![ZERO; period];
                vectorised(
                    #[inline(always)]
                    || {
                        for (sample, sum) in spectrum.iter_mut().enumerate() {
                            *sum = self.interpolate(&grid, step.map(|step| step * sample as f64));
                        }
                    },
                );
                for (slice, row) in rows.into_iter().enumerate() {
                    // Negative frequencies are the conjugates, so twice the real part stands for both.
                    let value = |m: usize| {
                        let ([re, im], both) = (&spectrum[m], if m == 0 { 1.0 } else { 2.0 });
                        Complex32::new(re[slice], -im[slice]) * narrow(gains[m] * both)
                    };
                    let mut line = Vec::from_iter((0..period).map(value));
                    self.forward.process(&mut line);
                    row.iter_mut().zip(line).for_each(|(out, value)| *out = weight * value.re);
                }
                Ok(())
            },
        )
    }

    /// The conjugate of the spectrum of the slices, as its first `side / 2 + 1` rows.
    fn grid(&self, slices: &[f32], monitor: &Monitor) -> Result<Vec<Lanes>> {
        let (size, side) = (self.geometry.size(), self.gridding.side);
        let kept = Vec::from_iter((0..size).map(|row| self.geometry.kept_columns(row)));
        let mut grid = vec![ZERO; (side / 2 + 1) * side];
        for (slice, pixels) in slices.chunks(size * size).enumerate() {
            monitor.check()?;
            let column = |x: usize| {
                let value = |y: usize| match kept.get(y) {
                    Some(kept) if kept.contains(&x) => {
                        pixels[y * size + x] * self.untaper[y] * self.untaper[x]
                    }
                    _ => 0.0,
                };
                let mut line = Vec::from_iter((0..side).map(value).map(Complex32::from));
                self.inverse.process(&mut line);
                line
            };
            let columns: Vec<_> = (0..size).into_par_iter().map(column).collect();
            grid.par_chunks_mut(side).enumerate().for_each(|(row, cells)| {
                let mut line = Vec::from_iter(columns.iter().map(|column| column[row]));
                line.resize(side, Complex32::ZERO);
                self.inverse.process(&mut line);
                for ([re, im], value) in cells.iter_mut().zip(line) {
                    (re[slice], im[slice]) = (value.re, value.im);
                }
            });
        }
        Ok(grid)
    }

    /// The spectrum at a point, in cells.
    #[inline(always)]
    fn interpolate(&self, grid: &[Lanes], [x, y]: [f64; 2]) -> Lanes {
        let side = self.gridding.side as isize;
        let ((left, across), (top, down)) = (self.taps_at(x), self.taps_at(y));
        let wrapped = |cell: isize| {
            cell + side
                * (isize::from(cell < 0) + isize::from(cell < -side) - isize::from(cell >= side))
        };
        let mut sum = ZERO;
        for (v, weight) in (top..).zip(down) {
            // The rows that are not kept are the conjugates of the others.
            let sign = if wrapped(v) > side / 2 { -1 } else { 1 };
            let row = &grid[(wrapped(sign * v) * side) as usize..];
            for (u, tap) in (left..).zip(across) {
                let [re, im] = &row[wrapped(sign * u) as usize];
                let shift = self.shifts[(u + v + 3 * side) as usize] * (weight * tap);
                let turned = shift * sign as f32;
                for lane in 0..LANES {
                    sum[0][lane] += re[lane] * shift.re - im[lane] * turned.im;
                    sum[1][lane] -= re[lane] * shift.im + im[lane] * turned.re;
                }
            }
        }
        sum
    }
}

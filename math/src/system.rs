//! A block of the matrix that takes voxels to line integrals.

use std::ops::Range;

use crate::{Acquisition, Geometry};

/// Some slices, as (slices, y, x), seen by some rows of the detector, as (rows, angles, columns).
#[derive(Clone, Debug, PartialEq)]
pub struct System {
    /// The whole scan. Its slices have no region of interest.
    pub acquisition: Acquisition,
    /// The detector's rows.
    pub rows: Range<usize>,
    /// The slices. They may go on beyond the detector's ends, as a long sample does.
    pub slices: Range<isize>,
}

impl System {
    /// Every row, and as many slices.
    pub fn whole(acquisition: Acquisition) -> Self {
        let height = acquisition.height();
        Self { acquisition, rows: 0..height, slices: 0..height as isize }
    }

    /// The angles, the detector's width and the pixels of each slice.
    pub fn geometry(&self) -> &Geometry {
        self.acquisition.geometry()
    }

    /// Whether the rays of a detector column lie in one upright plane.
    pub fn is_upright(&self) -> bool {
        self.acquisition.beam().tilt() == 0.0 && self.acquisition.beam().lamino() == 0.0
    }

    /// The block of some of its rows and slices, each counted from its own first.
    #[must_use]
    pub fn block(&self, rows: Range<usize>, slices: Range<usize>) -> Self {
        let (row, slice) = (self.rows.start, self.slices.start);
        Self {
            acquisition: self.acquisition.clone(),
            rows: row + rows.start..row + rows.end,
            slices: slice + slices.start as isize..slice + slices.end as isize,
        }
    }

    /// Whether any of its rays may touch any of its voxels.
    pub fn is_coupled(&self) -> bool {
        self.reaches(self.slices.clone(), 1.05)
    }

    /// The slices within `bounds` that its rays cross, of which it must have one already.
    pub fn crossed(&self, bounds: Range<isize>) -> Range<isize> {
        let is_crossed = |slice: &isize| self.reaches(*slice..slice + 1, 0.9);
        let below = (bounds.start..self.slices.start).rev().take_while(is_crossed).count();
        let above = (self.slices.end..bounds.end).take_while(is_crossed).count();
        self.slices.start - below as isize..self.slices.end + above as isize
    }

    /// The most that a point within `margin` of a voxel is magnified.
    pub fn magnification(&self, margin: f64) -> f64 {
        let (scan, beam) = (&self.acquisition, self.acquisition.beam());
        let ends = [self.slices.start, self.slices.end - 1];
        let [low, high] = ends.map(|slice| (slice as f64 - scan.center_row()).abs());
        let (lean, upright) = beam.lamino().sin_cos();
        let nearest = scan.radius() * upright + low.max(high) * lean.abs() + margin;
        1.0 / (1.0 - nearest * beam.curvature()).max(0.02)
    }

    /// Whether one of its rows sees a point within `margin`, along each axis, of these slices.
    fn reaches(&self, slices: Range<isize>, margin: f64) -> bool {
        let [low, high] = if self.acquisition.is_planar() {
            [slices.start as f64, (slices.end - 1) as f64]
        } else {
            let ends = [slices.start as f64 - margin, (slices.end - 1) as f64 + margin];
            self.acquisition.shadow(ends, self.acquisition.radius() + 1.5 * margin)
        };
        low <= (self.rows.end - 1) as f64 && high >= self.rows.start as f64
    }
}

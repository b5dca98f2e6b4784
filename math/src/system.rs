//! A block of the matrix that takes voxels to line integrals.

use std::ops::Range;

use crate::faces::Patch;
use crate::{Acquisition, Circle, Geometry, Kind};

/// Some slices, as (slices, y, x), seen by some rows of the detector, as (rows, views, columns).
#[derive(Clone, Debug)]
pub struct System {
    /// The whole scan. Its slices have no region of interest.
    pub acquisition: Acquisition,
    /// The detector's rows.
    pub rows: Range<usize>,
    /// The slices. They may go on beyond the volume's ends, as a long sample does.
    pub slices: Range<isize>,
}

/// How a system's rays are followed.
#[derive(Clone, Copy)]
pub enum Tracing<'a> {
    /// Each slice by itself, from the row of the same number.
    Planar(&'a Geometry),
    /// A column's rays together, by Joseph's method.
    Columns(&'a Circle),
    /// Through [faces](crate::faces).
    Faces,
}

impl System {
    /// Every row and every slice.
    pub fn whole(acquisition: Acquisition) -> Self {
        let (rows, slices) = (0..acquisition.detector().rows, 0..acquisition.slices() as isize);
        Self { acquisition, rows, slices }
    }

    /// How its rays are followed.
    pub fn tracing(&self) -> Tracing<'_> {
        let (scan, [slices, height, width]) = (&self.acquisition, self.acquisition.volume().shape);
        match scan.circle().filter(|_| height == width) {
            Some(circle) if scan.kind() == Kind::Planar && slices == scan.detector().rows => {
                Tracing::Planar(&circle.geometry)
            }
            Some(circle) => Tracing::Columns(circle),
            None => Tracing::Faces,
        }
    }

    /// Whether each slice has a row to itself.
    pub fn is_planar(&self) -> bool {
        matches!(self.tracing(), Tracing::Planar(_))
    }

    /// The voxels of a slice.
    pub fn slice_len(&self) -> usize {
        self.acquisition.volume().slice_len()
    }

    /// The rays of one row, in all views.
    pub fn sinogram_len(&self) -> usize {
        self.acquisition.views().len().saturating_mul(self.acquisition.detector().columns)
    }

    /// Its voxels along x, y and z.
    pub fn voxels(&self) -> [Range<isize>; 3] {
        let [_, height, width] = self.acquisition.volume().shape;
        [0..width as isize, 0..height as isize, self.slices.clone()]
    }

    /// The parts of its faces that join its rows to its voxels.
    pub fn patches(&self) -> impl Iterator<Item = Patch<'_>> {
        let voxels = self.voxels();
        self.acquisition
            .faces()
            .iter()
            .filter_map(move |face| face.patch(self.rows.clone(), &voxels))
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
        let is_crossed = |slice: &isize| match self.tracing() {
            // A face also spans the corners that the mask leaves out.
            Tracing::Faces => self.sees(*slice..slice + 1, 1.5),
            _ => self.reaches(*slice..slice + 1, 0.9),
        };
        let below = (bounds.start..self.slices.start).rev().take_while(is_crossed).count();
        let above = (self.slices.end..bounds.end).take_while(is_crossed).count();
        self.slices.start - below as isize..self.slices.end + above as isize
    }

    /// Whether one of its rays touches these slices. Joseph's do within `margin` along each axis.
    fn reaches(&self, slices: Range<isize>, margin: f64) -> bool {
        let (first, last) = (self.rows.start as f64, (self.rows.end - 1) as f64);
        match self.tracing() {
            Tracing::Planar(_) => slices.start as f64 <= last && (slices.end - 1) as f64 >= first,
            Tracing::Columns(_) => self.sees(slices, margin),
            Tracing::Faces => Self { slices, ..self.clone() }.patches().next().is_some(),
        }
    }

    /// Whether its rows see anything within `margin` of these slices.
    fn sees(&self, slices: Range<isize>, margin: f64) -> bool {
        let (first, last) = (self.rows.start as f64, (self.rows.end - 1) as f64);
        let hull = self.acquisition.hull(slices).grown(margin);
        let mut shadows = self.acquisition.matrices().iter().map(|view| view.rows_seeing(&hull));
        shadows.any(|[low, high]| low - 0.01 <= last && high + 0.01 >= first)
    }
}

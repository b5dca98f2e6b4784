//! The cone's backprojection against its twin.

use std::ops::Range;

use backray_math::{
    Acquisition, Angles, Beam, Coverage, Geometry, GeometryError, Grid, Helix, Trajectory,
};
use backray_reference::{cone, helix};

use super::Part;
use super::params::ConeKernel;
use crate::Result;
use crate::kernels::backproject::check::patch_error;
use crate::kernels::check::{Checked, Problem, Problems, boxed, wide, worst};
use crate::kernels::{Context, Plan};
use crate::params::Values;

/// Those that a problem's slices take.
const HELIX_TURNS: f64 = 1.5;

/// Some unmasked slices of a cube, with the source three widths from the axis.
pub(crate) struct Slab {
    pub(crate) acquisition: Acquisition,
    geometry: Geometry,
    pub(crate) slices: Range<usize>,
}

impl Slab {
    pub(crate) fn rows(&self) -> Range<usize> {
        self.acquisition.footprint(self.slices.clone()).rows
    }

    pub(crate) fn input(&self) -> [usize; 3] {
        let values = if self.acquisition.windows().is_some() { 2 } else { 1 };
        [self.geometry.angles().len(), self.rows().len(), values * self.geometry.width()]
    }
}

impl ConeKernel {
    fn slab(self, size: usize, angles: usize, slices: Range<usize>) -> Slab {
        let beam = Beam::cone(3.0 * size as f64).with_center_row(size as f64 / 2.0 - 0.3);
        let beam = beam.with_tilt(if self == Self::Tilted { 0.02 } else { 0.0 });
        let turn = if self == Self::Helix { HELIX_TURNS * 360.0 } else { 360.0 };
        let degrees = Vec::from_iter((0..angles).map(|k| turn * k as f64 / angles as f64));
        let geometry = Angles::from_degrees(&degrees)
            .and_then(|angles| Geometry::new(size, angles)?.with_center(size as f64 / 2.0 + 0.3))
            .expect("the sizes of problems are valid")
            .with_mask(false);
        let acquisition = match self {
            Self::Helix => helical(&geometry, beam, &slices),
            _ => Acquisition::circular(&geometry, size, &beam),
        };
        let acquisition = acquisition.expect("and so are their beams");
        Slab { acquisition, geometry, slices }
    }

    /// A slab halfway between the middle and the top, of a cube with half this side.
    pub(crate) fn standard(self, size: usize) -> Slab {
        let side = (size / 2).next_multiple_of(32).max(64);
        let count = (side / 8).next_multiple_of(32).min(128);
        let first = (3 * side / 4 - count / 2) / count * count;
        self.slab(side, (side / 4).min(128), first..first + count)
    }
}

/// A helix with a pitch of its detector's height, which is twice that of these slices. They are
/// at its middle.
fn helical(
    geometry: &Geometry,
    beam: Beam,
    slices: &Range<usize>,
) -> Result<Acquisition, GeometryError> {
    let (rows, size) = (2 * slices.len(), geometry.width());
    let beam = beam.with_center_row(rows as f64 / 2.0 - 0.3).with_pitch(rows as f64);
    let grid = Grid::default().with_shape([slices.start + slices.end, size, size]);
    let acquisition = Trajectory::Circle(geometry.clone(), beam).acquisition(rows, &grid, false)?;
    let helix = Helix::new(acquisition.views()).ok_or(GeometryError::NotCircular)?;
    let windows = Coverage::new(&helix, false)?.windows(acquisition.volume(), &helix)?;
    Ok(acquisition.with_windows(windows))
}

impl Checked for ConeKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        Box::new(self.slab(93, if *self == Self::Helix { 17 } else { 7 }, 53..91))
    }

    fn timed(&self, size: usize) -> Problems {
        boxed([self.standard(size)])
    }

    fn benched(&self, size: usize) -> Problems {
        self.timed(size)
    }

    fn effort(&self) -> f64 {
        2.0
    }

    fn is_essential(&self) -> bool {
        false
    }
}

impl Problem for Slab {
    fn words(&self) -> [usize; 2] {
        [self.input().iter().product(), self.slices.len() * self.geometry.slice_len()]
    }

    fn items(&self) -> usize {
        self.slices.len()
    }

    fn updates(&self) -> Option<f64> {
        // A voxel of the helix stays in view for about one turn.
        let turns = if self.acquisition.windows().is_some() { HELIX_TURNS } else { 1.0 };
        Some(self.words()[1] as f64 * self.input()[0] as f64 / turns)
    }

    fn has_own_shader(&self) -> bool {
        true
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        let (plan, locator) = super::plan(
            context,
            &self.acquisition,
            self.input(),
            self.slices.len(),
            Some(params.typed()?),
        )?;
        let (views, slices) = (0..self.input()[0], self.slices.clone());
        locator.locate(Part { views, rows: self.rows(), slices, is_first: true, is_last: true })?;
        Ok(plan)
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        let (geometry, projections) = (&self.geometry, wide(input));
        worst(input, self.slices.len(), |index| {
            patch_error(
                &output[index * geometry.slice_len()..][..geometry.slice_len()],
                geometry,
                |patch| {
                    let patch = self.acquisition.volume().with_roi(patch.roi().into());
                    let patch = patch.and_then(|volume| self.acquisition.with_volume(volume));
                    let slice = self.slices.start + index;
                    let expect = |patch| match self.acquisition.windows() {
                        Some(windows) => helix::backproject(&projections, &patch, windows, slice),
                        None => cone::backproject(&projections, self.rows().start, &patch, slice),
                    };
                    (patch.map(expect).unwrap_or_default(), Vec::new())
                },
            )
        })
    }

    fn tolerance(&self) -> f64 {
        2e-4
    }
}

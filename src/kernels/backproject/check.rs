//! The backprojection against its twin.

use backray_math::{Angles, Geometry, Interpolation};
use backray_reference::backproject::{backproject, tie_slack};
use backray_reference::compare::excess_l2;

use super::Backprojection;
use super::params::BackprojectKernel;
use crate::Result;
use crate::kernels::check::{Checked, Problem, Problems, boxed, worst};
use crate::kernels::{Context, Layout, Plan};
use crate::params::Values;

/// Unmasked slices, from interleaved sinograms.
#[derive(Clone, Copy)]
pub(crate) struct Sinograms {
    pub(crate) size: usize,
    pub(crate) angles: usize,
    pub(crate) slices: usize,
    pub(crate) interpolation: Interpolation,
}

impl BackprojectKernel {
    fn problem(&self, size: usize, angles: usize, slices: usize) -> Sinograms {
        let slices = if self.one_slice { 1 } else { slices };
        Sinograms { size, angles, slices, interpolation: self.interpolation }
    }
}

impl Checked for BackprojectKernel {
    /// Its angles are enough for the ring of views to wrap round.
    fn awkward(&self) -> Box<dyn Problem> {
        Box::new(self.problem(if self.one_slice { 131 } else { 71 }, 141, 20))
    }

    fn timed(&self, size: usize) -> Problems {
        boxed([self.problem(size, if self.one_slice { size } else { size / 2 }, 16)])
    }

    fn benched(&self, size: usize) -> Problems {
        let shown = !self.one_slice || self.interpolation == Interpolation::Linear;
        boxed(shown.then(|| self.problem(size, size, 16)))
    }

    fn effort(&self) -> f64 {
        if self.one_slice { 4.0 } else { 5.0 + f64::from(self.is_essential()) }
    }

    fn is_essential(&self) -> bool {
        !self.one_slice && self.interpolation == Interpolation::Linear
    }
}

impl Problem for Sinograms {
    fn words(&self) -> [usize; 2] {
        [self.angles, self.size].map(|lines| lines * self.size * self.slices)
    }

    fn items(&self) -> usize {
        self.slices
    }

    fn updates(&self) -> Option<f64> {
        Some(self.words()[1] as f64 * self.angles as f64)
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        let work = Backprojection::new(&geometry(self.size, self.angles)?).slices(self.slices);
        let work = work.interpolation(self.interpolation).layout(Layout::Interleaved);
        work.params(params.typed()?).plan(context)
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        let &Self { size, angles, slices, interpolation } = self;
        let geometry = geometry(size, angles)?;
        worst(input, slices, |slice| {
            let sinogram: Vec<_> =
                input[slice..].iter().step_by(slices).map(|&v| f64::from(v)).collect();
            patch_error(&output[slice * size * size..][..size * size], &geometry, |patch| {
                let slack = tie_slack(&sinogram, patch, interpolation, 1e-4);
                (backproject(&sinogram, patch, interpolation), slack)
            })
        })
    }

    fn tolerance(&self) -> f64 {
        1e-4
    }
}

/// An axis off the middle, so that the detector's edge is met.
pub(crate) fn geometry(size: usize, angles: usize) -> Result<Geometry> {
    let geometry = Geometry::new(size, Angles::half_turn(angles)?)?;
    Ok(geometry.with_center(size as f64 / 2.0 + 0.3)?.with_mask(false))
}

/// A slice's error against what `expect` gives, with its slack: all of a small slice, and the
/// middle and two corners of a large one.
pub(crate) fn patch_error(
    slice: &[f32],
    geometry: &Geometry,
    expect: impl Fn(&Geometry) -> (Vec<f64>, Vec<f64>),
) -> Result<f64> {
    let size = geometry.size();
    let side = if size > 160 { 40 } else { size };
    let mut starts = vec![0, (size - side) / 2, size - side];
    starts.dedup();
    let (mut found, mut expected, mut slack) = (Vec::<f32>::new(), Vec::new(), Vec::new());
    for range in starts.into_iter().map(|start| start..start + side) {
        found.extend(
            slice.chunks(size).skip(range.start).take(side).flat_map(|row| &row[range.clone()]),
        );
        let (values, allowed) = expect(&geometry.clone().with_roi(range.clone(), range)?);
        expected.extend(values);
        slack.extend(allowed);
    }
    Ok(excess_l2(&found, &expected, slack.into_iter().chain(std::iter::repeat(0.0))))
}

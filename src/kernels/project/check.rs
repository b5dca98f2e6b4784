//! Forward projection and its transpose against their twins.

use backray_math::{Acquisition, Angles, Beam, Geometry, Pair, System, Tracing};
use backray_reference::compare::relative_l2;
use backray_reference::{gridding, project};
use rayon::prelude::*;

use super::Work;
use super::params::{FaceKernel, ProjectKernel};
use crate::Result;
use crate::kernels::check::{Checked, Problem, Problems, boxed};
use crate::kernels::{Context, Plan};
use crate::params::Values;

/// About this many values of a result are compared.
const SAMPLES: usize = 6000;

/// Unmasked slices, as [side, angles, slices], seen from one of `parts` of the angles.
fn problem(
    [size, angles, slices]: [usize; 3],
    parts: usize,
    beam: &Beam,
    transposed: bool,
) -> Work {
    let turn = if beam.is_plain() { 180.0 } else { 360.0 };
    let degrees = Vec::from_iter((0..angles / parts).map(|k| turn * k as f64 / angles as f64));
    let acquisition = Angles::from_degrees(&degrees)
        .and_then(|angles| Geometry::new(size, angles)?.with_center(size as f64 / 2.0 + 0.3))
        .and_then(|geometry| Acquisition::circular(&geometry.with_mask(false), slices, beam));
    let system = System::whole(acquisition.expect("the sizes of problems are valid"));
    Work { system, pair: Pair::Direct, transposed, accumulate: false, params: None }
}

/// With its source three widths from the axis.
fn cone([size, _, slices]: [usize; 3]) -> Beam {
    Beam::cone(3.0 * size as f64).with_center_row(slices as f64 / 2.0 - 0.3)
}

/// A cube with a quarter of a slice's side, and as many views.
fn cube(size: usize) -> [usize; 3] {
    [(size / 4).max(16); 3]
}

impl FaceKernel {
    /// A cone that is tilted by half a degree, and laminography at 30°.
    pub(crate) fn standard(self, size: usize, parts: usize) -> [Work; 2] {
        let beams = [
            cone(cube(size)).with_tilt(0.5f64.to_radians()),
            cone(cube(size)).with_lamino(30f64.to_radians()),
        ];
        beams.map(|beam| problem(cube(size), parts, &beam, self.transposed))
    }
}

impl Checked for FaceKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        let shape = [69, 7, 37];
        Box::new(problem(shape, 1, &cone(shape).with_tilt(0.2).with_lamino(0.7), self.transposed))
    }

    fn timed(&self, size: usize) -> Problems {
        boxed(self.standard(size, 8).into_iter().take(1))
    }

    fn benched(&self, size: usize) -> Problems {
        boxed(self.standard(size, 1))
    }

    fn effort(&self) -> f64 {
        1.5
    }

    fn is_essential(&self) -> bool {
        false
    }
}

impl ProjectKernel {
    fn problem(self, shape: [usize; 3], parts: usize) -> Work {
        let beam = if self == Self::Parallel { Beam::parallel() } else { cone(shape) };
        problem(shape, parts, &beam, self == Self::ConeTransposed)
    }

    /// Sixteen slices of this side, or a cube with a quarter of it.
    fn shape(self, size: usize) -> [usize; 3] {
        if self == Self::Parallel { [size, size, 16] } else { cube(size) }
    }

    pub(crate) fn standard(self, size: usize) -> Work {
        self.problem(self.shape(size), 1)
    }

    /// The standard problem, and the others that share its row or have none.
    pub(crate) fn variants(self, size: usize) -> Vec<Work> {
        let standard = self.standard(size);
        if self != Self::Parallel {
            return vec![standard];
        }
        let both =
            |pair| [false, true].map(|transposed| Work { pair, transposed, ..standard.clone() });
        [Pair::Direct, Pair::Fourier].into_iter().flat_map(both).collect()
    }
}

impl Checked for ProjectKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        let shape = if *self == Self::Parallel { [45, 71, 19] } else { [37, 7, 139] };
        Box::new(self.problem(shape, 1))
    }

    /// With few of the angles, the tuner can afford slices that do not fit the device's cache.
    fn timed(&self, size: usize) -> Problems {
        boxed([self.problem(self.shape(size), if *self == Self::Parallel { 4 } else { 8 })])
    }

    fn benched(&self, size: usize) -> Problems {
        boxed(self.variants(size))
    }

    fn effort(&self) -> f64 {
        1.5
    }

    fn is_essential(&self) -> bool {
        false
    }
}

impl Work {
    /// The Fourier pair's error, in one angle or some pixels of the last slice.
    fn spreading(&self, geometry: &Geometry, input: &[f32], output: &[f32]) -> f64 {
        let count = self.items();
        let [input, output] = [input, output].map(|all| &all[all.len() / count * (count - 1)..]);
        if self.transposed {
            let size = geometry.size();
            let pixels = Vec::from_iter((0..size).map(|k| [k, k * 7 % size]));
            let found = Vec::from_iter(pixels.iter().map(|[i, j]| output[i * size + j]));
            return relative_l2(&found, &gridding::transposed(input, geometry, &pixels));
        }
        let angle = geometry.angles().len() / 7;
        let found = &output[angle * geometry.width()..][..geometry.width()];
        relative_l2(found, &gridding::project(input, geometry, angle))
    }
}

impl Problem for Work {
    fn label(&self) -> Option<String> {
        let planar = self.system.is_planar();
        let axis = self.system.acquisition.views().axis();
        let words = [
            (self.pair == Pair::Fourier, "fourier"),
            (planar && self.transposed, "transposed"),
            (axis.is_some_and(|axis| axis.is_laminography), "lamino"),
        ];
        let words = Vec::from_iter(words.into_iter().filter(|word| word.0).map(|word| word.1));
        (!words.is_empty()).then(|| words.join(" "))
    }

    fn words(&self) -> [usize; 2] {
        let [voxels, rays] =
            [self.system.slice_len(), self.system.sinogram_len()].map(|len| len * self.items());
        if self.transposed { [rays, voxels] } else { [voxels, rays] }
    }

    fn items(&self) -> usize {
        self.system.slices.len()
    }

    fn updates(&self) -> Option<f64> {
        Some(
            (self.items() * self.system.slice_len()) as f64
                * self.system.acquisition.views().len() as f64,
        )
    }

    fn has_own_shader(&self) -> bool {
        true
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        Self::plan(&Self { params: Some(params.clone()), ..self.clone() }, context, &mut Vec::new())
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        if output.par_iter().any(|value| !value.is_finite()) {
            return Ok(f64::INFINITY);
        }
        if let (Pair::Fourier, Tracing::Planar(geometry)) = (self.pair, self.system.tracing()) {
            return Ok(self.spreading(geometry, input, output));
        }
        // A prime step meets every row, column and lane.
        let scattered = |k: usize| (k as u64 * 2_147_483_647 % output.len() as u64) as usize;
        let indices = Vec::from_iter((0..SAMPLES.min(output.len())).map(scattered));
        let expected = match self.transposed {
            true => project::transposed(input, &self.system, &indices),
            false => project::line_integrals(input, &self.system, &indices),
        };
        Ok(relative_l2(&Vec::from_iter(indices.iter().map(|&at| output[at])), &expected))
    }

    fn tolerance(&self) -> f64 {
        if self.pair == Pair::Fourier { 3e-3 } else { 1e-4 }
    }
}

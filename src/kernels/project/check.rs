//! Forward projection and its transpose against their twins.

use backray_math::{Acquisition, Angles, Beam, Geometry, Pair, System};
use backray_reference::compare::relative_l2;
use backray_reference::{gridding, project};
use rayon::prelude::*;

use super::Work;
use super::params::ProjectKernel;
use crate::Result;
use crate::kernels::check::{Checked, Problem, Problems, boxed};
use crate::kernels::{Context, Plan};
use crate::params::Values;

/// About this many values of a result are compared.
const SAMPLES: usize = 6000;

impl ProjectKernel {
    /// Unmasked slices, seen from one of `parts` of the angles. A cone's source is three widths from
    /// the axis.
    fn problem(self, [size, angles, slices]: [usize; 3], parts: usize, tilt: f64) -> Work {
        let (turn, beam) = match self {
            Self::Parallel => (180.0, Beam::parallel()),
            _ => (360.0, Beam::cone(3.0 * size as f64).with_center_row(slices as f64 / 2.0 - 0.3)),
        };
        let degrees = Vec::from_iter((0..angles / parts).map(|k| turn * k as f64 / angles as f64));
        let acquisition = Angles::from_degrees(&degrees)
            .and_then(|angles| Geometry::new(size, angles)?.with_center(size as f64 / 2.0 + 0.3))
            .and_then(|own| Acquisition::new(own.with_mask(false), slices, beam.with_tilt(tilt)));
        Work {
            system: System::whole(acquisition.expect("the sizes of problems are valid")),
            pair: Pair::Direct,
            transposed: self == Self::ConeTransposed,
            accumulate: false,
            params: None,
        }
    }

    /// Sixteen slices of this side, or a cube with a quarter of it.
    fn shape(self, size: usize) -> [usize; 3] {
        if self == Self::Parallel { [size, size, 16] } else { [(size / 4).max(16); 3] }
    }

    pub(crate) fn standard(self, size: usize) -> Work {
        self.problem(self.shape(size), 1, 0.0)
    }

    /// The standard problem, and the others that share its row or have none.
    pub(crate) fn variants(self, size: usize) -> Vec<Work> {
        let standard = self.standard(size);
        if self != Self::Parallel {
            return vec![standard, self.problem(self.shape(size / 2), 1, 0.02)];
        }
        let both =
            |pair| [false, true].map(|transposed| Work { pair, transposed, ..standard.clone() });
        [Pair::Direct, Pair::Fourier].into_iter().flat_map(both).collect()
    }
}

impl Checked for ProjectKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        let shape = if *self == Self::Parallel { [45, 71, 19] } else { [37, 7, 139] };
        Box::new(self.problem(shape, 1, 0.0))
    }

    /// With few of the angles, the tuner can afford slices that do not fit the device's cache.
    fn timed(&self, size: usize) -> Problems {
        boxed([self.problem(self.shape(size), if *self == Self::Parallel { 4 } else { 8 }, 0.0)])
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
    fn spreading(&self, input: &[f32], output: &[f32]) -> f64 {
        let (geometry, count) = (self.system.geometry(), self.items());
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
        let planar = self.system.acquisition.is_planar();
        let words = [
            (self.pair == Pair::Fourier, "fourier"),
            (planar && self.transposed, "transposed"),
            (!self.system.is_upright(), "tilted"),
        ];
        let words = Vec::from_iter(words.into_iter().filter(|word| word.0).map(|word| word.1));
        (!words.is_empty()).then(|| words.join(" "))
    }

    fn words(&self) -> [usize; 2] {
        let geometry = self.system.geometry();
        let [voxels, rays] =
            [geometry.slice_len(), geometry.sinogram_len()].map(|len| len * self.items());
        if self.transposed { [rays, voxels] } else { [voxels, rays] }
    }

    fn items(&self) -> usize {
        self.system.slices.len()
    }

    fn updates(&self) -> Option<f64> {
        let geometry = self.system.geometry();
        Some((self.items() * geometry.slice_len()) as f64 * geometry.angles().len() as f64)
    }

    fn has_own_shader(&self) -> bool {
        true
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        Self::plan(
            &Self { params: Some(params.typed()?), ..self.clone() },
            context,
            &mut Vec::new(),
        )
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        if output.par_iter().any(|value| !value.is_finite()) {
            return Ok(f64::INFINITY);
        }
        if self.pair == Pair::Fourier {
            return Ok(self.spreading(input, output));
        }
        // A prime step meets every row, column and lane.
        let scattered = |k: usize| (k as u64 * 2_147_483_647 % output.len() as u64) as usize;
        let indices = Vec::from_iter((0..SAMPLES.min(output.len())).map(scattered));
        let expected = match self.transposed {
            true => project::transposed(input, &self.system, &indices),
            false => indices
                .par_iter()
                .map(|&at| project::line_integral(input, &self.system, at))
                .collect(),
        };
        Ok(relative_l2(&Vec::from_iter(indices.iter().map(|&at| output[at])), &expected))
    }

    fn tolerance(&self) -> f64 {
        if self.pair == Pair::Fourier { 3e-3 } else { 1e-4 }
    }
}

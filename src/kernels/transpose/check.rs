//! The transposes against their twin.

use backray_reference::transpose::transpose;

use super::Transpose;
use super::params::{PadTransposeKernel, TransposeKernel};
use crate::Result;
use crate::kernels::check::{Checked, Problem, Problems, boxed};
use crate::kernels::{Context, Element, Plan};
use crate::params::Values;

#[derive(Clone, Copy)]
struct Matrices {
    rows: usize,
    columns: usize,
    batch: usize,
    element: Element,
    /// Keeps it on the general kernel even where the fast one would do.
    general: bool,
}

impl Matrices {
    /// One matrix with the bytes of sixteen slices.
    fn standard(size: usize, element: Element, general: bool) -> Self {
        Self {
            rows: 4 * size,
            columns: 16 * size / element.bytes().max(4),
            batch: 1,
            element,
            general,
        }
    }
}

impl Checked for TransposeKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        Box::new(Matrices { rows: 256, columns: 768, batch: 2, element: self.0, general: false })
    }

    fn timed(&self, size: usize) -> Problems {
        boxed([Matrices::standard(size, self.0, false)])
    }

    fn benched(&self, size: usize) -> Problems {
        if self.is_essential() && size.is_multiple_of(64) { self.timed(size) } else { Vec::new() }
    }

    fn effort(&self) -> f64 {
        1.0
    }

    fn is_essential(&self) -> bool {
        self.0 == Element::F32
    }
}

impl Checked for PadTransposeKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        Box::new(Matrices { rows: 131, columns: 67, batch: 3, element: self.0, general: true })
    }

    fn timed(&self, size: usize) -> Problems {
        let even = Matrices::standard(size, self.0, true);
        boxed([even, Matrices { rows: even.rows - 1, columns: even.columns / 2 + 1, ..even }])
    }

    fn benched(&self, size: usize) -> Problems {
        if self.0 == Element::F32 { self.timed(size) } else { Vec::new() }
    }

    fn effort(&self) -> f64 {
        1.0
    }

    fn is_essential(&self) -> bool {
        false
    }
}

impl Problem for Matrices {
    fn label(&self) -> Option<String> {
        Some(format!("{}x{}", self.rows, self.columns))
    }

    fn words(&self) -> [usize; 2] {
        [(self.rows * self.columns * self.batch * self.element.bytes()).div_ceil(4); 2]
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        let work = Transpose::new(self.rows, self.columns, self.element).batch(self.batch);
        let work = if self.general {
            work.pad_params(params.typed()?)
        } else {
            work.params(params.typed()?)
        };
        work.plan(context)
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        let &Self { rows, columns, batch, element, .. } = self;
        fn same<const N: usize>(input: &[u8], output: &[u8], rows: usize, columns: usize) -> bool {
            transpose(input.as_chunks::<N>().0, rows, columns).as_flattened() == output
        }
        let bytes = rows * columns * batch * element.bytes();
        let [input, output] = [input, output].map(|words| &bytemuck::cast_slice(words)[..bytes]);
        let same =
            [same::<2>, same::<4>, same::<8>, same::<16>][element.bytes().ilog2() as usize - 1];
        Ok(if same(input, output, rows, columns) { 0.0 } else { f64::INFINITY })
    }

    fn tolerance(&self) -> f64 {
        0.0
    }
}

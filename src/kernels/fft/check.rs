//! The FFT and the filter against their twins.

use backray_math::{Filter, Padding};
use backray_reference::compare::relative_l2;
use backray_reference::fft;
use backray_reference::filter::filter_rows;

use super::Fft;
use super::params::FftKernel;
use crate::Result;
use crate::kernels::check::{Checked, Problem, Problems, boxed, wide, worst};
use crate::kernels::{Context, Plan, RowFilter};
use crate::params::Values;

impl Checked for FftKernel {
    fn awkward(&self) -> Box<dyn Problem> {
        match self {
            Self::Plain => Box::new(Signals { rows: 22, columns: 210, batch: 3 }),
            Self::Filter => Box::new(Rows { columns: 545, angles: 3, slices: 3 }),
        }
    }

    fn timed(&self, size: usize) -> Problems {
        let lens: &[usize] = if size >= 512 { &[512, 3000, 4096, 16_384, 65_536] } else { &[1024] };
        match self {
            Self::Plain => boxed(lens.iter().map(|&len| Signals::filling(size, [1, len]))),
            Self::Filter => {
                boxed([Rows { columns: 2048, angles: (size * size / 512).max(2), slices: 2 }])
            }
        }
    }

    fn benched(&self, size: usize) -> Problems {
        let lens = [256, 512, 1024, 2048, 4096, 3000, 4099, 16_384, 65_536, 1 << 20].into_iter();
        let shapes =
            lens.filter(|&len| len <= 8 * size * size).map(|len| [1, len]).chain([[2 * size; 2]]);
        match self {
            Self::Plain => boxed(shapes.map(|shape| Signals::filling(size, shape))),
            Self::Filter => boxed([Rows::standard(size)]),
        }
    }

    fn effort(&self) -> f64 {
        if *self == Self::Plain { 5.0 } else { 2.0 }
    }

    fn is_essential(&self) -> bool {
        *self == Self::Filter
    }
}

/// Complex forward transforms.
struct Signals {
    rows: usize,
    columns: usize,
    batch: usize,
}

impl Signals {
    /// As many as have the points of eight slices.
    fn filling(size: usize, [rows, columns]: [usize; 2]) -> Self {
        Self { rows, columns, batch: (8 * size * size / (rows * columns)).max(1) }
    }
}

impl Problem for Signals {
    fn label(&self) -> Option<String> {
        let Self { rows, columns, .. } = self;
        Some(if *rows == 1 { columns.to_string() } else { format!("{rows}x{columns}") })
    }

    fn words(&self) -> [usize; 2] {
        [2 * self.rows * self.columns * self.batch; 2]
    }

    fn has_own_shader(&self) -> bool {
        true
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        Fft::new_2d(self.rows, self.columns).batch(self.batch).params(params.typed()?).plan(context)
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        let len = 2 * self.rows * self.columns;
        worst(input, self.batch, |item| {
            let signal = wide(&input[item * len..][..len]);
            let expected = fft::both_axes(
                bytemuck::cast_slice(&signal),
                self.rows,
                self.columns,
                fft::forward,
            );
            Ok(relative_l2(&output[item * len..][..len], bytemuck::cast_slice(&expected)))
        })
    }

    fn tolerance(&self) -> f64 {
        1e-6
    }
}

/// Sinograms for the ramp filter.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) columns: usize,
    angles: usize,
    slices: usize,
}

impl Rows {
    pub(crate) fn standard(size: usize) -> Self {
        Self { columns: size, angles: size, slices: 16 }
    }
}

impl Problem for Rows {
    fn words(&self) -> [usize; 2] {
        [self.columns * self.angles * self.slices; 2]
    }

    fn items(&self) -> usize {
        self.slices
    }

    fn has_own_shader(&self) -> bool {
        true
    }

    fn plan(&self, context: &Context, params: &Values) -> Result<Plan> {
        RowFilter::new(self.columns, self.angles)
            .slices(self.slices)
            .params(params.typed()?)
            .plan(context)
    }

    fn error(&self, input: &[f32], output: &[f32]) -> Result<f64> {
        let len = self.columns;
        worst(input, self.angles * self.slices, |row| {
            let expected =
                filter_rows(&wide(&input[row * len..][..len]), len, Filter::Ramp, Padding::Edge);
            Ok(relative_l2(&output[row * len..][..len], &expected))
        })
    }

    fn tolerance(&self) -> f64 {
        1e-6
    }
}

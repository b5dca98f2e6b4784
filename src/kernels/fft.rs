mod axis;
mod butterfly;
pub(super) mod chain;
pub(crate) mod check;
mod looped;
pub(crate) mod params;
pub(super) mod pass;
mod radix2;
pub(super) mod recipe;
mod straight;

use self::axis::Axis;
use self::params::{FftKernel, FftParams};
use super::plan::{Operand, PlanBuilder};
use super::regions::{Strided, product};
use super::{Context, Plan};
use crate::{Error, Result};

const LONGEST: usize = 1 << 24;

/// A batch of Fourier transforms in f32, in one or two dimensions, of any length up to 2²⁴.
///
/// The conventions are NumPy's. The forward transform is `X[k] = Σ x[j]·e^(−2πijk/n)`, and the
/// inverse divides by the number of points. Complex values are interleaved, and a real signal of
/// `n` points has a spectrum of `n / 2 + 1`. Lengths with no prime factor above 7 are fastest.
///
/// A transform that one workgroup cannot hold takes several passes, through scratch that the plan
/// owns. One transform must fit a storage binding; the batch need not.
///
/// ```
/// use backray::gpu::adapters;
/// use backray::kernels::{Context, Fft};
///
/// let context = Context::open(&adapters()?[0])?;
/// let plan = Fft::new(4).real(true).plan(&context)?;
/// let (signal, spectrum) = (context.upload(&[1f32, 2.0, 3.0, 4.0])?, context.upload(&[0f32; 6])?);
/// plan.run(signal.slice(..), spectrum.slice(..))?;
/// assert_eq!(context.download::<[f32; 2]>(&spectrum)?, [[10.0, 0.0], [-2.0, 2.0], [-2.0, 0.0]]);
/// # Ok::<(), backray::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fft {
    rows: usize,
    columns: usize,
    batch: usize,
    inverse: bool,
    real: bool,
    normalize: bool,
    in_place: bool,
    params: Option<FftParams>,
    /// How many points of each row are stored. The rest are zero.
    stored: usize,
}

impl Fft {
    /// One complex forward transform of `len` points.
    pub fn new(len: usize) -> Self {
        Self::new_2d(1, len)
    }

    /// One complex forward transform of a row-major image.
    pub fn new_2d(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            batch: 1,
            inverse: false,
            real: false,
            normalize: true,
            in_place: false,
            params: None,
            stored: columns,
        }
    }

    /// The number of transforms, one after another in memory.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Whether it goes from spectrum to signal.
    pub fn inverse(self, inverse: bool) -> Self {
        Self { inverse, ..self }
    }

    /// Whether the signal is real. Its spectrum then has `columns / 2 + 1` columns.
    pub fn real(self, real: bool) -> Self {
        Self { real, ..self }
    }

    /// Whether the inverse divides by the number of points, as it does by default.
    pub fn normalize(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// Whether input and output are the same buffer, for complex transforms.
    pub fn in_place(self, in_place: bool) -> Self {
        Self { in_place, ..self }
    }

    /// Overrides the table.
    pub fn params(self, params: FftParams) -> Self {
        Self { params: Some(params), ..self }
    }

    /// Pads rows of `stored` points with zeros, for a real forward transform.
    pub(crate) fn padded_from(self, stored: usize) -> Self {
        Self { stored, ..self }
    }

    /// Compiles the plan.
    pub fn plan(&self, context: &Context) -> Result<Plan> {
        if let Some(len) =
            [self.rows, self.columns].into_iter().find(|len| !(1..=LONGEST).contains(len))
        {
            return Err(Error::Shape(format!("an FFT's length must be 1 to {LONGEST}, not {len}")));
        }
        if self.real && self.in_place {
            return Err(Error::Parameter(
                "a real FFT changes the data's size, so cannot be in place".into(),
            ));
        }
        let params = context.params(FftKernel::Plain, self.params, false)?;
        let kept = if self.real { self.columns / 2 + 1 } else { self.columns };
        let size = |columns, element| {
            Strided::items(self.batch, product([self.rows, columns]), element).size(&context.gpu)
        };
        let (signal, spectrum) =
            (size(self.stored, if self.real { 4 } else { 8 })?, size(kept, 8)?);

        let axis = |len: usize, inner, items, real| Axis {
            len,
            stored: len,
            inner,
            items,
            real,
            inverse: self.inverse,
            scale: if self.inverse && self.normalize { (1.0 / len as f64) as f32 } else { 1.0 },
            from: if self.in_place { Operand::Output } else { Operand::Input },
            to: Operand::Output,
        };
        let along_rows = Axis {
            stored: self.stored,
            ..axis(self.columns, 1, self.batch * self.rows, self.real)
        };
        let along_columns = axis(self.rows, kept, self.batch, false);
        // The passes have the first two scratch buffers.
        let spare = Operand::Scratch(2);
        let axes = match self.rows {
            1 => vec![along_rows],
            _ if self.real && self.inverse => {
                vec![Axis { to: spare, ..along_columns }, Axis { from: spare, ..along_rows }]
            }
            _ => vec![along_rows, Axis { from: Operand::Output, ..along_columns }],
        };

        let mut builder = PlanBuilder::new(&context.gpu);
        let parts: Vec<_> =
            axes.iter().map(|axis| axis.push(&mut builder, params)).collect::<Result<_>>()?;
        let (input, output) = if self.inverse { (spectrum, signal) } else { (signal, spectrum) };
        builder.finish(
            format!("fft of {}", parts.join(", then ")),
            (!self.in_place).then_some(input),
            output,
        )
    }
}

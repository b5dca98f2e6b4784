mod butterfly;
pub(super) mod chain;
pub(super) mod pass;
mod radix2;
pub(super) mod recipe;

use backray_reference::fft::{fast_len, root};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use self::chain::Chain;
use self::pass::{Args, End, Format, narrow};
use self::recipe::{Budget, is_smooth};
use super::blocks::{Strided, split};
use super::context::typed_params;
use super::plan::{Place, Steps};
use super::{Context, Plan};
use crate::frames::pieces;
use crate::params::{FftParams, FftStrategy, Kernel, Params};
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
        let params = typed_params!(Fft, context, Kernel::Fft, self.params, false);
        let kept = if self.real { self.columns / 2 + 1 } else { self.columns };
        let size = |columns, element| {
            Strided::items(self.batch, self.rows * columns, element).size(&context.gpu)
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
            from: if self.in_place { Place::Output } else { Place::Input },
            to: Place::Output,
        };
        let along_rows = Axis {
            stored: self.stored,
            ..axis(self.columns, 1, self.batch * self.rows, self.real)
        };
        let along_columns = axis(self.rows, kept, self.batch, false);
        // The passes have the first two scratch buffers.
        let spare = Place::Scratch(2);
        let axes = match self.rows {
            1 => vec![along_rows],
            _ if self.real && self.inverse => {
                vec![Axis { to: spare, ..along_columns }, Axis { from: spare, ..along_rows }]
            }
            _ => vec![along_rows, Axis { from: Place::Output, ..along_columns }],
        };

        let mut steps = Steps::new(&context.gpu);
        let parts: Vec<_> =
            axes.iter().map(|axis| axis.push(&mut steps, params)).collect::<Result<_>>()?;
        let (input, output) = if self.inverse { (spectrum, signal) } else { (signal, spectrum) };
        steps.finish(
            format!("fft of {}", parts.join(", then ")),
            (!self.in_place).then_some(input),
            output,
        )
    }
}

/// The transform of the middle axis of (items, len, inner).
struct Axis {
    len: usize,
    stored: usize,
    inner: usize,
    items: usize,
    real: bool,
    inverse: bool,
    scale: f32,
    from: Place,
    to: Place,
}

impl Axis {
    fn push(&self, steps: &mut Steps, params: FftParams) -> Result<String> {
        let &Self { len, inner, inverse, scale, from, to, .. } = self;
        if params.strategy == FftStrategy::Radix2 && len.is_power_of_two() && len > 1 && !self.real
        {
            return radix2::push(steps, self);
        }
        let gpu = steps.gpu.clone();
        let (read, write, lens) = match (self.real, inverse) {
            (false, _) => (Format::Complex, Format::Complex, [len, len]),
            (true, false) => (Format::Real, Format::Complex, [self.stored, len / 2 + 1]),
            (true, true) => (Format::Hermitian, Format::Real, [len / 2 + 1, len]),
        };
        let array = |format, len: usize| {
            Strided::items(self.items, len * inner, if format == Format::Real { 4 } else { 8 })
        };
        let arrays = [array(read, lens[0]), array(write, lens[1])];
        let blocks = split(&gpu, [self.items], [1], &arrays)?;

        // The inverse is the conjugate of the forward transform of the conjugate.
        let read = End { conjugate: inverse, ..End::plain(read, self.stored) };
        let write = End { conjugate: inverse, ..End::plain(write, lens[1]) };
        let mut chain = Chain { len, inner, read, write, scale, response: &[], from, to };
        let bluestein = (!is_smooth(len)).then(|| Bluestein::new(len));
        if let Some(Bluestein { chirp, conjugate_chirp, response }) = &bluestein {
            // The chain leaves the convolution conjugated, so the last step is conjugated too.
            chain.write = End { conjugate: !inverse, weights: conjugate_chirp, ..write };
            (chain.len, chain.read.weights, chain.response) = (response.len(), chirp, response);
        }
        let chain = chain.compile(steps, &Budget::new(params, &gpu.limits))?;

        let most = chain.most_items(steps);
        for [items] in blocks {
            for piece in pieces(items, most) {
                let windows = arrays.map(|array| array.window(&gpu, std::array::from_ref(&piece)));
                chain.push(steps, piece.len(), windows, Args::default());
            }
        }
        let prefix =
            if bluestein.is_some() { format!("{len} as a convolution of ") } else { String::new() };
        Ok(prefix + &chain.description)
    }
}

/// Bluestein's tables, which turn a transform of any length into a convolution.
struct Bluestein {
    chirp: Vec<Complex32>,
    conjugate_chirp: Vec<Complex32>,
    response: Vec<Complex32>,
}

impl Bluestein {
    fn new(len: usize) -> Self {
        let padded = fast_len(2 * len - 1);
        let chirp: Vec<_> = (0..len).into_par_iter().map(|j| root(j * j, 2 * len)).collect();
        let tap = |j: usize| {
            chirp.get(j.min(padded - j)).map_or(Complex64::ZERO, |c| c.conj() / padded as f64)
        };
        let mut response: Vec<_> = (0..padded).map(tap).collect();
        rustfft::FftPlanner::new().plan_fft_forward(padded).process(&mut response);
        Self {
            conjugate_chirp: chirp.iter().map(|value| narrow(value.conj())).collect(),
            chirp: chirp.into_iter().map(narrow).collect(),
            response: response.into_iter().map(narrow).collect(),
        }
    }
}

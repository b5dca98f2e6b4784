//! One axis of a transform, by whichever algorithm suits its length.

use backray_math::fourier::{fast_len, root};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::chain::Chain;
use super::params::{FftParams, FftStrategy};
use super::pass::{Args, End, Format, narrow};
use super::radix2;
use super::recipe::{Budget, is_smooth};
use crate::Result;
use crate::frames::pieces;
use crate::kernels::plan::{Operand, PlanBuilder};
use crate::kernels::regions::{Strided, split};

/// The transform of the middle axis of (items, len, inner).
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) stored: usize,
    pub(super) inner: usize,
    pub(super) items: usize,
    pub(super) real: bool,
    pub(super) inverse: bool,
    pub(super) scale: f32,
    pub(super) from: Operand,
    pub(super) to: Operand,
}

impl Axis {
    pub(super) fn push(&self, builder: &mut PlanBuilder, params: FftParams) -> Result<String> {
        let &Self { len, inner, inverse, scale, from, to, .. } = self;
        if params.strategy == FftStrategy::Radix2 && len.is_power_of_two() && len > 1 && !self.real
        {
            return radix2::push(builder, [self.items, len, inner], inverse, scale, [from, to]);
        }
        let gpu = builder.gpu.clone();
        let (read, write, lens) = match (self.real, inverse) {
            (false, _) => (Format::Complex, Format::Complex, [len, len]),
            (true, false) => (Format::Real, Format::Complex, [self.stored, len / 2 + 1]),
            (true, true) => (Format::Hermitian, Format::Real, [len / 2 + 1, len]),
        };
        let array = |format, len: usize| {
            Strided::items(self.items, len * inner, if format == Format::Real { 4 } else { 8 })
        };
        let arrays = [array(read, lens[0]), array(write, lens[1])];
        let regions = split(&gpu, [self.items], [1], &arrays)?;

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
        let chain = chain.compile(builder, &Budget::new(params, &gpu.limits))?;

        let most = chain.most_items(builder);
        for [items] in regions {
            for piece in pieces(items, most) {
                let windows = arrays.map(|array| array.window(&gpu, std::array::from_ref(&piece)));
                chain.push(builder, piece.len(), windows, Args::default());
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
        let square = |j: usize| ((j as u64).pow(2) % (2 * len as u64)) as usize;
        let chirp: Vec<_> = (0..len).into_par_iter().map(|j| root(square(j), 2 * len)).collect();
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

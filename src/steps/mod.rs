//! What is done on the way from counts to stored slices, with one file for each step.

pub(crate) mod air;
pub(crate) mod alternate;
pub(crate) mod backproject;
pub(crate) mod bin;
pub(crate) mod cases;
pub(crate) mod cone;
pub(crate) mod crop;
pub(crate) mod denoise;
pub(crate) mod filter;
pub(crate) mod fourier;
pub(crate) mod hardening;
pub(crate) mod integrate;
pub(crate) mod normalize;
pub(crate) mod paganin;
pub(crate) mod quantize;
pub(crate) mod rebin;
pub(crate) mod rescale;
pub(crate) mod rings;
pub(crate) mod sinograms;
pub(crate) mod smooth;
pub(crate) mod weigh;
pub(crate) mod widen;
pub(crate) mod zingers;

mod block;
mod calibration;
mod program;
mod step;

pub(crate) use block::{BadPixels, Block, Shape};
pub(crate) use calibration::{Calibration, FlatField, is_finite};
pub(crate) use program::{Action, Program};
pub(crate) use step::{Footprint, GpuForm, Needs, Sizes, Step, Steps};

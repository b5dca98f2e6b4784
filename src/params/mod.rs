//! Kernel parameters, and the table that chooses them for an adapter.
//!
//! Plans read the table by themselves. Pass parameters to a plan only to override it.

mod backproject;
mod fft;
mod identity;
mod row;
mod table;
mod transpose;
pub(crate) mod tuned;

use std::fmt;

use backray_reference::Interpolation;
use serde::{Deserialize, Serialize};
use wgpu::Limits;

pub(crate) use backproject::Tiling;
pub use backproject::{BackprojectParams, BackprojectStrategy};
pub use fft::{FftParams, FftStrategy};
pub(crate) use row::Row;
pub use table::{Choice, Table};
pub use transpose::{PadTransposeParams, TransposeParams};

use crate::{Error, Result};

/// What a transpose or a bit reversal moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    /// Half precision, or any 2 bytes.
    F16,
    /// Single precision, or any 4 bytes.
    F32,
    /// Two f32, the real part first.
    ComplexF32,
    /// Double precision.
    F64,
    /// Two f64, the real part first.
    ComplexF64,
}

impl Element {
    /// Every element type.
    pub const ALL: &[Self] = &[Self::F16, Self::F32, Self::ComplexF32, Self::F64, Self::ComplexF64];

    /// Its size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 => 4,
            Self::ComplexF32 | Self::F64 => 8,
            Self::ComplexF64 => 16,
        }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::ComplexF32 => "complex-f32",
            Self::F64 => "f64",
            Self::ComplexF64 => "complex-f64",
        })
    }
}

/// A kernel in one of the uses that have their own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernel {
    /// Backprojection of several slices.
    Backproject(Interpolation),
    /// Backprojection of one slice.
    BackprojectOne(Interpolation),
    /// The fused filter.
    Filter,
    /// The FFT.
    Fft,
    /// The fast transpose.
    Transpose(Element),
    /// The general transpose.
    PadTranspose(Element),
}

impl Kernel {
    /// Every kernel that the table has rows for.
    pub fn all() -> Vec<Self> {
        let each =
            |kernel: fn(Interpolation) -> Self| Interpolation::ALL.iter().copied().map(kernel);
        let moved = |kernel: fn(Element) -> Self| Element::ALL.iter().copied().map(kernel);
        let backprojections = each(Self::Backproject).chain(each(Self::BackprojectOne));
        let transposes = moved(Self::Transpose).chain(moved(Self::PadTranspose));
        backprojections.chain([Self::Filter, Self::Fft]).chain(transposes).collect()
    }

    /// A hash of its shaders' text.
    #[doc(hidden)]
    pub fn fingerprint(self) -> String {
        crate::gpu::wgsl::fingerprint(match self {
            Self::Backproject(_) | Self::BackprojectOne(_) => "backproject",
            Self::Filter | Self::Fft => "fft",
            Self::Transpose(_) | Self::PadTranspose(_) => "transpose",
        })
    }

    /// Its search space, as far as these limits allow.
    pub fn candidates(self, limits: &Limits) -> Vec<Params> {
        let mut all: Vec<Params> = match self {
            Self::Backproject(_) => {
                BackprojectParams::space(false).map(Params::Backproject).collect()
            }
            Self::BackprojectOne(_) => {
                BackprojectParams::space(true).map(Params::Backproject).collect()
            }
            Self::Filter | Self::Fft => {
                FftParams::space(self == Self::Fft).map(Params::Fft).collect()
            }
            Self::Transpose(_) => TransposeParams::space().map(Params::Transpose).collect(),
            Self::PadTranspose(_) => {
                PadTransposeParams::space().map(Params::PadTranspose).collect()
            }
        };
        all.retain(|params| params.check(self, limits).is_ok());
        all
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |interpolation| format!("{interpolation:?}").to_lowercase();
        match *self {
            Self::Backproject(how) => write!(f, "backproject/{}", name(how)),
            Self::BackprojectOne(how) => write!(f, "backproject-one/{}", name(how)),
            Self::Filter => f.write_str("filter"),
            Self::Fft => f.write_str("fft"),
            Self::Transpose(element) => write!(f, "transpose/{element}"),
            Self::PadTranspose(element) => write!(f, "pad-transpose/{element}"),
        }
    }
}

impl std::str::FromStr for Kernel {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().into_iter().find(|kernel| kernel.to_string() == name);
        found.ok_or_else(|| Error::Parameter(format!("there is no kernel named {name}")))
    }
}

/// The parameters of any kernel. They print as the table spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Params {
    /// For [`Kernel::Backproject`] and [`Kernel::BackprojectOne`].
    Backproject(BackprojectParams),
    /// For [`Kernel::Fft`] and [`Kernel::Filter`].
    Fft(FftParams),
    /// For [`Kernel::Transpose`].
    Transpose(TransposeParams),
    /// For [`Kernel::PadTranspose`].
    PadTranspose(PadTransposeParams),
}

impl Params {
    /// Checks that these are valid parameters for `kernel`, and within a device's limits.
    pub fn check(&self, kernel: Kernel, limits: &Limits) -> Result<()> {
        let (threads, memory) = match (*self, kernel) {
            (Self::Backproject(p), Kernel::Backproject(how) | Kernel::BackprojectOne(how)) => {
                (p.threads, p.workgroup_memory(how)?)
            }
            // An FFT fits its passes to the memory that there is.
            (Self::Fft(p), Kernel::Fft | Kernel::Filter) => (p.validate().map(|()| p.threads)?, 0),
            (Self::Transpose(p), Kernel::Transpose(element)) => {
                (p.tile.saturating_mul(p.tile), p.workgroup_memory(element)?)
            }
            (Self::PadTranspose(p), Kernel::PadTranspose(element)) => {
                (p.tile.saturating_mul(p.tile), p.workgroup_memory(element)?)
            }
            _ => return Err(Error::Parameter(format!("{self} are not parameters of {kernel}"))),
        };
        Error::check_limit("threads per workgroup", threads.into(), max_threads(limits).into())?;
        let available = limits.max_compute_workgroup_storage_size;
        Error::check_limit("bytes of workgroup memory", memory.into(), available.into())
    }

    /// Its place in the search space: a step along any axis is about one setting.
    pub(crate) fn coordinates(&self) -> Vec<f64> {
        let (sizes, switches) = match *self {
            Self::Backproject(p) => {
                let is = |strategy| p.strategy == strategy;
                let strategy = [
                    BackprojectStrategy::Cache,
                    BackprojectStrategy::Direct,
                    BackprojectStrategy::Texture,
                ];
                // The cache's size is an axis, so that trading angles for slices is one step.
                (
                    vec![p.threads, p.pixels, p.slices, p.slices * p.angles],
                    [&strategy.map(is)[..], &[p.prefetch]].concat(),
                )
            }
            Self::Fft(p) => (
                vec![p.radix, p.threads, p.lines],
                vec![p.strategy == FftStrategy::Radix2, p.split],
            ),
            Self::Transpose(p) => (vec![p.tile, p.work_per_thread], vec![p.pad, p.shuffle]),
            Self::PadTranspose(p) => (vec![p.tile, p.work_per_thread], vec![p.pad]),
        };
        sizes
            .into_iter()
            .map(|size| f64::from(size).log2())
            .chain(switches.into_iter().map(f64::from))
            .collect()
    }

    pub(crate) fn is_low_precision(&self) -> bool {
        matches!(self, Self::Backproject(p) if p.strategy == BackprojectStrategy::Texture)
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.serialize(toml::ser::ValueSerializer::new(&mut text)).map_err(|_| fmt::Error)?;
        f.write_str(&text)
    }
}

/// Workgroups are one-dimensional, so two limits apply.
pub(crate) fn max_threads(limits: &Limits) -> u32 {
    limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
}

fn one_of(name: &str, value: u32, allowed: &[u32]) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Error::Parameter(format!("{name} is {value}, but must be one of {allowed:?}")))
}

/// Every combination of the listed values, as a vector of the struct.
macro_rules! combinations {
    ($($field:ident: $values:expr),* $(,)?) => {{
        let mut all = vec![Self::default()];
        $(all = all.iter().flat_map(|&p| $values.iter().map(move |&$field| Self { $field, ..p })).collect();)*
        all
    }};
}
use combinations;

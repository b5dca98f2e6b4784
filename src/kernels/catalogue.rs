//! The one list of the kernels that have parameters. The tuner and `backray bench` know no other.

use std::fmt;

use backray_math::Interpolation;
use serde::{Deserialize, Serialize};
use wgpu::Limits;

use super::backproject::params::{BackprojectKernel, BackprojectParams};
use super::check::Checked;
use super::cone::params::{ConeKernel, ConeParams};
use super::fft::params::{FftKernel, FftParams};
use super::project::params::{FaceKernel, FaceParams, ProjectKernel, ProjectParams};
use super::transpose::params::{
    PadTransposeKernel, PadTransposeParams, TransposeKernel, TransposeParams,
};
use super::tunable::{Demands, Tunable};
use super::{Context, Element};
use crate::gpu::Wgsl;
use crate::params::{Check, Table, Values};
use crate::{Error, Result};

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
    /// Backprojection along a cone about an upright axis.
    Cone,
    /// Backprojection about a tilted axis, and laminography.
    ConeTilted,
    /// Forward projection along a plain parallel beam. Its transpose is a linear backprojection.
    Project,
    /// Forward projection along a cone about an upright axis.
    ProjectCone,
    /// The transpose of that.
    ProjectConeTransposed,
    /// Forward projection along any other views, or into any other grid.
    ProjectViews,
    /// The transpose of that.
    ProjectViewsTransposed,
    /// Backprojection along a helix.
    Helix,
}

impl Kernel {
    /// Every kernel that the table has rows for.
    pub fn all() -> Vec<Self> {
        let each =
            |kernel: fn(Interpolation) -> Self| Interpolation::ALL.iter().copied().map(kernel);
        let moved = |kernel: fn(Element) -> Self| Element::ALL.iter().copied().map(kernel);
        let backprojections = each(Self::Backproject).chain(each(Self::BackprojectOne));
        let transposes = moved(Self::Transpose).chain(moved(Self::PadTranspose));
        backprojections
            .chain([Self::Filter, Self::Fft])
            .chain(transposes)
            .chain([Self::Cone, Self::ConeTilted, Self::Helix])
            .chain([Self::Project, Self::ProjectCone, Self::ProjectConeTransposed])
            .chain([Self::ProjectViews, Self::ProjectViewsTransposed])
            .collect()
    }

    pub(crate) fn declared(self) -> Box<dyn Declared> {
        match self {
            Self::Backproject(interpolation) => {
                Box::new(BackprojectKernel { interpolation, one_slice: false })
            }
            Self::BackprojectOne(interpolation) => {
                Box::new(BackprojectKernel { interpolation, one_slice: true })
            }
            Self::Cone => Box::new(ConeKernel::Upright),
            Self::ConeTilted => Box::new(ConeKernel::Tilted),
            Self::Helix => Box::new(ConeKernel::Helix),
            Self::Project => Box::new(ProjectKernel::Parallel),
            Self::ProjectCone => Box::new(ProjectKernel::Cone),
            Self::ProjectConeTransposed => Box::new(ProjectKernel::ConeTransposed),
            Self::ProjectViews => Box::new(FaceKernel { transposed: false }),
            Self::ProjectViewsTransposed => Box::new(FaceKernel { transposed: true }),
            Self::Filter => Box::new(FftKernel::Filter),
            Self::Fft => Box::new(FftKernel::Plain),
            Self::Transpose(element) => Box::new(TransposeKernel(element)),
            Self::PadTranspose(element) => Box::new(PadTransposeKernel(element)),
        }
    }

    /// The files that its shaders are made from.
    #[doc(hidden)]
    pub fn shader_files(self) -> Vec<&'static str> {
        self.declared().shaders().iter().map(|file| file.path).collect()
    }

    /// A hash of their text.
    #[doc(hidden)]
    pub fn fingerprint(self) -> String {
        Wgsl::fingerprint(self.declared().shaders())
    }

    /// Whether the table may give it these parameters where FXC is the compiler.
    #[doc(hidden)]
    pub fn suits_fxc(self, params: Params) -> bool {
        self.declared().suits_fxc(params)
    }

    /// Its search space, as far as these limits allow.
    pub fn candidates(self, limits: &Limits) -> Vec<Params> {
        self.declared().candidates(limits)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declared().title())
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
    /// For [`Kernel::Cone`], [`Kernel::ConeTilted`] and [`Kernel::Helix`].
    Cone(ConeParams),
    /// For [`Kernel::Project`], [`Kernel::ProjectCone`] and [`Kernel::ProjectConeTransposed`].
    Project(ProjectParams),
    /// For [`Kernel::ProjectViews`] and [`Kernel::ProjectViewsTransposed`].
    Face(FaceParams),
}

impl Params {
    /// Checks that these are valid parameters for `kernel`, and within a device's limits.
    pub fn check(&self, kernel: Kernel, limits: &Limits) -> Result<()> {
        kernel.declared().check(*self, limits)
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Values::of(self).fmt(f)
    }
}

/// The parameters that the table gives a kernel.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The parameters.
    pub params: Params,
    /// Whom their row is for, and where its figures come from.
    pub row: String,
}

impl Table {
    /// The closest row that the limits allow. A row that filters in a texture counts only if
    /// `low_precision` is acceptable. With no device, it cannot check a row that was tuned with
    /// other shaders, as [`Context::choice`] does.
    pub fn choose(&self, kernel: Kernel, limits: &Limits, low_precision: bool) -> Result<Choice> {
        kernel.declared().choice(self, Demands { limits, low_precision, short: false }, None)
    }

    /// Every built-in row's kernel and parameters, whichever adapter it is for.
    #[doc(hidden)]
    pub fn built_in_rows() -> Result<Vec<(Kernel, Params)>> {
        Self::built_in_values().map(|(name, values)| Ok((name.parse()?, values.typed()?))).collect()
    }
}

impl Context {
    /// The parameters that a kernel gets on this device at full precision, and from which row.
    pub fn choice(&self, kernel: Kernel) -> Result<Choice> {
        self.look_up(kernel, false)
    }

    /// If the kernel `runs`, a row that is new to this device is checked first.
    pub(crate) fn look_up(&self, kernel: Kernel, runs: bool) -> Result<Choice> {
        let kernel = kernel.declared();
        self.checking(kernel.shaders(), runs, |check| {
            kernel.choice(&self.table, self.demands(false), Some(check))
        })
    }

    /// What the tuner searches here. A compilation cannot be stopped, so with FXC the candidates
    /// that it would take long over are left out.
    #[doc(hidden)]
    pub fn search_space(&self, kernel: Kernel) -> Vec<Params> {
        let (mut space, kernel) = (kernel.candidates(&self.gpu.limits), kernel.declared());
        space.retain(|&params| !kernel.is_coarse(params));
        space.retain(|&params| !self.gpu.has_fxc() || kernel.suits_fxc(params));
        space
    }
}

/// All that a kernel declares, in terms of [`Params`] and not of its own type.
pub(crate) trait Declared: Checked {
    fn title(&self) -> String;
    fn shaders(&self) -> &'static [Wgsl];
    fn candidates(&self, limits: &Limits) -> Vec<Params>;
    fn check(&self, params: Params, limits: &Limits) -> Result<()>;
    /// A step along any axis is about one setting.
    fn coordinates(&self, params: Params) -> Vec<f64>;
    fn is_coarse(&self, params: Params) -> bool;
    fn suits_fxc(&self, params: Params) -> bool;
    fn choice(
        &self,
        table: &Table,
        demands: Demands<'_>,
        check: Option<Check<'_>>,
    ) -> Result<Choice>;
}

impl<T: Tunable + Checked> Declared for T {
    fn title(&self) -> String {
        self.name()
    }

    fn shaders(&self) -> &'static [Wgsl] {
        T::SHADERS
    }

    fn candidates(&self, limits: &Limits) -> Vec<Params> {
        let fitting = self.space().into_iter().filter(|&params| self.fits(params, limits).is_ok());
        fitting.filter_map(|params| Values::of(params).typed().ok()).collect()
    }

    fn check(&self, params: Params, limits: &Limits) -> Result<()> {
        let foreign =
            |_| Error::Parameter(format!("{params} are not parameters of {}", self.name()));
        self.fits(Values::of(params).typed().map_err(foreign)?, limits)
    }

    fn coordinates(&self, params: Params) -> Vec<f64> {
        let (sizes, switches) = Values::of(params).typed().map(T::place).unwrap_or_default();
        let sizes = sizes.into_iter().map(|size| f64::from(size).log2());
        sizes.chain(switches.into_iter().map(f64::from)).collect()
    }

    fn is_coarse(&self, params: Params) -> bool {
        Values::of(params).typed().is_ok_and(T::is_low_precision)
    }

    fn suits_fxc(&self, params: Params) -> bool {
        Values::of(params).typed().is_ok_and(|params| self.is_short(params))
    }

    fn choice(
        &self,
        table: &Table,
        demands: Demands<'_>,
        check: Option<Check<'_>>,
    ) -> Result<Choice> {
        let (params, row) = self.choose(table, demands, check)?;
        Ok(Choice { params: Values::of(params).typed()?, row })
    }
}

//! What a kernel declares of its parameters, and how a row of the table is chosen by that.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wgpu::Limits;

use crate::gpu::Wgsl;
use crate::params::{Check, Table};
use crate::{Error, Result};

/// A kernel in one of the uses that have their own rows in the table.
pub(crate) trait Tunable {
    type Params: Copy + Serialize + DeserializeOwned;

    /// Every file that its shaders may be made from.
    const SHADERS: &[Wgsl];

    /// Its name in the table.
    fn name(&self) -> String;

    /// Its search space, for a device with no limits.
    fn space(&self) -> Vec<Self::Params>;

    /// What a workgroup takes, or why the parameters are impossible.
    fn workgroup(&self, params: Self::Params) -> Result<Workgroup>;

    /// The parameters' place in the search space: sizes, of which a doubling is one step, and
    /// switches.
    fn place(params: Self::Params) -> (Vec<u32>, Vec<bool>);

    fn is_low_precision(_params: Self::Params) -> bool {
        false
    }

    /// Whether FXC compiles its shaders in about a second. `benches/compile.rs` measures them.
    fn is_short(&self, params: Self::Params) -> bool;

    fn fits(&self, params: Self::Params, limits: &Limits) -> Result<()> {
        let Workgroup { threads, bytes } = self.workgroup(params)?;
        Error::check_limit("threads per workgroup", threads.into(), max_threads(limits).into())?;
        let available = limits.max_compute_workgroup_storage_size;
        Error::check_limit("bytes of workgroup memory", bytes.into(), available.into())
    }

    /// The closest row that fits and passes its `check`, and its description.
    fn choose(
        &self,
        table: &Table,
        Demands { limits, low_precision, short }: Demands<'_>,
        check: Option<Check<'_>>,
    ) -> Result<(Self::Params, String)> {
        table.find(&self.name(), check, |row, is_tuned| {
            let params = row.params.typed()?;
            self.fits(params, limits)?;
            // A tuned row is the user's own choice, however long it takes to compile.
            let too_long = short && !is_tuned && !self.is_short(params);
            Ok((!too_long && (low_precision || !Self::is_low_precision(params))).then_some(params))
        })
    }
}

/// What a row must suit.
#[derive(Clone, Copy)]
pub(crate) struct Demands<'a> {
    pub(crate) limits: &'a Limits,
    /// Whether texture filtering is acceptable.
    pub(crate) low_precision: bool,
    /// Whether FXC is the compiler.
    pub(crate) short: bool,
}

pub(crate) struct Workgroup {
    pub(crate) threads: u32,
    pub(crate) bytes: u32,
}

/// Workgroups are one-dimensional, so two limits apply.
pub(crate) fn max_threads(limits: &Limits) -> u32 {
    limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
}

pub(super) fn one_of(name: &str, value: u32, allowed: &[u32]) -> Result<()> {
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
pub(super) use combinations;

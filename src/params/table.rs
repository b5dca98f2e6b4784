//! Looks up an adapter's parameters.

use std::path::Path;
use std::sync::LazyLock;

use wgpu::{AdapterInfo, Limits};

use super::identity::Identity;
use super::row::Match;
use super::{Kernel, Params, Row, tuned};
use crate::{Error, Result};

static BUILT_IN: LazyLock<Vec<Row>> = LazyLock::new(|| {
    tuned::parse(include_str!("table.toml")).expect("the tests parse the built-in table")
});

/// The parameters that the table gives a kernel.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The parameters.
    pub params: Params,
    /// Whom their row is for, and where its figures come from.
    pub row: String,
}

/// The rows that apply to one adapter, closest first: the user's tuned ones, then those for the
/// device, its architecture, its vendor, its type of device, and any device.
#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<(Match, Row)>,
}

impl Table {
    /// The built-in rows under the user's tuned file.
    pub fn load(info: &AdapterInfo) -> Self {
        let table = Self::built_in(info);
        match tuned::default_path() {
            Some(path) => table.with_tuned_file(info, &path),
            None => table,
        }
    }

    /// The built-in rows alone.
    pub fn built_in(info: &AdapterInfo) -> Self {
        let identity = Identity::of(info);
        let matched = |row: &Row| Some((row.matches(info, &identity)?, row.clone()));
        let mut rows: Vec<_> = BUILT_IN.iter().filter_map(matched).collect();
        rows.sort_by_key(|(closeness, _)| *closeness);
        Self { rows }
    }

    /// Only the defaults for any device.
    pub fn global_defaults(info: &AdapterInfo) -> Self {
        let mut table = Self::built_in(info);
        table.rows.retain(|(closeness, _)| *closeness == Match::Global);
        table
    }

    /// Puts a tuned file's rows for this adapter first. What is corrupt or stale is left out,
    /// with a warning in the log.
    #[must_use]
    pub fn with_tuned_file(mut self, info: &AdapterInfo, path: &Path) -> Self {
        let rows = tuned::read(path).unwrap_or_else(|error| {
            log::warn!("{error}; using the built-in parameters");
            Vec::new()
        });
        let current = |row: &Row| row.kernel.parse().is_ok_and(|k| row.is_current(info, k));
        let (fresh, stale): (Vec<_>, Vec<_>) =
            rows.into_iter().filter(|row| row.is_from(info)).partition(current);
        if !stale.is_empty() {
            log::warn!(
                "{}: {} stale rows, tuned for another driver or other shaders, give way to the \
                 built-in parameters; run `backray tune` again",
                path.display(),
                stale.len()
            );
        }
        self.rows.splice(..0, fresh.into_iter().map(|row| (Match::Tuned, row)));
        self
    }

    /// The closest row that the limits allow. A row that filters in a texture counts only if
    /// `low_precision` is acceptable.
    pub fn choose(&self, kernel: Kernel, limits: &Limits, low_precision: bool) -> Result<Choice> {
        let name = kernel.to_string();
        let mut refusal = Error::Parameter(format!("the table has no row for {kernel}"));
        for (closeness, row) in self.rows.iter().filter(|(_, row)| row.kernel == name) {
            let tuned = *closeness == Match::Tuned;
            match row.params.check(kernel, limits) {
                Ok(()) if row.params.is_low_precision() && !low_precision => {}
                Ok(()) => {
                    let prefix = if tuned { "tuned file: " } else { "" };
                    return Ok(Choice {
                        params: row.params,
                        row: format!("{prefix}{}", row.describe()),
                    });
                }
                Err(error) if tuned => {
                    log::warn!("the tuned row for {kernel} is passed over: {error}")
                }
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    /// Every built-in row's kernel and parameters, whichever adapter it is for.
    #[doc(hidden)]
    pub fn built_in_rows() -> Result<Vec<(Kernel, Params)>> {
        BUILT_IN.iter().map(|row| Ok((row.kernel.parse()?, row.params))).collect()
    }
}

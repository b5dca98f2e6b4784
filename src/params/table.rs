//! Looks up an adapter's parameters.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use wgpu::AdapterInfo;

use super::checks::Checks;
use super::identity::Identity;
use super::row::{Match, driver};
use super::{Row, Values, clblast, tuned};
use crate::{Error, Notice, Result, hash};

/// Among equally close rows, what was timed comes before what was only compiled.
static BUILT_IN: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let parse = |text| tuned::parse(text).expect("the tests parse the built-in table");
    let mut rows = parse(include_str!("table.toml"));
    rows.extend(clblast::rows());
    rows.extend(parse(include_str!("compiled.toml")));
    rows
});

/// The rows that apply to one adapter, closest first: the user's tuned ones, then those for the
/// device, its architecture, its vendor, its type of device, and any device.
#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<(Match, Row)>,
    /// The adapter, its back end and its driver.
    device: String,
    /// `None` if its rows are taken on trust.
    checks: Option<Checks>,
    /// Whether some case was right only with the portable rows, so that no others are trusted.
    is_wary: Arc<AtomicBool>,
    /// The first kernel that failed its check, with no row left to try.
    refused: Arc<OnceLock<String>>,
    notices: Arc<Mutex<Vec<Notice>>>,
}

/// Compares a kernel, with a row's parameters, with its twin. It is told if the row is a tuned one.
type Verdict<'a> = &'a dyn Fn(&Row, bool) -> Result<bool>;

/// How a lookup makes sure of a row.
#[derive(Clone, Copy)]
pub(crate) struct Check<'a> {
    /// That of the kernel's shaders.
    pub(crate) fingerprint: &'a str,
    /// How they are compiled.
    pub(crate) mode: &'a str,
    pub(crate) verdict: Verdict<'a>,
    /// Whether the kernel is about to run. Only then is a built-in row worth a check.
    pub(crate) runs: bool,
}

impl Table {
    /// The built-in rows under the user's tuned file. With this table, each kernel is compared with
    /// its CPU twin the first time that it runs on this adapter and driver.
    pub fn load(info: &AdapterInfo) -> Self {
        let table = Self::built_in(info);
        match tuned::default_path() {
            // A browser cannot wait for a result.
            _ if cfg!(target_arch = "wasm32") => table,
            Some(path) => table.with_tuned_file(info, &path),
            None => Self { checks: Some(Checks::default()), ..table },
        }
    }

    /// The built-in rows alone, which are taken on trust.
    pub fn built_in(info: &AdapterInfo) -> Self {
        let identity = Identity::of(info);
        let matched = |row: &Row| Some((row.matches(info, &identity)?, row.clone()));
        let mut rows: Vec<_> = BUILT_IN.iter().filter_map(matched).collect();
        rows.sort_by_key(|(closeness, _)| *closeness);
        Self {
            rows,
            device: format!("{} on {} with {}", info.name, info.backend, driver(info)),
            checks: None,
            is_wary: Arc::default(),
            refused: Arc::default(),
            notices: Arc::default(),
        }
    }

    /// Only the defaults for any device.
    pub fn global_defaults(info: &AdapterInfo) -> Self {
        let mut table = Self::built_in(info);
        table.rows.retain(|(closeness, _)| *closeness == Match::Global);
        table
    }

    /// Puts a tuned file's rows for this adapter first. What is corrupt, or was tuned for another
    /// driver, is left out with a warning. Checks that pass are noted beside the file.
    #[must_use]
    pub fn with_tuned_file(mut self, info: &AdapterInfo, path: &Path) -> Self {
        let rows = tuned::read(path).unwrap_or_else(|error| {
            self.warn(format!("{error}; using the built-in parameters"));
            Vec::new()
        });
        let (fresh, stale): (Vec<_>, Vec<_>) =
            rows.into_iter().filter(|row| row.is_from(info)).partition(|row| row.is_current(info));
        if !stale.is_empty() {
            self.warn(format!(
                "{}: {} stale rows, tuned for another driver, give way to the built-in \
                 parameters; run `backray tune` again",
                path.display(),
                stale.len()
            ));
        }
        self.rows.splice(..0, fresh.into_iter().map(|row| (Match::Tuned, row)));
        Self { checks: Some(Checks::beside(path)), ..self }
    }

    /// The same rows without the tuned ones, for a check to plan by.
    pub(crate) fn unchecked(&self) -> Self {
        let mut table = Self { checks: None, ..self.clone() };
        table.rows.retain(|(closeness, _)| *closeness != Match::Tuned);
        table
    }

    /// What `accept` makes of the closest row that it takes and that is right, with that row's
    /// description. It is also told whether the row is from the tuned file.
    pub(crate) fn find<T>(
        &self,
        kernel: &str,
        check: Option<Check<'_>>,
        accept: impl Fn(&Row, bool) -> Result<Option<T>>,
    ) -> Result<(T, String)> {
        let mut refusal = Error::Parameter(format!("the table has no row for {kernel}"));
        let mut has_failed = false;
        let is_wary = self.is_wary.load(Ordering::Relaxed);
        for (closeness, row) in self.rows.iter().filter(|(_, row)| row.kernel == kernel) {
            let tuned = *closeness == Match::Tuned;
            let pass_over = |why: &dyn std::fmt::Display| {
                self.warn(format!("the tuned row for {kernel} is passed over: {why}"))
            };
            match accept(row, tuned) {
                _ if (has_failed || is_wary) && *closeness != Match::Global => {}
                Ok(None) => {}
                Ok(Some(found))
                    if check.map_or(Ok(true), |how| self.trusts(row, tuned, how))? =>
                {
                    if has_failed {
                        self.tell_of_portable(kernel);
                    }
                    let prefix = if tuned { "tuned file: " } else { "" };
                    return Ok((found, format!("{prefix}{}", row.describe())));
                }
                Ok(Some(_)) if tuned => {
                    pass_over(&"it fails its check with this release's shaders")
                }
                Ok(Some(_)) => has_failed = true,
                Err(error) if tuned => pass_over(&error),
                Err(error) => refusal = error,
            }
        }
        Err(if has_failed { self.refuse(kernel) } else { refusal })
    }

    /// The tuner has checked a row that it measured with these very shaders.
    fn trusts(&self, row: &Row, is_tuned: bool, check: Check<'_>) -> Result<bool> {
        let (Some(checks), Check { fingerprint, mode, verdict, runs }) = (&self.checks, check)
        else {
            return Ok(true);
        };
        if is_tuned {
            return Ok(row.shader.as_deref() == Some(fingerprint)
                || checks.passes(&format!("{row}{fingerprint}"), || verdict(row, true))?);
        }
        let subject = self.subject(&format!("{} {} {fingerprint}", row.kernel, row.params), mode);
        if runs {
            checks.passes(&subject, || verdict(row, false))
        } else {
            Ok(!checks.has_failed(&subject))
        }
    }

    /// Refuses the device unless a case that has no rows of its own passes its `check`, or has
    /// before. It may use other kernels' rows, so it gets a second try with the portable ones.
    pub(crate) fn vouch(
        &self,
        kernel: &str,
        mode: &str,
        check: impl Fn(Self) -> Result<bool>,
    ) -> Result<()> {
        let Some(checks) = &self.checks else { return Ok(()) };
        let subject = self.subject(kernel, mode);
        if !self.is_wary.load(Ordering::Relaxed)
            && checks.passes(&subject, || check(self.clone()))?
        {
            return Ok(());
        }
        let portable = Self { is_wary: Arc::new(true.into()), ..self.clone() };
        if !checks.passes(&format!("{subject}, portable"), || check(portable))? {
            return Err(self.refuse(kernel));
        }
        if !self.is_wary.swap(true, Ordering::Relaxed) {
            self.tell_of_portable(kernel);
        }
        Ok(())
    }

    fn subject(&self, kernel: &str, mode: &str) -> String {
        // Metal names no driver, since its compiler comes with macOS.
        static MACOS: LazyLock<String> = LazyLock::new(|| {
            let file = "/System/Library/CoreServices/SystemVersion.plist";
            std::fs::read(file).map(hash::hex).unwrap_or_default()
        });
        let version = env!("CARGO_PKG_VERSION");
        format!("{kernel} of backray {version} for {}{}, {mode}", self.device, *MACOS)
    }

    fn tell_of_portable(&self, kernel: &str) {
        self.warn(format!(
            "the usual {kernel} kernel disagrees with the CPU's on {}, so a portable one is used",
            self.device
        ));
    }

    fn refuse(&self, kernel: &str) -> Error {
        self.refused.get_or_init(|| kernel.into());
        Error::FailedCheck { device: self.device.clone(), kernel: kernel.into() }
    }

    /// Why the device is refused, if it is.
    pub(crate) fn refusal(&self) -> Option<Error> {
        self.refused.get().map(|kernel| self.refuse(kernel))
    }

    /// What has been passed over so far, and why.
    pub(crate) fn notices(&self) -> Vec<Notice> {
        self.told().clone()
    }

    pub(crate) fn built_in_values() -> impl Iterator<Item = (&'static str, &'static Values)> {
        BUILT_IN.iter().map(|row| (&*row.kernel, &row.params))
    }

    fn told(&self) -> MutexGuard<'_, Vec<Notice>> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn warn(&self, text: String) {
        let (notice, mut notices) = (Notice::warning(text), self.told());
        if !notices.contains(&notice) {
            notices.push(notice.logged());
        }
    }
}

//! Looks up an adapter's parameters.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use wgpu::AdapterInfo;

use super::identity::Identity;
use super::row::Match;
use super::{Row, Values, tuned};
use crate::{Error, Notice, Result, hash};

static BUILT_IN: LazyLock<Vec<Row>> = LazyLock::new(|| {
    tuned::parse(include_str!("table.toml")).expect("the tests parse the built-in table")
});

/// The rows that apply to one adapter, closest first: the user's tuned ones, then those for the
/// device, its architecture, its vendor, its type of device, and any device.
#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<(Match, Row)>,
    /// The tuned file.
    file: Option<PathBuf>,
    learnt: Arc<Mutex<Learnt>>,
}

#[derive(Debug, Default)]
struct Learnt {
    /// Which tuned rows passed their check.
    verdicts: HashMap<String, bool>,
    notices: Vec<Notice>,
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
        Self { rows, file: None, learnt: Arc::default() }
    }

    /// Only the defaults for any device.
    pub fn global_defaults(info: &AdapterInfo) -> Self {
        let mut table = Self::built_in(info);
        table.rows.retain(|(closeness, _)| *closeness == Match::Global);
        table
    }

    /// Puts a tuned file's rows for this adapter first. What is corrupt, or was tuned for another
    /// driver, is left out with a warning.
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
        Self { file: Some(path.into()), ..self }
    }

    /// What `accept` makes of the closest row that it takes, and that row's description. It is
    /// also told whether the row is from the tuned file.
    pub(crate) fn find<T>(
        &self,
        kernel: &str,
        accept: impl Fn(&Row, bool) -> Result<Option<T>>,
    ) -> Result<(T, String)> {
        let mut refusal = Error::Parameter(format!("the table has no row for {kernel}"));
        for (closeness, row) in self.rows.iter().filter(|(_, row)| row.kernel == kernel) {
            let tuned = *closeness == Match::Tuned;
            match accept(row, tuned) {
                Ok(None) => {}
                Ok(Some(found)) => {
                    let prefix = if tuned { "tuned file: " } else { "" };
                    return Ok((found, format!("{prefix}{}", row.describe())));
                }
                Err(error) if tuned => {
                    self.warn(format!("the tuned row for {kernel} is passed over: {error}"))
                }
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    /// Whether a tuned row is right with the shaders of this fingerprint. If it was measured with
    /// others, `check` decides. A pass is noted beside the tuned file, so that it is run only once.
    pub(crate) fn trusts(&self, row: &Row, shader: &str, check: impl FnOnce() -> bool) -> bool {
        if row.shader.as_deref() == Some(shader) {
            return true;
        }
        let key = hash::hex(format!("{row}{shader}").into_bytes());
        if let Some(&verdict) = self.learnt().verdicts.get(&key) {
            return verdict;
        }
        let mark = self.file.as_deref().map(|file| tuned::checked_folder(file).join(&key));
        let verdict = mark.as_ref().is_some_and(|mark| mark.exists()) || check();
        if let (Some(mark), true) = (mark, verdict) {
            // A folder that cannot be written only means that the check runs again.
            let _ = fs::create_dir_all(mark.with_file_name("")).and_then(|()| fs::write(mark, ""));
        }
        self.learnt().verdicts.insert(key, verdict);
        verdict
    }

    /// What has been passed over so far, and why.
    pub(crate) fn notices(&self) -> Vec<Notice> {
        self.learnt().notices.clone()
    }

    pub(crate) fn built_in_values() -> impl Iterator<Item = (&'static str, &'static Values)> {
        BUILT_IN.iter().map(|row| (&*row.kernel, &row.params))
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn warn(&self, text: String) {
        let (notice, notices) = (Notice::warning(text), &mut self.learnt().notices);
        if !notices.contains(&notice) {
            notices.push(notice.logged());
        }
    }
}

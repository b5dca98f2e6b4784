//! Remembers which checks against the CPU a device and its driver have passed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Result, hash};

/// A pass is kept for good. A failure is kept by this process alone, since its cause may go away.
#[derive(Clone, Debug, Default)]
pub(super) struct Checks {
    /// Holds an empty file for each pass, named by its hash.
    folder: Option<PathBuf>,
    verdicts: Arc<Mutex<HashMap<String, bool>>>,
}

impl Checks {
    pub(super) fn beside(tuned_file: &Path) -> Self {
        Self { folder: Some(tuned_file.with_extension("checked-1")), ..Self::default() }
    }

    /// Runs `check`, unless its verdict is known. `subject` must name all that this depends on.
    pub(super) fn passes(
        &self,
        subject: &str,
        check: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        if let Some(&verdict) = self.verdicts().get(subject) {
            return Ok(verdict);
        }
        let mark = self.folder.as_ref().map(|folder| folder.join(hash::hex(subject.bytes())));
        let verdict = mark.as_ref().is_some_and(|mark| mark.exists()) || {
            let verdict = check()?;
            log::debug!("{}: {subject}", if verdict { "check passed" } else { "check failed" });
            if let (Some(mark), true) = (mark, verdict) {
                // A folder that cannot be written only means that the check runs again.
                let folder = fs::create_dir_all(mark.with_file_name(""));
                let _ = folder.and_then(|()| fs::write(mark, ""));
            }
            verdict
        };
        self.verdicts().insert(subject.into(), verdict);
        Ok(verdict)
    }

    pub(super) fn has_failed(&self, subject: &str) -> bool {
        self.verdicts().get(subject) == Some(&false)
    }

    fn verdicts(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

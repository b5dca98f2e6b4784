use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Error, Notice, Result};

/// Gets a task, what changes within it, how much is done, and the total.
type Listener = dyn Fn(&str, Option<&str>, usize, usize) + Send + Sync;
type Hearer = dyn Fn(&Notice) + Send + Sync;

/// Watches long work, and can stop it. Clones share the stop signal.
#[derive(Clone, Default)]
pub struct Monitor {
    stopped: Arc<AtomicBool>,
    listener: Option<Arc<Listener>>,
    hearers: Vec<Arc<Hearer>>,
}

impl Monitor {
    /// Calls `listener`, from any thread, with what is being done, how much is done, and the total.
    #[must_use]
    pub fn on_progress(
        self,
        listener: impl Fn(&str, usize, usize) + Send + Sync + 'static,
    ) -> Self {
        self.on_task(move |task, detail, done, total| match detail {
            Some(detail) => listener(&format!("{task}, {detail}"), done, total),
            None => listener(task, done, total),
        })
    }

    /// The same, with the task apart from what changes within it.
    pub(crate) fn on_task(
        self,
        listener: impl Fn(&str, Option<&str>, usize, usize) + Send + Sync + 'static,
    ) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    pub(crate) fn without_progress(&self) -> Self {
        Self { listener: None, ..self.clone() }
    }

    /// Also calls `hearer`, from any thread, with each notice as it arises. That includes those of
    /// work which then fails, and so returns none.
    #[must_use]
    pub fn on_notice(mut self, hearer: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.hearers.push(Arc::new(hearer));
        self
    }

    /// Makes the work end soon, with [`Error::Interrupted`].
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Passes on a notice that has been logged already.
    #[doc(hidden)]
    pub fn relay(&self, notice: &Notice) {
        self.hearers.iter().for_each(|hearer| hearer(notice));
    }

    pub(crate) fn tell(&self, notice: Notice) {
        self.relay(&notice.logged());
    }

    pub(crate) fn warn(&self, text: impl Into<String>) {
        self.tell(Notice::warning(text));
    }

    /// Does `work` under this monitor, and also returns what it told.
    pub(crate) fn collect<T>(
        &self,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, Vec<Notice>)> {
        let told = Arc::new(Mutex::new(Vec::new()));
        let kept = told.clone();
        let value = work(&self.clone().on_notice(move |notice| {
            kept.lock().unwrap_or_else(PoisonError::into_inner).push(notice.clone())
        }))?;
        Ok((value, std::mem::take(&mut told.lock().unwrap_or_else(PoisonError::into_inner))))
    }

    pub(crate) fn report(&self, task: &str, done: usize, total: usize) {
        self.report_detail(task, None, done, total);
    }

    pub(crate) fn report_detail(
        &self,
        task: &str,
        detail: Option<&str>,
        done: usize,
        total: usize,
    ) {
        if let Some(listener) = &self.listener {
            listener(task, detail, done, total);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("stopped", &self.stopped).finish_non_exhaustive()
    }
}

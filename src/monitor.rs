use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Watches long work, and can stop it. Clones share the stop signal.
#[derive(Clone, Default)]
pub struct Monitor {
    stopped: Arc<AtomicBool>,
    listener: Option<Arc<Listener>>,
}

impl Monitor {
    /// Calls `listener`, from any thread, with what is being done, how much is done, and the total.
    #[must_use]
    pub fn on_progress(
        self,
        listener: impl Fn(&str, usize, usize) + Send + Sync + 'static,
    ) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Makes the work end soon, with [`Error::Interrupted`].
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn report(&self, task: &str, done: usize, total: usize) {
        if let Some(listener) = &self.listener {
            listener(task, done, total);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("stopped", &self.stopped).finish_non_exhaustive()
    }
}

//! Work that the page can watch and stop.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::Monitor;

#[derive(Clone, Default, Serialize)]
pub(super) struct State {
    #[serde(skip)]
    monitor: Monitor,
    pub(super) is_running: bool,
    task: String,
    done: usize,
    total: usize,
    /// How a job ended, and what it warned of.
    pub(super) result: Option<String>,
    pub(super) error: Option<String>,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Task(Arc<Mutex<State>>);

impl Task {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The monitor for new work, unless some is running.
    pub(super) fn begin(&self) -> Option<Monitor> {
        let (mut state, task, monitor) = (self.state(), self.clone(), Monitor::default());
        if state.is_running {
            return None;
        }
        *state = State { monitor: monitor.clone(), is_running: true, ..State::default() };
        Some(monitor.on_progress(move |name, done, total| {
            let mut state = task.state();
            (state.task, state.done, state.total) = (name.into(), done, total);
        }))
    }

    pub(super) fn stop(&self) {
        self.state().monitor.stop();
    }
}

//! Runs long work without the GIL, while Python still gets signals, progress and notices.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backray::settings::{self, Settings};
use backray::{Error, Monitor};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The work under way.
static RUNNING: Mutex<Vec<Arc<Monitor>>> = Mutex::new(Vec::new());
/// How many calls are under way, and in which process. Both change only under the GIL, and so
/// never during a fork.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static CALLER: AtomicU32 = AtomicU32::new(0);

/// One call that is under way.
pub struct Call;

impl Call {
    /// A child that was forked during a call may have locks that nobody will ever release.
    pub fn begin(_: Python<'_>) -> PyResult<Self> {
        if CALLS.load(Relaxed) > 0 && CALLER.load(Relaxed) != std::process::id() {
            return Err(PyRuntimeError::new_err(
                "this process was forked while another thread was inside backray; start it with spawn",
            ));
        }
        CALLER.store(std::process::id(), Relaxed);
        CALLS.fetch_add(1, Relaxed);
        Ok(Self)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Relaxed);
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A message of the library's, with its settings as keyword arguments.
pub fn spell(text: &str) -> String {
    settings::spell(text, |name, value| {
        let is_keyword =
            name == "device" || Settings::declared().any(|setting| setting.name == name);
        is_keyword.then(|| match value {
            None => name.into(),
            Some("true") => format!("{name}=True"),
            Some(value) => format!("{name}={value:?}"),
        })
    })
}

pub fn exception(error: Error) -> PyErr {
    let text = match &error {
        Error::File { path, reason, .. } => format!("{}: {}", path.display(), spell(reason)),
        _ => spell(&error.to_string()),
    };
    match error {
        Error::File { kind, .. } => std::io::Error::new(kind, text).into(),
        Error::OutOfMemory | Error::Allocation { .. } => PyMemoryError::new_err(text),
        Error::Interrupted => PyKeyboardInterrupt::new_err(text),
        Error::Gpu(_) | Error::NoAdapter(_) | Error::FailedCheck { .. } => {
            PyRuntimeError::new_err(text)
        }
        _ => PyValueError::new_err(text),
    }
}

/// `watcher` has `progress(task, done, total)` and `notice(is_warning, text)`. Whatever either
/// raises, or a signal's handler does, stops the work.
pub fn run<T: Send>(
    watcher: &Bound<'_, PyAny>,
    work: impl FnOnce(&Monitor) -> backray::Result<T> + Send,
) -> PyResult<T> {
    let (py, latest) = (watcher.py(), Arc::new(Mutex::new(None)));
    let (_call, noted) = (Call::begin(py)?, latest.clone());
    let inbox = Arc::new(Mutex::new(Vec::new()));
    let told = inbox.clone();
    let monitor = Monitor::default()
        .on_progress(move |task, done, total| *lock(&noted) = Some((task.to_owned(), done, total)))
        .on_notice(move |notice| lock(&told).push((notice.is_warning, spell(&notice.text))));
    let monitor = Arc::new(monitor);
    let attend = || {
        py.check_signals()?;
        let progress = lock(&latest).take();
        let notices = std::mem::take(&mut *lock(&inbox));
        notices
            .into_iter()
            .try_for_each(|notice| watcher.call_method1("notice", notice).map(drop))?;
        progress.map_or(Ok(()), |progress| watcher.call_method1("progress", progress).map(drop))
    };
    let (sender, mut receiver) = mpsc::channel();
    lock(&RUNNING).push(monitor.clone());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (sender, result) =
                (sender, std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&monitor))));
            lock(&RUNNING).retain(|other| !Arc::ptr_eq(other, &monitor));
            result.into_iter().for_each(|result| drop(sender.send(result)));
        });
        let mut raised = Ok(());
        loop {
            let waiting = &mut receiver;
            let received = py.detach(move || waiting.recv_timeout(Duration::from_millis(50)));
            raised = raised.and_then(|()| attend()).inspect_err(|_| monitor.stop());
            match received {
                Ok(result) => return raised.and(result.map_err(exception)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("backray met a bug of its own"));
                }
            }
        }
    })
}

/// Stops what daemon threads are doing, since drivers crash if they are unloaded while in use.
#[pyfunction]
pub fn stop_all(py: Python<'_>) {
    let Ok(_call) = Call::begin(py) else { return };
    py.detach(|| {
        let stop = || lock(&RUNNING).iter().map(|monitor| monitor.stop()).count();
        while stop() > 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
}

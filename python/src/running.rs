//! Runs long work without the GIL, while Python still gets signals, progress and notices.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backray::settings::{self, Settings};
use backray::{Error, Monitor};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The work under way, with the process that started it.
static RUNNING: Mutex<Vec<(u32, Arc<Monitor>)>> = Mutex::new(Vec::new());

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
        Error::OutOfMemory => PyMemoryError::new_err(text),
        Error::Interrupted => PyKeyboardInterrupt::new_err(text),
        Error::Gpu(_) | Error::NoAdapter(_) => PyRuntimeError::new_err(text),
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
    let noted = latest.clone();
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
    lock(&RUNNING).push((std::process::id(), monitor.clone()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (sender, result) =
                (sender, std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&monitor))));
            lock(&RUNNING).retain(|(_, other)| !Arc::ptr_eq(other, &monitor));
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
    py.detach(|| {
        let stop = || {
            lock(&RUNNING)
                .iter()
                .filter(|(pid, _)| *pid == std::process::id())
                .map(|(_, monitor)| monitor.stop())
                .count()
        };
        while stop() > 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
}

//! Runs long work without the GIL, while Python still gets signals, progress and notices.

use std::cell::OnceCell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backray::{Error, Monitor};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Each notice, and whether it is a warning.
type Inbox = Mutex<Vec<(bool, String)>>;

thread_local! {
    /// That of the call which this thread works for.
    static INBOX: OnceCell<Arc<Inbox>> = const { OnceCell::new() };
}
/// What the library's own threads say, for whichever call looks first.
static STRAY: Inbox = Mutex::new(Vec::new());
/// The work under way, with the process that started it.
static RUNNING: Mutex<Vec<(u32, Arc<Monitor>)>> = Mutex::new(Vec::new());

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Notices;

impl log::Log for Notices {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("backray")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let notice = (record.level() <= log::Level::Warn, record.args().to_string());
            INBOX.with(|own| lock(own.get().map_or(&STRAY, |own| own)).push(notice));
        }
    }

    fn flush(&self) {}
}

pub fn exception(error: Error) -> PyErr {
    let text = error.to_string();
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
    if log::set_logger(&Notices).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
    let (py, latest) = (watcher.py(), Arc::new(Mutex::new(None)));
    let noted = latest.clone();
    let monitor = Arc::new(Monitor::default().on_progress(move |task, done, total| {
        *lock(&noted) = Some((task.to_owned(), done, total))
    }));
    let inbox = Arc::new(Inbox::default());
    let attend = || {
        py.check_signals()?;
        let progress = lock(&latest).take();
        let notices = [&STRAY, &inbox].map(|inbox| std::mem::take(&mut *lock(inbox))).concat();
        notices
            .into_iter()
            .try_for_each(|notice| watcher.call_method1("notice", notice).map(drop))?;
        progress.map_or(Ok(()), |progress| watcher.call_method1("progress", progress).map(drop))
    };
    // A pool of its own: a forked child inherits the global one without its threads.
    let own = inbox.clone();
    let pool = rayon::ThreadPoolBuilder::new()
        .start_handler(move |_| INBOX.with(|inbox| drop(inbox.set(own.clone()))))
        .build()
        .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let (sender, mut receiver) = mpsc::channel();
    lock(&RUNNING).push((std::process::id(), monitor.clone()));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (sender, result) = (
                sender,
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    pool.install(|| work(&monitor))
                })),
            );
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

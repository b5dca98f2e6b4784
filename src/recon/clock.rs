//! Where the time goes.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

struct Entry {
    name: &'static str,
    threads: usize,
    since: Instant,
    seconds: f64,
}

/// For each activity, the time during which at least one thread was at it.
#[derive(Default)]
pub(crate) struct Clock(Mutex<Vec<Entry>>);

impl Clock {
    pub(crate) fn time<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.change(name, 1);
        let result = work();
        self.change(name, -1);
        result
    }

    fn change(&self, name: &'static str, threads: isize) {
        let (mut entries, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let index = entries.iter().position(|entry| entry.name == name).unwrap_or(entries.len());
        if index == entries.len() {
            entries.push(Entry { name, threads: 0, since: now, seconds: 0.0 });
        }
        let entry = &mut entries[index];
        if entry.threads > 0 {
            entry.seconds += (now - entry.since).as_secs_f64();
        }
        (entry.threads, entry.since) = (entry.threads.wrapping_add_signed(threads), now);
    }

    pub(crate) fn totals(&self) -> Vec<(&'static str, f64)> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .map(|entry| (entry.name, entry.seconds))
            .collect()
    }
}

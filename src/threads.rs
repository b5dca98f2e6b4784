//! The library's one pool of threads.
//!
//! Rayon's global pool will not do: the caller may be holding all of its threads, and a forked
//! process inherits it without them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// A process's pool, and that of the process which was forked from it.
struct Generation {
    process: u32,
    pool: ThreadPool,
    next: OnceLock<Box<Self>>,
}

/// Does `work` on the pool. It must not wait for a run on a device, which needs the pool too.
pub fn on_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static FIRST: OnceLock<Box<Generation>> = OnceLock::new();
    let (process, mut slot) = (std::process::id(), &FIRST);
    loop {
        match slot.get() {
            Some(own) if own.process == process => return own.pool.install(work),
            Some(ancestor) => slot = &ancestor.next,
            None => {
                let pool = ThreadPoolBuilder::new().thread_name(|k| format!("backray-{k}")).build();
                let pool = pool
                    .map_err(|why| Error::Parameter(format!("threads cannot be started: {why}")))?;
                let _ = slot.set(Box::new(Generation { process, pool, next: OnceLock::new() }));
            }
        }
    }
}

/// Does `work` on the pool, or on one thread if it is for a device that `is_serial`.
pub(crate) fn planning<T: Send>(
    is_serial: bool,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if !is_serial {
        return on_pool(work);
    }
    ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::gpu)?.install(work)
}

/// How many threads the pool has.
pub(crate) fn count() -> Result<usize> {
    on_pool(|| Ok(rayon::current_num_threads()))
}

/// Does `work` to each item on the pool, to at most `at_once` at a time, which bounds the memory.
/// The results are in order, and an error is that of the first item to have one.
pub(crate) fn each<T: Sync, U: Send>(
    items: &[T],
    at_once: usize,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let result = work(items.get(index)?);
        if result.is_err() {
            next.store(items.len(), Ordering::Relaxed);
        }
        Some((index, result))
    };
    on_pool(|| {
        let hands = (0..at_once.clamp(1, rayon::current_num_threads())).into_par_iter();
        let mut done: Vec<_> = hands.flat_map_iter(|_| std::iter::from_fn(take)).collect();
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    })
}
